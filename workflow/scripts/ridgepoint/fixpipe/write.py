"""Writing one file's report, figures and table."""

from ridgepoint.core.files import write_text
from ridgepoint.core.tables import write_csv
from ridgepoint.fixpipe.figure import draw_roofline
from ridgepoint.fixpipe.outputs import Outputs
from ridgepoint.fixpipe.report import text_report
from ridgepoint.fixpipe.study import Study


def write_study(study: Study, outputs: Outputs) -> str:
    """Returns the text report."""
    report = text_report(study)
    write_text(outputs.txt, report)
    write_csv(outputs.csv, study.tests)
    draw_roofline(outputs.png, outputs.pdf, study)
    return report
