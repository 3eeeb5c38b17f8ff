"""The study's report and figures, from its tables."""

import logging
import re
import shutil
from pathlib import Path

import pandas as pd
from jinja2 import Environment, StrictUndefined

from ridgepoint.collectives.logs.times_table import read_table
from ridgepoint.collectives.present.curves import draw_plots, plot_name
from ridgepoint.collectives.receipts import NOT_A_FABRIC, Analysis, Study
from ridgepoint.collectives.rules.qz import read_qz
from ridgepoint.collectives.settings import Settings
from ridgepoint.collectives.study_files import (
    PATCH,
    QZ,
    Files,
)
from ridgepoint.collectives.vocabulary import format_size
from ridgepoint.core.files import write_text

log = logging.getLogger(__name__)


def report(settings: Settings, files: Files) -> None:
    study, timings, applied = Study.read(files.study), read_table(files.timings), read_qz(files.applied)
    remarks = [study.caption, *([NOT_A_FABRIC] if study.shared_gpu else [])]
    shutil.rmtree(files.plots, ignore_errors=True)
    draw_plots(timings, read_qz(QZ), applied, "\n".join(remarks), study.shared_gpu, files.plots)

    layouts = sorted(set(zip(timings.nodes, timings.ranks, strict=True)), reverse=True)
    environment = Environment(
        trim_blocks=True, keep_trailing_newline=True, undefined=StrictUndefined, finalize=_as_text
    )
    environment.filters["size"] = format_size
    text = environment.from_string(Path(__file__).with_name("study_report.md.j2").read_text("utf-8")).render(
        caption=study.caption,
        study=study,
        decision=Analysis.read(files.decision),
        verdicts=pd.read_csv(files.verdicts).fillna("").to_dict("records"),
        applied=len(applied),
        patched=PATCH.exists(),
        plots=[(ranks, plot_name(nodes, ranks)) for nodes, ranks in layouts],
    )
    write_text(files.report, text)
    log.info("%s\nThe report is %s", "\n".join(remarks), files.report)


def _as_text(value: object) -> str:
    """A log's words must not become Markdown or HTML."""
    return re.sub(r"([\\`*\[\]<>|&])", r"\\\1", " ".join(str(value).split()))
