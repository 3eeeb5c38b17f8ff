"""Reading the library's debug files and the loader's, for what really ran."""

import re
from pathlib import Path

from ridgepoint.collectives.launch_record import Trace
from ridgepoint.collectives.plan import Group
from ridgepoint.collectives.vocabulary import ALGORITHMS, COLLECTIVES, PROTOCOLS, SHARED_OUT, canonical

CHOICE = re.compile(r"NCCL INFO (?:(\w+): )?(\d+) Bytes -> Algo (\w+) proto (\w+)")
VERSION = re.compile(r"\b([NR]CCL) version\W+([\w.+-]+)")
OUR_PLUGIN = re.compile(r"ridgepoint tuner: interface (\d)")
OVERRIDE = re.compile(
    r"(NCCL_ALGO|NCCL_PROTO) set by environment"
    r"|TUNER/Plugin: Using (?:tuner plugin )?(?!tuner plugin|internal|ridgepoint)(\S+)"
)


def tracing_variables(folder: Path, library: Path | None) -> dict[str, str]:
    variables = {
        "NCCL_DEBUG": "INFO",
        "NCCL_DEBUG_SUBSYS": "INIT,ENV,TUNING",
        "NCCL_DEBUG_FILE": f"{str(folder).replace('%', '%%')}/nccl.%h.%p",
    }
    # A rebuilt library has the same name and version as the site's, so only the loader can tell them apart.
    return variables | ({"LD_DEBUG": "libs", "LD_DEBUG_OUTPUT": f"{folder}/loader"} if library else {})


def read_trace(folder: Path, group: Group, library: Path | None) -> Trace:
    trace = Trace()
    for path in sorted(folder.glob("nccl.*")):
        text = path.read_text(errors="replace")
        trace.ran |= choices_made(text, group)
        trace.overrides = sorted({*trace.overrides, *(variable or tuner for variable, tuner in OVERRIDE.findall(text))})
        if version := VERSION.search(text):
            trace.version = " ".join(version.groups())
        if plugin := OUR_PLUGIN.search(text):
            trace.plugin_interface = int(plugin[1])
            trace.plugin_ranks += 1
    if library:
        loaded = f"calling init: {library.parent}/{library.name.partition('.')[0]}.so"
        trace.library_ranks = sum(loaded in path.read_text(errors="replace") for path in folder.glob("loader.*"))
    return trace


def warnings(folder: Path) -> list[str]:
    """The library's complaints, which say why a launch failed."""
    texts = (path.read_text(errors="replace") for path in folder.glob("nccl.*"))
    return sorted({warning for text in texts for warning in re.findall(r"NCCL WARN .*", text)})


def choices_made(debug_log: str, group: Group) -> dict[str, str]:
    """Before 2.24 the library prints numbers and the whole message; since then, names and one rank's share."""
    ran = {}
    for collective, size, algo, proto in CHOICE.findall(debug_log):
        if not collective or canonical(collective, COLLECTIVES) == group.collective:
            shares = group.ranks if collective and group.collective in SHARED_OUT else 1
            ran[str(int(size) * shares)] = f"{_name(algo, ALGORITHMS)}-{_name(proto, PROTOCOLS)}"
    return ran


def _name(printed: str, known: dict[str, str]) -> str:
    by_number = {str(number): name for number, name in enumerate(known)}
    return by_number.get(printed) or canonical(printed, known) or printed.lower()
