"""Members side by side: one quantity of each, on points that match."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import sympy as sp

from pinnrun.arrays import Array
from pinnrun.cancellation import cancellation_point
from pinnrun.estimation.singularities import apart_from
from pinnrun.families.loads import loads_of
from pinnrun.families.member import Member
from pinnrun.families.morph import Morph
from pinnrun.families.response import Samples
from pinnrun.families.sample import cell_edges, even_sample, graded_sample
from pinnrun.problem.family import Family
from pinnrun.problem.model import Field
from pinnrun.problem.symbols import At, Over

# Of a typical member's measure, the least that a field which passes through zero is measured against.
LEAST_VARIATION = 0.03
# The first so many members place the points on which all are compared.
_PLACING = 17
_TIMES_OF_AN_INTEGRAL = 64
_FOR_A_VARIATION = 1024
# As a share of the box.
_NUDGE = 1e-10


class Comparison:
    """Reads members on the same points of the reference, and remembers what it read."""

    def __init__(self, family: Family, morph: Morph) -> None:
        self.family, self.morph = family, morph
        self._placed_by: list[Member] = []
        self._read: dict[tuple[Member, sp.Expr], Array] = {}
        self._variations: dict[tuple[Member, str], float] = {}

    def samples(self, part: sp.Expr, members: Sequence[Member]) -> Samples:
        return replace(
            self._measured(part, members), loads=loads_of(self.family, part), unbiased=len(self.family.first_designs)
        )

    def _measured(self, part: sp.Expr, members: Sequence[Member]) -> Samples:
        if not self.family.drawn.varies_with(part):
            values = np.array([[each.number(part)] for each in members])
            return Samples(values, np.ones(1), np.abs(values[:, 0]), 1.0)
        values, weights = self._values(part, members)
        field = next((each for each in self.family.drawn.fields if part in each.components), None)
        if field is None:
            return Samples(values, weights, np.sqrt(values**2 @ weights), 1.0)
        parts = [self._values(each, members)[0] for each in field.components]
        measures = np.sqrt(sum((each - (each @ weights)[:, None]) ** 2 @ weights for each in parts))
        constant = np.array([field.name in each.state.constant for each in members])
        if constant.all():
            scales = [each.solution.approximation.model.scales[field.components[0].func.__name__] for each in members]
            return Samples(values, weights, np.full(len(members), np.median(scales)), LEAST_VARIATION)
        variations = np.array([self.variation(each, field) for each in members]) * ~constant
        return Samples(values, weights, measures * ~constant, LEAST_VARIATION, variations=variations)

    def variation(self, member: Member, field: Field) -> float:
        """Over the member's own domain: what `tolerance` is a share of."""
        if (member, field.name) not in self._variations:
            points, weights = member.sample
            values = np.array([self.compared(member, each, points[:_FOR_A_VARIATION]) for each in field.components])
            kept = np.isfinite(values).all(axis=0)
            values, shares = values[:, kept], weights[:_FOR_A_VARIATION][kept] / weights[:_FOR_A_VARIATION][kept].sum()
            self._variations[member, field.name] = math.sqrt(
                ((values - (values @ shares)[:, None]) ** 2 @ shares).sum()
            )
        return self._variations[member, field.name]

    def compared(self, member: Member, part: sp.Expr, points: Array) -> Array:
        """Its values, but for those that a single run's error leaves out too, which are NaN."""
        values = self.read(member, part, points)
        for field in self.family.drawn.fields:
            if field.name in member.unbounded and part.has(*field.components) and not part.has(At, Over):
                values = np.where(apart_from(member.problem, member.unbounded[field.name], points), values, np.nan)
        return values

    def read(self, member: Member, part: sp.Expr, points: Array) -> Array:
        """A field that is fixed only up to a constant is taken less its value at one point, at each time."""
        values, problem = member.values(part, points + self.nudge), self.family.drawn
        if problem.space_axes and any(each.up_to_constant and part in each.components for each in problem.fields):
            position = self.morph.carrier(self.gauge)(member.design[None])[:, problem.space_axes]
            times, which = np.unique(problem.times(points), return_inverse=True)
            values = values - member.values(part, problem.join(position.repeat(len(times), axis=0), times))[which]
        return values

    @cached_property
    def nudge(self) -> Array:
        """A mesh carries round numbers onto the edges of patches, where its rounding would else choose the side."""
        problem = self.family.reference
        shares = _NUDGE * (self.morph.mesh is not None) * np.sqrt(1.0 + np.arange(len(problem.low)))
        return shares * (problem.high - problem.low) * (np.arange(len(shares)) != problem.time_axis)

    @cached_property
    def gauge(self) -> Array:
        """The point of the domain that is nearest to its centroid, and so about farthest from any singular corner."""
        reference = self.family.reference
        points = even_sample(reference)
        gaps = (points - points.mean(axis=0)) / (reference.high - reference.low)
        return points[[(gaps**2).sum(axis=1).argmin()]]

    def _values(self, part: sp.Expr, members: Sequence[Member]) -> tuple[Array, Array]:
        if list(members[:_PLACING]) != self._placed_by:
            self._place(list(members[:_PLACING]))
        count = _TIMES_OF_AN_INTEGRAL if part.has(Over) else None
        for each in members:
            if (each, part) not in self._read:
                cancellation_point()
                self._read[each, part] = self.compared(each, part, self._carried(each.design[None])[:count])
        values = np.array([self._read[each, part] for each in members])
        weights = self._weights[:count] * np.isfinite(values).all(axis=0)
        with np.errstate(invalid="ignore"):
            return np.where(weights > 0, values, 0), weights / weights.sum()

    def _place(self, members: list[Member]) -> None:
        edges: list[list[Array]] = [[] for _ in self.family.drawn.coordinates]
        for member in members:
            for axis, own in enumerate(cell_edges(member.solution)):
                points = np.tile(member.problem.low, (len(own), 1))
                points[:, axis] = own
                edges[axis].append(self.morph.axes.origin(points, member.design[None])[:, axis])
        points, self._weights = graded_sample(self.family.reference, [*map(np.concatenate, edges)], 0)
        self._carried, self._placed_by, self._read = self.morph.carrier(points), members, {}
