"""Least squares for rows that each involve a few patches, at a cost near that of the patches themselves.

With A the rows of single patches, B those that join several, and D = AᵀA + a little damping, each patch's D is
factored alone. That leaves S = I + B D⁻¹ Bᵀ on the joining rows, which are eliminated up the tree of cells, with one
dense Cholesky factor at each node. Conjugate directions then undo the damping.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import blas, lapack

from pinnrun.arrays import Array
from pinnrun.cancellation import cancellation_point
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


@dataclass(frozen=True, eq=False)
class _Front:
    """What a node's patches add to S on the joining `rows` that are still open, and how many of them hold each."""

    rows: Array
    seen: Array
    matrix: Array


class SparseRows:
    """A Jacobian: blocks, and a dense `border` [rows, k] for the unknowns that belong to no patch.

    A step is the border's k numbers, and then each patch's coefficients. `length` measures one.
    """

    def __init__(self, cells: Cells, blocks: Sequence[Block], border: Array, length: Callable[[Array], float]) -> None:
        self._length = length
        self.cells, self.border, self.width = cells, border, blocks[0].matrix.shape[1]
        merged: dict[tuple[int, int], Array] = {}
        for block in blocks:
            key = block.patch, block.start
            merged[key] = merged[key] + block.matrix if key in merged else block.matrix
        self._holders = np.zeros(len(border), int)
        for (_, start), matrix in merged.items():
            self._holders[start : start + len(matrix)] += 1
        by_patch = defaultdict(list)
        for (patch, start), matrix in sorted(merged.items(), key=lambda item: self._holders[item[0][1]] > 1):
            by_patch[patch].append((np.arange(start, start + len(matrix)), matrix))
        self.rows = [np.concatenate([rows for rows, _ in by_patch[patch]]) for patch in range(len(cells))]
        self.matrices = [np.vstack([matrix for _, matrix in by_patch[patch]]) for patch in range(len(cells))]
        self._own = [int((self._holders[rows] == 1).sum()) for rows in self.rows]
        self._all_rows = np.concatenate(self.rows)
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

    def solve(self, rows: Array, accuracy: float = 1e-3) -> Array:
        """The step that makes |rows - J step| least, until it changes by less than this share."""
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
            if abs(share) * self._length(direction) <= accuracy * self._length(step):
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
        for closed, rest, factor, coupling in self._eliminated:
            joined[closed] = solved = blas.dtrsv(factor, joined[closed], lower=True)
            joined[rest] -= solved @ coupling
        for closed, rest, factor, coupling in reversed(self._eliminated):
            joined[closed] = blas.dtrsv(factor, joined[closed] - coupling @ joined[rest], lower=True, trans=1)
        return np.concatenate(
            [
                blas.dtrsv(factor, half + reduced[:, own:] @ joined[indices[own:]], lower=True, trans=1)
                for factor, half, (indices, own, reduced) in zip(self._factors, halves, parts, strict=True)
            ]
        )

    def _factor(self, damping: float) -> None:
        self._factors: list[Array] = []
        self._reduced: list[Array] = []
        self._eliminated: list[tuple[Array, Array, Array, Array]] = []
        for matrix, own in zip(self.matrices, self._own, strict=True):
            squares, gram = np.einsum("ij,ij->j", matrix, matrix), matrix[:own].T @ matrix[:own]
            gram[np.diag_indices(self.width)] += damping * np.where(squares > 0, squares, 1.0)
            self._factors.append(factor := _cholesky(gram))
            self._reduced.append(blas.dtrsm(1.0, factor, matrix.T, lower=True))
        patches = defaultdict(list)
        for patch, leaf in enumerate(self.cells.leaf.tolist()):
            patches[leaf].append(patch)
        self._front_under(0, patches)

    def _front_under(self, node: int, patches: Mapping[int, list[int]]) -> _Front | None:
        cancellation_point()
        if child := int(self.cells.tree.child[node]):
            parts = [self._front_under(child, patches), self._front_under(child + 1, patches)]
            return self._joined([each for each in parts if each is not None])
        return self._joined([self._front_of(patch) for patch in patches[node]])

    def _front_of(self, patch: int) -> _Front:
        own = self._own[patch]
        reduced = self._reduced[patch][:, own:]
        return _Front(self.rows[patch][own:], np.ones(reduced.shape[1], int), reduced.T @ reduced)

    def _joined(self, fronts: list[_Front]) -> _Front | None:
        """Adds the fronts up, and eliminates the rows that no other patch holds."""
        if len(fronts) < 2:
            return fronts[0] if fronts else None
        held = np.concatenate([each.rows for each in fronts])
        rows, first, places = np.unique(held, return_index=True, return_inverse=True)
        seen = np.bincount(places, np.concatenate([each.seen for each in fronts]), len(rows)).astype(int)
        closing = seen == self._holders[rows]
        # The open rows stay in the order of their fronts, so that most of what is added is a plain block.
        order, count = np.lexsort((first, ~closing)), int(closing.sum())
        rows, seen, places = rows[order], seen[order], np.argsort(order)[places]
        parts = list(zip(fronts, np.split(places, np.cumsum([len(each.rows) for each in fronts])[:-1]), strict=True))
        top = np.eye(count, len(rows))
        for each, own in parts:
            top[np.ix_(own[own < count], own)] += each.matrix[own < count]
        matrix = np.zeros((len(rows) - count,) * 2)
        if count:
            factor = _cholesky(top[:, :count])
            coupling = blas.dtrsm(1.0, factor, top[:, count:], lower=True)
            self._eliminated.append((rows[:count], rows[count:], factor, coupling))
            np.negative(np.matmul(coupling.T, coupling, out=matrix), out=matrix)
        for each, own in parts:
            if len(kept := np.flatnonzero(own >= count)):
                at = own[kept] - count
                block = (slice(at[0], at[-1] + 1),) * 2 if (np.diff(at) == 1).all() else np.ix_(at, at)
                matrix[block] += each.matrix.take(kept, axis=0).take(kept, axis=1)
        return _Front(rows[count:], seen[count:], matrix)


def _cholesky(matrix: Array) -> Array:
    factor, failed = lapack.dpotrf(matrix, lower=True)
    if failed:
        raise np.linalg.LinAlgError("not positive definite")
    return factor
