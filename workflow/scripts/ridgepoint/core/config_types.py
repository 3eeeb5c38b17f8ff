"""Giving values the schema's types. `--config` passes lists as "k0 k5", and everything nested as text."""

import math
import re
import sys
from pathlib import Path
from typing import Any

from ridgepoint.errors import RidgepointError

BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", re.IGNORECASE)
NOT_FINITE = re.compile(r"[-+]?\.?(inf|infinity|nan)", re.IGNORECASE)
# Slurm's [days-]hours:minutes:seconds. Its two-part form is left out: it means minutes:seconds, which few expect.
WALL_TIME = re.compile(r"(?:(\d{1,4})-)?(\d{1,6}):([0-5]?\d):([0-5]?\d)")


def typed(value: Any, rule: Any, key: str = "") -> Any:
    """What cannot take its type is left for the schema to refuse."""
    if not isinstance(rule, dict):
        return value
    types = rule.get("type", [])
    types = {types} if isinstance(types, str) else set(types)
    if isinstance(value, dict) and "object" in types:
        known, other = rule.get("properties", {}), rule.get("additionalProperties")
        return {
            str(name): typed(item, known.get(name, other), f"{key}.{name}".lstrip(".")) for name, item in value.items()
        }
    if "array" in types and "string" not in types and isinstance(value, str | int | float | dict):
        value = re.findall(r"[^\s,]+", value) if isinstance(value, str) else [value]
    if isinstance(value, list):
        return [typed(item, rule.get("items"), f"{key}.{index}") for index, item in enumerate(value)]
    if isinstance(value, str):
        value = _from_text(value, rule, types, key)
    if isinstance(value, int | float) and not abs(value) <= sys.float_info.max:
        raise RidgepointError(f"config: `{key}` must be a finite number")
    return int(value) if isinstance(value, float) and "integer" in types and value.is_integer() else value


def user_path(text: str, key: str) -> Path:
    """A path from the config, with `~` expanded."""
    try:
        return Path(text).expanduser()
    except RuntimeError:
        home = text.split("/")[0]
        raise RidgepointError(f"config: `{key}`: {text}: no home folder is known for {home}; write it out") from None


def _from_text(text: str, rule: dict[str, Any], types: set[str], key: str) -> Any:
    if "\0" in text:
        raise RidgepointError(f"config: `{key}` holds a NUL character; remove it")
    if rule.get("format") == "path":
        user_path(text, key)  # only checked: runs record their settings as they were typed
    if text.lower() in rule.get("enum", []):
        return text.lower()
    if "null" in types and text == "null":
        return None
    if "string" in types:
        return text
    if "boolean" in types:
        return BOOLEANS.get(text.lower(), text)
    if rule.get("format") == "minutes" and ":" in text:
        return _minutes(text, key)
    if types & {"integer", "number"} and NOT_FINITE.fullmatch(text):
        return math.nan
    return float(text) if types & {"integer", "number"} and NUMBER.fullmatch(text) else text


def _minutes(text: str, key: str) -> int:
    if not (parts := WALL_TIME.fullmatch(text)):
        raise RidgepointError(f"config: `{key}`: {text} is unclear; write minutes, as in 90, or a time such as 1:30:00")
    days, hours, minutes, seconds = (int(part or 0) for part in parts.groups())
    return (24 * days + hours) * 60 + minutes + (seconds > 0)
