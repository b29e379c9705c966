"""Layers at walls, from the coefficients. Least squares spreads an unresolved layer's residual everywhere."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from pinnrun.patches.rows import Linearised

# A wall has a layer if the equation's own length is this many times below a patch's shortest wave.
_UNRESOLVED = 6.0


@dataclass(frozen=True)
class Layer:
    """It lies at the low end of a leaf along an axis if `inward` is 1, and at the high end if it is -1."""

    leaf: int
    axis: int
    inward: int
    thickness: float


def unresolved_layers(linear: Linearised) -> Iterator[Layer]:
    """On faces of cells that have a condition."""
    cells, lengths = linear.discrete.cells, linear.local.decay_lengths
    tree, thin = cells.tree, _UNRESOLVED * lengths < cells.sides / cells.degree
    for axis in np.flatnonzero(thin.any(axis=0)).tolist():
        for elements in (part.elements for part in linear.discrete.parts[1:]):
            leaves, along = cells.leaf[elements.patches], elements.points[:, axis]
            for ends, inward in ((tree.low[leaves, axis], 1), (tree.high[leaves, axis], -1)):
                off = np.maximum.reduceat(np.abs(along - ends[elements.owner]), elements.edges[:-1])
                on = off < 1e-9 * (tree.high - tree.low)[leaves, axis]
                for patch in elements.patches[on & thin[elements.patches, axis]]:
                    yield Layer(int(cells.leaf[patch]), axis, inward, float(lengths[patch, axis]))
