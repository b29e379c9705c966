"""Points in space at which the splines of one basis are read."""

import math
from collections.abc import Sequence
from functools import cache, cached_property

import numpy as np
from scipy import sparse

from pinnrun.arrays import Array
from pinnrun.patches.rules import gauss
from pinnrun.problem.model import Problem
from pinnrun.representation.knots import Basis, Knots
from pinnrun.representation.streams import Index


def as_matrix(columns: Array, values: Array, size: int) -> sparse.csr_array:
    rows = np.arange(len(columns) + 1) * columns.shape[1]
    return sparse.csr_array((values.ravel(), columns.ravel(), rows), shape=(len(columns), size))


def along_axis(knots: Knots, points: Array, order: int = 0) -> sparse.csr_array:
    return as_matrix(*knots.entries(points, order), knots.size)


def applied(matrix: sparse.csr_array, table: Array, axis: int) -> Array:
    moved = table.swapaxes(0, axis)
    return (matrix @ moved.reshape(len(moved), -1)).reshape(-1, *moved.shape[1:]).swapaxes(0, axis)


def gauss_rule(edges: Array, count: int) -> tuple[Array, Array]:
    """So many nodes in each cell, and their weights."""
    (nodes, weights), widths = gauss(count), np.diff(edges)[:, None]
    return (edges[:-1, None] + widths * nodes).ravel(), (widths * weights).ravel()


class Site:
    """Any `positions` [count, axes]. Their regions are those of the points `within`."""

    def __init__(
        self,
        problem: Problem,
        basis: Basis,
        positions: Array,
        normals: Array | None = None,
        within: Array | None = None,
    ) -> None:
        self.problem, self.basis, self.positions = problem, basis, positions
        self.normals = np.zeros_like(positions) if normals is None else normals
        self.shape: tuple[int, ...] = (len(positions),)
        self._within = positions if within is None else within
        self._matrices: dict[tuple[int, Index], sparse.csr_array] = {}

    @property
    def count(self) -> int:
        return math.prod(self.shape)

    @cached_property
    def fixed(self) -> list[Array | float]:
        """The values of the `fixed_symbols`."""
        cells = zip(self.basis.edges, self.positions.T, strict=True)
        widths = [np.diff(edges)[np.searchsorted(edges[1:-1], along)] for edges, along in cells]
        return [*self.positions.T, *self.normals.T, np.min(widths, axis=0) if widths else 0.0, *self._parameters]

    def matrix(self, component: int, index: Index) -> sparse.csr_array:
        """[points, the basis's size]."""
        if (component, index) not in self._matrices:
            entries = self.basis.entries(component, self.positions, index)
            self._matrices[component, index] = as_matrix(*entries, self.basis.size)
        return self._matrices[component, index]

    def read(self, coefficients: Array, component: int, index: Index) -> Array:
        """[stages, *shape], of coefficients [stages, size]."""
        return (self.matrix(component, index) @ coefficients.T).T

    @property
    def _parameters(self) -> list[Array]:
        if not (stated := self.problem.region_parameters):
            return []
        regions = self.problem.space.region_of(self._within)
        return [np.array(each, float)[regions].reshape(self.shape) for each in stated.values()]


class Lattice(Site):
    """All the combinations of some points along each axis, which are read one axis at a time."""

    def __init__(self, problem: Problem, basis: Basis, axes: Sequence[Array]) -> None:
        self.axes, grid = axes, np.meshgrid(*axes, indexing="ij")
        super().__init__(problem, basis, np.column_stack([each.ravel() for each in grid]) if axes else np.empty((1, 0)))
        self.shape = tuple(map(len, axes))
        self.along = cache(lambda knots, axis, order: along_axis(knots, axes[axis], order))

    @cached_property
    def fixed(self) -> list[Array | float]:
        zeros = [0.0] * (len(self.axes) + 1)
        return [*np.meshgrid(*self.axes, indexing="ij", sparse=True), *zeros, *self._parameters]

    def read(self, coefficients: Array, component: int, index: Index) -> Array:
        table = self.basis.own(coefficients, component)
        if len(index) < 2:
            return (self.along(self.basis.knots[component][0], 0, *index) @ table.T).T if index else table
        first, second = (self.along(*each) for each in zip(self.basis.knots[component], (0, 1), index, strict=True))
        # Stage by stage, the tables stay in the cache.
        return np.array([first @ (second @ each.T).T for each in table])
