"""The search among other starts for a fit that misses its readings by less."""

import itertools
from dataclasses import replace

import numpy as np

from pinnrun.control.marching import TimeMarching
from pinnrun.control.thresholds import Thresholds
from pinnrun.estimation.estimate import Answer
from pinnrun.loss.scales import find_scales
from pinnrun.residuals.engine import Engine
from pinnrun.training.plan import first_plan, is_enriched, point_count
from pinnrun.training.starts import Trial, Trials, drawn_guesses


def better_start(marching: TimeMarching, answer: Answer, tried: int, limits: Thresholds) -> tuple[Trial | None, int]:
    """One that is clearly better than the answer, if any, and the count of starts that are used up."""
    problem, settings, scales = marching.problem, marching.settings, marching.scales
    plan = first_plan(problem, settings, scales.waves.tolist(), scales.frequencies)
    size = marching.new(plan, scales).model.size
    trials = Trials(marching.objective(), point_count(problem, settings, plan, size))
    assert answer.estimate is not None
    present = min(trials.loss(each, scales) for each in (answer.approximation, answer.estimate.corrected))
    most = min(limits.most_starts, max(2, limits.weights_in_starts // size))
    found: list[Trial] = []
    for unknowns in itertools.islice(drawn_guesses(problem, scales, settings.seed), tried, most):
        own = find_scales(Engine(replace(problem, unknowns=unknowns)), is_enriched(problem, settings))
        # Lengths that followed each guess would size the residuals differently, and losses could not be compared.
        own = replace(own, waves=scales.waves, lengths=scales.lengths)
        found.append(trials.fitted_from(marching.new(plan, own), own))
        best = min(found, key=lambda each: each.loss)
        # A rough answer is easy to beat, so a start must also be near the readings to end the search.
        if best.loss < min(present / limits.far_better, limits.gross_misfit**2):
            return best, tried + len(found)
        if sum(_agree(best, each, limits) for each in found) == limits.agreeing_starts:
            break
    better = [each for each in found if limits.better * each.loss < present]
    return min(better, key=lambda each: each.loss, default=None), limits.most_starts


def _agree(best: Trial, other: Trial, limits: Thresholds) -> bool:
    ours, theirs = (list(each.approximation.constants.values()) for each in (best, other))
    return other.loss <= limits.better * best.loss and np.allclose(theirs, ours, limits.same_constants, atol=0)
