"""Every rule of the policy, on hand-made numbers. Nothing is trained here."""

import math
from dataclasses import replace

import pytest

from pinnrun.control.actions import (
    CheckInPatches,
    EndPass,
    EstimateError,
    KeepCorrection,
    KeepPatches,
    NextPass,
    NextWindow,
    Refine,
    Restart,
    Split,
    StepTime,
    Stop,
    Train,
    TryStarts,
)
from pinnrun.control.best import Contender, leader, may_have_overtaken
from pinnrun.control.policy import decide, decide_after_pass, has_stalled, reopened, with_tolerance
from pinnrun.control.rules import RULES
from pinnrun.control.state import Attempt, Best, ErrorEstimate, FieldSize, FitStatus, Forecast, Freedom, RunState
from pinnrun.control.stops import StopReason
from pinnrun.control.thresholds import THRESHOLDS
from pinnrun.representation.inputs import Corner
from pinnrun.representation.model import Subnetwork
from pinnrun.representation.smoothness import Smoothness
from pinnrun.representation.splines import Axis, Splines
from pinnrun.training.plan import Plan
from pinnrun.training.traits import Traits

PLAN = Plan(width=10, waves=(0, 0))
FREE = Freedom(correct=True, split=True, weight_times=True, add_waves=True, add_points=True, widen=True)
CORNER = Corner((0, 1), (0.0, 0.0), 1.0)
FUNCTION = Subnetwork.of_splines(1, (0,), Splines((Axis(0, 1, 8),), Smoothness(1, (0.3,), 2.5)))
NOISY = {"calibrated": True, "noises": ((0.01, 0.01),)}
FRESH = RunState(tolerance=3e-3)
STALLED = replace(FRESH, attempt=Attempt(stalled=True))


def fit(*residuals, **changes):
    """After a validation every ten steps, with these residuals."""
    residuals = residuals or (1.0, 0.9, 0.8, 0.7, 0.6)
    trail = tuple((10 * index + 10, each) for index, each in enumerate(residuals))
    status = FitStatus(trail[-1][0], PLAN, 300, trail, residuals[-1], traits=Traits(linearises=True))
    return replace(status, **changes)


def may(**allowed):
    return fit(may=Freedom(**allowed))


def found(error=0.01, **changes):
    return replace(ErrorEstimate(error, credible=error < 0.25, residual=1.0, unexplained=0.2), **changes)


def size(ratio, error=0.01):
    return (FieldSize("u", 0.0, ratio, ratio, error),)


def after_rounds(fruitless, round_error=0.01, **changes):
    return replace(FRESH, attempt=Attempt(stalled=True, fruitless=fruitless, round_error=round_error, **changes))


TRAPPED = found(5.0, converged=False)
SPENT = after_rounds(1)
ADAM = fit(traits=Traits(stalls=False), may=FREE)
PATCHES = Freedom(check=True, keep_patches=True)
BY_PATCHES = {"checked": True, "thorough": True, "in_patches": True}
PATCHED = {"checked": True, "thorough": True, "patched": True}

# For each rule: a case and its action, then the nearest cases in which it must not act.
CASES = {
    "check_fit": [
        (FRESH, may(check=True, try_starts=True), found(**NOISY, misses=True, misfit=0.1), CheckInPatches()),
        (FRESH, may(check=True, try_starts=True), found(**NOISY, misses=True, misfit=0.1, checked=True)),
        (FRESH, may(check=True, try_starts=True), found(**NOISY)),
        (FRESH, may(check=True, steady=True), found()),
        (FRESH, may(try_starts=True), found(**NOISY, misses=True, misfit=0.1)),
    ],
    "other_starts": [
        (FRESH, may(try_starts=True), found(9e-4, misses=True, misfit=0.05), TryStarts()),
        (FRESH, fit(), found(9e-4, misses=True, misfit=0.05)),
        (FRESH, may(try_starts=True), found(9e-4, misfit=0.5)),
        (FRESH, may(try_starts=True), found(9e-4, misses=True, misfit=0.005)),
        (FRESH, may(try_starts=True), found(0.5, misses=True, misfit=0.05)),
        (replace(FRESH, starts=THRESHOLDS.most_starts), may(try_starts=True), found(0.5, misses=True, misfit=1.0)),
    ],
    "not_unique": [
        (FRESH, fit(), found(undetermined=True), Stop(StopReason.NOT_UNIQUE)),
        (FRESH, fit(steps=30), found(undetermined=True)),
    ],
    "step": [
        (FRESH, may(step=True), found(0.5), StepTime()),
        (FRESH, fit(), found(0.5)),
        (FRESH, may(step=True), found(0.02)),
        (FRESH, fit(1.0, 0.1, may=Freedom(step=True)), found(0.5)),
        (replace(FRESH, stepping_tried=True), may(step=True), found(0.5)),
    ],
    "check": [
        (FRESH, may(check=True), found(9e-4), CheckInPatches()),
        (FRESH, fit(), found(9e-4)),
        (FRESH, may(check=True), found(9e-4, checked=True)),
        (FRESH, may(check=True), found(1.1e-3)),
        (FRESH, may(check=True), found(9e-4, outputs=(4e-3,))),
        (FRESH, may(check=True, small_features=True), found()),
        (FRESH, fit(may=PATCHES, windows=4), found(1e-4)),
    ],
    "accept": [
        (FRESH, fit(), found(9e-4), Stop(StopReason.REACHED)),
        (FRESH, fit(), found(1.1e-3)),
        (FRESH, fit(), found(9e-4, credible=False)),
        (FRESH, fit(windows=4), found(6e-4)),
        (FRESH, fit(), found(9e-4, constants=((2e-3, 0.0),))),
        (FRESH, fit(), found(9e-4, outputs=(4e-3,))),
    ],
    "step_for_patches": [
        (FRESH, fit(may=replace(PATCHES, step=True)), found(**BY_PATCHES, blind=True), StepTime()),
        (FRESH, fit(may=replace(PATCHES, step=True)), found(**BY_PATCHES)),
        (FRESH, fit(may=PATCHES), found(**BY_PATCHES, blind=True)),
    ],
    "keep_patches": [
        (FRESH, fit(may=PATCHES), found(**BY_PATCHES, blind=True), KeepPatches(1e-3)),
        (FRESH, fit(may=PATCHES), found(**BY_PATCHES)),
        (FRESH, may(check=True), found(**BY_PATCHES, blind=True)),
        (STALLED, fit(may=PATCHES), found(checked=True)),
    ],
    "patches_spent": [
        (FRESH, fit(may=PATCHES), found(**PATCHED, room=False), Stop(StopReason.NO_GAIN)),
        (FRESH, fit(may=PATCHES), found(**PATCHED)),
        (FRESH, fit(may=PATCHES), found(0.5, **PATCHED, room=False)),
    ],
    "rescale": [
        (FRESH, fit(), found(sizes=size(6)), Refine(PLAN, sizes=size(6))),
        (FRESH, fit(), found(sizes=size(4))),
        (FRESH, fit(), found(sizes=size(1e-6))),
        (FRESH, fit(), found(sizes=size(0.01, error=0.6))),
        (FRESH, fit(windows=2), found(sizes=size(0.01))),
        (FRESH, fit(), found(3.0, sizes=size(6))),
        (replace(FRESH, mends=4), fit(), found(sizes=size(6))),
    ],
    "weight_early_times": [
        (FRESH, may(weight_times=True), found(time_weights=(9.0, 1.0)), Refine(PLAN, time_weights=(9.0, 1.0))),
        (FRESH, fit(), found(time_weights=(9.0, 1.0))),
        (replace(FRESH, attempt=Attempt(newton=3)), may(weight_times=True), found(time_weights=(9.0, 1.0))),
    ],
    "usual_width": [
        (FRESH, fit(usual_width=14, may=FREE), found(corners=(CORNER,)), Refine(replace(PLAN, width=14))),
        (FRESH, fit(usual_width=14, may=FREE), found()),
        (FRESH, fit(usual_width=10, may=FREE), found(corners=(CORNER,))),
        (FRESH, fit(usual_width=14), found(corners=(CORNER,))),
    ],
    "corner_features": [
        (FRESH, fit(), found(corners=(CORNER,)), Refine(PLAN, corners=(CORNER,))),
        (FRESH, fit(), found(corners=(CORNER,), residual=0.5, unexplained=1e-3)),
        (RunState(1e-8), fit(), found(1e-6, corners=(CORNER,), corrected=True)),
        # What is left is the damping's doing, or is little beside the network's own residual.
        (RunState(1e-8), fit(), found(2e-4, corners=(CORNER,), residual=1e-4, unexplained=1e-6)),
        (RunState(1e-8), fit(), found(5e-5, corners=(CORNER,), residual=5e-5, unexplained=2e-5, corrected=True)),
    ],
    "correct": [
        (FRESH, may(correct=True), found(0.01), KeepCorrection(pytest.approx(0.1 / 3))),
        (FRESH, fit(), found(0.01)),
        (FRESH, may(correct=True), found(0.01, room=False)),
        # Too far from linear, and not solved.
        (FRESH, may(correct=True), found(0.1)),
        # Solved, but only sparse observations would hold it.
        (FRESH, may(correct=True), found(0.1, unexplained=0.01, calibrated=True, converged=False)),
        # A calibration waits for a basis that leaves less than the noise.
        (FRESH, may(correct=True), found(0.01, unexplained=5e-3, **NOISY)),
        # The next few steps will do.
        (FRESH, fit(1.0, 0.1, may=Freedom(correct=True)), found(2e-3)),
        # The last correction gained little.
        (replace(FRESH, attempt=Attempt(parent=0.012)), replace(may(correct=True), has_candidate=True), found(0.01)),
        # Corrections cannot gain so much.
        (RunState(3e-6), may(correct=True), found(0.01)),
    ],
    "take_up_priors": [
        (FRESH, fit(), found(0.01, functions=(FUNCTION,)), Refine(fit().plan, functions=(FUNCTION,))),
        (FRESH, fit(), found(0.01)),
        (replace(FRESH, mends=4), fit(), found(0.01, functions=(FUNCTION,))),
    ],
    "train_on": [
        (FRESH, fit(), found(), Train()),
        (STALLED, fit(), found()),
        (FRESH, fit(), found(0.5, unexplained=0.99)),
    ],
    "step_at_stall": [
        (STALLED, may(shock=True), found(), StepTime()),
        (STALLED, may(step=True), found(1.7e-3)),
        (STALLED, fit(), found()),
    ],
    "check_stall": [
        (STALLED, fit(may=PATCHES), found(), CheckInPatches()),
        (STALLED, fit(may=PATCHES), found(checked=True)),
        (STALLED, may(check=True), found()),
    ],
    "settle": [(STALLED, fit(), found(1.7e-3), Stop(StopReason.REACHED)), (STALLED, fit(), found(1.9e-3))],
    "split_at_layer": [
        (STALLED, may(split=True), found(initial_share=0.6), Split(1 / 8)),
        (STALLED, may(split=True), found(initial_share=0.4)),
        (STALLED, fit(), found(initial_share=0.6)),
    ],
    "add_points": [
        (STALLED, replace(may(add_points=True), overfit=11), found(), Refine(replace(PLAN, surplus=2))),
        (STALLED, replace(may(add_points=True), overfit=9), found()),
        (STALLED, fit(overfit=11), found()),
        (STALLED, replace(may(add_points=True), overfit=11, arrived=False), found()),
        (STALLED, replace(may(add_points=True), overfit=11, plan=replace(PLAN, surplus=8)), found()),
    ],
    "split": [
        (STALLED, may(split=True), found(0.04), Split()),
        (STALLED, may(split=True), found(0.02)),
        (STALLED, fit(), found(0.04)),
    ],
    "add_waves": [
        (STALLED, may(add_waves=True), found(0.5, waves={1: 8}), Refine(replace(PLAN, waves=(0, 10)))),
        (STALLED, may(add_waves=True), found(0.02, waves={1: 8})),
        (STALLED, fit(), found(0.5, waves={1: 8})),
        (STALLED, replace(may(add_waves=True), plan=replace(PLAN, waves=(0, 12))), found(0.5, waves={1: 8})),
    ],
    "restart": [
        (STALLED, fit(), TRAPPED, Restart(8.0)),
        (STALLED, fit(), found(5.0)),
        (STALLED, ADAM, replace(TRAPPED, error=0.02, credible=True)),
        (STALLED, fit(traits=Traits()), TRAPPED),
        (replace(STALLED, restarts=3), fit(), TRAPPED),
    ],
    "widen": [
        (STALLED, may(widen=True), found(), Refine(replace(PLAN, width=13))),
        (STALLED, replace(may(widen=True), weights=3000), found()),
        (STALLED, replace(ADAM, may=Freedom(widen=True)), found()),
        (SPENT, may(widen=True), found()),
    ],
    "another_round": [(STALLED, fit(), found(), Refine(PLAN)), (SPENT, fit(), found())],
    "give_up": [
        (SPENT, fit(), found(), Stop(StopReason.NO_GAIN)),
        (SPENT, fit(), found(0.006)),
        (after_rounds(0), fit(), found()),
        # With no credible estimate, a falling residual is a gain.
        (after_rounds(1, round_error=1.0, round_residual=1.0), fit(), found(0.5)),
    ],
}


def test_every_rule_has_its_cases():
    assert list(CASES) == [rule.name for rule in RULES]


@pytest.mark.parametrize("name", CASES)
def test_a_rule_acts_when_it_should_and_not_otherwise(name):
    (*case, expected), *others = CASES[name]
    action = decide(*case)[1]
    assert (action.rule, action) == (name, expected)
    assert [decide(*each)[1].rule == name for each in others] == [False] * len(others)


@pytest.mark.parametrize(
    ("status", "evidence"),
    [
        (fit(may=replace(PATCHES, small_features=True)), {}),
        (fit(may=PATCHES), {"thin_layers": True}),
        (fit(may=PATCHES), {"corners": (CORNER,)}),
    ],
)
def test_what_a_network_cannot_learn_goes_to_patches_without_a_stall(status, evidence):
    assert decide(FRESH, status, found(**evidence))[1] == CheckInPatches()
    assert decide(FRESH, status, found(**evidence, **BY_PATCHES))[1] == KeepPatches(1e-3)


def test_a_lost_network_that_gains_slowly_is_handed_over_before_it_stalls():
    steady = replace(PATCHES, steady=True)
    slow, fast = fit(1.0, 0.6, 0.5, 0.45, may=steady), fit(1.0, 1e-1, 1e-2, 1e-3, may=steady)
    assert decide(FRESH, slow, found(0.2))[1] == CheckInPatches()
    assert decide(FRESH, slow, found(0.2, **BY_PATCHES))[1] == KeepPatches(1e-3)
    assert decide(FRESH, fast, found(0.2))[1] == Train()
    assert decide(FRESH, replace(slow, may=PATCHES), found(0.2))[1] == Train()
    assert decide(replace(FRESH, patches_failed=True), slow, found(0.2))[1] == Train()


def test_a_network_that_has_had_its_share_of_the_time_is_handed_over():
    status = fit(1.0, 1e-1, 1e-2, 1e-3, may=replace(PATCHES, steady=True))
    assert decide(FRESH, status, found(0.01))[1] == Train()
    assert decide(FRESH, replace(status, overdue=True), found(0.01))[1] == CheckInPatches()
    correcting = replace(status, overdue=True, may=replace(status.may, correct=True))
    assert decide(FRESH, correcting, found(0.01))[1] != CheckInPatches()
    assert decide(FRESH, replace(correcting, has_candidate=True), found(0.01))[1] == CheckInPatches()


def test_dear_patches_well_within_the_tolerance_are_not_refined_to_the_aim():
    assert decide(FRESH, fit(may=PATCHES), found(1.7e-3, **PATCHED))[1] == KeepPatches(1e-3)
    assert decide(FRESH, fit(may=PATCHES), found(1.7e-3, **PATCHED, dear=True))[1] == Stop(StopReason.REACHED)
    assert decide(FRESH, fit(may=PATCHES), found(2e-3, **PATCHED, dear=True))[1] == KeepPatches(1e-3)


def test_an_error_that_patches_settled_is_accepted_within_half_the_tolerance():
    assert decide(FRESH, fit(may=PATCHES), found(1.4e-3, **BY_PATCHES))[1] == Stop(StopReason.REACHED)
    assert decide(FRESH, fit(may=PATCHES), found(1.6e-3, **BY_PATCHES))[1] == Train()
    assert decide(FRESH, fit(may=PATCHES), found(1.4e-3, checked=True))[1] == Train()
    assert decide(FRESH, fit(may=PATCHES), found(1.4e-3, **BY_PATCHES, outputs=(4e-3,)))[1] == Train()


def test_a_correction_waits_for_the_steps_that_spare_a_second_one():
    gaining, flat = fit(1.0, 0.3, 0.1, may=FREE), fit(1.0, 0.3, 0.29, may=FREE)
    assert decide(FRESH, gaining, found(0.04))[1] == Train()
    assert isinstance(decide(FRESH, flat, found(0.04))[1], KeepCorrection)
    assert isinstance(decide(FRESH, gaining, found(0.02))[1], KeepCorrection)


@pytest.mark.parametrize(
    ("tolerance", "unexplained", "polishable", "kept"),
    [
        (3e-4, 0.01, False, True),
        (3e-5, 0.01, False, False),
        (3e-5, 0.01, True, True),
        (3e-6, 0.01, True, False),
        (3e-9, 1e-6, True, True),
    ],
)
def test_a_solved_correction_is_kept_if_two_can_reach_the_aim(tolerance, unexplained, polishable, kept):
    estimate = found(0.04, unexplained=unexplained, polishable=polishable)
    action = decide(RunState(tolerance), fit(1.0, 0.3, 0.1, may=FREE), estimate)[1]
    assert action.rule == ("correct" if kept else "train_on")


def test_patches_that_are_spent_are_split_only_above_their_share():
    status = fit(may=replace(PATCHES, split=True))
    assert decide(FRESH, status, found(2.9e-3, **PATCHED, room=False))[1] == Stop(StopReason.REACHED)
    assert decide(FRESH, status, found(3.1e-3, **PATCHED, room=False))[1] == Split()


def test_errors_that_noise_or_a_zero_explain_do_not_hold_a_window_back():
    estimate = found(9e-4, constants=((2e-3, 1e-2),), outputs=(1.0,))
    assert decide(FRESH, fit(), estimate)[1] == Stop(StopReason.REACHED)


def test_a_field_that_is_far_smaller_than_its_scale_is_rescaled():
    assert decide(FRESH, fit(), found(sizes=size(0.01)))[1].rule == "rescale"


def test_a_large_correction_is_kept_if_it_solves_the_problem():
    assert decide(FRESH, may(correct=True), found(3.0, unexplained=0.01))[1].rule == "correct"


def test_a_calibration_that_converged_near_the_noise_is_kept():
    assert decide(FRESH, may(correct=True), found(0.1, unexplained=1e-3, **NOISY))[1].rule == "correct"


def test_a_solved_fit_that_leaves_a_field_loose_ends_the_run():
    loose = found(3.0, credible=False, unexplained=1e-6, corrected=True, noises=((3.0, 200.0),))
    assert decide(FRESH, fit(), loose)[1] == Stop(StopReason.NOT_UNIQUE)
    assert decide(FRESH, fit(), replace(loose, corrected=False))[1].rule != "not_unique"


def test_counted_points_follow_the_width():
    action = decide(STALLED, fit(may=Freedom(widen=True, add_points=True), counted_points=True), found())[1]
    assert action.plan.surplus == pytest.approx(1.69)


def test_the_first_restart_is_six_steps_of_newtons_method():
    state, action = decide(STALLED, may(correct=True), TRAPPED)
    assert action == Restart(0.0)
    rules = []
    for _ in range(7):
        state, action = decide(state, replace(may(correct=True), has_candidate=True), TRAPPED)
        rules.append(action.rule)
    assert rules == ["correct"] * 6 + ["train_on"]
    assert decide(replace(state, attempt=Attempt(stalled=True)), may(correct=True), TRAPPED)[1] == Restart(8.0)


@pytest.mark.parametrize(
    ("status", "stalled"),
    [
        (fit(1, 1, 1, 1), False),
        (fit(1, 1, 1, 1, 0.8), True),
        (fit(1, 1, 1, 1, 0.7), False),
        (fit(1, 1, 1, 1, 1, warmup=10), False),
        (fit(1, 1, 1, 1, 1, arrived=False), False),
        (fit(1, 1, 1, 1, 1, traits=Traits(stalls=False)), False),
        (fit(1, stuck="stuck", redraws=False), True),
        (fit(1, 1, 0.9, stuck="stuck"), False),
        (fit(1, 1, 1, stuck="stuck"), True),
    ],
)
def test_a_stall_is_a_residual_that_has_stopped_falling(status, stalled):
    assert has_stalled(status, THRESHOLDS) == stalled


def foreseeing(ratio, estimated_at=20, gain=100.0):
    return replace(FRESH, forecast=Forecast(ratio, gain, measured=True), attempt=Attempt(estimated_at=estimated_at))


@pytest.mark.parametrize(
    ("state", "status", "estimating"),
    [
        (FRESH, fit(9, may=FREE), False),
        (FRESH, fit(9, 5, may=FREE), True),
        (FRESH, fit(9, 5, may=FREE, warmup=20), False),
        (FRESH, fit(9, 5, may=FREE, arrived=False), False),
        (FRESH, fit(9, 5), False),
        (FRESH, fit(9, 5e-3), True),
        (FRESH, fit(9, spent=True), True),
        (FRESH, fit(9, 9, 9, 9, 9), True),
        # Foreseen to be within the aim; about to be; within the gain of corrections; and none of these.
        (foreseeing(1e-4), fit(9, 7, 5, may=FREE), True),
        (foreseeing(1e-3), fit(9, 7, 6, 2, may=FREE), False),
        (foreseeing(1e-2), fit(9, 7, 6, 5, may=FREE), True),
        (foreseeing(1e-2), fit(9, 7, 5, may=FREE), False),
        (foreseeing(1e-1), fit(9, 7, 6, 5, may=FREE), False),
        (foreseeing(1e-1), fit(9, 8, 7, 6, 5, 4, may=FREE), True),
    ],
)
def test_an_estimate_waits_until_it_is_likely_to_pay(state, status, estimating):
    state, action = decide(state, status, None)
    assert (state.due, action) == (estimating, EstimateError() if estimating else Train())


def test_an_estimate_sets_the_forecast():
    state = decide(FRESH, fit(), found(0.03))[0]
    assert state.forecast == Forecast(pytest.approx(0.05), pytest.approx(26), measured=True)
    assert (state.attempt.estimated_at, state.due) == (50, False)


@pytest.mark.parametrize(
    ("status", "action"),
    [
        (fit(1, 1, 1, 1, 1, may=FREE), Train()),
        (fit(spent=True, windows=2), NextWindow()),
        (fit(spent=True, window=1, windows=2), Stop(StopReason.TOOK_STEPS)),
        (fit(stuck="stuck", redraws=False), Stop(StopReason.STUCK)),
    ],
)
def test_a_budget_is_only_spent(status, action):
    assert decide(RunState(None), status, None) == (RunState(None), action)


def test_only_an_easy_window_of_the_first_pass_lets_the_next_grow_and_sets_floors():
    status, estimate = fit(windows=4), found(1e-4, variations={"u": 2.0})
    state, action = decide(replace(FRESH, floors={"u": 0.5}), status, estimate)
    assert (action, state.floors) == (NextWindow(lengthen=True), {"u": 1.0})
    assert decide(STALLED, status, estimate)[1] == NextWindow()
    state, action = decide(replace(FRESH, passes=1), status, estimate)
    assert (action, state.floors) == (NextWindow(), {})


@pytest.mark.parametrize(
    ("first", "reason"),
    [(found(0.01, noises=((0.01, 0.04),)), StopReason.NOISE), (found(undetermined=True), StopReason.NOT_UNIQUE)],
)
def test_what_held_back_any_window_is_why_the_run_ends(first, reason):
    assert decide(FRESH, fit(), first)[1] == Stop(reason)
    state, action = decide(FRESH, fit(windows=2), first)
    assert isinstance(action, NextWindow)
    state, action = decide(replace(state, best=None), fit(window=1, windows=2), found(1e-5))
    assert action == EndPass()
    assert decide_after_pass(state, 0.01, True, {})[1] == Stop(reason)


def test_noise_that_may_be_the_solves_own_error_is_trained_on_until_a_stall():
    noisy = found(5e-4, calibrated=True, noises=((5e-4, 2e-3),))
    doubtful = replace(noisy, doubtful_noise=2e-3)
    assert decide(FRESH, fit(), noisy)[1] == Stop(StopReason.REACHED)
    assert decide(FRESH, fit(), doubtful)[1] == Train()
    assert decide(STALLED, fit(), doubtful)[1] == Stop(StopReason.REACHED)


def test_windows_whose_errors_add_up_are_gone_through_again_while_that_pays():
    assert decide_after_pass(FRESH, 1.7e-3, True, {})[1] == Stop(StopReason.REACHED)
    second, action = decide_after_pass(FRESH, 0.1, True, {"u": 2.0})
    assert (action, second.strictness, second.floors) == (NextPass(), pytest.approx(0.01), {"u": 2.0})
    assert decide_after_pass(second, 0.08, True, {})[1] == Stop(StopReason.NO_GAIN)
    third, action = decide_after_pass(second, 0.01, True, {})
    assert action == NextPass()
    assert decide_after_pass(third, 2.5e-3, True, {})[1] == Stop(StopReason.REACHED)
    assert decide_after_pass(third, 4e-3, True, {})[1] == Stop(StopReason.NO_GAIN)


def with_best(error, unexplained=0.2, state=FRESH, **attempt):
    return replace(state, estimates=1, best=Best(error, unexplained, 1, 1), attempt=replace(state.attempt, **attempt))


def ranked(state, status, estimate):
    best = decide(state, status, estimate)[0].best
    return best.error, best.found_at, best.measured_at


CANDIDATE = fit(has_candidate=True)


def test_a_better_answer_displaces_the_best_and_a_worse_one_does_not():
    assert ranked(with_best(0.02), fit(), found(0.01, best_error=0.02, error_by_best=0.01)) == (0.01, 2, 2)
    assert ranked(with_best(0.02, 0.1), fit(), found(0.05, best_error=0.03)) == (0.02, 1, 1)


def test_a_larger_basis_corrects_the_error_of_the_answer_that_it_extends():
    state = with_best(2e-3, parent=2e-3)
    assert ranked(state, CANDIDATE, found(6e-3, unexplained=0.5, best_error=7e-3)) == (6e-3, 2, 2)
    assert ranked(state, CANDIDATE, found(6e-3, unexplained=0.5, best_error=5e-3)) == (5e-3, 1, 2)
    # One that is not credible may raise it, and never lowers it.
    assert ranked(state, CANDIDATE, found(6e-3, credible=False, best_error=5e-3)) == (5e-3, 1, 2)
    assert ranked(state, CANDIDATE, found(6e-3, credible=False, best_error=1e-3)) == (2e-3, 1, 1)


def test_an_answer_is_not_measured_against_itself():
    """The weights that it corrects are estimated again, and their corrected solution is that very answer."""
    for state in with_best(3e-3, 0.3), replace(with_best(3e-3), best=Best(3e-3, math.inf, 1, 1)):
        assert ranked(state, fit(), found(0.02, best_error=0.0)) == (3e-3, 1, 1)
    assert ranked(with_best(0.07), fit(), found(0.02, best_error=0.0)) == (0.07, 1, 1)


def test_a_wild_correction_does_not_displace_the_answer_that_it_came_from():
    assert ranked(with_best(0.04, parent=0.04), CANDIDATE, found(3.0, best_error=3.0, loss=81))[1] == 1


def test_a_smaller_basis_cannot_make_an_answer_look_better():
    state, action = decide(with_best(6e-3, 0.01), fit(), found(7e-4, error_by_best=5e-3, best_error=1e-3))
    assert (state.best.error, state.best.found_at, state.best.measured_at, action) == (5e-3, 2, 1, Train())


def test_an_estimate_after_a_mend_counts_for_more_than_one_before_it():
    state = decide(FRESH, fit(), found(2e-3, unexplained=0.01, corners=(CORNER,)))[0]
    assert state.best.error == 2e-3
    assert ranked(state, fit(), found(0.01, best_error=0.02)) == (0.01, 2, 2)


def test_a_restart_keeps_the_best_answer():
    state, action = decide(with_best(0.07, 0.01, STALLED), fit(), TRAPPED)
    assert isinstance(action, Restart) and state.best == Best(0.07, 0.01, 1, 1)
    assert leader(state, fit(loss=1e-9)) is Contender.BEST


def test_answers_with_no_credible_estimate_are_ranked_by_their_loss():
    state = with_best(5.0)
    assert ranked(state, fit(best_loss=0.1), found(2.0, loss=0.2))[1] == 1
    assert ranked(state, fit(best_loss=0.1), found(9.0, loss=0.05))[1] == 2
    assert ranked(state, fit(best_loss=0.1), found(0.2))[1] == 2
    assert leader(state, fit(loss=0.2, best_loss=0.1)) is Contender.BEST
    assert leader(state, fit(loss=0.05, best_loss=0.1)) is Contender.TRAINED


def test_training_may_have_overtaken_the_best_answer_only_by_its_forecast():
    state = with_best(0.1, state=foreseeing(0.1))
    statuses = fit(1, 1, 0.4), fit(1, 1, 0.6), fit(1, 0.4)
    assert [may_have_overtaken(state, each, THRESHOLDS) for each in statuses] == [True, False, False]


def test_another_tolerance_starts_the_passes_again():
    ended = with_tolerance(replace(with_best(0.1), passes=2, least=0.1, limit=StopReason.NOISE), 1e-5)
    assert (ended.tolerance, ended.passes, ended.least) == (1e-5, 0, math.inf)
    assert (reopened(ended, 1).best, reopened(ended, 2).best, reopened(ended, 2).limit) == (ended.best, None, None)
