"""The line by which every figure and report says what it shows."""

from typing import Any

RECORDED = "Bundled recording, not measured on this machine"


def caption(run: dict[str, Any]) -> str:
    """`run` is the content of run.json, to which `read_run` may have added `throttling`."""
    origin = f"{RECORDED}: run" if run["recording"] else "Run"
    return f"{origin} {run['name']} on {run['gpu']['name']}{', heavily throttled' if run.get('throttling') else ''}"
