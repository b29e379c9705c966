"""Short ways to write a space, and to measure in one."""

import numpy as np
import sympy as sp

from pinnrun.geometry.shapes import make_shape
from pinnrun.geometry.space import Space

x, y, z, w = SYMBOLS = sp.symbols("x y z w", real=True)


def space(ranges, domain="box", *, periodic=(), places=None, regions=None, **shapes):
    low, high = np.array(ranges, dtype=float).reshape(-1, 2).T
    made = {name: make_shape(kind, arguments, len(low)) for name, (kind, arguments) in shapes.items()}
    return Space(SYMBOLS[: len(low)], low, high, periodic, made, domain, places or {}, regions or {})


def ball(center, radius):
    return "disk" if len(center) == 2 else "ball", {"center": center, "radius": radius}


def block(low, high):
    return "rectangle" if len(low) == 2 else "cuboid", {"low": low, "high": high}


def polygon(*vertices):
    return "polygon", {"vertices": vertices}


def cylinder(start, end, radius):
    return "cylinder", {"start": start, "end": end, "radius": radius}


def located(place, power=12):
    """Multiples of irrational numbers fill the unit cube evenly."""
    return place.locate(np.outer(np.arange(1, 2**power + 1), np.sqrt([2, 3, 5, 7][: max(place.dimension, 1)])) % 1)


def region_measures(space, size=2000):
    positions, weights, _ = space.place("domain").quadrature(size)
    return np.bincount(space.region_of(positions), weights)
