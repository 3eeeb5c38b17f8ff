# A rule for each GPU stage of plan/stages.py. It writes to the run's own folder first, and skips what that holds.

for stage in at(Step.MEASURE, Step.PROFILE):
    per_kernel = KERNEL in stage.files[0]
    suffix = f"_{KERNEL}" if per_kernel else ""

    rule:
        name:
            stage.name
        input:
            inputs_of(stage),
        output:
            outputs_of(stage),
        log:
            f"results/logs/{stage.name}{suffix}.log",
        group:
            GPU_GROUP
        localrule: True
        conda:
            CONDA
        resources:
            **one_gpu(stage.name),
        params:
            skip=unless_off(stage),
            modules=modules(stage.name),
            stage=stage.name,
            kernel=KERNEL if per_kernel else "",
        shell:
            "{params.skip}{params.modules}python -m ridgepoint stage --log {log} measure {params.stage} {params.kernel:q}"

    if stage.other_files and not per_kernel:

        rule:
            name:
                f"{stage.name}_file"
            input:
                results(stage.outputs),
            output:
                "results/{file}",
            log:
                "results/logs/files/{file}.log",
            wildcard_constraints:
                file=pattern(*stage.other_files),
            localrule: True
            conda:
                CONDA
            shell:
                "python -m ridgepoint stage --log {log:q} show-file {output:q}"


rule profile_report:
    """A profile may be refused, so its report is declared only where it is asked for by name."""
    input:
        "results/prof_{kernel}.json",
    output:
        "results/prof_{kernel}.ncu-rep",
    log:
        "results/logs/profile_report_{kernel}.log",
    localrule: True
    conda:
        CONDA
    shell:
        "python -m ridgepoint stage --log {log} show-file {output}"


rule show_run:
    """The measurements alone, with nothing derived."""
    input:
        lambda _: declared(Step.OPEN, Step.MEASURE, Step.PROFILE),
