"""ncu's CSV, with whatever was printed around it, as a data frame with a row per launch."""

import re
from collections.abc import Callable, Iterable

import pandas as pd

from ridgepoint.errors import RidgepointError
from ridgepoint.ncu.csv_table import EXPORT, Launch, Table

MOST_LAUNCHES = 200_000
MOST_MESSAGES = 8
HEADER = re.compile(r'kernel name *(?:" *)?([,;\t])|([,;\t]) *(?:" *)?kernel name')
MESSAGE = re.compile(r"==(ERROR|WARNING)== *(\S.{0,299})")
PERMISSION = "Profile in a container with SYS_ADMIN, or on a host with NVreg_RestrictProfilingToAdminUsers=0"


def read_csv(lines: Iterable[str], origin: str, warn: Callable[[str], None] = lambda _: None) -> pd.DataFrame:
    """Columns are `kernel`, `gpu`, `capability`, `invocations` and our metrics, in seconds, bytes and hertz.

    A file may hold several tables, with the program's output around them. Each line is split alone, so that a stray
    quote in that output cannot swallow a table.
    """
    launches: list[Launch] = []
    table: Table | None = None
    said: dict[str, list[str]] = {"ERROR": [], "WARNING": []}
    wide_characters = False
    for number, line in enumerate(lines, start=1):
        if message := "==" in line and MESSAGE.search(line):
            _keep(message[2], said[message[1]])
        elif "kernel name" in line.lower() and (header := HEADER.search(line.lower())):
            launches += table.finish(warn) if table else []
            table = Table(line, header[1] or header[2], origin)
        elif table:
            table.add(line, number)
            check_count(len(launches) + len(table.launches), origin)
        else:
            wide_characters |= "\0" in line
    launches += table.finish(warn) if table else []

    if not launches:
        if reasons := said["ERROR"] or said["WARNING"]:
            raise RidgepointError(f"{origin}: found no launches, and ncu said:{_listed(reasons)}")
        raise RidgepointError(
            f"{origin}: found no launches under a header with `ID` and `Kernel Name`. Give a .ncu-rep, or {EXPORT}"
            + (" and save it as UTF-8" if wide_characters else "")
        )
    if said["ERROR"]:
        warn(f"{origin}: launches may be missing, because ncu said:{_listed(said['ERROR'])}")
    return pd.DataFrame(launches)


def check_count(launches: int, origin: str) -> None:
    if launches > MOST_LAUNCHES:
        raise RidgepointError(
            f"{origin} is over the limit of {MOST_LAUNCHES:,} launches; export it with `--print-summary per-kernel`"
        )


def _keep(message: str, kept: list[str]) -> None:
    """The first few that differ: the cause comes first, and may repeat for each launch."""
    message = "".join(filter(str.isprintable, message)).rstrip(" ,;")
    if len(kept) < MOST_MESSAGES and message not in kept:
        kept.append(message)


def _listed(messages: list[str]) -> str:
    refused = any("ERR_NVGPUCTRPERM" in message for message in messages)
    return "".join(f"\n  {message}" for message in messages) + (f"\n{PERMISSION}" if refused else "")
