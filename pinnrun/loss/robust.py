"""How much each reading counts in training, which a wild one would drag into a false minimum."""

from functools import lru_cache

import numpy as np

from pinnrun.arrays import Array
from pinnrun.problem.model import Observation
from pinnrun.representation.approximation import Approximation
from pinnrun.residuals.engine import Engine, Mode
from pinnrun.residuals.system import evaluate

# A reading this many times the typical misfit away counts half. It never counts for nothing, so a front can be learned.
_HALF = 6.0
# A spike stands so many times farther from its neighbours than they, or usual readings, stand from each other.
_NEIGHBOURS, _SPIKE = 6, 10.0
# What a spike counts for. Whether it is wild is left to the calibration.
_LEAST_TRUST = 1e-8


@lru_cache(maxsize=64)
def spikes(observation: Observation) -> Array:
    """[rows, columns]: the readings that stand far out from their neighbours, whatever the model."""
    from scipy.spatial import KDTree

    found, ranges = np.zeros(observation.values.shape, bool), np.ptp(observation.points, axis=0)
    for column, values in enumerate(observation.values.T):
        if len(rows := np.flatnonzero(np.isfinite(values))) > 3 * _NEIGHBOURS:
            points = observation.points[rows] / np.where(ranges > 0, ranges, 1)
            near = np.sort(values[rows][KDTree(points).query(points, _NEIGHBOURS + 1)[1]], axis=1)
            apart, among = np.abs(values[rows] - np.median(near, axis=1)), near[:, -3] - near[:, 2]
            # One that is small beside the signal drags nothing far.
            least = max(_SPIKE * np.quantile(apart, 0.9), np.ptp(np.quantile(values[rows], [0.05, 0.95])) / 4)
            found[rows, column] = (apart > _SPIKE * among) & (apart > least)
    return found


def first_trust(observation: Observation) -> Array:
    return np.where(spikes(observation), _LEAST_TRUST, 1.0)


def trust_in(engine: Engine, observation: Observation, approximation: Approximation) -> Array:
    """[rows, columns]: under `robust` Cauchy's weights, which fall as the square of a large misfit."""
    if not observation.robust:
        return first_trust(observation)
    model, vector = approximation.model, approximation.vector
    fitted = evaluate(engine, model, vector, observation.expressions, observation.points, Mode()).T
    misfits = np.abs(fitted - observation.values)
    typical = np.fmax(np.nanmedian(misfits, axis=0), np.array(observation.sigma, float))
    weights = np.nan_to_num(1 / (1 + (misfits / np.maximum(_HALF * typical, 1e-150)) ** 2), nan=1.0)
    return np.clip(weights, _LEAST_TRUST, first_trust(observation))
