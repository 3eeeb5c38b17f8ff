# A rule for each GPU stage of plan/stages.py. It writes to the run's own folder first, and skips what that holds.

for stage in at(Step.MEASURE, Step.PROFILE):
    per_kernel, profiles = KERNEL in stage.files[0], stage.step == Step.PROFILE
    suffix = f"_{KERNEL}" if per_kernel else ""

    rule:
        name:
            stage.name
        input:
            inputs_of(stage),
            [str(PREFLIGHT)] * profiles,
        output:
            outputs_of(stage),
        log:
            f"results/logs/{stage.name}{suffix}.log",
        priority: 1 + (profiles and not per_kernel)
        group:
            GPU_GROUP
        localrule: True
        conda:
            CONDA
        # A profile takes no times, so it leaves its core to the tables and figures. They wait for it, so as to
        # use that time, and the operators' profiles go first, since more is derived from them.
        threads: 0 if profiles and not ON_CLUSTER else 1
        resources:
            **one_gpu(stage.name),
        params:
            modules=modules(stage.name),
            work="plan.measuring:complete",
        shell:
            GPU_JOB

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
            params:
                work="plan.show:show_file",
            shell:
                JOB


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
    params:
        work="plan.show:show_file",
    shell:
        JOB


rule show_run:
    """The measurements alone, with nothing derived."""
    input:
        lambda _: declared(Step.OPEN, Step.MEASURE, Step.PROFILE),
