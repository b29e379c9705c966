"""Null vectors of the adjoint problem, sought among polynomials of low degree.

Such a vector is a weight w for each equation R and a multiplier μ for each condition B, for which

    ∫ w·R(u) dx − ∮ μ·B(u) ds

is the same for every u. By Fredholm's alternative there is no solution unless it is zero. For an insulated body w is
1, for a closed flow it is 1 on continuity alone, and for a free elastic body it is any rigid motion.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import sympy as sp

from pinnrun.arrays import Array
from pinnrun.problem.green import Product, by_parts, curls
from pinnrun.problem.linearised import Evaluate, is_known, operator_of, slopes, values_at, variables_of
from pinnrun.problem.model import Problem
from pinnrun.problem.numeric import Evaluator
from pinnrun.problem.probes import probes
from pinnrun.problem.sides import Side, is_interior, lie_on, sides
from pinnrun.problem.symbols import DOMAIN, Jump
from pinnrun.problem.trial_states import coefficients_of, flat, generic, is_transparent, level

_POINTS, _NODES = 48, 1000
# A sum that is this small beside its terms is zero. A boundary is looked at from 1e-9 inside, which sets the floor.
CANCELLED = 1e-7
# Bounds the cost where coefficients of many kinds each bring their curls.
_MOST_COLUMNS = 400

Slot = tuple[int, int, sp.Expr]


@dataclass(frozen=True)
class _Traces:
    """On a side, for each state, face of an interface and jet.

    `currents` and their terms' `sizes` are [points, slots, columns], and `conditions` is [points, slots, conditions].
    """

    currents: Array
    sizes: Array
    conditions: Array

    @cached_property
    def multipliers(self) -> Array:
        """[points, conditions, columns], by least squares"""
        norms = np.linalg.norm(self.conditions, axis=1, keepdims=True).clip(1e-300)
        return np.linalg.pinv(self.conditions / norms, 1e-10) @ self.currents / norms.transpose(0, 2, 1)

    @property
    def rest(self) -> Array:
        """The part of the current that the conditions leave free."""
        return self.currents - self.conditions @ self.multipliers


class Adjoint:
    """A vector has an entry for each monomial of each equation's weight, and then for each monomial of each curl."""

    def __init__(self, problem: Problem, equations: Sequence[tuple[str, sp.Expr]]) -> None:
        self.problem, space = problem, problem.space
        self.equations = [
            (name, each)
            for name, each in equations
            if (problem.time in problem.periodic or not _has_rates(problem, each)) and is_transparent(problem, each)
        ]
        # Rates of change cancel only over a whole period.
        self.over_period = any(_has_rates(problem, each) for _, each in self.equations)
        # Squares serve a sphere's radius.
        free = [axis for axis, each in enumerate(space.symbols) if each not in problem.periodic]
        powers = (1, 2) if space.dimension < 3 else (1,)
        self.monomials = [(0, 0), *((axis, power) for power in powers for axis in free)]

    def null_vectors(self) -> Iterator[Array]:
        """As sparse as can be, so that forces come before moments."""
        count = len(self.equations) * len(self.monomials)
        if not count or len(self._families) * len(self.monomials) > _MOST_COLUMNS:
            return
        inner, sizes = self._currents(self._inside, [(generic, 0)], {})
        if not np.isfinite(sizes).all() or self._underflows:
            return
        basis, seen = _null_space(inner / sizes.max(axis=2, keepdims=True).clip(1e-300)), []
        for side in self.sides():
            if abs(basis[:count]).max(initial=0) < CANCELLED or (traces := self._traces(side, side.site)) is None:
                return
            basis = basis @ _null_space(traces.rest @ basis)
            seen.append(traces)
        for vector in _echelon(basis.T):
            if (
                vector[:count].any()
                and _cancels(inner, sizes, vector)
                and all(_is_fixed(each, vector) for each in seen)
            ):
                yield vector

    def sides(self) -> Iterator[Side]:
        """What leaves through a periodic face comes back through the other."""
        seams = {f"{each}{end}" for each in self.problem.periodic for end in ("min", "max")}
        return (
            each for each in sides(self.problem, _POINTS) if not lie_on(self.problem, seams, each.site.points).all()
        )

    def confirms(self, vector: Array) -> bool:
        """Whether it is a null vector on quadrature nodes too, which every region and facet has, however small."""

        def nodes(name: str) -> Evaluator:
            positions, _, normals = self.problem.space.condition_place(name).quadrature(_NODES)
            times = np.resize(self._inside.points[:, self.problem.time_axis or 0], len(positions))
            return Evaluator(self.problem, self.problem.join(positions, times), normals)

        every = (self._traces(side, nodes(side.name)) for side in self.sides())
        return _cancels(*self._currents(nodes(DOMAIN), [(generic, 0)], {}), vector) and all(
            each is not None and _is_fixed(each, vector) for each in every
        )

    def weights(self, vector: Array, site: Evaluator) -> Array:
        """w [equations, points]"""
        table = vector.reshape(-1, len(self.monomials)) / self._scales[:, None]
        return table[: len(self.equations)] @ self._monomials(site, ()).T

    def multipliers(self, vectors: Array, side: Side, site: Evaluator) -> Array:
        """μ [vectors, conditions, points], at any points of a side."""
        traces = self._traces(side, site, finite=False)
        assert traces is not None
        return (traces.multipliers @ vectors.T).T

    def conditions(self, side: Side) -> list[tuple[sp.Expr, int]]:
        """Each with the face on which it holds: -1, or 1 for the far face of an interface."""
        faces = (-1, 1) if is_interior(side.site) else (-1,)
        usable = (each for each in side.residuals if is_transparent(self.problem, each))
        return [(each, face) for each in usable for face in faces[: 1 if each.has(Jump) else 2]]

    @cached_property
    def _inside(self) -> Evaluator:
        return probes(self.problem, DOMAIN, _POINTS)

    @cached_property
    def _families(self) -> list[list[Product]]:
        operators = [operator_of(self.problem, each) for _, each in self.equations]
        in_space = [
            [term for term in by_parts(each) if term.axis is None or term.axis != self.problem.time]
            for each in operators
        ]
        return [*in_space, *curls(self.problem, operators)]

    @cached_property
    def _usual(self) -> dict[sp.Expr, float]:
        """The size of each coefficient in the domain."""
        every = list({term.coefficient: None for family in self._families for term in family})
        values = values_at(self._inside, every, generic)
        return {each: float(np.median(abs(found))) for each, found in zip(every, values, strict=True)}

    @property
    def _underflows(self) -> bool:
        """As a rate of Arrhenius does at the states that are tried, or the slope of a table outside its rows."""
        return any(not size and not is_known(self.problem, each) for each, size in self._usual.items())

    @cached_property
    def _scales(self) -> Array:
        """Of each family, so that the user's units favour none."""
        length = float((self.problem.space.high - self.problem.space.low).max())

        def size(term: Product) -> float:
            order = len(term.on_weight) + len(variables_of(term.jet)) + (term.axis is not None)
            return self._usual[term.coefficient] / length**order

        return np.array([max(map(size, family), default=0) or 1.0 for family in self._families])

    def _monomials(self, site: Evaluator, variables: Sequence[sp.Symbol]) -> Array:
        """[points, monomials], differentiated."""
        space, columns = self.problem.space, []
        halves = (space.high - space.low) / 2
        unit = (site.points[:, self.problem.space_axes] - space.low) / halves - 1
        for axis, power in self.monomials:
            derivative = np.polynomial.Polynomial.basis(power).deriv(len(variables))
            along = all(each == space.symbols[axis] for each in variables)
            columns.append(along * derivative(unit[:, axis]) / halves[axis] ** len(variables))
        return np.column_stack(columns)

    def _currents(
        self, site: Evaluator, views: Sequence[tuple[Evaluate, int]], slots: dict[Slot, int]
    ) -> tuple[Array, Array]:
        """J·n out of each view's face, or L*(w) for the face 0, with the sizes of their terms. It fills in `slots`."""
        symbols, entries = self.problem.space.symbols, []
        monomials = {each.on_weight: None for family in self._families for each in family}
        for state, face in views:
            weights = {each: self._monomials(site.side(face), each) for each in monomials}
            terms = [
                (k, term) for k, each in enumerate(self._families) for term in each if bool(term.axis) == bool(face)
            ]
            found = self._sized(site, face, [each.coefficient for _, each in terms], state)
            for (family, term), (values, size) in zip(terms, found, strict=True):
                outward = -face * site.outward[:, symbols.index(term.axis)] if face else 1
                pair = np.stack([values * outward, size]) / self._scales[family]
                slot = slots.setdefault((state is generic, face, term.jet), len(slots))
                entries.append(
                    (slot, family, pair[:, :, None] * [weights[term.on_weight], abs(weights[term.on_weight])])
                )
        table = np.zeros((2, len(site.points), len(slots), len(self._families), len(self.monomials)))
        for slot, family, values in entries:
            table[:, :, slot, family] += values
        currents, sizes = table.reshape(2, len(site.points), len(slots), len(self._families) * len(self.monomials))
        return currents, sizes

    def _sized(
        self, site: Evaluator, face: int, coefficients: Sequence[sp.Expr], state: Evaluate
    ) -> Iterator[tuple[Array, Array]]:
        """The values of each, and the size that a zero is held against: on an axis, r is not small nor 1/r large."""
        if not face:
            yield from ((each, abs(each)) for each in values_at(site, coefficients, state))
            return
        near, deeper = (values_at(site.side(face * times), coefficients, state) for times in (1, 1000))
        for each, values, further in zip(coefficients, near, deeper, strict=True):
            usual, pole = self._usual[each], abs(values) > 100 * abs(further)
            yield values, np.where(pole, 1e4 * usual, abs(values)) + np.minimum(1e6 * abs(further - values), usual)

    def _traces(self, side: Side, site: Evaluator, finite: bool = True) -> _Traces | None:
        problem, stated = self.problem, self.conditions(side)
        # Where no flux is asked for, μ may depend on the solution, as k does in k(u) dn(u). Elsewhere it may not.
        every = [*self._usual, *(each for residual, _ in stated for each in coefficients_of(problem, residual))]
        one_state = all(is_known(problem, each) for each in every) or all(level(each) == 0 for each, _ in stated)
        states = [flat] if one_state else [flat, generic]
        slots: dict[Slot, int] = {}
        entries = [
            (slots.setdefault((state is generic, where, jet), len(slots)), index, values)
            for state in states
            for index, (residual, face) in enumerate(stated)
            for where, jet, values in self._row(site, residual, face, state)
        ]
        faces = (-1, 1) if is_interior(side.site) else (-1,)
        currents, sizes = self._currents(site, [(state, face) for state in states for face in faces], slots)
        conditions = np.zeros((len(site.points), len(slots), len(stated)))
        for slot, index, values in entries:
            conditions[:, slot, index] += values
        if finite and not (np.isfinite(currents + sizes).all() and np.isfinite(conditions).all()):
            return None
        scale = np.nanmax(sizes, axis=(0, 2), initial=0)
        scale = np.where(scale > 0, scale, np.nanmax(abs(conditions), axis=(0, 2), initial=1e-300))[:, None]
        return _Traces(currents / scale, sizes / scale, np.nan_to_num(conditions / scale))

    def _row(
        self, site: Evaluator, residual: sp.Expr, face: int, state: Evaluate
    ) -> Iterator[tuple[int, sp.Expr, Array]]:
        found = slopes(self.problem, residual)
        for node, values in zip(found, values_at(site.side(face), found.values(), state), strict=True):
            if not isinstance(node, Jump):
                yield face, node, values
                continue
            for sign in (-1, 1):
                yield from ((at, jet, sign * values * c) for at, jet, c in self._row(site, node.inner, sign, state))


def _has_rates(problem: Problem, residual: sp.Expr) -> bool:
    return any(problem.time in variables_of(jet) for jet in operator_of(problem, residual))


def _null_space(rows: Array) -> Array:
    """[columns, count], of rows whose terms are of order one."""
    matrix = rows.reshape(-1, rows.shape[-1])
    _, sizes, vectors = np.linalg.svd(np.vstack([matrix, np.zeros((matrix.shape[1],) * 2)]), full_matrices=False)
    return vectors[sizes < CANCELLED * len(matrix) ** 0.5 + 1e-300].T


def _echelon(rows: Array) -> Array:
    """The same span, each row with a 1 where the others have 0, and without what is left of rounding."""
    rows, done = rows.copy(), 0
    for column in range(rows.shape[1]):
        if done < len(rows) and abs(rows[done:, column]).max() > 1e-4:
            pivot = done + int(abs(rows[done:, column]).argmax())
            row = rows[pivot] / rows[pivot, column]
            rows[pivot] = rows[done]
            rows -= np.outer(rows[:, column], row)
            rows[done], done = row, done + 1
    return np.where(abs(rows) > CANCELLED, rows, 0)


def _cancels(terms: Array, sizes: Array, vector: Array) -> bool:
    """A term that is weak but does not cancel, such as a slight loss of heat, is enough to take up any excess."""
    return bool((abs(terms @ vector) <= CANCELLED * sizes @ abs(vector)).all())


def _is_fixed(traces: _Traces, vector: Array) -> bool:
    """Whether the conditions fix the vector's current through a side."""
    sizes = traces.sizes @ abs(vector) + np.einsum(
        "psc,pc->ps", abs(traces.conditions), abs(traces.multipliers @ vector)
    )
    return bool((abs(traces.rest @ vector) <= CANCELLED * sizes + 1e-13 * sizes.max(initial=0)).all())
