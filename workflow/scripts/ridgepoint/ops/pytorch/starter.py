"""A problem, two candidates and a config for a user to start from."""

from pathlib import Path

import yaml

from ridgepoint.build.starter import LIBRARIES
from ridgepoint.core import config as configuration
from ridgepoint.core.files import copy, write_text
from ridgepoint.errors import RidgepointError

TEMPLATES = Path(__file__).parent / "templates"
HEADING = "# Laid over ridgepoint's defaults. An entry also takes `compile`, `profile` and `cases`.\n"


def write_operator(name: str) -> tuple[Path, Path, Path]:
    """Returns the problem, the candidates' folder and the config."""
    name = name.removesuffix(".py")
    problem, folder, config = Path(f"{name}.py"), Path(name), Path(f"{name}.yaml")
    settings = {"kernels": ["k0"], "operators": [{"name": name, "problem": str(problem), "candidates": [name]}]}
    configuration.load(settings)
    if name in LIBRARIES:
        raise RidgepointError(f"{problem} would hide Python's own `{name}`; choose another name")
    for path in (problem, folder, config):
        if path.exists():
            raise RidgepointError(f"{path} exists and is left as it is; choose another name")
    copy(TEMPLATES / "problem.py.txt", problem)
    for candidate in ("in_torch.py", "in_triton.py"):
        copy(TEMPLATES / f"{candidate}.txt", folder / candidate)
    write_text(config, HEADING + yaml.safe_dump(settings, sort_keys=False))
    return problem, folder, config
