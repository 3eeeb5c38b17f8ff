"""One command, from the build to the last word."""

import os
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from ridgepoint.api.exec import child
from ridgepoint.api.exec.environment import PREFIX, Options, prepare
from ridgepoint.api.exec.summary import check_summary, summary
from ridgepoint.api.exec.tally import read_tally, write_trace
from ridgepoint.errors import RidgepointError

NOT_FOUND, NOT_RUNNABLE = 127, 126  # as in a shell


def execute(command: list[str], options: Options, trace: Path | None = None) -> int:
    """The command's exit status, or minus the signal that ended it."""
    setup = prepare(options)
    if trace:
        # What would lose the trace must show before the hours of the run, not after them.
        if not setup.variables:
            raise RidgepointError(f"{trace} cannot be traced: {setup.obstacle}")
        trace.parent.mkdir(parents=True, exist_ok=True)
        trace.open("a").close()

    with tempfile.TemporaryDirectory(prefix="ridgepoint-exec-", ignore_cleanup_errors=True) as folder:
        variables = setup.variables and setup.variables | {f"{PREFIX}TALLIES": folder}
        try:
            status = child.run(command, os.environ | variables)
        except OSError as error:
            _say(f"error: cannot run `{command[0]}`: {error.strerror}")
            return NOT_FOUND if isinstance(error, FileNotFoundError) else NOT_RUNNABLE
        tally = read_tally(Path(folder))

    if not options.quiet:
        said = summary(tally, setup.obstacle) if setup.variables else f"took nothing: {setup.obstacle}"
        _say(f"ridgepoint: {said}")
    if options.check:
        _say(f"ridgepoint: {check_summary(tally)}")
    failed = any(counts.broken for counts in tally.values())
    try:
        if trace:
            write_trace(trace, tally)
    except OSError as error:
        _say(f"error: {trace}: {error.strerror}")
        failed = True
    return status or int(failed)


def _say(line: str) -> None:
    """A closed pipe must not change the command's exit status."""
    with suppress(OSError):
        os.write(2, f"{line}\n".encode(sys.getfilesystemencoding(), "replace"))
