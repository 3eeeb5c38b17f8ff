"""What follows from a chip's compute capability. It needs no driver, so readers and reports use it too."""

Capability = tuple[int, int]

OLDEST_CAPABILITY = (8, 0)
# Orin, Thor (under its two numbers) and GB10 use the host's memory. ncu has no DRAM counters for them.
INTEGRATED = ((8, 7), (10, 1), (11, 0), (12, 1))
# Their tensor cores reach full speed only through tcgen05. Compute capability 12.x has mma.sync alone.
TCGEN05_MAJORS = (10, 11)


def arch_for(major: int, minor: int) -> str:
    # Hopper's wgmma exists only in the architecture-specific target.
    return f"sm_{major}{minor}" + ("a" if (major, minor) == (9, 0) else "")


def capability_of(arch: str) -> Capability:
    return divmod(int(arch.removeprefix("sm_").rstrip("af")), 10)


def runs_on(arch: str, chip: Capability) -> bool:
    """A target that ends in `a` is for that one chip. Others run on later chips of the same major version too."""
    target = capability_of(arch)
    return target == chip if arch.endswith("a") else target[0] == chip[0] and target <= chip


def tensor_roof_note(arch: str) -> str:
    """What a reader must know of the measured tensor roofs; empty where they are the chip's own."""
    if capability_of(arch)[0] not in TCGEN05_MAJORS:
        return ""
    return "The tensor roofs are those of mma.sync, far under what this chip reaches with tcgen05."
