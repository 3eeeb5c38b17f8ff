"""The Fixpipe study's stage."""

from pathlib import Path


def fixpipe(plan: str, index: Path, summary: Path, comparison: tuple[Path, Path, Path], each: list[Path]) -> None:
    from ridgepoint.fixpipe.wiring import Plan
    from ridgepoint.fixpipe.write import fill_folder

    fill_folder(Plan.from_json(plan), index, summary, comparison, each)
