"""The linear solves of Newton's method in a window. Each takes rows [stages, size] to a change of the stages."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from pinnrun.arrays import Array
from pinnrun.cancellation import cancellation_point
from pinnrun.stepping.tableau import Tableau

Solve = Callable[[Array], Array]
# Dense for an ODE.
Matrix: TypeAlias = Array | sparse.csr_array


def factored(jacobian: Sequence[Matrix], tableau: Tableau, length: float, symmetric: bool) -> Solve:
    """With one Jacobian for all stages, they part into a system for each of the tableau's shifts."""
    shifts = [(each if each.imag else each.real) / length for each in tableau.shifts]
    solves = [_factor(sum(s**order * each for order, each in enumerate(jacobian)), symmetric) for s in shifts]

    def solve(rows: Array) -> Array:
        pieces = zip(solves, tableau.forth @ rows, tableau.shifts, strict=True)
        return (tableau.back @ np.array([own(each if shift.imag else each.real) for own, each, shift in pieces])).real

    return solve


def coupled(jacobians: Sequence[Sequence[Matrix]] | Array, tableau: Tableau, length: float) -> Solve:
    """With each stage's own Jacobian, for where they differ much: at a switch, or far from the solution."""
    powers = [np.linalg.matrix_power(tableau.rates / length, order) for order in range(len(jacobians[0]))]
    if isinstance(jacobians, np.ndarray):
        solve = _factor(np.einsum("korc,okl->krlc", jacobians, powers).reshape(len(jacobians) * jacobians.shape[2], -1))
    else:
        same, by_order = sparse.eye_array(jacobians[0][0].shape[1]), zip(powers, *jacobians, strict=True)
        solve = _factor(sum(sparse.block_diag(own, "csr") @ sparse.kron(power, same) for power, *own in by_order))
    return lambda rows: solve(rows.ravel()).reshape(rows.shape)


def _factor(matrix: Matrix, symmetric: bool = False) -> Solve:
    """Rows are scaled to one size, since their units differ. Raises LinAlgError."""
    cancellation_point()
    sizes = np.asarray(abs(matrix).sum(axis=1)).ravel()
    if not (np.isfinite(sizes).all() and sizes.all()):
        raise np.linalg.LinAlgError
    if isinstance(matrix, np.ndarray):
        return (np.linalg.inv(matrix / sizes[:, None]) / sizes).__matmul__
    options = {"permc_spec": "MMD_AT_PLUS_A", "diag_pivot_thresh": 0.0, "options": {"SymmetricMode": True}}
    try:
        factor = splu((sparse.diags_array(1 / sizes) @ matrix).tocsc(), **(options if symmetric else {}))
    except RuntimeError:
        raise np.linalg.LinAlgError from None
    return lambda rows: factor.solve(rows / sizes)
