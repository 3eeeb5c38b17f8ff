"""Finding logs, and judging whether a run in one is a measurement."""

from collections.abc import Iterable
from pathlib import Path

from ridgepoint.collectives.logs.printed_run import Run
from ridgepoint.errors import RidgepointError


def log_files(paths: Iterable[Path]) -> list[Path]:
    """Each file once. A folder stands for the .log and .out files anywhere below it."""
    found: dict[Path, Path] = {}
    for path in paths:
        if not path.exists():
            raise RidgepointError(f"{path} does not exist; give logs, or folders of them")
        files = sorted(filter(_is_log, path.rglob("*"))) if path.is_dir() else [path]
        if not files:
            raise RidgepointError(f"{path} holds no .log or .out file; give other files by name")
        for file in files:
            found.setdefault(file.resolve(), file)
    return list(found.values())


def judge(run: Run) -> tuple[str, str]:
    """A status (ok, wrong, failed or incomplete) and the reason for it."""
    if run.mixed:
        return "incomplete", (
            f"mixes the tables of processes that never ran together ({run.mixed}), and is not used; "
            "build the tests with MPI=1"
        )
    if run.wrong:
        return "wrong", "reports wrong values"
    if run.failure:
        return "failed", f"failed: {run.failure}"
    if not (run.columns or run.hosts or run.program):
        return "incomplete", "is empty, or not the output of nccl-tests or rccl-tests"
    if not run.finished:
        last = f"after {run.rows[-1].size} bytes" if run.rows else "before its first time"
        return "incomplete", f"is cut off {last}, and is not used"
    if run.unreadable_line:
        return "incomplete", f"line {run.unreadable_line} is not a whole row of the table, so the run is not used"
    if not run.rows:
        return "incomplete", "has no time for a size above 0"
    if not run.hosts:
        return "incomplete", "has no `#  Rank` lines to count ranks and nodes by; give the whole output"
    return "ok", ""


def _is_log(path: Path) -> bool:
    return path.suffix.lower() in (".log", ".out") and not path.name.startswith(".") and path.is_file()
