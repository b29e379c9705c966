"""Tests of a function whose formula is not known: where it jumps, and whether a slope is really its own."""

from collections.abc import Callable

import numpy as np

from pinnrun.arrays import Array

Function = Callable[[Array], Array]

_SUSPECTS, _HALVINGS, _SETTLING = 32, 24, 8
# Below this share of the values around it, a jump may be the rounding of float32.
_FAINT = 1e-5


@np.errstate(all="ignore")
def find_jump(value: Function, slope: Function, edges: Array) -> float | None:
    """The gaps between `edges` whose rise the slope least explains are halved, until only a jump would remain."""
    ends = np.array([edges, value(edges), slope(edges)])
    sizes = np.fmax(np.abs(ends[1, :-1]), np.abs(ends[1, 1:])) + np.nanmedian(np.abs(ends[1]))
    chosen = np.argsort(-np.nan_to_num(_unexplained(ends[:, :-1], ends[:, 1:]) / sizes))[:_SUSPECTS]
    low, high, rises = ends[:, chosen], ends[:, chosen + 1], []
    for _ in range(_HALVINGS):
        between = (low[0] + high[0]) / 2
        middle = np.array([between, value(between), slope(between)])
        below = _unexplained(low, middle) > _unexplained(middle, high)
        low, high = np.where(below, low, middle), np.where(below, middle, high)
        rises.append(np.abs(high[1] - low[1]))
    # Across a pole the rise grows, and across a steep slope it shrinks.
    jumps = (np.abs(rises[-1] / rises[-_SETTLING] - 1) < 0.1) & (rises[-1] > _FAINT * sizes[chosen])
    return float(low[0, jumps.argmax()]) if jumps.any() else None


@np.errstate(all="ignore")
def is_slope_of(value: Function, slope: Function, edges: Array) -> bool:
    """At most places. Differences tell nothing where they change with their step, or may be rounding."""
    places, steps = (edges[:-1] + edges[1:]) / 2, np.diff(edges) / 4
    fine, coarse = ((value(places + each) - value(places - each)) / (2 * each) for each in (steps, 2 * steps))
    telling = (np.abs(fine - coarse) < 3e-3 * np.abs(fine)) & (np.abs(fine * steps) > _FAINT * np.abs(value(places)))
    wrong = np.abs(fine - slope(places)) > 0.02 * np.abs(fine)
    return bool(np.count_nonzero(telling & wrong) <= max(np.count_nonzero(telling) / 10, len(places) / 100))


def _unexplained(low: Array, high: Array) -> Array:
    """Each end is [place, value, slope]."""
    return np.abs(high[1] - low[1] - (high[0] - low[0]) * (low[2] + high[2]) / 2)
