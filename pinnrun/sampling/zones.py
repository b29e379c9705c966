"""The zones of a small feature: its own boxes, and ever wider ones around them, over which its effect spreads."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from pinnrun.arrays import Array
from pinnrun.geometry.boxes import at_points, meet, widths
from pinnrun.problem.features import Feature, features_of_places, features_of_terms
from pinnrun.problem.model import Problem

# Each zone is this many times wider than the one inside it.
GROWTH = 4.0
# Even points serve a zone that takes this share of the coordinates' box.
WIDEST = 0.2
# The feature's own boxes get this share of its points, and the zones around them divide the rest.
_CORE = 1 / 3
# Of a hundred points in boxes that a feature fills less than this, none may hit it.
_LEAST_FILLED = 0.05
# The points that are compared with all boxes at once.
POINTS_AT_ONCE = 1024


@dataclass(frozen=True, eq=False)
class Zones:
    """Boxes [count, 2, coordinates], each with the `shares` of its feature's points that it gets.

    Of each box's zone, `levels` counts the zones inside it, `volumes` is its share of the coordinates' box, and
    `owners` is its index among `features`.
    """

    features: tuple[Feature, ...]
    boxes: Array
    shares: Array
    levels: Array
    volumes: Array
    owners: Array

    @property
    def elusive(self) -> Feature | None:
        """A feature that is so much thinner than its boxes that its own points could miss it too."""
        return next((each for each in self.features if each.filled < _LEAST_FILLED), None)

    def only(self, chosen: Array) -> "Zones":
        arrays = self.boxes, self.shares, self.levels, self.volumes, self.owners
        return Zones(self.features, *(each[chosen] for each in arrays))

    def at_all_times(self, problem: Problem) -> "Zones":
        boxes, axis = self.boxes.copy(), problem.time_axis
        boxes[:, 0, axis], boxes[:, 1, axis] = problem.low[axis], problem.high[axis]
        return replace(self, boxes=boxes)

    def innermost(self, points: Array) -> Array:
        """The first box of the smallest zone that holds each point, or -1."""
        found = []
        for part in np.array_split(at_points(points), 1 + len(points) // POINTS_AT_ONCE):
            volumes = np.where(meet(part, self.boxes), self.volumes, np.inf)
            found.append(np.where(np.isfinite(volumes).any(axis=1), volumes.argmin(axis=1), -1))
        starts = np.diff(self.owners, prepend=-1) | np.diff(self.levels, prepend=-1)
        return np.append(np.maximum.accumulate(np.arange(len(starts)) * (starts != 0)), -1)[np.concatenate(found)]

    def hold(self, points: Array) -> Array:
        return self.innermost(points) >= 0

    def influence(self, points: Array) -> Array:
        """How much a residual at each point moves a solution that smooths it, beside one that is spread widely.

        A residual r on a share s of the domain has the mean square r² s, but its effect goes with its total, r s.
        So this is √s for the innermost zone that holds the point.
        """
        return np.sqrt(np.minimum(np.append(self.volumes, 1.0)[self.innermost(points)] / WIDEST, 1.0))


def zones_of(problem: Problem, values: Mapping[str, float] | None = None) -> Zones | None:
    """None if nothing is small. A small region needs none, since each region is a ground of its own."""
    small = tuple(each for each in (*features_of_terms(problem, values), *features_of_places(problem)) if each.small)
    return _zones(problem, small) if small else None


@lru_cache(maxsize=8)
def _zones(problem: Problem, small: tuple[Feature, ...]) -> Zones:
    parts, size = [], problem.high - problem.low
    for owner, feature in enumerate(small):
        nested = _nested((feature.boxes - problem.low) / size)
        for level, boxes in enumerate(nested):
            share = 1.0 if len(nested) == 1 else (1 - _CORE) / (len(nested) - 1) if level else _CORE
            volumes, ones = widths(boxes).prod(axis=1), np.ones(len(boxes), dtype=int)
            each_box = share * volumes / volumes.sum(), level * ones, volumes.sum() * ones, owner * ones
            parts.append((problem.low + boxes * size, *each_box))
    return Zones(small, *map(np.concatenate, zip(*parts, strict=True)))


def _nested(boxes: Array) -> list[Array]:
    """In shares of the coordinates' ranges."""
    sizes = np.median(widths(boxes), axis=0)
    reach = max(sizes[sizes > 1e-15].min(initial=1.0), 1e-15) / 2
    # A feature on a face reaches as far into the domain as it is wide. The rest covers rounding.
    found = [boxes + np.outer([-1, 1], np.where(sizes > 1e-15, 1e-15, reach))]
    while True:
        reach *= GROWTH
        wider = boxes + np.array([[-reach], [reach]])
        if len(boxes) > 1:
            # On a common lattice, the many boxes of a thin feature become fewer.
            on_lattice = np.stack([np.floor(boxes[:, 0] / reach) - 1, np.ceil(boxes[:, 1] / reach) + 1], axis=1)
            wider = np.unique(on_lattice, axis=0) * reach
        if widths(wider.clip(0, 1)).prod(axis=1).max() > WIDEST or reach > WIDEST:
            return [each.clip(-1e-12, 1 + 1e-12) for each in found]
        found.append(wider)
