"""How many conditions a system needs at a point of its boundary: one for each mode that decays into the domain.

With the coefficients frozen there, a mode is exp(s t + i k·x + λ d), where k lies along the boundary and d is the
distance from it. Its λ is a root of the determinant of the system's symbol. This is the count of Lopatinskii, and of
Kreiss in time. It gives 1 for heat, 2 for plane flow or a plate, and for transport 1 on the inflow and 0 elsewhere.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import sympy as sp

from pinnrun.arrays import Array
from pinnrun.problem.linearised import component_of, variables_of
from pinnrun.problem.model import Problem

# For each residual, the values [points] of each jet's coefficient.
Rows = Sequence[dict[sp.Expr, Array]]

# Over the domain's size and duration. The count holds for s above any rate of growth or, if steady, for short waves.
_RATE, _WAVES, _STEADY_WAVES = 1e8, 1e2, 1e4
# A root counts if it decays by this exponent across the domain. Slower ones belong to terms of lower order.
_DECAY = 30
# A sum that is this small beside its terms is zero.
_CANCELLED = 1e-12
# A wave counts if it crosses this share of the domain in all the time.
_LEAST_TRAVEL = 1e-4


@dataclass(frozen=True, eq=False)
class Modes:
    """`direction` is 1 if time runs forward from an initial state, -1 if backward, and else 0.

    A polynomial is an array [2, points, powers of λ]: its coefficients, and for each the sum of its terms' sizes.
    """

    problem: Problem
    components: Sequence[sp.Expr]
    equations: Rows
    normals: Array
    direction: int

    @cached_property
    def determinant(self) -> Array:
        """[points, powers]"""
        values, sizes = _determinant([self._row(each) for each in self.equations])
        return np.where(abs(values) > _CANCELLED * sizes.real, values, 0)

    @cached_property
    def roots(self) -> Array:
        """[points, most], filled up with NaN."""
        distinct, which = np.unique(self.determinant, axis=0, return_inverse=True)
        roots = np.full((len(distinct), distinct.shape[1] - 1), np.nan, complex)
        for row, polynomial in zip(roots, distinct, strict=True):
            found = np.roots(polynomial[::-1])
            row[: len(found)] = found
        return roots[which.ravel()]

    @property
    def leading(self) -> Array:
        """[points]: the coefficient of the highest power that the determinant has there."""
        falling = self.determinant[:, ::-1]
        return falling[np.arange(len(falling)), (falling != 0).argmax(axis=1)]

    @property
    def order(self) -> int:
        """Of the system, across the boundary."""
        return int(np.isfinite(self.roots).sum(axis=1).max())

    def entering(self, slowest: float = 0.0) -> Array:
        """[points, most]: which roots need a condition. A wave that is slower than `slowest` does not."""
        space, decay = self.problem.space, -self.roots.real
        sizes = space.high - space.low
        found = (decay > 1e-2 * abs(self.roots)) & (decay > _DECAY / sizes.max())
        if self.direction:
            least = _LEAST_TRAVEL * (abs(self.normals) @ sizes)[:, None] / self._duration
            found &= decay * np.maximum(least, slowest) < abs(self._rate)
        return found

    def unseen(self, conditions: Rows) -> Array:
        """[points]: where every condition is blind to one of the entering modes.

        A row is blind to a simple root's mode if the determinant vanishes with it in place of any equation.
        """
        roots, rows = self.roots, [self._row(each) for each in self.equations]
        blind = self.entering() & ((abs(roots[:, :, None] - roots[:, None]) <= 1e-3 * abs(roots[:, None])).sum(1) == 1)
        for condition in map(self._row, conditions):
            for index in range(len(rows) if blind.any() else 0):
                values, sizes = _determinant([*rows[:index], condition, *rows[index + 1 :]])[:, :, None]
                powers = roots[:, :, None] ** np.arange(values.shape[2])
                blind &= abs((values * powers).sum(2)) <= _CANCELLED * abs(sizes * powers).sum(2)
        return blind.any(axis=1)

    @property
    def _duration(self) -> float:
        return float((self.problem.high - self.problem.low)[self.problem.time_axis])

    @property
    def _rate(self) -> complex:
        return (self.direction * _RATE or 1j * _STEADY_WAVES) / self._duration

    @cached_property
    def _derivatives(self) -> dict[sp.Symbol, Array]:
        """The polynomial by which a derivative along each coordinate multiplies a mode."""
        problem, space, normals = self.problem, self.problem.space, self.normals
        oblique = (_WAVES if self.direction else _STEADY_WAVES) * 0.61 ** np.arange(space.dimension)
        oblique = oblique / (space.high - space.low)
        waves = oblique - (normals @ oblique)[:, None] * normals
        found = {
            each: np.column_stack([1j * k, -n]) for each, k, n in zip(space.symbols, waves.T, normals.T, strict=True)
        }
        if problem.time is not None:
            found[problem.time] = np.full((len(normals), 1), self._rate, complex)
        return {each: np.stack([values, abs(values)]) for each, values in found.items()}

    def _row(self, coefficients: dict[sp.Expr, Array]) -> dict[int, Array]:
        row: dict[int, Array] = {}
        for jet, values in coefficients.items():
            if component_of(jet) in self.components:
                term = np.stack([values, abs(values)]).astype(complex)[:, :, None]
                for variable in variables_of(jet):
                    term = _product(term, self._derivatives[variable])
                column = self.components.index(component_of(jet))
                row[column] = _sum(row[column], term) if column in row else term
        return row


def _determinant(rows: Sequence[dict[int, Array]]) -> Array:
    """By minors, since pivots would hide what cancels, and would depend on the user's units."""
    one = np.ones((2, len(next(each for row in rows for each in row.values())[0]), 1), complex)
    minors = {frozenset[int](): one}
    for row in rows:
        wider: dict[frozenset[int], Array] = {}
        for used, minor in minors.items():
            for column in row.keys() - used:
                term, key = _product(minor, row[column]), used | {column}
                term[0] *= (-1) ** sum(each > column for each in used)
                wider[key] = _sum(wider[key], term) if key in wider else term
        minors = wider
    return next(iter(minors.values()), 0 * one)


def _product(first: Array, second: Array) -> Array:
    product = np.zeros((*first.shape[:2], first.shape[2] + second.shape[2] - 1), complex)
    for power in range(second.shape[2]):
        product[:, :, power : power + first.shape[2]] += first * second[:, :, power, None]
    return product


def _sum(first: Array, second: Array) -> Array:
    short, total = sorted((first, second), key=lambda each: each.shape[2])
    total = total.copy()
    total[:, :, : short.shape[2]] += short
    return total
