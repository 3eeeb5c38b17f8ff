"""Families of inputs that programs really multiply: they cancel, decay, or are mostly zero."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.random import Generator

from ridgepoint.ops.sgemm.inputs import Family, Pair, normal, positive, rescaled, uniform

GAUSSIAN_WIDTH = 0.005
CORRELATION = 0.9


def _softmax(logits: np.ndarray) -> np.ndarray:
    weights = np.exp(logits - logits.max(axis=1, keepdims=True))
    return weights / weights.sum(axis=1, keepdims=True)


def orthogonal(rng: Generator, m: int, n: int, k: int) -> Pair:
    """QᵀQ for the orthogonal matrix of the DCT: all but the diagonal cancels."""
    cosines = (np.sqrt(2 / k) * np.cos(np.pi / (2 * k) * np.arange(4 * k))).astype(np.float32)
    basis = cosines[np.outer(np.arange(max(m, n)), 2 * np.arange(k) + 1) % (4 * k)]
    basis[0] /= np.sqrt(2)
    return basis[:m], np.ascontiguousarray(basis[:n].T)


def times_identity(rng: Generator, m: int, n: int, k: int) -> Pair:
    """A normal matrix times the identity."""
    return rng.standard_normal((m, k), dtype=np.float32), np.eye(k, n, dtype=np.float32)


def causal_attention(rng: Generator, m: int, n: int, k: int) -> Pair:
    """The softmax of normal scores, times 4 and under a causal mask, times a normal V."""
    scores, values = normal(rng, m, n, k)
    return _softmax(np.where(np.tri(m, k, dtype=bool), 4 * scores, -np.inf)), values


def gaussian_kernel(rng: Generator, m: int, n: int, k: int) -> Pair:
    """The square of exp(−d² / 0.005), for the distances d between points in the unit cube. Much of it underflows."""
    points = rng.random((max(m, n, k), 3), dtype=np.float32)

    def kernel(rows: int, cols: int) -> np.ndarray:
        squares = sum(np.square(np.subtract.outer(axis[:rows], axis[:cols])) for axis in points.T)
        return np.exp(squares / np.float32(-GAUSSIAN_WIDTH))

    a = kernel(m, k)
    return a, a.copy() if m == n == k else kernel(k, n)


def cholesky(rng: Generator, m: int, n: int, k: int) -> Pair:
    """L·Lᵀ for the Cholesky factor of 0.9^|i − j|, which has a closed form: triangular, and decaying to nothing."""
    rows = max(m, n)
    powers = CORRELATION ** np.arange(rows)
    diagonals = np.concatenate([np.sqrt(1 - CORRELATION**2) * powers[::-1], np.zeros(k - 1)]).astype(np.float32)
    factor = sliding_window_view(diagonals, k)[::-1].copy()
    factor[:, 0] = powers
    return factor[:m], np.ascontiguousarray(factor[:n].T)


def softmax_gradient(rng: Generator, m: int, n: int, k: int) -> Pair:
    """A language model's gradient through a vocabulary of K: softmax minus one-hot for Zipf tokens, times weights."""
    noise, weights = normal(rng, m, n, k)
    frequencies = 1 / np.arange(1, k + 1)
    gradient = _softmax(2 * noise + np.log(frequencies).astype(np.float32))
    gradient[np.arange(m), rng.choice(k, m, p=frequencies / frequencies.sum())] -= 1
    return gradient / np.float32(m), np.float32(0.02) * weights


def inf_nan(rng: Generator, m: int, n: int, k: int) -> Pair:
    """Uniform, with an Inf or a NaN in every 16th row of A and column of B, so that no tile is without one."""
    a, b = uniform(rng, m, n, k)
    for lines in (a, b.T):
        spoilt = np.arange(5, len(lines), 16)
        lines[spoilt, rng.integers(k, size=len(spoilt))] = rng.choice([np.inf, -np.inf, np.nan], len(spoilt))
    return a, b


def triangular(rng: Generator, m: int, n: int, k: int) -> Pair:
    """Two lower triangles, whose product has exact zeros above its diagonal."""
    a, b = uniform(rng, m, n, k)
    return np.tril(a), np.tril(b)


def sparse(rng: Generator, m: int, n: int, k: int) -> Pair:
    """Uniform, with all but 1% of the entries zero, as in a graph."""
    (a, b), (keep_a, keep_b) = uniform(rng, m, n, k), positive(rng, m, n, k)
    return a * (keep_a < 0.01), b * (keep_b < 0.01)


def infinite_row(rng: Generator, m: int, n: int, k: int) -> Pair:
    """Uniform, but B's last row is ±Inf, and so is every output."""
    a, b = uniform(rng, m, n, k)
    b[-1] = np.copysign(np.inf, b[-1])
    return a, b


def extreme(rng: Generator, m: int, n: int, k: int) -> Pair:
    """A·D and D⁻¹·B for a diagonal D within 2^±100."""
    (a, b), exponents = uniform(rng, m, n, k), rng.integers(-100, 101, k, dtype=np.int32)
    return np.ldexp(a, exponents), np.ldexp(b, -exponents[:, None])


def misleading(rng: Generator, m: int, n: int, k: int) -> Pair:
    """The worst that we could construct for k9: its first tiles ask for TF32, and the rest then need FP64 as well."""
    a, b = rescaled(rng, m, n, k)
    late = b[-1, 9 * n // 32 :]
    late[...] = np.copysign(np.inf, late)
    return a, b


REAL_FAMILIES: dict[str, Family] = {
    family.__name__: family
    for family in (
        *(orthogonal, times_identity, causal_attention, gaussian_kernel, cholesky, softmax_gradient),
        *(triangular, sparse, inf_nan, infinite_row, extreme, misleading),
    )
}
