"""The search for a goal's best design, by sequential quadratic programming from several starts."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import sympy as sp
from scipy import optimize

from pinnrun.arrays import Array
from pinnrun.errors import BadInput
from pinnrun.families.answer import FamilyAnswer
from pinnrun.families.goal import Goal
from pinnrun.families.reading import at_designs
from pinnrun.problem.ranges import Ranges
from pinnrun.problem.slopes import total

_SCREENED = 1024
# A constraint holds if it is broken by less than this share of its sides.
_FEASIBLE = 1e-7


class Landscape:
    """Over the free parameters' unit coordinates. The objective comes first, and then each constraint's margin."""

    def __init__(self, answer: FamilyAnswer, goal: Goal) -> None:
        family, self._answer, self._fixed = answer.family, answer, answer.design(goal.fixed, "--at")
        self._free = np.array([name not in goal.fixed for name in answer.ranges.names])
        self._ranges: Ranges = answer.ranges.only(self._free)
        self._rows = [goal.sign * goal.objective, *(each.margin for each in goal.constraints)]
        symbols = [each for each, free in zip(family.symbols, self._free, strict=True) if free]
        self._slopes = [total(row, each, family.constants) for row in self._rows for each in symbols]
        self._equal = np.array([each.equal for each in goal.constraints], bool)
        self._sides = [
            sp.Abs(goal.objective),
            *(each.size for each in goal.constraints),
        ]

    def best(self, starts: int) -> tuple[Array, bool, int]:
        """The design, whether it is feasible, and how many starts ended as well as it."""
        screened = self._ranges.unit(np.vstack([self._ranges.spread(_SCREENED, 0), self._ranges.corners()]))
        order = self._ranked(screened)
        if not len(order):
            raise BadInput("The objective or a constraint has no value at any design. Check its roots and its points.")
        # Half are the best that were screened, and the rest lie anywhere, in case those share one valley.
        chosen = list(dict.fromkeys([*order[: (starts + 1) // 2], *np.sort(order)]))[:starts]
        ends = np.array([self._descend(self._descend(screened[each])) for each in chosen])
        tried = np.vstack([ends, screened[order[:1]]])
        best = self._ranked(tried)[0]
        values, broken = self._read(self._rows[:1], tried)[0], self._broken(tried)
        same = (np.abs(values - values[best]) <= 1e-5 * np.abs(values[best])) & (broken <= max(broken[best], _FEASIBLE))
        return self._designs(tried[[best]])[0], bool(broken[best] <= _FEASIBLE), int(same[:-1].sum())

    def _descend(self, start: Array) -> Array:
        sizes = self._read(self._sides, start[None])[:, 0]
        # A peak temperature may change by a thousandth of itself over all designs.
        sizes[0] = np.abs(self._gradients(start)[0]).max() + 1e-4 * sizes[0]
        sizes = np.where(sizes > 0, sizes, 1.0)

        def rows(kept: Array | int) -> dict[str, Any]:
            return {
                "fun": lambda unit: (self._read(self._rows, unit[None])[:, 0] / sizes)[kept],
                "jac": lambda unit: (self._gradients(unit) / sizes[:, None])[kept],
            }

        kinds = {"eq": np.r_[False, self._equal], "ineq": np.r_[False, ~self._equal]}
        limits = [{"type": kind, **rows(kept)} for kind, kept in kinds.items() if kept.any()]
        options = {"maxiter": 60, "ftol": 1e-10}
        bounds = [(0, 1)] * len(start)
        end = optimize.minimize(
            x0=start, **rows(0), method="SLSQP", bounds=bounds, constraints=limits, options=options
        ).x
        return end.clip(0, 1) if np.isfinite(end).all() else start

    def _ranked(self, unit: Array) -> Array:
        """The feasible by their objective, and then the rest by how far they are from that."""
        values, broken = self._read(self._rows[:1], unit)[0], self._broken(unit)
        order = np.lexsort([values, np.where(broken <= _FEASIBLE, 0, broken)])
        return order[np.isfinite(values + broken)[order]]

    def _broken(self, unit: Array) -> Array:
        margins, sides = (self._read(each[1:], unit) for each in (self._rows, self._sides))
        typical = np.nanmedian(self._read(self._sides[1:], self._ranges.unit(self._ranges.spread(16, 0))), axis=1)
        shares = margins / np.maximum(sides, np.maximum(1e-2 * typical[:, None], np.finfo(float).tiny))
        return np.where(self._equal[:, None], np.abs(shares), -shares).max(axis=0, initial=0)

    def _gradients(self, unit: Array) -> Array:
        slopes = self._read(self._slopes, unit[None]).reshape(len(self._rows), -1)
        return np.nan_to_num(slopes * self._ranges.stretches(self._ranges.designs(unit)))

    def _read(self, expressions: Sequence[sp.Expr], unit: Array) -> Array:
        reading = at_designs(self._answer.blend, self._designs(unit))
        return np.reshape([reading.values(each) for each in expressions], (len(expressions), len(unit)))

    def _designs(self, unit: Array) -> Array:
        designs = np.tile(self._fixed, (len(unit), 1))
        designs[:, self._free] = self._ranges.designs(unit.clip(0, 1))
        return designs
