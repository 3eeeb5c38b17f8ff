"""Which kernels are out of a run, and why."""

from ridgepoint.core.files import read_json
from ridgepoint.store.run import Run

FAULTS = ("wrong", "crashed", "hung", "failed")


def faults(run: Run) -> dict[str, str]:
    """The first fault of each kernel, in the stages that have finished."""
    built = read_json(run.folder / "build.json")["kernels"]
    found = {name: entry["reason"] for name, entry in built.items() if entry["status"] in FAULTS}
    for record in run.records("verify.txt", "timing.txt", "shapes.txt", "retime.txt"):
        if record["status"] in FAULTS:
            place = f"at {record['m']}×{record['n']}×{record['k']}" if "m" in record else f"under {record['check']}"
            found.setdefault(record["kernel"], f"{record['status']} {place}: {record.get('note', '')}")
    return found


def failed_kernels(run: Run) -> dict[str, str]:
    """The faults that fail a run. A sweep is expected to hold variants that don't work, but not only those."""
    found, built = faults(run), read_json(run.folder / "build.json")["kernels"]
    working_sweeps = {entry["sweep"] for name, entry in built.items() if name not in found} - {None}
    return {name: why for name, why in found.items() if built.get(name, {}).get("sweep") not in working_sweeps}
