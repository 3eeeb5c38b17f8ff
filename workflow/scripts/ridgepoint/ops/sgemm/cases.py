"""The products that a run's settings ask for."""

import math

import numpy as np

from ridgepoint.ops.sgemm.case import Case
from ridgepoint.ops.sgemm.families import EVERY_FAMILY
from ridgepoint.ops.sgemm.fixed_cases import FEATURE_CASES, LAYOUTS, SMALL_CASES
from ridgepoint.store.run import Settings

HARD_INPUT_SIZE = 1024
INPUTS_SIZE = 4096


def squares(settings: Settings) -> dict[str, Case]:
    return {str(size): Case.square(size) for size in settings["sizes"]}


def named_shapes(settings: Settings) -> dict[str, Case]:
    return {shape["name"]: Case(shape["m"], shape["n"], shape["k"]) for shape in settings["shapes"]}


def timed_shapes(settings: Settings) -> dict[str, Case]:
    return squares(settings) | named_shapes(settings)


def verified_cases(settings: Settings) -> list[Case]:
    """Smallest first, so that a fault shows on a problem that is easy to debug."""
    odd = settings["boundary_size"]
    boundary = [Case.square(size, alpha=1.25, beta=-0.5) for size in (odd, 4 * math.ceil(odd / 4))]
    cases = dict.fromkeys([*SMALL_CASES, *FEATURE_CASES, *boundary, *timed_shapes(settings).values()])
    return sorted(cases, key=lambda case: case.m * case.n * case.k)


def profiled_cases(settings: Settings, key: str, kernel: str) -> list[Case]:
    """The kernel's own shape if it has one, the square, then the shapes to fall back on if it declines those."""
    shapes = timed_shapes(settings)
    name = str(settings.get("profile_shapes", {}).get(kernel, ""))
    own = [shapes[name]] if name in shapes else []
    return [*own, Case.square(settings[key]), *named_shapes(settings).values()]


def input_cases(settings: Settings) -> dict[str, Case]:
    """Every family, layout and batch. At the usual size, 4096, the last two batches are attention's products."""
    size = min(INPUTS_SIZE, max(settings["sizes"]))
    block, tokens, head = (max(1, size // divisor) for divisor in (4, 8, 64))
    return {
        **{f"uniform-{layout}": Case.square(size, layout=layout) for layout in LAYOUTS},
        "batch": Case.square(block, batch=16),
        "batch-scores": Case(tokens, tokens, head, batch=96),
        "batch-values": Case(tokens, head, tokens, batch=96),
        **{family: Case.square(size, inputs=family) for family in EVERY_FAMILY if family != "uniform"},
    }


def random_shapes(count: int, seed: int) -> dict[str, Case]:
    """Each side log-uniform from 1 to 16384, kept if the problem has at least 1 GFLOP or 32 MB."""
    rng = np.random.default_rng(seed)
    shapes: dict[str, Case] = {}
    while len(shapes) < count:
        m, n, k = (int(side) for side in np.rint(np.exp(rng.uniform(0, np.log(16384), 3))))
        if 2 * m * n * k >= 1e9 or 4 * (m * k + k * n + m * n) >= 32e6:
            shapes[f"{m}x{n}x{k}"] = Case(m, n, k)
    return shapes
