"""A problem on patches, linearised: the moments of its residuals and jumps, and their sparse Jacobian."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from pinnrun.arrays import Array
from pinnrun.cancellation import cancellation_point
from pinnrun.patches.discrete import Discrete, Part, Unknowns
from pinnrun.patches.mesh import Elements
from pinnrun.patches.moments import LOW_WEIGHT, tests
from pinnrun.patches.seams import Seam
from pinnrun.patches.sizing import Sizing
from pinnrun.patches.sparse import Block, SparseRows
from pinnrun.patches.stencil import Slopes, Values


@dataclass(frozen=True, eq=False)
class Leftover:
    """The squared residual without the weights of its moments: of each patch, and of each term."""

    by_patch: Array
    by_term: dict[str, float]

    @property
    def size(self) -> float:
        return float(np.sqrt(self.by_patch.sum()))


class Linearised:
    """About `unknowns`. Its rows keep their sizes at any other unknowns, so that their norms can be compared."""

    def __init__(self, discrete: Discrete, unknowns: Unknowns) -> None:
        self.discrete, self.unknowns = discrete, unknowns
        self._values, inner = discrete.values(unknowns, with_slopes=True)
        shared = len(unknowns.raw) + len(discrete.totals)
        self.slopes = [p.stencil.slopes(v, shared) for p, v in zip(discrete.parts, self._values, strict=True)]
        self._inner_slopes = [s.slopes(v, shared) for s, v in zip(discrete.totals.values(), inner, strict=True)]
        # By this the residual shows what the polynomials cannot follow.
        self.local = self._sizing(None)
        sizing = self._sizing(self.local)
        self.weights, self.sizes, self.terms, self.factors = sizing.weights, sizing.sizes, sizing.terms, sizing.factors
        self._shared, self._seam_factors = sizing.shared, sizing.jump_factors
        self.length = partial(_length, discrete, sizing.weights, len(unknowns.raw))
        self.rows = self._rows(self._values, unknowns)

    @cached_property
    def low(self) -> Array:
        """Which rows are low moments."""
        parts = self.discrete.parts
        own = [np.tile(np.arange(len(test)) < test.low, len(part.terms)) for part in parts for test in part.tests]
        shared = [face.low for seam in self.discrete.seams for face in seam.faces]
        return np.concatenate([*own, *shared, np.ones(len(self.discrete.totals), bool)])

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

    def leftover(self, unknowns: Unknowns) -> Leftover:
        discrete, count = self.discrete, len(self.discrete.cells)
        by_patch, by_term = np.zeros(count), {term: 0.0 for part in discrete.parts for term in part.terms}
        outer, inner = discrete.values(unknowns)
        for part, values, factors in zip(discrete.parts, outer, self.local.factors, strict=True):
            squares = part.elements.means((values.table - part.targets) ** 2) * factors.T**2
            by_patch += np.bincount(part.elements.patches, squares.sum(0), count)
            for term, total in zip(part.terms, squares.sum(1), strict=True):
                by_term[term] += float(total)
        for seam, factors in zip(discrete.seams, self.local.jump_factors, strict=True):
            (below, above), volumes = seam.patches, self.weights
            pieces = zip(seam.faces, _jumps(seam, factors, unknowns), strict=True)
            squares = np.array([np.square(rows / face.weights).sum() for face, rows in pieces])
            # It is the larger patch that cannot follow the smaller.
            share = volumes[below] ** 4 / (volumes[below] ** 4 + volumes[above] ** 4)
            by_patch += np.bincount(below, share * squares, count) + np.bincount(above, (1 - share) * squares, count)
        for total, values, size in zip(discrete.totals.values(), inner, self._shared[len(unknowns.raw) :], strict=True):
            errors = _quadrature_errors(total.elements, values.table[0], discrete.cells.degree) / size
            by_patch += np.bincount(total.elements.patches, errors**2, count)
        return Leftover(by_patch, by_term)

    @cached_property
    def jacobian(self) -> SparseRows:
        border = np.zeros((len(self.rows), len(self._shared)))
        return SparseRows(self.discrete.cells, self._all_blocks(border), border, self.length)

    def _all_blocks(self, border: Array) -> Iterator[Block]:
        """It fills the `border` as it goes."""
        discrete, start = self.discrete, 0
        for part, slopes, factors in zip(discrete.parts, self.slopes, self.factors, strict=True):
            cancellation_point()
            for element, (rows, test, factor) in enumerate(zip(part.elements, part.tests, factors, strict=True)):
                yield from self._blocks(slopes, element, rows, test.matrix, factor, start)
                end = start + len(factor) * len(test)
                if len(self._shared):
                    moments = test.matrix @ slopes.by_shared[rows].transpose(1, 0, 2) * factor[:, None, None]
                    border[start:end] = moments.reshape(end - start, -1) * self._shared
                start = end
        for seam, factors in zip(discrete.seams, self._seam_factors, strict=True):
            for face, factor in zip(seam.faces, factors, strict=True):
                components, count = seam.components[face.jumps], len(face.jumps)
                for sign, patch, moments in zip((1, -1), face.patches, face.moments, strict=True):
                    matrix = np.zeros((count, self.sizes.shape[1], moments.shape[1]))
                    scaled = sign * factor[face.jumps] * self.sizes[patch, components]
                    matrix[np.arange(count), components] = moments * scaled[:, None]
                    yield Block(start, patch, matrix.reshape(count, -1))
                start += count
        totals = zip(discrete.totals.values(), self._inner_slopes, strict=True)
        for index, (total, slopes) in enumerate(totals, len(self.unknowns.raw)):
            weights, factor = total.elements.weights, np.array([LOW_WEIGHT / self._shared[index]])
            for element, rows in enumerate(total.elements):
                yield from self._blocks(slopes, element, rows, weights[None, rows], factor, start)
            border[start] = factor * (weights @ slopes.by_shared[:, 0]) * self._shared
            border[start, index] -= LOW_WEIGHT
            start += 1

    def _rows(self, values: Sequence[Values], unknowns: Unknowns) -> Array:
        discrete, found = self.discrete, []
        for part, each, factors in zip(discrete.parts, values, self.factors, strict=True):
            found += _moments(part, each.table - part.targets, factors)
        for seam, factors in zip(discrete.seams, self._seam_factors, strict=True):
            found += _jumps(seam, factors, unknowns)
        return np.concatenate([*found, np.zeros(len(discrete.totals))])

    def _blocks(
        self, slopes: Slopes, element: int, rows: slice, test: Array, factor: Array, start: int
    ) -> Iterator[Block]:
        for stencil, table in slopes.by_jets:
            for patch, basis in stencil.taps[element]:
                scaled = table[rows] * (factor[:, None, None] * self.sizes[patch, :, None] * stencil.stretches[patch])
                at_points = scaled.reshape(len(scaled), -1, len(basis)) @ basis.transpose(1, 0, 2)
                moments = (test @ at_points.reshape(len(scaled), -1)).reshape(len(test), len(factor), -1)
                yield Block(start, patch, moments.transpose(1, 0, 2).reshape(len(test) * len(factor), -1))

    def _sizing(self, local: Sizing | None) -> Sizing:
        constants = self.discrete.background.constants(self.unknowns.raw)[1]
        return Sizing(self.discrete, self.slopes, self._inner_slopes, constants, local)


def _length(discrete: Discrete, weights: Array, constants: int, step: Array) -> float:
    """About the RMS change of the fields and constants in a step, in their sizes.

    It goes by values, since a polynomial may change much outside the domain and little within.
    """
    change = step[-discrete.size :].reshape(len(weights), -1, discrete.cells.terms)
    squares = np.average(discrete.mean_squares(change), weights=weights**2)
    return float(np.sqrt(squares + np.square(step[:constants]).sum()))


def _jumps(seam: Seam, factors: Array, unknowns: Unknowns) -> Iterator[Array]:
    """The rows of each face."""
    for face, factor in zip(seam.faces, factors, strict=True):
        (below, above), components = face.patches, seam.components[face.jumps]
        sides = (
            face.moments[0] * unknowns.coefficients[below, components]
            - face.moments[1] * unknowns.coefficients[above, components]
        )
        yield sides.sum(axis=1) * factor[face.jumps]


def _quadrature_errors(elements: Elements, values: Array, degree: int) -> Array:
    """About the most by which each element's integral is wrong: the part of its integrand that is no polynomial."""
    found = []
    for rows, test in zip(elements, tests(elements, degree), strict=True):
        orthonormal = test.matrix / test.weights[:, None]
        rest = values[rows] - orthonormal @ values[rows] @ orthonormal / elements.shares[rows]
        found.append(np.abs(rest) @ elements.weights[rows])
    # Less than this is the rounding of the polynomials.
    return (found - 1e-6 * np.add.reduceat(np.abs(values) * elements.weights, elements.edges[:-1])).clip(min=0)


def _moments(part: Part, table: Array, factors: Array) -> list[Array]:
    pieces = zip(part.elements, part.tests, factors, strict=True)
    return [(table[:, rows] @ test.matrix.T * factor[:, None]).ravel() for rows, test, factor in pieces]
