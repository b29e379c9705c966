"""Independent uniform points, or a Latin hypercube."""

import numpy as np

from pinnrun.arrays import Array
from pinnrun.sampling.ground import Points, Request


def uniform(request: Request) -> Points:
    random, dimension = request.random, request.ground.dimension

    def draw(count: int) -> Array:
        unit = random.random((count, dimension))
        if not request.settings.latin:
            return unit
        return (unit + np.column_stack([random.permutation(count) for _ in range(dimension)])) / count

    return request.ground.fill(request.count, draw)[0]
