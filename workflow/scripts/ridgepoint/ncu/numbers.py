"""Numbers and units as ncu prints them, in any locale and at any scale."""

import re
from functools import lru_cache

NOT_MEASURED = ("", "n/a", "nan", "-nan", "inf", "-")

# Groups of three, or of two before the last as in India. The other mark, a space or an apostrophe parts them.
_NUMBER = r"[+-]?(?:\d+|[1-9]\d{{0,2}}(?:[{group}'’\s]\d{{2,3}})*[{group}'’\s]\d{{3}})(?:[{mark}]\d+)?(?:[eE][+-]?\d+)?"
FORMS = {
    ".": (re.compile(_NUMBER.format(group=",", mark=".")), re.compile(r"[,'’\s]")),
    ",": (re.compile(_NUMBER.format(group=".", mark=",")), re.compile(r"[.'’\s]")),
}

PREFIXES = {"": 1.0, "k": 1e3, "m": 1e6, "g": 1e9, "t": 1e12, "p": 1e15}
SECONDS = {
    prefix + name: scale
    for prefix, scale in {"n": 1e-9, "u": 1e-6, "µ": 1e-6, "m": 1e-3, "": 1.0}.items()
    for name in ("s", "second")
}
COUNTS = ("", "1", "%", "block", "cycle", "inst", "op", "register", "request", "sector", "sm", "thread", "warp")
SCALES = (
    SECONDS
    | dict.fromkeys(COUNTS, 1.0)
    | {prefix + name: scale for prefix, scale in PREFIXES.items() for name in ("byte", "hz")}
)


@lru_cache(maxsize=1 << 14)
def readings(text: str) -> dict[str, float]:
    """What `text` means under each decimal mark that it allows: 65,77 has one reading, and 117.344 has two."""
    return {
        mark: float(groups.sub("", text).replace(",", "."))
        for mark, (form, groups) in FORMS.items()
        if form.fullmatch(text)
    }


@lru_cache(maxsize=256)
def unit_scale(unit: str) -> float | None:
    """The factor to seconds, bytes and hertz, or None for an unknown unit. ncu's Kbyte is 1000 bytes."""
    above, _, below = unit.lower().partition("/")
    return SCALES[above] / SCALES[below] if above in SCALES and below in SCALES else None
