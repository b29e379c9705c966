"""Continuation in the load, for a problem that is too nonlinear for Newton's method from where it starts.

The load is whatever fields at rest leave of each residual: a lid's speed, a source, a hot wall. With none of it they
are the solution, and each larger share is solved from the last.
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
_LEAST_STAGE, _MOST_STAGES = 0.05, 12
# An offset of up to so many of a field's scales is no level of its own, as room temperature in kelvins is.
_NEAR_ZERO = 2.0


def loaded(discrete: Discrete, start: Unknowns, load: float, accuracy: float) -> Solved | None:
    """From a `start` that is near the solution at that share of the `load`, as far as this mesh allows.

    The result has converged only at the whole load. It is None if no stage did.
    """
    found, unknowns = None, (rest := _rest(discrete, start))
    # What a coarser mesh bore may be too far from this mesh's solution to start from.
    if load and (solved := newton(discrete.at_load(rest, load), start, max(accuracy, _ROUGHLY * load))).converged:
        found, unknowns = replace(solved, converged=False), solved.unknowns
    load, stage = (load, load) if found else (0.0, 1 / _SHORTER)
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


def _rest(discrete: Discrete, start: Unknowns) -> Unknowns:
    """Each field is at zero, unless that is far from its values. A lid's mean speed would blow through the walls."""
    background, coefficients = discrete.background, np.zeros_like(start.coefficients)
    offsets = np.array([background.model.offsets[name] for name in background.names])
    coefficients[:, :, 0] = np.where(np.abs(offsets) <= _NEAR_ZERO * background.scales, -offsets, 0)
    return Unknowns(coefficients, start.raw)
