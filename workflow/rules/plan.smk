# What the rules of the kernels' study ask of ridgepoint.plan, mostly as input functions.

from ridgepoint.plan.slurm import allocation
from ridgepoint.plan.slurm import jobs as slurm_jobs
from ridgepoint.plan.stage import KERNEL, Step, pattern
from ridgepoint.plan.stages import STAGES, at
from ridgepoint.store.request import PREFLIGHT, REQUEST

JOB = "python -m ridgepoint stage --log {log:q} job {params.work} {input:q} to {output:q}"
GPU_JOB = "{params.modules}" + JOB


def results(files):
    return [f"results/{file}" for file in files]


def request():
    return or_exit(lambda: INVOCATION.request)


def request_file(_):
    """Each command writes it anew, which starts the stages unless they have nothing to do."""
    return ancient(str(REQUEST)) if request().done else str(REQUEST)


def inputs_of(stage):
    return lambda wildcards: results(or_exit(INVOCATION.inputs, stage, wildcards.get("kernel")))


def outputs_of(stage):
    return touch(results(stage.outputs)) if stage.setting else results(stage.outputs)


def declared(*steps):
    settings = request().settings
    return results(INVOCATION.targets.outputs(settings, *steps) if settings else ["run.json"])


def one_gpu(rule):
    """The rules of the GPU job take turns. One of them carries the whole job's wall time."""

    def asked(resource):
        timed = rule == ("open_run" if request().action == "measure" else "build")
        return allocation.one_gpu(config["slurm"], timed)[resource] if request().needs_gpu(rule) else None

    names = allocation.one_gpu(config["slurm"], timed=False)
    return {name: lambda _, name=name: asked(name) for name in names} | {"gpu_turn": 1, "mem_mb": names["mem_mb"]}


def modules(rule):
    """Snakemake does not track a parameter that takes `input`, so leaving the cluster reruns nothing."""

    def loading(wildcards, input):
        works = request().needs_gpu(rule) or (rule == "build" and request().action != "show")
        return allocation.loading(config["slurm"]["modules"] if ON_CLUSTER and works else [])

    return loading


def everything(_):
    """Each file is named, since Snakemake remakes a deleted one only for a job that is to run."""
    verdict = ["results/logs/verdict.passed"] if request().settings else []
    return ["results/run.tgz", "results/manifest.txt", *verdict, *declared(Step.DERIVE, Step.GATHER), *studied()]


def studied():
    return [file for files in STUDIES.values() for file in files]


def conclude():
    if INVOCATION.decided and INVOCATION.targets.whole_study:
        # It brings pandas, which no other command should wait for.
        from ridgepoint.report.summary import summary

        warnings = [notice for notice in request().notices if notice.startswith("warning")]
        print(*warnings, summary(), sep="\n", flush=True)


def conclude_when_idle(record):
    """A filter on Snakemake's log, since it calls no handler when it finds nothing to do."""
    if str(record.msg).startswith("Nothing to be done") and not workflow.dryrun:
        atexit.register(conclude)
    return True


def relay_from_jobs():
    for line in slurm_jobs.messages():
        logger.warning(line)


onstart:
    or_exit(INVOCATION.start)
