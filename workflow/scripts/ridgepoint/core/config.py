"""The configuration: defaults, a local file laid over them, and the schema's checks."""

import difflib
import re
from pathlib import Path
from typing import Any

import yaml
from jsonschema import Draft202012Validator, ValidationError
from jsonschema.exceptions import best_match

from ridgepoint.core.assets import ROOT
from ridgepoint.errors import RidgepointError

Config = dict[str, Any]

DEFAULTS = ROOT / "config" / "config.yaml"
SCHEMAS = ROOT / "workflow" / "schemas"
LOCAL_FILES = (Path("config/config.yaml"), Path("config.yaml"))


def load(overrides: Config | None = None) -> Config:
    """The defaults, then this folder's config files, then `overrides`: checked, with typed values."""
    config = _read(DEFAULTS)
    for path in LOCAL_FILES:
        if path.is_file():
            config = _overlay(config, _read(path))
    schema = _schema()
    config = _coerce(_overlay(config, overrides or {}), schema)
    if error := best_match(Draft202012Validator(schema).iter_errors(config)):
        raise RidgepointError(f"config: {_explain(error)} (config/README.md lists the settings)")
    return config


def _read(path: Path) -> Config:
    try:
        content = yaml.safe_load(path.read_bytes())
    except yaml.YAMLError as error:
        raise RidgepointError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from error
    if not isinstance(content, dict | None):
        raise RidgepointError(f"{path} must hold `key: value` lines")
    return content or {}


def _schema() -> Config:
    """The main schema, with each study's own file in place of its reference."""
    schema = _read(SCHEMAS / "config.schema.yaml")
    for key, rule in schema["properties"].items():
        if "$ref" in rule:
            schema["properties"][key] = _read(SCHEMAS / rule["$ref"])
    return schema


def _overlay(base: Config, top: Config) -> Config:
    merged = dict(base)
    for key, value in top.items():
        both_mappings = isinstance(value, dict) and isinstance(base.get(key), dict)
        merged[key] = _overlay(base[key], value) if both_mappings else value
    return merged


def _coerce(value: Any, rule: Any) -> Any:
    """Give values the schema's types: `--config` passes lists as "k0 k5", and nested numbers as text."""
    if not isinstance(rule, dict):
        return value
    types = rule.get("type", [])
    types = {types} if isinstance(types, str) else set(types)
    if isinstance(value, dict) and "object" in types:
        known, other = rule.get("properties", {}), rule.get("additionalProperties")
        return {str(key): _coerce(item, known.get(key, other)) for key, item in value.items()}
    if "array" in types and "string" not in types and isinstance(value, str | int | float | dict):
        value = re.findall(r"[^\s,]+", value) if isinstance(value, str) else [value]
    if isinstance(value, list):
        return [_coerce(item, rule.get("items")) for item in value]
    if isinstance(value, str) and value.lower() in rule.get("enum", []):
        return value.lower()
    if isinstance(value, str) and "string" not in types:
        if "boolean" in types:
            return {"true": True, "false": False}.get(value.lower(), value)
        if types & {"integer", "number"} and re.fullmatch(r"[-+]?\d+\.?\d*([eE][-+]?\d+)?", value):
            value = float(value)
    return int(value) if isinstance(value, float) and "integer" in types and value.is_integer() else value


def _explain(error: ValidationError) -> str:
    place = ".".join(map(str, error.absolute_path))
    if error.validator == "additionalProperties":
        known = list(error.schema.get("properties", {}))
        key = next(key for key in error.instance if key not in known)
        hint = "".join(f"; did you mean `{near}`?" for near in difflib.get_close_matches(key, known, n=1))
        return f"unknown key `{place + '.' if place else ''}{key}`{hint}"
    if error.validator == "pattern" and "description" in error.schema:
        return f"`{place}`: {error.instance!r} is not {error.schema['description']}"
    return f"`{place}`: {error.message}"
