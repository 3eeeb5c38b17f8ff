"""One run of nccl-tests, as it was printed."""

from dataclasses import dataclass, field
from typing import NamedTuple


class Row(NamedTuple):
    size: int
    elements: int
    datatype: str
    redop: str | None  # None where the log has no such column
    root: int | None
    time_us: float
    printed_busbw: float


@dataclass
class Run:
    program: str = ""
    options: str = ""  # the line that starts with `nThread`
    library_code: int = 0  # 22809 for 2.28.9
    hosts: dict[int, str] = field(default_factory=dict)  # by rank
    gpus: set[str] = field(default_factory=set)
    debug: dict[str, None] = field(default_factory=dict)  # the library's telling lines, each once
    modes: set[str] = field(default_factory=set)  # ways of timing that the headings show
    columns: list[str] = field(default_factory=list)
    rows: list[Row] = field(default_factory=list)
    empty_rows: int = 0  # those of size 0
    wrong: bool = False
    failure: str = ""
    mixed: str = ""  # what shows that several processes printed it, each on its own
    unreadable_line: int = 0
    finished: bool = False
