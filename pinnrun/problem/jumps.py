"""Finds a coefficient that jumps under a derivative, where the derivative would lose the jump without a trace."""

import numpy as np
import sympy as sp

from pinnrun.arrays import Array
from pinnrun.problem.model import Problem
from pinnrun.problem.numeric import Evaluator, switches
from pinnrun.problem.printing import written
from pinnrun.problem.probes import probes, sought, spot
from pinnrun.problem.symbols import DOMAIN
from pinnrun.problem.terms import Stated

_POINTS = 20_000
_CROSSINGS = 32
_HALVINGS = 36
# The most switches that are searched for one equation.
_MOST = 200


def check_jumps(problem: Problem, stated: Stated) -> None:
    if stated.term.place != DOMAIN or not stated.switched:
        return
    points = probes(problem, DOMAIN, _POINTS).points
    wanted = {
        (expression, switch): coordinate
        for expression, coordinate in stated.switched
        for switch in switches(expression)
        if coordinate in switch.free_symbols
    }
    for (expression, switch), coordinate in list(wanted.items())[:_MOST]:
        if (point := _find_jump(problem, expression, switch, points)) is None:
            continue
        if sought(problem, switch) or coordinate == problem.time:
            where, mend = f"where {written(switch)[:60]} = 0", "Smooth it, as with tanh."
        else:
            where = f"at {spot(problem, point)}"
            mend = "Make each side one of `regions`, joined by `interface` conditions, or smooth it, as with tanh."
        raise stated.entry.fault(
            f"a coefficient jumps {where}, under a derivative along {coordinate}, which would miss the jump.\n{mend}"
        )


def _find_jump(problem: Problem, expression: sp.Expr, switch: sp.Expr, points: Array) -> Array | None:
    """Bisects between states on the two sides of a switch. A state is a point, and any values of the fields."""
    random, free, width = np.random.default_rng(0), sought(problem, expression), points.shape[1]
    shape = (len(points), len(free))
    values = random.uniform(0.5, 1, shape)
    deciding = [free.index(each) for each in sought(problem, switch) if each in free]
    values[:, deciding] = (random.choice([-1, 1], shape) * 10 ** random.uniform(-6, 9, shape))[:, deciding]
    states = np.column_stack([points, values])

    def at(each: sp.Expr, states: Array) -> Array:
        known: dict[sp.Basic, Array] = dict(zip(free, states[:, width:].T, strict=True))
        return Evaluator(problem, states[:, :width], known=known).values(each).real

    sign = at(switch, states)
    below, above = states[sign < 0][:_CROSSINGS], states[sign > 0][:_CROSSINGS]
    if not (len(below) and len(above)):
        return None
    low, high = (each[np.arange(_CROSSINGS) % len(each)] for each in (below, above))
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        past = (at(switch, middle) > 0)[:, None]
        low, high = np.where(past, low, middle), np.where(past, middle, high)

    # Across a jump the gap stays as the bracket narrows. Across a kink it shrinks.
    near, far = ((low - k * (high - low), high + k * (high - low)) for k in (1, 1e4))
    with np.errstate(all="ignore"):
        before, after = (at(expression, each) for each in near)
        gap, wide_gap = abs(after - before), abs(at(expression, far[1]) - at(expression, far[0]))
        jumps = (gap > wide_gap / 2) & (gap > 1e-9 * abs(before))
    first, second = (each[:, problem.space_axes] for each in far)
    if problem.space.dimension:
        jumps &= problem.space.contains(first, 0) & problem.space.contains(second, 0)
    if problem.space.regions:
        jumps &= problem.space.region_of(first) == problem.space.region_of(second)
    if not jumps.any():
        return None
    size = problem.high - problem.low
    point = high[np.argmax(jumps), :width]
    return np.where(abs(point) < 1e-9 * size, 0.0, point)
