"""The values that our benchmark sends, and those that each collective must then deliver."""

from typing import Any

import numpy as np

# In the order of the library's numbers.
DATATYPES = ["int8", "uint8", "int32", "uint32", "int64", "uint64", "half", "float", "double", "bfloat16"]
# Where NumPy means another type by the name, or has none.
STORED_AS = {"float": "float32", "bfloat16": "uint16"}

# A prime, so that a block delivered at the wrong place does not match.
PERIOD = 1021
# Whole periods, few enough that a large message needs little host memory.
BLOCK = PERIOD * 4096
# At most this many ranks add to one element, so that every sum is exact in every type, in any order.
ADDENDS = 32


class Pattern:
    def __init__(self, datatype: str, ranks: int) -> None:
        self.datatype = datatype
        self.dtype = np.dtype(STORED_AS.get(datatype, datatype))
        takes_part = np.add.outer(np.arange(ranks), np.arange(PERIOD)) % -(-ranks // ADDENDS) == 0
        self.sent = np.random.default_rng(0).integers(1, 4, (ranks, PERIOD)) * takes_part

    def fill(self, buffer: Any, rank: int) -> None:
        block = self._block(self.sent[rank], buffer.size)
        for start in range(0, buffer.size, BLOCK):
            buffer[start : start + BLOCK].set(block[: buffer.size - start])

    def count_wrong(self, collective: str, received: Any, count: int, rank: int, root: int) -> int:
        wrong = 0
        for share, period in enumerate(self._expected(collective, count, rank, root)):
            part, block = received[share * count : (share + 1) * count], self._block(period, count)
            for start in range(0, count, BLOCK):
                wrong += int(np.count_nonzero(part[start : start + BLOCK].get() != block[: count - start]))
        return wrong

    def _expected(self, collective: str, count: int, rank: int, root: int) -> list[np.ndarray]:
        """One period for each `count` elements that this rank receives."""
        total = self.sent.sum(axis=0)
        return {
            "all_gather": list(self.sent),
            "all_reduce": [total],
            "broadcast": [self.sent[root]],
            "reduce_scatter": [np.roll(total, -rank * count)],
            "reduce": [total] if rank == root else [],
        }[collective]

    def _block(self, period: np.ndarray, count: int) -> np.ndarray:
        if self.datatype == "bfloat16":
            period = period.astype(np.float32).view(np.uint32) >> 16
        length = min(count, BLOCK)
        return np.tile(period.astype(self.dtype), -(-length // PERIOD))[:length]
