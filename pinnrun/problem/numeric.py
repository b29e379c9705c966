"""Evaluates expressions with NumPy, where every field in them is a closed form."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import reduce
from itertools import combinations
from typing import Any, Self

import numpy as np
import sympy as sp
from sympy.core.function import AppliedUndef
from sympy.core.relational import Relational

from pinnrun.arrays import Array
from pinnrun.problem.calculus import differentiate
from pinnrun.problem.complex_parts import parts
from pinnrun.problem.laws import uses, written_out
from pinnrun.problem.model import Problem
from pinnrun.problem.symbols import At, Jump, Nonlocal, Over, Step, normal

_QUADRATURE_NODES = 4096
# The two sides of an interface are looked at this far from it, as a share of the domain's size.
_NUDGE = 1e-9

_FOLDS = {
    sp.Add: np.add,
    sp.Mul: np.multiply,
    sp.Min: np.minimum,
    sp.Max: np.maximum,
    sp.And: np.logical_and,
    sp.Or: np.logical_or,
}
_FUNCTIONS: dict[type, Callable[..., Array]] = {
    **{getattr(sp, name): getattr(np, name) for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh", "exp", "log")},
    **{getattr(sp, f"a{name}"): getattr(np, f"arc{name}") for name in ("sin", "cos", "tan", "tan2")},
    sp.Pow: np.power,
    sp.Abs: np.abs,
    sp.sech: lambda value: 1 / np.cosh(value),
    Step: lambda value: np.heaviside(value, 1.0),
    sp.Not: np.logical_not,
    sp.Lt: np.less,
    sp.Le: np.less_equal,
    sp.Gt: np.greater,
    sp.Ge: np.greater_equal,
    sp.Eq: np.equal,
    sp.Ne: np.not_equal,
    sp.ITE: np.where,
}


def evaluate(problem: Problem, expression: sp.Basic, points: Array, normals: Array | None = None) -> Array:
    """The values [count] of an expression or a condition that holds no field. `normals` is [count, space]."""
    return Evaluator(problem, points, normals).values(sp.sympify(expression, strict=True))


def substitute(problem: Problem, expression: sp.Expr, solution: Mapping[str, sp.Expr]) -> sp.Expr:
    """The expression with closed forms for the fields that `solution` names, and each unknown at its truth."""
    return expression.xreplace(closed_forms(problem, expression, solution))


def closed_forms(problem: Problem, expression: sp.Basic, solution: Mapping[str, sp.Expr]) -> dict[sp.Expr, sp.Expr]:
    """A closed form for each field, unknown and derivative in the expression that has one."""
    forms = {
        unknown.symbol: unknown.truth
        for unknown in problem.unknowns
        if unknown.truth is not None and not unknown.is_law
    }
    for each in problem.fields:
        if each.name in solution:
            forms |= dict(zip(each.components, parts(sp.sympify(solution[each.name], strict=True)), strict=False))
    derivatives = [each for each in expression.atoms(sp.Derivative) if each.expr in forms]
    forms |= {each: differentiate(forms[each.expr], *each.variables) for each in derivatives}
    return forms | {use: form.xreplace(forms) for use, form in true_laws(problem, expression).items()}


def true_laws(problem: Problem, expression: sp.Basic) -> dict[sp.Expr, sp.Expr]:
    """For each use of a law that has a truth, that truth at the same arguments."""
    return {
        use: written_out(use, law.symbol, law.truth)
        for law in problem.unknowns
        if law.is_law and law.truth is not None
        for use in uses([expression], law.name)
    }


def switches(expression: sp.Basic) -> list[sp.Expr]:
    """The expressions at whose changes of sign this one may jump or bend."""
    found = [each.args[0] for each in expression.atoms(Step, sp.Abs)]
    found += [each.lhs - each.rhs for each in expression.atoms(Relational)]
    found += [a - b for each in expression.atoms(sp.Min, sp.Max) for a, b in combinations(each.args, 2)]
    return sorted(set(found), key=sp.default_sort_key)


def breaks(expressions: Iterable[sp.Expr], coordinates: Iterable[sp.Symbol]) -> tuple[sp.Expr, ...]:
    """Those of their switches that are functions of these coordinates alone."""
    found, known = {each for expression in expressions for each in switches(expression)}, set(coordinates)
    plain = (each for each in found if each.free_symbols <= known and not each.has(AppliedUndef, Nonlocal))
    return tuple(sorted(plain, key=sp.default_sort_key))


def on_vertex(problem: Problem, expression: sp.Basic, points: Array) -> Array:
    """Where one of its angles is atan2(0, 0), which NumPy calls 0 though it has no value."""
    site, found = Evaluator(problem, points), np.zeros(len(points), bool)
    for angle in (each for each in expression.atoms(sp.atan2) if not each.has(AppliedUndef, Nonlocal)):
        found |= (site.values(angle.args[0]) == 0) & (site.values(angle.args[1]) == 0)
    return found


@dataclass(frozen=True, eq=False)
class Evaluator:
    """Evaluates at one set of points. `forms` stand in for fields, and `known` holds values already worked out."""

    problem: Problem
    points: Array
    normals: Array | None = None
    forms: Mapping[sp.Expr, sp.Expr] = field(default_factory=dict)
    known: dict[sp.Basic, Any] = field(default_factory=dict)

    @property
    def outward(self) -> Array:
        assert self.normals is not None
        return self.normals

    def values(self, expression: sp.Basic) -> Array:
        with np.errstate(all="ignore"):
            return np.broadcast_to(self._value(expression), len(self.points)).copy()

    def moved(self, points: Array, normals: Array | None) -> Self:
        return replace(self, points=points, normals=normals, known={})

    def side(self, sign: int) -> Self:
        """The same points just off an interface: -1 for its first region, and 1 for its second."""
        space, points = self.problem.space, self.points.copy()
        points[:, self.problem.space_axes] += sign * _NUDGE * np.max(space.high - space.low) * self.outward
        return self.moved(points, self.normals)

    def across(self, first: Array, second: Array) -> Array:
        return second - first

    def _value(self, expression: sp.Basic) -> Any:
        if expression not in self.known:
            self.known[expression] = self._computed(expression)
        return self.known[expression]

    def _computed(self, node: sp.Basic) -> Any:
        if node in self.forms:
            return self._value(self.forms[node])
        if node in (sp.true, sp.false):
            return bool(node)
        if isinstance(node, sp.Symbol):
            return self._symbol(node)
        if node.is_Atom:
            return 1j if node is sp.I else float(node)
        if isinstance(node, Nonlocal):
            return self._nonlocal(node)
        if isinstance(node, AppliedUndef | sp.Derivative):
            raise ValueError(f"{node} has no closed form to evaluate")
        if isinstance(node, sp.Piecewise):
            chosen = np.array(np.nan)
            for value, where in reversed(node.args):
                chosen = np.where(self._value(where), self._value(value), chosen)
            return chosen
        arguments = [self._value(argument) for argument in node.args]
        if node.func in _FOLDS:
            return reduce(_FOLDS[node.func], arguments)
        if node.func in (sp.erf, sp.erfc):
            from scipy import special

            return getattr(special, node.func.__name__)(*arguments)
        return (_FUNCTIONS.get(node.func) or node._imp_)(*arguments)

    def _symbol(self, symbol: sp.Symbol) -> Array:
        problem = self.problem
        if symbol in problem.coordinates:
            return self.points[:, problem.coordinates.index(symbol)]
        if symbol in problem.region_parameters:
            regions = problem.space.region_of(self.points[:, problem.space_axes])
            return np.array(problem.region_parameters[symbol], float)[regions]
        components = [normal(each) for each in problem.space.symbols]
        if symbol not in components or self.normals is None:
            raise ValueError(f"{symbol} has no value to evaluate")
        return self.normals[:, components.index(symbol)]

    def _nonlocal(self, node: Nonlocal) -> Array:
        if isinstance(node, Jump):
            return self.across(*(self.side(sign).values(node.inner) for sign in (-1, 1)))
        if isinstance(node, At):
            plain = Evaluator(self.problem, self.points)
            points = np.column_stack([plain.values(each) for each in node.position])
            return self.moved(points, self.normals).values(node.inner)
        if (axis := self.problem.time_axis) is None:
            return self._integral(node, 0.0)
        times, which = np.unique(self.points[:, axis], return_inverse=True)
        return np.array([self._integral(node, time) for time in times])[which]

    def _integral(self, node: Over, time: float) -> Any:
        problem = self.problem

        def along(switch: sp.Expr) -> Callable[[Array], Array]:
            return lambda positions: Evaluator(problem, problem.join(positions, time)).values(switch)

        inner = node.inner.xreplace(self.forms)
        breaks = [
            along(each)
            for each in switches(inner)
            if each.free_symbols <= set(problem.coordinates) and not each.has(Nonlocal)
        ]
        positions, weights, normals = problem.space.place(node.place).quadrature(_QUADRATURE_NODES, breaks)
        return weights @ self.moved(problem.join(positions, time), normals).values(node.inner)
