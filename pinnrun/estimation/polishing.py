"""A correction's least squares, solved to the digits that its Jacobian holds.

JᵀJ loses the singular values below 1e-7 of the largest. J itself has them, and once it is divided by the first factor
they are within reach of a second product, as in the method of Cholesky QR taken twice.
"""

from collections.abc import Callable, Iterable

import torch
from torch import Tensor

from pinnrun.residuals.dense import add_gram, substituted
from pinnrun.residuals.linear import damped_factor, solve
from pinnrun.residuals.system import System

# With the first damping, this resolves singular values down to 1e-12 of the largest.
_DAMPING = 1e-10


class Polisher:
    """`vector` has the weights about which the problem is linear, and `moved` gives those after a step."""

    def __init__(self, factor: Tensor, vector: Tensor, moved: Callable[[Tensor], Tensor]) -> None:
        self._first, self._vector, self._moved = factor, vector, moved
        self._gram = factor.new_zeros(factor.shape)
        self._second: Tensor | None = None
        self._systems: list[System] = []

    def take_in(self, system: System, pieces: Iterable[Tensor] | None = None) -> None:
        """More rows, with their Jacobian if it is at hand."""
        for piece in pieces or system.jacobians(self._vector):
            add_gram(self._gram, substituted(self._first, piece))
        self._systems.append(system)
        self._second = damped_factor(self._gram, _DAMPING)

    def solve(self, gradient: Tensor) -> Tensor:
        return solve(self._first, gradient, self._second)

    def improved(self, step: Tensor, chords: int) -> Tensor:
        """By so many steps on all the rows, while they lower the residual."""
        rows = self._rows(step)
        for _ in range(chords):
            pairs = zip(self._systems, rows, strict=True)
            gradients = [system.gradient(self._vector, own * system.row_weights)[1] for system, own in pairs]
            further = step - self.solve(torch.stack(gradients).sum(0))
            if not torch.cat(then := self._rows(further)).norm() < torch.cat(rows).norm():
                break
            step, rows = further, then
        return step

    def _rows(self, step: Tensor) -> list[Tensor]:
        return [each.residual(self._moved(step)) for each in self._systems]
