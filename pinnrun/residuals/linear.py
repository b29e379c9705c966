"""The residual linearised about some weights, and damped least-squares steps on it."""

from collections.abc import Iterable

import torch
from torch import Tensor

from pinnrun.representation.subspace import Subspace
from pinnrun.residuals.dense import add_gram, cholesky
from pinnrun.residuals.system import System

# A Jacobian with more entries is computed again when needed, so that memory does not grow with the points.
_KEPT_ENTRIES = 20_000_000
_LEAST_DAMPING = 1e-14


class Linearised:
    """Holds the smaller of JᵀJ and JJᵀ, unless `by_columns` asks for the first.

    A `rough` product is formed in float32, in half the time. Its rounding is harmless under enough damping.
    If J is too large to keep, Jᵀ @ `rows` is formed in the same pass.
    """

    def __init__(
        self,
        system: System,
        vector: Tensor,
        by_columns: bool = False,
        rough: bool = False,
        subspace: Subspace | None = None,
        most_kept: int = _KEPT_ENTRIES,
        rows: Tensor | None = None,
    ) -> None:
        self.system, self.vector, self.subspace = system, vector, subspace
        columns = (subspace or system.model).column_edges[-1]
        self.by_rows = len(system) < columns and not by_columns
        self.kept: list[Tensor] | None = None
        self._rows, self._gradient = rows, vector.new_zeros(columns)
        size = len(system) if self.by_rows else columns
        gram = vector.new_zeros(size, size, dtype=torch.float32 if rough else None)
        if self.by_rows:
            self.kept = [torch.cat(list(self._pieces()), dim=1)]
            add_gram(gram, self.kept[0].T)
        else:
            kept, keeping, start = [], len(system) * columns <= most_kept, 0
            for piece in self._pieces():
                add_gram(gram, piece)
                if keeping:
                    kept.append(piece)
                elif rows is not None:
                    self._gradient.addmv_(piece, rows[start : start + piece.shape[1]])
                    start += piece.shape[1]
            self.kept = kept if keeping else None
        self.gram = gram.to(vector.dtype)

    def _pieces(self) -> Iterable[Tensor]:
        return self.system.jacobians(self.vector, self.subspace) if self.kept is None else self.kept

    def jvp(self, direction: Tensor) -> Tensor:
        """J @ direction"""
        return torch.cat([piece.T @ direction for piece in self._pieces()])

    def vjp(self, rows: Tensor) -> Tensor:
        """Jᵀ @ rows"""
        if self.kept is None and rows is self._rows:
            return self._gradient
        if self.kept is None and self.subspace is None:
            return self.system.gradient(self.vector, rows * self.system.row_weights)[1]
        parts, start = [], 0
        for piece in self._pieces():
            parts.append(piece @ rows[start : start + piece.shape[1]])
            start += piece.shape[1]
        return torch.stack(parts).sum(0)

    def moved(self, step: Tensor) -> Tensor:
        """The weights after a step in the Jacobian's columns."""
        return self.vector + (step if self.subspace is None else self.subspace.expand(step))

    def factor(self, damping: Tensor | float) -> Tensor | None:
        """The Cholesky factor of the damped matrix, or None where rounding leaves it indefinite."""
        return damped_factor(self.gram, damping)

    def step(self, factor: Tensor, rows: Tensor) -> Tensor:
        """The step that minimises |rows + J step|² + damping |step|²."""
        return -self.vjp(solve(factor, rows)) if self.by_rows else -solve(factor, self.vjp(rows))


def barely_damped(gram: Tensor) -> Tensor | None:
    """The Cholesky factor under the least damping that rounding allows, if there is one."""
    diagonal = gram.diagonal()
    sizes = diagonal.clamp(min=float(diagonal[diagonal > 0].median())) if (diagonal > 0).any() else diagonal + 1
    factors = (damped_factor(gram, damping * sizes) for damping in (_LEAST_DAMPING * 10.0**power for power in range(6)))
    return next((each for each in factors if each is not None), None)


def damped_factor(gram: Tensor, damping: Tensor | float) -> Tensor | None:
    diagonal = gram.diagonal()
    undamped = diagonal.clone()
    diagonal += damping
    factor = cholesky(gram)
    diagonal.copy_(undamped)
    return factor


def solve(factor: Tensor, right: Tensor, second: Tensor | None = None) -> Tensor:
    """With a `second` factor, the matrix is that of the product of the two."""
    factors, found = [factor] if second is None else [factor, second], right[:, None] if right.dim() == 1 else right
    # Triangular solves do not copy the factor, as cholesky_solve does.
    for each in factors:
        found = torch.linalg.solve_triangular(each, found, upper=False)
    for each in reversed(factors):
        found = torch.linalg.solve_triangular(each.T, found, upper=True)
    return found.view(right.shape)
