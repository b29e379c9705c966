"""Any expression of a family, at points of any of its members."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np
import sympy as sp

from pinnrun.arrays import Array
from pinnrun.families.blend import Blend, distinct_rows
from pinnrun.problem.calculus import differentiate
from pinnrun.problem.model import Problem
from pinnrun.problem.numeric import Evaluator
from pinnrun.problem.slopes import solved_parts, total
from pinnrun.problem.symbols import At, Slope
from pinnrun.training.solution import as_one, real_parts

# Shares of a range: the step of a second derivative's difference, and that across which a slope's error is taken.
_SECOND_STEP, _ERROR_STEP = 1e-3, 0.02
# How far outside its domain a point may lie, as a share of the box. A moved mesh tells it less exactly.
_SLACK, MESH_SLACK = 1e-6, 1e-3
# So many members have their own geometry built, to tell which points near its outline lie in it.
_MOST_BUILT = 100


class Reading:
    """`designs` has a row for each of the `points`, which are in their own members' coordinates.

    If all are of one `member`, expressions may hold the symbols of its own regions' parameters.
    """

    def __init__(self, blend: Blend, points: Array, designs: Array, member: Problem | None = None) -> None:
        self.blend, self.family, self.points, self.designs = blend, blend.family, points, designs
        self._member = member
        self._known: dict[sp.Expr, Array] = {}

    def only(self, kept: Array) -> "Reading":
        return Reading(self.blend, self.points[kept], self.designs[kept], self._member)

    def values(self, expression: sp.Expr) -> Array:
        return as_one(np.array([self._outer(each, self._parts(each)) for each in real_parts(expression)]))

    def errors(self, expression: sp.Expr) -> Array:
        """Standard errors. Those of the parts of an expression add up, since they may go together."""
        return as_one(np.array([self._error(each) for each in real_parts(expression)]))

    @cached_property
    def inside(self) -> Array:
        """Which designs are within the ranges, with their points in their own domains."""
        problem, kept = self.family.reference, self.family.ranges.contains(self.designs)
        if not kept.all():
            kept[kept] = self.only(kept).inside if kept.any() else []
            return kept
        boxed, margin = self.blend.morph.axes.origin(self.points, self.designs), _SLACK * (problem.high - problem.low)
        kept = ((boxed >= problem.low - margin) & (boxed <= problem.high + margin)).all(axis=1)
        if problem.space.is_box:
            return kept
        if self.blend.morph.mesh is None:
            return kept & problem.space.contains(boxed[:, problem.space_axes], _SLACK)
        distinct, which = distinct_rows(self.designs[:, self.family.shaping])
        if len(distinct) > _MOST_BUILT:
            return kept & problem.space.contains(self._origin[:, problem.space_axes], MESH_SLACK)
        for index, design in enumerate(self.family.shaped(distinct)):
            positions = self.points[which == index][:, problem.space_axes]
            kept[which == index] &= self.family.member(design).space.contains(positions, _SLACK)
        return kept

    @cached_property
    def _origin(self) -> Array:
        return self.blend.morph.origin(self.points, self.designs)

    def _where(self, part: sp.Expr) -> Array:
        return self._origin if self.family.drawn.varies_with(part) else self.points

    def _parts(self, expression: sp.Expr) -> dict[sp.Expr, Array]:
        parts = solved_parts(expression, self.family.constants)
        self._known |= {each: self._part(each) for each in parts if each not in self._known}
        return {each: self._known[each] for each in parts}

    def _outer(self, expression: sp.Expr, parts: Mapping[sp.Expr, Array]) -> Array:
        problem = self._member or self.family.reference
        known: dict[sp.Basic, Array] = {**dict(zip(self.family.symbols, self.designs.T, strict=True)), **parts}
        if self._member is None and (regional := problem.varies_with(expression) & problem.region_parameters.keys()):
            known |= {each: Evaluator(problem, self._origin).values(each) for each in regional}
        return Evaluator(problem, self.points, known=known).values(expression)

    def _part(self, part: sp.Expr) -> Array:
        if isinstance(part, At):
            there = self._moved(part)
            return np.where(there.inside, there.values(part.inner), np.nan)
        if not isinstance(part, Slope):
            return self.blend.values(part, self._where(part), self.designs)
        if (written := self._written_out(part)) != part:
            return self.values(written)
        carried = sum(speed * self.values(slope) for slope, speed in self._motion(part).items())
        if not isinstance(part.inner, Slope):
            return self.blend.values(part.inner, self._where(part), self.designs, self._number(part)) - carried
        step = self._step(part, _SECOND_STEP)
        ahead, behind = (self._carried_to(self.designs + side * step, part).values(part.inner) for side in (1, -1))
        return (ahead - behind) / (2 * step.sum(axis=1)) - carried

    def _error(self, expression: sp.Expr) -> Array:
        parts, error = self._parts(expression), np.zeros(len(self.points))
        values = self._outer(expression, parts)
        for part, own in parts.items():
            spread = self._part_error(part)
            up, down = (self._outer(expression, parts | {part: own + side * spread}) - values for side in (1, -1))
            error += np.where(np.isfinite(spread), np.fmax(np.abs(up), np.abs(down)), np.nan)
        return error

    def _part_error(self, part: sp.Expr) -> Array:
        if isinstance(part, At):
            return self._moved(part).errors(part.inner)
        if not isinstance(part, Slope):
            return self.blend.errors(part, self._where(part), self.designs)
        step = self._step(part, _ERROR_STEP)
        if (written := self._written_out(part)) != part:
            return self.errors(written)
        carried = sum(np.abs(speed) * self.errors(slope) for slope, speed in self._motion(part).items())
        if not isinstance(part.inner, Slope):
            return self.blend.errors(part.inner, self._where(part), self.designs, step) / step.sum(axis=1) + carried
        # Each derivative multiplies an error by about as much as the last did.
        growth = self.errors(Slope(part.inner.inner, part.parameter)) / self.errors(part.inner.inner)
        return self.errors(part.inner) * np.fmax(growth, 0.2 / step.sum(axis=1)) + carried

    def _written_out(self, slope: Slope) -> sp.Expr:
        """A derivative along a coordinate may have put any expression inside it."""
        return total(slope.inner, slope.parameter, self.family.constants)

    def _motion(self, slope: Slope) -> dict[sp.Expr, Array]:
        """Its inner quantity's derivative along each coordinate in which the points move, and how fast they do."""
        problem = self.family.drawn
        if not (along := problem.varies_with(slope.inner)):
            return {}
        speeds = self.blend.morph.velocities(self._origin, self.designs, self._number(slope)).T
        moving = ((name, speed) for name, speed in zip(problem.coordinates, speeds, strict=True) if name in along)
        return {differentiate(slope.inner, name): speed for name, speed in moving if speed.any()}

    def _moved(self, point: At) -> "Reading":
        return Reading(self.blend, np.column_stack([self._outer(each, {}) for each in point.position]), self.designs)

    def _carried_to(self, designs: Array, part: sp.Expr) -> "Reading":
        """The same reference points in other members, so that none crosses a wall."""
        if not self.family.drawn.varies_with(part):
            return Reading(self.blend, self.points, designs)
        reading = Reading(self.blend, self.blend.morph.carrier(self._origin)(designs), designs)
        reading._origin = self._origin
        return reading

    def _step(self, slope: Slope, share: float) -> Array:
        ranges = self.family.ranges
        return share * ranges.stretches(self.designs) * (np.arange(len(ranges)) == self._number(slope))

    def _number(self, slope: Slope) -> int:
        return self.family.symbols.index(slope.parameter)


def at_designs(blend: Blend, designs: Array) -> Reading:
    """For expressions that are the same at all points."""
    points = np.column_stack([blend.family.numbers(high, designs) for _, high in blend.family.box])
    reading = Reading(blend, points, designs)
    reading.inside = blend.family.ranges.contains(designs)
    return reading
