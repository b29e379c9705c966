"""The residual linearised about some weights, and damped least-squares steps on it."""

from collections.abc import Iterable

import torch
from torch import Tensor

from pinnrun.cancellation import cancellation_point
from pinnrun.representation.subspace import Subspace
from pinnrun.residuals.system import System

# A Jacobian with more entries is computed again when needed, so that memory does not grow with the points.
_KEPT_ENTRIES = 20_000_000
# Conjugate gradients end once so many iterations have not lowered the residual by this factor.
_PATIENCE, _GAIN = 6, 1.03
_MOST_ITERATIONS = 60
_LEAST_DAMPING = 1e-14


def add_gram(gram: Tensor, piece: Tensor) -> None:
    """Add piece @ piece.T to the lower block triangle, which is all that Cholesky's method reads."""
    # Narrow bands waste less above the diagonal, and wide ones multiply faster.
    band = 32 * min(max(len(piece) // 256, 2), 8)
    piece = piece.to(gram.dtype)
    for start in range(0, len(piece), band):
        cancellation_point()
        end = start + band
        gram[start:end, :end].addmm_(piece[start:end], piece[:end].T)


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
        return _factor(self.gram, damping)

    def step(self, factor: Tensor, rows: Tensor) -> Tensor:
        """The step that minimises |rows + J step|² + damping |step|²."""
        return -self.vjp(solve(factor, rows)) if self.by_rows else -solve(factor, self.vjp(rows))

    def undamped(self, factor: Tensor, rows: Tensor, enough: float) -> Tensor:
        """Toward the step that minimises |rows + J step|², by conjugate gradients with the damped factor as a guide.

        JᵀJ loses the singular values below 1e-7 of the largest. Products with J itself reach far smaller ones.
        It ends early at a residual that is small `enough`.
        """
        step = direction = torch.zeros_like(self.gram[0])
        before, sizes = step.new_ones(()), []
        for _ in range(_MOST_ITERATIONS):
            cancellation_point()
            slope = self.vjp(rows)
            guided = solve(factor, slope)
            steepness = slope @ guided
            direction = steepness / before * direction - guided
            change = self.jvp(direction)
            length = -(rows @ change) / (change @ change)
            if not length > 0:
                break
            step, rows, before = step + length * direction, rows + length * change, steepness
            sizes.append(float(rows.norm()))
            if sizes[-1] < enough or (len(sizes) > _PATIENCE and sizes[-1 - _PATIENCE] < _GAIN * sizes[-1]):
                break
        return step


def barely_damped(gram: Tensor) -> Tensor | None:
    """The Cholesky factor under the least damping that rounding allows, if there is one."""
    diagonal = gram.diagonal()
    sizes = diagonal.clamp(min=float(diagonal[diagonal > 0].median())) if (diagonal > 0).any() else diagonal + 1
    factors = (_factor(gram, damping * sizes) for damping in (_LEAST_DAMPING * 10.0**power for power in range(6)))
    return next((each for each in factors if each is not None), None)


def _factor(gram: Tensor, damping: Tensor | float) -> Tensor | None:
    cancellation_point()
    diagonal = gram.diagonal()
    undamped = diagonal.clone()
    diagonal += damping
    factor, failed = torch.linalg.cholesky_ex(gram)
    diagonal.copy_(undamped)
    return None if failed else factor


def solve(factor: Tensor, right: Tensor) -> Tensor:
    # Two triangular solves do not copy the factor, as cholesky_solve does.
    half = torch.linalg.solve_triangular(factor, right[:, None] if right.dim() == 1 else right, upper=False)
    return torch.linalg.solve_triangular(factor.T, half, upper=True).view(right.shape)
