"""The configuration: defaults, the user's files laid over them, and the schema's checks."""

import difflib
import os
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

import yaml
from jsonschema import Draft202012Validator, ValidationError
from jsonschema.exceptions import best_match

from ridgepoint.core.assets import ROOT
from ridgepoint.core.config_types import typed, user_path
from ridgepoint.core.limits import DEEPEST_NESTING, read_json, too_deep
from ridgepoint.core.yaml_file import LARGEST_FILE_MIB, read_yaml
from ridgepoint.errors import RidgepointError

Config = dict[str, Any]

DEFAULTS = ROOT / "config" / "config.yaml"
SCHEMAS = ROOT / "workflow" / "schemas"
LOCAL_FILES = (Path("config/config.yaml"), Path("config.yaml"))


def load(*overrides: Mapping[str, Any] | None) -> Config:
    """The defaults, then this folder's config files, then each of `overrides`: checked, with typed values."""
    config: Config = {}
    for layer in (defaults(), *(read_file(path) for path in LOCAL_FILES if path.is_file()), *overrides):
        config = _overlay(config, layer or {})
    config = typed(config, _schema())
    if error := best_match(Draft202012Validator(_schema()).iter_errors(config)):
        raise RidgepointError(f"config: {_explain(error)} ({ROOT / 'config/README.md'} lists the settings)")
    return config


def load_for_workflow(merged: Config, files: Iterable[Path], command_line: Mapping[str, Any] | None) -> Config:
    """`merged` is Snakemake's `config`. It read each --configfile as YAML 1.1, so those are read again our way."""
    layers = [read_file(path) for path in files if path.is_file()]
    if any("__use_yte__" in layer for layer in layers):  # a template, which only Snakemake can fill in
        return load(merged)
    again: Config = {}
    for layer in (*layers, command_line or {}):
        again = _overlay(again, layer)
    return load({key: again.get(key, value) for key, value in merged.items()})


def check_for_snakemake(file: Path) -> None:
    """Refuse a --configfile that would end in a traceback from Snakemake, which reads it first."""
    read_file(file)
    try:
        if file.suffix != ".json":
            yaml.safe_load(file.read_bytes())
    except (ValueError, yaml.YAMLError) as error:
        raise RidgepointError(f"{file}: Snakemake takes a value for a date or a number ({error}); quote it") from error


def existing_file(text: str, key: str, or_folder: bool = False) -> Path:
    """The file that the setting `key` names."""
    path = user_path(text, key)
    if not (os.path.exists if or_folder else os.path.isfile)(path):  # pathlib raises for a name that is too long
        problem = "is a folder" if os.path.isdir(path) else "does not exist"  # noqa: PTH112
        raise RidgepointError(f"config: `{key}`: {path} {problem}; correct the path")
    return path


def read_file(path: Path) -> Config:
    content = read_json(path, LARGEST_FILE_MIB) if path.suffix == ".json" else read_yaml(path)
    if not isinstance(content, dict | None):
        raise RidgepointError(f"{path} must hold `key: value` lines")
    return content or {}


@cache
def defaults() -> Config:
    """Shared by all callers, so not to be changed."""
    return read_file(DEFAULTS)


@cache
def _schema() -> Config:
    """The main schema, with each study's own file in place of its reference."""
    schema = read_file(SCHEMAS / "config.schema.yaml")
    for key, rule in schema["properties"].items():
        if "$ref" in rule:
            schema["properties"][key] = read_file(SCHEMAS / rule["$ref"])
    return schema


def _overlay(base: Config, top: Mapping[Any, Any], depth: int = 0) -> Config:
    """Keys become text, so that YAML's 11 and JSON's "11" are one."""
    if depth >= DEEPEST_NESTING:
        raise too_deep("the config")
    merged = dict(base)
    for key, value in top.items():
        below = merged.get(str(key))
        if isinstance(value, dict):
            value = _overlay(below if isinstance(below, dict) else {}, value, depth + 1)
        merged[str(key)] = value
    return merged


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
