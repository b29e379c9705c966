"""Newton's method on one mesh of patches. A factor is used for as long as its steps shrink fast."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pinnrun.patches.cutting import Unsolvable, may_cut
from pinnrun.patches.discrete import Discrete, Unknowns
from pinnrun.patches.rows import Leftover, Linearised
from pinnrun.representation.approximation import Approximation

MOST_FACTORS, _MOST_CHORDS, _MOST_HALVINGS = 14, 6, 8
_MOST_MULTIPLIERS = 2
# A step on an old factor must be this many times shorter than the one before it.
_CONTRACTION = 3.0
_FAR_LESS = 100.0
# A step is itself solved to this share of the accuracy.
_FINER = 0.1


@dataclass(frozen=True, eq=False)
class Solved:
    """`linear` is the last linearisation, at or near the `unknowns`."""

    linear: Linearised
    unknowns: Unknowns
    converged: bool

    @cached_property
    def approximation(self) -> Approximation:
        return self.linear.discrete.approximation(self.unknowns)

    @cached_property
    def leftover(self) -> Leftover:
        return self.linear.leftover(self.unknowns)

    @cached_property
    def stuck(self) -> bool:
        """Whether most of the residual is at a singular point, in cells that are as small as rounding allows."""
        cells, squares = self.linear.discrete.cells, self.leftover.by_patch
        return bool(2 * squares[~may_cut(cells.tree, cells.leaf).any(axis=1)].sum() > squares.sum())


def newton(discrete: Discrete, unknowns: Unknowns, accuracy: float, most_factors: int = MOST_FACTORS) -> Solved:
    """Until a step is shorter than `accuracy`, in the fields' scales or, if that is far less, their size."""
    with np.errstate(all="ignore"):
        for _ in range(most_factors):
            linear = factored(discrete, unknowns)
            rows, last = linear.rows, np.inf
            for chord in range(_MOST_CHORDS):
                step = -linear.jacobian.solve(rows)
                length = linear.length(step)
                enough = accuracy * _size(linear, linear.moved(unknowns, step))
                if length <= enough or (discrete.linear and 1e-5 * length <= enough):
                    return Solved(linear, linear.moved(unknowns, step), True)
                if length > last / _CONTRACTION:
                    break
                share, unknowns, rows = _searched(linear, unknowns, rows, step, 1 if chord else _MOST_HALVINGS)
                if not (share or chord):
                    # No step lowers the rows. At their least, that is the best that this mesh can do.
                    gain = np.linalg.norm(linear.jacobian.jvp(step)) / np.linalg.norm(rows)
                    return Solved(linear, unknowns, bool(gain < 0.1 or np.linalg.norm(rows) < 1e-10))
                if share < 1:
                    break
                last = length
    return Solved(linear, unknowns, False)


def _size(linear: Linearised, unknowns: Unknowns) -> float:
    if not linear.discrete.background.alone:
        return 1.0
    own = np.pad((unknowns.coefficients / linear.sizes[:, :, None]).ravel(), (linear.jacobian.border.shape[1], 0))
    return min(1.0, max(_FAR_LESS * linear.length(own), 1e-10))


def factored(discrete: Discrete, unknowns: Unknowns) -> Linearised:
    linear = Linearised(discrete, unknowns)
    try:
        if np.isfinite(linear.rows).all() and np.isfinite(linear.terms).all() and linear.jacobian:
            return linear
    except np.linalg.LinAlgError:
        pass
    raise Unsolvable


def without_leak(solved: Solved, accuracy: float) -> Solved:
    """No finite weight makes the low moments vanish, and a slender part magnifies what is left, at any degree.

    So their targets are moved by what they miss (the method of multipliers).
    """
    linear, unknowns = solved.linear, solved.unknowns
    rows, missed = linear.rows_at(unknowns), np.zeros(len(linear.rows))
    for _ in range(_MOST_MULTIPLIERS):
        missed += rows * linear.low
        for chord in range(_MOST_CHORDS):
            step = -linear.jacobian.solve(rows + missed, negligible=_FINER * accuracy)
            unknowns, rows = linear.moved(unknowns, step), rows + linear.jacobian.jvp(step)
            if not linear.length(step) > accuracy:
                if not chord:
                    return replace(solved, unknowns=unknowns)
                break
    return replace(solved, unknowns=unknowns)


def _searched(
    linear: Linearised, unknowns: Unknowns, rows: np.ndarray, step: np.ndarray, tries: int
) -> tuple[float, Unknowns, np.ndarray]:
    """The share of the step that lowers the rows, which is 0 if none does, with the unknowns and rows there."""
    for share in 0.5 ** np.arange(tries):
        moved = linear.moved(unknowns, share * step)
        if np.linalg.norm(then := linear.rows_at(moved)) < np.linalg.norm(rows):
            return float(share), moved, then
    return 0.0, unknowns, rows
