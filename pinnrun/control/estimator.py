"""Estimates and assessments of a march's answers: by the network's tangents, and checked in patches."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

from pinnrun.control.answers import Assess
from pinnrun.control.best import vouched_for
from pinnrun.control.checking import checked_in
from pinnrun.control.evidence import measured, with_tangents
from pinnrun.control.marching import TimeMarching
from pinnrun.control.state import ErrorEstimate
from pinnrun.control.thresholds import THRESHOLDS
from pinnrun.estimation.assessment import Assessment
from pinnrun.estimation.calibration import Calibration
from pinnrun.estimation.correction import Correction
from pinnrun.estimation.estimate import Answer, Estimate
from pinnrun.estimation.fitted_patches import FittingSolver
from pinnrun.estimation.in_patches import InPatches, is_dear
from pinnrun.estimation.solving import correct
from pinnrun.estimation.survey import Surveyor
from pinnrun.patches.solver import PatchSolver
from pinnrun.problem.structure import is_calibrated
from pinnrun.representation.approximation import Approximation
from pinnrun.residuals.engine import Engine


@dataclass(frozen=True, eq=False)
class Estimated:
    """An answer for the window in hand, without the error that it inherits, and any solve in its tangents.

    `doubt` is the error of any patches that checked it.
    """

    answer: Answer
    found: ErrorEstimate
    correction: Correction | None = None
    doubt: float = math.inf


class Estimator:
    """`in_patches` says whether patches can serve."""

    def __init__(self, precise: Engine, marching: TimeMarching, in_patches: bool) -> None:
        self._engine, self._marching, self._surveyor = precise, marching, Surveyor(precise)
        self._in_patches = in_patches

    def estimate(
        self, approximation: Approximation, best: Answer | None, floors: Mapping[str, float], aim: float
    ) -> Estimated:
        """Beside the `best` answer so far."""
        marching, correction = self._marching, None
        if approximation.cells is None:
            correction = self._solve(marching.span, approximation, marching.before)
            own, training = Estimate.of(correction), marching.trainer.summary()
        else:
            patches = self._patches(marching.span, _trained(marching.before), floors, aim)
            own, training = patches.higher(approximation), None
        answer = Answer(marching.span, approximation, own, own, training)
        if best is not None and isinstance(correction, Calibration) and correction.converged:
            answer = vouched_for(answer, best, partial(self.assess, floors=floors))
        found = ErrorEstimate(math.nan, False, own.residual, own.unexplained, undetermined=own.undetermined)
        found = measured(found, marching, answer, _rival(best), partial(self.assess, floors=floors))
        if correction is None:
            found = replace(found, checked=True, thorough=True, patched=True, corrected=True)
            return Estimated(answer, replace(found, dear=is_dear(self._engine.problem, approximation)))
        return Estimated(answer, with_tangents(marching, correction, answer, found), correction)

    def checked(self, first: Estimated, best: Answer | None, floors: Mapping[str, float], aim: float) -> Estimated:
        """With the estimate of patches in place of that of the tangents, where they settle."""
        marching, was = self._marching, first.found
        patches = self._patches(marching.span, _trained(marching.before), floors, aim)
        check = checked_in(patches, self.assess([first.answer], floors))
        answer = replace(first.answer, estimate=check.estimate, own=check.estimate)
        found = replace(was, checked=True, thorough=check.settled or check.confirmed)
        if check.settled or not check.estimate.explained:
            found = measured(found, marching, answer, _rival(best), partial(self.assess, floors=floors))
        if check.settled:
            blind = not was.credible or found.error > THRESHOLDS.blind * was.error
            found = replace(found, in_patches=not check.estimate.free_field, blind=blind)
            found = replace(found, undetermined=check.estimate.undetermined)
        return Estimated(answer, found, first.correction, check.doubt)

    def patched(
        self, start: Approximation, floors: Mapping[str, float], aim: float, error: float | None = None
    ) -> Approximation | None:
        """An answer in patches for the window in hand, or None if they find none. A bare network is only a start.

        Patches that have been estimated come with their `error`.
        """
        marching, alone = self._marching, start.cells is None or not start.has_networks
        # A fit's ± needs the fields' response to its constants, which patches resolve only if they hold all the field.
        alone = alone or is_calibrated(self._engine.problem)
        return self._patches(marching.span, _trained(marching.before), floors, aim).solve(start, alone, error)

    def inheriting(self, estimated: Estimated, before: Answer | None, aim: float) -> Answer:
        """With the error of the window before carried through the solve."""
        answer = estimated.answer
        if before is None:
            return answer
        assert before.estimate is not None
        if estimated.correction is not None:
            return replace(answer, estimate=Estimate.of(estimated.correction, before.estimate))
        patches = self._patches(answer.span, before.estimate.corrected, {}, aim)
        return replace(answer, estimate=patches.higher(answer.approximation))

    def complete(self, answers: list[Answer], aim: float, checking: bool = True) -> None:
        """Estimate those that were trained on a budget, or stored in format 1, and check each in patches.

        A cancellation keeps what is done.
        """
        for index, each in enumerate(answers):
            before = answers[index - 1] if index else None
            if each.estimate is None:
                correction = self._solve(each.span, each.approximation, before)
                answers[index] = replace(each, estimate=Estimate.of(correction, before.estimate if before else None))
                del correction
            if checking:
                answers[index] = self.confirmed(answers[index], before, aim)

    def confirmed(self, answer: Answer, before: Answer | None, aim: float) -> Answer:
        """With its whole error checked in patches, if that is still to do."""
        if not self._in_patches or answer.estimate is None or answer.estimate.checked:
            return answer
        better = None if before is None or before.estimate is None else before.estimate.corrected
        check = checked_in(self._patches(answer.span, better, {}, aim), self.assess([answer]))
        return replace(answer, estimate=check.estimate)

    def assess(self, answers: Sequence[Answer], floors: Mapping[str, float] | None = None) -> Assessment:
        return Assessment.of(self._surveyor, answers, self._marching.scales, floors, self._marching.windows)

    def assess_beside(self, others: Sequence[Answer]) -> Assess:
        """Measures any stretch of time against at least the fields' variation over these others."""

        @cache
        def floors() -> Mapping[str, float]:
            known = [each for each in others if each.estimate]
            return self.assess(known).variations if known else {}

        return lambda answers: self.assess(answers, floors())

    def _patches(
        self, span: tuple[float, float], before: Approximation | None, floors: Mapping[str, float], aim: float
    ) -> InPatches:
        fitting = partial(FittingSolver, self._marching.settings, self._marching.scales)
        solver = fitting if is_calibrated(self._engine.problem) else PatchSolver
        return InPatches(self._engine, span, before, partial(self.assess, floors=floors), aim, solver)

    def _solve(self, span: tuple[float, float], approximation: Approximation, before: Answer | None) -> Correction:
        marching = self._marching
        return correct(self._engine, marching.settings, marching.scales, span, approximation, _trained(before))


def _trained(answer: Answer | None) -> Approximation | None:
    return None if answer is None else answer.approximation


def _rival(best: Answer | None) -> Answer | None:
    return None if best is None or best.own is None else replace(best, estimate=best.own)
