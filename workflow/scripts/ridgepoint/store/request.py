"""What one invocation of the workflow is to do. It is decided once, and every job, on any node, reads the answer."""

import uuid
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Literal, Self

from ridgepoint.core.files import read_json, write_json
from ridgepoint.store.run import Settings

STATE = Path(".snakemake/ridgepoint")
REQUEST = STATE / "request.json"
PREFLIGHT = STATE / "preflight.json"


@dataclass
class Request:
    # measure: the stages measure what the run lacks. build: only the binary is made.
    # show: the stages copy a stored run into results/, and none of them touches a GPU.
    action: Literal["measure", "build", "show"]
    settings: Settings | None  # None for an archive that holds no SGEMM run
    options: Settings
    done: bool = False  # results/ is already as it should be
    resume: str | None = None  # the run to continue, if GPU, boot and binary still match
    redo_profiles: list[str] = field(default_factory=list)
    archive: str | None = None  # to import before showing
    origin: str = "imported"  # of that archive
    targets: list[str] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    # Makes each request's file differ, so that Snakemake runs the rules that take it as input.
    token: str = field(default_factory=lambda: uuid.uuid4().hex)

    def needs_gpu(self, rule: str) -> bool:
        """With `arch` set, a login node builds while the GPU job waits in the queue."""
        if rule == "build":
            return self.action != "show" and not (self.settings and self.settings["arch"])
        return self.action == "measure"

    def save(self) -> None:
        write_json(REQUEST, asdict(self))

    @classmethod
    def load(cls) -> Self:
        return cls(**read_json(REQUEST))
