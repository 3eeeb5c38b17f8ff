"""Where a matrix lies in memory."""

from dataclasses import dataclass
from typing import Any, Self

ITEM_BYTES = 4


@dataclass(frozen=True)
class Matrix:
    array: Any
    address: int
    shape: tuple[int, int]
    strides: tuple[float, float]  # in elements

    @property
    def row_major(self) -> bool:
        """Whether a kernel can take it as it is. The stride of an axis of length 1 means nothing."""
        (rows, cols), (down, across) = self.shape, self.strides
        return (cols == 1 or across == 1) and (rows == 1 or (down >= cols and down % 1 == 0))

    @property
    def leading_dimension(self) -> int:
        return int(self.strides[0]) if self.shape[0] > 1 else self.shape[1]

    @property
    def overlaps_itself(self) -> bool:
        axes = sorted((abs(stride), size) for size, stride in zip(self.shape, self.strides, strict=True) if size > 1)
        return any(stride == 0 for stride, _ in axes) or (
            len(axes) == 2 and axes[1][0] <= axes[0][0] * (axes[0][1] - 1)
        )

    def transposed(self) -> Self:
        return type(self)(self.array.T, self.address, self.shape[::-1], self.strides[::-1])

    def overlaps(self, other: Self) -> bool:
        """Exact for blocks of one larger matrix; for other views, whether their address ranges meet."""
        if 0 in self.shape + other.shape:
            return False
        (start, end), (other_start, other_end) = self._extent(), other._extent()
        if end <= other_start or other_end <= start:
            return False
        first, second = (matrix if matrix.row_major else matrix.transposed() for matrix in (self, other))
        if not (first.row_major and second.row_major) or first.leading_dimension != second.leading_dimension:
            return True
        width = first.leading_dimension
        column = (second.address - first.address) // ITEM_BYTES % width
        return column < first.shape[1] or column + second.shape[1] > width

    def _extent(self) -> tuple[float, float]:
        spans = [(size - 1) * stride * ITEM_BYTES for size, stride in zip(self.shape, self.strides, strict=True)]
        return self.address + sum(min(s, 0) for s in spans), self.address + sum(max(s, 0) for s in spans) + ITEM_BYTES
