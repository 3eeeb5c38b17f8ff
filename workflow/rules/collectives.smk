# The collectives study: measure, decide, confirm, apply. docs/collectives.md describes it.
# Every rule is always in the graph. One with nothing to do leaves a mark, so that Snakemake deletes no evidence for it.

from ridgepoint.collectives import freshness as coll_freshness
from ridgepoint.collectives import plan as coll_plan
from ridgepoint.collectives import study_files as coll_files
from ridgepoint.collectives import wiring as coll_wiring

COLL_MODE, COLL = or_exit(coll_wiring.choose, config, ON_CLUSTER)
COLL_MEASURES = COLL_MODE == "measure"
COLL_CONFIRM_LAUNCHES = COLL_MEASURES and or_exit(coll_freshness.confirm_needs_nodes, COLL)
COLL_ALLOCATION = or_exit(coll_wiring.allocation, COLL) if COLL_MEASURES else {}


def coll_named(*names):
    return {name: str(getattr(coll_files.FILES, name)) for name in names}


def coll_mark(step):
    return touch(str(coll_files.BUILD / f"{step}.done"))


def coll_stamp(step, matters=True):
    return lambda wildcards: or_exit(coll_freshness.stamp, step, COLL) if matters else []


def coll_job(wildcards, input, output):
    """Snakemake does not track a parameter that takes `input`. The stamps decide which settings matter."""
    return coll_wiring.job(COLL, COLL_MODE, COLL_CONFIRM_LAUNCHES or not ON_CLUSTER, input, output)


COLL_OUTPUTS = list(coll_named("report", "tuner_conf", "plugin").values())
if coll_wiring.joins_all(config, COLL_MODE):
    STUDIES["collectives"] = COLL_OUTPUTS
    STUDY_IS_CURRENT["collectives"] = lambda: coll_freshness.is_measured(COLL)


rule collectives:
    input:
        COLL_OUTPUTS,
    localrule: True


rule collectives_measure:
    input:
        coll_stamp("measure", COLL_MODE != "keep"),
    output:
        *([coll_mark("kept")] if COLL_MODE == "keep" else []),
        **({} if COLL_MODE == "keep" else coll_named("study")),
    log:
        "results/logs/collectives/measure.log",
    localrule: not COLL_MEASURES
    conda:
        CONDA
    resources:
        **COLL_ALLOCATION,
        gpu_turn=1,
    params:
        settings=coll_job,
        mode=lambda wildcards, input: COLL_MODE,
        plan=lambda wildcards, input: coll_plan.summary(COLL) if COLL_MEASURES else "Collectives: reading logs",
    message:
        "{params.plan}"
    shell:
        # A change to this text makes Snakemake ask for nodes again, for a study that is finished.
        "python -m ridgepoint stage --log {log} collectives-measure {params.mode} {params.settings:q}"


rule collectives_decide:
    input:
        rules.collectives_measure.output[0],
        coll_stamp("decide"),
        code("collectives/steps/analyse.py", "collectives/decide", "collectives/logs"),
        **coll_named("study"),
    output:
        **coll_named("decision", "timings", "proposed"),
    log:
        "results/logs/collectives/decide.log",
    localrule: True
    conda:
        CONDA
    params:
        job=coll_job,
    shell:
        "python -m ridgepoint stage --log {log} collectives-step {rule} {params.job:q}"


use rule collectives_decide as collectives_plugin with:
    input:
        code(coll_files.PLUGIN_SOURCE.parent),
    output:
        **coll_named("plugin"),
    log:
        "results/logs/collectives/plugin.log",
    localrule: True


use rule collectives_decide as collectives_build with:
    input:
        coll_stamp("confirm", COLL_MEASURES),
        **coll_named("decision"),
    output:
        coll_mark("candidate"),
    log:
        "results/logs/collectives/build.log",
    localrule: True


use rule collectives_decide as collectives_confirm with:
    input:
        rules.collectives_build.output,
        coll_stamp("confirm", COLL_MEASURES),
        **coll_named("decision", "plugin"),
    output:
        *([] if COLL_MEASURES else [coll_mark("unconfirmed")]),
        **(coll_named("confirmation") if COLL_MEASURES else {}),
    log:
        "results/logs/collectives/confirm.log",
    localrule: not COLL_CONFIRM_LAUNCHES
    resources:
        **COLL_ALLOCATION,
        gpu_turn=1,


use rule collectives_decide as collectives_apply with:
    input:
        rules.collectives_confirm.output[0],
        code("collectives/steps", "collectives/rules"),
        **coll_named("decision"),
    output:
        **coll_named("tuner_conf", "applied", "verdicts"),
    log:
        "results/logs/collectives/apply.log",
    localrule: True
    params:
        job=coll_job,
        recipe=lambda wildcards: [COLL.patches, COLL.source_tree, COLL.build_command, COLL.build_modules],


use rule collectives_decide as collectives_report with:
    input:
        code("collectives/present", "draw/style.py"),
        **coll_named("decision", "timings", "applied", "verdicts"),
    output:
        **coll_named("report"),
        plots=directory(str(coll_files.FILES.plots)),
    log:
        "results/logs/collectives/report.log",
    localrule: True
