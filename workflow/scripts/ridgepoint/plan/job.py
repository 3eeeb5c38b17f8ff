"""The files that a rule gives to its function."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from ridgepoint.errors import RidgepointError
from ridgepoint.plan.stages import maker_of
from ridgepoint.store.request import Request
from ridgepoint.store.run import RESULTS, Settings

if TYPE_CHECKING:  # a job that measures or packs needs no pandas
    import pandas as pd

    from ridgepoint.tabulate.evidence import Evidence


@dataclass(frozen=True)
class Job:
    """Asking for a file that the rule does not name is a KeyError, so the graph cannot lack an edge."""

    inputs: dict[str, Path]  # by their names in the table of stages
    outputs: dict[str, Path]

    @cached_property
    def request(self) -> Request:
        return Request.load()

    @cached_property
    def evidence(self) -> "Evidence":
        from ridgepoint.tabulate.evidence import Evidence

        return Evidence(self.inputs)

    @property
    def figure(self) -> Path:
        """Its suffix says in which format."""
        return next(path for path in self.outputs.values() if path.suffix in (".png", ".svg", ".pdf"))

    def write(self, **tables: "pd.DataFrame") -> None:
        """Those that the rule names. A job for a figure in another format names none."""
        from ridgepoint.core.tables import write_csv

        for name, table in tables.items():
            if path := self.outputs.get(f"{name}.csv"):
                write_csv(path, table)

    def call(self, work: str) -> None:
        """The layers below this one know no jobs."""
        function = resolve_name(f"ridgepoint.{work}")
        if work.startswith("draw."):
            function(self.figure, self.evidence)
        elif work.startswith("tabulate."):
            self.write(**function(self.evidence))
        else:
            function(self)


def run_job(work: str, inputs: list[Path], outputs: list[Path]) -> None:
    settings = Request.load().settings or {}
    job = Job(_by_name(inputs, settings), _by_name(outputs, settings))
    if job.outputs:
        job.call(work)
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
