rule build:
    input:
        str(requests.REQUEST),
        # Preflight comes first, unless a login node builds while the GPU job waits in the queue.
        [str(requests.PREFLIGHT)] if REQUEST.action == "measure" and REQUEST.build_on_gpu_node else [],
    output:
        "results/build/sgemm_all.so",
        "results/build.json",
        "results/sass_raw.txt",
    log:
        "results/logs/build.log",
    group:
        "gpu" if REQUEST.build_on_gpu_node else None
    localrule: not REQUEST.build_on_gpu_node
    conda:
        CONDA
    resources:
        **(ONE_GPU if REQUEST.action == "measure" else ONE_GPU_TIMED),
    shell:
        with_modules("python -m ridgepoint stage --log {log} build")
