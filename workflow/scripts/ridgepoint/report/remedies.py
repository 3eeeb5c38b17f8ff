"""A kernel's failure in plain words, and what to do about it."""

import re
from typing import NamedTuple


class Remedy(NamedTuple):
    status: str
    sign: str  # a pattern for the failure's note
    what: str
    todo: str


BOUNDS = "Check every index against M, N and K, above all in the last tile, and use lda, ldb and ldc as the strides."
CLOSE = "its result is close, but less accurate than it declares"
LAUNCH = "CUDA refused to launch it"
# The first that matches applies. A status ends with one that matches any note.
REMEDIES = (
    Remedy(
        "not_built", "", "it does not compile", "Mend what the compiler reports, or take these values out of the sweep."
    ),
    Remedy(
        "failed",
        "too many resources",
        LAUNCH,
        "A block needs more registers than an SM has. Use fewer threads a block, or __launch_bounds__.",
    ),
    Remedy(
        "failed",
        "no kernel image|unsupported toolchain|invalid device function",
        LAUNCH,
        "Its code is not for this GPU or driver. Leave the setting arch unset, and run “ridgepoint doctor”.",
    ),
    Remedy(
        "failed",
        "invalid (configuration )?argument",
        LAUNCH,
        "Check the launch's geometry: a block has at most 1,024 threads, no side of the grid may be 0, its y and z end "
        "at 65,535, and over 48 KiB of shared memory must be asked for with cudaFuncSetAttribute.",
    ),
    Remedy(
        "failed", "", "its launcher reported a failure", "Mend the cause, or decline the problems that it cannot take."
    ),
    Remedy(
        "crashed",
        "misaligned",
        "it used a misaligned address",
        "Wide accesses need aligned rows. Check the pointers and strides, and decline or take a scalar path.",
    ),
    Remedy("crashed", "illegal.?(memory|address)", "it touched memory that is not its own", BOUNDS),
    Remedy(
        "crashed",
        "ModuleNotFoundError|ImportError",
        "it could not import a package",
        "Install that package in the environment that runs ridgepoint.",
    ),
    Remedy(
        "crashed", "", "it crashed", "Run it under compute-sanitizer, or a debugger if it is Python, to find the line."
    ),
    Remedy(
        "hung",
        "",
        "it did not finish in time",
        "Look for a loop that never ends, or a barrier that some threads skip. If it is only slow, "
        "raise kernel_timeout_s.",
    ),
    Remedy(
        "wrong",
        r"\brace\b",
        "its threads race on shared memory",
        "Put a barrier between a write and other threads' reads, and before the next write.",
    ),
    Remedy(
        "wrong",
        "on which measuring relies|own clock",
        "it interfered with the timing",
        "Leave clocks, events and ridgepoint's own functions alone.",
    ),
    Remedy("wrong", "stack overflow", "it overflowed its stack", "Shrink its local arrays, and remove any recursion."),
    Remedy("wrong", "into or beside", "it changed A or B", "Write only to C and to the workspace. " + BOUNDS),
    Remedy("wrong", "out of bounds|invalid|misaligned", "it reached outside its matrices", BOUNDS),
    Remedy(
        "wrong",
        "another stream",
        "its result was not ready when the call ended",
        "Do all of its work on every call, on the stream that it is given.",
    ),
    Remedy(
        "wrong",
        "never written",
        "it left part of C unwritten, or wrote NaN",
        "Check that the grid covers all of C, that C is not read when beta is 0, and that it uses its given stream.",
    ),
    Remedy("imprecise", "", CLOSE, "Compute in the type of its inputs, or declare the lower accuracy."),
    Remedy(
        "wrong",
        r"off by (0\.00[01]\d*|[\d.]+e-0[4-6]) ",
        CLOSE,
        "If it multiplies in TF32, as Triton's tl.dot does by default, give it “accuracy: tf32”. If not, sum in FP32.",
    ),
    Remedy(
        "wrong",
        "",
        "its result is wrong",
        "Trace that element by hand. Check the ends of the loops, the strides, alpha and beta.",
    ),
)
OTHERWISE = Remedy("", "", "it did not pass its checks", "verify.txt has each case.")


def remedy(status: str, note: str) -> Remedy:
    fitting = (entry for entry in REMEDIES if entry.status == status and re.search(entry.sign, note, re.IGNORECASE))
    return next(fitting, OTHERWISE)
