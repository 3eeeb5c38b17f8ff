"""What every command prints: a readable table, or one JSON value."""

import json
import math
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, Any

import typer
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

JsonFlag = Annotated[bool, typer.Option("--json", help="Print nothing but one JSON value.")]


def print_json(value: Any) -> None:
    print(json.dumps(_finite(value), ensure_ascii=False))


def print_table(rows: Iterable[Mapping[str, Any]], columns: Sequence[str]) -> None:
    table = Table(*(Column(Text(column)) for column in columns), box=None, pad_edge=False)
    for row in rows:
        table.add_row(*(Text(_cell(row.get(column))) for column in columns))
    # Never narrower than the table: a number cut short is a wrong number.
    Console(width=1 << 16).print(table)


def warn(message: str) -> None:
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
