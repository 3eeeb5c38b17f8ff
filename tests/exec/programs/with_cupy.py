"""CuPy's own products, and a product captured in a CuPy graph, under `exec`."""

import sys
from ctypes import c_void_p

import cupy
import numpy as np
from blas import Blas, Call

SIDE = 2048
rng = np.random.default_rng(0)


def normal():
    return cupy.asarray(rng.standard_normal((SIDE, SIDE), np.float32))


def assert_right(got, a, b):
    exact = a.get().astype(float)[..., :64, :] @ b.get().astype(float)
    assert np.linalg.norm(got.get()[..., :64, :] - exact) < 2e-6 * np.linalg.norm(exact)


a, b, c = normal(), normal(), normal()
assert_right(a @ b, a, b)
stacks = a.reshape(4, 1024, 1024), b.reshape(4, 1024, 1024)
assert_right(cupy.matmul(*stacks), *stacks)

# CuPy refuses its own calls to cuBLAS during a capture, so this is the call that `a @ b` would make.
blas, stream = Blas(sys.argv[1]), cupy.cuda.Stream()
call = Call("cublasGemmEx", SIDE, SIDE, SIDE, algorithm=99, stream=stream.ptr)
with stream:
    stream.begin_capture()
    assert blas.call(call, *(c_void_p(x.data.ptr) for x in (b, a, c, c)), None) == 0
    graph = stream.end_capture()
    for _ in range(3):
        bystander = normal()
        before = bystander.get()
        a.set(before)
        graph.launch()
        assert_right(c, a, b)
        assert np.array_equal(bystander.get(), before)
