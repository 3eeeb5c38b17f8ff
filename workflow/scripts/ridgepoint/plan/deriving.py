"""A derived stage as its rule runs it."""

from pathlib import Path

from ridgepoint.errors import RidgepointError
from ridgepoint.plan.derive.job import Job
from ridgepoint.plan.stage import Stage
from ridgepoint.plan.stages import maker_of
from ridgepoint.store.request import Request
from ridgepoint.store.run import RESULTS, Settings


def derive(stage: Stage, request: Request, inputs: list[Path], outputs: list[Path]) -> None:
    settings = request.settings or {}
    stage.function()(Job(_by_name(inputs, settings), _by_name(outputs, settings)))
    for path in outputs:
        if path.suffix != ".done" and not path.exists():
            raise RidgepointError(f"the current run has nothing to make {path} from")


def _by_name(paths: list[Path], settings: Settings) -> dict[str, Path]:
    """An optional stage's marker stands for its files, or for none where the stage is off."""
    names: list[str] = []
    for name in (str(path.relative_to(RESULTS)) for path in paths):
        maker = maker_of(name)
        names += maker.files * maker.is_on(settings) if maker and maker.setting and name in maker.outputs else [name]
    return {name: RESULTS / name for name in names}
