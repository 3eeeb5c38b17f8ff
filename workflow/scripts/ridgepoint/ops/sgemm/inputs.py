"""Families of finite inputs that an FP32 product must get right. Their exact results stay in FP32's normal range."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

Pair = tuple[np.ndarray, np.ndarray]
Family = Callable[[Generator, int, int, int], Pair]


def _signed(rng: Generator, *shape: int) -> np.ndarray:
    return 2 * rng.random(shape, dtype=np.float32) - 1


def _powers_of_two(rng: Generator, reach: int, *shape: int) -> np.ndarray:
    return np.ldexp(np.float32(1), rng.integers(-reach, reach + 1, shape, dtype=np.int32))


def _away_from_zero(rng: Generator, *shape: int) -> np.ndarray:
    """Either sign, with magnitudes from 1 to 2."""
    values = _signed(rng, *shape)
    return values + np.copysign(np.float32(1), values)


def _one_in_a_hundred(rng: Generator, count: int) -> np.ndarray:
    return rng.choice(count, max(1, count // 100), replace=False)


def uniform(rng: Generator, m: int, n: int, k: int) -> Pair:
    """Uniform in ±1."""
    return _signed(rng, m, k), _signed(rng, k, n)


def positive(rng: Generator, m: int, n: int, k: int) -> Pair:
    """Uniform from 0 to 1: nothing cancels, so a biased rounding adds up."""
    return rng.random((m, k), dtype=np.float32), rng.random((k, n), dtype=np.float32)


def normal(rng: Generator, m: int, n: int, k: int) -> Pair:
    """Standard normal."""
    return rng.standard_normal((m, k), dtype=np.float32), rng.standard_normal((k, n), dtype=np.float32)


def outlier_columns(rng: Generator, m: int, n: int, k: int) -> Pair:
    """Normal, with 1% of the columns of A and of B 1000 times larger, as in a language model's activations."""
    a, b = normal(rng, m, n, k)
    a[:, _one_in_a_hundred(rng, k)] *= 1000
    b[:, _one_in_a_hundred(rng, n)] *= 1000
    return a, b


def spread(rng: Generator, m: int, n: int, k: int) -> Pair:
    """Every entry has its own magnitude, from 2^-30 to 2^30."""
    a, b = uniform(rng, m, n, k)
    return a * _powers_of_two(rng, 30, m, k), b * _powers_of_two(rng, 30, k, n)


def rescaled(rng: Generator, m: int, n: int, k: int) -> Pair:
    """A·D and D⁻¹·B for a diagonal D within 2^±30: a row's smallest entries matter as much as its largest."""
    a, b = uniform(rng, m, n, k)
    d = _powers_of_two(rng, 30, k)
    return a * d, b / d[:, None]


def identity(rng: Generator, m: int, n: int, k: int) -> Pair:
    """B is the identity, so each entry of A, within 2^±20, must come through on its own."""
    return _signed(rng, m, k) * _powers_of_two(rng, 20, m, k), np.eye(k, n, dtype=np.float32)


def zero_rows(rng: Generator, m: int, n: int, k: int) -> Pair:
    """Every third row of A and of B, and every fifth column of B, is zero."""
    a, b = uniform(rng, m, n, k)
    a[1::3] = b[1::3] = b[:, 1::5] = 0
    return a, b


def near_largest(rng: Generator, m: int, n: int, k: int) -> Pair:
    """A reaches FP32's largest value, and B is just small enough that no sum overflows."""
    a = np.ldexp(_signed(rng, m, k), 127)
    a[:, 0] = np.finfo(np.float32).max
    return a, np.ldexp(_signed(rng, k, n), -k.bit_length() - 1)


def near_smallest(rng: Generator, m: int, n: int, k: int) -> Pair:
    """A straddles FP32's smallest normal value, so part of it is subnormal; B is near 2^100."""
    a = np.ldexp(_away_from_zero(rng, m, k) * _powers_of_two(rng, 6, m, k), -126)
    return a, np.ldexp(_away_from_zero(rng, k, n), 100)


FAMILIES: dict[str, Family] = {
    family.__name__: family
    for family in (
        uniform,
        positive,
        normal,
        outlier_columns,
        spread,
        rescaled,
        identity,
        zero_rows,
        near_largest,
        near_smallest,
    )
}
