"""What `ptxas -v` says each GPU function uses."""

import re
from typing import cast

from ridgepoint.store.build_record import Resources

FIGURES = {
    "registers": r"Used (\d+) registers",
    "shared_bytes": r"(\d+) bytes smem",
    "stack_bytes": r"(\d+) bytes (?:stack frame|cumulative stack size)",
    "spill_store_bytes": r"(\d+) bytes spill stores",
    "spill_load_bytes": r"(\d+) bytes spill loads",
}


def parse_resources(log: str) -> list[Resources]:
    """A row per entry function. What ptxas lists for the functions that it calls counts as its own."""
    _, *parts = re.split(r"Compiling entry function '([^']+)'", log)
    rows = [
        {"name": name} | {key: max(map(int, re.findall(pattern, text)), default=0) for key, pattern in FIGURES.items()}
        for name, text in zip(parts[::2], parts[1::2], strict=True)
    ]
    return cast(list[Resources], rows)


def local_memory_use(functions: list[Resources]) -> list[str]:
    return [
        f"{function['name']} has a {function['stack_bytes']}-byte stack frame "
        f"and spills {function['spill_store_bytes']} bytes"
        for function in functions
        if function["stack_bytes"] or function["spill_store_bytes"]
    ]
