"""Least squares for rows that each involve a few patches, at a cost near that of the patches themselves.

With A the rows of single patches, B those that join several, and D = AᵀA + a little damping, each patch's D is
factored alone. That leaves S = I + B D⁻¹ Bᵀ on the joining rows, which are eliminated up the tree of cells.
Conjugate directions then undo the damping.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import blas

from pinnrun.arrays import Array
from pinnrun.cancellation import cancellation_point
from pinnrun.patches.elimination import Elimination, cholesky
from pinnrun.representation.cells import Cells

# Of each column's square. S is as ill conditioned as this is small, so a larger one is tried where a factor fails.
_DAMPINGS = (1e-15, 1e-14, 1e-13, 1e-11, 1e-8)
_MOST_DIRECTIONS = 24


@dataclass(frozen=True, eq=False)
class Block:
    """The derivatives [rows, a patch's coefficients] of the rows from `start` on."""

    start: int
    patch: int
    matrix: Array


class SparseRows:
    """A Jacobian: blocks, and a dense `border` [rows, k] for the unknowns that belong to no patch.

    A step is the border's k numbers, and then each patch's coefficients. `length` measures one.
    """

    def __init__(self, cells: Cells, blocks: Iterable[Block], border: Array, length: Callable[[Array], float]) -> None:
        """The `border` is read only after the last of the `blocks`."""
        self.cells, self.border, self._length = cells, border, length
        by_patch: list[dict[int, Array]] = [{} for _ in range(len(cells))]
        holders = np.zeros(len(border), int)
        for block in blocks:
            own = by_patch[block.patch]
            holders[block.start : block.start + len(block.matrix)] += block.start not in own
            own[block.start] = own[block.start] + block.matrix if block.start in own else block.matrix
        self.rows, self.matrices = list[Array](), list[Array]()
        for own in by_patch:
            starts = sorted(own, key=lambda start: holders[start] > 1)
            self.rows.append(np.concatenate([np.arange(start, start + len(own[start])) for start in starts]))
            self.matrices.append(np.vstack([own.pop(start) for start in starts]))
        self.width, self._all_rows = self.matrices[0].shape[1], np.concatenate(self.rows)
        self._own = [int((holders[rows] == 1).sum()) for rows in self.rows]
        for damping in _DAMPINGS:
            try:
                self._factor(damping)
                break
            except np.linalg.LinAlgError:
                if damping == _DAMPINGS[-1]:
                    raise
        self._responses = [self._damped(column) for column in border.T]
        self._left = border - np.array([self._times(each) for each in self._responses]).reshape(-1, len(border)).T

    def jvp(self, step: Array) -> Array:
        count = self.border.shape[1]
        return self._times(step[count:]) + self.border @ step[:count]

    def solve(self, rows: Array, accuracy: float = 1e-3, negligible: float = 0.0) -> Array:
        """The step that makes |rows - J step| least, to this share of itself or a `negligible` length."""
        step, left = np.zeros(self.border.shape[1] + self.width * len(self.cells)), rows.copy()
        directions: list[tuple[Array, Array]] = []
        for _ in range(_MOST_DIRECTIONS):
            cancellation_point()
            direction = self._bordered(left)
            image = self.jvp(direction)
            for earlier, its_image in directions:
                overlap = its_image @ image
                direction, image = direction - overlap * earlier, image - overlap * its_image
            if not (size := np.linalg.norm(image)) > 0:
                break
            directions.append((direction / size, image / size))
            share = left @ image / size**2
            step, left = step + share * direction, left - share * image
            if abs(share) * self._length(direction) <= max(accuracy * self._length(step), negligible):
                break
        return step

    def _times(self, coefficients: Array) -> Array:
        parts = [matrix @ own for matrix, own in zip(self.matrices, coefficients.reshape(-1, self.width), strict=True)]
        return np.bincount(self._all_rows, np.concatenate(parts), len(self.border))

    def _bordered(self, rows: Array) -> Array:
        step = self._damped(rows)
        if not self._responses:
            return step
        sizes = np.where(self.border.any(axis=0), np.linalg.norm(self.border, axis=0), np.inf)
        shared = np.linalg.lstsq(self._left / sizes, rows - self._times(step), rcond=1e-12)[0] / sizes
        return np.concatenate([shared, step - shared @ np.array(self._responses)])

    def _damped(self, rows: Array) -> Array:
        """x = D⁻¹ (Aᵀ a + Bᵀ μ), where S μ = b - B D⁻¹ Aᵀ a."""
        parts = list(zip(self.rows, self._own, self._reduced, strict=True))
        halves = [reduced[:, :own] @ rows[indices[:own]] for indices, own, reduced in parts]
        joined = rows.copy()
        for half, (indices, own, reduced) in zip(halves, parts, strict=True):
            joined[indices[own:]] -= half @ reduced[:, own:]
        joined = self._joining.solve(joined)
        return np.concatenate(
            [
                blas.dtrsv(factor, half + reduced[:, own:] @ joined[indices[own:]], lower=True, trans=1)
                for factor, half, (indices, own, reduced) in zip(self._factors, halves, parts, strict=True)
            ]
        )

    def _factor(self, damping: float) -> None:
        self._factors: list[Array] = []
        self._reduced: list[Array] = []
        for matrix, own in zip(self.matrices, self._own, strict=True):
            squares, gram = np.einsum("ij,ij->j", matrix, matrix), matrix[:own].T @ matrix[:own]
            gram[np.diag_indices(self.width)] += damping * np.where(squares > 0, squares, 1.0)
            self._factors.append(factor := cholesky(gram.T, lower=True))
            self._reduced.append(blas.dtrsm(1.0, factor, matrix.T, lower=True))
        rows = [indices[own:] for indices, own in zip(self.rows, self._own, strict=True)]
        couplings = [reduced[:, own:] for reduced, own in zip(self._reduced, self._own, strict=True)]
        self._joining = Elimination(self.cells, rows, couplings)
