from ridgepoint.report.summary import summary


rule pack:
    input:
        code("plan/archive.py", "plan/contents.py", "store/manifest.py"),
        lambda _: declared(*Step),
        studied(),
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
    if INVOCATION.decided and INVOCATION.targets.whole_study:
        warnings = [notice for notice in request().notices if notice.startswith("warning")]
        print(*warnings, summary(), sep="\n", flush=True)


onerror:
    if INVOCATION.decided and request().action == "measure":
        current = " ".join(study for study, is_current in STUDY_IS_CURRENT.items() if is_current())
        shell(f"python -m ridgepoint stage salvage {current} || true")
    relay_from_jobs()
