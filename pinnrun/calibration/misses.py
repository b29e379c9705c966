"""Whether the misfits of a column are a failure of the model, rather than noise."""

import numpy as np
import scipy

from pinnrun.arrays import Array
from pinnrun.calibration.readings import Fit, Readings
from pinnrun.calibration.refit import Refit
from pinnrun.calibration.scatter import Scatter
from pinnrun.calibration.series import Series
from pinnrun.loss.periodogram import peaks_of

# A sigma is often stated too small by a factor of two, and seldom by more than this.
_SUBSTANTIAL = 3.0
# A trend, an arch or a sine amounts to three or four independent readings.
_FEW = 4.5


def is_missed(readings: Readings, fit: Fit, clean: Refit, scatter: Scatter, step: float) -> bool:
    """Of the column of this scatter, whose values are rounded to `step`."""
    rows = scatter.series.order
    column, misfits, left = readings.column[rows[0]], clean.misfits[rows], clean.left[rows].sum()
    size = np.sqrt(np.mean(misfits**2))
    # A fit that wild readings dragged far is not linear enough to be judged from here.
    dragged = np.sqrt(np.mean((misfits - fit.misfits[rows]) ** 2))
    if size <= max(fit.floor[column], dragged, step / 2):
        return False
    if np.isfinite(stated := readings.stated[column]):
        freedom = max(left, 1)
        return bool(
            np.sum((misfits / stated) ** 2) > max(_SUBSTANTIAL**2 * freedom, scipy.special.chdtri(freedom, 1e-4))
        )
    # A steady signal is all noise, and so is most of a long record of one short pulse: neither is missed.
    values = readings.values[rows]
    as_signal = left > 8 and size**2 > 0.6 * np.var(values) and size < np.ptp(values + misfits) < 7 * size
    # A weak signal is smaller than its noise too, but then no wave is left in the misfits.
    points = readings.points[rows]
    as_signal = as_signal and any(peaks_of(points, misfits, axis) for axis in range(points.shape[1]))
    return bool(as_signal or is_smooth(scatter, clean))


def is_smooth(scatter: Scatter, clean: Refit) -> bool:
    """Whether the misfits amount to only a few readings, and to fewer than chance would make of so many."""
    left = clean.left[scatter.series.order].sum()
    return independent_readings(scatter.series, clean.misfits) < min(_FEW, left if scatter.drifts else left / 6)


def independent_readings(series: Series, misfits: Array) -> float:
    """The length of a series over the sum of its squared autocorrelations, times the number of series that differ."""
    group = series.group
    counts = np.bincount(group)
    parts = np.split(misfits[series.order], np.cumsum(counts)[:-1])
    # An offset of each sensor is noise.
    parts = [part - part.mean() for part in parts if 2 * len(part) > counts.max()]
    table = np.zeros((len(parts), counts.max()))
    for row, part in zip(table, parts, strict=True):
        row[: len(part)] = part
    if not table.any() or counts.max() < 6:
        return np.inf
    table /= np.abs(table).max()
    power = np.sum(np.abs(np.fft.fft(table, 2 * table.shape[1])) ** 2, axis=0)
    return _participation(power) / 2 * _participation(np.linalg.svd(table, compute_uv=False) ** 2)


def _participation(shares: Array) -> float:
    return float(shares.sum() ** 2 / (shares @ shares))
