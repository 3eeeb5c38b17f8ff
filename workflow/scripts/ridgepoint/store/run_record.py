"""run.json. Runs store it, so fields are only ever added."""

from typing import Any, TypedDict

Settings = dict[str, Any]  # the config's schema says what each key holds


class Gpu(TypedDict):
    name: str
    uuid: str
    arch: str
    memory_bytes: int | None


class Identity(TypedDict, total=False):
    format_version: int
    name: str
    recording: bool
    date: str
    host: str
    os: str
    ridgepoint: str
    git_commit: str | None
    # In an archive of studies alone it is None, and the rest is absent.
    gpu: Gpu
    boot_id: str
    driver: str
    toolkit: str
    cublas: str
    compiler_flags: list[str]
    source_hash: str
    binary_hash: str
    settings: Settings
    warnings: list[str]
    has_sources: bool  # in sources/; absent from the first release's runs
    throttling: str  # not stored: `read_run` adds what the clock log warns of
