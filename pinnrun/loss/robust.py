"""How much each reading of a `robust` observation counts in training."""

import numpy as np

from pinnrun.arrays import Array
from pinnrun.problem.model import Observation
from pinnrun.representation.approximation import Approximation
from pinnrun.residuals.engine import Engine, Mode
from pinnrun.residuals.system import evaluate

# A reading this many times the typical misfit away counts half. It never counts for nothing, so a front can be learned.
_HALF = 6.0


def trust_in(engine: Engine, observation: Observation, approximation: Approximation) -> Array:
    """[rows, columns]: Cauchy's weights, which fall as the square of a large misfit."""
    model, vector = approximation.model, approximation.vector
    fitted = evaluate(engine, model, vector, observation.expressions, observation.points, Mode()).T
    misfits = np.abs(fitted - observation.values)
    typical = np.fmax(np.nanmedian(misfits, axis=0), np.array(observation.sigma, float))
    return np.nan_to_num(1 / (1 + (misfits / np.maximum(_HALF * typical, 1e-150)) ** 2), nan=1.0)
