"""Corners at which a field grows without bound, as a pressure does at a moving lid. It has no RMS error there."""

from collections.abc import Callable, Mapping

import numpy as np

from pinnrun.arrays import Array
from pinnrun.problem.model import Problem
from pinnrun.representation.cells import Cells

# What lies within this share of the domain's size of such a corner is left out of the field's error and variation.
RADIUS = 1e-3
_RINGS, _SPOKES = RADIUS * 10.0 ** np.arange(2, -2, -1), 48
# From ring to ring the changes grow at least so many times, and about as evenly as a power of the distance does.
_GROWTH, _EVEN = 1.5, 3.0
# A field that only jumps there changes by the patches' error: less than this share of its change round a ring.
_NOTABLE = 0.1


def unbounded(problem: Problem, cells: Cells, values: Callable[[Array], Mapping[str, Array]]) -> dict[str, Array]:
    """Each such field's corners [count, space], in the plane, by its `values` in patches that are graded to them."""
    space, found = problem.space, dict[str, list[Array]]()
    if space.dimension != 2 or problem.time is not None:
        return {}
    size, angles = float((space.high - space.low).max()), 2 * np.pi * (np.arange(_SPOKES) + 0.5) / _SPOKES
    spokes = size * _RINGS[:, None, None] * np.column_stack([np.cos(angles), np.sin(angles)])
    corners = space.corners()
    for corner in corners[cells.sides[cells.patch_of(problem, corners)].max(axis=1) < 2 * _RINGS[-1] * size]:
        inside = space.holds((corner + spokes).reshape(-1, 2)).reshape(len(_RINGS), -1).all(axis=0)
        for name, table in values((corner + spokes[:, inside]).reshape(-1, 2)).items() if inside.any() else ():
            rings = table.reshape(len(_RINGS), -1)
            changes = np.linalg.norm(np.diff(rings, axis=0), axis=1)
            growth = changes[1:] / changes[:-1].clip(min=1e-300)
            notable = changes[-1] > _NOTABLE * np.linalg.norm(rings[-1] - rings[-1].mean())
            if notable and growth.min() > _GROWTH and growth.max() < _EVEN * growth.min():
                found.setdefault(name, []).append(corner)
    return {name: np.array(each) for name, each in found.items()}


def apart_from(problem: Problem, corners: Array, points: Array) -> Array:
    distances = np.linalg.norm(points[:, None, problem.space_axes] - corners, axis=2)
    return distances.min(axis=1) > RADIUS * (problem.space.high - problem.space.low).max()
