"""The polynomials that each element reads, on its points."""

from collections.abc import Iterator
from functools import cache

import numpy as np

from pinnrun.arrays import Array
from pinnrun.patches.mesh import Elements, Mesh
from pinnrun.patches.rules import cut_rule
from pinnrun.representation.legendre import polynomials
from pinnrun.representation.streams import Index

# A cut cell of a solid has thousands of points of its own. Past so many numbers, their bases are made as they are read.
MOST_KEPT = 10_000_000


class Taps:
    """For each element the patches that it reads, with their bases [indices, points, terms].

    They are the elements' own patches, or those that hold the points `moved_to`. `patches` has the first of each.
    """

    def __init__(
        self, mesh: Mesh, elements: Elements, points: Array, moved_to: Array | None, indices: list[Index]
    ) -> None:
        self._mesh, self._points, self._indices, self._moved = mesh, points, tuple(indices), moved_to is not None
        self._edges, self._whole = elements.edges, elements.whole & (not self._moved)
        self._read = elements.patches[elements.owner]
        if moved_to is not None and indices:
            self._read = mesh.cells.patch_of(mesh.problem, moved_to)
        self.patches = self._read[elements.edges[:-1]]
        rough = ~self._whole[elements.owner]
        kept = 0 < len(indices) * rough.sum() * mesh.cells.terms <= MOST_KEPT
        self._kept, self._places = self._basis(rough) if kept else None, np.cumsum(rough) - 1

    def __iter__(self) -> Iterator[list[tuple[int, Array]]]:
        return map(self.__getitem__, range(len(self._whole)))

    def __getitem__(self, element: int) -> list[tuple[int, Array]]:
        mesh, start, stop = self._mesh, self._edges[element], self._edges[element + 1]
        if not self._indices:
            return []
        if self._whole[element]:
            return [
                (self.patches[element], _plain(self._points.shape[1], mesh.count, mesh.cells.degree, self._indices))
            ]
        if self._kept is None:
            basis = self._basis(slice(start, stop))
        else:
            basis = self._kept[:, self._places[start] : self._places[stop - 1] + 1]
        own = self._read[start:stop]
        read = np.unique(own) if self._moved else own[:1]
        return [(patch, basis if len(read) == 1 else basis * (own == patch)[:, None]) for patch in read]

    def _basis(self, rows: Array | slice) -> Array:
        return self._mesh.cells.basis(self._mesh.problem, self._points[rows], self._read[rows], self._indices)


@cache
def _plain(dimension: int, count: int, degree: int, indices: tuple[Index, ...]) -> Array:
    corner = np.ones((1, dimension))
    return polynomials(cut_rule(-corner, corner, count, None).points, degree, indices)
