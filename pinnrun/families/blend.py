"""The quantities that a solve gives, each interpolated between the solved members."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import sympy as sp
from scipy.spatial.distance import cdist

from pinnrun.arrays import Array
from pinnrun.cancellation import cancellation_point
from pinnrun.families.loads import loads_of
from pinnrun.families.member import Member
from pinnrun.families.morph import Morph
from pinnrun.families.response import Response, Samples
from pinnrun.families.sample import cell_edges, graded_sample
from pinnrun.problem.family import Family
from pinnrun.problem.model import Field
from pinnrun.problem.symbols import Over

# Of a typical member's measure, the least that a field which passes through zero is measured against.
LEAST_VARIATION = 0.03
# The first so many members place the points on which all are compared.
_PLACING = 17
_TIMES_OF_AN_INTEGRAL = 64
_FOR_A_VARIATION = 1024
_NEIGHBOURS = 3
_AT_A_MEMBER = 1e-3
# Kriging can be far too sure of one design, and is seldom wrong about the worst.
_OF_THE_WORST, _PROBES = 0.25, 512


@dataclass(frozen=True, eq=False)
class Fitted:
    """One quantity, with no `response` if some member has no value for it.

    `own` has each member's error over the quantity's size, for a number. `doubt` multiplies the errors of the
    interpolation, where fresh members showed them to be larger. No member's is taken to be below a share of the `worst`.
    """

    response: Response | None
    own: Array
    doubt: float = 1.0
    worst: float = 0.0


class Comparison:
    """Reads members on the same points of the reference, and remembers what it read."""

    def __init__(self, family: Family, morph: Morph) -> None:
        self.family, self.morph = family, morph
        self._placed_by: list[Member] = []
        self._read: dict[tuple[Member, sp.Expr], Array] = {}
        self._variations: dict[tuple[Member, str], float] = {}

    def samples(self, part: sp.Expr, members: Sequence[Member]) -> Samples:
        return replace(self._measured(part, members), loads=loads_of(self.family, part))

    def _measured(self, part: sp.Expr, members: Sequence[Member]) -> Samples:
        if not self.family.drawn.varies_with(part):
            values = np.array([[each.number(part)[0]] for each in members])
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
            values = [np.nan_to_num(self.read(member, each, points[:_FOR_A_VARIATION])) for each in field.components]
            shares = weights[:_FOR_A_VARIATION] / weights[:_FOR_A_VARIATION].sum()
            self._variations[member, field.name] = math.sqrt(
                sum((each - each @ shares) ** 2 @ shares for each in values)
            )
        return self._variations[member, field.name]

    def read(self, member: Member, part: sp.Expr, points: Array) -> Array:
        """A field that is fixed only up to a constant is taken less its value at one point, at each time."""
        values, problem = member.values(part, points), self.family.drawn
        if problem.space_axes and any(each.up_to_constant and part in each.components for each in problem.fields):
            position = self.morph.carrier(self._gauge)(member.design[None])[:, problem.space_axes]
            times, which = np.unique(problem.times(points), return_inverse=True)
            values = values - member.values(part, problem.join(position.repeat(len(times), axis=0), times))[which]
        return values

    @cached_property
    def _gauge(self) -> Array:
        """The point of the domain that is nearest to its centroid, and so about farthest from any singular corner."""
        reference = self.family.reference
        points, _ = graded_sample(reference, [np.empty(0)] * len(reference.coordinates), 0)
        gaps = (points - points.mean(axis=0)) / (reference.high - reference.low)
        return points[[(gaps**2).sum(axis=1).argmin()]]

    def _values(self, part: sp.Expr, members: Sequence[Member]) -> tuple[Array, Array]:
        if list(members[:_PLACING]) != self._placed_by:
            self._place(list(members[:_PLACING]))
        count = _TIMES_OF_AN_INTEGRAL if part.has(Over) else None
        for each in members:
            if (each, part) not in self._read:
                cancellation_point()
                self._read[each, part] = self.read(each, part, self._carried(each.design[None])[:count])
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


class Blend:
    """A `part` is a field, a derivative, an integral, an unknown or a whole output. One is fitted when first asked for.

    Points are in the reference's coordinates, and `designs` has a row for each.
    """

    def __init__(
        self, comparison: Comparison, members: Sequence[Member], cut: float, fitted: Mapping[str, Fitted]
    ) -> None:
        self.comparison, self.family, self.morph = comparison, comparison.family, comparison.morph
        self.members, self.cut, self.fitted = list(members), cut, dict(fitted)
        self.designs = np.array([each.design for each in members])

    def fit(self, part: sp.Expr, last: Fitted | None = None, afresh: bool = True) -> Fitted:
        samples = self.comparison.samples(part, self.members)
        if not np.isfinite(samples.means).all():
            found = Fitted(None, np.empty(0))
        else:
            response = Response.fit(self.family.ranges, self.designs, samples, self.cut, last and last.response, afresh)
            own = [] if self.family.drawn.varies_with(part) else [each.number(part)[1] for each in self.members]
            worst = 2 * response.relative_error(self.family.ranges.spread(_PROBES, 0, 0.15)).max()
            found = Fitted(
                response, np.array(own) / np.hypot(samples.measures, samples.floor)[: len(own)], 1.0, float(worst)
            )
        self.fitted[str(part)] = found
        return found

    def of(self, part: sp.Expr) -> Fitted:
        return self.fitted.get(str(part)) or self.fit(part)

    def values(self, part: sp.Expr, points: Array, designs: Array, by: int | None = None) -> Array:
        """With `by`, the derivative by the parameter of that number, at points that move with it."""
        if (response := self.of(part).response) is None:
            return np.full(len(designs), np.nan)
        distinct, which = distinct_rows(designs)
        amounts = response.coefficients(distinct) if by is None else response.slopes(distinct, by)
        return np.einsum("pa,pa->p", amounts[which], self.shapes(part, response, points))

    def errors(self, part: sp.Expr, points: Array, designs: Array, step: Array | None = None) -> Array:
        """Standard errors, of the interpolation and the members together. With `step`, of the change across it."""
        fitted = self.of(part)
        if (response := fitted.response) is None:
            return np.full(len(designs), np.nan)
        distinct, which = distinct_rows(designs)
        least = _OF_THE_WORST * fitted.worst * response.sizes(distinct)[which]
        own = self._members_errors(part, fitted, response, points, designs)
        if step is None:
            between = response.error(distinct)[which]
            gaps = cdist(*map(self.family.ranges.unit, (distinct, self.designs))).min(axis=1)
            least *= np.minimum(gaps / _AT_A_MEMBER, 1)[which]
        else:
            between = response.error(designs + step / 2, designs - step / 2)
            # These are taken to turn from one member to the next.
            spacing = len(self.members) ** (-1 / len(self.family.ranges))
            turn = np.abs(step / self.family.ranges.stretches(designs)).max(axis=1) * np.pi / spacing
            least, own = least * turn, own * turn
        between = np.maximum(fitted.doubt * between, least) * response.pattern(self.shapes(part, response, points))
        return np.hypot(between, own)

    def shapes(self, part: sp.Expr, response: Response, points: Array) -> Array:
        if not len(response.skeleton):
            return np.ones((len(points), 1))
        distinct, which = distinct_rows(points)
        carried, members = self.morph.carrier(distinct), [self.members[each] for each in response.skeleton]
        values = [self.comparison.read(each, part, carried(each.design[None])) for each in members]
        return response.shapes(np.array(values))[which]

    def _members_errors(
        self, part: sp.Expr, fitted: Fitted, response: Response, points: Array, designs: Array
    ) -> Array:
        """Those of the nearest members, in proportion to the quantity's size."""
        distinct, which = distinct_rows(designs)
        order, sizes = (
            cdist(*map(self.family.ranges.unit, (distinct, self.designs))).argsort(axis=1),
            response.sizes(distinct)[which],
        )
        if len(fitted.own):
            return fitted.own[order[:, :_NEIGHBOURS]].max(axis=1)[which] * sizes
        nearest, errors = order[which, 0], np.empty(len(designs))
        for index in np.unique(nearest):
            rows, design = nearest == index, self.designs[[index]]
            own = self.members[index].errors(part, self.morph.carrier(points[rows])(design))
            errors[rows] = own / response.sizes(design)
        return errors * sizes


def distinct_rows(rows: Array) -> tuple[Array, Array]:
    distinct, which = np.unique(rows, axis=0, return_inverse=True)
    return distinct, which.ravel()
