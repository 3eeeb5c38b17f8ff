"""Running a command so that whoever started us cannot tell that we stand between: same streams, signals and ending."""

import ctypes
import errno
import os
import resource
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import NoReturn

from ridgepoint.errors import RidgepointError

# Job control is not among them: it addresses the whole process group, and must stop us too.
RELAYED = [signal.Signals[f"SIG{name}"] for name in ("HUP", "INT", "QUIT", "ABRT", "USR1", "USR2", "ALRM", "TERM")]
PR_SET_PDEATHSIG = 1
BYSTANDER_WAIT_S = 0.05
NOT_FOUND, NOT_RUNNABLE = 127, 126  # as in a shell


class CannotRun(RidgepointError):
    def __init__(self, program: str, cause: str, status: int) -> None:
        super().__init__(f"cannot run `{program}`: {cause}")
        self.status = status


class Bystander:
    """An idle process in our group. If a signal ended it, the whole group got it, the command included.

    It is a shell and no fork of ours, which `pkill ridgepoint` would end too.
    """

    def __init__(self) -> None:
        self._got: set[int] = set()  # we may hear of two signals in the other order
        self._start()

    def also_got(self, number: int) -> bool:
        """A signal that it has got ends it before it can answer, however busy the machine is."""
        time.sleep(BYSTANDER_WAIT_S)  # for a sender that signals each process in turn
        if not self._answers():
            status = self.close()
            self._got.add(-status if status < 0 else status - 128)
            self._start()
        got = number in self._got
        self._got.discard(number)
        return got

    def _answers(self) -> bool:
        assert self._shell.stdin and self._shell.stdout
        with suppress(BrokenPipeError):
            self._shell.stdin.write(b"\n")
            return bool(self._shell.stdout.read(1))
        return False

    def close(self) -> int:
        self._shell.communicate()
        return self._shell.returncode

    def _start(self) -> None:
        traps = "".join(f"trap 'exit {128 + number}' {number:d}; " for number in RELAYED)
        command = ["/bin/sh", "-c", f"{traps}while read -r line; do echo; done"]
        self._shell = subprocess.Popen(command, bufsize=0, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env={})


def run(command: list[str], environment: dict[str, str]) -> int:
    """The command's exit status, or minus the signal that ended it. Each signal reaches it once."""
    with _caught_signals() as caught, closing(Bystander()) as bystander:
        child = _start(command, environment)
        while child.poll() is None:
            number = os.read(caught, 1)[0]
            if number in RELAYED and not (bystander.also_got(number) and os.getpgid(child.pid) == os.getpgrp()):
                child.send_signal(number)
    return child.returncode


def end_as(status: int) -> NoReturn:
    """A shell treats death by a signal differently from any exit status: after Ctrl-C, it leaves its loop."""
    if status < 0:
        _leave_no_core()
        with suppress(OSError):  # SIGKILL has no handler to reset
            signal.signal(-status, signal.SIG_DFL)
        signal.raise_signal(-status)
    sys.exit(status if status >= 0 else 128 - status)


def _start(command: list[str], environment: dict[str, str]) -> subprocess.Popen[bytes]:
    try:
        return subprocess.Popen(command, env=environment, close_fds=False, preexec_fn=_die_with_parent)
    except OSError as error:
        file = shutil.which(command[0], path=environment.get("PATH"))
        if file and error.errno == errno.ENOEXEC and _is_text(Path(file)):  # a shell runs a script with no `#!` itself
            return _start(["/bin/sh", "--", file, *command[1:]], environment)
        missing = error.errno == errno.ENOENT
        cause = "the interpreter that it names is missing" if file and missing else str(error.strerror)
        raise CannotRun(command[0], cause, NOT_FOUND if missing else NOT_RUNNABLE) from None


def _is_text(path: Path) -> bool:
    with path.open("rb") as file:
        return b"\0" not in file.readline(80)


@contextmanager
def _caught_signals() -> Iterator[int]:
    """A pipe that yields the number of each signal. One that is ignored, as under nohup, stays so for the command."""
    with ExitStack() as undo:
        reader, writer = os.pipe()
        undo.callback(os.close, reader)
        undo.callback(os.close, writer)
        os.set_blocking(writer, False)
        undo.callback(signal.set_wakeup_fd, signal.set_wakeup_fd(writer))
        for number in [signal.SIGCHLD, *(each for each in RELAYED if signal.getsignal(each) != signal.SIG_IGN)]:
            undo.callback(signal.signal, number, signal.signal(number, lambda *_: None) or signal.SIG_DFL)
        yield reader


def _die_with_parent() -> None:
    """SIGKILL cannot be relayed, and an orphan would keep the GPU."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)


def _leave_no_core() -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
