"""The linearised fit, made again with other weights."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack, solve_triangular

from pinnrun.arrays import Array
from pinnrun.calibration.readings import Fit


@dataclass(frozen=True, eq=False)
class Refit:
    """`basis` [n, rank] is the design by independent unknowns of unit variance, and `variance` [n] that of the model.
    `left` [n] is a reading's share of the degrees of freedom that remain."""

    misfits: Array
    weights: Array
    basis: Array
    variance: Array
    left: Array

    @classmethod
    def of(cls, fit: Fit, weights: Array) -> "Refit":
        basis = _unit_basis(fit.design, weights, fit.penalty)
        misfits = fit.misfits - basis @ (basis.T @ ((weights - fit.weights) * fit.misfits))
        variance = np.einsum("ij,ij->i", basis, basis)
        left = np.where(weights > 0, 1 - weights * variance, 0).clip(min=0)
        return cls(misfits, weights, basis, variance, left * max(0, 1 - fit.spent / max(left.sum(), 1e-9)))

    def absorbed(self, rows: Array) -> Array:
        """Q [n, rank], zero but at these readings, of whose weighted errors the fit takes Q Qᵀ."""
        roots = np.zeros(len(self.weights))
        roots[rows] = np.sqrt(self.weights[rows])
        return self.basis * roots[:, None]


def _unit_basis(design: Array, weights: Array, penalty: Array) -> Array:
    weighted = design * np.sqrt(weights[:, None])
    precision = weighted.T @ weighted + penalty
    sizes = np.sqrt(np.diag(precision).clip(min=0))
    if not sizes.any():
        return design[:, :0]
    sizes[sizes == 0] = 1
    # Pivoting leaves out the directions that nothing determines. Above the tolerance, a pivot is not mere rounding.
    factor, pivots, rank, _ = lapack.dpstrf(precision / np.outer(sizes, sizes), tol=1e-13)
    kept = pivots[:rank] - 1
    return solve_triangular(factor[:rank, :rank], (design[:, kept] / sizes[kept]).T, trans="T").T
