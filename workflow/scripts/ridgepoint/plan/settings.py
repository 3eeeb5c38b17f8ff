"""The settings that define a run: when they change, `all` measures anew."""

from collections import Counter
from pathlib import Path
from typing import Any

from ridgepoint.build.catalog import select
from ridgepoint.errors import RidgepointError
from ridgepoint.models.shapes import model_shapes
from ridgepoint.store.run import Settings

AS_CONFIGURED = (
    *("arch", "portable", "own_kernels", "boundary_size", "rounds", "samples", "sample_budget_ms"),
    *("sanitize", "copies", "metrics_size", "roofline_size"),
)
# These say how to go about measuring, and may change within a run.
OPTIONS = ("ncu", "kernel_timeout_s", "allow_other_processes", "random_shapes")


def run_settings(config: dict[str, Any]) -> Settings:
    kernels = select(config["kernels"], config["own_kernels"])
    model = config["model"]
    from_model = model_shapes(Path(model["config"]).expanduser(), model["tokens"]) if model["config"] else []
    shapes = config["shapes"] + from_model
    names = Counter([*map(str, config["sizes"]), *(shape["name"] for shape in shapes)])
    if repeated := [name for name, count in names.items() if count > 1]:
        raise RidgepointError(f"config: two shapes or sizes are named `{repeated[0]}`; rename one")
    return {
        "kernels": [kernel.name for kernel in kernels],
        "profiled": [kernel.name for kernel in kernels if not kernel.sweep],
        "sizes": sorted(config["sizes"]),
        "shapes": shapes,
        **{key: config[key] for key in AS_CONFIGURED},
    }


def differences(stored: Settings, wanted: Settings) -> list[str]:
    return [key for key in wanted if key != "profiled" and stored.get(key) != wanted[key]]
