"""A kernel's calls on one product."""

import math

import cupy

from ridgepoint.ops.call import Call, Declined, Judgement, Wrong
from ridgepoint.ops.sgemm.accuracy import LIMITS
from ridgepoint.ops.sgemm.candidates import Candidate
from ridgepoint.ops.sgemm.case import FLOAT_BYTES, Case
from ridgepoint.ops.sgemm.guards import Guarded
from ridgepoint.ops.sgemm.launches import bind
from ridgepoint.ops.sgemm.product import Product

# Over this many outputs and terms, a kernel's error in the norm is the same on any uniform inputs. If it grows, the
# kernel has taken more care over the call that it thought was checked.
STEADY_OUTPUTS, STEADY_TERMS = 1024, 64
ERROR_GROWTH, LEAST_ERROR = 2, 2.0**-23

_first_errors: dict[tuple[str, Case], float] = {}


class ProductOperands(Product):
    def bind(self, candidate: Candidate) -> Call:
        return ProductCall(self, candidate)


class ProductCall(Call):
    def __init__(self, product: Product, candidate: Candidate) -> None:
        self._product, self._values, self._c = product, product.first, product.arrays["C"].stack
        stacks = {name: array.stack for name, array in product.arrays.items()}
        self._bound = bind(product.library, candidate, product.case, stacks)
        floats = max(1, math.ceil(self._bound.workspace_bytes / FLOAT_BYTES))
        self._workspace = Guarded(cupy, "the workspace", (1, 1, floats))
        self.arithmetic, self._key = self._bound.arithmetic, (candidate.name, product.case)
        self.same_code_always = candidate.is_one_function

    def draw(self) -> None:
        self._values = self._product.drawn()

    def load(self) -> None:
        self._product.load(self._values)
        self._workspace.poison()

    def launch(self) -> None:
        try:
            self._bound.run(self._workspace.stack)
        except Declined as declined:
            if self._product.case.inputs:
                self._values = self._product.fresh()
                self.load()
                self._bound.run(self._workspace.stack)
                raise Wrong(f"declines these inputs ({declined}), but takes uniform ones of the same shape") from None
            raise

    def capture(self) -> None:
        self._product.result.reshape(self._c.shape)[...] = self._c

    def judge(self) -> Judgement:
        product, values, accuracy = self._product, self._values, self.arithmetic.accuracy
        product.check_bounds(values)
        self._workspace.check_guards()
        if values is product.first:
            judgement = values.judge(product.result, accuracy)
            _first_errors[self._key] = judgement.error
            return judgement
        error = product.screened(values, LIMITS[accuracy])
        judgement = values.judge(product.result, accuracy) if error is None else Judgement(error)
        first = max(_first_errors[self._key], LEAST_ERROR)
        steady = product.result.size >= STEADY_OUTPUTS and product.case.k >= STEADY_TERMS
        if steady and judgement.error > ERROR_GROWTH * first:
            raise Wrong(f"its error grew from {_first_errors[self._key]:.2g} to {judgement.error:.2g}")
        return judgement
