"""The files that a rule gives to its function."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from pkgutil import resolve_name

from ridgepoint.errors import RidgepointError
from ridgepoint.plan.stages import maker_of
from ridgepoint.store.request import Request
from ridgepoint.store.run import RESULTS, Settings


@dataclass(frozen=True)
class Job:
    """Asking for a file that the rule does not name is a KeyError, so the graph cannot lack an edge."""

    inputs: dict[str, Path]  # by their names in the table of stages
    outputs: dict[str, Path]

    @cached_property
    def request(self) -> Request:
        return Request.load()

    @property
    def figure(self) -> Path:
        """Its suffix says in which format."""
        return next(path for path in self.outputs.values() if path.suffix in (".png", ".svg", ".pdf"))


def run_job(work: str, inputs: list[Path], outputs: list[Path]) -> None:
    settings = Request.load().settings or {}
    job = Job(_by_name(inputs, settings), _by_name(outputs, settings))
    if job.outputs:
        resolve_name(f"ridgepoint.{work}")(job)
    for path in outputs:
        if path.suffix != ".done" and not path.exists():
            raise RidgepointError(f"the current run has nothing to make {path} from")


def _by_name(paths: list[Path], settings: Settings) -> dict[str, Path]:
    """An optional stage's marker stands for its files, or for none where the stage is off."""
    named: dict[str, Path] = {}
    for path in paths:
        name = str(path.relative_to(RESULTS)) if path.is_relative_to(RESULTS) else path.name
        if (maker := maker_of(name)) and maker.setting and name in maker.outputs:
            named |= {file: RESULTS / file for file in maker.files if maker.is_on(settings)}
        else:
            named[name] = path
    return named
