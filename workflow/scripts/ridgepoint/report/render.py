"""Writing a report as Markdown, and as one page."""

import base64
import hashlib
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined, Template
from markupsafe import Markup
from PIL import Image

from ridgepoint.core.files import write_text
from ridgepoint.draw import DPI
from ridgepoint.report.content import Report

TEMPLATES = Path(__file__).parent / "templates"
# A figure shrinks no further than this, where its 9-point labels are 11 pixels high.
PIXELS_PER_INCH = 88

# An underscore inside a word is not markup. Text from a run never starts a line, so `#` and `-` are safe.
MARKDOWN_MARKUP = re.compile(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])")


def write_report(report: Report, markdown: Path, page: Path) -> None:
    """Its pictures are beside the page."""
    write_text(markdown, as_markdown(report))
    write_text(page, as_page(report, page.parent))


def as_markdown(report: Report) -> str:
    return markdown_template(TEMPLATES / "report.md.jinja").render(report=report)


def markdown_template(path: Path, **filters: Callable[[Any], str]) -> Template:
    """Whatever it is given stays text."""
    return _template(path, filters, finalize=_markdown_text)


def as_page(report: Report, pictures: Path) -> str:
    """One file. Its content security policy admits only its own script, and no request."""
    style, script = ((TEMPLATES / name).read_text(encoding="utf-8") for name in ("report.css", "sort.js"))
    script_hash = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    page = _template(TEMPLATES / "report.html.jinja", {}, autoescape=True)
    return page.render(
        report=report, style=style, script=script, script_hash=script_hash, embed=lambda file: _embed(pictures / file)
    )


def _markdown_text(text: object) -> str:
    return text if isinstance(text, Markup) else MARKDOWN_MARKUP.sub(r"\\\g<0>", " ".join(str(text).split()))


def _markdown_code(text: str) -> Markup:
    """Between more backticks than it holds in a row."""
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    padding = " " * ("`" in text)
    return Markup(padding.join([fence, " ".join(text.splitlines()), fence]))


def _embed(picture: Path) -> tuple[str, int]:
    """Its bytes in Base64, and its least width in pixels."""
    with Image.open(picture) as image:
        return base64.b64encode(picture.read_bytes()).decode(), image.width * PIXELS_PER_INCH // DPI


def _template(path: Path, filters: dict[str, Callable[[Any], str]], **options: Any) -> Template:
    whitespace: dict[str, Any] = {"trim_blocks": True, "lstrip_blocks": True, "keep_trailing_newline": True}
    templates = Environment(loader=FileSystemLoader(path.parent), undefined=StrictUndefined, **whitespace, **options)
    templates.filters.update(filters, kind=lambda block: type(block).__name__, code=_markdown_code)
    return templates.get_template(path.name)
