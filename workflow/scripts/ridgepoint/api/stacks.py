"""A stack of products as launches of one kernel. Usually there is one; axes that no single stride spans are looped."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

from ridgepoint.api.matrix import ALIGNMENT, ITEM_BYTES, Form
from ridgepoint.build.launcher import BATCHES, Args, Declined, Launcher

SOMEWHERE = 1 << 20  # an aligned address, for plans, which read nothing


class Axis(NamedTuple):
    size: int
    a: int  # strides, in elements
    b: int
    c: int


class Launches:
    """Each of `a` and `b` is row-major or its transpose is, and `c` is row-major. Raises Declined.

    `run` takes the arguments of `Launcher.repeater`'s function.
    """

    def __init__(self, kernel: Launcher, options: Args, a: Form, b: Form, c: Form) -> None:
        self._kernel = kernel
        self._misalignments = (a.misalignment, b.misalignment, c.misalignment)
        args = Args.from_buffer_copy(options)
        args.m, args.n, args.k = *c.shape[-2:], a.shape[-1]
        args.trans_a, args.trans_b = not a.row_major, not b.row_major
        args.lda, args.ldb, args.ldc = ((x if x.row_major else x.transposed()).leading_dimension for x in (a, b, c))
        axes = _stack_axes(a, b, c)
        try:
            self._plan(*_stacked_as_rows(args, axes))
        except Declined:  # as k8 does a tall product
            self._plan(args, axes)

    def _plan(self, args: Args, axes: list[Axis]) -> None:
        self._loops = sorted(axes)
        if self._loops and self._kernel.features & BATCHES:
            args.batch, args.stride_a, args.stride_b, args.stride_c = self._loops.pop()
        self.workspace_bytes = 0
        for addresses in self._addresses(*self._misalignments, most=ALIGNMENT // ITEM_BYTES):
            args.a, args.b, args.c = (SOMEWHERE + address for address in addresses)
            self.workspace_bytes = max(self.workspace_bytes, self._kernel.plan(args).workspace_bytes)
        args.workspace_bytes = self.workspace_bytes
        self._launch = self._kernel.repeater(args)
        self.run = self._run_loops if self._loops else self._launch

    def _addresses(self, a: int, b: int, c: int, most: int | None = None) -> Iterator[tuple[int, int, int]]:
        for indices in itertools.product(*(range(axis.size)[:most] for axis in self._loops)):
            steps = [(ITEM_BYTES * index, axis) for index, axis in zip(indices, self._loops, strict=True)]
            yield (
                a + sum(step * axis.a for step, axis in steps),
                b + sum(step * axis.b for step, axis in steps),
                c + sum(step * axis.c for step, axis in steps),
            )

    def _run_loops(self, alpha: float, beta: float, a: int, b: int, c: int, *shared: int) -> None:
        for addresses in self._addresses(a, b, c):
            self._launch(alpha, beta, *addresses, *shared)


def _stack_axes(a: Form, b: Form, c: Form) -> list[Axis]:
    """From the finest in C to the coarsest, each merged with the one before where it continues its strides."""
    stack = c.shape[:-2]
    axes = map(Axis, stack, *(map(int, form.stack_strides(len(stack))) for form in (a, b, c)))
    merged: list[Axis] = []
    for axis in sorted((axis for axis in axes if axis.size > 1), key=lambda axis: axis.c):
        if merged and axis[1:] == tuple(merged[-1].size * stride for stride in merged[-1][1:]):
            merged[-1] = merged[-1]._replace(size=merged[-1].size * axis.size)
        else:
            merged.append(axis)
    return merged


def _stacked_as_rows(given: Args, axes: list[Axis]) -> tuple[Args, list[Axis]]:
    """Products that share B, and whose rows of A and C follow each other evenly, are one taller product."""
    args, others = Args.from_buffer_copy(given), []
    for axis in axes:
        lda, ldc = (axis.a, axis.c) if args.m == 1 else (args.lda, args.ldc)
        even = (axis.a, axis.c) == (args.m * lda, args.m * ldc) and lda >= args.k and ldc >= args.n
        if even and axis.b == 0 and not args.trans_a:
            args.m, args.lda, args.ldc = args.m * axis.size, lda, ldc
        else:
            others.append(axis)
    return args, others
