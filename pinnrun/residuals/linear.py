"""The residual linearised about some weights, and damped least-squares steps on it."""

from collections.abc import Iterable

import torch
from torch import Tensor

from pinnrun.residuals.system import System

# A Jacobian with more entries is computed again when needed, so that memory does not grow with the points.
_KEPT_ENTRIES = 20_000_000
_BAND = 128


def add_gram(gram: Tensor, piece: Tensor) -> None:
    """Add piece @ piece.T to the lower block triangle, which is all that Cholesky's method reads."""
    for start in range(0, len(piece), _BAND):
        end = start + _BAND
        gram[start:end, :end].addmm_(piece[start:end], piece[:end].T)


class Linearised:
    """Holds the smaller of JᵀJ and JJᵀ, unless `by_columns` asks for the first."""

    def __init__(self, system: System, vector: Tensor, by_columns: bool = False) -> None:
        self.system, self.vector = system, vector
        columns = system.model.columns
        self.by_rows = len(system) < columns and not by_columns
        self.kept: list[Tensor] | None = None
        if self.by_rows:
            self.kept = [torch.cat(list(system.jacobians(vector)), dim=1)]
            self.gram = vector.new_zeros(len(system), len(system))
            add_gram(self.gram, self.kept[0].T)
            return
        self.gram = vector.new_zeros(columns, columns)
        kept, keeping = [], len(system) * columns <= _KEPT_ENTRIES
        for piece in system.jacobians(vector):
            add_gram(self.gram, piece)
            if keeping:
                kept.append(piece)
        self.kept = kept if keeping else None

    def _pieces(self) -> Iterable[Tensor]:
        return self.system.jacobians(self.vector) if self.kept is None else self.kept

    def push(self, direction: Tensor) -> Tensor:
        """J @ direction"""
        return torch.cat([piece.T @ direction for piece in self._pieces()])

    def pull(self, rows: Tensor) -> Tensor:
        """Jᵀ @ rows"""
        if self.kept is None:
            return self.system.gradient(self.vector, rows * self.system.emphasis)[1]
        parts = rows.split([piece.shape[1] for piece in self.kept])
        return torch.stack([piece @ part for piece, part in zip(self.kept, parts, strict=True)]).sum(0)

    def factor(self, damping: Tensor | float) -> Tensor | None:
        """The Cholesky factor of the damped matrix, or None where rounding leaves it indefinite."""
        diagonal = self.gram.diagonal()
        undamped = diagonal.clone()
        diagonal += damping
        factor, failed = torch.linalg.cholesky_ex(self.gram)
        diagonal.copy_(undamped)
        return None if failed else factor

    def step(self, factor: Tensor, rows: Tensor) -> Tensor:
        """The step that minimises |rows + J step|² + damping |step|²."""
        return -self.pull(solve(factor, rows)) if self.by_rows else -solve(factor, self.pull(rows))


def solve(factor: Tensor, right: Tensor) -> Tensor:
    # Two triangular solves do not copy the factor, as cholesky_solve does.
    half = torch.linalg.solve_triangular(factor, right.view(len(right), -1), upper=False)
    return torch.linalg.solve_triangular(factor.T, half, upper=True).view(right.shape)
