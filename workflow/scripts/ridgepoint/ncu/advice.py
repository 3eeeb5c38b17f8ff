"""What the samples say in words, and one thing to try next."""

from ridgepoint.ncu.samples import Samples

SHOWN = 3
# A warp that issues, or could, is not stalled.
RUNNING = ("selected", "not_selected")
LEAST_SHARE = 0.01

# After "Warp Stall Reasons" in Nsight Compute's Profiling Guide.
STALLS = {
    "barrier": "other warps at a barrier",
    "branch_resolving": "a branch's target",
    "dispatch_stall": "the dispatcher",
    "drain": "its last stores",
    "gmma": "asynchronous tensor-core work",
    "imc_miss": "constant memory",
    "lg_throttle": "room in the global load and store queue",
    "long_scoreboard": "global memory or an mbarrier",
    "math_pipe_throttle": "a busy arithmetic pipe",
    "membar": "a memory fence",
    "mio_throttle": "room in the shared-memory queue",
    "no_instructions": "the instruction cache",
    "short_scoreboard": "shared memory or a special function",
    "sleeping": "the end of a sleep",
    "tex_throttle": "room in the texture queue",
    "wait": "an earlier instruction's result",
    "warpgroup_arrive": "asynchronous tensor-core work",
}

FOR_LIMIT = {
    "too few blocks": "Use smaller tiles, or split K among blocks, until every SM has work.",
    "another SM pipe": "Look in the inner loop for doubles, such as 0.5 for 0.5f, divisions and conversions.",
    "uncoalesced loads": "Let neighbouring threads read neighbouring addresses: threadIdx.x should run along a row.",
    "DRAM bandwidth": "Move fewer bytes: larger tiles if an operand is read more than once, else a narrower type.",
    "L2 bandwidth": "Use larger block tiles, so that each byte from L2 feeds more arithmetic.",
    "L1 traffic": "Stage tiles in shared memory, and reuse each loaded value for several outputs.",
    "bank conflicts": "Pad or swizzle the shared tile's rows, so that a warp's addresses fall in different banks.",
    "shared-memory traffic": "Give each thread more outputs in registers, so that each shared load feeds more FMAs.",
    "the tensor cores": "Shorten what lies outside the main loop: the passes before it, the epilogue, the last wave.",
    "the FMA pipe": "Little is left on this unit. To go much faster, use the tensor cores.",
    "instruction issue": "Unroll the inner loop and widen its loads, so that more of its instructions are arithmetic.",
    "low occupancy": "Fit another block on each SM, with fewer registers or less shared memory.",
    "latency": "Load the next tile while computing on this one.",
}
# When no part of the chip is busy, the commonest stall says more than the limit does.
WAITING = ("latency", "low occupancy")
FOR_STALL = {
    "barrier": "Do more work between barriers: deeper tiles, or two buffers and one barrier a step.",
    "long_scoreboard": "Start global loads earlier: fetch the next tile while computing on this one.",
    "lg_throttle": "Use fewer and wider global accesses, such as float4.",
    "mio_throttle": "Use fewer and wider shared-memory accesses, such as float4.",
    "short_scoreboard": "Load the next step's values from shared memory before this step's arithmetic.",
    "no_instructions": "Unroll less, so that the loop fits the instruction cache.",
    "wait": "Keep several independent sums in each thread, so that no instruction waits for the one before.",
}


def top_stalls(samples: Samples) -> dict[str, float]:
    """Each as a share of all samples."""
    total = sum(samples["states"].values())
    stalled = {state: count / total for state, count in samples["states"].items() if state not in RUNNING}
    return {state: share for state, share in list(stalled.items())[:SHOWN] if share >= LEAST_SHARE}


def stalls_in_words(samples: Samples) -> str:
    """`45% for global memory (long_scoreboard); 12% for …`"""
    return "; ".join(
        f"{share:.0%} for {STALLS.get(state, 'another reason')} ({state})"
        for state, share in top_stalls(samples).items()
    )


def lines_in_words(samples: Samples) -> list[str]:
    """`53% at naive.cu:12: sum += …`"""
    total = sum(samples["states"].values())
    return [
        ": ".join(filter(None, [f"{line['samples'] / total:.0%} at {line['file']}:{line['number']}", line["code"]]))
        for line in samples["lines"][:SHOWN]
        if line["samples"] >= LEAST_SHARE * total
    ]


def next_step(limit: str, samples: Samples) -> str:
    commonest = next(iter(top_stalls(samples)), "") if limit in WAITING else ""
    return FOR_STALL.get(commonest, FOR_LIMIT[limit])
