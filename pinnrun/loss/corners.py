"""Care at corners where conditions disagree: finding them from the residual, and weighting the rows near them."""

from collections.abc import Iterator

import numpy as np
import sympy as sp

from pinnrun.arrays import Array
from pinnrun.loss.collocation import CollocationSet
from pinnrun.loss.windows import time_range
from pinnrun.problem import numeric
from pinnrun.problem.model import Problem
from pinnrun.problem.structure import equations, order_along, time_orders
from pinnrun.problem.symbols import At
from pinnrun.representation.inputs import Corner
from pinnrun.representation.model import Model
from pinnrun.sampling.ground import Points

# The share of the points that counts as near a corner, and the share of the loss there that marks it as singular.
_NEAR = 0.02
_MARKED = 0.16
MOST_CORNERS = 8
_MOST_CANDIDATES = 64
# Rows within this distance of a corner are damped, by this power of the distance for each order of derivative.
_DAMPED_RADIUS, _DAMPING = 0.2, 0.75
# How far points are drawn in toward a corner.
_DEEPEST = 0.02
# Training has few points this near a corner, as a share of the domain's size.
_PINNED = 1e-3


def corner_factors(problem: Problem, model: Model, collocation_set: CollocationSet, points: Array) -> Array | float:
    """A derivative of order n grows as distance^-n at a jump, so its rows are damped to keep the loss finite."""
    corners = model.subnetworks[0].inputs.corners
    if not corners or collocation_set.observation is not None:
        return 1.0
    derivatives = [atom for each in collocation_set.expressions for atom in each.atoms(sp.Derivative)]
    order = max((sum(variable != problem.time for variable in atom.variables) for atom in derivatives), default=0)
    nearest = np.min([_distance(problem, corner, points) for corner in corners], axis=0)
    return (nearest / np.hypot(nearest, _DAMPED_RADIUS)) ** (order * _DAMPING)


def with_corner_points(problem: Problem, model: Model, found: Points, random: np.random.Generator) -> Points:
    """The points, and copies of some drawn in toward each corner, whose layer is too thin to be hit by chance."""
    parts, corners = [found], [corner for corner in model.subnetworks[0].inputs.corners if not corner.radius]
    for corner in corners:
        nearest = np.argsort(_distance(problem, corner, found.points), kind="stable")
        near = found.take(nearest[: len(found) // max(6, 3 * len(corners))])
        axes, shrink = list(corner.axes), _DEEPEST ** random.random((len(near), 1))
        offsets = np.zeros_like(near.points)
        offsets[:, axes] = near.points[:, axes] - corner.position
        for axis in (axis for axis in axes if problem.coordinates[axis] in problem.periodic):
            length = problem.high[axis] - problem.low[axis]
            offsets[:, axis] -= length * np.round(offsets[:, axis] / length)
        points = near.points - (1 - shrink) * offsets
        if corner.diffusivity:
            start = time_range(problem)[0]
            points[:, problem.time_axis] = start + (points[:, problem.time_axis] - start) * shrink[:, 0] ** 2
        # A point of a boundary stays on it only if that runs straight into the corner.
        straight = np.abs((offsets[:, problem.space_axes] * near.normals).sum(1)) <= 1e-9 * corner.size
        kept = straight & problem.space.contains(points[:, problem.space_axes])
        parts.append(Points(points, near.normals, near.weights * shrink[:, 0]).take(kept))
    return Points.join(parts)


def singular_corners(
    problem: Problem, model: Model, span: tuple[float, float], points: Array, squares: Array
) -> list[Corner]:
    """The corners, not yet known to the model, about which the loss gathers. `squares` is the loss at each point."""
    known = model.subnetworks[0].inputs.corners
    nearby = {}
    for corner in _likeliest([each for each in _candidates(problem, span) if each not in known], points, squares):
        distance = _distance(problem, corner, points)
        nearby[corner] = distance <= np.quantile(distance, _NEAR)
    # Symmetry often makes several corners singular at once. Each is taken for what the others leave unexplained.
    left = squares / squares.sum()
    chosen: dict[Corner, float] = {}
    while nearby and len(known) + len(chosen) < MOST_CORNERS:
        corner = max(nearby, key=lambda each: left[nearby[each]].sum())
        near = nearby.pop(corner)
        if left[near].sum() < max(2 * _NEAR, 0.2 * max(chosen.values(), default=0)):
            break
        chosen[corner], left = left[near].sum(), left * ~near
    return list(chosen) if sum(chosen.values()) > _MARKED else []


def _likeliest(corners: list[Corner], points: Array, squares: Array) -> list[Corner]:
    """A corner's own measure of distance is symbolic and slow, so hundreds are first thinned by the plain one."""
    if len(corners) <= _MOST_CANDIDATES:
        return corners

    def loss_near(corner: Corner) -> float:
        distance = np.abs(np.linalg.norm(points[:, corner.axes] - corner.position, axis=1) - corner.radius)
        return float(squares[distance <= np.quantile(distance, _NEAR)].sum())

    return sorted(corners, key=loss_near)[-_MOST_CANDIDATES:]


def describe_corner(problem: Problem, corner: Corner) -> str:
    where = ", ".join(
        f"{problem.coordinates[axis]} = {at:.4g}" for axis, at in zip(corner.axes, corner.position, strict=True)
    )
    where = f"radius {corner.radius:.4g} about {where}" if corner.radius else where
    return f"{where} at the start" if corner.diffusivity else where


def _distance(problem: Problem, corner: Corner, points: Array) -> Array:
    return numeric.evaluate(problem, corner.distance(problem), points)


def _candidates(problem: Problem, span: tuple[float, float]) -> Iterator[Corner]:
    axes, space = problem.space_axes, problem.space
    if not axes:
        return
    size = float((space.high - space.low).max())
    if len(axes) == 2:
        # With features, a field is free to meet a condition at that one point by a spike that no residual sees.
        pinned = _pinned(problem)
        for corner in space.corners():
            if not np.any(np.linalg.norm(pinned - corner, axis=1) < _PINNED * size):
                yield Corner(tuple(axes), tuple(corner.tolist()), size)
    first, _ = time_range(problem)
    if problem.time is None or span[0] > first or max(time_orders(problem).values()) != 1:
        return
    for axis in axes:
        coordinate, length = problem.coordinates[axis], float(problem.high[axis] - problem.low[axis])
        if diffusivity := _diffusivity(problem, coordinate, length**2 / (span[1] - first)):
            exact = coordinate in problem.periodic and len(problem.components) == 1
            exact = exact and _diffusivity(problem, coordinate, 0.0) == diffusivity
            ends = [problem.low[axis]] if coordinate in problem.periodic else [problem.low[axis], problem.high[axis]]
            depth = min(length, 8 * (diffusivity * (span[1] - first)) ** 0.5)
            yield from (Corner((axis,), (float(end),), depth, diffusivity, exact=exact) for end in ends)
            if axis == axes[0]:
                for centre, radius in space.round_faces():
                    yield Corner(tuple(axes), tuple(centre.tolist()), min(depth, radius), diffusivity, float(radius))


def _pinned(problem: Problem) -> Array:
    """The fixed positions in space [count, dimension] at which a term reads the solution."""
    read = [point.position for term in problem.terms for each in term.residuals for point in each.atoms(At)]
    positions = [[each[axis] for axis in problem.space_axes] for each in read]
    fixed = [each for each in positions if all(value.is_number for value in each)]
    return np.array(fixed, float).reshape(-1, len(problem.space_axes))


def _diffusivity(problem: Problem, coordinate: sp.Symbol, otherwise: float) -> float:
    """The ratio of the coefficients of u_xx and u_t, if that is a number, or zero where nothing diffuses."""
    for equation in equations(problem):
        for component in problem.components:
            if order_along([equation], component, coordinate) == 2:
                rates = sum(sp.Abs(equation.diff(each.diff(problem.time))) for each in problem.components)
                ratio = sp.Abs(equation.diff(component.diff(coordinate, 2))) / rates
                return float(ratio) if ratio.is_number and ratio.is_finite and ratio > 0 else 0.05 * otherwise
    return 0.0
