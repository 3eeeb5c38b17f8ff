"""One launch, under a timeout, to one log."""

import contextlib
import os
import shlex
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import psutil

from ridgepoint.collectives.cluster.site import Site
from ridgepoint.collectives.launch_record import Record
from ridgepoint.collectives.logs.log_files import judge
from ridgepoint.collectives.logs.nccl_tests import parse_log
from ridgepoint.collectives.logs.printed_run import Run
from ridgepoint.collectives.plan import PROBE, Launch
from ridgepoint.collectives.study_files import BUILD
from ridgepoint.collectives.trace import read_trace, tracing_variables, warnings
from ridgepoint.collectives.vocabulary import ALGORITHMS, AUTO, PROTOCOLS, split_choice

# How long a launcher gets to take down its ranks on other hosts.
GRACE_S = 10


@dataclass(frozen=True)
class Tuning:
    """How rules reach a launch: through the plugin and its file, or through a rebuilt library."""

    plugin: Path | None = None
    conf: Path | None = None
    library: Path | None = None


def run_launch(site: Site, launch: Launch, tuning: Tuning | None) -> tuple[str, Record]:
    library = tuning.library if tuning else None
    traced = launch.repeat == PROBE or bool(site.settings.shared_gpu_ranks)
    BUILD.mkdir(parents=True, exist_ok=True)
    # In the work folder, which every host can reach.
    with tempfile.TemporaryDirectory(prefix="launch-", dir=BUILD.absolute(), ignore_cleanup_errors=True) as folder:
        scratch = Path(folder)
        variables = _variables(site, launch, tuning) | (tracing_variables(scratch, library) if traced else {})
        command = site.command(launch, scratch, variables, library)
        with (scratch / "output").open("wb") as output, (scratch / "errors").open("wb") as errors:
            exit_status = supervise(command, site.environment | variables, output, errors, site.settings.timeout_s)
        # Kept apart until now, so that a message cannot land inside a row.
        text, messages = ((scratch / name).read_text(errors="replace") for name in ("output", "errors"))
        messages += "".join(f"# {warning}\n" for warning in warnings(scratch))
        trace = read_trace(scratch, launch.group, library) if traced else None

    status, reason = _outcome(site, launch, exit_status, (parse_log(text) or [Run()])[-1])
    shown = " ".join(shlex.join([*(f"{name}={value}" for name, value in variables.items()), *command]).splitlines())
    log = "".join(f"{part.rstrip()}\n" for part in (f"# ridgepoint command: {shown}", text, messages) if part)
    return log, Record(status, reason, launch.repeat != PROBE, site.hosts_of(launch.group), trace)


def _variables(site: Site, launch: Launch, tuning: Tuning | None) -> dict[str, str]:
    if tuning and tuning.plugin and tuning.conf:
        return {
            "NCCL_TUNER_PLUGIN": str(tuning.plugin.absolute()),
            "NCCL_TUNER_CONFIG_FILE": str(tuning.conf.absolute()),
        }
    if tuning and tuning.library:
        folders = [str(tuning.library.parent), site.environment.get("LD_LIBRARY_PATH")]
        return {"LD_LIBRARY_PATH": os.pathsep.join(filter(None, folders))}
    if launch.choice == AUTO:
        return {}
    algo, proto = split_choice(launch.choice)
    return {"NCCL_ALGO": ALGORITHMS[algo], "NCCL_PROTO": PROTOCOLS[proto]}


def _outcome(site: Site, launch: Launch, exit_status: int | None, run: Run) -> tuple[str, str]:
    status, reason = judge(run)
    if status == "wrong":
        return status, reason
    if exit_status is None:
        return "hung", f"hung: stopped after {site.settings.timeout_s:g} s (`collectives.timeout_s`)"
    if status == "failed":
        return status, reason
    if exit_status:
        return "failed", f"failed with exit status {exit_status}"
    if status != "ok":
        return "failed", f"failed: the output {reason}"
    if len(run.hosts) != launch.group.ranks:
        return "failed", f"failed: it saw {len(run.hosts)} ranks, not {launch.group.ranks}; build the tests with MPI=1"
    return "ok", ""


def supervise(
    command: list[str], environment: dict[str, str], output: IO[bytes], errors: IO[bytes], timeout_s: float
) -> int | None:
    """The exit status, or None after the timeout. Nothing is left running, also when we are interrupted."""
    process = subprocess.Popen(command, env=environment, stdin=subprocess.DEVNULL, stdout=output, stderr=errors)
    try:
        return process.wait(timeout_s)
    except subprocess.TimeoutExpired:
        return None
    finally:
        if process.poll() is None:
            # Open MPI puts each rank in a process group of its own, so they are found by descent.
            descendants = psutil.Process(process.pid).children(recursive=True)
            process.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(GRACE_S)
            for descendant in descendants:
                with contextlib.suppress(psutil.Error):
                    descendant.kill()
            process.kill()
            process.wait()
