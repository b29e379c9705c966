"""What the misfits of one column show of its errors, beyond their sigma."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy
from scipy.sparse.linalg import LinearOperator

from pinnrun.arrays import Array
from pinnrun.calibration.drift import sketch, whiten
from pinnrun.calibration.patchiness import patchy
from pinnrun.calibration.readings import Readings
from pinnrun.calibration.refit import Refit
from pinnrun.calibration.series import Series, series_of
from pinnrun.calibration.unevenness import spread_of


@dataclass(frozen=True, eq=False)
class Scatter:
    """The errors are the `drifts` of independent ones of these `sizes`, plus `plain` ones that make up a stated sigma.

    Arrays follow the order of the series. `white` is the misfits with all that undone, or zero if they show nothing.
    So many readings, `alike`, are worth one independent one.
    """

    series: Series
    sizes: Array
    plain: Array
    white: Array
    drifts: Sequence[LinearOperator] = ()
    uneven: bool = False
    alike: float = 1.0

    @classmethod
    def of(cls, readings: Readings, clean: Refit, rows: Array, sigma: float, least: float) -> "Scatter":
        """`sigma` holds if the misfits show nothing else. Those within `least` are of exact data."""
        candidates = series_of(readings, rows)
        series, left, ones = candidates[0], clean.left[rows].sum(), np.ones(len(rows))
        inside = np.zeros((len(clean.misfits), 1))
        inside[rows] = 1
        misfits = clean.misfits * inside[:, 0]
        if left < 4 or misfits @ misfits <= left * least**2:
            return cls(series, sigma * ones, 0 * ones, 0 * ones)
        absorbed = clean.absorbed(rows)
        found = whiten(misfits, absorbed, candidates)
        if found.drifts and (field := patchy(rows, readings.points, misfits, absorbed)):
            found = max(found, field, key=lambda each: each.variance_along(inside, left))
        spread = spread_of(series, found.white, clean.left, readings.values + misfits)
        scale = np.sqrt(found.white @ found.white / left)
        sizes = scale * (ones if spread is None else spread)
        white = found.white[series.order] / sizes.clip(min=1e-9 * scale)
        if not found.drifts and spread is None:
            own = min(sigma, scale * student(left).item())
            return cls(series, own * ones, (sigma - own) * ones, white)

        shown, freedom, alike = sizes, left, 1.0
        if spread is not None:
            shares = clean.variance[series.order] * spread**2 + 1e-100
            freedom = min(left, shares.sum() ** 2 / (shares @ shares))
        if found.drifts:
            # What the fit took of the errors is missing from the misfits.
            variance = float(misfits @ misfits + found.variance_along(sketch(absorbed), left)) / len(rows)
            shown, alike = np.sqrt(variance), found.variance_along(inside, left) / len(rows) / variance
            freedom = min(freedom, max(left / alike - 1, 2))
        widening = student(freedom)
        plain = np.fmax(readings.stated[readings.column[rows[0]]] - widening * shown, 0) * ones
        return cls(series, widening * sizes, plain, white, found.drifts, spread is not None, min(alike, len(rows)))


def student(freedom: Array | float) -> Array:
    """The factor by which two sigmas, estimated from so many degrees of freedom, hold as much as two true ones."""
    return scipy.special.stdtrit(np.maximum(freedom, 1), scipy.special.ndtr(2)) / 2
