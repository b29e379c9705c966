"""One integral of a solution at many times: where its nodes start, and how much work it gets."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from pinnrun.arrays import Array
from pinnrun.geometry.cubature import Effort, Integrals, integrate
from pinnrun.problem.symbols import Over
from pinnrun.representation.model import Model
from pinnrun.residuals.engine import Engine
from pinnrun.residuals.rules import seeds_of

# Gauss nodes along each axis of a box, by the dimension of the place: for a value, and for a difference of answers.
_ORDERS, _ROUGH_ORDERS = {1: 16, 2: 12, 3: 8}, {1: 12, 2: 8, 3: 6}
# Relative to the integral of |f|, by the dimension of space. Each is below what a solve there reaches.
_TOLERANCES = {1: 1e-11, 2: 1e-8, 3: 1e-6}
# An error needs only its first digit, and is asked for at every estimate.
_ROUGH_TOLERANCE, _DIFFERENCE_TOLERANCE = 1e-3, 3e-2
# For one time. Each of n times gets this over the root of n.
_MOST_NODES, _MOST_ROUGH_NODES = 200_000, 8_000
# The size of the fixed rule that serves where the adaptive one does not, as a multiple of training's.
_DETAIL = 6
# Two such rules that agree this well have seen all of a smooth integrand.
_AGREED = 1e-5


def integrals(
    engine: Engine, node: Over, integrand: Callable[[Array, Array], Array], times: Array, models: Sequence[Model]
) -> Integrals:
    """`integrand` takes points and normals. Its rows are the first model's, each other's change, and any more."""
    problem = engine.problem
    breaks, place = engine.formula(models[0], [node.inner]).breaks, problem.space.place(node.place)

    def at(positions: Array, normals: Array, owners: Array) -> Array:
        return integrand(problem.join(positions, times[owners]), normals)

    def fixed(detail: float) -> tuple[Array, Array]:
        positions, weights, normals = engine.rules.fixed(node.place, breaks, detail)
        values, masses = [], []
        for owners in np.array_split(np.arange(len(times)), -(-len(times) * len(weights) // _MOST_NODES)):
            tiles = len(owners), 1
            rows = at(np.tile(positions, tiles), np.tile(normals, tiles), owners.repeat(len(weights)))
            rows = rows.reshape(len(rows), len(owners), len(weights))
            values.append(rows @ weights)
            masses.append(np.abs(rows) @ weights)
        return np.hstack(values), np.hstack(masses)

    atlas, found = engine.rules.atlas(node.place, breaks), None
    if atlas is None or atlas.masked:
        values, masses = fixed(_DETAIL)
        # With several dimensions, it takes that much to drop a node from each axis.
        coarse = fixed(_DETAIL / max(2, 1.5**place.dimension))[0] if place.dimension else values
        found = Integrals(values, 2 * np.abs(values - coarse), masses, np.zeros(len(times), dtype=bool))
    if atlas is not None:
        seeds, enough = seeds_of(problem, node, models, times), max(_AGREED, place.accuracy)
        if found is None or seeds.vital.any() or (found.errors[0] > enough * found.masses[0]).any():
            effort = _effort(place.dimension, problem.space.dimension, len(times), len(models) - 1)
            adaptive = integrate(atlas, at, effort, seeds)
            found = adaptive if found is None else _better(found, adaptive)
    assert found is not None
    return replace(found, errors=found.errors + place.accuracy * found.masses)


def _effort(dimension: int, space: int, times: int, others: int) -> Effort:
    if not others:
        return Effort(_ORDERS[dimension], (_TOLERANCES[min(space, 3)],), round(_MOST_NODES / times**0.5))
    tolerances = _ROUGH_TOLERANCE, _DIFFERENCE_TOLERANCE
    return Effort(_ROUGH_ORDERS[dimension], tolerances, round(_MOST_ROUGH_NODES / times**0.5))


def _better(fixed: Integrals, adaptive: Integrals) -> Integrals:
    """Boxes that ignore the outlines converge slowly. But where the two disagree, the fixed rule missed a peak."""
    apart = np.abs(fixed.values[0] - adaptive.values[0]) > fixed.errors[0] + adaptive.errors[0]
    return adaptive.where(apart | adaptive.divergent | (adaptive.errors[0] < fixed.errors[0]), fixed)
