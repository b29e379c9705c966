"""Residuals as linear operators: the coefficient of each derivative of each field, which may depend on the solution."""

from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache

import sympy as sp

from pinnrun.arrays import Array
from pinnrun.problem.calculus import differentiate
from pinnrun.problem.model import Problem
from pinnrun.problem.numeric import Evaluator
from pinnrun.problem.probes import sought

# A jet is a component or one of its derivatives. An operator has a coefficient for each jet.
Operator = Mapping[sp.Expr, sp.Expr]
# The values [count] of an expression of the solution at points [count, coordinates].
Evaluate = Callable[[sp.Expr, Array], Array]


def component_of(jet: sp.Expr) -> sp.Expr:
    return jet.expr if isinstance(jet, sp.Derivative) else jet


def variables_of(jet: sp.Expr) -> tuple[sp.Symbol, ...]:
    return tuple(jet.variables) if isinstance(jet, sp.Derivative) else ()


def order_in_space(problem: Problem, jet: sp.Expr) -> int:
    return sum(each != problem.time for each in variables_of(jet))


@lru_cache(maxsize=4096)
def slopes(problem: Problem, residual: sp.Expr) -> Operator:
    """The residual's derivative by each jet, unknown and non-local value in it."""
    dummies = {each: sp.Dummy(real=True) for each in sought(problem, residual)}
    plain, back = residual.xreplace(dummies), {dummy: each for each, dummy in dummies.items()}
    return {each: differentiate(plain, dummy).xreplace(back) for each, dummy in dummies.items()}


def operator_of(problem: Problem, residual: sp.Expr) -> Operator:
    """The part that acts on the fields at the point itself."""
    return {jet: each for jet, each in slopes(problem, residual).items() if component_of(jet) in problem.components}


def is_known(problem: Problem, coefficient: sp.Expr) -> bool:
    return not sought(problem, coefficient)


def values_at(site: Evaluator, coefficients: Iterable[sp.Expr], state: Evaluate) -> list[Array]:
    """The coefficients where the solution has the values that `state` gives."""
    coefficients, site = list(coefficients), site.moved(site.points, site.normals)
    for each in {part for coefficient in coefficients for part in sought(site.problem, coefficient)}:
        site.known[each] = state(each, site.points)
    return [site.values(each).astype(float) for each in coefficients]
