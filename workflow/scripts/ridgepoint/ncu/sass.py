"""The SASS of what a profile saw run, whichever compiler or library it came from."""

from itertools import count, takewhile
from pathlib import Path

INSTRUCTION_BYTES = 16


def read_sass(report: Path, arch: str) -> str:
    """Each function once, as cuobjdump prints it. Empty if the ncu-report package cannot read the report."""
    try:
        import ncu_report
    except ImportError:
        return ""
    functions = {}
    for action in (action for launches in ncu_report.load_report(str(report)) for action in launches):
        name, starts = action.name(action.NameBase_MANGLED), action.metric_by_name("launch__function_pcs")
        if starts and name not in functions:
            start = starts.as_uint64(0)
            code = takewhile(bool, map(action.sass_by_pc, count(start, INSTRUCTION_BYTES)))
            functions[name] = "".join(
                f"/*{INSTRUCTION_BYTES * n:04x}*/ {line.strip()} ;\n" for n, line in enumerate(code)
            )
    return "".join(f"code for {arch}\nFunction : {name}\n{code}\n" for name, code in functions.items())
