"""Points at which the checks look at a problem. They are the same on every run."""

from collections.abc import Iterator

import numpy as np
import sympy as sp
from sympy.core.function import AppliedUndef

from pinnrun.arrays import Array
from pinnrun.geometry.places import Place
from pinnrun.problem.model import Problem
from pinnrun.problem.numeric import Evaluator
from pinnrun.problem.symbols import DOMAIN, FINAL, INITIAL, NOWHERE, Nonlocal

_MOST_TRIES = 500_000
# An integral is worked out once for each time, so the points share a few.
_TIMES = 16


def probes(problem: Problem, place: str, count: int = 256) -> Evaluator:
    """About `count` random points where a term on this place holds."""
    if place in (NOWHERE, INITIAL, FINAL):
        found = probes_on(problem, problem.space.place(DOMAIN), _TIMES if place == NOWHERE else count)
        if place != NOWHERE:
            found.points[:, problem.time_axis] = (problem.low if place == INITIAL else problem.high)[problem.time_axis]
        return found
    return probes_on(problem, problem.space.condition_place(place), count)


def probes_on(problem: Problem, place: Place, count: int = 256) -> Evaluator:
    random = np.random.default_rng(0)
    positions = np.empty((0, 0))
    if place.dimension:
        tries = int(min(count / max(place.acceptance, 1e-9), _MOST_TRIES))
        positions, normals, _ = place.locate(random.random((tries, place.dimension)))
    if not len(positions):
        # Isolated points, or a place too thin to hit by chance.
        positions, _, normals = place.quadrature(count)
        repeats = max(count // len(positions), 1)
        positions, normals = np.tile(positions, (repeats, 1)), np.tile(normals, (repeats, 1))
    times = np.zeros(len(positions))
    if (axis := problem.time_axis) is not None:
        steps = _TIMES if problem.space.dimension and count <= 256 else len(positions)
        shares = (np.arange(steps) + random.random(steps)) / steps
        times = problem.low[axis] + random.choice(shares, len(positions)) * (problem.high - problem.low)[axis]
    return Evaluator(problem, problem.join(positions, times), normals)


def on_faces(inside: Evaluator, coordinate: sp.Symbol) -> Iterator[Evaluator]:
    """The same points moved to the low end of a coordinate's range, and then to the high end."""
    problem = inside.problem
    axis = problem.coordinates.index(coordinate)
    for end in (problem.low, problem.high):
        points = inside.points.copy()
        points[:, axis] = end[axis]
        yield inside.moved(points, inside.normals)


def seam(inside: Evaluator, expression: sp.Expr, coordinate: sp.Symbol) -> float:
    """How far a closed form is from periodic: the gap between its two faces, over its variation."""
    low, high = (face.values(expression) for face in on_faces(inside, coordinate))
    return float(np.max(finite(abs(high - low)), initial=0) / (variation(inside.values(expression)) or 1))


def finite(values: Array) -> Array:
    return values[np.isfinite(values)]


def variation(values: Array) -> float:
    """The spread of values, and for a constant a share of its size that is well above rounding."""
    values = finite(values)
    return float(max(2 * values.std(), 1e-6 * abs(values).max())) if len(values) else 0.0


def sought(problem: Problem, expression: sp.Basic) -> list[sp.Expr]:
    """The outermost parts whose values training decides: fields, derivatives, unknowns and non-local values."""
    constants = {unknown.symbol for unknown in problem.unknowns}
    found: dict[sp.Expr, None] = {}
    walk = sp.preorder_traversal(expression)
    for node in walk:
        if isinstance(node, AppliedUndef | sp.Derivative | Nonlocal) or node in constants:
            found[node] = None
            walk.skip()
    return list(found)


def spot(problem: Problem, point: Array) -> str:
    return ", ".join(f"{name} = {value:.6g}" for name, value in zip(problem.coordinates, point, strict=True))
