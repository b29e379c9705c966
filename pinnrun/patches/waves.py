"""Standing waves, from the coefficients. Least squares fades out those that a cell cannot follow, and so hides them."""

import numpy as np

from pinnrun.arrays import Array
from pinnrun.patches.rows import Linearised

# A patch follows so many radians across it for each of its degrees.
_RADIANS = 0.6


def unresolved_waves(linear: Linearised) -> Array:
    """[patches, coordinates]."""
    cells = linear.discrete.cells
    return _wavenumbers(linear) * cells.sides > _RADIANS * cells.degree


def _wavenumbers(linear: Linearised) -> Array:
    """[patches, coordinates]: where a field's highest derivative and its own value balance in a wave, and else zero."""
    discrete = linear.discrete
    found, (stencil, table) = np.zeros(discrete.cells.sides.shape), linear.slopes[0].by_jets[0]
    indices = np.array(stencil.indices)
    if not discrete.linear or discrete.problem.time is not None or indices[0].any():
        return found
    means = stencil.elements.means(np.moveaxis(table, 0, -1))
    for axis in range(indices.shape[1]):
        highest = int((indices[:, axis] * (indices.sum(axis=1) == indices[:, axis])).argmax())
        if (order := indices[highest, axis]) and not order % 2:
            own, top = means[:, :, 0], means[:, :, highest]
            powers = np.divide(-((-1) ** (order // 2)) * own, top, out=np.zeros_like(own), where=top != 0)
            found[:, axis] = powers.max(axis=(0, 1)).clip(min=0) ** (1 / order)
    return found
