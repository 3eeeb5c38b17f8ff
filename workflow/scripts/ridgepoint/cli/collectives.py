"""`ridgepoint collectives`: read logs, decide rules, and patch them into the library."""

from dataclasses import asdict, fields
from pathlib import Path
from typing import Annotated

import typer

from ridgepoint.cli.output import JsonFlag, print_json, print_table, warn
from ridgepoint.errors import RidgepointError

app = typer.Typer(help="Tune NCCL and RCCL from measurements.", no_args_is_help=True)


@app.command()
def parse(
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...", help="Logs, or folders of .log and .out files.")],
    output: Annotated[Path | None, typer.Option("--output", "-o", metavar="TABLE.csv", help="Write the table.")] = None,
    json: JsonFlag = False,
) -> None:
    """Read nccl-tests and rccl-tests logs into one table of out-of-place times.

    A log named <collective>.<auto|algo-proto>.<repeat>.log carries its choice; any other counts as automatic.
    """
    from ridgepoint.collectives.logs.gather import collect
    from ridgepoint.collectives.logs.log_files import log_files
    from ridgepoint.core.tables import write_csv

    if output and output.resolve() in map(Path.resolve, log_files(paths)):
        raise RidgepointError(f"{output} is one of the logs; give -o another name")
    found = collect(paths)
    problems = [f"{path}: {problem}" for path, problem in found.problems]
    if found.table.empty:
        raise RidgepointError("\n".join(["no log has a usable time", *problems]))
    for problem in problems:
        warn(problem)
    if output:
        write_csv(output, found.table)
    if json:
        print_json(found.table.to_dict("records"))
    elif output:
        print(f"Wrote {len(found.table)} times to {output}")
    else:
        # Not print_table, which would round a long time to six digits.
        print(found.table.to_string(index=False))


@app.command()
def decide(
    table: Annotated[Path, typer.Argument(metavar="TABLE.csv", help="The table that `parse` wrote.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="For qz.txt and tuner.conf.")],
    min_gain: Annotated[float, typer.Option(min=0, max=1, help="The least gain for a rule; 0.05 is 5%.")] = 0.05,
    trust_single_repeat: Annotated[
        bool, typer.Option("--trust-single-repeat", help="Write rules although one repeat leaves noise unknown.")
    ] = False,
    json: JsonFlag = False,
) -> None:
    """Write a rule wherever the repeats show a forced choice to beat the automatic one."""
    from ridgepoint.collectives.decide.winners import decide
    from ridgepoint.collectives.logs.times_table import read_table
    from ridgepoint.collectives.rules.proposal import is_edited, keep_copy, write_proposal
    from ridgepoint.collectives.rules.qz import Rule, format_conf
    from ridgepoint.core.files import write_text

    decision = decide(read_table(table), min_gain, trust_single_repeat)
    for note in decision.notes:
        warn(note)
    qz, conf = output / "qz.txt", output / "tuner.conf"
    if is_edited(qz):
        warn(f"{qz} had been edited; that version is now {keep_copy(qz, output)}")
    write_proposal(qz, decision.rules, decision.notes)
    write_text(conf, format_conf(decision.rules))
    rows = [asdict(rule) for rule in decision.rules]
    if json:
        print_json(rows)
        return
    if rows:
        print_table(rows, [field.name for field in fields(Rule)])
    print(f"Rules written to {qz} and {conf}: {len(rows)}")


@app.command()
def patch(
    qz: Annotated[Path, typer.Argument(metavar="qz.txt", help="The rules.")],
    source: Annotated[Path, typer.Argument(metavar="tuning.cc", help="src/graph/tuning.cc of NCCL or RCCL.")],
    revert: Annotated[bool, typer.Option("--revert", help="Remove the rules, restoring the file exactly.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show the diff and change nothing.")] = False,
    json: JsonFlag = False,
) -> None:
    """Put the rules into the library's source as one marked block, and show the diff."""
    from ridgepoint.collectives.rules.qz import read_qz
    from ridgepoint.collectives.rules.tuning_cc import patch_file

    rules = [] if revert else read_qz(qz)
    diff = patch_file(source, rules, dry_run)
    if json:
        print_json({"file": str(source), "rules": len(rules), "changed": bool(diff) and not dry_run, "diff": diff})
    else:
        print(diff or f"{source} already holds {'these' if rules else 'no'} rules\n", end="")
