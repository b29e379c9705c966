"""A window just after an estimate: what the rules read."""

import math
from dataclasses import dataclass, replace

from pinnrun.control.best import measured, recorded
from pinnrun.control.state import Best, ErrorEstimate, FitStatus, Forecast, RunState
from pinnrun.control.thresholds import Thresholds

_TINY = 1e-300


def share_of_tolerance(state: RunState, fit: FitStatus) -> float:
    """Windows add their errors like a random walk."""
    assert state.tolerance is not None
    return state.tolerance * state.strictness / math.sqrt(fit.windows)


def aim_of(state: RunState, windows: int, limits: Thresholds) -> float:
    """The error that matters in one window. On a budget any error does."""
    return limits.aim * (state.tolerance or 0.0) * state.strictness / math.sqrt(windows)


def forecast_of(state: RunState, limits: Thresholds) -> Forecast:
    return state.forecast or Forecast(limits.first_ratio, limits.first_gain)


def last_gain(fit: FitStatus) -> float:
    """The factor by which the held-out residual fell between the last two validations."""
    trail = fit.trail[-2:]
    return trail[0][1] / max(trail[-1][1], _TINY) if trail else 1.0


def may_hand_over(state: RunState, fit: FitStatus) -> bool:
    """Before a stall: to patches if the problem is steady, and else to stepping."""
    return (fit.may.keep_patches and fit.may.steady and not state.patches_failed) or may_step(state, fit)


def may_step(state: RunState, fit: FitStatus) -> bool:
    return (fit.may.step or fit.may.shock) and not state.stepping_tried


def is_overdue(state: RunState, fit: FitStatus, limits: Thresholds) -> bool:
    """A network that has had its time may still try a correction that could get there."""
    best, reach = state.best, min(limits.lost, aim_of(state, fit.windows, limits) * limits.correction_gain**2)
    near = best is not None and best.credible and best.error < reach
    return fit.overdue and may_hand_over(state, fit) and not (near and fit.may.correct and not fit.has_candidate)


@dataclass(frozen=True)
class Situation:
    """`state` has taken the estimate in. `latest` is the answer that was estimated, and `best` may be another.

    `error` also covers constants, outputs and doubtful noise, once the fields are within the aim. `gained` is the
    factor by which the last correction lowered it.
    """

    state: RunState
    fit: FitStatus
    found: ErrorEstimate
    limits: Thresholds
    latest: Best
    best: Best
    allowed: float
    error: float
    gained: float

    @classmethod
    def after(cls, state: RunState, fit: FitStatus, found: ErrorEstimate, limits: Thresholds) -> "Situation":
        allowed, latest = _allowed(found, fit, share_of_tolerance(state, fit)), measured(state, found)
        error, aim = latest.error, limits.aim * allowed
        if error <= aim:
            error = max(error, _beyond_fields(found, limits))
        attempt, forecast = state.attempt, forecast_of(state, limits)
        gained = attempt.parent / max(error, _TINY)
        if not fit.has_candidate:
            attempt = replace(attempt, estimated_at=fit.steps, uncorrected=error)
            promised = (found.residual / max(found.unexplained, 1e-100)) ** 2 + 1
            gain = min(limits.most_gain, promised) if found.credible else forecast.gain
            forecast = Forecast(min(error, 1.0) / max(fit.residual, _TINY), gain, found.credible)
        elif error > aim:
            gain = attempt.uncorrected / min(error, attempt.parent)
            forecast = replace(forecast, gain=min(limits.most_gain, max(1.0, gain)))
        trapped = not found.credible and found.unexplained > limits.false_minimum * found.residual
        attempt = replace(attempt, stalled=attempt.stalled or trapped, parent=math.inf)
        state = replace(recorded(state, fit, found), attempt=attempt, forecast=forecast)
        state = replace(state, patches_failed=state.patches_failed or (found.checked and not found.thorough))
        assert state.best is not None
        return cls(state, fit, found, limits, latest, state.best, allowed, error, gained)

    @property
    def aim(self) -> float:
        return self.limits.aim * self.allowed

    @property
    def arrived(self) -> bool:
        """Whether the answer is within the aim by its own estimate, whatever an earlier one says."""
        return self.found.credible and max(self.found.error, _beyond_fields(self.found, self.limits)) <= self.aim

    @property
    def borne_out(self) -> bool:
        """Whether patches found it near enough to the aim, in a forward problem with one window."""
        found, near = self.found, self.error <= self.limits.aim_in_patches * self.allowed
        plain = found.in_patches and self.fit.windows == 1 and not found.calibrated
        return plain and near and _beyond_fields(found, self.limits) <= self.aim

    @property
    def stalled(self) -> bool:
        return self.state.attempt.stalled

    @property
    def solved(self) -> bool:
        """Whether the corrected answer all but meets the full problem, however far it lies from this one."""
        found = self.found
        return found.finite and found.converged and found.unexplained < self.limits.solved_share * found.residual

    @property
    def lost(self) -> bool:
        return not self.found.credible or self.found.error > self.limits.lost

    @property
    def fruitless(self) -> int:
        """The rounds in a row that have not paid, this one included."""
        attempt, progress = self.state.attempt, self.limits.progress
        paid = self.best.error < attempt.round_error / progress
        paid = paid or (not self.best.credible and self.fit.residual < attempt.round_residual / progress)
        return 0 if paid else attempt.fruitless + 1


def _allowed(found: ErrorEstimate, fit: FitStatus, share: float) -> float:
    """No field need be solved better than its noise. This is the largest error, once all are cut alike to that."""
    excess = max((error / max(share, noise) for error, noise in found.noises), default=0.0)
    # The best fit itself is at hand, and is worth one more estimate: it has the digits of a classical fit.
    awaited = found.converged and fit.may.correct and found.room and not found.corrected
    return found.error / excess if found.credible and excess and not awaited else share


def _beyond_fields(found: ErrorEstimate, limits: Thresholds) -> float:
    """Doubtful noise and the errors of constants and outputs, which are worth more steps but no larger network."""
    constants = [error for error, scatter in found.constants if error > limits.within_noise * scatter]
    outputs = [limits.aim * each for each in found.outputs if each < limits.zero_output]
    return max([*constants, *outputs, found.doubtful_noise])
