"""sass.txt: each kernel's instruction counts, resources and verdicts, from sass_raw.txt and build.json."""

from pathlib import Path

from ridgepoint.core.files import read_json
from ridgepoint.errors import RidgepointError
from ridgepoint.sass.counts import count, shown_columns
from ridgepoint.sass.reader import Function, read_functions
from ridgepoint.sass.verdicts import verdicts
from ridgepoint.store.build_record import BuildRecord, BuiltKernel

RESOURCES = {
    "registers": "registers",
    "shared_bytes": "static shared",
    "stack_bytes": "stack",
    "spill_store_bytes": "spill stores",
    "spill_load_bytes": "spill loads",
}


def counts_by_kernel(folder: Path) -> dict[str, dict[str, int]]:
    """Every column and TOTAL, summed over the functions of each kernel that has device code."""
    return {name: _counts(functions) for name, functions in _functions_by_kernel(folder / "sass_raw.txt").items()}


def sass_text(dump: Path, record: Path) -> str:
    build: BuildRecord = read_json(record)
    built, code = build["kernels"], _functions_by_kernel(dump)
    if lost := [name for name, kernel in built.items() if kernel["functions"] and name not in code]:
        raise RidgepointError(f"{dump} has no instructions for {', '.join(lost)}; delete it and build again")
    compiled = {name: code[name] for name in built if name in code}
    sections = [
        [f"SASS for {build['arch']}, CUDA {build['toolkit']}, binary {build['binary_hash'][:12]}"],
        [
            "Instructions, summed over each kernel's functions",
            "Counts are static: compare ratios inside a kernel, never totals between kernels.",
            *_count_table({name: _counts(functions) for name, functions in compiled.items()}),
        ],
        ["Resources of each function; memory in bytes", *_resource_table({name: built[name] for name in compiled})],
        ["Verdicts"],
        *([name, *(f"  {mark}  {text}" for mark, text in _findings(name, code, built[name]))] for name in built),
    ]
    return "\n\n".join("\n".join(section) for section in sections) + "\n"


def _functions_by_kernel(dump: Path) -> dict[str, list[Function]]:
    kernels: dict[str, list[Function]] = {}
    with dump.open(encoding="utf-8", errors="replace") as lines:
        for function in read_functions(lines):
            if function.kernel:
                kernels.setdefault(function.kernel, []).append(function)
    return kernels


def _counts(functions: list[Function]) -> dict[str, int]:
    opcodes = [opcode for function in functions for opcode in function.opcodes]
    return count(opcodes) | {"TOTAL": len(opcodes)}


def _findings(name: str, code: dict[str, list[Function]], kernel: BuiltKernel) -> list[tuple[str, str]]:
    if name in code:
        return verdicts(name, code[name], kernel)
    if kernel["status"] != "ok":
        return [("note", f"did not build: {' '.join(kernel['reason'].split())}")]
    if kernel["kind"] == "python":
        return [("note", "a Python callable, which is not in the binary")]
    return [("note", f"no device code of its own; it calls {', '.join(kernel['uses']) or 'a library'}")]


def _count_table(counts: dict[str, dict[str, int]]) -> list[str]:
    columns = [*shown_columns(list(counts.values())), "TOTAL"]
    return _aligned([["kernel", *columns], *([name, *(row[key] for key in columns)] for name, row in counts.items())])


def _resource_table(built: dict[str, BuiltKernel]) -> list[str]:
    functions = [(name, dict(function)) for name, kernel in built.items() for function in kernel["functions"]]
    rows = [[name, *(function[key] for key in RESOURCES)] for name, function in functions]
    names = ["function", *(function["name"] for _, function in functions)]
    lines = _aligned([["kernel", *RESOURCES.values()], *rows])
    return [f"{line}  {name}" for line, name in zip(lines, names, strict=True)]


def _aligned(rows: list[list[object]]) -> list[str]:
    """Names to the left, figures to the right."""
    first, *widths = (max(len(str(cell)) for cell in cells) for cells in zip(*rows, strict=True))
    return ["  ".join([str(name).ljust(first), *map(str.rjust, map(str, cells), widths)]) for name, *cells in rows]
