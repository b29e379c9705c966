"""A run whose time is stepped: when its passes end, and the answer and the estimate that they give."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from pinnrun.arrays import Array
from pinnrun.control.actions import Stop
from pinnrun.control.answers import Assess
from pinnrun.control.stops import StopReason
from pinnrun.control.thresholds import THRESHOLDS
from pinnrun.control.verdict import Finding
from pinnrun.estimation.estimate import Answer, Estimate
from pinnrun.estimation.outputs import seen_errors
from pinnrun.loss.scales import Scales
from pinnrun.problem.model import Problem
from pinnrun.representation import fields
from pinnrun.residuals.engine import Engine
from pinnrun.stepping.form import form_of
from pinnrun.stepping.passes import MOST_NUMBERS, MOST_WINDOWS, End, Pair, Passes, PassesState

# Before this share of time the fields have hardly varied, so the error so far says little.
_TOO_EARLY = 0.05
# A sudden start is over after so many windows.
_STARTING_WINDOWS = 60
# An ODE that is stuck before this share of its time may only have a start that the stages cannot take.
_HARDLY_BEGUN = 1e-4
# What an initial condition of an algebraic field may be missed by, over that field's scale.
_MOST_MISSED = 1e-2


@dataclass(frozen=True)
class Outcome:
    """Of some windows. If they `failed`, the network is to go on."""

    row: Mapping[str, float] = field(default_factory=dict)
    words: str = ""
    stop: Stop | None = None
    failed: bool = False


def guesses(problem: Problem, scales: Scales) -> tuple[Array, Array]:
    """Each component's offset and scale."""
    names = fields.output_names(problem)[0]
    return np.array([scales.offsets[name] for name in names]), np.array([scales.scales[name] for name in names])


class Stepper:
    def __init__(
        self, engine: Engine, scales: Scales, tolerance: float, assess: Assess, state: PassesState | None = None
    ) -> None:
        self._engine, self._assess = engine, assess
        self.passes = Passes(form_of(engine.problem), tolerance, *guesses(engine.problem, scales), state)

    @property
    def share_covered(self) -> float:
        """Of this pass. It is zero while the windows may still be those of a sudden start."""
        passes = self.passes
        answer, check = (
            (each.time - passes.first) / (passes.last - passes.first) for each in (passes.answer, passes.check)
        )
        return (answer + check) / 2 if len(passes.check.record) > _STARTING_WINDOWS or check > _TOO_EARLY else 0.0

    def step(self) -> Outcome:
        passes = self.passes
        end, row = passes.advance(), {"time_reached": passes.time, "stepped_windows": len(passes.answer.record)}
        if passes.error > 0 and passes.time - passes.first > _TOO_EARLY * (passes.last - passes.first):
            row["estimated_error"] = passes.error
        return replace(Outcome() if end is None else self._after_pass(end), row=row)

    def reopened(self) -> Stop | None:
        """For a run that had ended, and has another tolerance now."""
        return self._after_pass(self.passes.advance() or End.LOST).stop

    def _after_pass(self, end: End) -> Outcome:
        passes = self.passes
        best, tolerance = passes.best(), passes.tolerance
        whole = best is not None and best.reach == passes.last
        if end in (End.STUCK, End.FULL) and not whole:
            begun = passes.time - passes.first > _HARDLY_BEGUN * (passes.last - passes.first)
            if end is End.STUCK and (passes.form.dimension or not begun):
                return Outcome(words=f"No window could be solved at t = {passes.time:.6g}.", failed=True)
            return Outcome(stop=Stop(StopReason.NO_WINDOW if end is End.STUCK else StopReason.FULL))
        if passes.misses_start(_MOST_MISSED):
            return Outcome(words="The windows do not meet an initial condition.", failed=True)
        error = outputs = math.inf
        if whole:
            error, outputs = max(best.error if best else 0, self._assess(self.answers()).error), 0.0
        if error <= THRESHOLDS.near_enough * tolerance:
            seen = seen_errors(self._engine, self.answers())
            outputs = max((each for each in seen if each < THRESHOLDS.zero_output), default=0.0)
        done = error <= THRESHOLDS.near_enough * tolerance and outputs <= tolerance and not passes.lax
        if done or end in (End.STUCK, End.FULL) or not passes.may_tighten():
            reason = StopReason.FULL if end is End.FULL or passes.cramped else StopReason.NO_GAIN
            return Outcome(stop=Stop(StopReason.REACHED if error <= tolerance else reason))
        words = f"The error grows to {passes.error:.1e}" + f" by t = {passes.time:.4g}" * (end is End.LOST)
        if whole and outputs > tolerance and error <= THRESHOLDS.near_enough * tolerance:
            words = f"An output's error is {outputs:.1e}"
        elif error <= THRESHOLDS.near_enough * tolerance:
            words = "A field varies far less than was foreseen"
        passes.tighten(THRESHOLDS.aim * tolerance * min(1.0, passes.error / max(outputs, error) if whole else 1.0))
        return Outcome(words=f"{words}. Going through time again, more strictly.")

    def answers(self) -> list[Answer]:
        pair = self.passes.best()
        return [] if pair is None else [self._answer(pair)]

    def latest(self) -> list[Answer]:
        """The answer of this pass, however far it is checked."""
        march = self.passes.answer
        return [Answer((self.passes.first, march.time), march.record.whole())] if len(march.record) else []

    def findings(self, reason: StopReason) -> Iterator[Finding]:
        """Why it ended short of the tolerance or of the end of time, if not for lack of seconds."""
        passes, best = self.passes, self.passes.best()
        remedy = f"tolerance={2 * best.error:.0e}" if best and best.reach == passes.last else ""
        if reason is StopReason.NO_WINDOW:
            text = (
                f"At t = {passes.time:.8g} the windows shrink to nothing. The solution may blow up there, or an "
                "algebraic equation may lose its root, or a switch may flip without end. End time before that, or "
                "smooth the switch with `tanh`."
            )
            yield Finding("stiff", text, "")
        elif reason is StopReason.FULL:
            text = (
                f"A better or longer answer would pass the limits: {passes.answer.plan.most:,} coefficients in space, "
                f"{MOST_WINDOWS:,} windows, or {MOST_NUMBERS:,} numbers in all. Shorten the time, or use a symmetry."
            )
            yield Finding("too_large", text, remedy)
        elif reason is StopReason.NO_GAIN and not remedy:
            text = (
                "Errors grow so much that even the strictest windows lose the solution, as in chaos. Nothing later can "
                "be predicted in float64, so end time there."
            )
            yield Finding("chaotic", text, "")
        elif reason is StopReason.NO_GAIN:
            yield Finding("unfinished", "Stricter windows no longer lower the error, which is still too large.", remedy)

    def _answer(self, pair: Pair) -> Answer:
        # A check solves the whole problem and not a linearised one, so it leaves no residual unexplained.
        problem = self._engine.problem
        term, point = problem.terms[0].name, tuple(problem.high.tolist())
        estimate = Estimate(pair.check, pair.margin, True, 0.0, 0.0, {}, term, point, (), "", False, checked=True)
        return Answer((self.passes.first, pair.reach), pair.answer, estimate, finished=True)
