"""A stepped answer at fixed points, where a network would stand."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from pinnrun.arrays import Array
from pinnrun.problem.model import Problem
from pinnrun.representation.network import Tape
from pinnrun.representation.stepped import Windows
from pinnrun.representation.streams import Streams
from pinnrun.representation.subspace import Frames


class PlacedWindows:
    def __init__(self, problem: Problem, windows: Windows, streams: Streams, points: Array) -> None:
        assert problem.time_axis is not None
        indices = sorted({index for stream in streams.members for index, _ in stream})
        self._mixing = np.array([[dict(stream).get(index, 0.0) for index in indices] for stream in streams.members])
        self._indices = [(each[problem.time_axis], tuple(each[a] for a in problem.space_axes)) for each in indices]
        self._windows, self._times, self._positions = windows, problem.times(points), points[:, problem.space_axes]

    def forward(self, layers: Sequence[Tensor], taped: bool) -> tuple[Tensor, Tape]:
        table = self._windows.at(layers[0][0].cpu().numpy(), self._times, self._positions, self._indices)
        return torch.from_numpy(np.einsum("si,cip->csp", self._mixing, table)).to(layers[0]), Tape([], [])

    def backward(
        self, layers: Sequence[Tensor], tape: Tape, cotangent: Tensor, out: Tensor, frames: Frames | None
    ) -> None:
        raise TypeError("stepped answers are solved for by pinnrun.stepping, and are not trained")
