from ridgepoint.fixpipe.plan import make_plan

FIXPIPE = or_exit(make_plan, config["fixpipe"])
FIXPIPE_INDEX = or_exit(FIXPIPE.index)
FIXPIPE_OUTPUTS = [*FIXPIPE.products, str(FIXPIPE_INDEX)]

if config["fixpipe"]["files"]:
    STUDIES["fixpipe"] = FIXPIPE_OUTPUTS
    STUDY_IS_CURRENT["fixpipe"] = FIXPIPE_INDEX.exists


rule fixpipe:
    """Set the configured Fixpipe timings, or a made-up example, against their rooflines."""
    input:
        # Snakemake would take braces for wildcards. Such a file is still followed, through the index's name.
        [source.file for source in FIXPIPE.sources.values() if "{" not in str(source.file)],
        code("fixpipe", "latency", "draw/style.py", "draw/labels.py", "core/tables.py"),
    output:
        FIXPIPE_OUTPUTS,
    log:
        "results/logs/fixpipe.log",
    localrule: True
    conda:
        CONDA
    params:
        settings=lambda _: json.dumps(config["fixpipe"]),
    shell:
        "python -m ridgepoint stage --log {log} fixpipe {params.settings:q}"
