"""The SASS of what a profile saw run, whichever compiler or library it came from."""

from collections.abc import Mapping
from itertools import count, takewhile
from pathlib import Path
from typing import Any

INSTRUCTION_BYTES = 16


def read_sass(report: Path, spans: Mapping[str, range], arch: str) -> dict[str, str]:
    """For each span of launches, its functions as cuobjdump prints them. Empty without the ncu-report package."""
    try:
        import ncu_report
    except ImportError:
        return {}
    context = ncu_report.load_report(str(report))  # its launches live only as long as it does
    actions = [action for launches in context for action in launches]
    listings = {}
    for owner, span in spans.items():
        functions = {action.name(action.NameBase_MANGLED): action for action in actions[span.start : span.stop]}
        code = {name: _instructions(action) for name, action in functions.items()}
        listings[owner] = "".join(
            f"code for {arch}\nFunction : {name}\n{text}\n" for name, text in code.items() if text
        )
    return listings


def _instructions(action: Any) -> str:
    if not (starts := action.metric_by_name("launch__function_pcs")):
        return ""
    lines = takewhile(bool, map(action.sass_by_pc, count(starts.as_uint64(0), INSTRUCTION_BYTES)))
    return "".join(f"/*{INSTRUCTION_BYTES * number:04x}*/ {line.strip()} ;\n" for number, line in enumerate(lines))
