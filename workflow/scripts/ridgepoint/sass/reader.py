"""The functions in the text that cuobjdump or nvdisasm prints, one at a time."""

import re
import sys
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from ridgepoint.errors import RidgepointError

# An address, the brace of a dual issue, a predicate, the opcode with its modifiers, and the operands. Data directives
# have addresses too, but start with a dot.
INSTRUCTION = re.compile(r"/\*([0-9a-fA-F]+)\*/\s+(?:\{\s*)?(?:@!?\w+\s+)?([A-Z][\w.]*)([^;]*)")
BRANCH_TARGET = re.compile(r"\b0x([0-9a-f]+)\s*$")
FUNCTION = re.compile(r"(?:Function\s*:\s*+(.*\S)|\.text\.(.+?):(?:\s|$))")
ARCH = re.compile(r"(?:code for|\.target|arch =)\s+(sm_\w+)")
# Older nvdisasm names the architecture only here.
ARCH_FLAG = re.compile(r"\.headerflags.*?\bEF_CUDA_SM(\d+)")
COLOUR = re.compile(r"\x1b\[[0-9;]*[mK]")
KERNEL_MARK = "// ridgepoint kernel: "
MOST_INSTRUCTIONS = 4_000_000


@dataclass
class Function:
    name: str
    arch: str | None
    kernel: str | None  # in sass_raw.txt, the workflow's kernel that it is part of
    opcodes: list[str] = field(default_factory=list)
    loops: list[range] = field(default_factory=list)  # indices of opcodes; nvdisasm's labels are not followed


def read_functions(lines: Iterable[str], origin: Path | str = "the dump") -> Iterator[Function]:
    """Holds one function in memory. A fat binary gives a function once for each architecture."""
    function: Function | None = None
    arch = kernel = None
    addresses: list[int] = []
    for line in lines:
        if "\x1b" in line:
            line = COLOUR.sub("", line)
        line = line.lstrip()
        if line.startswith("/* 0x"):  # half of all lines hold only an encoding
            continue
        if found := INSTRUCTION.match(line):
            if function:
                addresses.append(int(found[1], 16))
                function.opcodes.append(sys.intern(found[2]))
                if len(addresses) > MOST_INSTRUCTIONS:
                    raise RidgepointError(
                        f"{origin}: a function is over the limit of {MOST_INSTRUCTIONS:,} instructions"
                    )
                if found[2].startswith("BRA"):
                    _note_loop(function, addresses, found[3])
        elif found := FUNCTION.match(line):
            if function and function.opcodes:
                yield function
            function, addresses = Function(found[1] or found[2], arch, kernel), []
        elif found := ARCH.match(line):
            arch = found[1]
        elif found := ARCH_FLAG.match(line):
            if arch is None or arch.rstrip("af") != f"sm_{found[1]}":
                arch = f"sm_{found[1]}"
            if function and not function.opcodes:
                function.arch = arch
        elif line.startswith(KERNEL_MARK):
            kernel = line.removeprefix(KERNEL_MARK).strip()
    if function and function.opcodes:
        yield function


def _note_loop(function: Function, addresses: list[int], operands: str) -> None:
    if (target := BRANCH_TARGET.search(operands)) and (start := int(target[1], 16)) < addresses[-1]:
        function.loops.append(range(bisect_left(addresses, start), len(addresses)))
