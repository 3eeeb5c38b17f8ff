# The collectives study: measure, decide, confirm, apply. docs/collectives.md describes it.

from ridgepoint.collectives import freshness as coll_freshness
from ridgepoint.collectives import paths as coll_paths
from ridgepoint.collectives import plan as coll_plan
from ridgepoint.collectives import wiring as coll_wiring

COLL_MODE, COLL = or_exit(coll_wiring.choose, config, ON_CLUSTER)
COLL_MEASURES = COLL_MODE == "measure"
COLL_PATCHES = bool(COLL.source_tree) and COLL_MODE in ("measure", "logs")
COLL_ALLOCATION = or_exit(coll_wiring.allocation, COLL) if COLL_MEASURES else {}
COLL_PLUGIN = [str(coll_paths.PLUGIN)] if COLL_MODE in ("measure", "logs") else []
COLL_OUTPUTS = [str(coll_paths.REPORT), str(coll_paths.TUNER_CONF), *COLL_PLUGIN]

if coll_wiring.joins_all(config, COLL_MODE):
    STUDIES["collectives"] = COLL_OUTPUTS
    STUDY_IS_CURRENT["collectives"] = lambda: coll_freshness.is_measured(COLL)


rule collectives:
    input:
        COLL_OUTPUTS,
    localrule: True


rule collectives_plugin:
    input:
        str(coll_paths.PLUGIN_SOURCE),
    output:
        str(coll_paths.PLUGIN),
    log:
        "results/logs/collectives/plugin.log",
    localrule: True
    conda:
        CONDA
    shell:
        "python -m ridgepoint stage --log {log} collectives-plugin {output}"


if COLL_MODE != "keep":

    rule collectives_measure:
        input:
            lambda wildcards: or_exit(coll_freshness.measure_stamp, COLL),
        output:
            str(coll_paths.STUDY),
        log:
            "results/logs/collectives/measure.log",
        localrule: not COLL_MEASURES
        conda:
            CONDA
        resources:
            **COLL_ALLOCATION,
            gpu_turn=1,
        params:
            # Snakemake does not track a parameter that takes `input`. The stamps decide which settings matter.
            settings=lambda wildcards, input: COLL.to_json(),
            mode=lambda wildcards, input: COLL_MODE,
            plan=lambda wildcards, input: coll_plan.summary(COLL) if COLL_MEASURES else "Collectives: reading logs",
        message:
            "{params.plan}"
        shell:
            "python -m ridgepoint stage --log {log} collectives-measure {params.mode} {params.settings:q}"


rule collectives_decide:
    input:
        str(coll_paths.STUDY),
        lambda wildcards: coll_freshness.decide_stamp(COLL),
        code(*(f"collectives/{name}.py" for name in ("analyse", "collect", "decide", "gains", "logs"))),
    output:
        str(coll_paths.DECISION),
        str(coll_paths.TIMINGS),
        str(coll_paths.PROPOSED),
    log:
        "results/logs/collectives/decide.log",
    localrule: True
    conda:
        CONDA
    params:
        settings=lambda wildcards, input: COLL.to_json(),
    shell:
        "python -m ridgepoint stage --log {log} collectives-decide {params.settings:q}"


if COLL_MEASURES:
    COLL_CONFIRM_LAUNCHES = or_exit(coll_freshness.confirm_needs_nodes, COLL)

    rule collectives_build:
        input:
            str(coll_paths.DECISION),
            lambda wildcards: coll_freshness.confirm_stamp(COLL),
        output:
            touch(str(coll_paths.BUILD / "candidate.done")),
        log:
            "results/logs/collectives/build.log",
        localrule: True
        conda:
            CONDA
        params:
            settings=lambda wildcards, input: COLL.to_json(),
        shell:
            "python -m ridgepoint stage --log {log} collectives-build {params.settings:q}"

    rule collectives_confirm:
        input:
            str(coll_paths.DECISION),
            lambda wildcards: coll_freshness.confirm_stamp(COLL),
            rules.collectives_build.output if COLL_PATCHES else COLL_PLUGIN,
        output:
            str(coll_paths.CONFIRMATION),
        log:
            "results/logs/collectives/confirm.log",
        localrule: not COLL_CONFIRM_LAUNCHES
        conda:
            CONDA
        resources:
            **COLL_ALLOCATION,
            gpu_turn=1,
        params:
            settings=lambda wildcards, input: COLL.to_json(),
            launch=lambda wildcards, input: "--no-launch" if ON_CLUSTER and not COLL_CONFIRM_LAUNCHES else "",
        shell:
            "python -m ridgepoint stage --log {log} collectives-confirm {params.launch} {params.settings:q}"


rule collectives_apply:
    input:
        str(coll_paths.DECISION),
        [str(coll_paths.CONFIRMATION)] if COLL_MEASURES else [],
        code("collectives/apply.py", "collectives/verdicts.py"),
    output:
        str(coll_paths.TUNER_CONF),
        str(coll_paths.APPLIED),
        str(coll_paths.VERDICTS),
    log:
        "results/logs/collectives/apply.log",
    localrule: True
    conda:
        CONDA
    params:
        settings=lambda wildcards, input: COLL.to_json(),
        patch="--patch" if COLL_PATCHES else "",
        recipe=lambda wildcards: [COLL.source_tree, COLL.build_command, COLL.build_modules],
    shell:
        "python -m ridgepoint stage --log {log} collectives-apply {params.patch} {params.settings:q}"


rule collectives_report:
    input:
        rules.collectives_decide.output,
        rules.collectives_apply.output,
        code("collectives/report.py", "collectives/report.md.j2", "collectives/plots.py", "draw/style.py"),
    output:
        str(coll_paths.REPORT),
        directory(str(coll_paths.PLOTS)),
    log:
        "results/logs/collectives/report.log",
    localrule: True
    conda:
        CONDA
    shell:
        "python -m ridgepoint stage --log {log} collectives-report"
