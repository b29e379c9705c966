"""The noise of the readings, from their sigmas and their misfits."""

from dataclasses import dataclass

import numpy as np

from pinnrun.arrays import Array
from pinnrun.calibration.readings import Fit, Readings


@dataclass(frozen=True, eq=False)
class Noise:
    """By column: `sigma` of one reading, and whether the model `misses` its readings.

    By reading: the `trust`, from 0 to 1, that multiplies its weight in the next fit, and whether it is `wild`.
    The noise is `known` if a ± can rest on it. `inflation` is about how many times more variance it leaves in a
    smooth function than independent errors of that sigma would.
    """

    readings: Readings
    sigma: Array
    misses: Array
    trust: Array
    wild: Array
    known: bool
    inflation: float = 1.0
    remarks: tuple[str, ...] = ()

    def covariance(self, influence: Array) -> Array:
        """[k, k]: of the k numbers that move by `influence` [n, k] for a unit of each reading."""
        scaled = influence * self.sigma[self.readings.column, None]
        return scaled.T @ scaled

    def coloured(self, white: Array) -> Array:
        """Draws [n, k] of the noise, from independent ones of unit variance."""
        return white * self.sigma[self.readings.column, None]


def noise_of(readings: Readings, fit: Fit) -> Noise:
    counts = np.bincount(readings.column, minlength=len(readings.stated))
    data = fit.design.T @ (fit.weights[:, None] * fit.design)
    left = len(fit.misfits) - fit.spent - np.trace(np.linalg.lstsq(data + fit.penalty, data)[0])
    squares = np.bincount(readings.column, fit.misfits**2, len(counts)) / counts.clip(min=1)
    seen = np.sqrt(squares * len(fit.misfits) / max(left, 1))
    return Noise(
        readings,
        sigma=np.where(np.isnan(readings.stated), seen, readings.stated),
        misses=seen > np.maximum(3 * readings.stated, fit.floor),
        trust=np.ones(len(fit.misfits)),
        wild=np.zeros(len(fit.misfits), bool),
        known=bool(left > 2 or np.isfinite(readings.stated).all()),
    )
