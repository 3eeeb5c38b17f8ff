"""A kernel and a config for a user to start from."""

from pathlib import Path

import yaml

from ridgepoint.build.catalog import select
from ridgepoint.core import config as configuration
from ridgepoint.core.assets import KERNELS
from ridgepoint.core.files import copy, write_text
from ridgepoint.errors import RidgepointError

HEADING = "# Laid over ridgepoint's defaults. An entry also takes `accuracy`, `include`, `flags` and `sweep`.\n"


def write_starter(name: str) -> tuple[Path, Path]:
    kernel, config = Path(f"{name}.cu"), Path(f"{name}.yaml")
    settings = {"kernels": ["k0", "k7"], "own_kernels": [{"name": name, "file": str(kernel)}]}
    select([], configuration.load(settings)["own_kernels"])
    for path in (kernel, config):
        if path.exists():
            raise RidgepointError(f"{path} exists and is left as it is; choose another name")
    copy(KERNELS / "starter.cu", kernel)
    write_text(config, HEADING + yaml.safe_dump(settings, sort_keys=False))
    return kernel, config
