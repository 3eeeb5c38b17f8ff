"""Putting the sections together, and writing them as report.md and report.html."""

import base64
import hashlib
import re
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from ridgepoint.core.files import write_text
from ridgepoint.report import headline, ladder, questions, studies, trust
from ridgepoint.report.content import Report
from ridgepoint.report.evidence import Evidence, read_evidence
from ridgepoint.store.caption import caption

TEMPLATES = Path(__file__).parent / "templates"
SECTIONS = (
    headline.headline,
    ladder.ladder,
    ladder.limits,
    studies.shapes,
    questions.questions,
    studies.sweeps,
    trust.correctness,
    trust.failures,
    trust.steadiness,
    studies.copies,
    trust.identity,
)

# An underscore inside a word is not markup. Text from a run never starts a line, so `#` and `-` are safe.
MARKDOWN_MARKUP = re.compile(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])")


def compose(evidence: Evidence) -> Report:
    return Report(
        title=f"SGEMM on {evidence.run['gpu']['name']}",
        subtitle=caption(evidence.run),
        notices=headline.notices(evidence),
        sections=[section for write in SECTIONS if (section := write(evidence)).blocks],
    )


def write_reports(folder: Path) -> None:
    report = compose(read_evidence(folder))
    write_text(folder / "report.md", as_markdown(report))
    write_text(folder / "report.html", as_page(report, folder))


def as_markdown(report: Report) -> str:
    templates = _templates(finalize=lambda text: MARKDOWN_MARKUP.sub(r"\\\g<0>", " ".join(str(text).split())))
    return templates.get_template("report.md.jinja").render(report=report)


def as_page(report: Report, pictures: Path) -> str:
    """One file. Its content security policy admits only its own script, and no request."""
    style, script = ((TEMPLATES / name).read_text(encoding="utf-8") for name in ("report.css", "sort.js"))
    page = _templates(autoescape=True).get_template("report.html.jinja")
    return page.render(
        report=report,
        style=style,
        script=script,
        script_hash=_base64(hashlib.sha256(script.encode()).digest()),
        embedded=lambda file: _base64((pictures / file).read_bytes()),
    )


def _templates(**options: Any) -> Environment:
    templates = Environment(
        loader=FileSystemLoader(TEMPLATES),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        **options,
    )
    templates.filters["kind"] = lambda block: type(block).__name__
    return templates


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()
