"""Patches at fixed points, as one more term beside the networks."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from pinnrun.arrays import Array
from pinnrun.problem.model import Problem
from pinnrun.representation.cells import Cells
from pinnrun.representation.network import Tape
from pinnrun.representation.streams import Streams
from pinnrun.representation.subspace import Frames
from pinnrun.threads import only_torch_threaded


class PlacedPatches:
    """Their one matrix of weights is [outputs, patches * terms]. It has no columns in a network's Jacobian."""

    def __init__(self, problem: Problem, cells: Cells, streams: Streams, points: Array, like: Tensor) -> None:
        patches = cells.patch_of(problem, points)
        indices = sorted({index for stream in streams.members for index, _ in stream})
        mixing = np.array([[dict(stream).get(index, 0.0) for index in indices] for stream in streams.members])
        with only_torch_threaded():
            tables = cells.basis(problem, points, patches, indices) * cells.stretches(indices)[patches].T[:, :, None]
            self.basis = torch.from_numpy(np.tensordot(mixing, tables, 1)).to(like)
        self.patches = torch.as_tensor(patches, device=like.device)

    def forward(self, layers: Sequence[Tensor], taped: bool) -> tuple[Tensor, Tape]:
        coefficients = layers[0].view(len(layers[0]), -1, self.basis.shape[2])[:, self.patches]
        return (coefficients[:, None] * self.basis).sum(3), Tape([], [])

    def backward(
        self, layers: Sequence[Tensor], tape: Tape, cotangent: Tensor, out: Tensor, frames: Frames | None
    ) -> None:
        raise TypeError("patches are solved for by pinnrun.patches, and are not trained")
