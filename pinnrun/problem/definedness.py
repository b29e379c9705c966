"""Checks that each expression has a value wherever it is needed."""

from collections.abc import Iterator

import numpy as np
import sympy as sp

from pinnrun.errors import BadInput
from pinnrun.problem.laws import Law
from pinnrun.problem.model import Problem
from pinnrun.problem.numeric import Evaluator
from pinnrun.problem.observations import in_domain
from pinnrun.problem.printing import written
from pinnrun.problem.probes import probes_on, sought, spot
from pinnrun.problem.symbols import At, Jump, Nonlocal, Over, Step


def check_defined(expression: sp.Expr, site: Evaluator, guarded: bool = False) -> None:
    """`guarded` says that a `where` around the expression may keep it from some of the points."""
    problem = site.problem
    for part in () if guarded else _known_parts(problem, expression):
        if not (good := np.isfinite(site.values(part))).all():
            raise BadInput(
                f"{written(part)[:80]} has no finite value at {spot(problem, site.points[np.argmin(good)])}.\n"
                "Check its roots, logarithms and divisions, or keep it from there with where(condition, a, b)."
            )
    guarded = guarded or expression.has(sp.Piecewise, Step)
    for node in sought(problem, expression):
        if isinstance(node, Over):
            check_defined(node.inner, probes_on(problem, problem.space.place(node.place)), guarded)
        elif isinstance(node, At):
            check_defined(node.inner, _moved(node, site, guarded), guarded)
        elif isinstance(node, Jump | Law):
            for argument in node.args:
                check_defined(argument, site, guarded)


def _known_parts(problem: Problem, expression: sp.Basic) -> Iterator[sp.Expr]:
    """The largest parts that hold no field or unknown, and are needed at every point."""
    if not (inner := sought(problem, expression)):
        if isinstance(expression, sp.Expr) and not expression.is_Atom:
            yield expression
    elif inner != [expression] and not isinstance(expression, sp.Piecewise | Nonlocal):
        for argument in expression.args:
            yield from _known_parts(problem, argument)


def _moved(node: At, site: Evaluator, guarded: bool) -> Evaluator:
    problem = site.problem
    points = np.column_stack([site.values(each) for each in node.position])
    for axis in map(problem.coordinates.index, problem.periodic):
        points[:, axis] = problem.low[axis] + (points[:, axis] - problem.low[axis]) % (problem.high - problem.low)[axis]
    inside = np.isfinite(points).all(axis=1)
    inside[inside] = in_domain(problem, points[inside])
    # A delay such as u(t - 1) leaves the domain, but its `where` may not need it there.
    moving = guarded and node.position.free_symbols
    if not (inside.any() if moving else inside.all()):
        raise BadInput(
            f"{written(node)[:80]} is outside the domain, at {spot(problem, points[np.argmin(inside)])}.\n"
            f"Its arguments are in the order {', '.join(map(str, problem.coordinates))}."
        )
    return site.moved(points[inside], None if site.normals is None else site.normals[inside])
