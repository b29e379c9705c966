"""What a run does after an estimate, as one ordered table. The first rule whose condition holds acts."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

from pinnrun.control.actions import (
    Action,
    CheckInPatches,
    EndPass,
    KeepCorrection,
    KeepPatches,
    NextWindow,
    Refine,
    Restart,
    Split,
    StepTime,
    Stop,
    Train,
    TryStarts,
)
from pinnrun.control.best import outdated
from pinnrun.control.situation import Situation, is_overdue, last_gain, may_hand_over, may_step, share_of_tolerance
from pinnrun.control.state import Attempt, FieldSize, RunState
from pinnrun.control.stops import StopReason

Decision = tuple[RunState, Action]


@dataclass(frozen=True)
class Rule:
    name: str
    applies: Callable[[Situation], bool]
    act: Callable[[Situation], Decision]


def _finish(now: Situation, state: RunState, reason: StopReason, lengthen: bool = False) -> Decision:
    if now.fit.windows == 1:
        return state, Stop(reason)
    if reason in (StopReason.NOISE, StopReason.NOT_UNIQUE) and state.limit is not StopReason.NOT_UNIQUE:
        state = replace(state, limit=reason)
    return state, EndPass() if now.fit.window + 1 == now.fit.windows else NextWindow(lengthen)


def _accept(now: Situation, state: RunState) -> Decision:
    first = now.fit.windows > 1 and not state.passes
    if first:
        sizes = {name: now.limits.floor_share * size for name, size in now.found.variations.items()}
        state = replace(state, floors={name: max(size, state.floors.get(name, 0)) for name, size in sizes.items()})
    easy = first and not now.stalled and state.attempt.round_error == math.inf
    within = state.best is not None and state.best.error <= share_of_tolerance(state, now.fit)
    within = within and all(noise <= (state.tolerance or 0) for _, noise in now.found.noises)
    return _finish(now, state, StopReason.REACHED if within else StopReason.NOISE, lengthen=easy)


def _give_up(now: Situation) -> Decision:
    within = now.best.credible and now.best.error <= share_of_tolerance(now.state, now.fit)
    return _finish(now, now.state, StopReason.REACHED if within else StopReason.NO_GAIN)


def _may_be_in_false_minimum(now: Situation) -> bool:
    found, limits = now.found, now.limits
    missing = found.misses and found.misfit > limits.large_misfit
    settled = found.credible or found.undetermined or now.stalled
    astray = not found.credible and found.misfit > limits.gross_misfit
    return now.fit.may.try_starts and now.state.starts < limits.most_starts and ((missing and settled) or astray)


def _is_unbounded(now: Situation) -> bool:
    """A fit that is solved, and leaves a field so loose that no estimate of it will ever be credible."""
    found = now.found
    solved = found.corrected and found.converged and found.unexplained < now.limits.met and not found.misses
    return solved and not found.credible and any(noise > now.limits.loose for _, noise in found.noises)


# Mends: what an estimate shows to be ill chosen, so that there is no sense in waiting for a stall.


def _may_mend(now: Situation) -> bool:
    return now.found.error > now.aim and now.state.mends < now.limits.most_mends and not now.state.attempt.newton


def _mend(now: Situation, action: Refine) -> Decision:
    state = replace(now.state, forecast=None, attempt=Attempt(), best=outdated(now.best), mends=now.state.mends + 1)
    return state, replace(action, words=f"Going on with {action.words}.")


def _ill_scaled(now: Situation) -> tuple[FieldSize, ...]:
    limits = now.limits

    def small(each: FieldSize) -> bool:
        # A field that is small in one window says nothing of the whole of time.
        known = now.fit.windows == 1 and each.error < limits.sized_error
        return known and limits.flat < each.ratio < 1 / limits.too_small

    sizes = now.found.sizes if now.solved or now.found.credible else ()
    return tuple(each for each in sizes if each.ratio > limits.too_large or small(each))


def _rescale(now: Situation) -> Decision:
    return _mend(now, Refine(now.fit.plan, sizes=_ill_scaled(now), words="the fields' own sizes as their scales"))


def _weight_early_times(now: Situation) -> Decision:
    weights = now.found.time_weights
    words = f"{weights[0]:.0f} times the weight on early times, whose errors grow"
    return _mend(now, Refine(now.fit.plan, time_weights=weights, words=words))


def _has_singular_corner(now: Situation) -> bool:
    # A smooth solution is also fitted worst in its corners. Features would spoil its derivatives there.
    # A residual beyond the fields' scale is a spike, and to remove it shows nothing.
    found, limits = now.found, now.limits
    trained = now.fit.residual if found.corrected else found.residual
    explained = trained < 1 and found.unexplained < max(limits.smooth_share * trained, limits.damped)
    return bool(found.corners) and not (explained or (found.corrected and found.error < limits.smooth_error))


def _is_too_narrow_to_tell(now: Situation) -> bool:
    """The small basis of a narrow start can leave much of a smooth solution's residual in its corners."""
    return now.fit.may.widen and now.fit.plan.width < now.fit.usual_width and _has_singular_corner(now)


def _to_usual_width(now: Situation) -> Decision:
    width = now.fit.usual_width
    state, action = _mend(now, Refine(replace(now.fit.plan, width=width), words=f"a width of {width}"))
    # It comes once in a run, so it need not use up a mend.
    return replace(state, mends=now.state.mends), action


def _add_corner_features(now: Situation) -> Decision:
    words = f"features for the corner at {now.found.corner_places}"
    return _mend(now, Refine(now.fit.plan, corners=now.found.corners, words=words))


# Corrections: the solve that estimates an error also removes most of it.


def _worth_correcting(now: Situation) -> bool:
    found, limits, lacking = now.found, now.limits, now.error / now.aim
    if found.patched or not (now.fit.may.correct and found.room):
        return False
    if now.state.attempt.newton:
        return found.finite
    # A correction cannot mend what its basis lacks, which would bias a fit unseen. Training can, and costs less.
    noise = max(
        limits.met,
        limits.aim * share_of_tolerance(now.state, now.fit),
        limits.within_noise * min((each for _, each in found.noises), default=0.0),
    )
    if found.calibrated and found.credible and found.unexplained > noise and not (now.stalled or found.corrected):
        return False
    # Training only nears the posterior's mean, under one prior and rough weights. A converged calibration is there.
    near = found.error < limits.correction_gain * max((each for _, each in found.noises), default=0.0)
    if near and found.converged and found.unexplained < max(limits.met, found.residual / limits.progress):
        return now.gained > limits.progress
    nearly_there = limits.doubt * lacking < last_gain(now.fit)
    # A second correction's estimate costs far more than the steps that would let one do. A polish costs less.
    gain = max(limits.correction_gain, found.residual / max(found.unexplained, 1e-300))
    if found.calibrated or not now.solved:
        nearly_there |= gain < lacking < gain * last_gain(now.fit) ** limits.rest_validations
    if found.credible and nearly_there and not (now.stalled or found.corrected):
        return False
    small = found.credible and (now.stalled or found.error < limits.most_corrected)
    # Between sparse observations nothing holds a large correction in place.
    solved = now.solved and not (found.calibrated and found.credible)
    sound = small or solved or (now.stalled and found.converged)
    # Each further correction costs twice the last, and soon more than the training that would spare it.
    reach = min(limits.correction_gain, now.gained) ** 2
    if now.solved and not found.corrected:
        foreseeable = found.credible and not found.calibrated and found.unexplained > limits.damped
        further = limits.polished_gain if found.polishable else limits.unpolished_gain
        reach = gain * further if foreseeable else math.inf
    enough = now.stalled or (now.solved and found.calibrated) or lacking < reach
    return sound and enough and now.gained > limits.progress


def _correct(now: Situation) -> Decision:
    attempt = replace(now.state.attempt, parent=now.error, newton=max(0, now.state.attempt.newton - 1))
    return replace(now.state, attempt=attempt), KeepCorrection(now.aim / now.error / now.limits.polish)


def _train_on(now: Situation) -> Decision:
    return replace(now.state, attempt=replace(now.state.attempt, newton=0)), Train()


# Patches: they check an answer before it is accepted, and take over from a network that cannot get there.


def _unchecked(now: Situation) -> bool:
    return now.fit.may.check and not now.found.checked


def _check(now: Situation) -> Decision:
    return now.state, CheckInPatches()


def _beyond_network(now: Situation) -> bool:
    steady_corner = bool(now.found.corners) and not any(each.diffusivity for each in now.found.corners)
    return now.fit.may.keep_patches and (
        now.fit.may.small_features or now.found.thin_layers or (steady_corner and _has_singular_corner(now))
    )


def _is_behind(now: Situation) -> bool:
    """Whether the network plainly will not arrive: by its pace, or because it has had its time."""
    fit, lacking = now.fit, min(now.found.error, 1.0) / now.aim
    if not may_hand_over(now.state, fit):
        return False
    slow = fit.check_every * math.log(max(lacking, 1.0)) > now.limits.most_steps_ahead * math.log(last_gain(fit) or 1)
    hopeless = now.lost and not (now.solved or now.found.calibrated) and (slow or now.stalled)
    return hopeless or is_overdue(now.state, fit, now.limits)


def _worth_checking(now: Situation) -> bool:
    # A finished window is checked with the error that it inherits. Its own matters only if that was too large.
    final = now.fit.windows == 1 or now.state.passes > 0
    return _unchecked(now) and ((now.arrived and final) or _beyond_network(now) or _is_behind(now))


def _is_doubtful_fit(now: Situation) -> bool:
    """A network that cannot follow the fields misses their readings, or meets them with unknowns that are far off.

    Patches cost a steady problem no more than the estimate did, so there they do not wait for a sign of that.
    """
    failing = _may_be_in_false_minimum(now) or (now.found.undetermined and now.fit.steps >= now.limits.settling_steps)
    return now.found.calibrated and (now.fit.may.steady or failing) and _unchecked(now)


def _worth_patching(now: Situation) -> bool:
    found = now.found
    if found.patched:
        near = now.best.error <= now.limits.near_enough * now.allowed
        spent = found.credible and now.gained < now.limits.least_patch_gain
        return found.room and not (found.dear and (near or spent))
    hopeless = found.blind or now.stalled or _beyond_network(now) or _is_behind(now)
    return now.fit.may.keep_patches and found.in_patches and hopeless


def _keep_patches(now: Situation) -> Decision:
    state = replace(now.state, attempt=replace(now.state.attempt, parent=now.error, newton=0))
    if now.found.patched:
        return state, KeepPatches(now.aim)
    error = f"is {now.found.error:.1e}" if now.found.credible else "is large"
    # No field need be solved better than its noise. That is measured against the network's variation, so it is capped.
    noise = min(min((each for _, each in now.found.noises), default=0.0), now.limits.most_noise)
    aim = max(now.aim, now.limits.aim * noise)
    return state, KeepPatches(aim, words=f"The network's error {error}. Going on with polynomial patches.")


def _patches_spent(now: Situation) -> bool:
    """They are the best answer, and the network will not overtake them."""
    leading = now.best.credible and now.latest.error <= now.limits.progress * now.best.error
    return now.found.patched and (leading or not now.fit.may.train)


def _after_patches(now: Situation) -> Decision:
    # To split is to start again, which an answer within its share is not worth.
    if now.best.error <= now.allowed:
        return _accept(now, now.state)
    return _split(now) if now.fit.may.split else _give_up(now)


# Stepping: it takes over a problem in time that is beyond one window of the network.


def _needs_stepping(now: Situation) -> bool:
    return may_step(now.state, now.fit) and not now.arrived and (_beyond_network(now) or _is_behind(now))


def _step(now: Situation) -> Decision:
    error = f"is {now.found.error:.1e}" if now.found.credible else "is large"
    return now.state, StepTime(words=f"The network's error {error}. Going on by stepping through time.")


# Remedies for a stall.


def _gaining(now: Situation) -> bool:
    return now.fruitless < now.limits.most_fruitless


def _after_stall(now: Situation, words: str) -> str:
    estimate = f"an estimated error of {now.best.error:.1e}" if now.best.credible else "no credible estimate"
    return f"Stalled with {estimate}. Going on with {words}."


def _next_round(now: Situation, words: str, **changes: float | tuple[int, ...]) -> Decision:
    attempt = replace(
        now.state.attempt,
        estimated_at=0,
        newton=0,
        fruitless=now.fruitless,
        round_error=now.best.error,
        round_residual=min(now.fit.residual, now.state.attempt.round_residual),
    )
    plan = replace(now.fit.plan, **changes)  # type: ignore[arg-type]
    return replace(now.state, attempt=attempt), Refine(plan, words=_after_stall(now, words))


def _split(now: Situation, share: float = 0.5) -> Decision:
    return replace(now.state, forecast=None), Split(share, words=_after_stall(now, "shorter windows"))


def _may_add_points(now: Situation) -> bool:
    return now.fit.may.add_points and now.fit.plan.surplus < now.limits.most_surplus


def _is_overfitted(now: Situation) -> bool:
    return now.fit.arrived and now.fit.overfit > now.limits.overfit


def _waves(now: Situation) -> tuple[int, ...]:
    margin, found = now.limits.wave_margin, now.found.waves
    return tuple(max(count, round(margin * found.get(axis, 0))) for axis, count in enumerate(now.fit.plan.waves))


def _is_trapped(now: Situation) -> bool:
    """A correction that is far too large for the linearisation marks a false minimum."""
    return now.found.error > 1 and not now.found.converged


def _restart(now: Situation) -> Decision:
    # The first restart is Newton's method from the offsets, which begins by solving the linear part.
    newton = not now.state.restarts and now.fit.may.correct
    attempt = Attempt(newton=now.limits.newton_steps if newton else 0)
    state = replace(now.state, forecast=None, attempt=attempt, mends=0, restarts=now.state.restarts + 1)
    words = _after_stall(now, "a fresh start from other weights")
    return state, Restart(0.0 if newton else now.limits.bolder, words=words)


def _wider(now: Situation) -> tuple[int, float]:
    """The next width, and the factor by which it multiplies the weights."""
    width = round(now.fit.plan.width * now.limits.growth)
    return width, (width / now.fit.plan.width) ** 2


def _may_widen(now: Situation) -> bool:
    # An optimizer that crosses plateaus has only run out of steps.
    return now.fit.may.widen and now.fit.traits.stalls and now.fit.weights * _wider(now)[1] <= now.limits.most_weights


def _widen(now: Situation) -> Decision:
    width, factor = _wider(now)
    surplus = now.fit.plan.surplus * (factor if now.fit.counted_points and _may_add_points(now) else 1)
    return _next_round(now, f"a width of {width}", width=width, surplus=surplus)


RULES = (
    Rule("check_fit", _is_doubtful_fit, _check),
    Rule("other_starts", _may_be_in_false_minimum, lambda now: (now.state, TryStarts())),
    Rule(
        "not_unique",
        lambda now: (now.found.undetermined and now.fit.steps >= now.limits.settling_steps) or _is_unbounded(now),
        lambda now: _finish(now, now.state, StopReason.NOT_UNIQUE),
    ),
    Rule("step", _needs_stepping, _step),
    Rule("check", _worth_checking, _check),
    Rule(
        "accept",
        lambda now: now.error <= now.aim or now.borne_out,
        lambda now: _accept(now, replace(now.state, best=now.latest)),
    ),
    Rule("step_for_patches", lambda now: may_step(now.state, now.fit) and _worth_patching(now), _step),
    Rule("keep_patches", _worth_patching, _keep_patches),
    Rule("patches_spent", _patches_spent, _after_patches),
    Rule("rescale", lambda now: _may_mend(now) and bool(_ill_scaled(now)), _rescale),
    Rule(
        "weight_early_times",
        lambda now: _may_mend(now) and now.fit.may.weight_times and bool(now.found.time_weights),
        _weight_early_times,
    ),
    Rule("usual_width", lambda now: _may_mend(now) and _is_too_narrow_to_tell(now), _to_usual_width),
    Rule("corner_features", lambda now: _may_mend(now) and _has_singular_corner(now), _add_corner_features),
    Rule("correct", _worth_correcting, _correct),
    Rule(
        "take_up_priors",
        lambda now: _may_mend(now) and bool(now.found.functions),
        lambda now: _mend(
            now, Refine(now.fit.plan, functions=now.found.functions, words="the priors that the data favour")
        ),
    ),
    Rule("train_on", lambda now: not now.stalled, _train_on),
    Rule(
        "step_at_stall",
        lambda now: may_step(now.state, now.fit) and now.best.error > now.limits.near_enough * now.allowed,
        _step,
    ),
    Rule(
        "check_stall",
        lambda now: _unchecked(now) and (now.fit.may.keep_patches or now.found.error <= now.allowed),
        _check,
    ),
    Rule(
        "settle",
        lambda now: now.best.error <= now.limits.near_enough * now.allowed,
        lambda now: _accept(now, now.state),
    ),
    Rule(
        "split_at_layer",
        lambda now: now.fit.may.split and now.found.initial_share > now.limits.layer_share,
        lambda now: _split(now, now.limits.layer_cut),
    ),
    Rule(
        "add_points",
        lambda now: _gaining(now) and _is_overfitted(now) and _may_add_points(now),
        lambda now: _next_round(now, "twice the points", surplus=2 * now.fit.plan.surplus),
    ),
    Rule("split", lambda now: now.lost and now.fit.may.split, _split),
    Rule(
        "add_waves",
        lambda now: _gaining(now) and now.lost and now.fit.may.add_waves and _waves(now) != now.fit.plan.waves,
        lambda now: _next_round(now, f"Fourier features, K={max(_waves(now))}", waves=_waves(now)),
    ),
    Rule(
        "restart",
        lambda now: now.fit.traits.linearises and _is_trapped(now) and now.state.restarts < now.limits.most_restarts,
        _restart,
    ),
    Rule("widen", lambda now: _gaining(now) and _may_widen(now), _widen),
    Rule("another_round", _gaining, lambda now: _next_round(now, "another round of steps")),
    Rule("give_up", lambda now: True, _give_up),
)
