"""The windows that a march has finished, in one array that grows."""

import numpy as np
import torch

from pinnrun.arrays import Array
from pinnrun.loss.windows import time_range
from pinnrun.problem.model import Problem
from pinnrun.representation import fields
from pinnrun.representation.approximation import Approximation
from pinnrun.representation.knots import Basis
from pinnrun.representation.model import Model, Subnetwork
from pinnrun.representation.stepped import Windows


class Record:
    def __init__(self, problem: Problem, terms: int, stored: Approximation | None = None) -> None:
        empty = Windows(np.array(time_range(problem)[:1]), terms, np.zeros(0, int), ())
        windows = empty if stored is None or stored.windows is None else stored.windows
        self._coefficients = np.zeros(0) if stored is None else stored.vector.numpy()
        self._names, self._terms, self._whole = fields.output_names(problem)[0], terms, stored
        self.edges, self._used, self._bases = windows.edges.tolist(), windows.used.tolist(), list(windows.bases)
        self._starts = windows.starts.tolist()

    def __len__(self) -> int:
        return len(self._used)

    @property
    def size(self) -> int:
        return int(self._starts[-1])

    @property
    def last_length(self) -> float:
        return float(self.edges[-1] - self.edges[-2])

    def add(self, end: float, basis: Basis, modes: Array) -> None:
        if self.size + modes.size > len(self._coefficients):
            # Pages that are never written take no memory.
            larger = np.empty(2 * (self.size + modes.size))
            larger[: self.size] = self._coefficients[: self.size]
            self._coefficients = larger
        self._coefficients[self.size : self.size + modes.size] = modes.ravel()
        if not self._bases or self._bases[-1].size != basis.size:
            self._bases.append(basis)
        self.edges.append(end)
        self._used.append(len(self._bases) - 1)
        self._starts.append(self.size + modes.size)
        self._whole = None

    def window(self, index: int) -> tuple[Basis, Array]:
        """Its basis, and its coefficients [terms, size]."""
        own = self._coefficients[self._starts[index] : self._starts[index + 1]]
        return self._bases[self._used[index]], own.reshape(self._terms, -1)

    def whole(self) -> Approximation:
        """The same object until a window is added. Later windows never change it."""
        if self._whole is None:
            windows = Windows(np.array(self.edges), self._terms, np.array(self._used, int), tuple(self._bases))
            offsets, scales = dict.fromkeys(self._names, 0.0), dict.fromkeys(self._names, 1.0)
            model = Model((Subnetwork.of_windows(windows),), (), (), offsets, scales)
            self._whole = Approximation(model, torch.from_numpy(self._coefficients[: self.size]))
        return self._whole
