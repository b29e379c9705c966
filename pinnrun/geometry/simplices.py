"""Triangles or tetrahedra on a grid, which stay conforming and keep their orientation as their edges are split."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, permutations

import numpy as np

from pinnrun.arrays import Array
from pinnrun.geometry.bounds import Bounds
from pinnrun.geometry.roots import lattice


@dataclass(frozen=True, eq=False)
class Part:
    """Cells [count, dimension + 1], the box of the grid that each lies in, and which came of the last split."""

    cells: Array
    boxes: Array
    fresh: Array


class Simplices:
    """A cell never leaves its box of the grid, so work near one wall need not look at the others' cells."""

    def __init__(self, lines: Sequence[Array]) -> None:
        self.lines, self._nodes = lines, lattice(list(lines))
        self._count = len(self._nodes)
        self._index = np.arange(self._count).reshape([len(each) for each in lines])
        # A box goes by the number of its lowest node. Only those that were split are stored.
        self._stored: dict[int, Array] = {}
        self._is_stored = np.zeros(self._count, bool)
        self._whole = _kuhn(np.array(self._index.strides) // self._index.itemsize)

    @property
    def nodes(self) -> Array:
        return self._nodes[: self._count]

    def near(self, bounds: Bounds) -> Part:
        """Every cell that meets these bounds, and all that share an edge with one."""
        spans = zip(self.lines, *bounds, strict=True)
        ranges = [
            slice(max(np.searchsorted(line, low) - 2, 0), min(np.searchsorted(line, high, "right") + 1, len(line) - 1))
            for line, low, high in spans
        ]
        boxes = self._index[tuple(ranges)].ravel()
        whole, split = boxes[~self._is_stored[boxes]], boxes[self._is_stored[boxes]]
        pieces = [self._stored[box] for box in split.tolist()]
        cells = np.vstack([(whole[:, None, None] + self._whole).reshape(-1, len(self.lines) + 1), *pieces])
        owners = np.concatenate([whole.repeat(len(self._whole)), split.repeat([len(each) for each in pieces])])
        return Part(cells, owners, np.ones(len(cells), bool))

    def keep(self, part: Part) -> None:
        order = np.argsort(part.boxes, kind="stable")
        boxes, starts, counts = np.unique(part.boxes[order], return_index=True, return_counts=True)
        split, cells = counts > len(self._whole), part.cells[order]
        for box, start, count in zip(boxes[split].tolist(), starts[split], counts[split], strict=True):
            self._stored[box] = cells[start : start + count].copy()
        self._is_stored[boxes[split]] = True

    def split(self, part: Part, edges: Array, positions: Array) -> Part:
        """Each of `edges` gets a node at its position. All cells take them in this order, so shared faces agree."""
        numbers, keys = self._added(positions), _keys(edges)
        order, pairs = np.argsort(keys), _pairs(part.cells)
        ends = np.zeros(self._count, bool)
        ends[edges] = True
        touched = ends[part.cells].sum(axis=1) > 1
        cells, boxes, fresh = part.cells[touched], part.boxes[touched], False
        done = [(part.cells[~touched], part.boxes[~touched], np.zeros(np.count_nonzero(~touched), bool))]
        while len(cells):
            own = _keys(cells[:, pairs])
            found = order[np.searchsorted(keys, own, sorter=order).clip(max=len(keys) - 1)]
            turns = np.where(keys[found] == own, found, len(keys))
            cut = turns.min(axis=1) < len(keys)
            done.append((cells[~cut], boxes[~cut], np.full(np.count_nonzero(~cut), fresh)))
            corners, middles = pairs[turns[cut].argmin(axis=1)], numbers[turns[cut].min(axis=1)]
            cells, boxes, fresh = np.tile(cells[cut], (2, 1)), np.tile(boxes[cut], 2), True
            cells[np.arange(len(cells)), corners.T.ravel()] = np.tile(middles, 2)
        return Part(*(np.concatenate(each) for each in zip(*done, strict=True)))

    def _added(self, positions: Array) -> Array:
        start, self._count = self._count, self._count + len(positions)
        if self._count > len(self._nodes):
            self._nodes = np.resize(self._nodes, (2 * self._count, len(self.lines)))
        self._nodes[start : self._count] = positions
        return np.arange(start, self._count)


def edges_of(cells: Array) -> Array:
    """The two nodes of each edge, once."""
    keys = np.sort(_keys(cells[:, _pairs(cells)]), axis=None)
    keys = keys[np.diff(keys, prepend=-1) > 0]
    return np.column_stack([keys >> 32, keys & (2**32 - 1)])


def _pairs(cells: Array) -> Array:
    return np.array(list(combinations(range(cells.shape[1]), 2)))


def _keys(edges: Array) -> Array:
    first, second = edges[..., 0], edges[..., 1]
    return np.minimum(first, second) << 32 | np.maximum(first, second)


def _kuhn(strides: Array) -> Array:
    """A box's simplices, one for each order in which to go along the axes from its lowest node to its highest."""
    cells = []
    for axes in map(list, permutations(range(len(strides)))):
        path = np.cumsum([0, *strides[axes]])
        cells.append(path if np.linalg.det(np.eye(len(axes))[axes]) > 0 else path[[1, 0, *range(2, len(path))]])
    return np.array(cells)
