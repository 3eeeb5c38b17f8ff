"""A problem, two candidates and a config for a user to start from."""

from pathlib import Path

from ridgepoint.build.starter import write_templates
from ridgepoint.core import config as configuration

TEMPLATES = Path(__file__).parent / "templates"
FURTHER_KEYS = "`compile`, `profile` and `cases`"


def write_operator(name: str) -> tuple[Path, Path, Path]:
    """Returns the problem, the candidates' folder and the config."""
    name = name.removesuffix(".py")
    problem, folder, config = Path(f"{name}.py"), Path(name), Path(f"{name}.yaml")
    settings = {"kernels": ["k0"], "operators": [{"name": name, "problem": str(problem), "candidates": [name]}]}
    configuration.load(settings)
    candidates = {folder / file: TEMPLATES / f"{file}.txt" for file in ("in_torch.py", "in_triton.py")}
    write_templates(name, {problem: TEMPLATES / "problem.py.txt"} | candidates, settings, FURTHER_KEYS)
    return problem, folder, config
