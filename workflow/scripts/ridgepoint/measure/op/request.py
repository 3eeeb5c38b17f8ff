"""What `ridgepoint op` was asked, and its answer."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ridgepoint.core import config as configuration
from ridgepoint.gpu.card import find_card, pin
from ridgepoint.measure.op import many
from ridgepoint.measure.op.bench import Bench, open_bench
from ridgepoint.measure.op.host import HostEngine
from ridgepoint.measure.op.problems import assess, cases_of
from ridgepoint.measure.op.row import Row
from ridgepoint.measure.turns import Sampling
from ridgepoint.ops.pytorch import pairing
from ridgepoint.ops.pytorch.operator import TorchOperator, require_torch
from ridgepoint.ops.pytorch.source import compile_file
from ridgepoint.ops.pytorch.subjects import COMPILED


@dataclass(frozen=True)
class Answer:
    caption: str
    rows: list[Row]
    fast_p: dict[str, float | None] = field(default_factory=dict)  # for a folder of problems
    strays: Sequence[Path] = ()

    @property
    def failed(self) -> bool:
        return any(row.rejected or row.status == many.BAD_PROBLEM for row in self.rows)


@dataclass(frozen=True)
class Request:
    problem: Path
    candidates: Sequence[str]
    compiled: bool
    cases: Sequence[str]
    samples: int | None  # unset, these two are the config's
    timeout_s: float | None
    record: Path

    def answer(self) -> Answer:
        require_torch()
        config, in_folder = configuration.load(), self.problem.is_dir()
        if in_folder:
            pairs, strays = pairing.pair(self.problem, [Path(each) for each in self.candidates])
        else:
            compile_file(self.problem)
            pairs, strays = {self.problem: pairing.named_candidates(self.problem, self.candidates)}, []
        pairs = {file: [COMPILED] * self.compiled + candidates for file, candidates in pairs.items()}
        if card := find_card():
            pin(card)
        sampling = Sampling(1, self.samples or config["samples"], config["sample_budget_ms"])
        with open_bench(card, sampling, self.timeout_s or config["kernel_timeout_s"]) as bench:
            if not in_folder:
                return Answer(_caption(bench), assess(bench, self.problem, pairs[self.problem], self.cases))
            rows = many.assess_all(bench, pairs, self.record, self.cases)
            return Answer(_caption(bench), rows, many.fast_p(rows, timed=bool(card)), strays)


def count_work(problem: Path, wanted: Sequence[str]) -> list[dict[str, object]]:
    require_torch()
    files = list(pairing.pair(problem, [])[0]) if problem.is_dir() else [problem]
    with HostEngine(TorchOperator(), 0) as engine:
        return [
            ({"problem": file.stem} if problem.is_dir() else {})
            | {"case": name, "flops": case.work.flops, "bytes": case.work.bytes}
            for file in files
            for name, case in cases_of(engine, file, None, wanted).items()
        ]


def _caption(bench: Bench) -> str:
    if bench.clocks:
        return f"{bench.card}, from a cold L2"
    return f"No GPU: nothing is timed, and the floors are those of the bundled recording's {bench.card}"
