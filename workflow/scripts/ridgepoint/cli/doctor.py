"""`ridgepoint doctor`"""

from dataclasses import asdict

import typer

from ridgepoint.cli.output import JsonFlag, print_json


def doctor(as_json: JsonFlag = False) -> None:
    """Say what this machine can do, and how to mend what it cannot. Fails if it has a GPU that cannot measure."""
    from ridgepoint.measure.doctor import examine

    findings = examine()
    if as_json:
        print_json([asdict(finding) for finding in findings])
    else:
        # Not print_table, which would pad every line to the longest remedy.
        for finding in findings:
            print(f"{finding.check:<10} {finding.status:<12} {finding.detail}")
    if any(finding.status == "failed" for finding in findings):
        raise typer.Exit(1)
