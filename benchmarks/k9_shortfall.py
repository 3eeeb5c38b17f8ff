"""The rates in kernels/k9/shortfall.cuh, from a model of how tensor cores add. It needs no GPU.

With --check, it also holds the model against k9 on this card, bit for bit, on integers that get nothing back.
The adders are as Khattak and Mikaitis describe them (arXiv 2512.07004).
"""

import argparse
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

CHUNK = 64
SHAPE = (256, 2 * CHUNK)


class Adder(NamedTuple):
    terms: int  # added to the sum at once
    fraction_bits: int  # kept of each, below the largest exponent among them and the sum


ADDERS = {"Hopper": Adder(16, 25), "Ampere and Ada": Adder(8, 24)}


def exponents(x: np.ndarray, lowest: int = -200) -> np.ndarray:
    return np.where(x == 0, -400, np.maximum(np.frexp(x)[1] - 1, lowest))


def cut(x: np.ndarray, exponent: np.ndarray) -> np.ndarray:
    return np.asarray(np.ldexp(np.trunc(np.ldexp(x, -exponent)), exponent))


def add(adder: Adder, sums: np.ndarray, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """A product's exponent is the sum of its factors', whatever their digits come to."""
    largest = np.maximum((exponents(a, -14)[:, None] + exponents(b, -14)).max(axis=2), exponents(sums))
    last_place = largest - adder.fraction_bits
    total = cut(sums, last_place) + cut(a[:, None] * b, last_place[..., None]).sum(axis=2)
    return cut(total, exponents(total) - 23)


def halves(x: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    scale = np.ldexp(1.0, 14 - exponents(abs(x).max(axis=1, keepdims=True).clip(1e-20)))
    high = (x * scale).astype(np.float16).astype(float)
    return high, (x * scale - high).astype(np.float16).astype(float), scale


def product(adder: Adder, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """a·bᵀ as k9 sums it, before anything is given back."""
    a_high, a_low, row_scale = halves(a)
    result = np.zeros((len(a), len(b)), np.float32)
    for first in range(0, a.shape[1], CHUNK):
        chunk, sums = np.s_[:, first : first + CHUNK], np.zeros(result.shape)
        b_high, b_low, column_scale = halves(b[chunk])
        for left, right in ((a_low[chunk], b_high), (a_high[chunk], b_low), (a_high[chunk], b_high)):
            for k in range(0, CHUNK, adder.terms):
                sums = add(adder, sums, left[:, k : k + adder.terms], right[:, k : k + adder.terms])
        result = (result + sums / column_scale.T).astype(np.float32)
    return np.asarray(result / row_scale)


def spread(x: np.ndarray) -> float:
    """As Traits has it: from the mean of the halves' bits up to the log of their mean."""
    high = abs(halves(x)[0])
    return float((np.log2(high.mean(axis=1)) - high.astype(np.float16).view(np.uint16).mean(axis=1) / 1024 + 15).mean())


def fit(adder: Adder) -> np.ndarray:
    rng = np.random.default_rng(0)

    def normal() -> np.ndarray:
        return rng.standard_normal(SHAPE)

    def shortfall(make_a: Callable[[], np.ndarray], make_b: Callable[[], np.ndarray]) -> tuple[float, float]:
        """Rows get scales of their own, so that the sums lie all over their binades."""
        a, b = ((make() * 2 ** rng.random((SHAPE[0], 1))).astype(np.float32) for make in (make_a, make_b))
        exact = a.astype(float) @ b.T
        return ((exact - product(adder, a, b)) * exact).sum() / (exact * exact).sum(), spread(a) + spread(b)

    first_step = shortfall(lambda: normal() * (np.arange(SHAPE[1]) <= rng.integers(3, size=(SHAPE[0], 1))), normal)[0]
    dense = shortfall(normal, normal)[0]
    positive = [lambda sigma=sigma: np.exp(sigma * normal()) for sigma in (0.1, 0.5, 1, 1.5)]
    losses, spreads = zip(*(shortfall(make, make) for make in (*positive, lambda: rng.random(SHAPE))), strict=True)
    per_binade, one_sign = np.polyfit(spreads, np.array(losses) - dense, 1)
    rows = [(normal() * 2 ** rng.random((SHAPE[0], 1))).astype(np.float32) for _ in range(16)]
    squares = np.mean([1 - product(adder, a, a).diagonal() / np.square(a, dtype=float).sum(axis=1) for a in rows])
    return np.array([first_step, dense - first_step, one_sign, per_binade, squares - dense])


def check() -> None:
    import cupy

    import ridgepoint

    rng = np.random.default_rng(0)
    a, b = (rng.integers(-largest, largest, (128, CHUNK)).astype(np.float32) for largest in (2000, 4_000_000))
    adder = ADDERS["Ampere and Ada" if cupy.cuda.Device().compute_capability[0] == "8" else "Hopper"]
    for kernel in ("k9", "k9-portable"):
        got = ridgepoint.sgemm(cupy.asarray(a), cupy.asarray(b).T, kernel=kernel).get()
        print(f"{kernel}: the model gives the bits of {(got == product(adder, a, b)).mean():.2%} of the outputs")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true")
    if parser.parse_args().check:
        check()
    print(f"{'':16}first_step, later_steps, one_sign, per_binade, squares")
    for name, adder in ADDERS.items():
        print(f"{name:16}{', '.join(f'{rate:.1e}' for rate in fit(adder))}")


if __name__ == "__main__":
    main()
