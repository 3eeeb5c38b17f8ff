"""What a kernel's instructions show."""

from ridgepoint.sass.counts import by_width, count
from ridgepoint.sass.reader import Function
from ridgepoint.store.build_record import BuiltKernel, Resources

# Kernels whose idea is 128-bit access. Their transposing shared stores are 32-bit by design.
VECTORISED = ("k6",)
ACCESSES = {"LDG": "global loads", "STG": "global stores", "LDS": "shared loads"}
# A loop with fewer of a function's FFMAs than this is a prologue's or an epilogue's.
MAIN_LOOP_SHARE = 0.1


def verdicts(name: str, functions: list[Function], built: BuiltKernel) -> list[tuple[str, str]]:
    """Pairs of a mark and a finding. The mark is PASS or FAIL for a promise, and `note` for an observation."""
    counts = count(opcode for function in functions for opcode in function.opcodes)
    found = [_local_memory(counts, built["functions"]), _widths(counts, promised=name in VECTORISED)]
    if shared_loads := sum(by_width(counts, "LDS").values()):
        wide = counts["LDS.128"]
        found.append(("note", f"has LDS.128: {wide} of {shared_loads} shared loads" if wide else "has no LDS.128"))
    if counts["TENSOR"]:
        found.append(("note", f"runs on tensor cores: {counts['TENSOR']} instructions; loads per FFMA do not apply"))
    elif loop := main_loop(functions):
        found.append(("note", _loads_per_ffma(loop, built["loads_per_fma"])))
    return found


def main_loop(functions: list[Function]) -> dict[str, int] | None:
    """The counts of the loop with the most FFMAs, among those with no other arithmetic loop inside."""
    innermost = []
    for function in functions:
        enough = max(1, MAIN_LOOP_SHARE * count(function.opcodes)["FFMA"])
        loops = {loop: count(function.opcodes[loop.start : loop.stop]) for loop in function.loops}
        arithmetic = [loop for loop, counts in loops.items() if counts["FFMA"] >= enough]
        innermost += [
            loops[loop]
            for loop in arithmetic
            if not any(other != loop and other[0] in loop and other[-1] in loop for other in arithmetic)
        ]
    return max(innermost, key=lambda counts: counts["FFMA"], default=None)


def _local_memory(counts: dict[str, int], resources: list[Resources]) -> tuple[str, str]:
    stack = max((function["stack_bytes"] for function in resources), default=0)
    spilt = sum(function["spill_store_bytes"] for function in resources)
    if not (counts["LDL"] or counts["STL"] or stack or spilt):
        return "PASS", "uses no local memory"
    return "FAIL", f"uses local memory: {counts['LDL']} LDL, {counts['STL']} STL, {stack} B of stack, {spilt} B spilt"


def _widths(counts: dict[str, int], promised: bool) -> tuple[str, str]:
    widths = {access: sorted(by_width(counts, opcode)) for opcode, access in ACCESSES.items()}
    generic = counts["LD"] + counts["ST"]
    if not generic and all(found == [128] for found in widths.values()):
        return "PASS" if promised else "note", "global loads, global stores and shared loads are all 128-bit"
    parts = [f"{access} {'/'.join(map(str, found))}-bit" for access, found in widths.items() if found]
    parts += [f"{counts[name]} {name}" for name in ("LD", "ST", "LDGSTS", "TMA") if counts[name]]
    text = ", ".join(parts) or "no loads or stores"
    return ("FAIL", f"not all 128-bit: {text}") if promised else ("note", text)


def _loads_per_ffma(loop: dict[str, int], from_tiling: float | None) -> str:
    # Where a loop has both, the global loads only refill the tile that the FFMAs read.
    opcode = "LDS" if by_width(loop, "LDS") else "LDG"
    loads = by_width(loop, opcode)
    floats = sum(bits / 32 * times for bits, times in loads.items())
    tiling = "" if from_tiling is None else f"; its tiling gives {from_tiling:.3f}"
    evidence = f"{floats:g} floats in {sum(loads.values())} {opcode} for {loop['FFMA']} FFMA"
    return f"loads per FFMA: {floats / loop['FFMA']:.3f} in the main loop ({evidence}){tiling}"
