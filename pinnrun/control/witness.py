"""A second opinion on a network's answer to an ODE, which stepping gives in a fraction of a second.

An estimate is linearised about the answer. It is blind where the solution gets far smaller than the network's error
and grows again, as in a slow passage through an instability.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from pinnrun.control.answers import Assess
from pinnrun.control.stepper import Stepper
from pinnrun.control.stops import StopReason
from pinnrun.control.verdict import Finding
from pinnrun.estimation.estimate import Answer
from pinnrun.loss.scales import Scales
from pinnrun.representation.approximation import Approximation
from pinnrun.residuals.engine import Engine
from pinnrun.stepping.form import form_of
from pinnrun.stepping.serving import why_not_stepped

# It is stepped to this tolerance in at most so many steps, each of some windows.
_TOLERANCE, _MOST_STEPS = 1e-3, 25
# It refutes an answer that is this far from it, and so many times farther than that answer's estimate allows.
_LEAST_GAP, _BEYOND_ESTIMATE = 1e-3, 5.0


class Witness:
    def __init__(self, engine: Engine, scales: Scales, assess: Assess) -> None:
        self._engine, self._scales, self._assess = engine, scales, assess

    def objection(self, answers: Sequence[Answer]) -> Finding | None:
        estimates = [each.estimate for each in answers if each.estimate and each.approximation.windows is None]
        if not estimates or len(estimates) < len(answers) or self._solution is None:
            return None
        pairs = zip(answers, estimates, strict=True)
        gap = self._assess(
            [replace(a, estimate=replace(e, corrected=self._solution, margin=1.0)) for a, e in pairs]
        ).error
        if gap < max(_LEAST_GAP, _BEYOND_ESTIMATE * self._assess(answers).error):
            return None
        text = (
            "The residual is small, but stepping through time finds another solution. Errors may grow from where a "
            "field is too small for a network to follow."
        )
        return Finding("unconfirmed", text, "schedule=stepped")

    @cached_property
    def _solution(self) -> Approximation | None:
        problem = self._engine.problem
        # An algebraic equation may have several roots, all of them right.
        if problem.space.dimension or why_not_stepped(problem) or not form_of(problem).time_orders.all():
            return None
        stepper = Stepper(self._engine, self._scales, _TOLERANCE, self._assess)
        for _ in range(_MOST_STEPS):
            if (outcome := stepper.step()).failed or outcome.stop:
                best, reached = stepper.passes.best(), outcome.stop and outcome.stop.reason is StopReason.REACHED
                return best.check if best and reached else None
        return None
