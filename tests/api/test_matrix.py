import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from ridgepoint.api.matrix import Matrix

WHOLE = np.zeros((9, 9), np.float32)


def matrix(view):
    return Matrix(view, view.ctypes.data, view.shape, tuple(stride / 4 for stride in view.strides))


def views(slices):
    return st.builds(
        lambda rows, cols, turn: WHOLE[rows, cols].T if turn else WHOLE[rows, cols], slices, slices, st.booleans()
    )


blocks = views(st.builds(lambda start, size: slice(start, start + size), st.integers(0, 7), st.integers(2, 9)))


@given(blocks, blocks)
def test_overlap_is_exact_for_blocks(first, second):
    assert matrix(first).overlaps(matrix(second)) == np.shares_memory(first, second)


@given(views(st.slices(9)), views(st.slices(9)))
def test_no_overlap_is_missed(first, second):
    assert matrix(first).overlaps(matrix(second)) or not np.shares_memory(first, second)
    assert not matrix(first).overlaps_itself


def test_a_broadcast_overlaps_itself():
    broadcast = matrix(np.broadcast_to(WHOLE[0], (3, 9)))
    assert broadcast.overlaps_itself
    assert not broadcast.row_major
