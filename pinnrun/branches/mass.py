"""The motion in a made-up time that gives a steady state its stability.

An elliptic equation F = 0 for the field u is taken as the rest state of m u_t + F = 0. The mass m has the sign that
makes this a diffusion, so it does not matter how the equation was signed, or on which side a term stood. An equation
such as div(v) = 0 gets no mass, and holds at all times.
"""

import itertools
import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import scipy
import sympy as sp
from sympy.core.function import AppliedUndef

from pinnrun.arrays import Array
from pinnrun.problem.calculus import differentiate
from pinnrun.problem.model import Problem
from pinnrun.problem.structure import equations
from pinnrun.problem.symbols import DOMAIN, INTERFACE, NOWHERE, At, Nonlocal

# The values [expressions, points] at a state, on points throughout the domain.
Evaluate = Callable[[Sequence[sp.Expr]], Array]


@dataclass(frozen=True)
class Diffusion:
    """The highest derivatives of `component` in the equation of this `number`: their `coefficients`, by their orders.

    Each is multiplied by what the derivative makes of the longest wave that fits the domain, so the slowest decay of a
    plain diffusion is about 1 in the made-up time.
    """

    number: int
    component: sp.Expr
    coefficients: dict[tuple[int, ...], sp.Expr]

    @property
    def mass(self) -> sp.Expr:
        return sp.Add(*(each for orders, each in self.coefficients.items() if max(orders) == sum(orders)))


def diffusions(problem: Problem) -> tuple[Diffusion, ...]:
    """One for each equation that moves a field. There are none if stability has no clear meaning."""
    if any(len(each.components) > 1 for each in problem.fields):
        return ()
    stated, components = _without_auxiliaries(dict(enumerate(equations(problem))), list(problem.components))
    if len(stated) != len(components) or not stated:
        return ()
    table = np.array([[_order(each, component) for component in components] for each in stated.values()])
    pairs = [
        pair for pair in zip(*scipy.optimize.linear_sum_assignment(table, maximize=True), strict=True) if table[pair]
    ]
    numbers, total = list(stated), sum(table[pair] for pair in pairs)
    multipliers = set(components) - {components[column] for _, column in pairs}
    constraints = set(stated) - {numbers[row] for row, _ in pairs}
    if any(stated[number].has(*multipliers) for number in constraints) or any(_is_tied(table, p, total) for p in pairs):
        return ()
    # With all its conditions on one side, it is marched across the domain and is no equilibrium.
    given = Counter(term.place for term in problem.terms for each in term.residuals if not each.has(At))
    free = len(problem.components) - len(components) if len(problem.coordinates) > 1 else 0
    if any(count > total // 2 + free for place, count in given.items() if place not in (DOMAIN, NOWHERE, INTERFACE)):
        return ()
    return tuple(
        Diffusion(numbers[row], components[column], _highest(problem, stated[numbers[row]], components[column]))
        for row, column in pairs
    )


def masses(found: Sequence[Diffusion], evaluate: Evaluate) -> list[sp.Expr]:
    """Each equation's m at a state, free of the fields. There are none unless each is elliptic there, with one sign."""
    result = []
    for each in found:
        orders = np.array(list(each.coefficients))
        *coefficients, mass = evaluate([*each.coefficients.values(), each.mass])
        directions = np.array([way for way in itertools.product((-2, -1, 0, 1, 2), repeat=orders.shape[1]) if any(way)])
        symbols = (directions[:, None] ** orders).prod(axis=2) @ np.array(coefficients) * np.sign(mass.mean())
        if not (np.isfinite(symbols).all() and symbols.min() > 0):
            return []
        result.append(sp.Float(mass.mean()) if each.mass.has(AppliedUndef, Nonlocal) else each.mass)
    return result


def slope(equation: sp.Expr, by: sp.Expr) -> sp.Expr:
    """By a component or one derivative of it at the same point, with the others and the integrals held."""
    hidden = {each: sp.Dummy(real=True) for each in equation.atoms(Nonlocal, sp.Derivative, AppliedUndef) | {by}}
    return differentiate(equation.xreplace(hidden), hidden[by]).xreplace({v: k for k, v in hidden.items()})


def _orders(derivative: sp.Derivative) -> tuple[int, ...]:
    return tuple(derivative.variables.count(coordinate) for coordinate in derivative.expr.args)


def _local(equation: sp.Expr) -> sp.Expr:
    """Without its integrals and point values, whose derivatives do not count toward its order."""
    return equation.xreplace({node: sp.Dummy(real=True) for node in equation.atoms(Nonlocal)})


def _derivatives(equation: sp.Expr, component: sp.Expr) -> list[sp.Derivative]:
    return sorted((d for d in _local(equation).atoms(sp.Derivative) if d.expr == component), key=sp.default_sort_key)


def _order(equation: sp.Expr, component: sp.Expr) -> int:
    """Of the equation in a component, if that is even and is reached along every coordinate. Otherwise zero."""
    held = {_orders(each) for each in _derivatives(equation, component)}
    order, count = max(map(sum, held), default=0), len(component.args)
    pure = {tuple(order * (axis == other) for other in range(count)) for axis in range(count)}
    return order if order % 2 == 0 and pure <= held else 0


def _highest(problem: Problem, equation: sp.Expr, component: sp.Expr) -> dict[tuple[int, ...], sp.Expr]:
    order, waves = _order(equation, component), math.pi / (problem.high - problem.low)
    return {
        _orders(each): slope(equation, each) * ((-1) ** (order // 2) * float(np.prod(waves ** _orders(each))))
        for each in _derivatives(equation, component)
        if sum(_orders(each)) == order
    }


def _is_tied(table: Array, pair: tuple[int, int], total: int) -> bool:
    """Whether the equations could as well be given to other fields, as in cross-diffusion on a line."""
    others = table.copy()
    others[pair] = 0
    return bool(others[scipy.optimize.linear_sum_assignment(others, maximize=True)].sum() == total)


def _without_auxiliaries(
    stated: dict[int, sp.Expr], components: list[sp.Expr]
) -> tuple[dict[int, sp.Expr], list[sp.Expr]]:
    """A field that a first-order equation defines, such as a flux or a slope, is written out in the other equations."""
    for number, equation in stated.items():
        if equation.has(Nonlocal) or any(len(each.variables) > 1 for each in equation.atoms(sp.Derivative)):
            continue
        for component in (each for each in components if equation.has(each) and not _derivatives(equation, each)):
            if (factor := slope(equation, component)) == 0 or factor.has(AppliedUndef):
                continue
            form = -equation.xreplace({component: sp.S.Zero}) / factor
            others = {key: _written_out(each, component, form) for key, each in stated.items() if key != number}
            return _without_auxiliaries(others, [each for each in components if each != component])
    return stated, components


def _written_out(equation: sp.Expr, component: sp.Expr, form: sp.Expr) -> sp.Expr:
    rules = {each: differentiate(form, *each.variables) for each in _derivatives(equation, component)}
    return equation.xreplace(rules | {component: form})
