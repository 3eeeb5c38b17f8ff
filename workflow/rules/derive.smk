# A rule for each stage of plan/stages.py that needs no GPU.

for stage in at(Step.DERIVE, Step.GATHER):
    version = fingerprint("plan/deriving.py", "plan/job.py", "core/tables.py", *stage.code)

    rule:
        name:
            stage.name
        input:
            inputs_of(stage),
        output:
            outputs_of(stage),
        log:
            f"results/logs/{stage.name}.log",
        localrule: True
        conda:
            CONDA
        params:
            code=version,
            work=stage.work,
        shell:
            JOB

    # For a file that is asked for by name and not declared above, such as a figure as .svg.
    if stage.other_files:

        rule:
            name:
                f"{stage.name}_file"
            input:
                inputs_of(stage),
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
                code=version,
                work=stage.work,
            shell:
                JOB
