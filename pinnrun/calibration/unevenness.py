"""Noise whose size differs within a column: by sensor, with the value, or along the record."""

import numpy as np
import scipy

from pinnrun.arrays import Array
from pinnrun.calibration.series import Series

# The chance, for each grouping, that even noise is taken for uneven.
_FALSE_ALARMS = 1e-3


def spread_of(series: Series, misfits: Array, left: Array, model: Array) -> Array | None:
    """The size of the noise at each reading of the series, over its RMS; None unless that differs significantly.

    The groups are those that Bartlett's test tells apart best.
    """
    squares, left, count = misfits[series.order] ** 2, left[series.order], len(series.order)
    if left.sum() < 8 or not squares.any():
        return None
    squares = squares * left.sum() / squares.sum()
    bins = max(3, round(np.sqrt(count) / 2))
    ranks = np.argsort(np.argsort(model[series.order], kind="stable"))
    groupings = [ranks * bins // count, np.arange(count) * bins // count]
    if 3 <= series.mean_count < count:
        groupings.append(series.group)
    chance, _, group = min((*_bartlett(each, squares, left), each.tolist()) for each in groupings)
    if chance > _FALSE_ALARMS:
        return None
    # Within a group it may differ too, which only a reading's own misfit shows.
    pooled = (np.bincount(group, squares) / np.bincount(group, left).clip(min=1e-9))[group]
    return np.sqrt((squares + pooled) / (left + 1))


def _bartlett(group: Array, squares: Array, left: Array) -> tuple[float, float]:
    """The chance of so large a difference among the groups' variances, and minus its statistic to break ties."""
    freedom, totals = np.bincount(group, left), np.bincount(group, squares)
    freedom, totals = freedom[freedom > 1], totals[freedom > 1].clip(min=1e-12)
    if len(freedom) < 2:
        return 1.0, 0.0
    statistic = freedom @ np.log(totals.sum() / freedom.sum() * freedom / totals)
    statistic /= 1 + (np.sum(1 / freedom) - 1 / freedom.sum()) / (3 * len(freedom) - 3)
    return float(scipy.special.chdtrc(len(freedom) - 1, max(statistic, 0))), -statistic
