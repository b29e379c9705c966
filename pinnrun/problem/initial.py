"""The state that a problem's initial conditions give."""

from functools import lru_cache

import numpy as np
import sympy as sp

from pinnrun.arrays import Array
from pinnrun.problem.calculus import differentiate
from pinnrun.problem.model import Problem
from pinnrun.problem.structure import order_along
from pinnrun.problem.symbols import INITIAL, Nonlocal


def orders_in_time(problem: Problem) -> Array:
    """Each component's, in the equations and in the conditions that hold at all times."""
    held = [each for term in problem.terms if term.place != INITIAL for each in term.residuals]
    return np.array([order_along(held, each, problem.time) for each in problem.components])


@lru_cache(maxsize=8)
def initial_state(problem: Problem) -> dict[tuple[int, int], sp.Expr]:
    """By component and order in time. It is empty unless the conditions are linear in just those values."""
    names = {
        (index, order): (each.diff(problem.time, order), sp.Symbol(f"[{index} {order}]", real=True))
        for index, (each, most) in enumerate(zip(problem.components, orders_in_time(problem), strict=True))
        for order in range(max(most, 1))
    }
    symbols = dict(names.values())
    stated = [each for term in problem.terms if term.place == INITIAL for each in term.residuals]
    if not stated or any(each.has(Nonlocal) or not each.atoms(sp.Derivative) <= symbols.keys() for each in stated):
        return {}
    stated = [each.xreplace(symbols) for each in stated]
    sought = {key: symbol for key, (_, symbol) in names.items() if any(each.has(symbol) for each in stated)}
    matrix = sp.Matrix([[differentiate(each, symbol) for symbol in sought.values()] for each in stated])
    if not matrix.is_square or matrix.has(*sought.values()) or matrix.det() == 0:
        return {}
    rest = sp.Matrix([each.xreplace(dict.fromkeys(sought.values(), sp.S.Zero)) for each in stated])
    return dict(zip(sought, matrix.LUsolve(-rest), strict=True))
