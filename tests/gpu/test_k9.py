"""k9 and auto against float64 and cuBLAS. The references are computed on the host."""

import numpy as np
import pytest

import ridgepoint
from ridgepoint.ops.gemm.accuracy import LIMITS, Reference
from ridgepoint.ops.gemm.families import FAMILIES

pytestmark = pytest.mark.gpu

# Between them: short and tall tiles, both orientations, whole and sliced tiles, aligned and unaligned rows.
SHAPES = [(1, 1, 1), (20, 2100, 1030), (2100, 24, 1029), (300, 260, 1024), (130, 257, 3), (2050, 2200, 200)]


K9 = pytest.mark.parametrize("kernel", ["k9", "k9-portable"], indirect=True)


@pytest.fixture(params=["k9", "k9-portable", "auto"])
def kernel(request):
    return request.param


@pytest.fixture
def bound(kernel, k9_bound):
    """auto may take plain FMAs, which have FP32's."""
    return (lambda k: LIMITS["fp32"]) if kernel == "auto" else k9_bound


@pytest.fixture
def multiply(cupy, kernel):
    return lambda a, b: ridgepoint.sgemm(cupy.asarray(a), cupy.asarray(b), kernel=kernel).get()


@pytest.fixture
def cublas(cupy):
    return lambda a, b: (cupy.asarray(a) @ cupy.asarray(b)).get()


def drawn(family, shape):
    return FAMILIES[family](np.random.default_rng(0), *shape)


@K9
@pytest.mark.parametrize("shape", SHAPES[:-1], ids=str)
@pytest.mark.parametrize("family", FAMILIES)
def test_every_output_keeps_the_bound(multiply, bound, family, shape):
    a, b = drawn(family, shape)
    Reference(np, a, b).check(multiply(a, b), bound(shape[2]))


@pytest.mark.parametrize("kernel", ["auto"], indirect=True)
@pytest.mark.parametrize("shape", SHAPES[:-1], ids=str)
@pytest.mark.parametrize("family", FAMILIES)
def test_every_output_is_as_accurate_as_fp32(multiply, cublas, family, shape):
    a, b = drawn(family, shape)
    reference = Reference(np, a, b)
    limit = max(LIMITS["fp32"], 4 * reference.check(cublas(a, b), np.inf).worst)
    assert reference.check(multiply(a, b), np.inf).worst <= limit


@K9
@pytest.mark.parametrize("shape", [(256, 256, 1024), (32, 2048, 3584), (1024, 1024, 1024)], ids=str)
@pytest.mark.parametrize("family", ["uniform", "positive", "normal"])
def test_normwise_error_is_no_worse_than_cublas(multiply, cublas, family, shape):
    a, b = drawn(family, shape)
    reference = Reference(np, a, b)
    assert reference.check(multiply(a, b), np.inf).normwise <= reference.check(cublas(a, b), np.inf).normwise


@pytest.mark.parametrize("shape", SHAPES[1:], ids=str)
def test_small_integers_multiply_exactly(multiply, shape):
    a, b = (np.rint(30 * x) for x in drawn("positive", shape))
    np.testing.assert_array_equal(multiply(a, b), a @ b)


@pytest.mark.parametrize("shape", SHAPES[1:], ids=str)
def test_one_tiny_entry_counts_where_it_is_the_only_term(multiply, bound, shape):
    a, b = drawn("uniform", shape)
    a[5, 1], b[:, 7], b[1, 7] = 1.2345e-30, 0, 0.777
    b[2, 11], a[9], a[9, 2] = 5.4321e-30, 0, 0.333
    c = multiply(a, b)
    np.testing.assert_allclose([c[5, 7], c[9, 11]], [a[5, 1] * b[1, 7], a[9, 2] * b[2, 11]], rtol=bound(1))


@pytest.mark.parametrize("exponent", [-10, -14, -17, -20, -24, -30, -38])
def test_small_terms_count_where_the_peaks_meet_only_zeros(multiply, bound, exponent):
    a, b = (np.ldexp(1 + x, exponent) for x in drawn("positive", (256, 256, 512)))
    a[:, 0::8], b[0::8], a[:, 1::8], b[1::8] = 1, 0, 0, 1
    Reference(np, a, b).check(multiply(a, b), bound(512))


@pytest.mark.parametrize("shape", SHAPES[1:], ids=str)
def test_inf_and_nan_reach_the_same_outputs_as_with_cublas(multiply, cublas, shape):
    a, b = drawn("zero_rows", shape)
    a[3, 0], a[9, -1], b[0, 7], b[-1, 20] = np.inf, np.nan, -np.inf, np.nan
    np.testing.assert_allclose(multiply(a, b), cublas(a, b), atol=1e-3, equal_nan=True)


@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize("family", ["uniform", "rescaled"])
def test_alpha_and_beta_on_unaligned_views_touch_nothing_else(cupy, kernel, bound, family, shape):
    a, b = drawn(family, shape)
    c = np.random.default_rng(1).random(shape[:2], np.float32)
    framed = [cupy.asarray(np.pad(x, ((1, 1), (1, 2)), constant_values=np.nan)) for x in (a, b, c)]
    ridgepoint.sgemm(*(x[1:-1, 1:-2] for x in framed), alpha=-0.5, beta=3, kernel=kernel)
    result = framed[2].get()
    Reference(np, a, b, -0.5, 3, c).check(result[1:-1, 1:-2], bound(shape[2]))
    assert np.isfinite(result).sum() == c.size


@pytest.mark.parametrize("shape", SHAPES[1:], ids=str)
def test_every_call_gives_the_same_bits(multiply, shape):
    a, b = drawn("outlier_columns", shape)
    assert len({multiply(a, b).tobytes() for _ in range(5)}) == 1


SIDE = 1024
ROWS, COLUMNS = np.indices((SIDE, SIDE))
# How one factor is made from a normal matrix, how the other is, and the most that the mean signed error may be.
BIASES = {
    "normal": (lambda x: x, lambda x: x, 1e-8),
    "relu": (lambda x: np.maximum(x, 0), lambda x: x, 1e-8),
    "log-normal": (np.exp, lambda x: x, 1e-8),
    "from bf16": (lambda x: (x.view(np.int32) & -65536).view(np.float32), lambda x: x, 1e-8),
    "sparse": (lambda x: x * (np.abs(x.T) > 2.6), lambda x: x, 2e-8),
    "diagonal": (lambda x: x * (ROWS == COLUMNS), lambda x: x, 2e-8),
    "tridiagonal": (lambda x: x * (abs(ROWS - COLUMNS) < 2), lambda x: x, 2e-8),
    "triangular": (np.tril, lambda x: x, 2e-8),
    "identity": (lambda x: np.eye(SIDE, dtype=np.float32), lambda x: x, 1e-8),
    "positive": (np.abs, np.abs, 5e-8),
    "mean 3": (lambda x: x + 3, lambda x: x + 3, 5e-8),
    "both log-normal": (np.exp, np.exp, 5e-8),
}


@K9
@pytest.mark.parametrize("data", BIASES)
def test_errors_have_no_common_sign_whichever_side_the_data_is_on(multiply, data):
    first, second, limit = BIASES[data]
    x, y = drawn("normal", (SIDE, SIDE, SIDE))
    for a, b in ((first(x), second(y)), (second(y).T.copy(), first(x).T.copy())):
        assert abs(Reference(np, a, b).check(multiply(a, b), np.inf).bias) <= limit


@K9
@pytest.mark.parametrize(("side", "depth"), [(1024, 1024), (2100, 300), (200, 30000)])
def test_sums_of_squares_do_not_come_out_short(multiply, side, depth):
    x, _ = drawn("normal", (side, 1, depth))
    exact = np.square(x, dtype=np.float64).sum(axis=1)
    for a, b in ((x, x.T), (np.asfortranarray(x), x.T.copy())):
        assert abs(np.mean(multiply(a, b).diagonal() / exact - 1)) <= 5e-8


@K9
def test_the_fallback_has_no_bias_either(multiply):
    a, b = drawn("rescaled", (SIDE, SIDE, SIDE))
    assert abs(Reference(np, a, b).check(multiply(a, b), np.inf).bias) <= 3e-8


@K9
def test_a_rotated_state_ends_no_further_off_than_with_cublas(cupy, kernel):
    x, state = drawn("normal", (SIDE, SIDE, SIDE))
    rotation = np.linalg.qr(x)[0]
    exact = np.linalg.matrix_power(rotation.astype(np.float64), 2048) @ state
    rotation, ours, theirs = map(cupy.asarray, (rotation, state, state))
    for _ in range(2048):
        ours, theirs = ridgepoint.sgemm(rotation, ours, kernel=kernel), rotation @ theirs
    assert np.linalg.norm(ours.get() - exact) <= np.linalg.norm(theirs.get() - exact)
