"""What one invocation of the workflow is to do. It is decided once, and every job, on any node, reads the answer."""

import uuid
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

from ridgepoint.core.files import read_json, write_json

STATE = Path(".snakemake/ridgepoint")
REQUEST = STATE / "request.json"
PREFLIGHT = STATE / "preflight.json"


@dataclass
class Request:
    # measure: the GPU rules exist. build: only those that compile. show: a stored run is copied into results/.
    # none: results/ is already as it should be.
    action: str
    settings: dict[str, Any] | None  # None for an archive that holds no SGEMM run
    options: dict[str, Any]
    resume: str | None = None  # the run to continue, if GPU, boot and binary still match
    redo_profiles: list[str] = field(default_factory=list)
    build_on_gpu_node: bool = True
    archive: str | None = None  # to import before showing
    origin: str = "imported"  # of that archive
    shown: list[str] = field(default_factory=list)  # the files that showing makes
    notices: list[str] = field(default_factory=list)
    # Makes each request's file differ, so that Snakemake runs the rules that take it as input.
    token: str = field(default_factory=lambda: uuid.uuid4().hex)

    def save(self) -> None:
        write_json(REQUEST, asdict(self))

    @classmethod
    def load(cls) -> Self:
        return cls(**read_json(REQUEST))
