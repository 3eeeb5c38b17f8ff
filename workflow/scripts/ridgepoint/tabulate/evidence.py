"""A run's results as figures and reports see it. Each file is read when it is first needed."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Any, Self, TypeVar

import pandas as pd

from ridgepoint.core.files import read_json
from ridgepoint.store.build_record import BuiltKernel
from ridgepoint.store.caption import caption
from ridgepoint.store.run import Settings
from ridgepoint.tabulate import views
from ridgepoint.tabulate.folder import read_run, read_table

Facts = TypeVar("Facts", "Gpu", "RunFacts")


@dataclass(frozen=True)
class Gpu:
    name: str
    arch: str
    uuid: str
    memory_bytes: int | None


@dataclass(frozen=True)
class RunFacts:
    name: str
    caption: str
    date: str
    recording: bool
    gpu: Gpu
    host: str
    os: str
    boot_id: str
    driver: str
    toolkit: str
    cublas: str
    compiler_flags: list[str]
    source_hash: str
    binary_hash: str
    ridgepoint: str
    git_commit: str | None
    settings: Settings
    warnings: list[str]
    has_sources: bool
    throttling: str  # a warning, if it was heavy


class Evidence:
    def __init__(self, files: Mapping[str, Path]) -> None:
        """`files` are by their names under results/: those that a rule was given."""
        self._files = files
        self._tables: dict[str, pd.DataFrame] = {}

    @classmethod
    def of(cls, folder: Path) -> Self:
        return cls({path.name: path for path in folder.iterdir()})

    def table(self, name: str) -> pd.DataFrame:
        """NAME.csv. A table that the run lacks has neither rows nor columns."""
        if name not in self._tables:
            path = self._files.get(f"{name}.csv")
            self._tables[name] = read_table(path.parent, path.stem) if path else pd.DataFrame()
        return self._tables[name]

    @cached_property
    def run(self) -> RunFacts:
        stored = read_run(self._files["run.json"].parent)
        return _typed(
            RunFacts, {"has_sources": False, **stored, "gpu": _typed(Gpu, stored["gpu"]), "caption": caption(stored)}
        )

    @cached_property
    def kernels(self) -> dict[str, BuiltKernel]:
        """Those that were configured, without any that is only linked in for another."""
        built = read_json(self._files["build.json"])["kernels"]
        return {name: built[name] for name in self.run.settings["kernels"] if name in built}

    @cached_property
    def ceilings(self) -> dict[str, float]:
        """Those that were measured, by their names in ceilings.json."""
        stored = read_json(self._files["ceilings.json"])
        return {name: value for name, value in stored.items() if isinstance(value, int | float) and value > 0}

    @property
    def medians(self) -> pd.DataFrame:
        return self.table("bench_median")

    @cached_property
    def failures(self) -> pd.DataFrame:
        """Of every stage. The real inputs have a table of their own, since a run may lack them."""
        parts = [self.table("failures"), self.table("inputs_failures")]
        return pd.concat([part for part in parts if len(part)] or parts[:1], ignore_index=True)

    def folded(self, stage: str) -> pd.DataFrame:
        """A stage's medians in the ladder's order, with each sweep as its best variant."""
        return views.in_ladder_order(
            views.folded(self.medians[self.medians["stage"] == stage]), self.run.settings["kernels"]
        )

    def by_shape(self, stage: str, field: str) -> pd.DataFrame:
        """A row per kernel's label, and a column per shape."""
        rows = self.folded(stage)
        grid = rows.pivot_table(index="label", columns="shape", values=field, aggfunc="first")
        return grid.reindex(index=rows["label"].unique(), columns=rows.sort_index()["shape"].unique())

    def family(self, kernel: str) -> str:
        """A variant's sweep, or the kernel itself."""
        return (kernel in self.kernels and self.kernels[kernel]["sweep"]) or kernel


def _typed(kind: type[Facts], stored: Mapping[str, Any]) -> Facts:
    return kind(**{field.name: stored[field.name] for field in fields(kind)})
