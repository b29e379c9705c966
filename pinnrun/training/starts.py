"""Other starts for a calibration that misses its readings, in case it sits in a false minimum.

Each start is a short fit that takes the readings in from early times on. Over a short time a wrong frequency or speed
has not yet put the model out of phase, so the constants are drawn toward the right ones.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import scipy

from pinnrun.loss.noise import prior_weight
from pinnrun.loss.objective import Objective
from pinnrun.loss.scales import Scales
from pinnrun.problem.model import Problem, Unknown
from pinnrun.representation.approximation import Approximation
from pinnrun.representation.weights import rescaled
from pinnrun.residuals.engine import Mode
from pinnrun.residuals.system import System, evaluate
from pinnrun.settings import SamplerSettings
from pinnrun.training.fitting import Target, scaled_to, spread_points
from pinnrun.training.gauss_newton import GaussNewton

# With the readings at this level the equations hardly bend to them, so a false minimum cannot hide.
_TIGHT = 0.2
# The share of the readings that each stage takes in, their level, and its steps.
_STAGES = (*((share, 1.0, 7) for share in (1 / 12, 1 / 6, 1 / 4, 3 / 8, 1 / 2, 3 / 4, 1.0, 1.0)), (1.0, _TIGHT, 12))
# Equations at later times count this much: enough to keep the network tame there.
_AHEAD = 0.03
# A constant without a range or a prior is drawn within these factors of its guess, by turns.
_SPREADS = (100.0, 4.0)


def drawn_guesses(problem: Problem, scales: Scales, seed: int) -> Iterator[tuple[Unknown, ...]]:
    """The unknowns as they are, and then with other guesses for the constants, in pairs that lie opposite."""
    yield problem.unknowns

    from scipy.stats import qmc

    constants = [each for each in problem.unknowns if not each.of]
    halton, count = qmc.Halton(max(len(constants), 1), rng=seed), 0
    while constants:
        shares, spread = halton.random()[0], _SPREADS[count % len(_SPREADS)]
        for side in (shares.tolist(), (1 - shares).tolist()):
            drawn = {
                each.name: _guess(each, share, spread, scales) for each, share in zip(constants, side, strict=True)
            }
            yield tuple(replace(each, guess=drawn.get(each.name, each.guess)) for each in problem.unknowns)
        count += 1


def _guess(unknown: Unknown, share: float, spread: float, scales: Scales) -> float:
    """The value that so large a `share` of the draws lie below."""
    low, high = unknown.bounds or (0.0 if unknown.positive else -math.inf, math.inf)
    if unknown.std and low < (value := unknown.guess + unknown.std * float(scipy.special.ndtri(share))) < high:
        return value
    if math.isfinite(high - low):
        return low * (high / low) ** share if low > 0 else low + (high - low) * share
    # The outer half of the spread: what lies nearer leads where the guess led.
    factor = spread ** math.copysign(0.5 + abs(share - 0.5), share - 0.5)
    value = unknown.guess * factor or scales.scales[unknown.name] * math.log(factor)
    return value if low < value < high else unknown.guess


@dataclass(frozen=True, eq=False)
class Trial:
    """`loss` is the readings' mean square misfit, with what is left of the equations counted heavily."""

    approximation: Approximation
    scales: Scales
    loss: float


class Trials:
    """Short fits by Gauss–Newton, on `count` points in the domain."""

    def __init__(self, objective: Objective, count: int) -> None:
        self._objective, self._count = objective, count
        self._random = np.random.default_rng(objective.settings.seed)

    def fitted_from(self, start: Approximation, scales: Scales) -> Trial:
        optimizer, now = GaussNewton(self._objective.settings, start.vector), start
        for share, level, steps in _STAGES:
            system, vector = self._system(now, scales, share, level), now.vector
            for _ in range(steps):
                vector = optimizer.step(system, vector)[0]
                if optimizer.stuck:
                    break
            scales = self._own_scales(Approximation(now.model, vector), scales)
            now = Approximation(*rescaled(self._objective.problem, now.model, vector, scales.offsets, scales.scales))
        return Trial(now, scales, self.loss(now, scales))

    def loss(self, approximation: Approximation, scales: Scales) -> float:
        now = approximation.converted(self._objective.engine.tensor)
        system = self._system(now, self._own_scales(now, scales), 1.0, _TIGHT)
        rows = system.residual(now.vector)[~self._objective.believed[system.lines]]
        return float(rows.square().sum().nan_to_num(math.inf)) / _TIGHT**2

    def _system(self, now: Approximation, scales: Scales, share: float, level: float) -> System:
        objective = self._objective
        objective.size_by(objective.scales_for(now, scales), now.model.enriched)
        sampler = SamplerSettings("sobol", batch=objective.settings.sampler.batch)
        system = objective.system(now.model, objective.draw(sampler, self._count, now, self._random))
        weights = np.where(objective.observed, level**2, 1.0)
        weights[objective.believed] = prior_weight(objective, weights, None)
        times, observed = objective.problem.times(system.points), objective.observed[system.lines]
        # A Runge–Kutta step ties all its times together.
        late = (times > np.quantile(times[observed], share, method="higher")) & (share < 1 and not objective.stages)
        by_time = np.where(late, _AHEAD * ~observed, 1 / math.sqrt(share))
        system.row_weights = now.vector.new_tensor(np.sqrt(weights[system.lines]) * by_time)
        return system

    def _own_scales(self, now: Approximation, scales: Scales) -> Scales:
        """Scales that follow from a wrong guess may be so large that any residual looks small."""
        engine, problem = self._objective.engine, self._objective.problem
        points = spread_points(problem, self._objective.span)
        values = evaluate(engine, now.model, now.vector, problem.components, points, Mode())
        target = Target(points, dict(zip(problem.components, values, strict=True)), {})
        return scaled_to(problem, scales, target, exact=True) if np.isfinite(values).all() else scales
