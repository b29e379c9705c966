"""A mesh whose nodes are a smooth function of the design, and the cell of it that holds a point."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import linalg
from scipy.spatial import KDTree

from pinnrun.arrays import Array
from pinnrun.families.deforming import Deformer, neighbours_of
from pinnrun.families.kernel import Kernel
from pinnrun.families.kriging import Kriging, with_ones
from pinnrun.problem.family import Family
from pinnrun.problem.ranges import Ranges

# The mesh is moved to so many designs for each parameter, and to twice as many while its outline is missed by more
# than this share of the box. What is left only matters in its square.
_DESIGNS, _DOUBLINGS, _MISSED = 6, 2, 1e-4
_NEGLIGIBLE = 1e-7
_LONGEST_WALK = 300
_FIRST_STARTS, _LATER_STARTS = 128, 8
_ENTRIES_AT_ONCE = 4_000_000


@dataclass(frozen=True, eq=False)
class Spots:
    """Points by their `cells`, and their barycentric `shares` [points, corners] in those."""

    cells: Array
    shares: Array


@dataclass(frozen=True, eq=False)
class MovingMesh:
    """`modes` [nodes, dimension, count] are moves of the reference `nodes`, whose `amounts` follow the parameters that
    are `shaping`.
    """

    ranges: Ranges
    shaping: Array
    nodes: Array
    cells: Array
    modes: Array
    amounts: Kriging

    @classmethod
    def of(cls, family: Family) -> "MovingMesh":
        deformer, ranges = Deformer(family), family.ranges.only(family.shaping)
        size, extremes, moves = np.ptp(deformer.nodes, axis=0), ranges.extremes(), list[Array]()
        outline = np.unique(deformer.cells[(neighbours_of(deformer.cells) < 0).any(axis=1)])
        for doubling in range(_DOUBLINGS + 1):
            designs = np.vstack([extremes, ranges.spread(_DESIGNS * len(ranges) * 2**doubling, 0)])
            moves += [
                (deformer.nodes_of(each) - deformer.nodes) / size for each in family.shaped(designs[len(moves) :])
            ]
            amounts, sizes, modes = linalg.svd(np.reshape(moves, (len(moves), -1)), full_matrices=False)
            count = max(np.count_nonzero(sizes > _NEGLIGIBLE * sizes[0]), 1)
            modes, trend = modes[:count].T.reshape(*deformer.nodes.shape, count), with_ones(ranges.shares(designs))
            kriging = Kriging(Kernel.plain(len(ranges)), ranges.unit(designs), trend, (amounts * sizes)[:, :count])
            kriging = kriging.tuned(afresh=True)
            if np.median(np.abs(modes[outline] @ kriging.misses.T).max(axis=(0, 1))) < _MISSED:
                break
        return cls(ranges, family.shaping, deformer.nodes, deformer.cells, modes * size[:, None], kriging)

    def positions(self, spots: Spots, designs: Array | None = None) -> Array:
        """In the members with these designs, one or one for each, or else in the reference."""
        corners = self._corners(spots.cells, self.amounts_at(designs))
        return np.einsum("pc,pca->pa", spots.shares, corners)

    def find(self, positions: Array, designs: Array | None = None) -> Spots:
        """A point outside the mesh gets a cell at its edge, and a share below zero."""
        amounts = self.amounts_at(designs)
        few = np.unique(np.linspace(0, len(self.cells) - 1, _FIRST_STARTS).astype(int))
        every = np.arange(len(self.cells))
        found = self._walk(
            positions, amounts, self._nearest(positions, amounts, few if len(amounts) > 1 else every, 1)[:, 0]
        )
        # A hole or a corner may have been in the way.
        if len(lost := np.flatnonzero(found.shares.min(axis=1) < -1e-9)):
            own = amounts if len(amounts) == 1 else amounts[lost]
            starts = self._nearest(positions[lost], own, every, _LATER_STARTS)
            count = starts.shape[1]
            again = self._walk(
                positions[lost].repeat(count, 0), own if len(own) == 1 else own.repeat(count, 0), starts.ravel()
            )
            best = count * np.arange(len(lost)) + again.shares.min(axis=1).reshape(-1, count).argmax(axis=1)
            found.cells[lost], found.shares[lost] = again.cells[best], again.shares[best]
        return found

    @cached_property
    def _beyond(self) -> Array:
        return neighbours_of(self.cells)

    def amounts_at(self, designs: Array | None) -> Array:
        if designs is None:
            return np.zeros((1, self.modes.shape[2]))
        own = designs[:, self.shaping]
        own = own[:1] if (own == own[:1]).all() else own
        return self.amounts.at(self.ranges.unit(own), with_ones(self.ranges.shares(own)))

    def _corners(self, cells: Array, amounts: Array) -> Array:
        if len(amounts) == 1:
            return (self.nodes + self.modes @ amounts[0])[self.cells[cells]]
        moves = [np.einsum("pam,pm->pa", self.modes[nodes], amounts) for nodes in self.cells[cells].T]
        return self.nodes[self.cells[cells]] + np.stack(moves, axis=1)

    def _nearest(self, positions: Array, amounts: Array, among: Array, count: int) -> Array:
        """The cells [points, count] whose centres are nearest."""
        count = min(count, len(among))
        if len(amounts) == 1:
            return among[KDTree(self._corners(among, amounts).mean(axis=1)).query(positions, range(1, count + 1))[1]]
        centres, modes = (each[self.cells[among]].mean(axis=1) for each in (self.nodes, self.modes))
        found = []
        for rows in np.array_split(np.arange(len(positions)), 1 + len(positions) * len(among) // _ENTRIES_AT_ONCE):
            gaps = centres + np.tensordot(amounts[rows], modes, (1, 2)) - positions[rows, None]
            found.append(np.einsum("pca,pca->pc", gaps, gaps).argpartition(count - 1, axis=1)[:, :count])
        return among[np.concatenate(found)]

    def _walk(self, positions: Array, amounts: Array, cells: Array) -> Spots:
        """Across the face that the point is farthest beyond, until a cell holds it or only the outline is left."""
        best = Spots(cells.copy(), np.full((len(cells), self.cells.shape[1]), -np.inf))
        rows, last = np.arange(len(cells)), np.full(len(cells), -1)
        for _ in range(_LONGEST_WALK):
            corners = self._corners(cells, amounts if len(amounts) == 1 else amounts[rows])
            edges = (corners[:, 1:] - corners[:, :1]).transpose(0, 2, 1)
            shares = np.linalg.solve(edges, (positions[rows] - corners[:, 0])[..., None])[..., 0]
            shares = np.column_stack([1 - shares.sum(axis=1), shares])
            better = shares.min(axis=1) > best.shares[rows].min(axis=1)
            best.cells[rows[better]], best.shares[rows[better]] = cells[better], shares[better]
            beyond = self._beyond[cells]
            open_ways = np.where((beyond >= 0) & (beyond != last[:, None]), shares, 0)
            going = open_ways.min(axis=1) < -1e-12
            rows, last, cells = rows[going], cells[going], beyond[going, open_ways[going].argmin(axis=1)]
            if not len(rows):
                break
        return best
