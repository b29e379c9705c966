"""Points where the residual is large: density |r| / mean |r| + 1, told nothing about the problem."""

import numpy as np

from pinnrun.sampling.density import SURPLUS, thin
from pinnrun.sampling.ground import Points, Request
from pinnrun.sampling.sobol import even_points


def adaptive(request: Request) -> Points:
    candidates, unit = even_points(request.ground, SURPLUS * request.count, request.random)
    size = np.nan_to_num(request.residual(candidates), posinf=0.0)
    chosen, chance = thin(unit, size / (size.mean() or 1.0) + 1, request.count, request.random)
    found = candidates.take(chosen)
    return Points(found.points, found.normals, 1 / chance / np.mean(1 / chance))
