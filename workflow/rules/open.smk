# Upstream of every stage. For a run that is finished or imported these jobs only copy, and stay off the GPU.


rule preflight:
    input:
        request_file,
    output:
        str(PREFLIGHT),
    log:
        "results/logs/preflight.log",
    priority: 1
    group:
        GPU_GROUP
    localrule: True
    conda:
        CONDA
    resources:
        **one_gpu("preflight"),
    params:
        modules=modules("preflight"),
    shell:
        "{params.modules}python -m ridgepoint stage --log {log} preflight {output}"


rule build:
    input:
        request_file,
        # With `arch` set it need not wait for a GPU.
        lambda _: str(PREFLIGHT) if not config["arch"] or request().needs_gpu("build") else [],
    output:
        results(STAGES["build"].files),
    log:
        "results/logs/build.log",
    group:
        GPU_GROUP
    localrule: True
    conda:
        CONDA
    resources:
        **one_gpu("build"),
    params:
        modules=modules("build"),
    shell:
        "{params.modules}python -m ridgepoint stage --log {log} build"


rule open_run:
    input:
        rules.preflight.output,
        lambda _: rules.build.output if request().settings else [],
    output:
        results(STAGES["open_run"].files),
    log:
        "results/logs/open_run.log",
    group:
        GPU_GROUP
    localrule: True
    conda:
        CONDA
    resources:
        **one_gpu("open_run"),
    params:
        modules=modules("open_run"),
    shell:
        "{params.modules}python -m ridgepoint stage --log {log} open-run"
