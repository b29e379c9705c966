"""How far a calibration's model bends within a few ± of each constant, which the linearised ± does not see.

A fit at a truth that lies three ± away must move by three ±. Where the readings respond less, as to a rate that is
too fast for them, the truth may lie farther off.
"""

import math
from collections.abc import Iterator

import numpy as np
from torch import Tensor

from pinnrun.arrays import Array
from pinnrun.estimation.calibration import Calibration
from pinnrun.estimation.spread import SECOND_ORDER

# The ± at which the model is tried, and the share of them by which the fit must move.
_REACH, _ENOUGH = 3.0, 0.8
# It is tried ever farther off, by this factor and up to so many times as far.
_FARTHER, _FARTHEST = 1.6, 12.0


def stretches(calibration: Calibration, covariance: Array) -> Array:
    """For each constant the factor by which its ± is too small, which is infinite if the data leave one side open.

    `covariance` [unknowns, constants] is that of the entries in the weights.
    """
    return np.array(
        [
            max(_stretch(calibration, index, covariance[:, index], side) for side in (-1, 1))
            for index in range(covariance.shape[1])
        ]
    )


def curvatures(calibration: Calibration, modes: Array) -> Iterator[Tensor]:
    """Steps of the fields by their RMS second order in each of these `modes` [unknowns, count] of the constants."""
    for mode in modes.T:
        if (ahead := calibration.solved_at(mode)) and (behind := calibration.solved_at(-mode)):
            yield SECOND_ORDER * (ahead[0] + behind[0])


def _stretch(calibration: Calibration, index: int, covariance: Array, side: int) -> float:
    last, unknown, size = calibration.last, calibration.sought.constants[index], math.sqrt(covariance[index])
    scale, step = calibration.corrected.model.scales[unknown.name], last.posterior.step[index]
    room = last.unknowns.high[index] - step if side > 0 else step - last.unknowns.low[index]
    # The others stay where three ± of this one take them.
    factor, others = 1.0, side * _REACH * covariance / (size or 1)
    while size and (factor < _FARTHEST or math.isfinite(room)):
        change = side * _REACH * factor * size
        # A ± is in the user's units, and a positive constant's entry is its logarithm.
        if unknown.positive:
            change = math.log1p(scale * change) / scale if scale * change > -1 else -math.inf
        if not abs(change) < room:
            return factor
        solved = calibration.solved_at(np.where(np.arange(len(others)) == index, change, others))
        if solved is None or side * (change - last.answer_to(solved[1])[index]) > _ENOUGH * _REACH * size:
            return factor
        factor *= _FARTHER
    return math.inf if size else 1.0
