"""`ridgepoint fixpipe`."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from ridgepoint.cli.output import JsonFlag, warn

app = typer.Typer()


@app.command()
def fixpipe(
    file: Annotated[
        Path | None,
        typer.Argument(metavar="[CSV]", help="Default: the last ./perf_data_*/perf_result_scenario*.csv by name."),
    ] = None,
    csv: Annotated[Path | None, typer.Option("--csv", "-c", help="The file; wins over the argument.")] = None,
    scenario: Annotated[
        str | None, typer.Option(metavar="N", help="Default: scenario<N> in the file's name, else its folder's.")
    ] = None,
    head_overhead: Annotated[
        float | None, typer.Option(metavar="CYCLES", help="Replaces the scenario's fixed latency.")
    ] = None,
    output: Annotated[
        str | None, typer.Option("--output", "-o", metavar="PREFIX", help="Default: <parent folder>_fixpipe_roofline.")
    ] = None,
    fit: Annotated[bool, typer.Option("--fit", help="Estimate head and peak from the data.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Set Ascend Fixpipe timings against their fixed-latency roofline."""
    from ridgepoint.core import config
    from ridgepoint.fixpipe.outputs import choose_outputs
    from ridgepoint.fixpipe.source import latest_file, open_source
    from ridgepoint.fixpipe.study import analyse
    from ridgepoint.fixpipe.write import write_study

    if not (file := csv or file):
        file = latest_file()
        print(f"Using {file}", file=sys.stderr)
    source = open_source(file, config.load()["fixpipe"]["scenarios"], scenario, head_overhead)
    outputs = choose_outputs(file, output)
    study = analyse(source, fit)
    report = write_study(study, outputs)
    if as_json:
        # Not print_json: nothing here is NaN, and its search for one takes seconds on a large file.
        print(json.dumps(study.as_json(), ensure_ascii=False, allow_nan=False))
    else:
        print(report, end="", flush=True)
    # The printed report ends with the warnings, so a terminal has just shown them.
    if as_json or not sys.stdout.isatty():
        for warning in study.warnings:
            warn(warning)
    counts = f"{len(study.tests)} used, {len(study.skipped)} skipped"
    print(f"Rows: {counts}. Wrote {', '.join(map(str, outputs))}", file=sys.stderr)
