"""One launch, under a timeout, to one log."""

import os
import re
import shlex
from dataclasses import dataclass
from pathlib import Path

from ridgepoint.collectives.cluster.processes import scratch_folder, supervise
from ridgepoint.collectives.cluster.site import Site
from ridgepoint.collectives.launch_record import Record
from ridgepoint.collectives.logs.nccl_tests import parse_log
from ridgepoint.collectives.logs.printed_run import Run, judge
from ridgepoint.collectives.plan import PROBE, Launch
from ridgepoint.collectives.trace import JOB_LOG_LIMIT, read_trace
from ridgepoint.collectives.vocabulary import ALGORITHMS, AUTO, PROTOCOLS, split_choice
from ridgepoint.core.limits import read_lines


@dataclass(frozen=True)
class Tuning:
    """How rules reach a launch: through the plugin and its file, or through a rebuilt library."""

    plugin: Path | None = None
    conf: Path | None = None
    library: Path | None = None


def run_launch(site: Site, launch: Launch, tuning: Tuning | None) -> tuple[str, Record]:
    library = tuning.library if tuning else None
    traced = launch.repeat == PROBE or bool(site.settings.shared_gpu_ranks)
    with scratch_folder("launch-") as scratch:
        variables = _variables(site, launch, tuning) | (_tracing_variables(scratch, library) if traced else {})
        command = site.command(launch, scratch, variables, library)
        exit_status, text, messages = supervise(command, site.environment | variables, scratch, site.settings.timeout_s)
        # The library's complaints say why a launch failed.
        lines = (line for path in scratch.glob("nccl.*") for line in read_lines(path, JOB_LOG_LIMIT))
        warnings = {warning for line in lines for warning in re.findall(r"NCCL WARN .*", line)}
        messages += "".join(f"# {warning}\n" for warning in sorted(warnings))
        trace = read_trace(scratch, launch.group, library) if traced else None

    status, reason = _outcome(site, launch, exit_status, parse_log(text)[-1])
    shown = " ".join(shlex.join([*(f"{name}={value}" for name, value in variables.items()), *command]).splitlines())
    log = "".join(f"{part.rstrip()}\n" for part in (f"# ridgepoint command: {shown}", text, messages) if part)
    return log, Record(status, reason, launch.repeat != PROBE, site.hosts[: launch.group.nodes], trace)


def _tracing_variables(folder: Path, library: Path | None) -> dict[str, str]:
    variables = {
        "NCCL_DEBUG": "INFO",
        "NCCL_DEBUG_SUBSYS": "INIT,ENV,TUNING",
        "NCCL_DEBUG_FILE": f"{str(folder).replace('%', '%%')}/nccl.%h.%p",
    }
    # A rebuilt library has the same name and version as the site's, so only the loader can tell them apart.
    return variables | ({"LD_DEBUG": "libs", "LD_DEBUG_OUTPUT": f"{folder}/loader"} if library else {})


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
