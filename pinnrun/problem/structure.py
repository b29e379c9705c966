"""What the form of a problem's equations says about it: their orders, and whether time can be marched through."""

from collections.abc import Iterable
from itertools import permutations

import numpy as np
import sympy as sp
from sympy.core.function import AppliedUndef

from pinnrun.arrays import Array
from pinnrun.problem.model import Problem
from pinnrun.problem.symbols import DOMAIN, FINAL, INITIAL, NOWHERE, At

# With up to so many equations, every assignment is tried.
_MOST_TO_TRY = 5


def equations(problem: Problem) -> list[sp.Expr]:
    return [residual for term in problem.terms if term.place == DOMAIN for residual in term.residuals]


def order_along(residuals: Iterable[sp.Expr], component: sp.Expr, coordinate: sp.Symbol | None) -> int:
    """The highest derivative of a component along one coordinate."""
    derivatives = (each for residual in residuals for each in residual.atoms(sp.Derivative) if each.expr == component)
    return max((each.variables.count(coordinate) for each in derivatives), default=0)


def time_orders(problem: Problem) -> dict[sp.Expr, int]:
    """Each component's order in time in the equations: 0 for a pressure, and for everything in a steady problem."""
    residuals = equations(problem)
    return {component: order_along(residuals, component, problem.time) for component in problem.components}


def system_orders(problem: Problem, coordinate: sp.Symbol, paired: bool = True) -> list[int]:
    """The orders along a coordinate whose sum is the order of the system, and so the number of its conditions.

    Each equation is assigned a component so that the sum is largest. If `paired`, only one that it holds: that
    gives Stokes flow the order 4, where the highest derivatives of u, v and p would add up to 5.
    """
    table = np.array(
        [
            [
                order_along([each], part, coordinate) if each.has(part) or not paired else -1000
                for part in problem.components
            ]
            for each in equations(problem)
        ]
    ).reshape(-1, len(problem.components))
    return [max(int(order), 0) for order in table[best_assignment(table)]]


def best_assignment(table: Array) -> tuple[Array, Array]:
    """The rows, in order, and a column for each, whose entries have the largest sum."""
    if 0 < len(table) == table.shape[1] <= _MOST_TO_TRY:
        rows, orders = np.arange(len(table)), np.array(list(permutations(range(len(table)))))
        return rows, orders[table[rows, orders].sum(axis=1).argmax()]
    # This import takes a tenth of a short run.
    from scipy.optimize import linear_sum_assignment

    rows, columns = linear_sum_assignment(table, maximize=True)
    return rows, columns


def why_not_local_in_time(problem: Problem) -> str | None:
    """Why the solution up to some time does not follow from the problem up to that time, or None if it does."""
    time, axis = problem.time, problem.time_axis
    if time is None or axis is None:
        return "it has no time coordinate t"
    if problem.unknowns:
        return f"its unknown {problem.unknowns[0].name} is found from all times at once"
    if time in problem.periodic:
        return "it is periodic in t"
    for term in problem.terms:
        if term.place == FINAL:
            return "it has a `final` condition"
        for residual in term.residuals:
            for point in residual.atoms(At):
                when = point.position[axis]
                at_start = term.place == INITIAL and when.is_number and float(when) == problem.low[axis]
                if when != time and not at_start and point.inner.has(AppliedUndef):
                    return f"its term {term.name} reads the solution at another time"
            if term.place == NOWHERE and time not in residual.free_symbols:
                return f"its constraint {term.name} does not hold at each time by itself"
    return None


def is_closed(problem: Problem) -> bool:
    """Whether the equations and conditions leave at most a few numbers of the fields to the observations."""
    if len(equations(problem)) < len(problem.components):
        return False
    holding = [term for term in problem.terms if any(each.has(*problem.components) for each in term.residuals)]
    needed = {*problem.space.condition_keys, *([] if problem.time in (None, *problem.periodic) else [INITIAL])}
    return len(problem.coordinates) == 1 or (not problem.space.bare() and needed <= {each.place for each in holding})


def is_calibrated(problem: Problem) -> bool:
    """Whether readings or priors determine its unknowns."""
    return bool(problem.observations) or any(each.std for each in problem.unknowns)
