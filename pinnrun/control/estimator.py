"""Estimates and assessments of a march's answers: by the network's tangents, and checked in patches."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

from pinnrun.control.answers import Assess
from pinnrun.control.evidence import of_answer, with_tangents
from pinnrun.control.marching import TimeMarching
from pinnrun.control.state import ErrorEstimate
from pinnrun.control.thresholds import THRESHOLDS
from pinnrun.estimation.assessment import Assessment
from pinnrun.estimation.correction import Correction, correct
from pinnrun.estimation.estimate import Answer, Estimate
from pinnrun.estimation.in_patches import MOST_UNEXPLAINED, Check, InPatches, estimate_of
from pinnrun.estimation.survey import Surveyor
from pinnrun.representation.approximation import Approximation
from pinnrun.residuals.engine import Engine


@dataclass(frozen=True, eq=False)
class Estimated:
    """An answer for the window in hand, without the error that it inherits, and the solves that found its error."""

    answer: Answer
    found: ErrorEstimate
    correction: Correction | None = None
    check: Check | None = None


class Estimator:
    """`in_patches` says whether patches can serve."""

    def __init__(self, precise: Engine, marching: TimeMarching, in_patches: bool) -> None:
        self._engine, self._marching, self._surveyor = precise, marching, Surveyor(precise)
        self._in_patches = in_patches

    def estimate(
        self, approximation: Approximation, best: Answer | None, floors: Mapping[str, float], aim: float
    ) -> Estimated:
        """Beside the `best` answer so far."""
        marching, assess = self._marching, partial(self.assess, floors=floors)
        answer = Answer(marching.span, approximation, training=marching.trainer.summary())
        if approximation.cells is not None:
            own = self._patches(marching.span, _trained(marching.before), floors, aim).higher(approximation)
            answer = replace(answer, estimate=own, own=own, training=None)
            found = of_answer(marching, answer, _rival(best), assess)
            return Estimated(answer, replace(found, checked=True, thorough=True, patched=True))
        correction = self._solve(marching.span, approximation, marching.before)
        own = Estimate.of(correction)
        answer = replace(answer, estimate=own, own=own)
        found = with_tangents(marching, correction, answer, of_answer(marching, answer, _rival(best), assess))
        return Estimated(answer, found, correction)

    def checked(self, first: Estimated, best: Answer | None, floors: Mapping[str, float], aim: float) -> Estimated:
        """With the estimate of patches in place of that of the tangents, where they settle."""
        marching, assess, was = self._marching, partial(self.assess, floors=floors), first.found
        own, check = self._check(first.answer, _trained(marching.before), floors, aim)
        answer = replace(first.answer, estimate=own, own=own)
        if check is None or not check.of_use:
            confirmed = check is not None and check.error <= aim
            return replace(first, answer=answer, found=replace(was, checked=True, thorough=confirmed))
        now = of_answer(marching, answer, _rival(best), assess)
        measured = (
            "error",
            "credible",
            "constants",
            "outputs",
            "best_error",
            "error_by_best",
            "loss",
            "variations",
            "sizes",
        )
        blind = not was.credible or now.error > THRESHOLDS.blind * was.error
        found = replace(was, **{key: getattr(now, key) for key in measured}, checked=True, thorough=True)
        return Estimated(answer, replace(found, in_patches=not own.free_field, blind=blind), first.correction, check)

    def patched(
        self, start: Approximation, floors: Mapping[str, float], aim: float, finer: bool = False
    ) -> Approximation | None:
        """An answer in patches for the window in hand, or None if they find none. A bare network is only a start."""
        marching, alone = self._marching, start.cells is None or not start.has_networks
        return self._patches(marching.span, _trained(marching.before), floors, aim).solve(start, alone, finer)

    def inheriting(self, estimated: Estimated, before: Answer | None, aim: float) -> Answer:
        """With the error of the window before carried through the solve."""
        answer = estimated.answer
        if before is None:
            return answer
        assert before.estimate is not None and answer.own is not None
        if estimated.correction is not None:
            return replace(answer, estimate=Estimate.of(estimated.correction.inheriting(before.estimate.corrected)))
        patches = self._patches(answer.span, before.estimate.corrected, {}, aim)
        return replace(answer, estimate=patches.higher(answer.approximation, answer.own.corrected))

    def complete(self, answers: list[Answer], aim: float, checking: bool = True) -> None:
        """Estimate those that were trained on a budget, or stored in format 1, and check each in patches.

        A cancellation keeps what is done.
        """
        for index, each in enumerate(answers):
            before = answers[index - 1] if index else None
            if each.estimate is None:
                correction = self._solve(each.span, each.approximation, before)
                if before is not None and before.estimate is not None:
                    correction = correction.inheriting(before.estimate.corrected)
                answers[index] = replace(each, estimate=Estimate.of(correction))
                del correction
            if checking:
                answers[index] = self.confirmed(answers[index], before, aim)

    def confirmed(self, answer: Answer, before: Answer | None, aim: float) -> Answer:
        """With its whole error checked in patches, if that is still to do."""
        if not self._in_patches or answer.estimate is None or answer.estimate.checked:
            return answer
        better = None if before is None or before.estimate is None else before.estimate.corrected
        return replace(answer, estimate=self._check(answer, better, {}, aim)[0])

    def assess(self, answers: Sequence[Answer], floors: Mapping[str, float] | None = None) -> Assessment:
        return Assessment.of(self._surveyor, answers, self._marching.scales, floors)

    def assess_beside(self, others: Sequence[Answer]) -> Assess:
        """Measures any stretch of time against at least the fields' variation over these others."""

        @cache
        def floors() -> Mapping[str, float]:
            known = [each for each in others if each.estimate]
            return self.assess(known).variations if known else {}

        return lambda answers: self.assess(answers, floors())

    def _check(
        self, answer: Answer, before: Approximation | None, floors: Mapping[str, float], aim: float
    ) -> tuple[Estimate, Check | None]:
        tangents, first = answer.estimate, self.assess([answer], floors)
        assert tangents is not None
        # Polynomials would spend themselves on undoing a lost network, or the features of a corner in space.
        corners = answer.approximation.model.subnetworks[0].inputs.corners
        alone = not first.credible or first.error > THRESHOLDS.lost or any(not each.diffusivity for each in corners)
        expected = first.error if first.credible else math.inf
        check = self._patches(answer.span, before, floors, aim).check(answer.approximation, expected, alone)
        if check is None or not check.of_use:
            return replace(tangents, checked=True), check
        found = estimate_of(check.solved, 1 + check.doubt / max(check.error, 1e-300) / 2)
        # What is known of the residual, and of what is free, holds whichever basis found the error.
        kept = replace(tangents, corrected=found.corrected, margin=found.margin, explained=True, checked=True)
        kept = replace(
            kept, unexplained=tangents.residual * min(check.doubt / max(check.error, 1e-300), MOST_UNEXPLAINED)
        )
        return replace(kept, free_field=tangents.free_field or found.free_field, imbalance=found.imbalance), check

    def _patches(
        self, span: tuple[float, float], before: Approximation | None, floors: Mapping[str, float], aim: float
    ) -> InPatches:
        return InPatches(self._engine, span, before, partial(self.assess, floors=floors), aim)

    def _solve(self, span: tuple[float, float], approximation: Approximation, before: Answer | None) -> Correction:
        marching = self._marching
        data = marching.trainer.data if span == marching.span else None
        return correct(self._engine, marching.settings, marching.scales, span, approximation, _trained(before), data)


def _trained(answer: Answer | None) -> Approximation | None:
    return None if answer is None else answer.approximation


def _rival(best: Answer | None) -> Answer | None:
    return None if best is None or best.own is None else replace(best, estimate=best.own)
