"""Ways to write a problem's equations, in one of which they may be divergences."""

from collections.abc import Iterator

import sympy as sp

from pinnrun.problem.calculus import differentiate
from pinnrun.problem.linearised import is_known, operator_of, variables_of
from pinnrun.problem.model import Problem
from pinnrun.problem.symbols import DOMAIN


def forms(problem: Problem) -> Iterator[list[tuple[str, sp.Expr]]]:
    """The equations with their names: as they are written, and then times each integrating factor."""
    stated = [(term.name, each) for term in problem.terms if term.place == DOMAIN for each in term.residuals]
    yield stated
    for factor in (_drift, lambda *given: 1 / _leading(*given)):
        if (scaled := [(name, each * factor(problem, each)) for name, each in stated]) != stated:
            yield scaled


def _drift(problem: Problem, residual: sp.Expr) -> sp.Expr:
    """exp ∫ b/a dx for a*u_xx + b*u_x, where b/a is a constant, or a multiple of g'/g as on a sphere."""
    operator, factor = operator_of(problem, residual), sp.S.One
    for axis in problem.space_axes if len(problem.components) == 1 else ():
        (field,), along = problem.components, problem.coordinates[axis]
        rate = operator.get(field.diff(along), sp.S.Zero) / operator.get(field.diff(along, 2), sp.oo)
        if along in problem.periodic or not is_known(problem, rate):
            continue
        above, below = sp.fraction(rate)
        if rate.is_number:
            factor *= sp.exp(rate * (along - (problem.high if rate > 0 else problem.low)[axis]))
        elif below.has(along) and (power := above / differentiate(below, along)).is_number:
            factor *= below**power
    return factor


def _leading(problem: Problem, residual: sp.Expr) -> sp.Expr:
    operator = operator_of(problem, residual)
    order = max((len(variables_of(jet)) for jet in operator), default=0)
    highest = (operator[jet] for jet in sorted(operator, key=str) if len(variables_of(jet)) == order)
    varying = (each for each in highest if is_known(problem, each) and each.free_symbols & set(problem.space.symbols))
    return next(varying, sp.S.One)
