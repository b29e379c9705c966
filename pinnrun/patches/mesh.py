"""The patches of a tree, and Gauss points in them and on the faces between them.

An element is a run of points whose residuals are projected on polynomials together: a patch, a face, or the part of
a place that lies in one patch.
"""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pinnrun.arrays import Array
from pinnrun.patches.cutting import Unsolvable
from pinnrun.patches.rules import INSET, cut_rule, runs
from pinnrun.problem import numeric
from pinnrun.problem.symbols import DOMAIN
from pinnrun.representation.cells import Cells
from pinnrun.representation.tree import Tree
from pinnrun.residuals.engine import Engine

# A label holds a region, or a patch, below this, and above it a code of the signs of the switches.
KINDS = 2**32
# Of the domain's measure.
_LEAST_SEEN = 0.5


@dataclass(frozen=True, eq=False)
class Elements:
    """Element k has the points from `edges[k]` to `edges[k + 1]`. It is `whole` if they are a patch's plain rule."""

    points: Array
    normals: Array
    weights: Array
    edges: Array
    patches: Array
    whole: Array

    def __len__(self) -> int:
        return len(self.patches)

    def __iter__(self) -> Iterator[slice]:
        return itertools.starmap(slice, itertools.pairwise(self.edges.tolist()))

    @cached_property
    def owner(self) -> Array:
        """Each point's element."""
        return np.repeat(np.arange(len(self)), np.diff(self.edges))

    @cached_property
    def shares(self) -> Array:
        """The weights, summing to 1 in each element."""
        return self.weights / np.add.reduceat(self.weights, self.edges[:-1])[self.owner]

    def means(self, values: Array) -> Array:
        """Over each element, along the last axis."""
        return np.add.reduceat(values * self.shares, self.edges[:-1], axis=-1)


@dataclass(frozen=True, eq=False)
class Faces:
    """Those across one axis. Their `elements` belong to the patches below them, and `above` has the others."""

    axis: int
    elements: Elements
    above: Array


class Mesh:
    """`count` is the Gauss points along each side of a patch."""

    def __init__(self, engine: Engine, tree: Tree, degree: int) -> None:
        self.engine, self.problem = engine, engine.problem
        self.count = count = degree + (2 if len(self.problem.coordinates) < 3 else 1)
        residuals = (each for term in self.problem.terms for each in term.residuals)
        space, self._switches = self.problem.space, numeric.breaks(residuals, self.problem.coordinates)
        self._plain = not self._switches and len(space.regions) < 2 and space.is_box
        low, high = tree.low[tree.leaves], tree.high[tree.leaves]
        rule = cut_rule(low, high, count, None if self._plain else self._kind)
        duration = np.delete(tree.high[0] - tree.low[0], self.problem.space_axes).prod()
        # A thin slanted part can pass between a rule's lines.
        if not self._plain and rule.weights.sum() < _LEAST_SEEN * duration * space.place(DOMAIN).measure:
            raise Unsolvable
        regions = rule.labels % KINDS - 1
        order = np.lexsort((regions, rule.box))
        edges = runs(rule.box[order], regions[order])
        first = order[edges[:-1]]
        boxes = rule.box[first]
        whole = np.diff(edges) == count ** low.shape[1]
        whole &= np.isclose(np.add.reduceat(rule.weights[order], edges[:-1]) / (high - low)[boxes].prod(axis=1), 1)
        # In a box about its own part of the cell, a sliver's polynomials are as well conditioned as any.
        lowest = np.minimum.reduceat(rule.low[order], edges[:-1])
        highest = np.maximum.reduceat(rule.high[order], edges[:-1])
        margin = 0.05 * (highest - lowest)
        lowest, highest = np.maximum(lowest - margin, low[boxes]), np.minimum(highest + margin, high[boxes])
        self.cells = Cells(tree, tree.leaves[boxes], regions[first], lowest, highest, degree)
        points, weights = rule.points[order], rule.weights[order]
        whole &= _in_plain_order(points, edges, count)
        normals = np.zeros((len(points), space.dimension))
        self.interior = Elements(points, normals, weights, edges, np.arange(len(boxes)), whole)

    def at_time(self, time: float) -> Elements:
        """The domain at the start or the end of the span."""
        cells, axis = self.cells, self.problem.time_axis
        patches = np.flatnonzero(
            (cells.tree.low[cells.leaf, axis] == time) | (cells.tree.high[cells.leaf, axis] == time)
        )
        low, high = cells.low[patches], cells.high[patches]
        low[:, axis] = high[:, axis] = time
        return self._sections(low, high, patches, [0 * low])[0]

    @cached_property
    def faces(self) -> list[Faces]:
        found = (self._faces(axis) for axis in range(len(self.problem.coordinates)))
        return [each for each in found if len(each.elements)]

    def signs(self, points: Array) -> Array:
        """A code that changes wherever a term jumps or bends."""
        evaluator, code = numeric.Evaluator(self.problem, points), np.zeros(len(points), int)
        for switch in self._switches:
            code = (3 * code + (evaluator.values(switch) > 0)) % (2**30 - 35)
        return code

    def _kind(self, points: Array, boxes: Array) -> Array:
        regions = self._region(points)
        return regions + KINDS * self.signs(points) * (regions > 0)

    def _region(self, points: Array) -> Array:
        """From 1, and 0 outside the domain."""
        return self.problem.space.region_inside(points[:, self.problem.space_axes]) + 1

    def _faces(self, axis: int) -> Faces:
        problem, cells = self.problem, self.cells
        bottoms, tops = cells.tree.low[cells.leaf, axis], cells.tree.high[cells.leaf, axis]
        period = float(problem.high[axis] - problem.low[axis]) * (problem.coordinates[axis] in problem.periodic)
        wrapping = (tops == problem.high[axis]) & (period > 0)
        below, above = _equal_pairs(np.where(wrapping, problem.low[axis], tops), bottoms)
        low, high = np.maximum(cells.low[below], cells.low[above]), np.minimum(cells.high[below], cells.high[above])
        low[:, axis] = high[:, axis] = tops[below]
        shared = (high > low).sum(axis=1) == low.shape[1] - 1
        shared &= cells.region[below] == cells.region[above]
        below, above, low, high = below[shared], above[shared], low[shared], high[shared]
        shifts = np.zeros((2, *low.shape))
        shifts[0, :, axis] = -INSET * cells.sides[below, axis]
        shifts[1, :, axis] = INSET * cells.sides[above, axis] - period * wrapping[below]
        elements, kept = self._sections(low, high, below, list(shifts))
        return Faces(axis, elements, above[kept])

    def _sections(self, low: Array, high: Array, patches: Array, shifts: list[Array]) -> tuple[Elements, Array]:
        """The parts of flat boxes that lie in their patch's region after each shift, and the boxes that have one."""

        def label(points: Array, boxes: Array) -> Array:
            own = self.cells.region[patches[boxes]] + 1
            inside = np.logical_and.reduce([self._region(points + shift[boxes]) == own for shift in shifts])
            return inside * (1 + (self.signs(points) if len(shifts) == 1 else 0))

        rule = cut_rule(low, high, self.count, None if self._plain else label)
        edges, normals = runs(rule.box), np.zeros((len(rule.points), self.problem.space.dimension))
        kept = rule.box[edges[:-1]]
        return Elements(rule.points, normals, rule.weights, edges, patches[kept], np.zeros(len(kept), bool)), kept


def _equal_pairs(first: Array, second: Array) -> tuple[Array, Array]:
    """The places in each of all the pairs of equal values."""
    order = np.argsort(second, kind="stable")
    starts, ends = (np.searchsorted(second[order], first, side) for side in ("left", "right"))
    return np.repeat(np.arange(len(first)), ends - starts), np.concatenate(
        [order[start:end] for start, end in zip(starts, ends, strict=True)]
    )


def _in_plain_order(points: Array, edges: Array, count: int) -> Array:
    """Whether each element's points run through its axes in their own order, the last one fastest."""
    ordered = np.ones(len(edges) - 1, bool)
    for axis in range(points.shape[1]):
        later = np.minimum(edges[:-1] + count ** (points.shape[1] - 1 - axis), len(points) - 1)
        ordered &= points[later, axis] > points[edges[:-1], axis]
    return ordered
