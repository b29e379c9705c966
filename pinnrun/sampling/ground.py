"""The ground that a sampler covers: a place in space, over an interval of time or at one instant."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from pinnrun.arrays import Array
from pinnrun.errors import BadInput
from pinnrun.geometry.boxes import inside, widths
from pinnrun.geometry.places import Place
from pinnrun.problem.model import Problem
from pinnrun.settings import SamplerSettings

_MOST_TRIES = 4_000_000


@dataclass(frozen=True, eq=False)
class Points:
    """Points with their normals in space. `weights` has a mean near 1, and undoes an uneven density."""

    points: Array
    normals: Array
    weights: Array

    def __len__(self) -> int:
        return len(self.points)

    def take(self, chosen: Array | slice) -> "Points":
        return Points(self.points[chosen], self.normals[chosen], self.weights[chosen])

    @classmethod
    def join(cls, parts: Sequence["Points"]) -> "Points":
        return cls(
            *(np.concatenate([getattr(part, key) for part in parts]) for key in ("points", "normals", "weights"))
        )


@dataclass(frozen=True, eq=False)
class Ground:
    """`place` is a place of the geometry, or None for time alone. `region`, with its `share`, narrows the domain.

    With `instants`, points take only these shares of the interval as their times, and so share their integrals.
    A region that is too small to hit has a `cover`: boxes in the unit cube of space, to which the draws are confined.
    """

    problem: Problem
    place: Place | None
    start: float = 0.0
    end: float = 0.0
    region: int | None = None
    share: float = 1.0
    instants: tuple[float, ...] = ()
    cover: Array | None = None

    @property
    def space_dimension(self) -> int:
        return 0 if self.place is None else self.place.dimension

    @property
    def dimension(self) -> int:
        return self.space_dimension + (self.end > self.start)

    @property
    def acceptance(self) -> float:
        """The share of the unit cube that lands on the ground."""
        whole = self.share * (self.place.acceptance if self.place is not None and self.space_dimension else 1.0)
        return whole if self.cover is None else min(whole / float(widths(self.cover).prod(axis=1).sum()), 1.0)

    def at(self, time: float) -> "Ground":
        return replace(self, start=time, end=time)

    def locate(self, unit: Array) -> tuple[Points, Array]:
        """The images of points [count, dimension] of the unit cube, with time last, and the index of each source.

        A place that is a few isolated points gives all of them for each source.
        """
        if self.place is not None and self.space_dimension:
            positions, normals, kept = self.place.locate(self._covered(unit[:, : self.space_dimension]))
            sources = np.flatnonzero(kept)
        else:
            positions, normals = self._isolated()
            sources = np.repeat(np.arange(len(unit)), len(positions))
            positions, normals = np.tile(positions, (len(unit), 1)), np.tile(normals, (len(unit), 1))
        shares = unit[sources, -1] if self.end > self.start else np.zeros(len(sources))
        if self.instants:
            shares = np.array(self.instants)[(shares * len(self.instants)).astype(int)]
        times = self.start + (self.end - self.start) * shares
        found = Points(self.problem.join(positions, times), normals, np.ones(len(positions)))
        if self.region is None:
            return found, sources
        inside = self.problem.space.region_of(positions) == self.region
        return found.take(inside), sources[inside]

    def fill(self, count: int, draw: Callable[[int], Array]) -> tuple[Points, Array]:
        """The first `count` points that land on the ground, and their sources, from `draw(tries)`."""
        tries = count if self.acceptance == 1 else int(1.1 * count / self.acceptance) + 16
        while True:
            unit = draw(min(tries, max(_MOST_TRIES, 2 * count)))
            found, sources = self.locate(unit)
            if len(found) >= count or (tries >= _MOST_TRIES and len(found)):
                return found.take(slice(count)), unit[sources[:count]]
            if tries >= _MOST_TRIES:
                raise BadInput("A place is too small a part of the coordinates' ranges to be sampled. Narrow them.")
            tries *= 2

    def _covered(self, unit: Array) -> Array:
        """The first axis is divided among the boxes of the cover."""
        if self.cover is None:
            return unit
        edges = np.append(0.0, np.cumsum(widths(self.cover).prod(axis=1)))
        along = np.interp(unit[:, 0] * edges[-1], edges, np.arange(len(edges)))
        box = np.minimum(along.astype(int), len(self.cover) - 1)
        return inside(self.cover[box], np.column_stack([along - box, unit[:, 1:]]))

    def _isolated(self) -> tuple[Array, Array]:
        space = self.problem.space
        if self.place is None or not space.dimension:
            return (space.low + space.high)[None] / 2, np.zeros((1, space.dimension))
        positions, _, normals = self.place.quadrature(1)
        return positions, normals


@dataclass(frozen=True, eq=False)
class Request:
    """What a sampler is asked for. `residual` gives the size of the residual at any points."""

    ground: Ground
    count: int
    settings: SamplerSettings
    random: np.random.Generator
    residual: Callable[[Points], Array]
    interior: bool
