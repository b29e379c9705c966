"""The Gaussian prior of an unknown function.

Rasmussen and Williams, "Gaussian Processes for Machine Learning", section 4.2.
"""

import math
from dataclasses import dataclass

import numpy as np

from pinnrun.arrays import Array

# Matérn's orders: a draw of order n + 1/2 has n derivatives. The last is the squared exponential.
ORDERS = (0.5, 1.5, 2.5, math.inf)
_POLYNOMIALS = {0.5: [1.0], 1.5: [1.0, 1.0], 2.5: [1 / 3, 1.0, 1.0]}


@dataclass(frozen=True)
class Smoothness:
    """The function, or its logarithm if it is positive, varies by `size` over `lengths`, all in the user's units."""

    size: float
    lengths: tuple[float, ...]
    order: float


def correlation(gaps: Array, lengths: tuple[float, ...], order: float) -> Array:
    """Of values whose squared distances along each argument are `gaps` [arguments, ...]."""
    squares = np.tensordot(np.array(lengths) ** -2.0, gaps, 1)
    if order == math.inf:
        # Smaller numbers would slow every product down, as subnormal ones.
        return np.exp(-np.minimum(squares / 2, 100))
    distances = np.sqrt(2 * order * squares)
    return np.polyval(_POLYNOMIALS[order], distances) * np.exp(-np.minimum(distances, 100))
