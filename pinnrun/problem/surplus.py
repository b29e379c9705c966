"""Whether the equations and conditions fix the fields at given unknowns, with none to spare."""

from functools import lru_cache

import numpy as np
import sympy as sp

from pinnrun.problem.model import Problem
from pinnrun.problem.sides import built_in, built_in_at, is_interior, sides
from pinnrun.problem.structure import equations, is_closed, order_along, system_orders
from pinnrun.problem.symbols import FINAL, INITIAL, NOWHERE


@lru_cache(maxsize=8)
def surplus(problem: Problem) -> int:
    """About how many more equations and conditions there are than the fields take. It is negative if some lack."""
    if not (equations(problem) and is_closed(problem)):
        return -1
    places = INITIAL, FINAL, NOWHERE
    stated = {at: [each for term in problem.terms if term.place == at for each in term.residuals] for at in places}
    constraints, counts = stated[NOWHERE], [len(equations(problem)) - len(problem.components)]
    counts += [not each.has(*problem.components) for term in problem.terms for each in term.residuals]
    lone = len(constraints) * (len(problem.coordinates) == 1)
    if problem.time not in (None, *problem.periodic):
        given = sum(len(stated[end]) + built_in_at(problem, end) for end in (INITIAL, FINAL)) + lone
        counts.append(given - sum(system_orders(problem, problem.time, paired=not problem.space.dimension)))
    orders = [system_orders(problem, each) for each in problem.space.symbols]
    on_sides = [
        (len(each.residuals) + built_in(each.site, -problem.join(each.site.outward)), each.site.points)
        for each in (sides(problem, 32) if orders else ())
        if not is_interior(each.site)
    ]
    if len(problem.coordinates) == 1:
        ends = [(count.max(), len(np.unique(points))) for count, points in on_sides]
        pieces = max(sum(number for _, number in ends) // 2, 1)
        given = sum(count * number for count, number in ends) + lone
        counts += [given - pieces * sum(orders[0])] if orders and not problem.periodic else []
    else:
        most = max(sum((order + 1) // 2 for order in each) for each in orders)
        least = min(sum(order // 2 for order in each) for each in orders)
        counts += [min(count.min() - least, 0) or max(count.max() - most, 0) for count, _ in on_sides]
        counts += [not _holds_a_level(problem, each) for each in constraints]
    return int(min(counts) if min(counts) < 0 else max(counts))


def _holds_a_level(problem: Problem, constraint: sp.Expr) -> bool:
    """Whether it only fixes the constant of a field such as a pressure."""
    held = [each for each in problem.components if constraint.has(each)]
    return all(order_along(equations(problem), part, each) < 2 for part in held for each in problem.space.symbols)
