"""Writing one file's report, figures and table, and the comparison of several."""

from collections.abc import Sequence
from pathlib import Path

from ridgepoint.core.files import write_text
from ridgepoint.core.tables import write_csv
from ridgepoint.fixpipe.comparison import draw_comparison, summary
from ridgepoint.fixpipe.figure import draw_roofline
from ridgepoint.fixpipe.outputs import Outputs
from ridgepoint.fixpipe.report import text_report
from ridgepoint.fixpipe.study import Study


def write_study(study: Study, outputs: Outputs) -> str:
    """Returns the text report."""
    report = text_report(study)
    write_text(outputs.txt, report)
    write_csv(outputs.csv, study.tests)
    draw_roofline(outputs.figures, study)
    return report


def write_comparison(studies: dict[str, Study], table: Path, figures: Sequence[Path]) -> None:
    write_csv(table, summary(studies))
    draw_comparison(figures, studies)
