"""Causal weights: slice i of time counts by w_i = exp(-epsilon * sum of L_k over the slices k before it)."""

from dataclasses import dataclass

import numpy as np
from torch import Tensor

from pinnrun.arrays import Array
from pinnrun.residuals.system import System

# The front has passed a slice whose weight is above this.
_PASSED = 0.5
# Annealing multiplies epsilon by ten whenever the smallest weight passes this, up to _MOST_RAISES times.
_SETTLED = 0.99
_MOST_RAISES = 3


@dataclass
class Causal:
    """`urgency` scales each line's rows into the residual whose mean square is L, and is zero for conditions."""

    epsilon: float
    anneal: bool
    edges: Array
    axis: int
    urgency: Array
    averaged: bool
    weights: Array
    raises: int = 0

    @property
    def arrived(self) -> bool:
        return bool(self.weights[-1] > _PASSED)

    @property
    def stalled(self) -> bool:
        """Whether the last slice counts for next to nothing."""
        return bool(self.weights[-1] < 0.01)

    @property
    def front(self) -> float:
        """The time up to which the slices count."""
        return float(self.edges[np.count_nonzero(self.weights > _PASSED)])

    @property
    def centres(self) -> Array:
        return (self.edges[1:] + self.edges[:-1]) / 2

    def renew(self, system: System, plain: Tensor) -> None:
        slices, count = self._slices(system), len(self.weights)
        urgency = self.urgency[system.lines]
        sums = np.bincount(slices, (urgency * plain.double().cpu().numpy()) ** 2, count)
        if self.averaged:
            losses = sums * count
        else:
            losses = sums * np.count_nonzero(self.urgency) / np.maximum(np.bincount(slices, urgency > 0, count), 1)
        self.weights = np.exp(-self.epsilon * 10**self.raises * (np.cumsum(losses) - losses))
        if self.anneal and self.weights[-1] > _SETTLED and self.raises < _MOST_RAISES:
            self.raises += 1

    def row_weights(self, system: System) -> Array:
        # A weight that underflows would fill the Jacobian with subnormal numbers, which are very slow.
        return np.where(self.urgency[system.lines] > 0, np.maximum(self.weights, 1e-24)[self._slices(system)], 1.0)

    def _slices(self, system: System) -> Array:
        return np.searchsorted(self.edges[1:-1], system.points[:, self.axis], side="right")
