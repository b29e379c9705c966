"""Products of Legendre polynomials up to a total degree. Each has a mean square of 1 on the cube [-1, 1]^d."""

import itertools
from collections.abc import Sequence
from functools import cache

import numpy as np
from numpy.polynomial import legendre

from pinnrun.arrays import Array
from pinnrun.representation.streams import Index

# Their tables then stay in the cache.
_POINTS_AT_ONCE = 1024


@cache
def degrees(dimension: int, degree: int) -> Array:
    """Each polynomial's degree along each axis [polynomials, dimension], by rising total degree."""
    found = (each for each in itertools.product(range(degree + 1), repeat=dimension) if sum(each) <= degree)
    return np.array(sorted(found, key=sum), int)


def polynomials(local: Array, degree: int, indices: Sequence[Index]) -> Array:
    """Their derivatives [indices, points, polynomials] at points [count, dimension] of the cube."""
    powers = degrees(local.shape[1], degree)
    found = np.empty((len(indices), len(local), len(powers)))
    for start in range(0, len(local), _POINTS_AT_ONCE):
        rows = slice(start, start + _POINTS_AT_ONCE)
        values = legendre.legvander(local[rows].T, degree)
        for axis, orders in enumerate(zip(*indices, strict=True)):
            along = {order: values[axis] @ _derivative(degree, order)[:, powers[:, axis]] for order in set(orders)}
            for table, order in zip(found[:, rows], orders, strict=True):
                np.multiply(table if axis else 1.0, along[order], out=table)
    return found


@cache
def _derivative(degree: int, order: int) -> Array:
    """Column k has the Legendre coefficients of that derivative of the k-th scaled polynomial."""
    matrix = legendre.legder(np.diag(np.sqrt(2.0 * np.arange(degree + 1) + 1)), order)
    return np.pad(matrix, ((0, degree + 1 - len(matrix)), (0, 0)))
