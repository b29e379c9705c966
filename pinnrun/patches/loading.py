"""Continuation in the load, for a problem that is too nonlinear for Newton's method from where it starts.

The load is whatever the background leaves of each residual: a lid's speed, a source, a hot wall. With none of it the
background is the solution, and each larger share is solved from the last.
"""

from dataclasses import replace

import numpy as np

from pinnrun.patches.discrete import Discrete, Unknowns
from pinnrun.patches.newton import Solved, newton

# A stage need only come near enough for the next to start from it, and one that is slow to do so was too long.
_ROUGHLY, _MOST_FACTORS = 3e-3, 6
# A stage that fails is shortened by the first factor, and the one after a success is lengthened by the second.
_SHORTER, _LONGER = 3.0, 2.0
# A mesh has gone as far as it can when a stage fails that adds only this share, or after so many stages.
_LEAST_STAGE, _MOST_STAGES = 0.1, 12


def loaded(discrete: Discrete, start: Unknowns, load: float, accuracy: float) -> Solved | None:
    """From a `start` that is near the solution at that share of the `load`, as far as this mesh allows.

    The result has converged only at the whole load. It is None if no stage did.
    """
    rest = Unknowns(np.zeros_like(start.coefficients), start.raw)
    found, stage, unknowns = None, load or 1 / _SHORTER, start if load else rest
    for _ in range(_MOST_STAGES):
        share = min(1.0, load + stage)
        rough = max(accuracy, _ROUGHLY * share)
        solved = newton(discrete.at_load(rest, share), unknowns, rough, _MOST_FACTORS)
        if solved.converged and share == 1:
            solved = newton(discrete, solved.unknowns, accuracy)
            return solved if solved.converged else found
        if solved.converged:
            found, unknowns, load, stage = replace(solved, converged=False), solved.unknowns, share, _LONGER * stage
        elif (stage := (share - load) / _SHORTER) < _LEAST_STAGE / _SHORTER * load:
            break
    return found
