"""The Fixpipe study's stage."""

import json

import typer

app = typer.Typer()


@app.command()
def fixpipe(settings: str) -> None:
    """Fill results/fixpipe. `settings` is the config's `fixpipe` section, as JSON."""
    from ridgepoint.fixpipe.folder import fill_folder
    from ridgepoint.fixpipe.plan import make_plan

    fill_folder(make_plan(json.loads(settings)))
