"""The stages that use the fixed-latency roofline."""

import json
from pathlib import Path

import typer

app = typer.Typer()


@app.command()
def copies_fit(folder: Path) -> None:
    """Fit and draw the copies of the run in `folder`."""
    from ridgepoint.core.files import read_json
    from ridgepoint.core.tables import write_csv
    from ridgepoint.latency.copies import fit_copies, read_copies
    from ridgepoint.latency.copies_figure import draw_copies
    from ridgepoint.store.caption import caption

    copies = read_copies(folder / "copies.csv")
    fits = fit_copies(copies)
    write_csv(folder / "copies_fit.csv", fits)
    draw_copies(folder / "copies.png", copies, fits, caption(read_json(folder / "run.json")))


@app.command()
def fixpipe(settings: str) -> None:
    """Fill results/fixpipe. `settings` is the config's `fixpipe` section, as JSON."""
    from ridgepoint.fixpipe.folder import fill_folder
    from ridgepoint.fixpipe.plan import make_plan

    fill_folder(make_plan(json.loads(settings)))
