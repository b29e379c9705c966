"""Thinning even candidates to a density, so that the chosen points are still evenly spread."""

import numpy as np

from pinnrun.arrays import Array

# Candidates for each point that is kept.
SURPLUS = 8


def curve_order(unit: Array) -> Array:
    """The order of points of the unit cube along Morton's curve, which keeps neighbours together."""
    dimension = unit.shape[1]
    bits = min(62 // dimension, 20)
    cells = np.minimum(unit * 2**bits, 2**bits - 1).astype(np.int64)
    keys = np.zeros(len(unit), np.int64)
    for bit in reversed(range(bits)):
        for axis in range(dimension):
            keys = (keys << 1) | ((cells[:, axis] >> bit) & 1)
    return np.argsort(keys, kind="stable")


def thin(unit: Array, density: Array, count: int, random: np.random.Generator) -> tuple[Array, Array]:
    """About `count` distinct candidates, by systematic sampling along the curve, and the chance that each had."""
    chance = np.minimum(density * (count / density.sum()), 1.0)
    for _ in range(4):
        chance = np.minimum(chance * (count / chance.sum()), 1.0)
    order = curve_order(unit)
    passed = np.floor(np.cumsum(chance[order]) + random.random())
    chosen = order[np.diff(passed, prepend=0) > 0]
    return chosen, chance[chosen]
