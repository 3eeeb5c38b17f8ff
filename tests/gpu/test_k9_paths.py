"""Every family of inputs through every tiling, orientation and cut of k9, which k9_forced.cu lets a test name."""

import ctypes
import functools
import itertools
import re
from collections import namedtuple
from pathlib import Path

import numpy as np
import pytest

from ridgepoint.build.catalog import Kernel
from ridgepoint.build.launcher import Args, Launcher
from ridgepoint.build.toolchain import find_toolchain
from ridgepoint.build.units import compile_units, link
from ridgepoint.core.assets import KERNELS
from ridgepoint.ops.gemm.accuracy import Reference
from ridgepoint.ops.gemm.families import EVERY_FAMILY

pytestmark = [pytest.mark.gpu, pytest.mark.filterwarnings("ignore:invalid value")]

TILINGS = re.findall(r"Tiling<Loop::(\w+), (\d+), (\d+),", (KERNELS / "k9/tiling.cuh").read_text())
Way = namedtuple("Way", "bm bn transposed cluster slices apart")
LAYOUTS = ("NN", "NT", "TN", "TT")


@pytest.fixture(params=["sm90", "sm80"])
def loop(request, cupy):
    if request.param == "sm90" and cupy.cuda.Device().compute_capability != "90":
        pytest.skip("needs a Hopper GPU")
    return request.param


@pytest.fixture
def paths(loop):
    """Only Hopper's tiles come in pairs, and only those at least as tall as wide."""
    tiles = [(int(bm), int(bn)) for of_loop, bm, bn in TILINGS if of_loop == loop]
    cuts = [(1, 0), (3, 0), (3, 1)]
    return [
        Way(bm, bn, transposed, cluster, *cut)
        for (bm, bn), transposed, cluster, cut in itertools.product(tiles, (0, 1), (1, 2), cuts)
        if cluster == 1 or (bm >= bn and loop == "sm90")
    ]


@functools.cache
def forced_launcher(arch):
    kernel = Kernel("forced", Path(__file__).with_name("k9_forced.cu"), flags=(f"-I{KERNELS}",))
    toolchain = find_toolchain()
    (unit,) = compile_units([kernel], toolchain, arch)
    assert unit.object_file, unit.log
    return Launcher(ctypes.CDLL(str(link([unit], toolchain))), kernel.symbol)


@pytest.fixture
def multiply(cupy, monkeypatch, loop):
    capability = cupy.cuda.Device().compute_capability
    launcher = forced_launcher("sm_90a" if capability == "90" else f"sm_{capability}")

    def multiply(a, b, path, layout="NN", pad=0, sms=14, c=None, bias=None):
        """Stacks in, a stack out. Rows are `pad` longer than they need be, and C is added in if it is given."""
        monkeypatch.setenv("K9_CHOICE", " ".join(map(str, (*path, sms))))
        (batch, m, k), n = a.shape, b.shape[2]
        args = Args(m=m, n=n, k=k, batch=batch, alpha=1, beta=c is not None, portable=loop == "sm80")
        args.trans_a, args.trans_b = (letter == "T" for letter in layout)
        c = np.full((batch, m, n), np.nan, np.float32) if c is None else c
        held = {}
        for name, stack, letter in zip("abc", (a, b, c), layout + "N", strict=True):
            stored = np.pad(stack.mT if letter == "T" else stack, ((0, 0), (0, 0), (0, pad)), constant_values=np.nan)
            held[name] = cupy.asarray(stored, order="C")
            setattr(args, name, held[name].data.ptr)
            setattr(args, f"ld{name}", stored.shape[2])
            setattr(args, f"stride_{name}", stored[0].size if len(stored) > 1 else 0)
        if bias is not None:
            held["bias"] = cupy.asarray(bias)
            args.bias = held["bias"].data.ptr
        workspace = cupy.full(launcher.plan(args).workspace_bytes, 0xF3, cupy.uint8)
        args.workspace, args.workspace_bytes = workspace.data.ptr, workspace.size
        launcher.launch(args)
        result = held["c"].get()
        assert np.isnan(result[..., n:]).all()
        return result[..., :n]

    return multiply


def stacks(family, batch, *shape):
    rng = np.random.default_rng(0)
    return map(np.array, zip(*(EVERY_FAMILY[family](rng, *shape) for _ in range(batch)), strict=True))


@pytest.mark.parametrize("family", EVERY_FAMILY)
def test_every_path_keeps_the_bound(multiply, paths, k9_bound, family):
    a, b = stacks(family, 1, 276, 388, 324)
    reference = Reference(np, a, b)
    layouts = itertools.cycle([*itertools.product(LAYOUTS, (0, 1)), ("NN", 4), ("NT", 4), ("TN", 4)])
    # With 132 SMs every tile is cut, and each slice of a row has its own scale.
    for (sms, path), (layout, pad) in zip(itertools.product((14, 132), paths), layouts, strict=False):
        reference.check(multiply(a, b, path, layout, pad, sms), k9_bound(324))


def test_gram_matrices_keep_the_bound_and_are_exact_for_integers(multiply, paths, k9_bound):
    (a, _), layouts = stacks("normal", 1, 276, 276, 2500), itertools.cycle(LAYOUTS)
    whole = np.rint(4 * a)
    reference = Reference(np, a, a.mT)
    for path, layout in zip(paths, layouts, strict=False):
        cut = path._replace(slices=1 if path.slices == 1 else 39)  # several threads join each square
        reference.check(multiply(a, a.mT, cut, layout, sms=132), k9_bound(2500))
        assert np.array_equal(multiply(whole, whole.mT, cut, layout, sms=132), whole @ whole.mT)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("family", ["normal", "rescaled", "inf_nan"])
def test_batches_take_c_and_the_bias_once_whichever_pass_delivers(multiply, paths, k9_bound, family, layout):
    a, b = stacks(family, 5, 67, 131, 197)  # odd strides, so the batch takes turns
    rng = np.random.default_rng(1)
    c, bias = rng.random((5, 67, 131), np.float32), rng.random(131, np.float32)
    for right, some in ((b, paths[::4]), (b[:1], paths[1::4])):
        reference = Reference(np, a, right, 1, 1, c, bias)
        for path in some:
            reference.check(multiply(a, right, path, layout, c=c, bias=bias), k9_bound(197))


@pytest.mark.parametrize("family", ["normal", "times_identity", "sparse", "rescaled"])
def test_rows_that_are_stored_before_the_verdict_are_right_after_it(multiply, paths, k9_bound, family):
    a, b = stacks(family, 2, 277, 390, 390)
    a[:, 5::64, 7] *= 1e-9  # a few outputs of the identity and of sparse columns now need a repair
    bias = np.random.default_rng(1).random(390, np.float32) * np.float32(1e-20)
    reference = Reference(np, a, b, 1, 0, None, bias)
    for path, sms in itertools.product((path for path in paths if not path.transposed), (4, 132)):
        reference.check(multiply(a, b, path, pad=2, sms=sms, bias=bias), k9_bound(390))


@pytest.mark.parametrize("family", ["rescaled", "extreme", "gaussian_kernel"])
def test_tiles_that_skip_fp16_by_forecast_are_right_even_if_they_are_unlike_the_probe(
    multiply, paths, k9_bound, family
):
    a, b = stacks(family, 1, 520, 900, 2052)
    b[0, -1, 700], a[0, 300, 5], b[0, :, 400:520] = np.inf, -np.inf, 0
    reference = Reference(np, a, b)
    for path in (path for path in paths if path.bm >= 128 and not path.apart):
        first, second = (multiply(a, b, path, sms=2 * path.cluster) for _ in range(2))
        reference.check(first, k9_bound(2052))
        assert first.tobytes() == second.tobytes()


@pytest.mark.parametrize("tinies", [1, 2, 3, 4, 9])
def test_every_listed_tiny_value_counts_where_it_is_the_only_term(multiply, paths, tinies):
    a = next(stacks("uniform", 1, 200, 1, 1500))
    a[0, 77, np.linspace(3, 1499, tinies, dtype=int)] *= 1e-30
    eye = np.eye(1500, dtype=np.float32)[None]
    for path in paths[::4]:
        np.testing.assert_allclose(multiply(a, eye, path), a, rtol=2.0**-20)


def test_small_integers_stay_exact_on_every_path(multiply, paths):
    rng = np.random.default_rng(0)
    for largest_a, largest_b in ((2047, 20), (20, 2047), (1, 50_000)):
        a, b = (
            rng.integers(-largest, largest + 1, shape).astype(np.float32)
            for largest, shape in ((largest_a, (1, 276, 324)), (largest_b, (1, 324, 388)))
        )
        for path in paths:
            np.testing.assert_array_equal(multiply(a, b, path), a.astype(np.float64) @ b)
