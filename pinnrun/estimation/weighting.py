"""How much each reading counts in a calibration, against the others and against the physics."""

from dataclasses import dataclass

import numpy as np

from pinnrun.arrays import Array
from pinnrun.calibration.noise import Noise
from pinnrun.estimation.measurements import Measurements
from pinnrun.loss.noise import LOWEST_LEVEL, SPREAD, slack, typical_of

# No sigma or residual counts as less than this, in scales. The normal equations resolve no more.
_LEAST = 1e-8
# Exact readings are met no better than to this share of the equations' residual.
_MET = 0.1
# Weights have settled once no sigma changes by this factor, and the level by less than the second.
_SAME_SIGMA, _SAME_LEVEL = 1.15, 3.0


@dataclass(frozen=True, eq=False)
class Weighting:
    """By column `sigma` and its `inflation` for correlation, by reading the `trust`, and the physics' `residual`."""

    measurements: Measurements
    sigma: Array
    inflation: Array
    trust: Array
    residual: float

    @classmethod
    def first(cls, measurements: Measurements, misfits: Array, trust: Array, residual: float) -> "Weighting":
        sigma = np.fmax(measurements.readings.stated, measurements.by_column(misfits, trust))
        return cls(measurements, _usable(measurements, sigma, 0.0), np.ones(len(sigma)), trust, residual)

    def after(self, residual: float, noise: Noise | None, evident: float | None) -> "Weighting":
        """`evident` is the noise, over this sigma, that was found together with the priors of any functions."""
        found = self.measurements
        if noise is None:
            return Weighting(found, self.sigma, self.inflation, self.trust, residual)
        sigma = noise.sigma if evident is None or self.least_noise is None else self.sigma * evident
        inflation = self.inflation if evident is None else noise.inflation
        return Weighting(found, _usable(found, sigma, residual), inflation, noise.trust.astype(float), residual)

    @property
    def level(self) -> float:
        """The equations are to hold as a constraint, so their residual may cost as much as a few readings do.

        But no reading counts for more than a row of them.
        """
        if not (count := len(self.measurements)):
            return 1.0
        most = min(1.0, np.sqrt(count / max(self.measurements.physical_rows, 1)))
        return float(np.clip(self._wanted / self._at_full_level, LOWEST_LEVEL, most))

    @property
    def unit(self) -> float:
        """The row of a reading that is off by its sigma. With no readings the equations are the data."""
        return self.level * self._at_full_level if len(self.measurements) else self._wanted

    @property
    def by_reading(self) -> Array:
        """What turns a misfit into standard deviations."""
        column = self.measurements.readings.column
        return np.sqrt(self.trust / self.inflation[column]) / self.sigma[column]

    @property
    def least_noise(self) -> float | None:
        """Over this sigma, if no column states its own."""
        found = self.measurements
        unstated = len(found) and np.isnan(found.readings.stated).all()
        return float(np.min(found.sizes * max(_MET * self.residual, _LEAST) / self.sigma)) if unstated else None

    def independent(self, spent: float) -> float:
        """The independent readings that these amount to, once the fields have `spent` some."""
        if not len(self.measurements):
            return 0.0
        return max(float(self.trust.sum()) - spent, 0.0) / float(
            self.inflation[self.measurements.readings.column].mean()
        )

    def is_like(self, other: "Weighting", against_priors: bool, bent: bool) -> bool:
        """Whether a step under the `other` would be much the same. Only priors make the sigmas' common size matter.

        A lower level matters only to fields that are `bent` to the readings.
        """
        if not len(self.measurements):
            return 1 / _SAME_LEVEL < other.unit / self.unit < _SAME_LEVEL
        changes = np.log(other.sigma / self.sigma) + np.log(other.inflation / self.inflation) / 2
        changes -= 0.0 if against_priors else changes.mean()
        alike = abs(changes).max() < np.log(_SAME_SIGMA) and abs(other.trust - self.trust).max() < 0.1
        rise = other.level / self.level
        return bool(alike and rise < _SAME_LEVEL and (rise > 1 / _SAME_LEVEL or not bent))

    @property
    def _wanted(self) -> float:
        return max(self.residual, _MET * _LEAST) / (2 * slack(len(self.measurements))) ** 0.5

    @property
    def _at_full_level(self) -> float:
        return typical_of(self.sigma / self.measurements.sizes) / len(self.measurements) ** 0.5


def _usable(found: Measurements, sigma: Array, residual: float) -> Array:
    """A few readings that are fitted exactly must not take all the weight, unless their sigma says so."""
    scaled, unstated = np.nan_to_num(sigma / found.sizes, nan=1.0, posinf=1.0), np.isnan(found.readings.stated)
    scaled = np.maximum(scaled, np.where(unstated, max(_MET * residual, _LEAST), _MET * _LEAST))
    return found.sizes * np.where(unstated, np.maximum(scaled, typical_of(scaled) / SPREAD), scaled)
