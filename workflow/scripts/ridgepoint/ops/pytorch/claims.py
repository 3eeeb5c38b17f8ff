"""What a candidate says of itself, in `ACCURACY` and `UNIT`."""

from dataclasses import dataclass
from typing import Any

from ridgepoint.ops.pytorch.source import BadFile, place
from ridgepoint.ops.pytorch.subjects import Candidate
from ridgepoint.ops.pytorch.tolerance import DECLARED_BITS

UNITS = ("ffma", "tensor_tf32", "tensor_fp16")


@dataclass(frozen=True)
class Claims:
    accuracy: str = ""  # lower than the reference's, if it says so
    unit: str = ""

    @classmethod
    def of(cls, candidate: Candidate, *owners: Any) -> "Claims":
        def stated(name: str) -> Any:
            found = (getattr(owner, spelling, None) for owner in owners for spelling in (name.upper(), name))
            return next((value for value in found if isinstance(value, str | int)), "")

        claims = cls(str(candidate.accuracy or stated("accuracy")).lower(), str(stated("unit")).lower())
        if claims.accuracy and claims.bits is None:
            choices = f"{', '.join(DECLARED_BITS)}, or a number of bits from 3 to 24"
            raise BadFile(f"{place(candidate.file, name='ACCURACY')}the accuracy is {claims.accuracy!r}; use {choices}")
        if claims.unit not in ("", *UNITS):
            raise BadFile(f"{place(candidate.file, name='UNIT')}`UNIT` is {claims.unit!r}; use {', '.join(UNITS)}")
        return claims

    @property
    def bits(self) -> int | None:
        if self.accuracy.isdecimal() and 3 <= int(self.accuracy) <= 24:
            return int(self.accuracy)
        return DECLARED_BITS.get(self.accuracy)
