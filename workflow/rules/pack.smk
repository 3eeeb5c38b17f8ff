from ridgepoint.plan.summary import summary
from ridgepoint.plan.targets import DERIVED

EVERYTHING = ["results/run.tgz", *(["results/logs/verdict.passed"] if REQUEST.settings else [])]


rule pack:
    input:
        code("plan/archive.py", "plan/contents.py", "store/manifest.py"),
        "results/run.json",
        expand("results/{name}", name=[*store.measured_files(REQUEST.settings), *DERIVED] if REQUEST.settings else []),
        # The random sweep is never started for the archive's sake, but belongs in it.
        ["results/random_shapes.csv"] if TARGETS.random_shapes else [],
        *STUDIES.values(),
    output:
        "results/manifest.txt",
        "results/run.tgz",
    log:
        "results/logs/pack.log",
    localrule: True
    conda:
        CONDA
    params:
        studies=list(STUDIES),
    shell:
        "python -m ridgepoint stage --log {log} pack {params.studies}"


rule verdict:
    """Apart from `pack`, because a job that fails loses its outputs."""
    input:
        "results/manifest.txt",
    output:
        touch("results/logs/verdict.passed"),
    log:
        "results/logs/verdict.log",
    localrule: True
    conda:
        CONDA
    shell:
        "python -m ridgepoint stage --log {log} verdict"


onsuccess:
    relay_from_jobs()
    slurm_jobs.SUBMITTED.unlink(missing_ok=True)
    if TARGETS.whole_study:
        print(summary(), *REQUEST.notices, sep="\n", flush=True)


onerror:
    if REQUEST.action == "measure":
        current = " ".join(study for study, is_current in STUDY_IS_CURRENT.items() if is_current())
        shell(f"python -m ridgepoint stage salvage {current} || true")
    relay_from_jobs()
