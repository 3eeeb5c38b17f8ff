"""Sizes as people write them."""

UNITS = ("B", "KiB", "MiB", "GiB", "TiB")
KIB = 1024


def format_bytes(size: float) -> str:
    power = sum(size >= KIB**step for step in range(1, len(UNITS)))
    return f"{float(f'{size / KIB**power:.3g}'):g} {UNITS[power]}"
