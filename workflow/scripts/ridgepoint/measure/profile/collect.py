"""The profile stage for one kernel: the six metrics at one size, and the roofline set at another."""

import logging
import tempfile
from pathlib import Path
from typing import Any

from ridgepoint.core.files import copy, write_json
from ridgepoint.errors import RidgepointError
from ridgepoint.measure.cases import profiled_cases
from ridgepoint.measure.profile import ncu
from ridgepoint.measure.session import Session
from ridgepoint.measure.watched import run_watched
from ridgepoint.ncu.metrics import DIAGNOSIS_METRICS, ROOFLINE_EXTRA_METRICS, SIX_METRICS
from ridgepoint.store.faults import faults
from ridgepoint.store.run import profile_file, profile_record, report_file

log = logging.getLogger(__name__)

# ncu replays a launch many times, some of them instrumented.
TIMEOUT_MULTIPLE = 10


def profile(session: Session, kernels: list[str], refusal: str) -> None:
    for kernel in kernels:
        _profile(session, kernel, refusal)


def _profile(session: Session, kernel: str, refusal: str) -> None:
    """`refusal` is what preflight found. A profile that cannot be had leaves a file that says why."""
    if session.options["ncu"] == "skip":
        record = profile_record(kernel, "skipped", "ncu is set to skip")
    elif refusal:
        record = profile_record(kernel, "refused", refusal)
    elif kernel in faults(session.run):
        record = profile_record(kernel, "declined", "a kernel that failed its checks is not profiled")
    else:
        log.info("profile: %s", kernel)
        record = _collect(session, kernel)
    if record["status"] == "failed":
        if session.options["ncu"] == "require":
            raise RidgepointError(f"{kernel}: {record['reason']}. The timings are kept; the same command resumes")
        log.warning("warning: %s: %s. The target `reprofile` tries again", kernel, record["reason"])
    write_json(session.run.folder / profile_file(kernel), record)


def _collect(session: Session, kernel: str) -> dict[str, Any]:
    contender = next(contender for contender in session.contenders if contender.name == kernel)
    record = profile_record(kernel, "ok")
    with tempfile.TemporaryDirectory(prefix="ridgepoint-") as scratch:
        report = Path(scratch, report_file(kernel))
        passes: dict[str, list[str | Path]] = {
            "metrics": ["--metrics", ",".join(SIX_METRICS + DIAGNOSIS_METRICS)],
            "roofline": ["--set", "roofline", "--metrics", ",".join(ROOFLINE_EXTRA_METRICS), "--export", report],
        }
        for name, options in passes.items():
            watched = run_watched(
                ncu.command("--profile-from-start", "off", *options),
                *("profile", session.run.binary, contender, profiled_cases(session.settings, f"{name}_size")),
                timeout=TIMEOUT_MULTIPLE * session.options["kernel_timeout_s"],
            )
            if watched.finished and "declined" in watched.value:
                return profile_record(kernel, "declined", f"it takes no configured shape: {watched.value['declined']}")
            if not ncu.table(watched):
                return profile_record(kernel, "failed", ncu.why_not(watched))
            record |= {f"{name}_shape": watched.value["shape"], f"{name}_csv": ncu.table(watched)}
        if not report.exists():
            return profile_record(kernel, "failed", "ncu wrote no report")
        copy(report, session.run.folder / report.name)
    return record
