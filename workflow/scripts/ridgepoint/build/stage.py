"""The build as a rule runs it."""

from pathlib import Path

from ridgepoint.build.binary import build
from ridgepoint.build.catalog import select
from ridgepoint.core.files import copy, write_json, write_text
from ridgepoint.errors import RidgepointError
from ridgepoint.gpu.card import find_card
from ridgepoint.store.run import BINARY, Settings


def build_results(settings: Settings, outputs: dict[str, Path]) -> None:
    binary = build(select(settings["kernels"], settings["own_kernels"]), settings["arch"] or _present_arch())
    copy(binary.path, outputs[BINARY])
    write_text(outputs["sass_raw.txt"], binary.disassembly())
    write_json(outputs["build.json"], binary.record)


def _present_arch() -> str:
    if card := find_card():
        return card.arch
    raise RidgepointError("no GPU is visible, so name the target to build for, as in `--config arch=sm_90a`")
