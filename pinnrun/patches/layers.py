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
    """On faces of cells that have a condition. Within its thickness the highest derivative matters as much as any."""
    cells, indices = linear.discrete.cells, np.array(linear.local.indices)
    tree = cells.tree
    for axis in range(indices.shape[1]):
        if not (pure := indices.sum(axis=1) == indices[:, axis]).any():
            continue
        terms, orders = linear.local.terms[..., pure], indices[pure, axis]
        top = np.where(terms > 0, orders, -1).argmax(axis=3)[..., None]
        highest, gaps = np.take_along_axis(terms, top, 3).clip(min=1e-300), orders[top] - orders
        ratios = np.where(gaps > 0, (terms / highest) ** (1 / gaps.clip(min=1)), 0).max(axis=(1, 2, 3))
        for elements in (part.elements for part in linear.discrete.parts[1:]):
            leaves, along = cells.leaf[elements.patches], elements.points[:, axis]
            for ends, inward in ((tree.low[leaves, axis], 1), (tree.high[leaves, axis], -1)):
                off = np.maximum.reduceat(np.abs(along - ends[elements.owner]), elements.edges[:-1])
                on = off < 1e-9 * (tree.high - tree.low)[leaves, axis]
                for patch in elements.patches[on & (ratios[elements.patches] > _UNRESOLVED)]:
                    thickness = cells.sides[patch, axis] / ratios[patch] / cells.degree
                    yield Layer(int(cells.leaf[patch]), axis, inward, float(thickness))
