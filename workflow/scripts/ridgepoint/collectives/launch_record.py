"""What the study knows of a launch, kept as the last line of its log so that one file is the whole measurement."""

import json
from dataclasses import asdict, dataclass

from ridgepoint.collectives.trace import Trace

MARK = "# ridgepoint record: "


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
