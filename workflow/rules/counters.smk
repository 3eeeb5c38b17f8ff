# What is derived from the disassembly and the profiles. No rule here needs a GPU.


rule sass_table:
    input:
        code("sass"),
        "results/sass_raw.txt",
        "results/build.json",
    output:
        "results/sass.txt",
    log:
        "results/logs/sass_table.log",
    localrule: True
    conda:
        CONDA
    shell:
        "python -m ridgepoint stage --log {log} sass-table results"


rule ncu_table:
    input:
        code("ncu", "core/tables.py"),
        expand("results/prof_{kernel}.json", kernel=PROFILED),
    output:
        "results/ncu.csv",
    log:
        "results/logs/ncu_table.log",
    localrule: True
    conda:
        CONDA
    params:
        kernels=PROFILED,
    shell:
        "python -m ridgepoint stage --log {log} ncu-table results {params.kernels:q}"


rule roofline:
    input:
        code("draw/style.py", "draw/labels.py", "store/caption.py", "tabulate"),
        code(*expand("draw/roofline{part}.py", part=["", "_axes", "_points", "_roofs"])),
        "results/ncu.csv",
        "results/bench_median.csv",
        "results/ceilings.json",
        "results/clocks.csv",
        "results/run.json",
    output:
        "results/roofline.png",
    log:
        "results/logs/roofline.log",
    localrule: True
    conda:
        CONDA
    shell:
        "python -m ridgepoint stage --log {log} roofline-figure results"
