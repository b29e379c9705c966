"""Scrambled Sobol points, which cover the ground more evenly than random ones."""

import numpy as np
import torch

from pinnrun.arrays import Array
from pinnrun.sampling.ground import Ground, Points, Request


def even_points(ground: Ground, count: int, random: np.random.Generator) -> tuple[Points, Array]:
    """Points of the ground, and their sources in the unit cube."""
    if not ground.dimension:
        return ground.locate(np.empty((1, 0)))[0], np.empty((1, 0))

    def draw(tries: int) -> Array:
        engine = torch.quasirandom.SobolEngine(ground.dimension, scramble=True, seed=int(random.integers(2**31)))
        return engine.draw(tries, dtype=torch.float64).numpy()

    return ground.fill(count, draw)


def sobol(request: Request) -> Points:
    return even_points(request.ground, request.count, request.random)[0]
