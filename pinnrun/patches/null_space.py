"""Whether a field can change without changing any row."""

import numpy as np

from pinnrun.patches.discrete import Unknowns
from pinnrun.patches.newton import Solved
from pinnrun.patches.solver import one_thread
from pinnrun.representation.legendre import polynomials

# A field is free if this share of a smooth change is left after all has been taken back that the rows see.
_FREE = 0.02
_DEGREE = 3


def free_field(solved: Solved) -> str:
    """Its name, or none. The constant of a field that is declared `up_to` one does not count."""
    linear, discrete = solved.linear, solved.linear.discrete
    problem, interior, tree = discrete.problem, discrete.mesh.interior, discrete.cells.tree
    owners = [field for field in problem.fields for _ in field.components]
    if problem.time is not None and any(field.up_to_constant for field in owners):
        return ""
    local = (2 * interior.points - tree.low[0] - tree.high[0]) / (tree.high[0] - tree.low[0])
    smooth = polynomials(local, _DEGREE, [(0,) * local.shape[1]])[0]
    amounts = np.random.default_rng(0).uniform(0.5, 1, (smooth.shape[1], len(owners))) / smooth.shape[1] ** 0.5
    change = discrete.fit(smooth @ amounts * discrete.background.scales) / linear.sizes[:, :, None]
    step = np.concatenate([np.zeros(linear.jacobian.border.shape[1]), change.ravel()])
    with one_thread():
        for _ in range(2):
            step -= linear.jacobian.solve(linear.jacobian.jvp(step))
    left = linear.moved(Unknowns(0 * change, linear.unknowns.raw), step).coefficients
    values, weights = discrete.sampled(left) / discrete.background.scales, interior.weights / interior.weights.sum()
    values -= (weights @ values) * [field.up_to_constant for field in owners]
    sizes = np.sqrt(weights @ values**2)
    return owners[int(sizes.argmax())].name if sizes.max() > _FREE else ""
