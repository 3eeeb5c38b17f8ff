"""The config's `slurm` section, as the resources that Snakemake's Slurm executor reads."""

import shlex
from typing import Any

from ridgepoint.core.config import Config

Resources = dict[str, Any]


def site(settings: Config) -> Resources:
    """What every job needs, whichever study submits it."""
    names = {"partition": "slurm_partition", "account": "slurm_account", "qos": "qos", "constraint": "constraint"}
    return {resource: str(settings[key]) for key, resource in names.items() if settings[key] is not None}


def one_gpu(settings: Config, timed: bool) -> Resources:
    """For each rule of the SGEMM job. They take turns, so the job gets this once. Wall times would add up."""
    resources = {
        "runtime": settings["minutes"] * timed,
        "cpus_per_task": settings["cpus"],
        "mem_mb": settings["mem_mb"],
    }
    arguments = list(settings["sbatch_args"])
    if settings["gres"]:
        resources["gres"] = settings["gres"]
    elif settings["gpu_type"]:
        # The executor's own `gpu_model` refuses names with a hyphen, such as a100-80gb.
        arguments.append(f"--gpus-per-node={settings['gpu_type']}:1")
    else:
        resources["gpu"] = 1
    return resources | ({"slurm_extra": shlex.join(arguments)} if arguments else {})


def loading(modules: list[str]) -> str:
    """Shell commands to go before a rule's own. Module systems are not written for `set -eu`."""
    if not modules:
        return ""
    refusal = shlex.quote(f"error: could not load the modules {', '.join(modules)}; check `slurm.modules`")
    return (
        "set +eu; type module >/dev/null 2>&1 || . /etc/profile; "
        f"if ! module load {shlex.join(modules)}; then echo {refusal} >&2; exit 1; fi; set -eu; "
    )
