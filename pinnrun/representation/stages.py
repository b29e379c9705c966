"""Networks of a Runge–Kutta step. They give values at the step's nodes, and are a polynomial in time between them."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from pinnrun.arrays import Array
from pinnrun.representation.model import Subnetwork
from pinnrun.representation.network import Tape
from pinnrun.representation.patches import PlacedPatches
from pinnrun.representation.placed import Features, Placed, PlacedNetwork
from pinnrun.representation.placed_module import PlacedModule
from pinnrun.representation.placed_splines import PlacedSplines
from pinnrun.representation.placed_windows import PlacedWindows
from pinnrun.representation.streams import Streams, single
from pinnrun.representation.subspace import Frames

_NODE_POINTS_AT_ONCE = 4096


def lagrange(nodes: Array, times: Array, order: int = 0) -> Array:
    """The `order`th derivative of each Lagrange polynomial at each time, [times, nodes]."""
    half = (nodes[-1] - nodes[0]) / 2
    legendre, degree = np.polynomial.legendre, len(nodes) - 1
    coefficients = np.linalg.inv(legendre.legvander((nodes - nodes[0]) / half - 1, degree))
    coefficients = legendre.legder(coefficients, order, scl=1 / half)
    return legendre.legvander((times - nodes[0]) / half - 1, len(coefficients) - 1) @ coefficients


def _network(subnetwork: Subnetwork, streams: Streams, points: Array, features: Features) -> Placed:
    return (PlacedNetwork if subnetwork.module is None else PlacedModule)(subnetwork, streams, points, features)


def _spatial(streams: Streams, axis: int) -> tuple[Streams, list[int], list[int]]:
    """The streams without their time derivatives, and for each original its place there and its order in time."""
    indices = [index for ((index, _),) in streams.members]
    stripped = [single((*index[:axis], 0, *index[axis + 1 :])) for index in indices]
    spatial = Streams.covering(stripped, len(indices[0]))
    return spatial, [spatial.position(stream) for stream in stripped], [index[axis] for index in indices]


def _positions(points: Array, axis: int) -> tuple[Array, Array]:
    flat = points.copy()
    flat[:, axis] = 0
    unique, owner = np.unique(flat, axis=0, return_inverse=True)
    return unique, owner.ravel()


class StageOutputs:
    """A network of space alone with an output for each node, at points whose times are nodes."""

    def __init__(
        self, subnetwork: Subnetwork, streams: Streams, points: Array, node: Array, features: Features
    ) -> None:
        axis = features.problem.time_axis
        assert axis is not None
        unique, owner = _positions(points, axis)
        self.network = _network(subnetwork, streams, unique, features)
        self.nodes, self.positions = len(subnetwork.nodes), len(unique)
        self.owner, self.node = (torch.as_tensor(each, device=features.device) for each in (owner, node))

    def forward(self, layers: Sequence[Tensor], taped: bool) -> tuple[Tensor, Tape]:
        values, tape = self.network.forward(layers, taped)
        table = values.unflatten(0, (-1, self.nodes)).transpose(1, 2).flatten(2)
        return table[:, :, self.node * self.positions + self.owner], tape

    def backward(
        self, layers: Sequence[Tensor], tape: Tape, cotangent: Tensor, out: Tensor, frames: Frames | None
    ) -> None:
        owner, count = self.owner, self.positions
        if out.shape[1] > 1:
            # Rows of a Jacobian must stay apart, so each point gets its own copy of the hidden layers.
            tape, count = tape.at(owner), len(owner)
            owner = torch.arange(count, device=owner.device)
        table = cotangent.new_zeros(*cotangent.shape[:2], self.nodes * count)
        table.index_add_(2, self.node * count + owner, cotangent)
        spread = table.unflatten(2, (self.nodes, count)).transpose(1, 2).flatten(0, 1)
        self.network.backward(layers, tape, spread, out, frames)


class Interpolated:
    """The polynomial through the nodes, at any points. It is only ever evaluated: training is on the nodes."""

    def __init__(self, subnetwork: Subnetwork, streams: Streams, points: Array, features: Features) -> None:
        axis = features.problem.time_axis
        assert axis is not None
        self.subnetwork, self.features, self.axis = subnetwork, features, axis
        self.spatial, self.places, orders = _spatial(streams, axis)
        self.unique, self.owner = _positions(points, axis)
        by_order = {k: features.tensor(lagrange(np.array(subnetwork.nodes), points[:, axis], k)) for k in set(orders)}
        self.weights = [by_order[order] for order in orders]
        self.known: tuple[Tensor, Tensor] | None = None

    def _at_nodes(self, layers: Sequence[Tensor], positions: Array) -> Tensor:
        """[outputs, streams, positions, nodes]"""
        nodes = self.subnetwork.nodes
        if not self.subnetwork.stage_outputs:
            positions = np.repeat(positions, len(nodes), axis=0)
            positions[:, self.axis] = np.resize(nodes, len(positions))
        values, _ = _network(self.subnetwork, self.spatial, positions, self.features).forward(layers, False)
        if self.subnetwork.stage_outputs:
            return values.unflatten(0, (-1, len(nodes))).permute(0, 2, 3, 1)
        return values.unflatten(2, (-1, len(nodes)))

    def forward(self, layers: Sequence[Tensor], taped: bool) -> tuple[Tensor, Tape]:
        # The estimate asks many times at the same weights, and each point costs a pass for every node.
        flat = torch.cat([matrix.flatten() for matrix in layers])
        if self.known is None or not torch.equal(self.known[0], flat):
            pieces = 1 + len(self.unique) * len(self.subnetwork.nodes) // _NODE_POINTS_AT_ONCE
            parts = [self._at_nodes(layers, part) for part in np.array_split(self.unique, pieces) if len(part)]
            values = torch.cat(parts, dim=2)[:, :, self.owner]
            jets = [(values[:, place] * row).sum(-1) for place, row in zip(self.places, self.weights, strict=True)]
            self.known = flat, torch.stack(jets, dim=1)
        return self.known[1], Tape([], [])

    def backward(
        self, layers: Sequence[Tensor], tape: Tape, cotangent: Tensor, out: Tensor, frames: Frames | None
    ) -> None:
        raise AssertionError("A subnetwork has no columns in a Jacobian between its nodes.")


def place(subnetwork: Subnetwork, streams: Streams, points: Array, features: Features, on_nodes: bool) -> Placed:
    """The subnetwork at these points. `on_nodes` promises that their times are nodes, with no derivative in time."""
    if subnetwork.splines is not None:
        axes, indices = subnetwork.inputs.axes, [index for ((index, _),) in streams.members]
        orders = [[index[a] for a in axes] if sum(index[a] for a in axes) == sum(index) else None for index in indices]
        return PlacedSplines(subnetwork.splines, list(features.tensor(points.T[list(axes)])), orders)
    if subnetwork.windows is not None:
        return PlacedWindows(features.problem, subnetwork.windows, streams, points)
    if subnetwork.cells is not None:
        return PlacedPatches(features.problem, subnetwork.cells, streams, points, features.tensor(np.zeros(1)))
    if not subnetwork.nodes or (on_nodes and not subnetwork.stage_outputs):
        return _network(subnetwork, streams, points, features)
    if not on_nodes:
        return Interpolated(subnetwork, streams, points, features)
    nodes = np.array(subnetwork.nodes)
    nearest = np.searchsorted((nodes[1:] + nodes[:-1]) / 2, points[:, features.problem.time_axis])
    return StageOutputs(subnetwork, streams, points, nearest, features)
