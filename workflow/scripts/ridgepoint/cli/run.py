"""`ridgepoint run`"""

import os
import sys

import typer

from ridgepoint.assets import ROOT

app = typer.Typer()


@app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True, "help_option_names": []})
def run(context: typer.Context) -> None:
    """Run the workflow in the current folder. The arguments are Snakemake's."""
    os.execv(sys.executable, [sys.executable, "-m", "snakemake", f"--snakefile={ROOT / 'Snakefile'}", *context.args])
