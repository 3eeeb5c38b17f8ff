rule copies_fit:
    """Fit and draw the latency roofline of the GPU's copies."""
    input:
        "results/copies.csv",
        "results/run.json",
        code("latency", "draw/style.py", "draw/labels.py", "store/caption.py", "core/tables.py"),
    output:
        "results/copies_fit.csv",
        "results/copies.png",
    log:
        "results/logs/copies_fit.log",
    localrule: True
    conda:
        CONDA
    shell:
        "python -m ridgepoint stage --log {log} copies-fit results"
