"""Lists and counts in a sentence."""

from collections.abc import Iterable, Sequence


def listed(words: Sequence[str]) -> str:
    """`a`, `a and b`, `a, b and c`."""
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def some(words: Iterable[str], most: int = 4) -> str:
    """`a, b, c, d and 9 more`, without repeats."""
    names = [word for word in dict.fromkeys(words) if word]
    return listed([*names[:most], f"{len(names) - most} more"] if len(names) > most + 1 else names)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def whole(number: float) -> str:
    return f"{number:,.0f}"
