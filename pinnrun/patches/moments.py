"""The polynomials on which an element's residual is projected, to give its rows.

Plain least squares lets a singular corner leak heat, mass or force, and the leak spoils the whole field. So the
moments of degree 0 and 1, which are those balances, count far more than the others. The next few count more as well,
since the smoother a residual is, the farther its error reaches. That makes the method nearly Galerkin's.
"""

import math
from dataclasses import dataclass
from functools import lru_cache
from weakref import WeakValueDictionary

import numpy as np

from pinnrun.arrays import Array
from pinnrun.patches.mesh import Elements
from pinnrun.representation.legendre import polynomials

# The leak falls as the square of this. Ten times more, and a slender beam's rows can no longer be solved.
LOW_WEIGHT = 3000.0
# A moment counts by this power of its wavelength, down to that of the highest degree in a second derivative.
_GRADING = 3
# On a curve or a sliver some polynomials all but coincide. What is left of one must be this large to count.
_LEAST_LOW, _LEAST = 0.05, 1e-4
# The bytes of a rule's table, up to which its tests are kept for later meshes.
_MOST_CACHED = 8000


@dataclass(frozen=True, eq=False)
class Tests:
    """A `matrix` [rows, points], whose first rows are the `low` moments.

    But for their `weights` the rows are orthonormal: the squares of a polynomial's rows add up to its mean square.
    """

    matrix: Array
    weights: Array
    low: int

    def __len__(self) -> int:
        return len(self.matrix)


def tests(elements: Elements, degree: int) -> list[Tests]:
    """For each element."""
    points, starts, owner = elements.points, elements.edges[:-1], elements.owner
    low, high = np.minimum.reduceat(points, starts), np.maximum.reduceat(points, starts)
    spanned = high - low > 1e-13 * np.maximum(np.abs(low), np.abs(high))
    local = np.where(spanned[owner], (2 * points - (low + high)[owner]) / np.where(spanned, high - low, 1)[owner], 0)
    # Rounded, so that elements of one shape share their matrix.
    table = np.column_stack([local, np.log(elements.shares)]).round(9).astype(np.float32) + np.float32(0)
    return [_shared(table[rows].tobytes(), points.shape[1], degree) for rows in elements]


def _shared(table: bytes, dimension: int, degree: int) -> Tests:
    """A cut solid's are large, so they last only while a mesh uses them."""
    key = table, dimension, degree
    if (found := _IN_USE.get(key)) is None:
        found = _IN_USE[key] = (_tests if len(table) > _MOST_CACHED else _cached)(*key)
    return found


def _tests(table: bytes, dimension: int, degree: int) -> Tests:
    columns = np.frombuffer(table, np.float32).reshape(-1, dimension + 1).astype(float)
    local, roots = columns[:, :-1], np.exp(columns[:, -1:] / 2)
    local = local[:, local.any(axis=0)]
    if not local.size:
        return Tests(LOW_WEIGHT * roots.T**2, np.array([LOW_WEIGHT]), 1)
    values = roots * polynomials(local, degree, [(0,) * local.shape[1]])[0]
    found = _orthonormal(values[:, : local.shape[1] + 1], _LEAST_LOW)
    low, weights = found.shape[1], [LOW_WEIGHT] * found.shape[1]
    for order in (*range(2, degree - 2), degree):
        columns = values[:, : math.comb(order + local.shape[1], order)]
        more = _orthonormal(columns - found @ (found.T @ columns), _LEAST)
        found = np.hstack([found, more])
        weights += [max(1.0, (degree - 2) / max(order, 1)) ** _GRADING] * more.shape[1]
    return Tests((roots * found * weights).T, np.array(weights), low)


_cached = lru_cache(maxsize=1024)(_tests)
_IN_USE: WeakValueDictionary[tuple[bytes, int, int], Tests] = WeakValueDictionary()


def _orthonormal(columns: Array, least: float) -> Array:
    squares, directions = np.linalg.eigh(columns.T @ columns)
    kept = squares > least**2
    return columns @ (directions[:, kept] / np.sqrt(squares[kept]))
