"""Writing one file's report, figures and table, the comparison of several, and all that the rule declares."""

import logging
from collections.abc import Sequence
from pathlib import Path

from ridgepoint.core.files import copy, read_json, write_json, write_text
from ridgepoint.core.tables import write_csv
from ridgepoint.fixpipe.comparison import write_comparison
from ridgepoint.fixpipe.figure import draw_roofline
from ridgepoint.fixpipe.outputs import Outputs
from ridgepoint.fixpipe.report import text_report
from ridgepoint.fixpipe.study import Study, analyse
from ridgepoint.fixpipe.wiring import INDEX_PREFIX, Plan

log = logging.getLogger(__name__)


def write_study(study: Study, outputs: Outputs) -> str:
    """Returns the text report."""
    report = text_report(study)
    write_text(outputs.txt, report)
    write_csv(outputs.csv, study.tests)
    draw_roofline(outputs.figures, study)
    return report


def fill_folder(plan: Plan, index: Path, summary: Path, comparison: Sequence[Path], each: Sequence[Path]) -> None:
    # First, so that not even a failure leaves an earlier plan's results to be packed as this one's.
    _remove_earlier_products(index.parent)
    studies = {name: analyse(source, plan.fit) for name, source in plan.sources.items()}
    write_json(index, list(map(str, (summary, *comparison, *each))))
    count = len(each) // len(studies)
    for number, study in enumerate(studies.values()):
        kept, txt, *figures, csv = each[number * count : (number + 1) * count]
        copy(study.source.file, kept)
        log.info("%s", write_study(study, Outputs(txt, tuple(figures), csv)))
    write_comparison(studies, summary, comparison)


def _remove_earlier_products(folder: Path) -> None:
    """Only what an index lists: a file that the user put there is not ours to delete."""
    for index in list(folder.glob(f"{INDEX_PREFIX}*.json")):
        products = set(read_json(index))
        for path in list(folder.rglob("*")):
            if str(path) in products:
                path.unlink()
        index.unlink()
