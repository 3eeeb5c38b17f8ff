"""A run's file that grows a line at a time, and takes its real name only when it is complete."""

import os
from collections.abc import Mapping

from ridgepoint.core.files import write_text
from ridgepoint.store.caption import caption
from ridgepoint.store.records import format_record, parse_records
from ridgepoint.store.run import Run

PARTIAL = ".partial"


def whole_lines(content: bytes) -> bytes:
    """Without the torn line that a kill or a full disk may leave at the end."""
    return content[: content.rfind(b"\n") + 1]


class Journal:
    def __init__(self, run: Run, file: str, header: list[str]) -> None:
        self._finished = run.folder / file
        self._path = self._finished if run.has(file) else run.folder / (file + PARTIAL)
        if not self._path.exists():
            write_text(self._path, "".join(f"{line}\n" for line in header))
        self._content = whole_lines(self._path.read_bytes())
        os.truncate(self._path, len(self._content))

    def append(self, lines: list[str]) -> None:
        with self._path.open("a", encoding="utf-8") as file:
            file.writelines(f"{line}\n" for line in lines)
            file.flush()
            os.fsync(file.fileno())

    def finish(self) -> None:
        self._path.replace(self._finished)


class RecordJournal(Journal):
    """A journal of records, in which the fields named by `key` say what has been measured already."""

    def __init__(self, run: Run, file: str, key: tuple[str, ...], legend: str) -> None:
        super().__init__(run, file, [f"# {caption(run.identity())}", f"# {legend}"])
        self._key = key
        self.records = parse_records(self._content.decode(), str(self._path))
        self._keys = set(map(self._key_of, self.records))

    def has(self, fields: Mapping[str, object]) -> bool:
        return self._key_of(fields) in self._keys

    def add(self, fields: Mapping[str, object]) -> None:
        line = format_record(fields)
        self.append([line])
        (record,) = parse_records(line, str(self._path))
        self.records.append(record)
        self._keys.add(self._key_of(record))

    def _key_of(self, fields: Mapping[str, object]) -> str:
        return format_record({name: fields.get(name) for name in self._key})
