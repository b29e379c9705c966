"""The range of a map's colours. A singular point or edge lies beyond it, or the rest would be of one colour."""

import itertools
from collections.abc import Callable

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
# Two maps are of one field if most of their pixels differ by less than this share of the scale.
_ALIKE = 0.02


def shown_range(values: Array, noise: float) -> tuple[float, float]:
    """A peak that the pixels resolve is always within it. So is any peak, if the bulk varies only by `noise`."""
    return _without_spikes(values, noise, _bulk(values, values[1:-1, 1:-1]), _least_around_pixels)


def cut_like(first: Array, shown: tuple[float, float], other: Array, own: tuple[float, float]) -> tuple[float, float]:
    """The range of an `other` map of the same field. In a coarse reference a singular point looks like a peak."""
    low, high = shown
    if first.shape != other.shape or not np.mean(np.abs(first - other) < _ALIKE * (high - low)) > 0.5:
        return own
    return low if low > np.nanmin(first) else own[0], high if high < np.nanmax(first) else own[1]


def surface_range(values: Array, noise: float, triangles: Array, creases: Array) -> tuple[float, float]:
    """The same for values at the nodes of a surface, whose sharp edges stand for a map's frame."""

    def least_around(heights: Array) -> Array:
        least = heights.copy()
        np.fmin.at(least, triangles, np.fmin.reduce(heights[triangles], axis=1, keepdims=True))
        return least

    return _without_spikes(values, noise, _bulk(values, np.delete(values, creases.ravel())), least_around)


def _without_spikes(
    values: Array, noise: float, bulk: list[float], least_around: Callable[[Array], Array]
) -> tuple[float, float]:
    def is_spike(heights: Array) -> bool:
        """Whether no point, with all its neighbours, reaches half of the greatest height."""
        return bool(2 * np.nanmax(np.minimum(heights, least_around(heights))) < np.nanmax(heights))

    (low, median, high), least, most = bulk, float(np.nanmin(values)), float(np.nanmax(values))
    if not high - low > max(noise, 1e-12 * abs(median)):
        return least, most
    if low - least > _FAR * (high - low) and is_spike(median - values):
        least = float(values[values >= low - (high - low) / 10].min())
    if most - high > _FAR * (high - low) and is_spike(values - median):
        most = float(values[values <= high + (high - low) / 10].max())
    return least, most


def error_range(values: Array, log: bool) -> tuple[float, float]:
    (_, median, high), most = _bulk(values, values[1:-1, 1:-1]), float(np.nanmax(values))
    if log:
        least = max(float(np.nanmin(values)), median / 10**DECADES)
        return least, high * 10**DECADES if most > high * 10 ** (2 * DECADES) else most
    return 0.0, float(values[values <= 2 * high].max()) if 0 < _FAR_ERROR * high < most else most


def _bulk(values: Array, inner: Array) -> list[float]:
    """Its least, median and largest value."""
    return np.nanquantile(inner if np.isfinite(inner).any() else values, [_TAIL, 0.5, 1 - _TAIL]).tolist()


def _least_around_pixels(heights: Array) -> Array:
    padded, (across, up) = np.pad(heights, 1, constant_values=np.nan), heights.shape
    around = [padded[i : i + across, j : j + up] for i, j in itertools.product(range(3), repeat=2)]
    return np.fmin.reduce(around)
