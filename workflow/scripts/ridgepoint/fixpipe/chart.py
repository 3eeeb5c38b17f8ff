"""The roofline in characters. Every mark stands at the tick nearest to its value."""

import numpy as np
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from ridgepoint.fixpipe.study import Study
from ridgepoint.latency.model import KIB, Floats

COLUMNS_PER_TICK, ROWS_PER_TICK = 10, 4
MARGIN = 10
KEY = "* measured   ! measured, over 100%   . model   - peak"


def text_chart(study: Study) -> list[str]:
    sizes, rates = study.tests["bytes"].to_numpy() / KIB, study.tests["measured_gbps"].to_numpy()
    over = study.tests["over_limit"].to_numpy()
    x_ticks, y_ticks = _ticks(sizes.max(), 7), _ticks(max(rates.max(), study.model.peak_gbps), 6)
    width, height = (len(x_ticks) - 1) * COLUMNS_PER_TICK, (len(y_ticks) - 1) * ROWS_PER_TICK
    grid = np.full((height + 1, width + 1), " ")

    def mark(kib: ArrayLike, gbps: ArrayLike, character: str) -> None:
        rows, columns = np.rint(np.divide(gbps, y_ticks[-1]) * height), np.rint(np.divide(kib, x_ticks[-1]) * width)
        grid[rows.astype(int), columns.astype(int)] = character

    along = np.linspace(0, x_ticks[-1], width + 1)
    mark(along, study.model.peak_gbps, "-")
    mark(along[1:], study.model.gbps(along[1:] * KIB), ".")
    mark(sizes[~over], rates[~over], "*")
    mark(sizes[over], rates[over], "!")

    lines = [f"{'GB/s':>{MARGIN}}"]
    for row in range(height, -1, -1):
        tick, between = divmod(row, ROWS_PER_TICK)
        axis = f"{'':{MARGIN}} |" if between else f"{y_ticks[tick]:>{MARGIN}g} +"
        lines.append(axis + "".join(grid[row]))
    indent = " " * (MARGIN + 2)
    lines.append(indent + ("+" + "-" * (COLUMNS_PER_TICK - 1)) * (len(x_ticks) - 1) + "+")
    lines.append(indent + "".join(f"{tick:<{COLUMNS_PER_TICK - 1}g} " for tick in x_ticks))
    lines += [f"{indent}{'Destination size (KiB)':^{width}}", indent + KEY]
    return [line.rstrip() for line in lines]


def _ticks(largest: float, most_steps: int) -> Floats:
    """Round values, evenly spaced from zero to `largest` or beyond."""
    return np.asarray(MaxNLocator(most_steps, steps=[1, 2, 4, 5, 10]).tick_values(0, largest))
