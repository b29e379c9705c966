"""Which problems patches can solve."""

from functools import lru_cache

import numpy as np
import sympy as sp

from pinnrun.problem.candidates import PIECE
from pinnrun.problem.features import features_of_terms, moved_by_unknowns
from pinnrun.problem.model import Problem
from pinnrun.problem.sides import built_in, built_in_at, is_interior, sides
from pinnrun.problem.structure import equations, is_calibrated, is_closed, order_along, system_orders
from pinnrun.problem.symbols import FINAL, INITIAL, NOWHERE, Over

# A patch's polynomials and Gauss points grow as a power of the coordinates.
_MOST_COORDINATES = 3


@lru_cache(maxsize=8)
def why_patches_cannot_serve(problem: Problem) -> str | None:
    if len(problem.coordinates) > _MOST_COORDINATES:
        return f"it has more than {_MOST_COORDINATES} coordinates"
    if functions := [each.name for each in problem.unknowns if each.of]:
        hint = "" if problem.observations else ", which belongs under `fields` if an equation determines it"
        return f"its unknown {functions[0]} is a function{hint}"
    for term in problem.terms if problem.time is not None else ():
        if any(
            each.has(Over) or (term.place == NOWHERE and problem.time in each.free_symbols) for each in term.residuals
        ):
            return f"its term {term.name} has an integral or a constraint at each time"
    return _why_not_calibrated(problem) if is_calibrated(problem) else None


def _why_not_calibrated(problem: Problem) -> str | None:
    """Patches solve for the fields at given constants, so that must be a problem with just one solution."""
    if not (equations(problem) and is_closed(problem)) or (surplus := _surplus(problem)) < 0:
        return "its observations stand in for an equation or a condition"
    if surplus or not (problem.observations or all(each.std for each in problem.unknowns)):
        return "its conditions or constraints determine an unknown, beside its observations or priors"
    if moved_by_unknowns(problem) and any(each.small or each.kind == PIECE for each in features_of_terms(problem)):
        return "an unknown places or shapes a step or a small feature"
    return None


def _surplus(problem: Problem) -> int:
    """About how many more equations and conditions there are than the fields take. It is negative if some lack."""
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
        counts += [max(count.max() - most, 0) for count, _ in on_sides]
        counts += [not _holds_a_level(problem, each) for each in constraints]
    return int(min(counts) if min(counts) < 0 else max(counts))


def _holds_a_level(problem: Problem, constraint: sp.Expr) -> bool:
    """Whether it only fixes the constant of a field such as a pressure."""
    held = [each for each in problem.components if constraint.has(each)]
    return all(order_along(equations(problem), part, each) < 2 for part in held for each in problem.space.symbols)
