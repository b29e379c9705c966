"""Periodicity that conditions impose, as in `xmin: [u(0, t) = u(1, t), u_x(0, t) = u_x(1, t)]`."""

from dataclasses import replace

import sympy as sp

from pinnrun.problem.model import Problem
from pinnrun.problem.structure import equations, order_along
from pinnrun.problem.symbols import FINAL, INITIAL, At


def with_seams(problem: Problem) -> Problem:
    """The problem, with `periodic` also along each coordinate whose two ends its conditions join."""
    joined = [each for each in problem.coordinates if each not in problem.periodic and _is_joined(problem, each)]
    return replace(problem, periodic=(*problem.periodic, *joined)) if joined else problem


def _is_joined(problem: Problem, coordinate: sp.Symbol) -> bool:
    axis, space = problem.coordinates.index(coordinate), problem.space
    names = (INITIAL, FINAL) if coordinate == problem.time else (f"{coordinate}min", f"{coordinate}max")
    ends = dict(zip(names, (problem.low[axis], problem.high[axis]), strict=True))

    def read(side: sp.Expr, place: str) -> tuple[sp.Expr, float | None]:
        """What a side of a condition reads, and where along the coordinate if it is straight across."""
        if not isinstance(side, At):
            return side, ends[place]
        moved = [each for each, at in zip(side.coordinates, side.position, strict=True) if at != each]
        at = side.position[axis]
        return side.inner, float(at) if moved == [coordinate] and at.is_number else None

    tied = set()
    for term in (each for each in problem.terms if each.place in ends):
        whole = term.place in (INITIAL, FINAL) or (
            space.is_box and space.condition_place(term.place).measure >= space.place(term.place).measure
        )
        for relation in term.relations if whole else ():
            (first, here), (second, there) = (read(each, term.place) for each in relation)
            if first == second and {here, there} == set(ends.values()):
                tied.add(first)
    orders = {each: order_along(equations(problem), each, coordinate) for each in problem.components} if tied else {}
    return bool(tied) and all(each.diff(coordinate, k) in tied for each, order in orders.items() for k in range(order))
