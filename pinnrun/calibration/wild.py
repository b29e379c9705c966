"""Wild readings: those that the others, fitted without them, put far beyond their own scatter."""

import numpy as np
import scipy

from pinnrun.arrays import Array
from pinnrun.calibration.readings import Fit, Readings
from pinnrun.calibration.refit import Refit
from pinnrun.calibration.series import Series, series_of

# The chance that Gaussian noise has a wild reading, in a data set of any size, were its scatter known.
_FALSE_ALARMS = 2e-4
# Beyond this many robust sigmas a reading is left out, until the test clears it.
_SUSPECT = 3.0
# So many suspects in a row are a misfit of the model, or a noisier stretch.
_STRETCH = 10


def wild_readings(readings: Readings, fit: Fit, whole: Refit, least: Array) -> tuple[Array, Refit]:
    """[n]: whether each is wild, and the fit without those. By column, the noise is known to be at `least` so large."""
    used = whole.weights > 0
    columns = [np.flatnonzero(used & (readings.column == each)) for each in np.unique(readings.column[used])]
    chance = _FALSE_ALARMS / (2 * len(used))
    wild = _suspects(readings, fit, whole, columns, least, -scipy.special.ndtri(chance))
    # Suspects are only ever cleared, and each refit brings the model nearer to those that remain.
    for _ in range(6):
        if not wild.any() or wild.sum() > whole.left.sum() / 2:
            break
        clean, before = Refit.of(fit, whole.weights * ~wild), wild.sum()
        for rows in columns:
            wild[rows] = _confirmed(readings, fit, clean, rows, least, chance)
        if wild.sum() == before:
            return wild, clean
    return np.zeros_like(wild), whole


def _suspects(readings: Readings, fit: Fit, whole: Refit, columns: list[Array], least: Array, limit: float) -> Array:
    """Each round gives the model's value to the readings beyond a threshold, which falls from the largest misfit.

    So the wildest go first, and unmask the others, with no new factorisation. There are no suspects unless one
    comes near `limit` robust sigmas.
    """
    misfits, root = whole.misfits, np.sqrt(whole.left.clip(min=1e-6))
    # The others cannot contradict a reading that the fit follows wherever it lies.
    testable = whole.left > 1e-3
    suspects, scatter = np.zeros(len(misfits), bool), np.full(len(misfits), np.inf)
    threshold, settled = np.inf, 0
    for _ in range(200):
        # A reading that is left out misses by more, and one that is fitted by less, than its noise.
        sizes = np.abs(misfits) * np.where(suspects, root, 1 / root)
        for rows in columns:
            scatter[rows] = max(
                np.median(sizes[rows]) / scipy.special.ndtri(0.75), least[readings.column[rows[0]]], 1e-100
            )
        sizes *= testable & (np.abs(misfits) > fit.floor[readings.column])
        scores, weighted = sizes / scatter, sizes * np.sqrt(whole.weights)
        threshold = 0.7 * min(threshold, weighted.max())
        doubtful = scores > _SUSPECT / 2
        suspects = doubtful & (weighted > threshold)
        settled = settled + 1 if (suspects == doubtful).all() else 0
        if settled == 4:
            break
        misfits = whole.misfits + whole.basis @ (whole.basis.T @ (whole.weights * misfits * suspects))
    return (scores > _SUSPECT) & (scores.max() > 0.8 * limit)


def _confirmed(readings: Readings, fit: Fit, clean: Refit, rows: Array, least: Array, chance: float) -> Array:
    """Of one column: the suspects that are beyond the scatter of the rest, and of their neighbours among those."""
    column, wild = readings.column[rows[0]], clean.weights[rows] == 0
    if not wild.any():
        return wild
    misfits, weight = clean.misfits[rows], clean.weights[rows].max()
    squares = misfits**2 / np.where(wild, 1 + weight * clean.variance[rows], 1)
    left = np.where(wild, 1, clean.left[rows])
    sensors = series_of(readings, rows)[0]
    neighbours = [
        Series(np.searchsorted(rows, sensors.order), sensors.gaps),
        Series.along(np.arange(len(rows)), readings.values[rows] + misfits),
    ]
    for _ in range(50):
        freedom, total = max(left[~wild].sum(), 1e-9), squares[~wild].sum()
        as_stated = total <= least[column] ** 2 * scipy.special.chdtri(max(freedom, 1), 0.05) and np.isfinite(
            readings.stated[column]
        )
        limit = -scipy.special.ndtri(chance) if as_stated else -scipy.special.stdtrit(max(freedom, 0.5), chance)
        variance = np.maximum.reduce([_nearby(each, squares, left, wild) for each in neighbours])
        bound = limit**2 * variance.clip(min=max(total / freedom, least[column] ** 2))
        still = wild & (squares > bound) & (np.abs(misfits) > fit.floor[column])
        if still.sum() == wild.sum():
            break
        wild = still
    return wild


def _nearby(series: Series, squares: Array, left: Array, wild: Array) -> Array:
    """The variance of the readings round each one that are not suspects."""
    group, at = series.group, np.arange(len(wild))
    reach = max(_STRETCH // 2, int(np.sqrt(len(wild))))
    low = np.maximum(at - reach, np.searchsorted(group, group))
    high = np.minimum(at + reach + 1, np.searchsorted(group, group, side="right"))
    sums = np.cumsum(np.pad((np.array([squares, left]) * ~wild)[:, series.order], ((0, 0), (1, 0))), axis=1)
    total, freedom = sums[:, high] - sums[:, low]
    variance = np.empty(len(wild))
    variance[series.order] = np.where((freedom <= 0) & (high - low >= _STRETCH), np.inf, total / freedom.clip(min=1))
    return variance
