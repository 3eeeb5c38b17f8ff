# Each stage follows the one before. They write to the run's own folder first, and skip what it already holds.


rule preflight:
    input:
        str(requests.REQUEST),
    output:
        str(requests.PREFLIGHT),
    log:
        "results/logs/preflight.log",
    group:
        "gpu"
    conda:
        CONDA
    resources:
        **ONE_GPU,
    shell:
        with_modules("python -m ridgepoint stage --log {log} preflight")


rule open_run:
    input:
        rules.preflight.output,
        rules.build.output,
    output:
        "results/run.json",
    log:
        "results/logs/open_run.log",
    group:
        "gpu"
    conda:
        CONDA
    resources:
        **ONE_GPU_TIMED,
    shell:
        with_modules("python -m ridgepoint stage --log {log} open-run")


rule verify:
    input:
        "results/run.json",
    output:
        "results/verify.txt",
    log:
        "results/logs/verify.log",
    group:
        "gpu"
    conda:
        CONDA
    resources:
        **ONE_GPU,
    params:
        stage=lambda _, output: Path(output[0]).stem,
    shell:
        with_modules("python -m ridgepoint stage --log {log} measure {params.stage}")


use rule verify as ceilings with:
    input:
        "results/verify.txt",
    output:
        "results/ceilings.json",
    log:
        "results/logs/ceilings.log",


use rule verify as timing with:
    input:
        "results/ceilings.json",
    output:
        "results/timing.txt",
    log:
        "results/logs/timing.log",


use rule verify as shapes with:
    input:
        "results/timing.txt",
    output:
        "results/shapes.txt",
        "results/clocks.csv",
    log:
        "results/logs/shapes.log",


use rule verify as retime with:
    input:
        "results/shapes.txt",
    output:
        "results/retime.txt",
    log:
        "results/logs/retime.log",


use rule verify as copies with:
    input:
        "results/retime.txt",
    output:
        "results/copies.csv",
    log:
        "results/logs/copies.log",


use rule verify as random_timing with:
    input:
        "results/ceilings.json",
    output:
        "results/random_shapes.txt",
    log:
        "results/logs/random_timing.log",
