"""Cholesky factorisations through cuSOLVER's entry points, the real ones or the stand-in's.

cholesky.py LIBCUSOLVER grid SIZE...          judges every form, and prints how many it factorised
cholesky.py LIBCUSOLVER idle SIZE TYPE STREAM  makes one call, whose operand the idle stand-ins do not read
"""

import ctypes
import itertools
import sys
from ctypes import byref, c_int64, c_size_t, c_void_p

import numpy as np
from blas import FP32, Blas

WORK_FLOATS = 1 << 22
ENTRIES = ("cusolverDnSpotrf", "cusolverDnXpotrf")
real = ctypes.CDLL(sys.argv[1])
blas, handle, options = Blas(), c_void_p(), c_void_p()
assert real.cusolverDnCreate(byref(handle)) == real.cusolverDnCreateParams(byref(options)) == 0
host_work = np.zeros(WORK_FLOATS, np.float32)
work = blas.upload(host_work)


def call(library, entry, upper, n, a, lda, info, kind=FP32):
    if entry == ENTRIES[0]:
        return library[entry](handle, upper, n, a, lda, work, WORK_FLOATS, info)
    room = work, c_size_t(host_work.nbytes), c_void_p(host_work.ctypes.data), c_size_t(host_work.nbytes)
    return library[entry](handle, options, upper, c_int64(n), kind, a, c_int64(lda), kind, *room, info)


def run(library, entry, upper, n, stored):
    """The status, `info`, and all of the matrix's memory, whose rows are its columns."""
    results = np.full(1, -7, np.int32), stored.copy()
    info, a = addresses = [blas.upload(x) for x in results]
    status = call(library, entry, upper, n, a, stored.shape[1], info)
    for x, address in zip(results, addresses, strict=True):
        assert blas.cuda.cuMemcpyDtoH_v2(c_void_p(x.ctypes.data), address, c_size_t(x.nbytes)) == 0
        blas.cuda.cuMemFree_v2(address)
    return status, int(results[0][0]), results[1]


def judge(entry, upper, n, pad, rng):
    """What the call may not read is NaN. Rows differ in size, as a covariance's do."""
    samples = rng.standard_normal((n, n + 8)) * 2.0 ** rng.integers(-10, 10, (n, 1))
    a = (samples @ samples.T).astype(np.float32)
    inside = np.pad((np.tril if upper else np.triu)(np.ones((n, n), bool)), ((0, 0), (0, pad)))
    stored = np.where(inside, np.pad(a, ((0, 0), (0, pad))), np.float32("nan"))
    status, info, found = run(blas.front, entry, upper, n, stored)
    assert (status, info) == (0, 0) and np.isnan(found[~inside]).all(), (entry, upper, n, status, info)
    factor = np.where(inside, found, 0)[:, :n].astype(float)
    factor = factor if upper else factor.T
    assert (abs(factor @ factor.T - a) <= 2e-6 * abs(factor) @ abs(factor.T)).all(), (entry, upper, n)

    row = rng.integers(n)
    stored[row, row] *= -1
    status, info, spoilt = run(blas.front, entry, upper, n, stored)
    assert (status, info) == (0, row + 1) and np.isnan(spoilt[row, row]), (entry, upper, n, row, info)
    assert np.allclose(spoilt[:row, :row], found[:row, :row], 1e-3, 1e-3 * abs(factor).max(), equal_nan=True)


def grid(*sizes):
    rng, forms = np.random.default_rng(0), list(itertools.product(sizes, enumerate(ENTRIES), range(2)))
    for n, (index, entry), upper in forms:
        judge(entry, upper, n, index * (-n % 4 + 4), rng)
    for entry, (upper, n) in itertools.product(ENTRIES, [(0, -1), (0, 6), (7, 5), (0, 0)]):
        ours, theirs = (run(library, entry, upper, n, np.eye(5, dtype=np.float32)) for library in (blas.front, real))
        assert ours[:2] == theirs[:2] and np.array_equal(ours[2], theirs[2]), (entry, upper, n)
    print(f"\n{2 * len(forms)}")


def idle(n, kind, stream):
    real.cusolverDnSetStream(handle, c_void_p(stream))
    sys.exit(call(blas.front, ENTRIES[1], 0, n, c_void_p(1 << 40), n, work, kind))


{"grid": grid, "idle": idle}[sys.argv[2]](*map(int, sys.argv[3:]))
