"""What makes the residuals of patches free of units.

A residual is divided by the size that it has when the fields are wrong by their scales, over a patch's shortest
wave. It is then about the local error that it stands for, in any units and for a patch of any size.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from pinnrun.arrays import Array
from pinnrun.patches.discrete import Discrete, Part
from pinnrun.patches.landmarks import lengths_of
from pinnrun.patches.seams import Seam
from pinnrun.patches.stencil import Slopes, Stencil

# A patch's rows count by this power of its share of the volume, by the number of coordinates. In the plane an error
# at a corner spreads as the root of the patch's side, at worst. Any more weight, and corners take all the effort.
_POWERS = (0.25, 0.25, 1 / 3)
# A field's size in a patch is at most this many times its scale.
_LARGEST = 1e9


class Sizing:
    """`parts` and `totals` have the slopes of each, and `constants` the size of each constant.

    A wrong slope across a thin patch does little harm within it, and much beyond. Given the `local` sizing, it
    counts by that.
    """

    def __init__(
        self,
        discrete: Discrete,
        parts: Sequence[Slopes],
        totals: Sequence[Slopes],
        constants: Array,
        local: "Sizing | None",
    ) -> None:
        self._discrete, cells, scales = discrete, discrete.cells, discrete.background.scales
        volumes = (cells.sides / (cells.tree.high[0] - cells.tree.low[0])).prod(axis=1)
        self.weights = volumes ** _POWERS[cells.low.shape[1] - 1]
        self._spreads = (
            cells.sides
            if local is None
            else np.clip(cells.degree * local.decay_lengths, cells.sides, _spreads(discrete))
        )
        stencil, table = parts[0].by_jets[0]
        terms, self.indices = self._term_sizes(stencil, table, True) * scales[:, None], stencil.indices
        # In a small patch a pressure, say, must be far larger than its scale to matter as much as the velocity.
        shares = (terms.sum(3) / terms.sum((2, 3))[:, :, None].clip(min=1e-300)).max(1)
        larger = 1 / np.where(shares > 0, shares, 1).clip(min=1 / _LARGEST)
        # Each field's size [patches, components], and each term's [patches, equations, components, indices].
        self.sizes, self.terms = scales * larger, terms * larger[:, None, :, None]
        self.shared = np.array([*constants, *map(self._total_size, discrete.totals.values(), totals)])
        self.factors = list(map(self._factors, discrete.parts, parts))
        self.jump_factors = list(map(self._jump_factors, discrete.seams))

    @cached_property
    def decay_lengths(self) -> Array:
        """[patches, coordinates]: the least length within which a highest derivative matters as much as a lower one."""
        cells, indices = self._discrete.cells, np.array(self.indices)
        ratios = np.zeros(cells.sides.shape)
        for axis in range(indices.shape[1]):
            if (pure := indices.sum(axis=1) == indices[:, axis]).any():
                terms, orders = self.terms[..., pure], indices[pure, axis]
                top = np.where(terms > 0, orders, -1).argmax(axis=3)[..., None]
                highest, gaps = np.take_along_axis(terms, top, 3).clip(min=1e-300), orders[top] - orders
                ratios[:, axis] = np.where(gaps > 0, (terms / highest) ** (1 / gaps.clip(min=1)), 0).max(axis=(1, 2, 3))
        return cells.sides / cells.degree / ratios.clip(min=1e-300)

    def over_the_box(self) -> Array:
        """Each equation's typical size when the fields change by their scales over half the box."""
        cells = self._discrete.cells
        shares = 2 * self._spreads / cells.degree / (cells.tree.high[0] - cells.tree.low[0])
        terms = self.terms * (shares[:, None] ** np.array(self.indices)).prod(axis=2)[:, None, None]
        sizes = (terms.sum(3) * (self._discrete.background.scales / self.sizes)[:, None]).sum(2)
        return np.average(sizes, axis=0, weights=cells.sides.prod(axis=1))

    def _term_sizes(self, stencil: Stencil, table: Array, within: bool) -> Array:
        """[elements, rows, components, indices], for fields of size 1. A source `within` a patch is a flux from it."""
        cells, orders = self._discrete.cells, np.array(stencil.indices)
        local = np.minimum(orders, int(within))
        lengths = cells.sides[stencil.patches, None] ** local * self._spreads[stencil.patches, None] ** (orders - local)
        waves = (float(cells.degree) ** orders / lengths).prod(axis=2)
        return np.moveaxis(stencil.elements.means(np.abs(np.moveaxis(table, 0, -1))), -1, 0) * waves[:, None, None]

    def _row_sizes(self, slopes: Slopes, within: bool) -> Array | float:
        """[elements, rows]."""
        return sum(
            (self._term_sizes(stencil, table, within).sum(3) * self.sizes[stencil.patches, None]).sum(2)
            for stencil, table in slopes.by_jets
        )

    def _total_size(self, total: Stencil, slopes: Slopes) -> float:
        measures = np.add.reduceat(total.elements.weights, total.elements.edges[:-1])
        return float(np.sum(measures[:, None] * self._row_sizes(slopes, False))) or 1.0

    def _factors(self, part: Part, slopes: Slopes) -> Array:
        """What multiplies each residual [elements, expressions]."""
        shared = part.elements.means((np.abs(slopes.by_shared) @ self.shared).T).T
        sizes = self._row_sizes(slopes, part is self._discrete.parts[0]) + 0 * shared
        sizes = np.where(sizes > 0, sizes, np.where(shared > 0, shared, sizes.max(axis=0)))
        return (self.weights[part.elements.patches, None] if slopes.by_jets else 1.0) / np.where(sizes > 0, sizes, 1.0)

    def _jump_factors(self, seam: Seam) -> Array:
        """[faces, jumps]. A jump is a source on the face, and counts as much as the terms in which it would be one."""
        indices, components = np.array(self.indices), seam.components
        higher = (indices >= (seam.derivatives + (np.arange(indices.shape[1]) == seam.axis))[:, None]).all(axis=2)
        shares = (self.terms[:, :, components] * higher).sum(3) / self.terms.sum((2, 3))[:, :, None].clip(min=1e-300)
        lengths = ((self._spreads[:, None] / self._discrete.cells.degree) ** seam.derivatives).prod(axis=2)
        factors = self.weights[:, None] * shares.max(1) * lengths / self.sizes[:, components]
        return np.sqrt(factors[seam.patches].prod(axis=0))


def _spreads(discrete: Discrete) -> Array:
    """[patches, coordinates]: how far a wrong flux through a face acts. That is as far as the face is wide.

    In time it is as far as heat diffuses while it lasts.
    """
    cells, axis = discrete.cells, discrete.problem.time_axis
    lengths = lengths_of(discrete.problem, discrete.span)
    shares = cells.sides / lengths
    if axis is not None:
        shares[:, axis] **= 0.5
    others = [np.delete(shares, each, axis=1).min(axis=1, initial=1.0) for each in range(len(lengths))]
    return np.maximum(cells.sides, np.column_stack(others) * lengths)
