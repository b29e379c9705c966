"""Where patches lie. A patch is a polynomial of its own in one cell of a tree, and in one region."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pinnrun.arrays import Array
from pinnrun.geometry.frame import Frame
from pinnrun.problem.model import Problem
from pinnrun.representation.legendre import degrees, polynomials
from pinnrun.representation.streams import Index
from pinnrun.representation.tree import Tree

# A polynomial grows wildly outside its box, so a point is taken no farther out than this, in half sides.
FARTHEST = 1.1
_POINTS_AT_ONCE = 256


@dataclass(frozen=True, eq=False)
class Cells:
    """Each patch's `leaf` and `region`, and the box [patches, coordinates] about its part of that leaf."""

    tree: Tree
    leaf: Array
    region: Array
    low: Array
    high: Array
    degree: int

    def __len__(self) -> int:
        return len(self.leaf)

    @property
    def terms(self) -> int:
        """The coefficients of one polynomial."""
        return len(degrees(self.low.shape[1], self.degree))

    @cached_property
    def sides(self) -> Array:
        return self.high - self.low

    def patch_of(self, problem: Problem, points: Array) -> Array:
        """A point in a cell with no patch, as on a boundary that is also a cut, belongs to the nearest one."""
        periodic = np.array([each in problem.periodic for each in problem.coordinates])
        points = Frame(problem.low, problem.high, periodic).wrap(points)
        regions = problem.space.region_of(points[:, problem.space_axes])
        found = self.table[self.tree.leaf_of(points), np.minimum(regions, self.table.shape[1] - 1)]
        stray, size = np.flatnonzero(found < 0), self.tree.high[0] - self.tree.low[0]
        for start in range(0, len(stray), _POINTS_AT_ONCE):
            rows = stray[start : start + _POINTS_AT_ONCE]
            gaps = np.maximum(self.low - points[rows, None], points[rows, None] - self.high).clip(min=0) / size
            found[rows] = (gaps.sum(axis=2) + (self.region != regions[rows, None])).argmin(axis=1)
        return found

    def basis(self, problem: Problem, points: Array, patches: Array, indices: Sequence[Index]) -> Array:
        """Derivatives [indices, points, terms] of the polynomials of each point's patch, in its own half sides."""
        middles = (self.low + self.high)[patches] / 2
        offsets = points - middles
        for axis in (problem.coordinates.index(each) for each in problem.periodic):
            length = problem.high[axis] - problem.low[axis]
            offsets[:, axis] -= length * np.round(offsets[:, axis] / length * (1 - 1e-9))
        return polynomials(np.clip(2 * offsets / self.sides[patches], -FARTHEST, FARTHEST), self.degree, indices)

    def stretches(self, indices: Sequence[Index]) -> Array:
        """[patches, indices]: what turns a derivative in a patch's half sides into one in the coordinates."""
        return ((2 / self.sides[:, None]) ** np.reshape(indices, (-1, self.low.shape[1]))).prod(axis=2)

    @cached_property
    def table(self) -> Array:
        """The patch of each node of the tree in each region, or -1."""
        table = np.full((len(self.tree.child), self.region.max() + 2), -1)
        table[self.leaf, self.region] = np.arange(len(self))
        return table
