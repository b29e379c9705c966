"""The Cholesky factor of I + Σ CᵀC, where each patch's C has the columns of a few rows that join it to others.

This is nested dissection on the tree of cells, by the multifrontal method. A row is eliminated at the lowest node that
has all of its patches under it. A node's front holds the rows that are eliminated there, and those still open.
"""

import itertools
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import blas, lapack

from pinnrun.arrays import Array
from pinnrun.cancellation import cancellation_point
from pinnrun.representation.cells import Cells
from pinnrun.representation.tree import Tree

# A front with fewer rows than this to a run of neighbours is added entry by entry.
_SHORTEST_RUNS = 12


@dataclass(frozen=True, eq=False)
class _Front:
    """What the patches under a node add on the open rows, by their rising `turns`. Only the lower triangle counts."""

    turns: Array
    matrix: Array


class Elimination:
    """`rows` has each patch's joining rows, and `couplings` its C [width, those rows]."""

    def __init__(self, cells: Cells, rows: Sequence[Array], couplings: Sequence[Array]) -> None:
        self._tree, self._couplings = cells.tree, couplings
        joining, places = np.unique(np.concatenate(rows), return_inverse=True)
        counts = [len(each) for each in rows]
        nodes = closing_nodes(cells.tree, places, np.repeat(cells.leaf, counts))
        # Children come after their parents, so the highest nodes go first. The open rows of a front then lie in a few
        # long runs of its parent's.
        order = np.argsort(-nodes, kind="stable")
        self._rows, self._nodes = joining[order], -nodes[order]
        self._turns = np.split(np.argsort(order)[places], np.cumsum(counts)[:-1])
        self._patches = defaultdict(list)
        for patch, leaf in enumerate(cells.leaf.tolist()):
            self._patches[leaf].append(patch)
        self._factors: list[tuple[slice, Array, Array, Array]] = []
        self._front_under(0)

    def solve(self, rows: Array) -> Array:
        """Of all rows, only the joining ones change."""
        found, own = rows.copy(), rows[self._rows]
        for closed, rest, factor, coupling in self._factors:
            own[closed] = blas.dtrsv(factor, own[closed], trans=1)
            own[rest] -= own[closed] @ coupling
        for closed, rest, factor, coupling in reversed(self._factors):
            own[closed] = blas.dtrsv(factor, own[closed] - coupling @ own[rest])
        found[self._rows] = own
        return found

    def _front_of(self, patch: int) -> _Front:
        order = np.argsort(self._turns[patch])
        coupling = self._couplings[patch][:, order]
        return _Front(self._turns[patch][order], coupling.T @ coupling)

    def _front_under(self, node: int) -> _Front | None:
        cancellation_point()
        if child := int(self._tree.child[node]):
            fronts = [each for each in map(self._front_under, (child, child + 1)) if each]
        else:
            fronts = [self._front_of(patch) for patch in self._patches[node] if len(self._turns[patch])]
        if len(fronts) < 2 and not (fronts and self._nodes[fronts[0].turns[0]] == -node):
            return fronts[0] if fronts else None
        turns = np.unique(np.concatenate([each.turns for each in fronts]))
        count = int(np.searchsorted(self._nodes[turns], -node, "right"))
        closed, side, rest = np.eye(count), np.zeros((len(turns) - count, count)), np.zeros((len(turns) - count,) * 2)
        while fronts:
            front = fronts.pop()
            places = np.searchsorted(turns, front.turns)
            first, later = places[places < count], places[places >= count] - count
            _add(closed, first, first, front.matrix[: len(first), : len(first)], True)
            _add(side, later, first, front.matrix[len(first) :, : len(first)], False)
            _add(rest, later, later, front.matrix[len(first) :, len(first) :], True)
        if count:
            # Transposed they are in LAPACK's order, so each is overwritten and none is copied.
            factor, coupling = cholesky(closed.T, lower=False), side.T
            if len(rest):
                coupling = blas.dtrsm(1.0, factor, coupling, trans_a=1, overwrite_b=True)
                rest = blas.dsyrk(-1.0, coupling, 1.0, rest.T, trans=1, overwrite_c=True).T
            self._factors.append((slice(turns[0], turns[0] + count), turns[count:], factor, coupling))
        return _Front(turns[count:], rest) if len(rest) else None


def closing_nodes(tree: Tree, groups: Array, leaves: Array) -> Array:
    """For each group from 0 on, the lowest node that has all of the group's `leaves` under it."""
    count, middles = groups.max(initial=-1) + 1, (tree.low + tree.high)[leaves] / 2
    low, high = np.full((count, middles.shape[1]), np.inf), np.full((count, middles.shape[1]), -np.inf)
    np.minimum.at(low, groups, middles)
    np.maximum.at(high, groups, middles)
    nodes, moving = np.zeros(count, int), np.arange(count)
    while len(moving := moving[tree.child[nodes[moving]] > 0]):
        child, axis = tree.child[nodes[moving]], tree.axis[nodes[moving]]
        above = low[moving, axis] >= tree.high[child, axis]
        together = above | (high[moving, axis] < tree.high[child, axis])
        moving = moving[together]
        nodes[moving] = (child + above)[together]
    return nodes


def entries(tree: Tree, leaves: Array, rows: Array) -> float:
    """About the most numbers held at once, with so many `rows` between each pair of `leaves` [2, pairs]."""
    nodes = closing_nodes(tree, np.tile(np.arange(len(rows)), 2), leaves.ravel())
    parents, inner = np.zeros(len(tree.child), int), np.flatnonzero(tree.child)
    parents[tree.child[inner]] = parents[tree.child[inner] + 1] = inner
    closed = np.bincount(nodes, rows, len(parents))
    # A row is open from each of its leaves up to where it is closed.
    still_open = np.bincount(leaves.ravel(), np.tile(rows, 2), len(parents)) - 2 * closed
    for node in range(len(parents) - 1, 0, -1):
        still_open[parents[node]] += still_open[node]
    at_once = still_open[inner] ** 2 + still_open[tree.child[inner]] ** 2 + still_open[tree.child[inner] + 1] ** 2
    return float(closed @ (closed + still_open) + at_once.max(initial=0))


def cholesky(matrix: Array, lower: bool) -> Array:
    factor, failed = lapack.dpotrf(matrix, lower=lower, clean=False, overwrite_a=True)
    if failed:
        raise np.linalg.LinAlgError("not positive definite")
    return factor


def _add(target: Array, rows: Array, columns: Array, matrix: Array, triangle: bool) -> None:
    if not matrix.size:
        return
    edges = [0, *(np.flatnonzero(columns[1:] - columns[:-1] > 1) + 1).tolist(), len(columns)]
    if len(columns) < _SHORTEST_RUNS * (len(edges) - 2):
        target[np.ix_(rows, columns)] += matrix
        return
    for start, end in itertools.pairwise(edges):
        top = start if triangle else 0
        target[rows[top:], columns[start] : columns[start] + end - start] += matrix[top:, start:end]
