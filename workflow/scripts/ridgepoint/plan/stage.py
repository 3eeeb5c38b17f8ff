"""What a row of the table of stages says."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from pkgutil import resolve_name

from ridgepoint.store.run import Settings

KERNEL = "{kernel}"


class Step(IntEnum):
    OPEN = 1
    MEASURE = 2
    PROFILE = 3  # follows every stage that measures
    DERIVE = 4
    GATHER = 5  # takes whatever the run has, and so never adds an optional stage to it


@dataclass(frozen=True)
class Stage:
    """One rule. Files are named from results/, which for a measured file is also its name in the run's folder."""

    name: str
    work: str  # "module:function" in the package, imported only by the job that calls it
    inputs: tuple[str, ...]
    files: tuple[str, ...]  # the first is the last to be written, so it marks a measuring stage as finished
    step: Step
    extras: tuple[str, ...] = ()  # what it may write besides; `*` stands for any part of a name
    setting: str = ""  # the run's setting that turns an optional stage on
    on_request: bool = False  # not part of `all`
    code: tuple[str, ...] = ()  # the package's files or folders whose editing remakes a derived file

    @property
    def on_gpu(self) -> bool:
        return self.step in (Step.MEASURE, Step.PROFILE)

    @property
    def outputs(self) -> tuple[str, ...]:
        """What its rule declares. An optional stage is in every graph, but its files exist only where it is on."""
        return (f"logs/{self.name}.done",) if self.setting else self.files

    @property
    def other_files(self) -> tuple[str, ...]:
        """What can be asked for by name, although its rule does not declare it."""
        written = (*self.files, *self.extras)
        vectors = [file[:-3] + form for file in written if file.endswith(".png") for form in ("svg", "pdf")]
        return (*(file for file in written if file not in self.outputs), *vectors)

    def makes(self, file: str) -> bool:
        return bool(re.fullmatch(pattern(*self.outputs, *self.other_files), file))

    def is_on(self, settings: Settings) -> bool:
        return not self.setting or bool(settings.get(self.setting))

    def function(self) -> Callable[..., None]:
        return resolve_name(f"ridgepoint.{self.work}")


def pattern(*files: str) -> str:
    return "|".join(re.escape(file.replace(KERNEL, "*")).replace(r"\*", "[^/]+") for file in files)


def for_kernels(files: tuple[str, ...], kernels: list[str]) -> list[str]:
    return [file.replace(KERNEL, kernel) for file in files for kernel in (kernels if KERNEL in file else [""])]
