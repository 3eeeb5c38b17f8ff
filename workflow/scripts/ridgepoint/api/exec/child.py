"""Running a command so that whoever started us cannot tell that we stand between: same streams, signals and ending."""

import ctypes
import os
import resource
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from typing import NoReturn

# Job control is not among them: it addresses the whole process group, and must stop us too.
RELAYED = [signal.Signals[f"SIG{name}"] for name in ("HUP", "INT", "QUIT", "ABRT", "USR1", "USR2", "ALRM", "TERM")]
PR_SET_PDEATHSIG = 1
WITNESS_WAIT_S = 0.05


class Witness:
    """An idle process in our group. If a signal killed it too, the whole group got it, the command included."""

    def __init__(self) -> None:
        self._process = self._start()

    def also_got(self, number: int) -> bool:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(WITNESS_WAIT_S)
        ending = self._process.returncode
        if ending is not None:
            self.close()
            self._process = self._start()
        return ending == -number

    def close(self) -> None:
        self._process.kill()
        self._process.communicate()

    @staticmethod
    def _start() -> subprocess.Popen[bytes]:
        return subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, preexec_fn=_leave_no_core)


def run(command: list[str], environment: dict[str, str]) -> int:
    """The command's exit status, or minus the signal that ended it. Each signal reaches it once."""
    with _caught_signals() as caught, closing(Witness()) as witness:
        child = subprocess.Popen(command, env=environment, close_fds=False, preexec_fn=_die_with_parent)
        while child.poll() is None:
            number = os.read(caught, 1)[0]
            if number in RELAYED and not (witness.also_got(number) and os.getpgid(child.pid) == os.getpgrp()):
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
