"""`ridgepoint.sgemm`'s checks and layouts, on the stand-in GPU."""

import runpy
import sys
from types import SimpleNamespace

import numpy as np
import pytest

import ridgepoint
from ridgepoint.api import library
from standins import HERE


@pytest.fixture
def uniform(gpu_machine, monkeypatch):
    cupy = SimpleNamespace(**runpy.run_path(str(HERE / "python" / "cupy.py")))
    monkeypatch.setitem(sys.modules, "cupy", cupy)
    for name in ("RIDGEPOINT_CUDA_HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, gpu_machine[name])
    monkeypatch.setattr(library, "launcher", library.launcher.__wrapped__)
    rng = np.random.default_rng(0)
    return lambda *shape: cupy.asarray(rng.random(shape, np.float32))


@pytest.mark.parametrize("view", [lambda x: x[:4, :4].T, lambda x: x[1:5, 3:7], lambda x: x[::-2, ::2]])
def test_views_give_right_results_and_touch_nothing_else(uniform, view):
    a, b, whole = view(uniform(8, 8)), view(uniform(8, 8)), uniform(8, 8)
    expected = whole.copy()
    view(expected)[...] = 2 * a @ b + 3 * view(whole)
    ridgepoint.sgemm(a, b, view(whole), alpha=2, beta=3)
    np.testing.assert_allclose(whole, expected, rtol=1e-5)


def test_empty_dimensions(uniform):
    assert ridgepoint.sgemm(uniform(0, 3), uniform(3, 2)).shape == (0, 2)
    assert ridgepoint.sgemm(uniform(1, 0), uniform(0, 2)).tolist() == [[0, 0]]
    out = uniform(1, 2)
    doubled = (2 * out).tolist()
    assert ridgepoint.sgemm(uniform(1, 0), uniform(0, 2), out, beta=2).tolist() == doubled


def test_bad_operands(uniform):
    a = uniform(4, 4)
    for error, message, arguments, options in [
        (TypeError, "CuPy array or a torch CUDA tensor", (np.ones((4, 4)), a), {}),
        (TypeError, "b must be float32", (a, a.astype(float)), {}),
        (ValueError, "2 dimensions", (a, a[0]), {}),
        (ValueError, "must match", (a, a[:3]), {}),
        (ValueError, r"out must have shape \(4, 4\)", (a, a, uniform(4, 3)), {}),
        (ValueError, "out overlaps", (a, uniform(4, 4), a.T), {}),
        (ValueError, "beta", (a, a), {"beta": 1}),
        (ValueError, "unknown kernel", (a, a), {"kernel": "k10"}),
    ]:
        with pytest.raises(error, match=message):
            ridgepoint.sgemm(*arguments, **options)
