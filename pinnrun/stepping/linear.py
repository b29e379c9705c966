"""The linear solves of Newton's method in a window. Each takes rows [stages, size] to a change of the stages."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from pinnrun.arrays import Array
from pinnrun.cancellation import cancellation_point
from pinnrun.stepping.tableau import Tableau

Solve = Callable[[Array], Array]
# Up to this size, an inverse costs less than the set-up of a sparse factor.
_MOST_DENSE = 100


def factored(jacobian: Sequence[sparse.csr_array], tableau: Tableau, length: float, symmetric: bool) -> Solve:
    """With one Jacobian for all stages, they part into a system for each of the tableau's shifts."""
    matrices = [each.toarray() for each in jacobian] if jacobian[0].shape[0] <= _MOST_DENSE else jacobian
    shifts = [(each if each.imag else each.real) / length for each in tableau.shifts]
    solves = [_factor(sum(s**order * each for order, each in enumerate(matrices)), symmetric) for s in shifts]

    def solve(rows: Array) -> Array:
        pieces = zip(solves, tableau.forth @ rows, tableau.shifts, strict=True)
        return (tableau.back @ np.array([own(each if shift.imag else each.real) for own, each, shift in pieces])).real

    return solve


def coupled(jacobians: Sequence[Sequence[sparse.csr_array]], tableau: Tableau, length: float) -> Solve:
    """With each stage's own Jacobian, for where they differ much: at a switch, or far from the solution."""
    same = sparse.eye_array(jacobians[0][0].shape[1])
    matrix = sum(
        sparse.block_diag(own) @ sparse.kron(np.linalg.matrix_power(tableau.rates / length, order), same)
        for order, own in enumerate(zip(*jacobians, strict=True))
    )
    solve = _factor(sparse.csr_array(matrix), False)
    return lambda rows: solve(rows.ravel()).reshape(rows.shape)


def _factor(matrix: Array | sparse.csr_array, symmetric: bool) -> Solve:
    """Rows are scaled to one size, since their units differ. Raises LinAlgError."""
    cancellation_point()
    sizes = np.asarray(abs(matrix).sum(axis=1))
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
