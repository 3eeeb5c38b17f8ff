import numpy as np
import pytest

from ridgepoint.measure import accuracy
from ridgepoint.measure.accuracy import LIMITS, Reference, Wrong, hard_input_limit
from ridgepoint.measure.guards import Guarded


def operands(m=40, n=50, k=300):
    rng = np.random.default_rng(0)
    return [rng.uniform(-1, 1, shape).astype(np.float32) for shape in ((m, k), (k, n), (m, n))]


def as_tf32(matrix):
    return ((matrix.view(np.uint32) + 0x1000) & 0xFFFFE000).view(np.float32)


def test_an_fp32_product_passes_with_its_true_error():
    a, b, _ = operands()
    exact = a.astype(float) @ b.astype(float)
    error = Reference(np, a, b).check(a @ b, LIMITS["fp32"])
    assert error.normwise == pytest.approx(np.linalg.norm(a @ b - exact) / np.linalg.norm(exact))
    assert error.worst == pytest.approx((abs(a @ b - exact) / (abs(a) @ abs(b))).max(), rel=1e-4)


@pytest.mark.parametrize("value", [np.nan, np.inf, 0.0])
def test_one_bad_element_is_named_in_whichever_block_it_lies(value, monkeypatch):
    monkeypatch.setattr(accuracy, "BLOCK_ELEMENTS", 1000)
    a, b, _ = operands()
    result = a @ b
    result[37, 11] = value
    with pytest.raises(Wrong, match=r"C\[37,11\]"):
        Reference(np, a, b).check(result, LIMITS["fp32"])


def test_an_unwritten_element_is_rejected():
    a, b, _ = operands()
    c = Guarded(np, "C", 40, 50)
    c.matrix[...] = a @ b
    c.poison()
    c.matrix[:, :-1] = (a @ b)[:, :-1]
    with pytest.raises(Wrong, match=r"C\[0,49\] is NaN or was never written"):
        Reference(np, a, b).check(c.matrix, LIMITS["fp32"])


@pytest.mark.parametrize("k", [1, 300, 16384])
def test_tf32_error_passes_only_as_tf32(k):
    a, b, _ = operands(k=k)
    reference, result = Reference(np, a, b), as_tf32(a) @ as_tf32(b)
    assert reference.check(result, LIMITS["tf32"]).worst > LIMITS["fp32"]
    with pytest.raises(Wrong, match="limit 2e-06"):
        reference.check(result, LIMITS["fp32"])


def test_alpha_beta_and_sign_count():
    a, b, c = operands()
    reference = Reference(np, a, b, -1.5, 0.75, c)
    assert reference.check(-1.5 * (a @ b) + 0.75 * c, LIMITS["fp32"]).normwise < 1e-6
    with pytest.raises(Wrong):
        reference.check(-1.5 * (a @ b), LIMITS["fp32"])
    with pytest.raises(Wrong):
        Reference(np, a, b).check(a @ b, LIMITS["fp32"], sign=-1)


def test_an_output_with_no_terms_must_be_zero():
    a, b, _ = operands()
    a[3] = 0
    result = a @ b
    result[3, 4] = 1e-40
    with pytest.raises(Wrong, match=r"C\[3,4\]"):
        Reference(np, a, b).check(result, LIMITS["fp32"])


def test_hard_inputs_get_the_room_that_a_sequential_sum_needs():
    a, b = np.full((2, 20000), 0.1, np.float32), np.ones((20000, 2), np.float32)
    sequential = abs(np.cumsum(a[0])[-1] / a[0].astype(float).sum() - 1)
    limit = hard_input_limit(np, a.astype(float), b.astype(float), a @ b, Reference(np, a, b))
    assert limit >= 1.999 * sequential > LIMITS["fp32"]


@pytest.mark.parametrize(
    ("offset", "place"),
    [(-2, "2 elements before C"), (5, r"between rows at C\[0,5\]"), (24, "1 elements past the end of C")],
)
def test_a_write_out_of_bounds_is_located(offset, place):
    c = Guarded(np, "C", 3, 5, pad=3)
    c.matrix[...] = 1
    c.check_guards()
    c._bits.view(np.float32)[c._start + offset] = np.nan
    with pytest.raises(Wrong, match=place):
        c.check_guards()


def test_the_checksum_ignores_only_signs():
    a = Guarded(np, "A", 3, 5)
    a.matrix[...] = 2
    before = a.checksum()
    a.negate()
    assert (a.matrix == -2).all()
    assert a.checksum() == before
    a.matrix[1, 1] = 3
    assert a.checksum() != before
