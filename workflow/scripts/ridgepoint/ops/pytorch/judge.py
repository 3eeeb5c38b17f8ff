"""A candidate's accuracy on one case: in depth once, then quickly after every timed call."""

import copy
import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import torch

from ridgepoint.ops.call import Imprecise, Judgement, Rejected, Unclear
from ridgepoint.ops.pytorch.against_float64 import Comparisons, compare, is_within_rounding
from ridgepoint.ops.pytorch.against_reference import Standard, is_near, meets
from ridgepoint.ops.pytorch.claims import Claims
from ridgepoint.ops.pytorch.comparison import Comparison
from ridgepoint.ops.pytorch.deviation import Deviation
from ridgepoint.ops.pytorch.outputs import Outputs, require_same_form
from ridgepoint.ops.pytorch.reference import Reference
from ridgepoint.ops.pytorch.source import BadFile, cause
from ridgepoint.ops.pytorch.tensors import identical
from ridgepoint.ops.pytorch.tolerance import FEW_ELEMENTS, LONGEST_EARNED_LOOP, LONGEST_LOOP, Tolerance
from ridgepoint.ops.pytorch.variations import OWN, SIGNED, Variation

# On inputs of one sign an honest sum's errors add up, and TF32's cancel. Inputs of both signs tell them apart.
ONE_SIGN_SLACK = 8
NOISE = 2.0**-4
POOLED_DRAWS = 8

Run = Callable[[], Outputs]  # calls the candidate on the values last drawn


@dataclass(frozen=True)
class Verdict:
    judgement: Judgement
    standards: dict[int, Standard]


class Judge:
    """Raises Unclear if the reference can judge nothing."""

    def __init__(self, reference: Reference, terms: int) -> None:
        self._reference, self._all_terms, self._terms = reference, terms, min(terms, LONGEST_LOOP)
        if doubt := reference.doubt():
            raise Unclear(doubt)
        try:
            comparisons = self._compare(None, OWN, *self._draw(None, OWN))
        except (BadFile, Rejected):
            raise
        except Exception as error:
            raise Unclear(f"the reference does not run in float64 ({cause(error)})") from error
        if (noise := max((each.own.norm for each in comparisons.values()), default=0)) > NOISE:
            raise Unclear(f"the reference's own output is mostly rounding error: {noise:.2g} of it, against float64")
        self.own = self._verdict(comparisons, "")

    def examine(self, run: Run, claims: Claims) -> Verdict:
        try:
            return self._examine(run, claims)
        except Imprecise:
            if not self._errs_only_by_adding(run):
                raise
        lenient = copy.copy(self)
        lenient._terms = min(self._all_terms, LONGEST_EARNED_LOOP)
        return lenient._examine(run, claims)

    def _errs_only_by_adding(self, run: Run) -> bool:
        """A long sum's error goes when most of its terms are zero. Lost bits stay lost."""
        if self._all_terms <= LONGEST_LOOP or SIGNED not in self._reference.variations:
            return False
        try:
            self._on_both_signs(run, replace(SIGNED, kept=LONGEST_LOOP / 8 / self._all_terms), 0)
        except Rejected:
            return False
        return True

    def _examine(self, run: Run, claims: Claims) -> Verdict:
        declared, has_few_exponents = claims.error, claims.accuracy in ("fp16", "fp8")
        results, answers = self._draw(run, OWN)
        verdict = self.own
        if not all(map(identical, results, answers)):
            comparisons = self._compare(run, OWN, results, answers)
            slack = ONE_SIGN_SLACK if self._reference.inputs.one_signed and self._terms > 1 else 1
            verdict = self._verdict(comparisons, self._require(comparisons, declared, slack))
            del comparisons
        del results, answers
        for variation in (OWN, *self._reference.variations):
            try:
                if variation is OWN:
                    self._reference.inputs.draw()
                    self.confirm(run(), verdict)
                elif variation.signs and (note := self._on_both_signs(run, variation, declared)):
                    verdict = replace(verdict, judgement=replace(verdict.judgement, verdict="imprecise", note=note))
                elif not variation.signs and not has_few_exponents:
                    self._on_another_scale(run, variation, declared)
            except Rejected as rejection:
                where = variation.words or "on new values at the same addresses"
                raise type(rejection)(f"{where}, {rejection}") from rejection
        return verdict

    def confirm(self, results: Outputs, verdict: Verdict) -> None:
        answers = self._reference.answers()
        require_same_form(results, answers)
        if not meets(results, answers, verdict.standards):
            for number, comparison in compare(self._reference, results, answers).items():
                tolerance = self._tolerance(comparison).at_least(verdict.standards[number].tolerance.norm)
                if not tolerance.admits(comparison.found):
                    raise comparison.rejection(tolerance)

    def _on_both_signs(self, run: Run, variation: Variation, declared: float) -> str:
        results, answers = self._draw(run, variation)
        if is_near(results, answers, self._least):
            return ""
        return self._require(self._compare(run, variation, results, answers), declared)

    def _on_another_scale(self, run: Run, variation: Variation, declared: float) -> None:
        """Only for overflows and the like: a softmax of large inputs magnifies the least rounding, honest or not."""
        results, answers = self._draw(run, variation)
        if is_near(results, answers, lambda dtype: Tolerance(self._least(dtype).gross.norm, math.inf)):
            return
        for number, each in compare(self._reference, results, answers).items():
            if each.found.norm <= self._tolerance(each).at_least(declared).gross.norm or each.own.norm > NOISE:
                continue
            if not is_within_rounding(self._reference, answers, number, each, declared):
                raise each.first_bad(min(each.found.worst / 2, 1))

    def _draw(self, run: Run | None, variation: Variation) -> tuple[Outputs, Outputs]:
        """The candidate goes first, so that it finds no answer in freed memory."""
        self._reference.inputs.draw(variation)
        results = run() if run else None
        answers = self._reference.answers()
        if results is None:
            return answers, answers
        require_same_form(results, answers)
        return results, answers

    def _compare(self, run: Run | None, variation: Variation, results: Outputs, answers: Outputs) -> Comparisons:
        comparisons = compare(self._reference, results, answers)
        small = [number for number, each in comparisons.items() if each.shape.numel() < FEW_ELEMENTS]
        if small:
            for large in (each for number, each in comparisons.items() if number not in small):
                large.result, large.answer = large.result.clone(), large.answer.clone()  # a draw writes over them
            for _ in range(POOLED_DRAWS - 1):
                for number, more in compare(self._reference, *self._draw(run, variation)).items():
                    if number in small:
                        comparisons[number].extend(more)
        return comparisons

    def _least(self, dtype: torch.dtype) -> Tolerance:
        """What even an exact reference would allow."""
        return Tolerance.beside(Deviation(0, 0), dtype, self._terms)

    def _tolerance(self, comparison: Comparison) -> Tolerance:
        return Tolerance.beside(comparison.own, comparison.answer.dtype, self._terms)

    def _require(self, comparisons: Comparisons, declared: float, slack: int = 1) -> str:
        """Returns the bits that it keeps, in words, if only its declaration lets it pass."""
        note = ""
        for comparison in comparisons.values():
            tolerance = self._tolerance(comparison)
            if comparison.own.norm > NOISE or tolerance.at_least(slack * tolerance.norm).admits(comparison.found):
                continue
            if not tolerance.at_least(declared).admits(comparison.found):
                rejection = comparison.rejection(tolerance.at_least(declared))
                if declared and isinstance(rejection, Imprecise):
                    raise Imprecise(f"{rejection}; that is less accuracy than it declares")
                raise rejection
            note = comparison.precision()
        return note

    def _verdict(self, comparisons: Comparisons, note: str) -> Verdict:
        """Timed calls are held to what it has shown, so that it cannot be accurate only while it is examined."""
        standards = {
            number: Standard(self._tolerance(each).at_least(2 * each.found.norm), each.scale)
            for number, each in comparisons.items()
        }
        if not (worst := max(comparisons.values(), key=lambda each: each.found.norm, default=None)):
            return Verdict(Judgement(0.0), standards)
        found, limit = worst.found, self._tolerance(worst).worst
        return Verdict(Judgement(found.norm, found.worst, limit, "imprecise" if note else "", note), standards)
