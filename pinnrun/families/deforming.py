"""Moves a mesh of the reference member onto another member's shape."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from pinnrun.arrays import Array
from pinnrun.cancellation import cancellation_point
from pinnrun.geometry.facets import Facet
from pinnrun.geometry.inequalities import Level
from pinnrun.geometry.meshing import Wall, simplex_mesh, wall_along, wall_of
from pinnrun.geometry.roots import lattice
from pinnrun.geometry.space import Space
from pinnrun.problem.family import Family

# By the dimension: the nodes along an axis, and the most that a wall turns along an edge.
_RESOLUTION, _TURN = {2: 17, 3: 7}, {2: 0.07, 3: 0.4}
# The inside follows its outline in so many steps, each on the last one's mesh, so that no cell turns over.
_STEPS = 8
_PROJECTIONS = 12
_ON_A_WALL = 1e-7


@dataclass(frozen=True, eq=False)
class _Walls:
    """A member's walls, in an order that all members share: `facets` of shapes, interfaces, and edges of places."""

    space: Space
    facets: Sequence[Facet]
    walls: Sequence[Wall]


class Deformer:
    def __init__(self, family: Family) -> None:
        self._family, self._space = family, family.reference.space
        self._reference = self._walls_of(family.ranges.middle)
        dimension, walls = self._space.dimension, self._reference.walls
        bounding = len(walls) - len(family.place_edges)
        mesh = simplex_mesh(self._space, _RESOLUTION[dimension], _TURN[dimension], walls[bounding:])
        self.nodes, self.cells = mesh.nodes, mesh.cells
        self._faces = _outline(mesh.cells, mesh.regions)
        touching = np.array([self._touches(wall) for wall in walls])
        # A wall that only grazes a node, as the box does a disk within it, has no say in where that goes.
        self._on = np.zeros(touching.shape, bool)
        for index, own in enumerate(touching):
            faces = self._faces[own[self._faces].all(axis=1)] if index < bounding else self._faces
            self._on[index, faces] = own[faces]
        self._outline = np.isin(np.arange(len(self.nodes)), self._faces)

    def nodes_of(self, design: Array) -> Array:
        """In the reference member's box, which is stretched to this one's afterwards."""
        target = self._walls_of(design)
        stretch = (target.space.high - target.space.low) / (self._space.high - self._space.low)
        start = target.space.low + (self.nodes - self._space.low) * stretch
        outline, nodes = (self._moved_outline(start, target) - start) / stretch, self.nodes.copy()
        for _ in range(_STEPS):
            cancellation_point()
            nodes += _harmonic(_stiffness(nodes, self.cells, stiffened=True), outline / _STEPS, ~self._outline)
        return nodes

    def _moved_outline(self, start: Array, target: _Walls) -> Array:
        """Corners first, then edges, then faces. Each part goes with its shape, and slips as its own rim had to."""
        moved, done = start.copy(), np.zeros(len(start), bool)
        for own in sorted(np.unique(self._on.T[self._outline], axis=0), key=lambda each: -each.sum()):
            if not own.any():
                continue
            part = self._on[own].all(axis=0)
            new, walls = part & ~done, np.flatnonzero(own)
            natural = self._natural(walls, start, target)
            slip = np.where((part & done)[:, None], moved - natural, 0)
            if slip.any() and len(simplices := self._simplices_in(part)):
                slip = _harmonic(_stiffness(self.nodes, simplices), slip, new)
            moved[new], done = (
                _projected((natural + slip)[new], [target.walls[int(each)] for each in walls]),
                done | new,
            )
        return moved

    def _natural(self, walls: Array, start: Array, target: _Walls) -> Array:
        """Where all nodes would be if they went with the smallest of these facets."""
        if not len(shaped := walls[walls < len(target.facets)]):
            return start
        index = min(shaped, key=lambda each: np.linalg.norm(np.ptp(self._reference.facets[each].bounds, axis=0)))
        unit = lattice([np.array([0.1, 0.4, 0.8])] * (self._space.dimension - 1))
        before, after = (each.facets[index].at(unit)[0] for each in (self._reference, target))
        matrix = np.linalg.lstsq(before - before.mean(axis=0), after - after.mean(axis=0), rcond=1e-9)[0]
        return after.mean(axis=0) + (self.nodes - before.mean(axis=0)) @ matrix

    def _simplices_in(self, part: Array) -> Array:
        """The outline's faces whose nodes are all in the part, or else such edges."""
        faces = self._faces[part[self._faces].all(axis=1)]
        edges = np.unique(_sides(self._faces, 2), axis=0)
        return faces if len(faces) else edges[part[edges].all(axis=1)]

    def _touches(self, wall: Wall) -> Array:
        close = _ON_A_WALL * (self._space.high - self._space.low)
        with np.errstate(all="ignore"):
            near = np.abs(wall.level(self.nodes)) <= np.abs(wall.gradient(self.nodes)) @ close
        return near & ((self.nodes >= wall.bounds[0] - close) & (self.nodes <= wall.bounds[1] + close)).all(axis=1)

    def _walls_of(self, design: Array) -> _Walls:
        family = self._family
        space = family.member(design).space
        facets = [facet for shape in space.shapes for facet in shape.facets()]
        levels = [Level(family.at(each, design), space.symbols) for each in (*family.interfaces, *family.place_edges)]
        walls = [wall_of(each, 0 * space.low) for each in facets]
        return _Walls(
            space, facets, walls + [wall_along(each, (space.low, space.high), not each.is_linear) for each in levels]
        )


def neighbours_of(cells: Array) -> Array:
    """For each corner of each cell, the cell beyond the face opposite, or -1."""
    size = cells.shape[1]
    faces = np.sort(np.stack([np.delete(cells, corner, axis=1) for corner in range(size)], axis=1), axis=2)
    order = np.lexsort(faces.reshape(-1, size - 1).T)
    same = (np.diff(faces.reshape(-1, size - 1)[order], axis=0) == 0).all(axis=1)
    found, first, second = np.full(cells.size, -1), order[:-1][same], order[1:][same]
    found[first], found[second] = second // size, first // size
    return found.reshape(cells.shape)


def _outline(cells: Array, regions: Array) -> Array:
    """The faces on the boundary and the interfaces."""
    beyond = neighbours_of(cells)
    edging = (beyond < 0) | (regions[beyond] > regions[:, None])
    return np.vstack([np.delete(cells[edging[:, corner]], corner, axis=1) for corner in range(cells.shape[1])])


def _sides(simplices: Array, size: int) -> Array:
    return np.sort(simplices[:, list(combinations(range(simplices.shape[1]), size))].reshape(-1, size), axis=1)


def _stiffness(nodes: Array, simplices: Array, stiffened: bool = False) -> sparse.csr_array:
    """Of Laplace's equation on simplices of any dimension. If `stiffened`, a small one yields less than a large."""
    edges = nodes[simplices[:, 1:]] - nodes[simplices[:, :1]]
    slopes = np.linalg.pinv(edges)
    slopes = np.concatenate([-slopes.sum(axis=2, keepdims=True), slopes], axis=2)
    sizes = 1.0 if stiffened else np.sqrt(np.abs(np.linalg.det(edges @ edges.transpose(0, 2, 1))))[:, None, None]
    rows, columns = np.broadcast_arrays(simplices[:, :, None], simplices[:, None, :])
    entries = sizes * slopes.transpose(0, 2, 1) @ slopes
    return sparse.csr_array((entries.ravel(), (rows.ravel(), columns.ravel())), shape=(len(nodes),) * 2)


def _harmonic(stiffness: sparse.csr_array, values: Array, free: Array) -> Array:
    """The values, with those at the `free` nodes spread smoothly from the rest."""
    values, rows = np.where(free[:, None], 0.0, values), stiffness[free]
    if free.any():
        # A piece that touches nothing fixed stays where it is.
        own = rows[:, free] + sparse.diags_array(1e-13 * np.maximum(stiffness.diagonal()[free], 1e-100))
        values[free] = splu(sparse.csc_array(own)).solve(-(rows @ values))
    return values


def _projected(points: Array, walls: Sequence[Wall]) -> Array:
    """The nearest points on all the walls, by Newton's method."""
    for _ in range(_PROJECTIONS):
        levels = np.stack([wall.level(points) for wall in walls], axis=1)
        slopes = np.stack([wall.gradient(points) for wall in walls], axis=1)
        lengths = np.maximum(np.linalg.norm(slopes, axis=2), np.finfo(float).tiny)
        inverse = np.linalg.pinv(np.nan_to_num(slopes / lengths[..., None]), 1e-6)
        points = points - np.einsum("paw,pw->pa", inverse, np.nan_to_num(levels / lengths))
    return points
