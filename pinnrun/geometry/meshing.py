"""A mesh that follows the boundary and the interfaces, to show an answer on. Nothing is solved on it.

Walls across an axis become lines of a grid. If there are others, the grid's boxes are split into simplices, which are
halved where a wall bends and then cut along each wall.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations, pairwise
from math import prod

import numpy as np

from pinnrun.arrays import Array
from pinnrun.cancellation import cancellation_point
from pinnrun.geometry.bounds import Bounds
from pinnrun.geometry.facets import Cap, Circle, Facet, Flat, Sphere, Tube
from pinnrun.geometry.implicit import Curve, Mesh
from pinnrun.geometry.inequalities import Level
from pinnrun.geometry.roots import lattice, solve
from pinnrun.geometry.simplices import Part, Simplices, edges_of
from pinnrun.geometry.space import Space

# Each box's corners, in the order of VTK.
CORNERS: dict[int, list[tuple[int, ...]]] = {
    1: [(0,), (1,)],
    2: [(0, 0), (1, 0), (1, 1), (0, 1)],
    3: [(0, 0, 0), (1, 0, 0), (1, 1, 0), (0, 1, 0), (0, 0, 1), (1, 0, 1), (1, 1, 1), (0, 1, 1)],
}
# The most that a wall's normal turns along an edge, in radians, by the dimension. A chord loses a sixth of its square.
TURN = {2: 0.05, 3: 0.2}
# Many curved walls share the cells that this many would get, down to eight chords to a circle.
_FEW_CURVED, _COARSEST_TURN = {2: 100, 3: 30}, 0.8
# Halving never ends at a cusp or along a crease.
_MOST_HALVINGS, _MOST_CELLS_AT_A_WALL = 60, 500_000
# Walls may add this many nodes to a grid. Scattered ones would multiply it, and are cut like slanted ones.
_MOST_ADDED_NODES = 500_000


@dataclass(frozen=True, eq=False)
class FittedMesh:
    """`cells` are rows of `nodes`: all boxes or all simplices, and right-handed. `regions` has the index of each's."""

    nodes: Array
    cells: Array
    regions: Array

    @property
    def of_simplices(self) -> bool:
        return self.cells.shape[1] == self.nodes.shape[1] + 1

    def skin(self) -> Array:
        """The nodes of each segment or triangle of the boundary, in an order that does not tell which side is out."""
        size = self.nodes.shape[1]
        sides: list[tuple[int, ...]]
        if self.of_simplices:
            sides = list(combinations(range(size + 1), size))
        else:
            corners = CORNERS[size]
            faces = (
                [corners.index(c) for c in sorted(corners) if c[axis] == up] for axis in range(size) for up in (0, 1)
            )
            # Both boxes at a face split it along the diagonal from its lowest corner.
            sides = [each for face in faces for each in {(*face[: size - 1], face[-1]), (face[0], *face[1 - size :])}]
        found = np.sort(self.cells[:, sides].reshape(-1, size), axis=1)
        found = found[np.lexsort(found.T)]
        twice = (found[1:] == found[:-1]).all(axis=1)
        return found[~(np.r_[twice, False] | np.r_[False, twice])]


@dataclass(frozen=True, eq=False)
class Wall:
    """The zeros of `level` within `bounds`."""

    level: Callable[[Array], Array]
    gradient: Callable[[Array], Array]
    bounds: Bounds
    curved: bool


def fitted_mesh(space: Space, resolution: int, turn: float | None = None) -> FittedMesh:
    """Of two or three dimensions, with about `resolution` nodes along each axis, and more where a wall bends."""
    if needs_simplices(space, resolution):
        return simplex_mesh(space, resolution, turn)
    nodes, cells = boxes_of(grid_lines(space, resolution))
    return _within(nodes, cells, space.region_inside((nodes[cells[:, 0]] + nodes[cells.max(axis=1)]) / 2))


def simplex_mesh(space: Space, resolution: int, turn: float | None = None, also: Sequence[Wall] = ()) -> FittedMesh:
    """The same, always of simplices. It is `also` cut along these walls."""
    lines = grid_lines(space, resolution)
    walls = [*_walls_off(space, lines), *also]
    mesh, curved = Simplices(lines), [wall for wall in walls if wall.curved]
    crowding = max(len(curved) / _FEW_CURVED[space.dimension], 1) ** (1 / (space.dimension - 1))
    for wall in curved:
        mesh.keep(_refined(mesh, wall, min((turn or TURN[space.dimension]) * crowding, _COARSEST_TURN)))
    # Flat walls go first. A later cut through a chord would leave its node off the curved wall.
    close = 10 * space.frame.step * space.frame.size
    touching = {wall: _cut(mesh, wall, close) for wall in sorted(walls, key=lambda wall: wall.curved)}
    cells = mesh.near((space.low, space.high)).cells
    witnesses = _witnesses(mesh.nodes, cells, {wall: touching[wall] for wall in curved})
    return _within(mesh.nodes, cells, space.region_inside(witnesses))


def needs_simplices(space: Space, resolution: int) -> bool:
    return bool(_walls_off(space, grid_lines(space, resolution)))


def grid_lines(space: Space, resolution: int) -> list[Array]:
    """For each axis, the places of the walls across it, and even steps between them."""
    flat = [facet.bounds for facet in space.facets if isinstance(facet, Flat | Cap)]
    even, lines = [], []
    for axis, (start, end) in enumerate(zip(space.low, space.high, strict=True)):
        close = space.frame.step * (end - start)
        across = np.unique([low[axis] for low, high in flat if high[axis] - low[axis] <= close])
        across = across[(np.diff(across, prepend=-np.inf) > close) & (across > start + close) & (across < end - close)]
        steps = [
            np.linspace(a, b, max(round((b - a) / (end - start) * (resolution - 1)), 1), endpoint=False)
            for a, b in pairwise([start, *across, end])
        ]
        lines.append(np.concatenate([*steps, [end]]))
        even.append(np.linspace(start, end, resolution))
    return lines if prod(map(len, lines)) <= 1.5 * prod(map(len, even)) + _MOST_ADDED_NODES else even


def boxes_of(lines: Sequence[Array]) -> tuple[Array, Array]:
    """The nodes and the cells of a whole grid."""
    nodes = lattice(list(lines))
    index = np.arange(len(nodes)).reshape([len(each) for each in lines])
    corners = [index[tuple(slice(1, None) if up else slice(-1) for up in each)] for each in CORNERS[len(lines)]]
    return nodes, np.column_stack([each.ravel() for each in corners])


def _within(nodes: Array, cells: Array, regions: Array) -> FittedMesh:
    cells, used = cells[regions >= 0], np.zeros(len(nodes), bool)
    used[cells] = True
    return FittedMesh(nodes[used], (np.cumsum(used) - 1)[cells], regions[regions >= 0])


def _walls_off(space: Space, lines: Sequence[Array]) -> list[Wall]:
    """Those that reach into the box, and lie on none of the grid's lines."""
    close = 2 * space.frame.step * space.frame.size

    def is_off(low: Array, high: Array) -> bool:
        gaps = [np.maximum(abs(line - a), abs(line - b)).min() for line, a, b in zip(lines, low, high, strict=True)]
        return bool(np.all((gaps > close) & (high > space.low) & (low < space.high)))

    return [wall_of(facet, close) for facet in space.facets if is_off(*facet.bounds)]


def wall_of(facet: Facet, margin: Array) -> Wall:
    bounds = facet.bounds[0] - margin, facet.bounds[1] + margin
    if isinstance(facet, Flat | Cap):
        origin, normal = facet.origin if isinstance(facet, Flat) else facet.center, facet.normal
        return Wall(lambda at: (at - origin) @ normal, lambda at: np.broadcast_to(normal, at.shape), bounds, False)
    if isinstance(facet, Curve | Mesh):
        return wall_along(facet.zeros.level, bounds, curved=True)
    assert isinstance(facet, Circle | Sphere | Tube)
    center, radius = facet.start if isinstance(facet, Tube) else facet.center, facet.radius
    along = facet.axis / np.linalg.norm(facet.axis) if isinstance(facet, Tube) else 0 * center

    def spokes(at: Array) -> Array:
        return at - center - np.outer((at - center) @ along, along)

    return Wall(lambda at: np.linalg.norm(spokes(at), axis=1) - radius, lambda at: _unit(spokes(at)), bounds, True)


def wall_along(level: Level, bounds: Bounds, curved: bool) -> Wall:
    return Wall(lambda at: level.values(at)[:, 0], level.gradient, bounds, curved)


def _unit(vectors: Array) -> Array:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), np.finfo(float).tiny)


def _edges_at(mesh: Simplices, part: Part, wall: Wall) -> tuple[Array, Array]:
    """The nodes of the fresh cells that meet the wall's bounds, and the cells' edges as rows of those."""
    cancellation_point()
    cells = part.cells[part.fresh]
    for axis, (low, high) in enumerate(zip(*wall.bounds, strict=True)):
        places = mesh.nodes[cells.T, axis]
        cells = cells[(places.max(axis=0) >= low) & (places.min(axis=0) <= high)]
    edges = edges_of(cells)
    nodes, rows = np.unique(edges, return_inverse=True)
    return nodes, rows.reshape(edges.shape)


def _refined(mesh: Simplices, wall: Wall, turn: float) -> Part:
    """Edges are halved if the normal turns much along them, and they cross the wall or bend enough to hide it."""
    part = mesh.near(wall.bounds)
    most = len(part.cells) + _MOST_CELLS_AT_A_WALL
    for _ in range(_MOST_HALVINGS):
        nodes, edges = _edges_at(mesh, part, wall)
        places, (first, second) = mesh.nodes[nodes], edges.T
        middles, levels = (places[first] + places[second]) / 2, wall.level(places)
        with np.errstate(all="ignore"):
            three = np.array([levels[first], wall.level(middles), levels[second]])
            sag, clearance = np.abs(three[1] - (three[0] + three[2]) / 2), np.maximum(three.min(0), -three.max(0))
            normals = _unit(wall.gradient(places))
            turns = np.linalg.norm(normals[first] - normals[second], axis=1)
            chosen = np.flatnonzero((turns > turn) & (clearance < 2 * sag))
        if not len(chosen) or len(part.cells) > most:
            break
        chosen = chosen[np.argsort(-sag[chosen], kind="stable")]
        part = mesh.split(part, nodes[edges[chosen]], middles[chosen])
    return part


def _cut(mesh: Simplices, wall: Wall, close: Array) -> Array:
    """Splits the edges that cross the wall, at the crossing. Returns the nodes on it, or `close` to it."""
    part, before = mesh.near(wall.bounds), len(mesh.nodes)
    nodes, edges = _edges_at(mesh, part, wall)
    places = mesh.nodes[nodes]
    levels = wall.level(places)
    levels[np.abs(levels) <= np.nan_to_num(np.abs(wall.gradient(places)) @ close, posinf=0)] = 0
    edges = edges[np.sign(levels[edges]).prod(axis=1) < 0]
    if len(edges):
        starts, spans = places[edges[:, 0]], places[edges[:, 1]] - places[edges[:, 0]]

        def along(shares: Array, rows: Array) -> Array:
            return wall.level(starts[rows] + shares[:, None] * spans[rows])

        first, second = levels[edges.T]
        shares = first / (first - second)
        if wall.curved:
            shares = solve(along, np.zeros(len(edges)), np.ones(len(edges)), first, second, 1e-13)
        mesh.keep(mesh.split(part, nodes[edges], starts + shares[:, None] * spans))
    return np.concatenate([nodes[levels == 0], np.arange(before, len(mesh.nodes))])


def _witnesses(nodes: Array, cells: Array, curves: Mapping[Wall, Array]) -> Array:
    """A point that tells each cell's region. A thin cell's centre will not do: it may lie between a chord and its arc.

    It is by a corner that is on none of the `curves`, or else as far from each of them as the corners are on average.
    """
    points, off = np.zeros((len(cells), nodes.shape[1])), np.ones(len(nodes), bool)
    for corner in cells.T:
        points += nodes[corner] / len(cells.T)
    for touching in curves.values():
        off[touching] = False
    free = off[cells]
    rows = np.flatnonzero(free.any(axis=1) & ~free.all(axis=1))
    points[rows] += 0.999 * (nodes[cells[rows, free[rows].argmax(axis=1)]] - points[rows])
    between = np.flatnonzero(~free.any(axis=1))
    for wall, touching in curves.items():
        on = np.isin(cells[between], touching)
        rows = between[on.any(axis=1) & ~on.all(axis=1)]
        excess = wall.level(points[rows]) - np.mean([wall.level(nodes[corner]) for corner in cells[rows].T], axis=0)
        slopes = wall.gradient(points[rows])
        points[rows] -= np.nan_to_num(excess[:, None] * slopes / (slopes**2).sum(axis=1, keepdims=True))
    return points
