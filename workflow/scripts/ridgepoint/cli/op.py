"""`ridgepoint op`"""

import logging
import sys
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ridgepoint.cli.output import JsonFlag, print_json, print_table, warn

if TYPE_CHECKING:
    from ridgepoint.measure.op.row import Row


RECORD = Path("results/op.txt")
COLUMNS = ("case", "candidate", "verdict", "ms", "vs_baseline", "pct_of_roof", "bound", "floor_ms", "flags")


def op(
    problem: Annotated[Path, typer.Argument(help="A problem's .py file, or a folder of them.")],
    candidates: Annotated[
        list[str] | None, typer.Argument(metavar="[CANDIDATE]...", help="FILE.py, FILE.py:FUNCTION, or a folder.")
    ] = None,
    work: Annotated[
        bool, typer.Option("--work", help="Only count FLOPs and bytes. Nothing is allocated or run.")
    ] = False,
    compiled: Annotated[bool, typer.Option("--compile", help="Also check and time torch.compile.")] = False,
    case: Annotated[list[str] | None, typer.Option(help="Only this case. May be repeated.")] = None,
    samples: Annotated[int | None, typer.Option(min=1, help="Timed calls of each, at most.")] = None,
    timeout: Annotated[float | None, typer.Option(min=0.1, help="Seconds after which a check counts as hung.")] = None,
    record: Annotated[Path, typer.Option(help="Where a folder's results are kept, to resume.")] = RECORD,
    as_json: JsonFlag = False,
) -> None:
    """Check candidates against a torch reference in float64, and time them beside it and the roof."""
    from ridgepoint.measure.op import request

    if work:
        counts = request.count_work(problem, case or [])
        return print_json(counts) if as_json else print_table(counts)
    logging.basicConfig(format="%(message)s")
    logging.getLogger("ridgepoint.measure.op").setLevel(logging.INFO)
    logging.getLogger("ridgepoint.gpu").setLevel(logging.INFO)
    answer = request.answer(problem, candidates or [], compiled, case or [], samples, timeout, record)
    for stray in answer.strays:
        warn(f"{stray} belongs to no problem; name it after one, or put it in a folder of that name")
    # One message for a bad file, however many cases it spoils.
    bad_files = [] if answer.fast_p else list(dict.fromkeys(r.reason for r in answer.rows if r.status == "failed"))
    if as_json:
        rows = [asdict(row) for row in answer.rows]
        print_json({"rows": rows, "fast_p": answer.fast_p} if answer.fast_p else rows)
    else:
        print(answer.caption)
        _print_rows(answer.rows, ("problem", *COLUMNS) if answer.fast_p else COLUMNS, bad_files)
        if answer.fast_p:
            print("\n" + "  ".join(f"fast_{p} {share:.1%}" for p, share in answer.fast_p.items() if share is not None))
    for message in bad_files:
        print(f"error: {message}", file=sys.stderr)
    raise typer.Exit(int(answer.failed))


def _print_rows(rows: list["Row"], columns: tuple[str, ...], said_elsewhere: list[str]) -> None:
    def cells(row: "Row") -> dict[str, object]:
        rounded = {name: float(f"{value:.4g}") for name, value in asdict(row).items() if isinstance(value, float)}
        return asdict(row) | rounded | {"flags": ",".join(row.flags)}

    print_table(map(cells, rows), columns)
    reasons: dict[str, list[str]] = {}
    for row in rows:
        if row.reason and row.reason not in said_elsewhere:
            who = f"{row.problem} {row.candidate}" if "problem" in columns else row.candidate
            reasons.setdefault(f"{who}: {row.reason}", []).append(row.case)
    several = len({row.case for row in rows}) > 1
    print("\n" * bool(reasons), end="")
    for reason, cases in reasons.items():
        print(reason + (f" (at {', '.join(cases)})" if several and any(cases) else ""))
