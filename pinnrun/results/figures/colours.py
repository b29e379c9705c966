"""The range of a map's colours. A singular point or edge lies beyond it, or the rest would be of one colour."""

import itertools

import numpy as np

from pinnrun.arrays import Array

# The bulk of a map is all but its frame, and this share of its pixels at each end of the scale.
_TAIL = 0.01
# An extreme that lies this many times the bulk's range beyond it would leave the bulk a third of the colours.
# The scale is then cut so that the bulk has at least half of them.
_FAR = 2.0
# Errors are uneven everywhere, so their largest must be this many times those of the bulk.
_FAR_ERROR = 10.0
# A logarithmic scale ends this many decades below the median and, if it is cut, above the bulk.
DECADES = 1.5


def shown_range(values: Array, noise: float) -> tuple[float, float]:
    """A peak that the pixels resolve is always within it. So is any peak, if the bulk varies only by `noise`."""
    (low, median, high), least, most = _bulk(values), float(np.nanmin(values)), float(np.nanmax(values))
    if not high - low > max(noise, 1e-12 * abs(median)):
        return least, most
    if low - least > _FAR * (high - low) and _is_spike(median - values):
        least = float(values[values >= low - (high - low) / 10].min())
    if most - high > _FAR * (high - low) and _is_spike(values - median):
        most = float(values[values <= high + (high - low) / 10].max())
    return least, most


def error_range(values: Array, log: bool) -> tuple[float, float]:
    (_, median, high), most = _bulk(values), float(np.nanmax(values))
    if log:
        least = max(float(np.nanmin(values)), median / 10**DECADES)
        return least, high * 10**DECADES if most > high * 10 ** (2 * DECADES) else most
    return 0.0, float(values[values <= 2 * high].max()) if 0 < _FAR_ERROR * high < most else most


def _bulk(values: Array) -> list[float]:
    """Its least, median and largest value."""
    inner = values[1:-1, 1:-1]
    return np.nanquantile(inner if np.isfinite(inner).any() else values, [_TAIL, 0.5, 1 - _TAIL]).tolist()


def _is_spike(heights: Array) -> bool:
    """Whether no pixel, with all its neighbours, reaches half of the greatest height."""
    padded, (across, up) = np.pad(heights, 1, constant_values=np.nan), heights.shape
    around = [padded[i : i + across, j : j + up] for i, j in itertools.product(range(3), repeat=2)]
    return bool(2 * np.nanmax(np.minimum(heights, np.fmin.reduce(around))) < np.nanmax(heights))
