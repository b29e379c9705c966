"""A problem on patches, linearised: rows without units, and their sparse Jacobian.

A row is a moment of a residual, over the size that the residual has in that patch when the fields are wrong by their
scales over a patch's shortest wave. So it is about the local error that it stands for, in any units and at any size.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pinnrun.arrays import Array
from pinnrun.cancellation import cancellation_point
from pinnrun.patches.discrete import Discrete, Part, Seam, Unknowns
from pinnrun.patches.mesh import Elements
from pinnrun.patches.moments import LOW_WEIGHT
from pinnrun.patches.sparse import Block, SparseRows
from pinnrun.patches.stencil import Stencil, Values

# A patch's rows count by this power of its share of the volume, by the number of coordinates. In the plane an error
# at a corner spreads as the root of the patch's side, at worst. Any more weight, and corners take all the effort.
_POWERS = (0.25, 0.25, 1 / 3)
# A field's size in a patch is at most this many times its scale.
_LARGEST = 1e9

_Slopes = list[tuple[Stencil, Array]]


@dataclass(frozen=True, eq=False)
class Leftover:
    """The squared residual without the weight on low moments: of each patch, and of each term."""

    by_patch: Array
    by_term: dict[str, float]

    @property
    def size(self) -> float:
        return float(np.sqrt(self.by_patch.sum()))


class Linearised:
    """About `unknowns`. Its rows keep their sizes at any other unknowns, so that their norms can be compared."""

    def __init__(self, discrete: Discrete, unknowns: Unknowns) -> None:
        self.discrete, self.unknowns, cells = discrete, unknowns, discrete.cells
        self._values, self._inner = discrete.values(unknowns, with_slopes=True)
        volumes = (cells.sides / (cells.tree.high[0] - cells.tree.low[0])).prod(axis=1)
        self.weights = volumes ** _POWERS[cells.low.shape[1] - 1]
        self._slopes = [self._slopes_of(p.stencil, v) for p, v in zip(discrete.parts, self._values, strict=True)]
        self._inner_slopes = [self._slopes_of(s, v) for s, v in zip(discrete.totals.values(), self._inner, strict=True)]
        stencil, slopes = self._slopes[0][0][0]
        # [patches, equations, components, indices]: the size of each derivative's term.
        self.terms = self._term_sizes(stencil, slopes) * discrete.background.scales[:, None]
        self.indices = stencil.indices
        # In a small patch a pressure, say, must be far larger than its scale to matter as much as the velocity.
        shares = (self.terms.sum(3) / self.terms.sum((2, 3))[:, :, None].clip(min=1e-300)).max(1)
        larger = 1 / np.where(shares > 0, shares, 1).clip(min=1 / _LARGEST)
        self.sizes, self.terms = discrete.background.scales * larger, self.terms * larger[:, None, :, None]
        totals = zip(discrete.totals.values(), self._inner_slopes, strict=True)
        constants = discrete.background.constants(unknowns.raw)[1]
        self._shared = np.array([*constants, *(self._total_size(total, slopes) for total, (slopes, _) in totals)])
        self.factors = [self._factors(part, *each) for part, each in zip(discrete.parts, self._slopes, strict=True)]
        self._seam_factors = [self._jump_factors(seam) for seam in discrete.seams]
        self.rows = self._rows(self._values, unknowns)

    def rows_at(self, unknowns: Unknowns) -> Array:
        return self._rows(self.discrete.values(unknowns)[0], unknowns)

    def projected(self, tables: Sequence[Array]) -> Array:
        """The rows of any values [expressions, points] of the first parts, such as a source. The others are zero."""
        found = np.concatenate(
            [row for each in zip(self.discrete.parts, tables, self.factors, strict=False) for row in _moments(*each)]
        )
        return np.pad(found, (0, len(self.rows) - len(found)))

    def moved(self, unknowns: Unknowns, step: Array) -> Unknowns:
        change = step[len(self._shared) :].reshape(unknowns.coefficients.shape) * self.sizes[:, :, None]
        return Unknowns(unknowns.coefficients + change, unknowns.raw + step[: len(unknowns.raw)])

    def length(self, step: Array) -> float:
        """About the RMS change of the fields and constants in a step, in their sizes."""
        change = np.linalg.norm(step[len(self._shared) :].reshape(len(self.weights), -1), axis=1)
        return float(
            np.hypot(
                np.linalg.norm(change * self.weights) / np.linalg.norm(self.weights),
                np.linalg.norm(step[: len(self.unknowns.raw)]),
            )
        )

    def leftover(self, unknowns: Unknowns) -> Leftover:
        discrete, count = self.discrete, len(self.discrete.cells)
        by_patch, by_term = (
            np.zeros(count),
            dict.fromkeys((term for part in discrete.parts for term in part.terms), 0.0),
        )
        for part, values, factors in zip(discrete.parts, discrete.values(unknowns)[0], self.factors, strict=True):
            squares = part.elements.means((values.table - part.targets) ** 2) * factors.T**2
            by_patch += np.bincount(part.elements.patches, squares.sum(0), count)
            for term, total in zip(part.terms, squares.sum(1), strict=True):
                by_term[term] += float(total)
        for seam, factors in zip(discrete.seams, self._seam_factors, strict=True):
            below, above, volumes = seam.faces.elements.patches, seam.faces.above, self.weights
            squares = np.zeros(len(below))
            for face, (jumps, low) in enumerate(zip(_jumps(seam, factors, unknowns), seam.low, strict=True)):
                squares[face] = np.square(jumps[:, :low] / LOW_WEIGHT).sum() + np.square(jumps[:, low:]).sum()
            # It is the larger patch that cannot follow the smaller.
            share = volumes[below] ** 4 / (volumes[below] ** 4 + volumes[above] ** 4)
            by_patch += np.bincount(below, share * squares, count) + np.bincount(above, (1 - share) * squares, count)
        return Leftover(by_patch, by_term)

    @cached_property
    def jacobian(self) -> SparseRows:
        discrete, start = self.discrete, 0
        blocks: list[Block] = []
        border = np.zeros((len(self.rows), len(self._shared)))
        for part, (slopes, by_shared), factors in zip(discrete.parts, self._slopes, self.factors, strict=True):
            cancellation_point()
            for element, (rows, (test, _), factor) in enumerate(zip(part.elements, part.tests, factors, strict=True)):
                blocks += self._blocks(slopes, element, rows, test, factor, start)
                end = start + len(factor) * len(test)
                if len(self._shared):
                    moments = test @ by_shared[rows].transpose(1, 0, 2) * factor[:, None, None]
                    border[start:end] = moments.reshape(end - start, -1) * self._shared
                start = end
        for seam, factors in zip(discrete.seams, self._seam_factors, strict=True):
            components, orders = _kept(seam)
            for moments, factor, *pair in zip(
                seam.moments, factors, seam.faces.elements.patches, seam.faces.above, strict=True
            ):
                for sign, patch, own in zip((1, -1), pair, moments, strict=True):
                    matrix = np.zeros((len(orders), own.shape[1], len(seam.orders), own.shape[2]))
                    scaled = sign * factor * self.sizes[patch, components]
                    matrix[np.arange(len(orders)), :, components] = own[orders] * scaled[:, None, None]
                    blocks.append(Block(start, int(patch), matrix.reshape(len(orders) * own.shape[1], -1)))
                start += len(orders) * moments.shape[2]
        totals = zip(discrete.totals.values(), self._inner_slopes, strict=True)
        for index, (total, (slopes, by_shared)) in enumerate(totals, len(self.unknowns.raw)):
            weights, factor = total.elements.weights, np.array([LOW_WEIGHT / self._shared[index]])
            for element, rows in enumerate(total.elements):
                blocks += self._blocks(slopes, element, rows, weights[None, rows], factor, start)
            border[start] = factor * (weights @ by_shared[:, 0]) * self._shared
            border[start, index] -= LOW_WEIGHT
            start += 1
        return SparseRows(discrete.cells, blocks, border)

    def _rows(self, values: Sequence[Values], unknowns: Unknowns) -> Array:
        discrete, found = self.discrete, []
        for part, each, factors in zip(discrete.parts, values, self.factors, strict=True):
            found += _moments(part, each.table - part.targets, factors)
        for seam, factors in zip(discrete.seams, self._seam_factors, strict=True):
            found += [jumps.ravel() for jumps in _jumps(seam, factors, unknowns)]
        return np.concatenate([*found, np.zeros(len(discrete.totals))])

    def _blocks(
        self, slopes: _Slopes, element: int, rows: slice, test: Array, factor: Array, start: int
    ) -> Iterator[Block]:
        for stencil, table in slopes:
            for patch, basis in stencil.taps[element]:
                scaled = table[rows] * (factor[:, None, None] * self.sizes[patch, :, None] * stencil.stretches[patch])
                at_points = scaled.reshape(len(scaled), -1, len(basis)) @ basis.transpose(1, 0, 2)
                moments = (test @ at_points.reshape(len(scaled), -1)).reshape(len(test), len(factor), -1)
                yield Block(start, patch, moments.transpose(1, 0, 2).reshape(len(test) * len(factor), -1))

    def _slopes_of(self, stencil: Stencil, values: Values) -> tuple[_Slopes, Array]:
        shared = len(self.unknowns.raw) + len(self.discrete.totals)
        by_shared = np.zeros((*values.table.T.shape, shared))
        return list(stencil.slopes(values, by_shared)), by_shared

    def _term_sizes(self, stencil: Stencil, slopes: Array) -> Array:
        """[elements, rows, components, indices], for fields of size 1."""
        waves = stencil.stretches[stencil.patches] * (self.discrete.cells.degree / 2) ** np.sum(stencil.indices, axis=1)
        return np.moveaxis(stencil.elements.means(np.abs(np.moveaxis(slopes, 0, -1))), -1, 0) * waves[:, None, None]

    def _row_sizes(self, slopes: _Slopes) -> Array | float:
        """[elements, rows]."""
        return sum((self._term_sizes(s, table).sum(3) * self.sizes[s.patches, None]).sum(2) for s, table in slopes)

    def _total_size(self, total: Stencil, slopes: _Slopes) -> float:
        elements: Elements = total.elements
        return (
            float(np.sum(np.add.reduceat(elements.weights, elements.edges[:-1])[:, None] * self._row_sizes(slopes)))
            or 1.0
        )

    def _factors(self, part: Part, slopes: _Slopes, by_shared: Array) -> Array:
        """What multiplies each residual [elements, expressions]."""
        shared = part.elements.means((np.abs(by_shared) @ self._shared).T).T
        sizes = self._row_sizes(slopes) + 0 * shared
        sizes = np.where(sizes > 0, sizes, np.where(shared > 0, shared, sizes.max(axis=0)))
        return (self.weights[part.elements.patches, None] if slopes else 1.0) / np.where(sizes > 0, sizes, 1.0)

    def _jump_factors(self, seam: Seam) -> Array:
        """[faces, jumps]. A jump is a source on the face, and counts as much as the terms in which it would be one."""
        cells, axis, (components, orders) = self.discrete.cells, seam.faces.axis, _kept(seam)
        higher = np.array(self.indices)[:, axis] > orders[:, None]
        shares = (self.terms[:, :, components] * higher).sum(3) / self.terms.sum((2, 3))[:, :, None].clip(min=1e-300)
        pair = np.array([seam.faces.elements.patches, seam.faces.above])
        lengths = cells.sides[pair, axis][:, :, None] / cells.degree
        factors = (
            self.weights[pair][:, :, None] * shares.max(1)[pair] * lengths**orders / self.sizes[pair][:, :, components]
        )
        return np.sqrt(factors.prod(axis=0))


def _kept(seam: Seam) -> tuple[Array, Array]:
    """The component and the order of derivative of each jump."""
    return np.repeat(np.arange(len(seam.orders)), seam.orders), np.concatenate([np.arange(n) for n in seam.orders])


def _jumps(seam: Seam, factors: Array, unknowns: Unknowns) -> Iterator[Array]:
    """[jumps, moments] on each face."""
    (components, orders), coefficients = _kept(seam), unknowns.coefficients
    for moments, factor, below, above in zip(
        seam.moments, factors, seam.faces.elements.patches, seam.faces.above, strict=True
    ):
        jumps = moments[0] @ coefficients[below].T - moments[1] @ coefficients[above].T
        yield jumps[orders, :, components] * factor[:, None]


def _moments(part: Part, table: Array, factors: Array) -> list[Array]:
    pieces = zip(part.elements, part.tests, factors, strict=True)
    return [(table[:, rows] @ test.T * factor[:, None]).ravel() for rows, (test, _), factor in pieces]
