"""A matrix inside guard bands. Works on NumPy and CuPy arrays alike."""

from typing import Any

from ridgepoint.measure.accuracy import Wrong, row_blocks

# A NaN, so that a read of a guard spoils the result, and one that no arithmetic produces, so that a write shows.
POISON = 0xFFFFFFFF
SIGN_BIT = 0x80000000
BAND = 1 << 14


class Guarded:
    def __init__(self, xp: Any, name: str, rows: int, cols: int, pad: int = 0) -> None:
        self._xp, self.name = xp, name
        self._start = BAND + pad % 4
        self._end = self._start + rows * (cols + pad)
        self._bits = xp.full(self._end + BAND, POISON, xp.uint32)
        self._rows = self._bits[self._start : self._end].reshape(rows, cols + pad)
        self.matrix = self._rows.view(xp.float32)[:, :cols]
        self.stride = cols + pad

    def poison(self) -> None:
        self._rows[:, : self.matrix.shape[1]].fill(POISON)

    def negate(self) -> None:
        self._bits ^= self._xp.uint32(SIGN_BIT)

    def checksum(self) -> int:
        """Of the matrix and its guards, but not of their signs."""
        magnitude = self._xp.uint64(SIGN_BIT - 1)
        return sum(int((self._bits[part] & magnitude).sum()) for part in row_blocks(self._bits.size, 1))

    def check_guards(self) -> None:
        cols = self.matrix.shape[1]
        if (index := _first_written(self._bits[: self._start])) is not None:
            raise Wrong(f"wrote out of bounds, {self._start - index} elements before {self.name}")
        if (index := _first_written(self._bits[self._end :])) is not None:
            raise Wrong(f"wrote out of bounds, {index + 1} elements past the end of {self.name}")
        if self.stride > cols and (index := _first_written(self._rows[:, cols:].copy())) is not None:
            row, col = divmod(index, self.stride - cols)
            raise Wrong(f"wrote out of bounds, between rows at {self.name}[{row},{cols + col}]")


def _first_written(guard: Any) -> int | None:
    # CuPy ships min ready built, while each form of any takes it seconds to compile.
    return None if int(guard.min()) == POISON else int((guard != POISON).argmax())
