"""Green's identity for an operator L: w L(u) = u L*(w) + div J(w, u), as sums of terms that can be evaluated."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import sympy as sp

from pinnrun.problem.calculus import differentiate
from pinnrun.problem.linearised import Operator, component_of, order_in_space, variables_of
from pinnrun.problem.model import Problem


@dataclass(frozen=True)
class Product:
    """coefficient × (w differentiated by `on_weight`) × jet: in J's component along `axis`, or with none in u L*(w)."""

    coefficient: sp.Expr
    on_weight: tuple[sp.Symbol, ...]
    jet: sp.Expr
    axis: sp.Symbol | None = None


def by_parts(operator: Operator) -> list[Product]:
    waiting, done = [Product(each, (), jet) for jet, each in operator.items()], []
    while waiting:
        if (term := waiting.pop()).coefficient == 0:
            continue
        if not variables_of(term.jet):
            done.append(term)
            continue
        axis, *others = variables_of(term.jet)
        lower = replace(term, jet=differentiate(component_of(term.jet), *others))
        done.append(replace(lower, axis=axis))
        waiting.append(replace(lower, coefficient=-differentiate(term.coefficient, axis)))
        waiting.append(replace(lower, coefficient=-term.coefficient, on_weight=(*term.on_weight, axis)))
    return done


def curls(problem: Problem, operators: Sequence[Operator]) -> Iterator[list[Product]]:
    """Currents with no divergence, which may be added to J: the curl of c w u, for the coefficients c of order two.

    A mixed derivative can be integrated in either order, and only one blend of the two gives elasticity its traction.
    """
    second = [
        (jet, each)
        for operator in operators
        for jet, each in operator.items()
        if order_in_space(problem, jet) == len(variables_of(jet)) == 2
    ]
    if not any(len(set(variables_of(jet))) == 2 for jet, _ in second):
        return
    for factor in dict.fromkeys(each.as_coeff_Mul()[1] for _, each in second):
        for component in dict.fromkeys(component_of(jet) for jet, _ in second):
            for pair in combinations(problem.space.symbols, 2):
                terms = []
                for sign, (axis, other) in ((1, pair), (-1, pair[::-1])):
                    terms += [
                        Product(sign * factor, (), component.diff(other), axis),
                        Product(sign * factor, (other,), component, axis),
                        Product(sign * differentiate(factor, other), (), component, axis),
                    ]
                yield [each for each in terms if each.coefficient != 0]
