rule profile:
    """Only after all timing. The report is optional, so the declared output is the status beside it."""
    input:
        "results/timing.txt",
        "results/shapes.txt",
        "results/copies.csv",
        ["results/random_shapes.txt"] if TARGETS.random_shapes else [],
    output:
        "results/prof_{kernel}.json",
    log:
        "results/logs/profile_{kernel}.log",
    wildcard_constraints:
        kernel="|".join(map(re.escape, PROFILED)),
    group:
        "gpu"
    conda:
        CONDA
    resources:
        **ONE_GPU,
    shell:
        with_modules("python -m ridgepoint stage --log {log} profile {wildcards.kernel:q}")


rule profile_report:
    """For a report that is asked for by name."""
    input:
        "results/prof_{kernel}.json",
    output:
        "results/prof_{kernel}.ncu-rep",
    log:
        "results/logs/profile_report_{kernel}.log",
    localrule: True
    conda:
        CONDA
    shell:
        "python -m ridgepoint stage --log {log} show-report {wildcards.kernel:q}"
