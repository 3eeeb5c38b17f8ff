"""The tensors' names, types and shapes in safetensors files, read without their weights."""

import json
import re
from pathlib import Path
from typing import NamedTuple

from ridgepoint.core.limits import MIB
from ridgepoint.errors import RidgepointError
from ridgepoint.models.config_file import read_object

SUFFIX, INDEX = ".safetensors", ".safetensors.index.json"
LARGEST_HEADER_MIB = 100  # the format's own limit
LENGTH_BYTES = 8
SHARD = re.compile(r"(.*-)\d{5}(-of-(\d{5})\.safetensors)", re.IGNORECASE)
AGAIN = "download it again"


class Tensor(NamedTuple):
    dtype: str
    shape: tuple[int, ...]


def checkpoint_in(folder: Path) -> Path | None:
    """The file that stands for the model's weights. Mistral's folders hold them twice, under two sets of names."""
    files = [path for suffix in (INDEX, SUFFIX) for path in sorted(folder.glob(f"*{suffix}"))]
    files = [path for path in files if not path.name.startswith((".", "adapter_"))]
    return min(files, key=lambda path: not path.name.startswith("model"), default=None)


def read_tensors(path: Path) -> dict[str, Tensor]:
    """An index, or any one shard, stands for all the shards."""
    return {name: tensor for file in _shards(path) for name, tensor in _header(file).items()}


def _shards(path: Path) -> list[Path]:
    if path.name.lower().endswith(INDEX):
        listed = read_object(path, AGAIN).get("weight_map")
        if not isinstance(listed, dict) or not listed:
            raise RidgepointError(f"{path}: it has no `weight_map`; {AGAIN}")
        names = sorted(set(map(str, listed.values())))
    elif shard := SHARD.fullmatch(path.name):
        first = int(not path.with_name(f"{shard[1]}00000{shard[2]}").exists())
        names = [f"{shard[1]}{number:05}{shard[2]}" for number in range(first, int(shard[3]) + 1)]
    else:
        return [path]
    if missing := [name for name in names if not (path.parent / name).is_file()]:
        raise RidgepointError(
            f"{path.parent / missing[0]} is missing, as are {len(missing) - 1} more of the model's {len(names)} files; "
            "download them, or give its config.json"
        )
    return [path.parent / name for name in names]


def _header(path: Path) -> dict[str, Tensor]:
    with path.open("rb") as file:
        start = file.read(LENGTH_BYTES)
        length = int.from_bytes(start, "little")
        if start == b"version ":
            raise RidgepointError(f"{path} is only a Git LFS pointer; run `git lfs pull`, or give its config.json")
        if length > LARGEST_HEADER_MIB * MIB:
            raise RidgepointError(f"{path} is no safetensors file: its header would be over {LARGEST_HEADER_MIB} MiB")
        text = file.read(length)
    if len(start) < LENGTH_BYTES or len(text) < length:
        raise RidgepointError(f"{path}: its header is truncated, after {len(start) + len(text):,} bytes; {AGAIN}")
    try:
        entries = {name: entry for name, entry in json.loads(text).items() if name != "__metadata__"}
        tensors = {name: Tensor(str(entry["dtype"]), tuple(entry["shape"])) for name, entry in entries.items()}
    except (ValueError, RecursionError, AttributeError, KeyError, TypeError) as error:
        raise RidgepointError(f"{path}: its header is no list of tensors; {AGAIN}") from error
    for name, tensor in tensors.items():
        if any(type(side) is not int or side < 0 for side in tensor.shape):
            raise RidgepointError(f"{path}: the shape of `{name[:80]}` is no list of sizes; {AGAIN}")
    return tensors
