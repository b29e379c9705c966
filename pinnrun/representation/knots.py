"""B-splines along one axis, and their products over space for each component."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from pinnrun.arrays import Array
from pinnrun.representation.streams import Index


@dataclass(frozen=True, eq=False)
class Knots:
    """Each of the `edges` is a knot so many `repeats`. A periodic axis ignores those of its last."""

    edges: Array
    repeats: Array
    degree: int
    periodic: bool

    @property
    def size(self) -> int:
        return int(self.repeats[:-1].sum())

    def entries(self, points: Array, order: int = 0) -> tuple[Array, Array]:
        """The splines [points, degree + 1] that are not zero at each point, and their derivatives there."""
        low, high, count = self.edges[0], self.edges[-1], self.degree + 1
        points = low + (points - low) % (high - low) if self.periodic else points
        # At the upper end it is the last cell that counts.
        points = np.clip(points, low, np.nextafter(high, low))
        splines = np.searchsorted(self._comb.t, points, "right")[:, None] - count + np.arange(count)
        values = np.take_along_axis(self._comb(points, min(order, count)), splines % count, axis=1)
        return splines % self.size, values

    @cached_property
    def vector(self) -> Array:
        """Every knot. Round a periodic axis they go on beyond both ends."""
        count, knots = self.degree + 1, np.repeat(self.edges, self.repeats)
        if not self.periodic:
            return knots
        turns, own = np.divmod(np.arange(-count, self.size + 2 * count), self.size)
        return knots[own] + turns * (self.edges[-1] - self.edges[0])

    @cached_property
    def _comb(self) -> Any:
        """Each of its outputs is the sum of splines that are too far apart to overlap."""
        from scipy.interpolate import BSpline

        count, knots = self.degree + 1, self.vector
        teeth = np.arange(len(knots) - count)[:, None] % count == np.arange(count)
        return BSpline.construct_fast(knots, teeth.astype(float), self.degree)


@dataclass(frozen=True, eq=False)
class Basis:
    """`knots` has each component's for each axis of space. Coefficients run component by component."""

    knots: tuple[tuple[Knots, ...], ...]

    @cached_property
    def shapes(self) -> list[tuple[int, ...]]:
        return [tuple(each.size for each in own) for own in self.knots]

    @cached_property
    def starts(self) -> list[int]:
        """Where each component's coefficients start, and where the last one's end."""
        return np.cumsum([0, *map(math.prod, self.shapes)]).tolist()

    @property
    def size(self) -> int:
        return self.starts[-1]

    @property
    def edges(self) -> list[Array]:
        """Of the cells, along each axis."""
        return [each.edges for each in self.knots[0]]

    def own(self, coefficients: Array, component: int) -> Array:
        """A view [..., *its shape] of one component's."""
        own = coefficients[..., self.starts[component] : self.starts[component + 1]]
        return own.reshape((*coefficients.shape[:-1], *self.shapes[component]))

    def entries(self, component: int, positions: Array, index: Index) -> tuple[Array, Array]:
        """The coefficients [positions, some] that a derivative of a component reads, and their factors."""
        columns, values = np.zeros((len(positions), 1), int), np.ones((len(positions), 1))
        for knots, along, order in zip(self.knots[component], positions.T, index, strict=True):
            splines, factors = knots.entries(along, order)
            shape = len(positions), columns.shape[1] * splines.shape[1]
            columns = (columns[:, :, None] * knots.size + splines[:, None]).reshape(shape)
            values = (values[:, :, None] * factors[:, None]).reshape(shape)
        return columns + self.starts[component], values
