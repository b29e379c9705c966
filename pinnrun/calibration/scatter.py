"""What the misfits of one column show of its errors, beyond their sigma."""

from dataclasses import dataclass
from functools import reduce
from operator import matmul

import numpy as np
from scipy.special import ndtr, stdtrit

from pinnrun.arrays import Array
from pinnrun.calibration.drift import Drift, sketch, whiten
from pinnrun.calibration.readings import Readings
from pinnrun.calibration.refit import Refit
from pinnrun.calibration.series import Series, series_of
from pinnrun.calibration.spread import spread_of


@dataclass(frozen=True, eq=False)
class Scatter:
    """The errors are the `drifts` of independent ones of these `sizes`, plus `plain` ones that make up a stated sigma.

    Arrays follow the order of the series. `white` is the misfits with all that undone, or zero if they show nothing.
    """

    series: Series
    drifts: list[Drift]
    uneven: bool
    sizes: Array
    plain: Array
    white: Array

    @classmethod
    def of(cls, readings: Readings, clean: Refit, rows: Array, sigma: float, least: float) -> "Scatter":
        """Misfits within `least` are those of exact data."""
        candidates = series_of(readings, rows)
        series, left, ones = candidates[0], clean.left[rows].sum(), np.ones(len(rows))
        inside = np.zeros(len(clean.misfits))
        inside[rows] = 1
        misfits = clean.misfits * inside
        if left < 4 or misfits @ misfits <= left * least**2:
            return cls(series, [], False, sigma * ones, 0 * ones, 0 * ones)
        absorbed = clean.absorbed(rows)
        found = whiten(misfits, absorbed, candidates)
        spread = spread_of(series, found.white, clean.left, readings.values + misfits)
        scale = np.sqrt(found.white @ found.white / left)
        sizes = scale * (ones if spread is None else spread)
        white = found.white[series.order] / sizes.clip(min=1e-9 * scale)
        if not found.drifts and spread is None:
            own = min(sigma, scale * student(left).item())
            return cls(series, [], False, own * ones, (sigma - own) * ones, white)

        shown, freedom = sizes, left
        if spread is not None:
            shares = (clean.variance[series.order] + 1e-300) * spread**2 + 1e-300
            freedom = min(left, 1 / np.sum((shares / shares.sum()) ** 2))
        if found.drifts:
            transposed = reduce(matmul, found.drifts).H
            taken, slow = (
                scale**2 * np.sum(transposed.matmat(x) ** 2)
                for x in (sketch(absorbed) if absorbed.size else 0 * inside[:, None], inside[:, None])
            )
            shown = ones * np.sqrt((misfits @ misfits + taken) / len(rows))
            freedom = min(freedom, max(len(rows) * left * shown[0] ** 2 / slow - 1, 2))
        widening = student(freedom)
        plain = np.fmax(readings.stated[readings.column[rows[0]]] - widening * shown, 0)
        return cls(series, found.drifts, spread is not None, widening * sizes, plain, white)


def student(freedom: Array | float) -> Array:
    """The factor by which two sigmas, estimated from so many degrees of freedom, hold as much as two true ones."""
    return stdtrit(np.maximum(freedom, 1), ndtr(2)) / 2
