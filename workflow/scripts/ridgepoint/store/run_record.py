"""run.json. Runs store it, so fields are only ever added, each with a default."""

from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any, Self

from ridgepoint.core.files import read_json, write_json
from ridgepoint.errors import RidgepointError

FORMAT_VERSION = 1
RECORDED = "Bundled recording, not measured on this machine"

Settings = dict[str, Any]  # the config's schema says what each key holds


@dataclass(frozen=True)
class Gpu:
    name: str
    uuid: str
    arch: str = ""
    memory_bytes: int | None = None


@dataclass(frozen=True, kw_only=True)
class Identity:
    format_version: int = FORMAT_VERSION
    name: str
    recording: bool = False
    date: str
    host: str = ""
    os: str = ""
    ridgepoint: str = ""
    git_commit: str | None = None
    gpu: Gpu | None = None  # an archive of studies alone has none, and nothing below
    boot_id: str = ""
    driver: str = ""
    toolkit: str = ""
    cublas: str = ""
    compiler_flags: list[str] = field(default_factory=list)
    source_hash: str = ""
    binary_hash: str = ""
    settings: Settings = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    has_sources: bool = False  # in sources/

    @property
    def caption(self) -> str:
        """The line by which every figure and report says what it shows."""
        origin = f"{RECORDED}: run" if self.recording else "Run"
        return f"{origin} {self.name} on {self.gpu.name}" if self.gpu else self.name

    @classmethod
    def read(cls, path: Path) -> Self:
        check_format(stored := read_json(path), path.parent)
        stored["gpu"] = stored["gpu"] and Gpu(**_known(Gpu, stored["gpu"]))
        return cls(**_known(cls, stored))

    def write(self, path: Path) -> None:
        """The schema allows settings only beside a GPU."""
        write_json(path, {key: value for key, value in asdict(self).items() if self.gpu or key != "settings"})


def check_format(stored: dict[str, object], origin: Path) -> None:
    version = stored.get("format_version")
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise RidgepointError(
            f"{origin} has format version {version}, newer than this release's {FORMAT_VERSION}; upgrade ridgepoint"
        )


def _known(kind: type, stored: dict[str, Any]) -> dict[str, Any]:
    """Without what a later release has added."""
    return {field.name: stored[field.name] for field in fields(kind) if field.name in stored}
