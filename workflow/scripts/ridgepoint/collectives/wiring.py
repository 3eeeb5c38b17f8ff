"""What the rules need to know while Snakemake reads them. It imports nothing heavy and prints nothing."""

import json
import math
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Literal, Self

from ridgepoint.collectives import plan
from ridgepoint.collectives.receipts import Study
from ridgepoint.collectives.settings import SOURCES, Settings
from ridgepoint.collectives.study_files import FILES, OUT, STORE
from ridgepoint.core.config import Config
from ridgepoint.errors import RidgepointError
from ridgepoint.gpu.card import find_card

Mode = Literal["measure", "logs", "recording", "archive", "keep"]
DEFAULT_SHARED_RANKS = [2, 4]


@dataclass(frozen=True)
class StepCall:
    """A step's one argument."""

    settings: Settings
    mode: Mode
    may_launch: bool
    files: dict[str, str]  # those that its rule names

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, text: str) -> Self:
        given = json.loads(text)
        return cls(**given | {"settings": Settings(**given["settings"])})


def choose(config: Config, on_cluster: bool) -> tuple[Mode, Settings]:
    """Where the times come from, and the settings that follow."""
    settings = Settings(**config["collectives"])
    if config["source"] not in ("auto", "measure"):
        return "archive", replace(settings, rules=None, archive=str(Path(config["source"]).expanduser()))
    _refuse_own_output("logs", [Path(name).expanduser() for name in settings.logs])
    _refuse_own_output("rules", [settings.rules_file] if settings.rules_file else [])
    if settings.logs:
        return "logs", settings
    if settings.configured:
        return "measure", settings
    if FILES.study.exists() and _is_worth_keeping(Study.read(FILES.study)):
        return "keep", settings
    if on_cluster or config["source"] == "measure" or _has_gpu():
        return "measure", replace(settings, shared_gpu_ranks=DEFAULT_SHARED_RANKS)
    return "recording", settings


def joins_all(config: Config, mode: Mode) -> bool:
    return mode != "archive" and any(config["collectives"][key] for key in SOURCES)


def slurm_resources(settings: Settings) -> dict[str, object]:
    """What the Slurm executor asks for. `mpi` makes it leave the starting of ranks to us."""
    launches = plan.baseline(settings)
    # Room for confirming, for a poor guess, and for a few launches that hang.
    room = 3
    if settings.rules:
        # Its baseline is small beside confirming, which may take in every collective and further sizes.
        room += 2 * (len(settings.operations) + len(settings.confirm_sizes) + plan.JOB_SIZES * bool(settings.job_logs))
    seconds = room * sum(plan.likely_seconds(settings, launch) for launch in launches) + 5 * settings.timeout_s
    resources: dict[str, object] = {
        "mpi": settings.launcher,
        "nodes": settings.host_count,
        "cpus_per_task": 2,
        "mem_mb": 4000 * settings.slots,
        "runtime": math.ceil(seconds / 60),
        "gres": settings.gres or f"gpu:{1 if settings.shared_gpu_ranks else settings.ranks_per_node}",
    }
    # The executor refuses one task a node, and would repeat `tasks` for each GPU.
    resources |= (
        {"tasks_per_node": settings.slots} if settings.slots > 1 else {"tasks": settings.host_count, "tasks_per_gpu": 0}
    )
    if settings.hosts or settings.hosts_file:
        resources["slurm_extra"] = f"--nodelist={','.join(settings.named_hosts)}"
    return resources


def _is_worth_keeping(study: Study) -> bool:
    """With no settings, only the recording gives way, and only a shared GPU's study can be continued."""
    return study.origin != "recording" and not (study.shared_gpu and _has_gpu() and (STORE / study.name).exists())


def _has_gpu() -> bool:
    try:
        return find_card() is not None
    except RidgepointError:
        # Measuring will say why it is unusable; other targets need not fail for it.
        return True


def _refuse_own_output(key: str, paths: list[Path]) -> None:
    output = OUT.resolve()
    for path in paths:
        if (given := path.resolve()).is_relative_to(output) or output.is_relative_to(given):
            raise RidgepointError(
                f"config: `collectives.{key}`: {path} overlaps {OUT}, which the study rewrites; "
                f"keep the {key} in a folder of their own"
            )
