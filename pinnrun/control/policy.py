"""The one place that decides what a run does next. It is pure: numbers in, a new state and an action out."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

from pinnrun.control.actions import EstimateError, NextPass, NextWindow, Stop, Train
from pinnrun.control.rules import RULES, Decision, Rule
from pinnrun.control.situation import Situation, forecast_of, is_overdue, last_gain, share_of_tolerance
from pinnrun.control.state import Attempt, ErrorEstimate, FitStatus, RunState
from pinnrun.control.stops import StopReason
from pinnrun.control.thresholds import THRESHOLDS, Thresholds


def decide(
    state: RunState,
    fit: FitStatus,
    found: ErrorEstimate | None,
    limits: Thresholds = THRESHOLDS,
    rules: Sequence[Rule] = RULES,
) -> Decision:
    """After a validation, or after the estimate that is `found`."""
    if state.tolerance is None:
        return state, _on_a_budget(fit, limits)
    if found is None:
        if fit.steps <= fit.warmup or not (fit.trail or fit.spent):
            return state, Train()
        stalled = fit.spent or has_stalled(fit, limits)
        due = stalled or is_overdue(state, fit, limits) or _worth_estimating(state, fit, limits)
        state = replace(state, due=due, attempt=replace(state.attempt, stalled=stalled))
        return state, EstimateError() if due else Train()
    now = Situation.after(state, fit, found, limits)
    rule = next(each for each in rules if each.applies(now))
    state, action = rule.act(now)
    return state, replace(action, rule=rule.name)


def decide_after_pass(
    state: RunState, error: float, credible: bool, variations: Mapping[str, float], limits: Thresholds = THRESHOLDS
) -> Decision:
    """Given the error of all windows together. Later ones may have magnified the errors of earlier ones."""
    assert state.tolerance is not None
    if state.limit is StopReason.NOT_UNIQUE:
        return state, Stop(state.limit)
    near = credible and error <= limits.near_enough * state.tolerance
    paid = error < state.least / limits.progress
    if near or state.limit or not paid or state.passes + 1 == limits.most_passes:
        within = credible and error <= state.tolerance
        return state, Stop(StopReason.REACHED if within else state.limit or StopReason.NO_GAIN)
    factor = max(limits.most_tightening, min(limits.least_tightening, limits.aim * state.tolerance / (error or 1)))
    state = replace(
        state, passes=state.passes + 1, strictness=factor * state.strictness, least=error, floors=variations
    )
    words = f"The windows add up to an error of {error:.1e}. Going through them again."
    return in_new_window(state), NextPass(words=words)


def in_new_window(state: RunState) -> RunState:
    """The forecast stays, since a window is likely to behave as the last one did."""
    return replace(state, due=False, attempt=Attempt(), best=None, mends=0, restarts=0)


def with_tolerance(state: RunState, tolerance: float | None) -> RunState:
    """For a run that is resumed with another one. Its passes count afresh, and on a budget nothing is estimated."""
    state = replace(state, tolerance=tolerance, passes=0, least=math.inf)
    return state if tolerance else replace(state, due=False, attempt=replace(state.attempt, parent=math.inf, newton=0))


def reopened(state: RunState, windows: int) -> RunState:
    """For a run that had ended. A single window keeps its best answer."""
    return replace(in_new_window(state), best=state.best if windows == 1 else None, limit=None)


def has_stalled(fit: FitStatus, limits: Thresholds) -> bool:
    trail = [residual for step, residual in fit.trail if step > fit.warmup]
    # New points may free an optimizer that is stuck, so it gets two draws of them.
    if fit.stuck and (not fit.redraws or (len(trail) > 2 and trail[-1] >= trail[-3])):
        return True
    if not fit.arrived or not fit.traits.stalls or len(trail) <= limits.patience:
        return False
    back = max(limits.patience, int(len(trail) * limits.stall_share))
    return trail[-1 - back] < limits.least_gain * trail[-1]


def _on_a_budget(fit: FitStatus, limits: Thresholds) -> Train | NextWindow | Stop:
    stuck = fit.steps > fit.warmup and fit.stuck and has_stalled(fit, limits)
    if not (fit.spent or stuck):
        return Train()
    if fit.window + 1 < fit.windows:
        return NextWindow()
    return Stop(StopReason.TOOK_STEPS) if fit.spent else Stop(StopReason.STUCK, words=str(fit.stuck))


def _worth_estimating(state: RunState, fit: FitStatus, limits: Thresholds) -> bool:
    """An estimate costs as much as many steps, so it waits until it is likely to end them."""
    forecast, last = forecast_of(state, limits), state.attempt.estimated_at
    aim, foreseen = limits.aim * share_of_tolerance(state, fit), forecast.ratio * fit.residual
    if not fit.arrived:
        return False
    if forecast.measured and limits.doubt * foreseen < aim and fit.steps > last:
        return True
    rested = fit.steps - last >= max(limits.rest_validations * fit.check_every, int(last * limits.rest_share))
    # A correction and its estimate cost as much as two more validations, so training that is nearly there goes on.
    nearly_there = forecast.measured and limits.doubt * foreseen < aim * last_gain(fit) ** 2
    if not rested or nearly_there:
        return False
    if not fit.may.correct:
        return foreseen < aim
    routine = fit.steps - fit.warmup >= max(limits.first_estimate, limits.estimate_growth * last)
    return foreseen < aim * forecast.gain or routine
