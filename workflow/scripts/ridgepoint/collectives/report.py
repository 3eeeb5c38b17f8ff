"""The study's report and figures, from its tables."""

import logging
import re
import shutil
from pathlib import Path

import pandas as pd
from jinja2 import Environment, StrictUndefined

from ridgepoint.collectives import paths
from ridgepoint.collectives.names import format_size
from ridgepoint.collectives.plots import draw_plots, plot_name
from ridgepoint.collectives.rules import read_qz
from ridgepoint.collectives.study import NOT_A_FABRIC, caption
from ridgepoint.collectives.table import read_table
from ridgepoint.core.files import read_json, write_text

log = logging.getLogger(__name__)


def report() -> None:
    study, timings, applied = read_json(paths.STUDY), read_table(paths.TIMINGS), read_qz(paths.APPLIED)
    remarks = [caption(study), *([NOT_A_FABRIC] if study["shared_gpu"] else [])]
    shutil.rmtree(paths.PLOTS, ignore_errors=True)
    draw_plots(timings, read_qz(paths.QZ), applied, "\n".join(remarks), study["shared_gpu"], paths.PLOTS)

    layouts = sorted(set(zip(timings.nodes, timings.ranks, strict=True)), reverse=True)
    environment = Environment(
        trim_blocks=True, keep_trailing_newline=True, undefined=StrictUndefined, finalize=_as_text
    )
    environment.filters["size"] = format_size
    text = environment.from_string(Path(__file__).with_name("report.md.j2").read_text("utf-8")).render(
        caption=caption(study),
        study=study,
        decision=read_json(paths.DECISION),
        verdicts=pd.read_csv(paths.VERDICTS).fillna("").to_dict("records"),
        applied=len(applied),
        patched=paths.PATCH.exists(),
        plots=[(ranks, plot_name(nodes, ranks)) for nodes, ranks in layouts],
    )
    write_text(paths.REPORT, text)
    log.info("%s\nThe report is %s", "\n".join(remarks), paths.REPORT)


def _as_text(value: object) -> str:
    """A log's words must not become Markdown or HTML."""
    return re.sub(r"([\\`*\[\]<>|&])", r"\\\1", " ".join(str(value).split()))
