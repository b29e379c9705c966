"""The domain as triangles to draw on: all of a plane, or the surface of a solid."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING

import numpy as np

from pinnrun.arrays import Array
from pinnrun.geometry.meshing import fitted_mesh

if TYPE_CHECKING:
    from pinnrun.geometry.space import Space

# By the dimension: nodes along each axis, and the turn of a curved wall along an edge.
RESOLUTION, TURN = {2: 81, 3: 29}, {2: 0.1, 3: 0.3}
# Faces meet in a crease where the cosine between their normals is less than this.
CREASE = 0.75


@dataclass(frozen=True, eq=False)
class Body:
    nodes: Array
    triangles: Array

    @cached_property
    def _sides(self) -> tuple[Array, Array]:
        """Each edge, and the third corners of the two triangles at it. On a plane's outline the two are the same."""
        turned = np.vstack([np.roll(self.triangles, shift, axis=1) for shift in range(3)])
        keys = np.sort(turned[:, :2], axis=1) @ [len(self.nodes), 1]
        order = np.argsort(keys)
        _, first, counts = np.unique(keys[order], return_index=True, return_counts=True)
        return turned[order[first], :2], turned[order[[first, first + counts - 1]], 2].T

    @cached_property
    def creases(self) -> Array:
        """The edges [count, 2] of a plane's outline, or the sharp ones of a solid."""
        edges, wings = self._sides
        if self.nodes.shape[1] == 2:
            return edges[wings[:, 0] == wings[:, 1]]
        start, end = self.nodes[edges.T]
        first, second = (np.cross(end - start, self.nodes[wing] - start) for wing in wings.T)
        return edges[-(first * second).sum(axis=1) < CREASE * np.prod(np.linalg.norm([first, second], axis=2), axis=0)]

    def outline(self, places: Array) -> Array:
        """The creases and, with the nodes at these `places` on a page, the edges where the surface turns away."""
        if self.nodes.shape[1] == 2:
            return self.creases
        edges, wings = self._sides
        start, end = places[edges.T]
        first, second = (np.linalg.det(np.stack([end - start, places[wing] - start], axis=1)) for wing in wings.T)
        return np.unique(np.vstack([self.creases, edges[first * second > 0]]), axis=0)

    def section(self, axis: int, value: float) -> Array:
        """The segments [count, 2, 3] in which a plane across an axis cuts a solid's surface."""
        starts, ends = self.nodes[self.triangles], self.nodes[np.roll(self.triangles, 1, axis=1)]
        crossing = (starts[..., axis] > value) != (ends[..., axis] > value)
        starts, ends = starts[crossing], ends[crossing]
        shares = (value - starts[:, axis]) / (ends - starts)[:, axis]
        return (starts + shares[:, None] * (ends - starts)).reshape(-1, 2, 3)


@lru_cache(maxsize=1)
def body_of(space: Space) -> Body:
    mesh = fitted_mesh(space, RESOLUTION[space.dimension], TURN[space.dimension])
    if space.dimension == 2:
        return Body(mesh.nodes, mesh.cells if mesh.of_simplices else mesh.cells[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3))
    used, triangles = np.unique(mesh.skin(), return_inverse=True)
    return Body(mesh.nodes[used], triangles.reshape(-1, 3))
