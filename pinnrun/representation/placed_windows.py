"""A stepped answer at fixed points, where a network would stand."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from pinnrun.arrays import Array
from pinnrun.problem import numeric
from pinnrun.problem.calculus import differentiate
from pinnrun.problem.initial import initial_state, orders_in_time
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
        self._problem = problem
        self._windows, self._times, self._positions = windows, problem.times(points), points[:, problem.space_axes]

    def forward(self, layers: Sequence[Tensor], taped: bool) -> tuple[Tensor, Tape]:
        table = self._windows.at(layers[0][0].cpu().numpy(), self._times, self._positions, self._indices)
        if (first := np.flatnonzero(self._times == self._windows.edges[0])).size:
            self._state_initial(table, first)
        return torch.from_numpy(np.einsum("si,cip->csp", self._mixing, table)).to(layers[0]), Tape([], [])

    def _state_initial(self, table: Array, first: Array) -> None:
        """At the start itself the fields are as stated. The first window may already have left that, beside a face."""
        problem, orders = self._problem, orders_in_time(self._problem)
        points = problem.join(self._positions[first], self._times[first])
        for (component, order), stated in initial_state(problem).items():
            for place, (own, index) in enumerate(self._indices):
                if own == order < orders[component]:
                    along = [x for x, count in zip(problem.space.symbols, index, strict=True) for _ in range(count)]
                    values = numeric.evaluate(problem, differentiate(stated, *along), points)
                    table[component, place, first[np.isfinite(values)]] = values[np.isfinite(values)]

    def backward(
        self, layers: Sequence[Tensor], tape: Tape, cotangent: Tensor, out: Tensor, frames: Frames | None
    ) -> None:
        raise TypeError("stepped answers are solved for by pinnrun.stepping, and are not trained")
