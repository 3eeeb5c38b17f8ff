"""Reading users' files within stated limits, so that a wrong or endless file is refused quickly."""

import io
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TextIO

from ridgepoint.errors import RidgepointError

MIB = 1 << 20
LONGEST_LINE_MIB = 16
DEEPEST_NESTING = 50


def open_text(path: Path) -> TextIO:
    return path.open(encoding="utf-8-sig", errors="replace")


def read_bytes(path: Path, limit_mib: int) -> bytes:
    """The whole of a file or a pipe."""
    with path.open("rb") as file:
        check_size(os.fstat(file.fileno()).st_size, path, limit_mib)
        content = file.read(limit_mib * MIB + 1)
    check_size(len(content), path, limit_mib)
    return content


def read_text(path: Path, limit_mib: int) -> str:
    return io.TextIOWrapper(io.BytesIO(read_bytes(path, limit_mib)), encoding="utf-8-sig", errors="replace").read()


def read_lines(path: Path, limit_mib: int) -> Iterator[str]:
    """One line in memory at a time, with its newline."""
    with open_text(path) as file:
        yield from lines_of(file, path, limit_mib)


def lines_of(file: TextIO, path: Path, limit_mib: int) -> Iterator[str]:
    """`read_lines` for a file or a pipe that is open already."""
    check_size(os.fstat(file.fileno()).st_size, path, limit_mib)
    longest, room, number = LONGEST_LINE_MIB * MIB, limit_mib * MIB, 0
    while line := file.readline(longest + 1):
        number += 1
        room -= len(line)
        if len(line) > longest:
            raise RidgepointError(
                f"{path}, line {number}: the line is over the limit of {LONGEST_LINE_MIB} MiB; is this the right file?"
            )
        if room < 0:
            raise _too_large(path, limit_mib)
        yield line


def read_json(path: Path, limit_mib: int) -> Any:
    try:
        value = json.loads(read_text(path, limit_mib))
    except RecursionError:
        raise too_deep(path) from None
    except ValueError as error:
        raise RidgepointError(f"{path} is not valid JSON: {error}") from error
    level = [value]
    for _ in range(DEEPEST_NESTING + 1):
        nested = [item for item in level if isinstance(item, dict | list)]
        level = [child for item in nested for child in (item.values() if isinstance(item, dict) else item)]
    if nested:
        raise too_deep(path)
    return value


def too_deep(path: Path | str) -> RidgepointError:
    return RidgepointError(f"{path} is nested over the limit of {DEEPEST_NESTING} levels; is this the right file?")


def check_size(size: int, path: Path, limit_mib: int) -> None:
    if size > limit_mib * MIB:
        raise _too_large(path, limit_mib)


def _too_large(path: Path, limit_mib: int) -> RidgepointError:
    return RidgepointError(f"{path} is over the limit of {limit_mib:,} MiB; is this the right file? If so, split it")
