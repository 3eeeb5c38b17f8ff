"""The raw record: one measurement a line, as `key=value` fields that read by eye and parse exactly."""

import shlex
from collections.abc import Mapping

from ridgepoint.errors import RidgepointError

Record = dict[str, str]


def format_record(fields: Mapping[str, object]) -> str:
    """One line. Empty fields are left out, lists are joined by commas, and white space becomes single spaces."""
    texts = {key: _text(value) for key, value in fields.items()}
    return " ".join(f"{key}={shlex.quote(text)}" for key, text in texts.items() if text)


def parse_records(text: str, origin: str) -> list[Record]:
    records = []
    for number, line in enumerate(text.splitlines(), start=1):
        if not line.strip() or line.startswith("#"):
            continue
        try:
            fields = shlex.split(line) if "'" in line else line.split()
            records.append(dict(field.split("=", 1) for field in fields))
        except ValueError as error:
            raise RidgepointError(
                f"{origin}, line {number}: expected key=value fields; restore the file from the run's archive"
            ) from error
    return records


def _text(value: object) -> str:
    if isinstance(value, list | tuple):
        return ",".join(map(_text, value))
    if isinstance(value, float):
        return f"{value:.6g}"
    return "" if value is None else " ".join(str(value).split())
