"""The line by which every figure and report says what it shows."""

from ridgepoint.store.run_record import Identity

RECORDED = "Bundled recording, not measured on this machine"


def caption(run: Identity) -> str:
    origin = f"{RECORDED}: run" if run["recording"] else "Run"
    return f"{origin} {run['name']} on {run['gpu']['name']}{', heavily throttled' if run.get('throttling') else ''}"
