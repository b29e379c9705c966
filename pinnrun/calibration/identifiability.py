"""Which unknowns can change, alone or together, without changing any residual."""

from collections.abc import Sequence

import numpy as np

from pinnrun.arrays import Array
from pinnrun.representation.smoothness import correlation
from pinnrun.representation.splines import Splines

# A change of order one that moves the scaled residual by less than the inverse of this is free.
FREE = 3e5
# Unknowns cannot be told apart past this correlation, if a change of order one moves it by less than the inverse of
# the second. A function has many ways to follow the others, so that holds for it alone too.
_ALIKE, _LOOSE = 0.99999, 1e3
# A function is let vary by so many scales, over this share of each argument's range.
_WIDE, _SHORT = 3.0, 0.15
# What it can stand in for gets at least this many times less certain by that.
_UNDONE = 300.0


def free_among(names: Sequence[str], covariance: Array, functions: Sequence[str] = ()) -> list[str]:
    """The `covariance` is that of changes in the named unknowns, in scales, under a unit of scaled residual."""
    spread = np.sqrt(np.diag(covariance))
    sizes, directions = np.linalg.eigh(covariance / np.outer(spread, spread))
    tied = np.abs(directions[:, sizes < 1 - _ALIKE]).max(axis=1, initial=0) > 0.1
    limits = np.where(tied, _LOOSE, np.where(np.isin(names, functions), 10 * _LOOSE, FREE))
    return list(dict.fromkeys(name for name, free in zip(names, spread > limits, strict=True) if free))


def free_changes(
    names: Sequence[str], design: Array, unmet: Array, functions: Sequence[str]
) -> tuple[list[str], Array]:
    """The free unknowns, and their free combinations [count, names], by the effects `design` of changes in them.

    A multiple of a coefficient multiplies what is still `unmet` of the equations, and only seems to have that effect.
    """
    size = max(float(np.linalg.norm(unmet)), 1e-150)
    design = design - np.outer(unmet / size, unmet / size @ design) * (1 - 1 / np.hypot(1, 30 * _LOOSE * size))
    _, strengths, modes = np.linalg.svd(design, full_matrices=False)
    root = modes.T / np.maximum(strengths, 1e-3 / FREE)
    free = free_among(names, root @ root.T, functions)
    among = np.isin(names, free)
    return free, modes[(strengths < 1 / _LOOSE) & (np.square(modes[:, among]).sum(1) > 0.5)]


def absorbed(effects: Array, function: Array, splines: Splines) -> Array:
    """Which of the changes with these `effects` a function can undo, whose weights have the effects `function`.

    Only its prior would then hold them, by favouring the value at which it happens to be flattest.
    """
    if not effects.size:
        return np.zeros(0, bool)
    between = correlation(splines.gaps, tuple(_SHORT * each.length for each in splines.axes), 2.5)
    modes, strengths, _ = np.linalg.svd(function @ splines.unmixing @ np.linalg.cholesky(between), full_matrices=False)
    # Against a residual that is hardly more than rounding, the function takes up all that it can.
    left = effects - (modes * (1 - 1 / np.hypot(1, _WIDE * FREE * strengths))) @ (modes.T @ effects)
    before, after = (np.linalg.norm(np.linalg.pinv(each, rcond=1e-14), axis=1) for each in (effects, left))
    return after > _UNDONE * before
