"""What the targets on a command line need from a run."""

from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

from ridgepoint.store import run as store

WHOLE_STUDY = {"all", "remeasure", "reprofile"}
BUILD_ONLY = {"sass.txt", "sass_raw.txt", "build.json", store.BINARY}
TABLES = ("bench.csv", "bench_median.csv", "shapes.csv", "sweeps.csv", "failures.csv", "checks.csv", "accuracy.csv")
FROM_TIMING = (*TABLES, "ladder.png", "shapes.png", "clocks.png")
FROM_PROFILES = ("ncu.csv", "roofline.png", "copies_fit.csv", "copies.png", "report.md", "report.html")
DERIVED = ("sass.txt", *FROM_TIMING, *FROM_PROFILES)


@dataclass(frozen=True)
class Targets:
    names: frozenset[str]  # rules, and files without their folder, of the SGEMM study alone

    @classmethod
    def of(cls, targets: list[str]) -> "Targets":
        paths = [PurePath(target) for target in targets or ["all"]]
        return cls(frozenset(path.name for path in paths if not _of_another_study(path)))

    @property
    def whole_study(self) -> bool:
        return bool(self.names & WHOLE_STUDY)

    @property
    def build_only(self) -> bool:
        return self.names <= BUILD_ONLY

    @property
    def random_shapes(self) -> bool:
        return any(name.startswith("random_") for name in self.names)

    def needed_files(self, settings: dict[str, Any], options: dict[str, Any]) -> list[str]:
        everything = store.measured_files(settings)
        needed = []
        for name in self.names - BUILD_ONLY:
            if name.startswith("random_"):
                needed.append(store.random_shapes_file(options["random_shapes"]))
            elif name in everything:
                needed.append(name)
            else:
                needed += store.TIMING_FILES if name in FROM_TIMING else everything
        return needed


def _of_another_study(path: PurePath) -> bool:
    return any(part.startswith(store.STUDY_FOLDERS) for part in (path.name, *path.parts[:2]))
