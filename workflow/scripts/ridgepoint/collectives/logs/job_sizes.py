"""The messages that a real job sent, from its NCCL_DEBUG log."""

import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from ridgepoint.collectives.trace import CHOICE, JOB_LOG_LIMIT, is_share
from ridgepoint.collectives.vocabulary import COLLECTIVES, SHARED_OUT, canonical
from ridgepoint.core.limits import read_lines
from ridgepoint.errors import RidgepointError

CALL = re.compile(r"NCCL INFO (\w+): opCount .{0,99}? count (\d{1,19}) datatype (\d{1,2}) .{0,99}?\[nranks=(\d{1,9})\]")
# Bytes, by ncclDataType_t.
ELEMENT = (1, 1, 4, 4, 8, 8, 2, 4, 8, 2, 1, 1)


class Message(NamedTuple):
    collective: str
    ranks: int | None  # a TUNING line does not say
    size: int
    is_share: bool  # of one rank

    def whole(self, ranks: int) -> int:
        """The size that a rule matches on."""
        return self.size * (ranks if self.is_share else 1)


def job_files(paths: Iterable[Path]) -> list[Path]:
    """A folder stands for every file in it: NCCL_DEBUG_FILE gives them no suffix."""
    found = (sorted(filter(Path.is_file, path.rglob("*"))) if path.is_dir() else [path] for path in paths)
    return [file for files in found for file in files]


def job_messages(paths: list[Path]) -> Counter[Message]:
    """How often each was sent. COLL lines are preferred, since TUNING lines repeat them without the rank count."""
    calls, choices = Counter[Message](), Counter[Message]()
    for line in (line.replace("\xa0", " ") for path in job_files(paths) for line in read_lines(path, JOB_LOG_LIMIT)):
        if "opCount" in line and (call := CALL.search(line)):
            if (name := canonical(call[1], COLLECTIVES)) and int(call[3]) < len(ELEMENT):
                calls[Message(name, int(call[4]), int(call[2]) * ELEMENT[int(call[3])], name in SHARED_OUT)] += 1
        elif (
            "Bytes -> " in line
            and (choice := CHOICE.search(line))
            and (name := canonical(choice[1] or "", COLLECTIVES))
        ):
            choices[Message(name, None, int(choice[2]), is_share(name, choice[3]))] += 1
    if not (calls or choices):
        raise RidgepointError(
            f"{', '.join(map(str, paths))} shows no collective; run the job with NCCL_DEBUG=INFO NCCL_DEBUG_SUBSYS=COLL"
        )
    return calls or choices
