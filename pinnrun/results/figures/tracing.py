"""Evenly spaced streamlines of a field on a grid. Many are traced, and the longest are kept first."""

import numpy as np

from pinnrun.arrays import Array
from pinnrun.geometry.roots import lattice

# As shares of the spacing: a step, how near two lines may come, and the size of an arrowhead.
_STEP, _NEAREST, _HEAD = 0.2, 0.22, 0.3
# A line's own points are near it for this many steps, and one of fewer than these is not drawn.
_OWN, _FEWEST_STEPS = 6, 12
# A line goes round the picture at most this many times, each way from its seed.
_LAPS = 0.7
# Slower than this share of the fastest, a direction is noise.
_STILL = 1e-4


def streamlines(flow: Array, size: Array, spacing: float) -> list[Array]:
    """Lines [count, 2] that run with `flow` [2, across, up], which covers [0, size]. They end where it is NaN."""
    from scipy.spatial import KDTree

    flow = flow / np.nanmax(np.hypot(*flow))
    seeds = np.vstack([_in_eddies(flow, size, spacing), _even(size, spacing)])
    steps = int(_LAPS * 2 * size.sum() / (_STEP * spacing))
    ahead, closed = _traced(flow, size, seeds, _STEP * spacing, steps)
    behind, _ = _traced(flow, size, np.where(closed[:, None], np.nan, seeds), -_STEP * spacing, steps)
    lengths = np.isfinite(ahead[..., 0]).sum(axis=1) + np.isfinite(behind[..., 0]).sum(axis=1)
    lines: list[Array] = []
    tree = KDTree(np.full((1, 2), -2 * spacing))
    for seed in np.lexsort((-lengths, ~closed)):
        if lengths[seed] < _FEWEST_STEPS or tree.query(seeds[seed])[0] < spacing * (0.25 if closed[seed] else 0.8):
            continue
        halves = [half[np.isfinite(half[:, 0])] for half in (behind[seed], ahead[seed])]
        if not closed[seed]:
            ahead_half = _clear(halves[1], tree.data, _NEAREST * spacing)
            halves = [_clear(halves[0], np.vstack([tree.data, ahead_half[_OWN:]]), _NEAREST * spacing), ahead_half]
        # A loop is kept whole or not at all, and a small one may lie nearer to the others.
        elif np.median(tree.query(halves[1])[0]) < min(0.7, 0.02 * lengths[seed]) * spacing:
            continue
        if len(line := np.vstack([halves[0][:0:-1], halves[1]])) >= _FEWEST_STEPS:
            lines.append(line)
            tree = KDTree(np.vstack(lines))
    return lines


def arrowheads(lines: list[Array], spacing: float) -> list[Array]:
    """A few on each line, as polylines."""
    heads = []
    for line in lines:
        count = 1 + int(len(line) * _STEP / 22)
        for tip in ((np.arange(count) + 0.5) / count * len(line)).astype(int):
            back = line[tip - 1] - line[tip]
            back *= _HEAD * spacing * min(len(line) / 40, 1) / np.hypot(*back)
            side = 0.5 * np.array([-back[1], back[0]])
            heads.append(line[tip] + [back + side, (0, 0), back - side])
    return heads


def _clear(path: Array, others: Array, gap: float) -> Array:
    """Up to where it comes within `gap` of the other points, or of its own earlier turn."""
    from scipy.spatial import KDTree

    own = KDTree(path).query_pairs(gap, output_type="ndarray")
    hits = KDTree(others, balanced_tree=False).query(path)[0] < gap
    return path[: min([len(path), *np.flatnonzero(hits), *own[own[:, 1] - own[:, 0] > _OWN, 1]])]


def _even(size: Array, spacing: float) -> Array:
    counts = np.ceil(size / spacing).astype(int)
    return lattice([(np.arange(count) + 0.5) / count for count in counts]) * size


def _in_eddies(flow: Array, size: Array, spacing: float) -> Array:
    """Seeds beside the points at rest, since an eddy may be smaller than the spacing."""
    from scipy.ndimage import minimum_filter

    speed = np.nan_to_num(np.hypot(*flow), nan=-1)
    found = np.argwhere((speed == minimum_filter(speed, 3, mode="constant", cval=-1)) & (speed >= 0))
    turned = np.array([np.hypot(*flow[:, i, j]) < speed[i - 1 : i + 2, j - 1 : j + 2].mean() for i, j in found], bool)
    centres = found[turned][:50] / (np.array(speed.shape) - 1) * size
    offsets = np.array([[0, 1], [0, -1], [1, 0], [-1, 0]]) * np.array([0.3, 0.6])[:, None, None] * spacing
    return (centres[:, None] + offsets.reshape(-1, 2)).reshape(-1, 2)


def _traced(flow: Array, size: Array, seeds: Array, step: float, count: int) -> tuple[Array, Array]:
    """The paths [seeds, count, 2] by the midpoint rule, with NaN past their ends, and which are closed."""
    from scipy.ndimage import map_coordinates

    to_grid = (np.array(flow.shape[1:]) - 1) / size

    def heading(points: Array) -> Array:
        at = np.nan_to_num(points * to_grid, nan=-9).T
        velocity = np.column_stack([map_coordinates(each, at, order=1, cval=np.nan) for each in flow])
        speed = np.hypot(*velocity.T)[:, None]
        return velocity / np.where(speed > _STILL, speed, np.nan)

    paths, closed = np.full((len(seeds), count, 2), np.nan), np.zeros(len(seeds), bool)
    rows, points, here = np.arange(len(seeds)), seeds, heading(seeds)
    for number in range(count):
        going = np.isfinite(here[:, 0])
        rows, points, here = rows[going], points[going], here[going]
        if not len(rows):
            break
        paths[rows, number] = points
        back = (np.hypot(*(points - seeds[rows]).T) < 0.8 * abs(step)) & (number > 5)
        paths[rows[back], number], closed[rows[back]] = seeds[rows[back]], True
        middle = heading(points + step / 2 * here)
        points = points + step * middle
        # A line that turns back has met a sink or a point at rest.
        ended = back | ~((middle * (ahead := heading(points))).sum(axis=1) > 0)
        here = np.where(ended[:, None], np.nan, ahead)
    return paths, closed
