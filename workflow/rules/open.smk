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
        work="plan.opening:preflight",
    shell:
        GPU_JOB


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
        work="plan.opening:build",
    shell:
        GPU_JOB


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
        work="plan.opening:open_run",
    shell:
        GPU_JOB
