"""Points of their own for small features, by multiple importance sampling.

With n even points on the ground, and own points of density D on it, a point's weight is n / (n + D). So the weighted
sum over both is the same integral as that over the even points alone, and no feature can be missed.
"""

from dataclasses import replace

import numpy as np

from pinnrun.arrays import Array
from pinnrun.geometry.boxes import at_points, inside, meet, widths
from pinnrun.sampling.ground import Ground, Points
from pinnrun.sampling.zones import POINTS_AT_ONCE, Zones

# The times that the points of a box share, where each time costs an integral.
_SHARED_TIMES = 3


def with_own_points(
    ground: Ground, even: Points, zones: Zones, count: float, random: np.random.Generator, few_times: bool = False
) -> Points:
    """The even points, and about `count` for each feature whose zones lie on the ground. Weights keep their sum."""
    if not ground.dimension:
        return even
    ground = replace(ground, instants=(), cover=None)
    cells, owners = _cells(ground, zones.boxes)
    volumes = widths(cells).prod(axis=1)
    if not volumes.any() or not len(even):
        return even
    # Points for a unit of the cube's volume, in each box.
    room = np.bincount(owners, volumes, minlength=len(zones.boxes))
    densities = count * zones.shares / np.where(room > 0, room, np.inf)
    passed = np.floor(np.cumsum(densities[owners] * volumes) + random.random())
    chosen = np.repeat(np.arange(len(cells)), np.diff(passed, prepend=0).astype(int))
    shares = _lattice(len(chosen), ground.dimension, random)
    if few_times:
        shares[:, -1] = (np.floor(shares[:, -1] * _SHARED_TIMES) + random.random()) / _SHARED_TIMES
    own, sources = ground.locate(inside(cells[chosen], shares))
    boxes = zones.boxes[owners[chosen[sources]]]
    kept = np.flatnonzero(((boxes[:, 0] <= own.points) & (own.points <= boxes[:, 1])).all(axis=1))
    found = Points.join([even, own.take(kept)])
    used = np.flatnonzero(room)
    parts = np.array_split(at_points(found.points), 1 + len(found) // POINTS_AT_ONCE)
    density = np.concatenate([meet(part, zones.boxes[used]) @ densities[used] for part in parts])
    return replace(found, weights=found.weights / (1 + density * ground.acceptance / len(even)))


def _lattice(count: int, dimension: int, random: np.random.Generator) -> Array:
    """A Kronecker sequence, of which every stretch is even. Its steps are powers of the root of x^(d+1) = x + 1."""
    root = np.roots([1, *[0] * (dimension - 1), -1, -1]).real.max()
    return (random.random(dimension) + np.outer(np.arange(count), root ** -np.arange(1.0, dimension + 1))) % 1


def _cells(ground: Ground, boxes: Array) -> tuple[Array, Array]:
    """Boxes of the ground's unit cube that hold all that it maps into `boxes`, and which of those each is for."""
    problem, owners = ground.problem, np.arange(len(boxes))
    cells = np.empty((len(boxes), 2, 0))
    if ground.place is not None and ground.space_dimension:
        cells, owners = ground.place.preimages(boxes[:, :, problem.space_axes])
    if problem.time_axis is None:
        return cells, owners
    times = boxes[owners, :, problem.time_axis]
    met = (times[:, 0] <= ground.end) & (times[:, 1] >= ground.start)
    if ground.end > ground.start:
        cells = np.dstack([cells, ((times - ground.start) / (ground.end - ground.start)).clip(0, 1)])
    return cells[met], owners[met]
