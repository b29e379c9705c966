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


def thin(unit: Array, density: Array, count: int, random: np.random.Generator, most: int = 1) -> tuple[Array, Array]:
    """About `count` candidates, by systematic sampling along the curve, and how often each could expect to be taken.

    None is taken more than `most` times.
    """
    chance = np.minimum(density * (count / density.sum()), most)
    for _ in range(4):
        chance = np.minimum(chance * (count / chance.sum()), most)
    order = curve_order(unit)
    passed = np.floor(np.cumsum(chance[order]) + random.random())
    chosen = np.repeat(order, np.diff(passed, prepend=0).astype(int))
    return chosen, chance[chosen]
