"""Which linearised solve an answer gets, and when it is worth solving again."""

from dataclasses import replace

import numpy as np

from pinnrun.estimation.calibration import Calibration
from pinnrun.estimation.correction import Correction
from pinnrun.loss.collocation import collocation_sets
from pinnrun.loss.scales import Scales
from pinnrun.representation.approximation import Approximation
from pinnrun.residuals.engine import Engine
from pinnrun.settings import Settings
from pinnrun.training.functions import finer, fitting_splines, with_splines

# A function needs more nodes once the data determine this share of its modes.
_CROWDED = 0.6


def correct(
    engine: Engine,
    settings: Settings,
    scales: Scales,
    span: tuple[float, float],
    approximation: Approximation,
    before: Approximation | None,
) -> Correction:
    """The correction, solved again with more weight on early times if the first solve shows that errors grow.

    Least squares would otherwise leave a small early residual, which matters most, to remove a larger late one.
    """
    problem = engine.problem
    observations = [each.observation for each in collocation_sets(problem, *span) if each.observation]
    believed = any(each.of or each.std or each.bounds for each in problem.unknowns)
    kind = Calibration if observations or believed else Correction
    if any(each.of for each in problem.unknowns):
        return _with_enough_nodes(engine, settings, scales, span, approximation.converted(engine.tensor))
    found = kind(engine, settings, scales, span, approximation, before)
    forward = span[1] > span[0] and not problem.unknowns
    forward = forward and not any(np.ptp(each.points[:, problem.time_axis]) for each in observations)
    fresh = not approximation.model.time_weights and not approximation.corrected
    if not (forward and fresh and found.finite and (weights := found.amplification.time_weights())):
        return found
    del found
    approximation = Approximation(replace(approximation.model, time_weights=weights), approximation.vector)
    return kind(engine, settings, scales, span, approximation, before)


def _with_enough_nodes(
    engine: Engine, settings: Settings, scales: Scales, span: tuple[float, float], approximation: Approximation
) -> Calibration:
    wanted = fitting_splines(engine, scales, approximation)
    while True:
        found = Calibration(engine, settings, scales, span, with_splines(engine, approximation, wanted), None)
        if not found.converged:
            return found
        tried = [each for each in found.corrected.model.subnetworks if each.head]
        pairs = zip(tried, found.last.posterior.mixtures, strict=True)
        wanted = [finer(each) if mixture.determined > _CROWDED * each.columns else each for each, mixture in pairs]
        if wanted == tried:
            return found
        del found
