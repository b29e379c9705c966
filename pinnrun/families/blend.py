"""The quantities that a solve gives, each interpolated between the solved members."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import sympy as sp
from scipy.spatial.distance import cdist

from pinnrun.arrays import Array
from pinnrun.families.comparison import Comparison
from pinnrun.families.member import Member
from pinnrun.families.response import Response
from pinnrun.threads import only_torch_threaded

_NEIGHBOURS = 3
_AT_A_MEMBER = 1e-3
# Kriging can be far too sure of one design, and is seldom wrong about the worst.
_OF_THE_WORST, _PROBES = 0.25, 512


@dataclass(frozen=True, eq=False)
class Fitted:
    """One quantity, with no `response` if some member has no value for it.

    `own` may have each member's error over the quantity's size. `doubt` multiplies the errors of the interpolation,
    where fresh members showed them to be larger. No member's is taken to be below a share of the `worst`.
    """

    response: Response | None
    own: Array
    doubt: float = 1.0
    worst: float = 0.0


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

    def fit(self, part: sp.Expr, last: Fitted | None, afresh: bool) -> None:
        """For a part that the run aims at. A number gets its members' errors at once."""
        found = self._fitted(part, last.response if last else None, afresh)
        if found.response and not self.family.drawn.varies_with(part):
            own = np.array([each.error_of_number(part) for each in self.members])
            found = replace(found, own=own / np.exp(found.response.size.values[:, 0]))
        self.fitted[str(part)] = found

    def of(self, part: sp.Expr) -> Fitted:
        if str(part) not in self.fitted:
            with only_torch_threaded():
                self.fitted[str(part)] = self._fitted(part, None, True)
        return self.fitted[str(part)]

    def _fitted(self, part: sp.Expr, last: Response | None, afresh: bool) -> Fitted:
        samples = self.comparison.samples(part, self.members)
        if not np.isfinite(samples.means).all():
            return Fitted(None, np.empty(0))
        response = Response.fit(self.family.ranges, self.designs, samples, self.cut, last, afresh)
        worst = 2 * response.relative_error(self.family.ranges.spread(_PROBES, 0, 0.15)).max()
        return Fitted(response, np.empty(0), worst=float(worst))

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
