"""Where a table's rows hold something that a coarse look at it would miss."""

from functools import lru_cache

import numpy as np

from pinnrun.arrays import Array
from pinnrun.problem.interpolation import Grid, Interpolant

# The nodes of each look along an axis, for one, two and three arguments. A long record needs a closer one too.
_LOOKS = (65, 2049), (33,), (17,)
# A spike departs from the coarse look by this many times what nine in ten places do. Noise does not.
_RARE = 8.0
# Below this share of the table's range, a departure is the rounding of its values.
_FAINT = 1e-4
_PROBES = 1024
_MOST = 1024


@lru_cache(maxsize=16)
def spikes(rows: Interpolant) -> list[Array]:
    """For each look that misses something, boxes in the table's arguments."""
    return [boxes for count in _LOOKS[len(rows.low) - 1] if len(boxes := _missed(rows, count))]


def _missed(rows: Interpolant, count: int) -> Array:
    """Boxes around each row of a spike or a sudden step, as far as its neighbours."""
    from scipy.interpolate import RegularGridInterpolator

    dimension = len(rows.low)
    axes = np.linspace(rows.low, rows.high, count).T
    nodes, plain = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1), (0,) * dimension
    coarse = RegularGridInterpolator(axes, rows.at(nodes.reshape(-1, dimension), plain).reshape(nodes.shape[:-1]))
    probes = np.random.default_rng(0).uniform(rows.low, rows.high, (_PROBES, dimension))
    usual = np.quantile(np.abs(rows.at(probes, plain) - coarse(probes)), 0.9)
    departure = np.abs(rows.values - coarse(rows.points))
    marked = np.flatnonzero(departure > max(_RARE * usual, _FAINT * np.ptp(rows.values)))
    boxes = _to_neighbours(rows, rows.points[marked])
    # A row whose neighbours are far away ends a long slope, which is no spike on that side.
    reach = (rows.high - rows.low) / count
    boxes = np.clip(boxes, rows.points[marked, None] - reach, rows.points[marked, None] + reach)
    if len(boxes) <= _MOST:
        return boxes
    starts = np.linspace(0, len(boxes), _MOST, endpoint=False).astype(int)
    return np.stack([np.minimum.reduceat(boxes[:, 0], starts), np.maximum.reduceat(boxes[:, 1], starts)], axis=1)


def _to_neighbours(rows: Interpolant, points: Array) -> Array:
    if isinstance(rows, Grid):
        indices = (
            np.searchsorted(axis, along)[:, None] + [-1, 1] for axis, along in zip(rows.axes, points.T, strict=True)
        )
        return np.stack([axis.take(each, mode="clip") for axis, each in zip(rows.axes, indices, strict=True)], axis=-1)
    from scipy.spatial import KDTree

    neighbours = min(2 * points.shape[1] + 1, len(rows.points))
    reach = KDTree(rows.shares(rows.points)).query(rows.shares(points), k=[neighbours])[0] * (rows.high - rows.low)
    return np.stack([points - reach, points + reach], axis=1)
