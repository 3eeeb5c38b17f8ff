"""`ridgepoint bench`"""

from typing import Annotated

import typer

from ridgepoint.cli.output import JsonFlag, print_json, print_table, warn

DEFAULT_SIZE = 4096
COLUMNS = ("kernel", "m", "n", "k", "ms", "gflops", "vs_cublas", "error", "accuracy", "path")


def bench(
    kernel: Annotated[str, typer.Argument(help="A kernel's name, such as k3 or k7-portable, or a .cu or .py file.")],
    numbers: Annotated[list[int] | None, typer.Argument(metavar="[N [ITERS]] | M N K [ITERS]", min=1)] = None,
    once: Annotated[bool, typer.Option("--once", help="One bare launch, for use under a profiler.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Check one kernel against float64, and time it beside cuBLAS."""
    from ridgepoint.measure import quick

    numbers = numbers or [DEFAULT_SIZE]
    if len(numbers) > 4:
        raise typer.BadParameter("give N [ITERS], or M N K [ITERS]")
    m, n, k, *iterations = numbers if len(numbers) > 2 else numbers[:1] * 2 + numbers
    row = quick.launch_once(kernel, m, n, k) if once else quick.bench(kernel, m, n, k, *iterations)
    if seen := [flag for flag in row["flags"] if flag != "above_roof"]:
        warn(f"seen while timing: {', '.join(seen)}")
    if "above_roof" in row["flags"]:
        warn(
            f"this time is {row['pct_of_roof']:.0f}% of the card's measured roof, so it is not to be believed: "
            "the kernel skips work, or uses a faster unit than it declares"
        )
    if as_json:
        return print_json(row)
    print_table([row | {"flags": ",".join(row["flags"])}], [*COLUMNS, *filter(row.get, ("cublas_tf32_ms", "flags"))])
