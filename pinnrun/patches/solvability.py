"""Whether a problem on patches has just one solution: a field may be free, or the loads may be out of balance."""

import numpy as np

from pinnrun.arrays import Array
from pinnrun.patches.discrete import Discrete, Unknowns
from pinnrun.patches.newton import Solved
from pinnrun.representation.legendre import polynomials
from pinnrun.threads import only_torch_threaded

# A field is free if this share of a smooth change is left after all has been taken back that the rows see.
_FREE = 0.02
# What is merely soft, such as a slender beam, is taken back a little more by each solve.
_MOST_SOLVES = 8
# A source that no field can answer leaves this share of its squared rows in the low moments, and is above rounding.
_IN_LOW_MOMENTS, _UNANSWERED = 0.9, 1e-5
# Where the loads balance, the low moments hold far less than this share of the rows.
_TELLING = 0.01


def free_field(solved: Solved) -> str:
    """Its name, or none. The constant of a field that is declared `up_to` one does not count."""
    linear, discrete = solved.linear, solved.linear.discrete
    interior, owners = discrete.mesh.interior, [field for field in discrete.problem.fields for _ in field.components]
    if discrete.problem.time is not None and any(field.up_to_constant for field in owners):
        return ""
    change = discrete.fit(_smooth(discrete, 3, len(owners)) * discrete.background.scales) / linear.sizes[:, :, None]
    step = np.concatenate([np.zeros(linear.jacobian.border.shape[1]), change.ravel()])
    weights, last = interior.weights / interior.weights.sum(), np.inf
    for _ in range(_MOST_SOLVES):
        with only_torch_threaded():
            step -= linear.jacobian.solve(linear.jacobian.jvp(step))
        left = linear.moved(Unknowns(0 * change, linear.unknowns.raw), step).coefficients
        values = discrete.sampled(left) / discrete.background.scales
        sizes = np.sqrt(weights @ (values - (weights @ values) * [field.up_to_constant for field in owners]) ** 2)
        if not _FREE < sizes.max() < 0.99 * last:
            break
        last = sizes.max()
    return owners[int(sizes.argmax())].name if sizes.max() > _FREE else ""


def imbalance(solved: Solved) -> float:
    """The smooth source that it would take to balance the loads, as a share of the size of an equation's terms.

    Least squares hides an imbalance as a small residual in every patch, or as a sink in the smallest.
    """
    linear, discrete = solved.linear, solved.linear.discrete
    rows, sizes, found = linear.rows_at(solved.unknowns), linear.local.over_the_box(), 0.0
    if np.linalg.norm(rows[linear.low]) < _TELLING * np.linalg.norm(rows):
        return found
    shapes = _smooth(discrete, 1, len(sizes)).T
    for source in np.eye(len(sizes))[:, :, None] * shapes * sizes[:, None]:
        whole = left = linear.projected([source])
        with only_torch_threaded():
            for _ in range(2):
                left = left - linear.jacobian.jvp(linear.jacobian.solve(left))
        if left[linear.low] @ left[linear.low] > max(_IN_LOW_MOMENTS * left @ left, _UNANSWERED**2 * whole @ whole):
            found = max(found, abs(rows @ left) / (left @ left))
    return found


def _smooth(discrete: Discrete, degree: int, count: int) -> Array:
    """So many polynomials [points, count] of about size 1 on the interior's points, with no symmetry."""
    low, high = discrete.cells.tree.low[0], discrete.cells.tree.high[0]
    table = polynomials((2 * discrete.mesh.interior.points - low - high) / (high - low), degree, [(0,) * len(low)])[0]
    return table @ np.random.default_rng(0).uniform(0.5, 1, (table.shape[1], count)) / table.shape[1] ** 0.5
