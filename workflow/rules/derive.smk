# The SGEMM study's tables, figures and report. No rule here needs a GPU.


rule tables:
    input:
        code("tabulate", "tables.py", "runs/records.py"),
        expand("results/{name}.json", name=["run", "build", "ceilings"]),
        expand("results/{name}.txt", name=["verify", "timing", "shapes", "retime"]),
    output:
        expand("results/{name}.csv", name=["bench", "bench_median", "shapes", "sweeps", "failures", "checks", "accuracy"]),
    log:
        "results/logs/tables.log",
    localrule: True
    conda:
        CONDA
    shell:
        "python -m ridgepoint stage --log {log} tables results"


rule random_shapes:
    input:
        code("tabulate", "tables.py", "runs/records.py"),
        "results/run.json",
        "results/ceilings.json",
        "results/random_shapes.txt",
    output:
        "results/random_shapes.csv",
    log:
        "results/logs/random_shapes_table.log",
    localrule: True
    conda:
        CONDA
    shell:
        "python -m ridgepoint stage --log {log} random-shapes-table results"
