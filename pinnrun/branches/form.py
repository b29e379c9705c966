"""What the form of a problem says about its solutions: whether it is nonlinear, or an eigenproblem."""

from dataclasses import dataclass, replace

import sympy as sp
from sympy.core.function import AppliedUndef

from pinnrun.problem.model import Problem, Term, Unknown
from pinnrun.problem.symbols import DOMAIN, NET, NOWHERE, Nonlocal


def is_linear(expression: sp.Expr, homogeneous: bool = False) -> bool:
    """In the fields, with unknown constants taken as given. A `homogeneous` one also vanishes with the fields."""
    if not expression.has(AppliedUndef, NET):
        return not homogeneous or expression == 0
    if isinstance(expression, AppliedUndef | sp.Derivative) or expression == NET:
        return True
    if isinstance(expression, Nonlocal):
        return is_linear(expression.inner, homogeneous)
    if isinstance(expression, sp.Piecewise):
        return all(is_linear(value, homogeneous) and not where.has(AppliedUndef) for value, where in expression.args)
    holding = [each for each in expression.args if each.has(AppliedUndef, NET)]
    if expression.is_Mul:
        return len(holding) == 1 and is_linear(holding[0], homogeneous)
    return bool(expression.is_Add) and all(is_linear(each, homogeneous) for each in expression.args)


def is_steady_and_nonlinear(problem: Problem) -> bool:
    """Observations and unknowns choose among solutions by themselves, and so does an initial state."""
    if problem.time is not None or problem.observations or problem.unknowns:
        return False
    return not all(is_linear(residual) for term in problem.terms for residual in term.residuals)


@dataclass(frozen=True, eq=False)
class Eigenproblem:
    """`operator` is the problem without its `sizes`: the terms, at single points, that fix a mode's size and phase."""

    operator: Problem
    sizes: tuple[Term, ...]
    eigenvalue: Unknown


def as_eigenproblem(problem: Problem) -> Eigenproblem | None:
    if problem.observations or len(problem.unknowns) != 1 or problem.unknowns[0].of or problem.unknowns[0].std:
        return None
    (eigenvalue,) = problem.unknowns
    if not all(
        is_linear(form, homogeneous=True) and not form.has(eigenvalue.symbol) for form in problem.ansatz.values()
    ):
        return None
    operator, sizes = [], []
    for term in problem.terms:
        fixing = [
            each
            for each in term.residuals
            if not is_linear(each, homogeneous=True) or _fixes_phase(problem, term, each)
        ]
        if kept := tuple(each for each in term.residuals if each not in fixing):
            operator.append(Term(term.name, term.place, kept))
        if fixing:
            sizes.append(Term(term.name, term.place, tuple(fixing)))
    most = max(len(each.components) for each in problem.fields)
    if not 1 <= sum(len(term.residuals) for term in sizes) <= most or not all(_is_one_row(problem, t) for t in sizes):
        return None
    if not any(residual.has(eigenvalue.symbol) for term in operator for residual in term.residuals):
        return None
    return Eigenproblem(replace(problem, terms=tuple(operator)), tuple(sizes), eigenvalue)


def resembles_eigenproblem(problem: Problem) -> bool:
    """Whether it has unknowns and no data, and zero fields meet all of it but for one term that fixes their size."""
    if any(each.std for each in problem.unknowns):
        return False
    if problem.observations or not problem.unknowns or problem.time is not None or problem.ansatz:
        return False
    loaded = [term for term in problem.terms if not all(map(_vanishes, term.residuals))]
    return len(loaded) == 1 and _is_one_row(problem, loaded[0])


def _vanishes(residual: sp.Expr) -> bool:
    local = residual.replace(Nonlocal, lambda inner, *_: inner)
    return bool(local.xreplace(dict.fromkeys(_jets(local), sp.S.Zero)) == 0)


def _fixes_phase(problem: Problem, term: Term, residual: sp.Expr) -> bool:
    """Whether it is one part of a complex value, whose other part the term does not hold at zero too."""
    pairs = [each.components for each in problem.fields if len(each.components) == 2]
    if not pairs or not _is_one_row(problem, term):
        return False
    swapped = residual.xreplace({old: new for pair in pairs for old, new in (pair, pair[::-1])})
    return not any(_jets(each) == _jets(swapped) and is_linear(each, homogeneous=True) for each in term.residuals)


def _jets(residual: sp.Expr) -> set[sp.Expr]:
    return residual.atoms(AppliedUndef, sp.Derivative, Nonlocal)


def _is_one_row(problem: Problem, term: Term) -> bool:
    if term.place == NOWHERE:
        return not any(problem.time in residual.free_symbols for residual in term.residuals)
    return len(problem.coordinates) == 1 and term.place != DOMAIN
