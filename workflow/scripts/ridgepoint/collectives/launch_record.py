"""What the study knows of a launch, kept as the last line of its log so that one file is the whole measurement."""

import json
from dataclasses import asdict, dataclass, field

MARK = "# ridgepoint record: "


@dataclass
class Trace:
    """What the library and the loader said of themselves."""

    ran: dict[str, str] = field(default_factory=dict)  # the choice, by message size
    version: str = ""
    plugin_interface: int = 0
    plugin_ranks: int = 0  # how many ranks loaded our plugin
    library_ranks: int = 0  # how many loaded the rebuilt library
    overrides: list[str] = field(default_factory=list)  # variables and tuners that steered the choice
    hashes: list[str] = field(default_factory=list)  # of the rules, as the ranks logged them
    nodes: int = 0  # as the library counts them: hosts joined by NVLink are one

    @property
    def tuners(self) -> list[str]:
        return [name for name in self.overrides if name not in ("NCCL_ALGO", "NCCL_PROTO")]


@dataclass
class Record:
    status: str  # ok, failed, hung or wrong
    reason: str
    timed: bool
    hosts: list[str]
    trace: Trace | None = None


def format_record(record: Record) -> str:
    return f"{MARK}{json.dumps(asdict(record))}\n"


def find_record(log: str) -> Record | None:
    """None for a log that someone else's launcher wrote, or whose last line is damaged."""
    _, mark, line = log.rpartition(MARK)
    try:
        fields = json.loads(line.partition("\n")[0] if mark else "")
        return Record(**fields | {"trace": fields["trace"] and Trace(**fields["trace"])})
    except (ValueError, TypeError, KeyError, RecursionError):
        return None
