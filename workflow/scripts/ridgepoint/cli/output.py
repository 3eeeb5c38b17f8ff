"""What every command prints: a readable table, or one JSON value."""

import json
import math
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, Any

import typer

JsonFlag = Annotated[bool, typer.Option("--json", help="Print nothing but one JSON value.")]


def print_json(value: Any) -> None:
    print(json.dumps(_finite(value), ensure_ascii=False))


def print_either(json: bool, value: Any, text: str) -> None:
    if json:
        print_json(value)
    else:
        print(text)


def print_table(rows: Iterable[Mapping[str, Any]], columns: Sequence[str] = ()) -> None:
    """By default, the first row's columns. Plain padding: Rich takes ten seconds to lay out 10,000 rows."""
    rows = list(rows)
    columns = columns or list(rows[0])
    lines = [list(columns), *([_cell(row.get(column)) for column in columns] for row in rows)]
    widths = [max(map(len, cells)) for cells in zip(*lines, strict=True)]
    for cells in lines:
        print("  ".join(map(str.ljust, cells, widths)).rstrip())


def warn(*messages: str) -> None:
    for message in messages:
        print(f"warning: {message}", file=sys.stderr)


def _cell(value: Any) -> str:
    if _finite(value) is None:
        return "-"
    return f"{value:.6g}" if isinstance(value, float) else str(value)


def _finite(value: Any) -> Any:
    """JSON has no NaN, so a missing figure becomes null."""
    if isinstance(value, Mapping):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
