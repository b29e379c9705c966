"""The boundary and the interfaces, as the parts of facets that have different things on their two sides.

Every outline is a candidate. Looking one step to each side of a point tells whether it bounds the domain, which way
is out, and whether an earlier candidate lies on it too. So outlines that coincide count once or cancel.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pinnrun.arrays import Array
from pinnrun.geometry.bounds import candidates, stacked
from pinnrun.geometry.domain import Domain
from pinnrun.geometry.facets import Flat
from pinnrun.geometry.implicit import Mesh, zero_facets
from pinnrun.geometry.inequalities import Level
from pinnrun.geometry.neighbours import cutting_columns, cutting_levels, cutting_shapes
from pinnrun.geometry.shapes import Ball, Cylinder, Shape
from pinnrun.geometry.sweep import Strips, Sweep, encode, uncut_strips

Break = Callable[[Array], Array]
# The most shapes that a sweep can afford to follow at once: in a plane, in a solid, and round ones in a solid.
MOST_SWEPT, MOST_IN_A_SOLID, MOST_ROUND_IN_A_SOLID = 24, 12, 6
# The points at which facets that are too much cut to sweep are classified: in all, and at least on each.
SAMPLES, FEWEST_SAMPLES = 2**17, 2**8


@dataclass(frozen=True, eq=False)
class Sides:
    """Points on candidate facets, and what lies on each side. `rank` is the candidate that each came from."""

    surfaces: "Surfaces"
    positions: Array
    normals: Array
    rank: Array

    @cached_property
    def probes(self) -> tuple[Array, Array]:
        return self.surfaces.domain.frame.straddle(self.positions, self.normals)

    def both(self, test: Callable[[Array], Array]) -> Array:
        """A test's results [2, count] behind and ahead."""
        return test(np.vstack(self.probes)).reshape(2, -1)

    def on(self, outline: Shape | Level) -> Array:
        if isinstance(outline, Level):
            return np.not_equal(*self.both(outline.contains))
        on = np.zeros(len(self.rank), dtype=bool)
        on[self._rows_on.get(outline, [])] = True
        return on

    @cached_property
    def _rows_on(self) -> dict[Shape, Array]:
        """The points that lie on the outline of each shape that is near any."""
        surfaces, frame, (behind, ahead) = self.surfaces, self.surfaces.domain.frame, self.probes
        numbers, found = np.arange(len(self.rank)), {}
        for index, rows in candidates(surfaces.boxes, self.positions, 2 * frame.step * frame.size):
            shape = surfaces.shapes[index]
            found[shape] = numbers[rows][shape.contains(behind[rows]) != shape.contains(ahead[rows])]
        return found

    @cached_property
    def inside(self) -> Array:
        return self.both(self.surfaces.domain.inside)

    @cached_property
    def inside_wrapped(self) -> Array:
        domain = self.surfaces.domain
        if not domain.frame.periodic.any():
            return self.inside
        return self.both(lambda positions: domain.inside(domain.frame.wrap(positions)))

    @cached_property
    def regions(self) -> Array:
        domain = self.surfaces.domain
        return self.both(lambda positions: domain.match(domain.frame.wrap(positions)))

    @cached_property
    def first(self) -> Array:
        """Whether no earlier candidate passes through the point."""
        first = np.ones(len(self.rank), dtype=bool)
        for rank, outline in enumerate(self.surfaces.outlines[: self.rank.max(initial=0)]):
            rows = np.flatnonzero(self.on(outline)) if isinstance(outline, Level) else self._rows_on.get(outline)
            if rows is not None:
                first[rows] &= self.rank[rows] <= rank
        return first

    @cached_property
    def bounding(self) -> Array:
        """On the boundary, or on a periodic face."""
        return self.first & np.not_equal(*self.inside)

    @cached_property
    def boundary(self) -> Array:
        return self.bounding & ~self.inside_wrapped.all(axis=0)

    @cached_property
    def interface(self) -> Array:
        # Of two periodic faces, the low one stands for both.
        frame = self.surfaces.domain.frame
        high = (np.maximum(*self.probes) > frame.high + frame.rounding * frame.size).any(axis=1)
        return self.first & self.inside_wrapped.all(axis=0) & np.not_equal(*self.regions) & ~high

    def turn(self, interface: bool) -> Array:
        """1 where the facet's normal leaves the domain, or the earlier region of an interface, and else -1."""
        return np.where(np.less(*self.regions) if interface else self.inside[0], 1.0, -1.0)


Test = Callable[[Sides], Array]


@dataclass(frozen=True, eq=False)
class Cells:
    """A survey of all the facets: cells [low, high] of their unit cubes, on each of which every test is constant.

    `sides` are taken at the point `unit` of each.
    """

    facet: Array
    unit: Array
    low: Array
    high: Array
    measures: Array
    sides: Sides

    def extremes(self) -> Array:
        """In three dimensions, about where each round facet of the boundary and the interfaces begins and ends in x."""
        sides, found = self.sides, [np.empty((0, 3))]
        shown = sides.bounding | sides.interface
        for index in np.unique(self.facet[shown]):
            if not isinstance(facet := sides.surfaces.facets[index], Flat | Mesh):
                rows = shown & (self.facet == index)
                along = np.linspace(self.low[rows, 1], self.high[rows, 1], 65)
                positions = facet.at(np.column_stack([np.tile(self.unit[rows, 0], len(along)), along.ravel()]))[0]
                found.append(positions[[positions[:, 0].argmin(), positions[:, 0].argmax()]])
        return np.vstack(found)


class Surfaces:
    def __init__(self, domain: Domain, shapes: Sequence[Shape], levels: Sequence[Level]) -> None:
        """`shapes` and `levels` are all that can divide a facet."""
        self.domain, self.shapes = domain, [domain.box, *shapes]
        self.boxes = stacked([shape.bounds for shape in self.shapes])
        self.dimension = len(domain.frame.low) - 1
        solid: list[Shape] = [domain.box, *domain.shapes]
        self.outlines: list[Shape | Level] = [*solid, *domain.levels]
        groups = [shape.facets() for shape in solid] + [zero_facets(level, domain.frame) for level in domain.levels]
        self.facets = [facet for group in groups for facet in group]
        self.ranks = np.repeat(np.arange(len(groups)), [len(group) for group in groups])
        self.measures = np.array([facet.measure for facet in self.facets])
        too_many_for_a_solid = len(shapes) > MOST_IN_A_SOLID or _count_round(shapes) > MOST_ROUND_IN_A_SOLID
        self.crowded = too_many_for_a_solid if self.dimension == 2 else len(shapes) > MOST_SWEPT
        owners = [self.outlines[rank] for rank in self.ranks]
        if self.crowded:
            self._cutting = cutting_shapes(self.facets, owners, self.shapes, domain.frame)
            self._levels = cutting_levels(self.facets, levels)
        else:
            self._cutting = [[shape for shape in self.shapes if shape is not owner] for owner in owners]
            self._levels = [list(levels)] * len(owners)
        self.sampled = np.array([self._is_sampled(index) for index in range(len(self.facets))])

    def sides(self, facet: Array, unit: Array) -> Sides:
        """At points of the unit cubes of the given facets."""
        positions, normals = np.empty((2, len(unit), self.dimension + 1))
        order, counts = np.argsort(facet), np.bincount(facet)
        ends = np.cumsum(counts)
        for index in np.flatnonzero(counts):
            rows = order[ends[index] - counts[index] : ends[index]]
            positions[rows], normals[rows] = self.facets[index].at(unit[rows])
        return Sides(self, positions, normals, self.ranks[facet])

    def survey(self) -> Cells:
        lines = 24 if self.dimension < 3 else max(2, int(2000 ** (1 / (self.dimension - 1))))
        parts = [self._strips(index, lines) for index in range(len(self.facets))]
        facet = np.repeat(np.arange(len(parts)), [len(part.line) for part in parts])
        shares = np.concatenate([part.weights * (part.lengths if self.dimension else 1) for part in parts])
        low, high = np.vstack([part.low for part in parts]), np.vstack([part.high for part in parts])
        # Outlines that nearly coincide leave slivers, thinner than the step by which a side is told.
        extent = np.array([self._extent(index) for index in range(len(parts))])[facet]
        solid = ((high - low) * extent[:, None] > 2 * self.domain.frame.step).all(axis=1)
        facet, unit = facet[solid], np.vstack([part.points for part in parts])[solid]
        measures = shares[solid] * self.measures[facet]
        return Cells(facet, unit, low[solid], high[solid], measures, self.sides(facet, unit))

    def sweep_of(self, index: int, test: Test, breaks: Sequence[Break]) -> Sweep:
        """Of the part of a facet's unit cube that passes a test."""

        def label(unit: Array) -> Array:
            sides = self.sides(np.full(len(unit), index), unit)
            signs = [each(sides.positions) > 0 for each in breaks]
            return test(sides) * encode(np.column_stack([*sides.regions, *signs]))

        return self._sweep(index, self._dividers(index, self._cutting[index], breaks), label)

    def _strips(self, index: int, lines: int) -> Strips:
        facet = self.facets[index]
        if not self.dimension:
            nothing = np.empty((1, 0))
            return Strips(np.zeros(1, dtype=int), nothing, nothing, nothing, np.ones(1))
        if isinstance(facet, Mesh):
            a, b = facet.areas[:-1] / facet.measure, facet.areas[1:] / facet.measure
            ones = np.ones(len(a))
            centroids = np.column_stack([a + (b - a) * 4 / 9, ones / 2])
            return Strips(np.arange(len(a)), centroids, np.column_stack([a, 0 * a]), np.column_stack([b, ones]), b - a)
        if not self.sampled[index]:
            return self._swept(index, self._cutting[index], lines)
        samples = max(SAMPLES * self.measures[index] / self.measures[self.sampled].sum(), FEWEST_SAMPLES)
        lines = round(samples**0.5)
        return self._swept(index, [], lines).chopped(lines)

    def _swept(self, index: int, shapes: Sequence[Shape], lines: int) -> Strips:
        if not shapes and not self._levels[index]:
            return uncut_strips(self.dimension, lines)
        levels = self._dividers(index, shapes, ())
        return self._sweep(index, levels, lambda unit: encode(levels(unit) > 0)).strips(lines)

    def _is_sampled(self, index: int) -> bool:
        """Whether a facet's cells are classified at a point each, and not cut where an outline crosses them."""
        facet, cutting = self.facets[index], self._cutting[index]
        # A sweep along a round cut is dear. The box can afford some, as it has only six faces.
        most_round = MOST_ROUND_IN_A_SOLID if self.ranks[index] == 0 else 0
        dear = len(cutting) > MOST_SWEPT or _count_round(cutting) > most_round
        return isinstance(facet, Mesh) or (self.crowded and self.dimension == 2 and dear)

    def _sweep(self, index: int, levels: Callable[[Array], Array], label: Callable[[Array], Array]) -> Sweep:
        rounding = self.domain.frame.rounding / min(self._extent(index), 1.0)
        return Sweep(levels, label, self.dimension, rounding)

    def _extent(self, index: int) -> float:
        """Roughly, the share of the box that a facet spans."""
        return float((np.ptp(self._spots(index)[0], axis=0) / self.domain.frame.size).max())

    def _spots(self, index: int) -> tuple[Array, Array]:
        return self.facets[index].at(np.outer(np.arange(1, 10), np.sqrt(np.arange(self.dimension) + 1.9)) % 1)

    def _dividers(self, index: int, shapes: Sequence[Shape], breaks: Sequence[Break]) -> Callable[[Array], Array]:
        """The levels on a facet's unit cube, less those that vanish all over it."""

        def levels(positions: Array) -> Array:
            return stack_levels(shapes, self._levels[index], breaks, positions)

        behind, ahead = self.domain.frame.straddle(*self._spots(index))
        dividing = ((levels(behind) > 0) != (levels(ahead) > 0)).mean(axis=0) < 0.5
        if self.crowded and shapes:
            columns = cutting_columns(self.facets[index], shapes)
            dividing[: len(columns)] &= columns
        return lambda unit: levels(self.facets[index].at(unit)[0])[:, dividing]


def _count_round(shapes: Sequence[Shape]) -> int:
    return sum(isinstance(shape, Ball | Cylinder) for shape in shapes)


def stack_levels(shapes: Sequence[Shape], levels: Sequence[Level], breaks: Sequence[Break], positions: Array) -> Array:
    columns = [shape.levels(positions) for shape in shapes] + [level.values(positions) for level in levels]
    return np.column_stack([np.empty((len(positions), 0)), *columns, *(each(positions) for each in breaks)])
