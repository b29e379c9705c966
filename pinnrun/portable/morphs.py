"""A family's morph on tensors: from a member's points to the reference's, and on to another member's."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from pinnrun.arrays import Array
from pinnrun.families.morph import Morph
from pinnrun.families.moving_mesh import MovingMesh
from pinnrun.portable.formulas import Formulas
from pinnrun.portable.responses import kriged, range_shares, unit
from pinnrun.portable.tensors import constant, looked_up, mended, picked, with_columns, with_ones
from pinnrun.problem.family import Family

# A point's cell is first sought among so many with the nearest centres.
_NEAREST = 16

# Each point's nodes [points, corners], and its barycentric shares of them.
Spots = tuple[Tensor, Tensor]


class Morphing:
    def __init__(self, family: Family, morph: Morph) -> None:
        self._axes, self._space = morph.axes, family.drawn.space_axes
        self._knots = {axis: Formulas(morph.axes.knots[axis], family.symbols) for axis in morph.axes.reference}
        self._mesh = None if morph.mesh is None else _Mesh(morph.mesh)

    def boxed(self, points: Tensor, designs: Tensor) -> Tensor:
        """In the reference's box."""
        for axis, knots in self._knots.items():
            moved = _carried(points[:, axis : axis + 1], knots(designs), constant(self._axes.reference[axis], points))
            points = with_columns(points, [axis], moved)
        return points

    def origin(self, boxed: Tensor, designs: Tensor) -> Tensor:
        if self._mesh is None:
            return boxed
        spots = self._mesh.find(picked(boxed, self._space), designs)
        return with_columns(boxed, self._space, self._mesh.positions(spots, None))

    def spots(self, origin: Tensor) -> Spots | None:
        return None if self._mesh is None else self._mesh.find(picked(origin, self._space), None)

    def image(self, origin: Tensor, spots: Spots | None, design: Array) -> Tensor:
        if self._mesh is not None and spots is not None:
            origin = with_columns(origin, self._space, self._mesh.positions(spots, design))
        for axis, knots in self._axes.reference.items():
            ends = (constant(each, origin) for each in (knots, self._axes.at(axis, design[None])))
            origin = with_columns(origin, [axis], _carried(origin[:, axis : axis + 1], *ends))
        return origin


def _carried(values: Tensor, knots: Tensor, images: Tensor) -> Tensor:
    """Values are [points, 1], and knots and their images [1 or points, knots]."""
    piece = (values > knots[:, 1:]).long().sum(1, keepdim=True).clamp(max=knots.shape[1] - 2)
    blank = torch.zeros_like(values)
    low, high, start, end = ((each + blank).gather(1, piece + side) for each in (knots, images) for side in (0, 1))
    shares = (values - low) / (high - low).clamp(min=np.finfo(float).tiny)
    return (1 - shares) * start + shares * end


class _Mesh:
    def __init__(self, mesh: MovingMesh) -> None:
        self._mesh = mesh
        # A node's place is [1, amounts] times this.
        self._nodes = np.concatenate([mesh.nodes[:, :, None], mesh.modes], axis=2)
        self._centres = self._nodes[mesh.cells].mean(axis=1)

    def positions(self, spots: Spots, design: Array | None) -> Tensor:
        amounts = self._mesh.amounts_at(None if design is None else design[None])[0]
        return (looked_up(self._mesh.nodes + self._mesh.modes @ amounts, spots[0]) * spots[1][:, :, None]).sum(1)

    def find(self, positions: Tensor, designs: Tensor | None) -> Spots:
        mesh, amounts, fixed = self._mesh, torch.ones_like(positions[:, :1]), positions.detach()
        if designs is not None:
            own = picked(designs, np.flatnonzero(mesh.shaping))
            amounts = with_ones(kriged(mesh.amounts, unit(mesh.ranges, own), with_ones(range_shares(mesh.ranges, own))))
        given = fixed, amounts.detach()
        squares = _offsets(self._centres, *given).square().sum(2)
        cells = squares.topk(min(_NEAREST, len(mesh.cells)), dim=1, largest=False)[1]
        least = self._shares(cells, *given).amin(2)
        best = cells.gather(1, least.argmax(1, keepdim=True))
        # It is outside the mesh, or in a long thin cell.
        best = mended(best, least.amax(1) < -1e-9, self._best_of_all, *given)
        return looked_up(mesh.cells, best[:, 0]), self._shares(best, positions, amounts)[:, 0]

    def _best_of_all(self, positions: Tensor, amounts: Tensor) -> Tensor:
        nodes = _offsets(self._nodes, positions, amounts)
        return _barycentric([picked(nodes, each) for each in self._mesh.cells.T]).amin(2).argmax(1, keepdim=True)

    def _shares(self, cells: Tensor, positions: Tensor, amounts: Tensor) -> Tensor:
        table = looked_up(self._nodes[:, :, : amounts.shape[1]], looked_up(self._mesh.cells, cells))
        return _barycentric(((table * amounts[:, None, None, None]).sum(4) - positions[:, None, None]).unbind(2))


def _offsets(places: Array, positions: Tensor, amounts: Tensor) -> Tensor:
    """[points, places, dimension], from each position to the places as its own amounts move them."""
    table = constant(places[:, :, : amounts.shape[1]].reshape(-1, amounts.shape[1]).T, positions)
    return (amounts @ table).unflatten(1, places.shape[:2]) - positions[:, None]


def _barycentric(corners: Sequence[Tensor]) -> Tensor:
    """[points, cells, corners], from the offset to each corner. Its share is the volume under the opposite face."""
    faces = ([each for other, each in enumerate(corners) if other != own] for own in range(len(corners)))
    volumes = torch.stack([(-1) ** own * _determinant(face) for own, face in enumerate(faces)], dim=2)
    return volumes / volumes.sum(2, keepdim=True)


def _determinant(rows: list[Tensor]) -> Tensor:
    if len(rows) == 2:
        return rows[0][..., 0] * rows[1][..., 1] - rows[0][..., 1] * rows[1][..., 0]
    minors = (_determinant([each[..., 1:] for other, each in enumerate(rows) if other != own]) for own in range(3))
    first, second, third = (row[..., 0] * minor for row, minor in zip(rows, minors, strict=True))
    return first - second + third
