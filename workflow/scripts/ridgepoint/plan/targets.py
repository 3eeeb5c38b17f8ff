"""Which stages a command's targets lead to. A rule's name and its files' names mean the same."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from ridgepoint.plan.stage import KERNEL, Stage, Step, for_kernels
from ridgepoint.plan.stages import STAGES, at, maker_of, needs
from ridgepoint.store.run import RESULTS, Settings

WHOLE_STUDY = {"all", "remeasure", "reprofile"}
# These need every stage too, but take the current run as it is.
PACKING = {"show_run", "pack", "verdict", "manifest.txt", "run.tgz", "logs/verdict.passed"}
IN_ALL = [stage for stage in STAGES.values() if not stage.on_request]


@dataclass(frozen=True)
class Targets:
    names: frozenset[str]  # of rules, and of files from results/

    @classmethod
    def of(cls, targets: Iterable[str]) -> Self:
        return cls(frozenset(os.path.relpath(name, RESULTS) if os.sep in name else name for name in targets))

    @cached_property
    def named(self) -> list[Stage]:
        return [stage for name in sorted(self.names) if (stage := STAGES.get(name) or maker_of(name))]

    @property
    def whole_study(self) -> bool:
        return bool(self.names & WHOLE_STUDY)

    @cached_property
    def stages(self) -> list[Stage]:
        """All that must be done, in the table's order. Another workflow's rule may need anything."""
        whole = self.names & (WHOLE_STUDY | PACKING) or not self.named
        return _with_needs(self.named + (IN_ALL if whole else []))

    @property
    def asked_for(self) -> list[Stage]:
        """What the targets are made from, rather than what a report takes if it is there, or a measurement follows."""
        found = set(self.named)
        for stage in reversed(at(Step.DERIVE)):
            if stage in found:
                found |= {maker for _, maker in needs(stage)}
        return [stage for stage in self.stages if stage in found]

    @property
    def build_only(self) -> bool:
        return STAGES["open_run"] not in self.stages

    def inputs(self, stage: Stage, settings: Settings) -> list[str]:
        """A stage that runs only on request is waited for, but never started for another's sake."""
        files = tuple(file for file, maker in needs(stage) if not maker.on_request or maker in self.stages)
        return for_kernels(tuple(dict.fromkeys(files)), settings["profiled"])

    def files(self, settings: Settings, *steps: Step) -> list[str]:
        """Those that these steps are to make."""
        files = tuple(f for stage in self.stages if stage.step in steps and stage.is_on(settings) for f in stage.files)
        return for_kernels(files, self.profiled(settings["profiled"]))

    def outputs(self, settings: Settings, *steps: Step) -> list[str]:
        """What their rules declare."""
        files = tuple(file for stage in self.stages if stage.step in steps for file in stage.outputs)
        return for_kernels(files, settings["profiled"])

    def profiled(self, kernels: list[str]) -> list[str]:
        """Where profiles are needed only because some are named, those alone."""
        profile = STAGES["profile"]
        others = Targets(frozenset(name for name in self.names if not profile.makes(name)))
        if others == self or ((others.named or others.names & (WHOLE_STUDY | PACKING)) and profile in others.stages):
            return kernels
        files = (*profile.files, *profile.extras)
        return [kernel for kernel in kernels if any(file.replace(KERNEL, kernel) in self.names for file in files)]


def _with_needs(stages: list[Stage]) -> list[Stage]:
    found = set(stages)
    for stage in reversed(STAGES.values()):
        if stage in found:
            found |= {maker for _, maker in needs(stage) if stage.on_request or not maker.on_request}
    return [stage for stage in STAGES.values() if stage in found]
