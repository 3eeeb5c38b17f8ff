"""The files that a rule gives to a derived stage."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from ridgepoint.core.files import read_json
from ridgepoint.core.tables import write_csv
from ridgepoint.store.run import RESULTS
from ridgepoint.store.run_record import Identity
from ridgepoint.tabulate.folder import read_run, read_table


@dataclass(frozen=True)
class Job:
    """Asking for a file that the rule does not name is a KeyError, so the graph cannot lack an edge."""

    inputs: dict[str, Path]  # by their names in the table of stages
    outputs: dict[str, Path]
    folder: Path = RESULTS

    @property
    def figure(self) -> Path:
        """Its suffix says in which format."""
        return next(path for path in self.outputs.values() if path.suffix in (".png", ".svg", ".pdf"))

    def json(self, name: str) -> Any:
        return read_json(self.inputs[name])

    def table(self, name: str) -> pd.DataFrame:
        return read_table(self.inputs[name].parent, self.inputs[name].stem)

    def run(self) -> Identity:
        return read_run(self.inputs["run.json"].parent)

    def write_table(self, name: str, table: pd.DataFrame) -> None:
        """Unless the job is only for a figure in another format."""
        if name in self.outputs:
            write_csv(self.outputs[name], table)
