"""The profile stage: each candidate's counters at one size, and ncu's roofline set at another."""

import logging
import tempfile
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from ridgepoint.core.files import copy, write_json, write_text
from ridgepoint.errors import RidgepointError
from ridgepoint.gpu.targets import INTEGRATED, Capability
from ridgepoint.measure.environment import fix_arithmetic
from ridgepoint.measure.profile import ncu
from ridgepoint.measure.profile.ncu import NoProfile
from ridgepoint.measure.profile.passes import Profiled, profile_pass
from ridgepoint.measure.session import Session
from ridgepoint.ncu.metrics import DIAGNOSIS_METRICS, DRAM_THROUGHPUT, ROOFLINE_EXTRA_METRICS, SIX_METRICS
from ridgepoint.ncu.samples import SAMPLED_METRICS, read_samples
from ridgepoint.ncu.sass import read_sass
from ridgepoint.ops.operator import Case, Operator
from ridgepoint.store.run import profile_file, profile_record, report_file

log = logging.getLogger(__name__)

# ncu replays a launch many times, some of them instrumented.
TIMEOUT_MULTIPLE = 10

# By candidate's name, and then for each pass: the cases to try, of which it is profiled on the first that it takes.
Wanted = Mapping[str, Sequence[Sequence[Case]]]
ProfileRecord = dict[str, Any]


def profile(
    session: Session, operator: Operator, folder: Path, wanted: Wanted, rejected: Mapping[str, str], refusal: str
) -> None:
    """`refusal` is what preflight found. A profile that cannot be had leaves a file that says why."""
    fix_arithmetic(operator.allows_tf32)
    for name in wanted:
        if session.options["ncu"] == "skip":
            _keep(session, folder, profile_record(name, "skipped", "ncu is set to skip"))
        elif refusal:
            _keep(session, folder, profile_record(name, "refused", refusal))
        elif name in rejected:
            _keep(session, folder, profile_record(name, "declined", "a kernel that failed its checks is not profiled"))
    if session.options["ncu"] != "skip" and not refusal:
        _collect(session, operator, folder, {name: cases for name, cases in wanted.items() if name not in rejected})


def passes_for(chip: Capability) -> dict[str, list[str]]:
    """ncu's options. It gives up on a whole profile if one metric is unknown to the chip."""
    metrics = [*SIX_METRICS, *DIAGNOSIS_METRICS, *SAMPLED_METRICS]
    if chip in INTEGRATED:
        metrics.remove(DRAM_THROUGHPUT)
    return {
        "metrics": ["--metrics", ",".join(metrics), "--import-source", "yes"],
        "roofline": ["--set", "roofline", "--metrics", ",".join(ROOFLINE_EXTRA_METRICS)],
    }


def _collect(session: Session, operator: Operator, folder: Path, wanted: Wanted) -> None:
    """Starting ncu takes longer than most profiles, so the candidates share it. If that fails, each has its own."""
    if not wanted:
        return
    log.info("profile: %s", ", ".join(wanted))
    try:
        with tempfile.TemporaryDirectory(prefix="ridgepoint-") as scratch:
            records = _records(session, operator, wanted, Path(scratch))
            for record in (record for record in records if record["status"] == "ok"):
                copy(Path(scratch, report_file(record["kernel"])), folder / report_file(record["kernel"]))
            for listing in Path(scratch).glob("*.sass"):
                copy(listing, folder / listing.name)
    except NoProfile as failure:
        if len(wanted) > 1:
            log.info("profile: %s; trying one kernel at a time", failure)
            for name, cases in wanted.items():
                _collect(session, operator, folder, {name: cases})
            return
        records = [profile_record(name, "failed", str(failure)) for name in wanted]
    for record in records:
        _keep(session, folder, record)


def _records(session: Session, operator: Operator, wanted: Wanted, scratch: Path) -> list[ProfileRecord]:
    """Leaves each candidate's roofline report in `scratch`."""
    timeout = TIMEOUT_MULTIPLE * session.options["kernel_timeout_s"]
    passes = passes_for(session.card.capability)
    if len(wanted) > 1:
        # A report that is cut from another keeps the GPU code of all its kernels: 10 MB each.
        passes["roofline"] += ["--import-sass", "no"]

    def take(index: int, title: str) -> dict[str, Profiled | str]:
        cases = {name: by_pass[index] for name, by_pass in wanted.items()}
        return profile_pass(operator, session.run.binary, cases, passes[title], scratch / f"{title}.ncu-rep", timeout)

    metrics = take(0, "metrics")
    with ThreadPoolExecutor(1) as pool:
        reading = pool.submit(read_samples, scratch / "metrics.ncu-rep")
        roofline, samples = take(1, "roofline"), reading.result()

    def record(name: str) -> ProfileRecord:
        first, second = metrics[name], roofline[name]
        if not (isinstance(first, Profiled) and isinstance(second, Profiled)):
            reason = first if isinstance(first, str) else second
            return profile_record(name, "declined", f"it takes no configured shape: {reason}")
        launches = second.launches if len(wanted) > 1 else None
        ncu.export(scratch / "roofline.ncu-rep", launches, scratch / report_file(name))
        fields = {"samples": samples[first.launches.start : first.launches.stop]}
        return profile_record(name, "ok") | first.fields("metrics") | second.fields("roofline") | fields

    if operator.outside_the_binary:
        spans = {name: each.launches for name, each in metrics.items() if isinstance(each, Profiled)}
        for name, listing in read_sass(scratch / "metrics.ncu-rep", spans, session.card.arch).items():
            write_text(scratch / f"prof_{name}.sass", listing)
    with ThreadPoolExecutor() as pool:
        return list(pool.map(record, wanted))


def _keep(session: Session, folder: Path, record: ProfileRecord) -> None:
    name, reason = record["kernel"], record["reason"]
    if record["status"] == "failed":
        if session.options["ncu"] == "require":
            raise RidgepointError(f"{name}: {reason}. The timings are kept; the same command resumes")
        log.warning("warning: %s: %s. The target `reprofile` tries again", name, reason)
    write_json(folder / profile_file(name), record)
