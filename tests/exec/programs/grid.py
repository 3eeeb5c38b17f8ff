"""A BLAS-style grid through every entry point, under `exec --force`: ours against cuBLAS's and against float64.

    grid.py LIBCUBLAS CALLS_PER_ENTRY SIZE...

The last line of its output is the number of calls that had something to multiply.
"""

import itertools
import random
import sys
from dataclasses import replace

import numpy as np
from blas import BIAS, ENTRIES, LT, Blas, Call, random_operands

NOT_SUPPORTED = 15
SCALARS = list(itertools.product([1.0, 0.0, -0.7], [0.0, 1.0, 1.3]))
TRANSPOSES = list(itertools.product(range(3), repeat=2))


def valid_calls(entry, count, sizes, choose):
    """81 of them hold every pair of transposes with every alpha and beta."""
    for index in range(count):
        (ta, tb), (alpha, beta) = TRANSPOSES[index % 9], SCALARS[(index + index // 9) % 9]
        m, n, k = choose.choices(sizes, k=3)
        call = Call(entry, m, n, k, ta, tb, alpha, beta, pads=tuple(choose.choices([0, 0, 1, 4], k=3)))
        if "Batched" in entry or entry == LT:
            call.batch, call.shared = choose.choice([0, 1, 2, 3, 3]), choose.choice(["", "", "a", "b"])
        if entry == LT:
            call.batch, call.separate = max(1, call.batch), choose.random() < 0.5
            call.by_rows = choose.choice(["", "", "", "", "abc", "a", "b", "c", "bc"])
            call.epilogue = choose.choice([1, 1 if "c" in call.by_rows else BIAS])
        yield call


def invalid_calls(entry):
    changes = [{"ta": 7}, {"tb": 7}, {"null_handle": True}]
    changes += [{"m": -1}, {"n": -1}, {"k": -1}] * (entry != LT)  # its sizes are unsigned, and 2⁶⁴ − 1 crashes it
    changes += [{"pads": pads} for pads in ((-1, 0, 0), (0, -1, 0), (0, 0, -1))]
    changes += [{"batch": -1}] * ("Batched" in entry)
    changes += [{"attributes": {8: 4096}}] * (entry == LT)  # a bias, but not its epilogue
    return [replace(Call(entry), **change) for change in changes]


def compare(blas, call, rng):
    a, b, c, bias = operands = random_operands(call, rng)
    wide_a, wide_b, wide_c = (call.view(name, x).astype(float) for name, x in zip("abc", (a, b, c), strict=True))
    bias = bias[: call.m, None] * (call.epilogue == BIAS)
    exact = call.alpha * wide_a @ wide_b + call.beta * wide_c + bias
    limit = 2e-6 * (abs(call.alpha) * abs(wide_a) @ abs(wide_b) + abs(call.beta * wide_c) + abs(bias))
    if call.beta == 0:
        c[:] = np.nan
    status, ours = blas.run(call, operands)
    real_status, theirs = blas.run(call, operands, blas.real)
    if status or not (call.alpha and wide_a.size and wide_b.size):
        assert status == real_status and np.array_equal(ours, theirs, equal_nan=True), (call, status, real_status)
        assert not status or not (call.alpha and wide_a.size and wide_b.size), (call, status)
        return False
    assert (abs(call.view("c", ours) - exact) <= limit).all(), call
    assert real_status in (0, NOT_SUPPORTED), (call, real_status)  # cuBLASLt lacks some mixes of orders
    assert real_status or (abs(call.view("c", ours) - call.view("c", theirs)) <= 2 * limit).all(), call
    call.view("c", ours)[:] = call.view("c", c)
    assert np.array_equal(ours, c, equal_nan=True), f"{call} wrote outside C"
    return True


def refused_alike(blas, call, rng):
    operands = random_operands(call, rng)
    (status, ours), (real_status, _) = blas.run(call, operands), blas.run(call, operands, blas.real)
    assert status == real_status, (call, status, real_status)
    assert not status or np.array_equal(ours, operands[2]), call
    return False


def main(library, count, *sizes):
    blas, rng, choose, products, faults = Blas(library), np.random.default_rng(0), random.Random(0), 0, 0
    for entry in ENTRIES:
        valid = valid_calls(entry, int(count) * (3 if entry == LT else 1), [*map(int, sizes)], choose)
        for judge, calls in ((compare, valid), (refused_alike, invalid_calls(entry))):
            for call in calls:
                try:
                    products += judge(blas, call, rng)
                except AssertionError as fault:
                    faults += 1
                    print(fault, file=sys.stderr, flush=True)
    print(f"\n{products}")
    sys.exit(f"{faults} calls disagree" if faults else 0)


main(*sys.argv[1:])
