"""Points where the residual is large: density |r| / mean |r| + 1, told nothing about the problem."""

import math

import numpy as np

from pinnrun.arrays import Array
from pinnrun.sampling.density import SURPLUS, thin
from pinnrun.sampling.ground import Ground, Points, Request
from pinnrun.sampling.sobol import even_points

# In the domain a candidate may give several points, so fewer candidates have to be looked at.
_FEWER, _MOST_CANDIDATES = 3, 32768
# How many times the mean density is the most. A singularity would otherwise take half of the points.
_DENSEST = 32


def adaptive(request: Request) -> Points:
    ground, count, random = request.ground, request.count, request.random
    looked_at = min(_FEWER * count, _MOST_CANDIDATES) if request.interior else SURPLUS * count
    candidates, unit = even_points(ground, looked_at, random)
    size = np.nan_to_num(request.residual(candidates), posinf=0.0)
    most = math.ceil(_DENSEST * count / len(candidates)) if request.interior else 1
    chosen, chance = thin(unit, size / (size.mean() or 1.0) + 1, count, random, most)
    found = candidates.take(chosen)
    _scatter(ground, found, unit[chosen], np.flatnonzero(np.diff(chosen) == 0) + 1, len(candidates), random)
    return Points(found.points, found.normals, 1 / chance / np.mean(1 / chance))


def _scatter(
    ground: Ground, found: Points, unit: Array, copies: Array, candidates: int, random: np.random.Generator
) -> None:
    """Move the `copies` about the cells of their candidates. One that would leave the ground stays."""
    if len(copies):
        cell = (ground.acceptance / candidates) ** (1 / ground.dimension)
        shifted = np.abs(unit[copies] + cell * random.uniform(-0.5, 0.5, unit[copies].shape))
        moved, sources = ground.locate(1 - np.abs(1 - shifted))
        found.points[copies[sources]] = moved.points
