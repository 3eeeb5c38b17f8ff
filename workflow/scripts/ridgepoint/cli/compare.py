"""`ridgepoint compare`."""

import math
import sys
from collections import Counter
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

import typer

from ridgepoint.cli.output import JsonFlag, print_json, print_table, warn
from ridgepoint.errors import RidgepointError

VERDICTS = ("faster", "slower", "same", "unclear")


def _percentage(value: float | None) -> float | None:
    if value is not None and not 0 <= value < math.inf:
        raise typer.BadParameter("give a percentage of 0 or more")
    return value


def compare(
    a: Annotated[Path, typer.Argument(metavar="A.tgz", help="The archive of the run before.")],
    b: Annotated[Path, typer.Argument(metavar="B.tgz", help="The archive of the run after.")],
    fail_on_slower: Annotated[
        float | None,
        typer.Option(
            metavar="PCT",
            callback=_percentage,
            help="Exit with 1 if a kernel is `slower` by more than PCT percent, or worked in A and fails in B.",
        ),
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Judge each kernel and shape of two runs on its ratio to cuBLAS. A ratio above 1 means that B is faster."""
    from ridgepoint.compare.differences import differences, only_in
    from ridgepoint.compare.gate import regressions
    from ridgepoint.compare.side import OPERATORS, read_archive
    from ridgepoint.compare.verdicts import incomparable, judge

    before, after = read_archive(a), read_archive(b)
    rows, lost = judge(before, after), only_in(before, after)
    if as_json:
        print_json([row._asdict() for row in rows])
    elif rows:
        baseline = "baseline" if any(row.stage == OPERATORS for row in rows) else "cuBLAS"
        print_table([row.in_words(baseline) for row in rows])
        print()
    with redirect_stdout(sys.stderr if as_json else sys.stdout):
        print(f"A: {before.caption}\nB: {after.caption}")
        if inexact := sorted({*before.less_accurate, *after.less_accurate}):
            print(f"Less accurate than the FP32 cuBLAS that they are held against, being TF32: {', '.join(inexact)}")
        print()
        if changes := differences(before, after):
            print_table([{"what differs": what, "A": old, "B": new} for what, old, new in changes])
        else:
            print("The card, the tools, the sources, the flags and the compiled code are the same.")
        for side, other, alone in (("A", "B", lost), ("B", "A", only_in(after, before))):
            if alone:
                print()
                print_table([entry.in_words(side, other) for entry in alone])
        counts = Counter(row.verdict for row in rows)
        print("\n" + ", ".join(f"{counts[verdict]} {verdict}" for verdict in VERDICTS))

    if not rows:
        warn("the runs timed no kernel at the same shape, so nothing was judged")
    elif obstacle := incomparable(before, after):
        warn(f"with {obstacle}, every verdict is `unclear`, and none can fail --fail-on-slower")
    if fail_on_slower is not None and (found := regressions(rows, lost, fail_on_slower)):
        raise RidgepointError(f"{b} fails --fail-on-slower {fail_on_slower:g}: {'; '.join(found)}")
