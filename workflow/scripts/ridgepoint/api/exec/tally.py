"""The counts that the processes left, summed. See kernels/preload/tally.h."""

import csv
import struct
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

ROW = struct.Struct("=4q3Q2d16s8s64s")


class Product(NamedTuple):
    dtype: str
    layout: str
    batch: int
    m: int
    n: int
    k: int

    @property
    def flops(self) -> int:
        return 2 * self.batch * self.m * self.n * self.k if min(self.batch, self.m, self.n, self.k) > 0 else 0

    def __str__(self) -> str:
        sides = f"{self.m}×{self.n}×{self.k}"
        return f"{self.layout} {sides}" if self.batch == 1 else f"{self.layout} {self.batch} × ({sides})"


@dataclass
class Counts:
    taken: int = 0
    left: Counter[str] = field(default_factory=Counter)  # calls for each reason
    checks: int = 0
    broken: int = 0
    error: float = 0.0
    cublas_error: float = 0.0

    @property
    def calls(self) -> int:
        return self.taken + self.left.total()


Tally = dict[Product, Counts]


def read_tally(folder: Path) -> Tally:
    tally: Tally = defaultdict(Counts)
    for file in folder.glob("*"):
        page = file.read_bytes()
        whole = len(page) - len(page) % ROW.size  # a process may have died while it made the file
        for batch, m, n, k, calls, checks, broken, error, cublas_error, *texts in ROW.iter_unpack(page[:whole]):
            if not calls:
                continue
            dtype, layout, reason = (text.rstrip(b"\0").decode() for text in texts)
            counts = tally[Product(dtype, layout, batch, m, n, k)]
            if reason:
                counts.left[reason] += calls
            else:
                counts.taken += calls
            counts.checks += checks
            counts.broken += broken
            counts.error = max(counts.error, error)
            counts.cublas_error = max(counts.cublas_error, cublas_error)
    return dict(sorted(tally.items(), key=lambda item: (-item[0].flops * item[1].calls, item[0])))


def write_trace(path: Path, tally: Tally) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        table = csv.writer(file, lineterminator="\n")
        table.writerow([*Product._fields, "calls", "taken", "reason", "flops"])
        for product, counts in tally.items():
            reasons = "; ".join(sorted(counts.left, key=lambda reason: (-counts.left[reason], reason)))
            table.writerow([*product, counts.calls, counts.taken, reasons, product.flops * counts.calls])
