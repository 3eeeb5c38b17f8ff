rule show_run:
    """Copy a stored run, an imported archive or the recording into results/. Nothing of it is executed."""
    input:
        str(requests.REQUEST),
    output:
        expand("results/{name}", name=REQUEST.shown),
    log:
        "results/logs/show_run.log",
    localrule: True
    conda:
        CONDA
    shell:
        "python -m ridgepoint stage --log {log} show-run"
