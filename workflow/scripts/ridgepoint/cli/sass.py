"""`ridgepoint sass`."""

from pathlib import Path
from typing import Annotated

import typer

from ridgepoint.cli.output import JsonFlag, print_json, print_table, warn

app = typer.Typer()


@app.command()
def sass(
    file: Annotated[Path, typer.Argument(help="A CUDA binary, or saved output of `cuobjdump -sass` or `nvdisasm`.")],
    as_json: JsonFlag = False,
) -> None:
    """Count the instructions of each GPU function in a binary or a dump."""
    from ridgepoint.sass.counts import shown_columns
    from ridgepoint.sass.file import count_file

    rows = count_file(file, warn)
    if as_json:
        print_json(rows)
        return
    columns = ["arch", *shown_columns([row["counts"] for row in rows]), "TOTAL", "kernel"]
    print_table((row | row["counts"] | {"TOTAL": row["total"]} for row in rows), columns)
