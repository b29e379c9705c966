"""The parameters in which a quantity is exactly linear, as the answer of a linear problem is in its loads."""

from functools import lru_cache

import sympy as sp
from sympy.core.function import AppliedUndef

from pinnrun.problem.family import Family
from pinnrun.problem.symbols import At, Nonlocal


def loads_of(family: Family, part: sp.Expr) -> tuple[int, ...]:
    """Their numbers among the family's parameters."""
    return _linear_in(family, [part], _loads(family))


@lru_cache(maxsize=4)
def _loads(family: Family) -> tuple[int, ...]:
    if family.drawn.unknowns or family.drawn.observations:
        return ()
    return _linear_in(family, family.residuals, tuple(int(each) for each in (~family.shaping).nonzero()[0]))


def _linear_in(family: Family, expressions: list[sp.Expr], candidates: tuple[int, ...]) -> tuple[int, ...]:
    """As many as can be, such that each expression is linear in them and the fields together."""
    chosen: list[int] = []
    moving = sp.Tuple(*(end for ends in family.box for end in ends)).free_symbols
    for index in candidates:
        symbols = {family.symbols[each] for each in (*chosen, index)}
        if not symbols & moving and all(_degree(each, symbols) <= 1 for each in expressions):
            chosen.append(index)
    return tuple(chosen)


def _degree(node: sp.Basic, symbols: set[sp.Symbol]) -> int:
    """In the fields and the symbols together. Anything that is not linear counts as 2."""
    if node in symbols or isinstance(node, AppliedUndef | sp.Derivative):
        return 1
    if isinstance(node, Nonlocal):
        return 2 if isinstance(node, At) and node.position.free_symbols & symbols else _degree(node.inner, symbols)
    if isinstance(node, sp.Piecewise):
        return max(max(_degree(value, symbols), 2 * _degree(where, symbols)) for value, where in node.args)
    degrees = [_degree(each, symbols) for each in node.args]
    return sum(degrees) if node.is_Mul else max(degrees, default=0) * (1 if node.is_Add else 2)
