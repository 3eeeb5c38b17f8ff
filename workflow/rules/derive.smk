# The SGEMM study's tables, figures and report. No rule here needs a GPU.

FIGURE_CODE = ["draw/bars.py", "draw/style.py", "tabulate", "store/caption.py"]


rule tables:
    input:
        code("tabulate", "core/tables.py", "store/records.py"),
        expand("results/{name}.json", name=["run", "build", "ceilings"]),
        expand("results/{name}.txt", name=["verify", "timing", "shapes", "retime"]),
    output:
        expand(
            "results/{name}.csv", name=["bench", "bench_median", "shapes", "sweeps", "failures", "checks", "accuracy"]
        ),
    log:
        "results/logs/tables.log",
    localrule: True
    conda:
        CONDA
    shell:
        "python -m ridgepoint stage --log {log} tables results"


rule ladder_figure:
    input:
        code("draw/ladder.py", *FIGURE_CODE),
        "results/run.json",
        "results/clocks.csv",
        "results/bench_median.csv",
    output:
        "results/ladder.png",
    log:
        "results/logs/ladder_figure.log",
    localrule: True
    conda:
        CONDA
    shell:
        "python -m ridgepoint stage --log {log} ladder-figure results"


rule shapes_figure:
    input:
        code("draw/shapes.py", *FIGURE_CODE),
        "results/run.json",
        "results/clocks.csv",
        "results/bench_median.csv",
        "results/shapes.csv",
    output:
        "results/shapes.png",
    log:
        "results/logs/shapes_figure.log",
    localrule: True
    conda:
        CONDA
    shell:
        "python -m ridgepoint stage --log {log} shapes-figure results"


rule clocks_figure:
    input:
        code("draw/clocks.py", *FIGURE_CODE),
        "results/run.json",
        "results/clocks.csv",
    output:
        "results/clocks.png",
    log:
        "results/logs/clocks_figure.log",
    localrule: True
    conda:
        CONDA
    shell:
        "python -m ridgepoint stage --log {log} clocks-figure results"


rule report:
    input:
        code("report", "tabulate", "store/caption.py"),
        rules.tables.output,
        expand("results/{name}.json", name=["run", "build", "ceilings"]),
        expand("results/{name}.csv", name=["clocks", "ncu", "copies_fit"]),
        expand("results/{name}.png", name=["ladder", "roofline", "shapes", "clocks", "copies"]),
    output:
        "results/report.md",
        "results/report.html",
    log:
        "results/logs/report.log",
    localrule: True
    conda:
        CONDA
    shell:
        "python -m ridgepoint stage --log {log} report results"


rule random_shapes:
    input:
        code("tabulate", "core/tables.py", "store/records.py"),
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
