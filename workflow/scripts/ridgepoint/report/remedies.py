"""A kernel's failure in plain words, and what to do about it."""

import re
from typing import NamedTuple


class Remedy(NamedTuple):
    what: str
    todo: str


BOUNDS = "Check every index against M, N and K, above all in the last tile, and use lda, ldb and ldc as the strides."
CLOSE = "its result is close, but less accurate than it declares"
LAUNCH = "CUDA refused to launch it"
# By status, and a pattern for the note. The first that matches applies, so a status ends with the empty pattern.
REMEDIES = {
    ("not_built", ""): Remedy(
        "it does not compile", "Mend what the compiler reports, or take these values out of the sweep."
    ),
    ("failed", "too many resources"): Remedy(
        LAUNCH, "A block needs more registers than an SM has. Use fewer threads a block, or __launch_bounds__."
    ),
    ("failed", "no kernel image|unsupported toolchain|invalid device function"): Remedy(
        LAUNCH, "Its code is not for this GPU or driver. Leave the setting arch unset, and run “ridgepoint doctor”."
    ),
    ("failed", "invalid (configuration )?argument"): Remedy(
        LAUNCH,
        "Check the launch's geometry: a block has at most 1,024 threads, no side of the grid may be 0, its y and z end "
        "at 65,535, and over 48 KiB of shared memory must be asked for with cudaFuncSetAttribute.",
    ),
    ("failed", ""): Remedy(
        "its launcher reported a failure", "Mend the cause, or decline the problems that it cannot take."
    ),
    ("crashed", "misaligned"): Remedy(
        "it used a misaligned address",
        "Wide accesses need aligned rows. Check the pointers and strides, and decline or take a scalar path.",
    ),
    ("crashed", "illegal.?(memory|address)"): Remedy("it touched memory that is not its own", BOUNDS),
    ("crashed", "ModuleNotFoundError|ImportError"): Remedy(
        "it could not import a package", "Install that package in the environment that runs ridgepoint."
    ),
    ("crashed", ""): Remedy(
        "it crashed", "Run it under compute-sanitizer, or a debugger if it is Python, to find the line."
    ),
    ("hung", ""): Remedy(
        "it did not finish in time",
        "Look for a loop that never ends, or a barrier that some threads skip. If it is only slow, "
        "raise kernel_timeout_s.",
    ),
    ("wrong", r"\brace\b"): Remedy(
        "its threads race on shared memory",
        "Put a barrier between a write and other threads' reads, and before the next write.",
    ),
    ("wrong", "on which measuring relies|own clock"): Remedy(
        "it interfered with the timing", "Leave clocks, events and ridgepoint's own functions alone."
    ),
    ("wrong", "stack overflow"): Remedy(
        "it overflowed its stack", "Shrink its local arrays, and remove any recursion."
    ),
    ("wrong", "into or beside"): Remedy("it changed A or B", "Write only to C and to the workspace. " + BOUNDS),
    ("wrong", "out of bounds|invalid|misaligned"): Remedy("it reached outside its matrices", BOUNDS),
    ("wrong", "another stream"): Remedy(
        "its result was not ready when the call ended",
        "Do all of its work on every call, on the stream that it is given.",
    ),
    ("wrong", "never written"): Remedy(
        "it left part of C unwritten, or wrote NaN",
        "Check that the grid covers all of C, that C is not read when beta is 0, and that it uses its given stream.",
    ),
    ("imprecise", ""): Remedy(CLOSE, "Compute in the type of its inputs, or declare the lower accuracy."),
    ("wrong", r"off by (0\.00[01]\d*|[\d.]+e-0[4-6]) "): Remedy(
        CLOSE,
        "If it multiplies in TF32, as Triton's tl.dot does by default, give it “accuracy: tf32”. If not, sum in FP32.",
    ),
    ("wrong", ""): Remedy(
        "its result is wrong", "Trace that element by hand. Check the ends of the loops, the strides, alpha and beta."
    ),
}
OTHERWISE = Remedy("it did not pass its checks", "verify.txt has each case.")


def remedy(status: str, note: str) -> Remedy:
    fitting = (found for (of, sign), found in REMEDIES.items() if of == status and re.search(sign, note, re.IGNORECASE))
    return next(fitting, OTHERWISE)
