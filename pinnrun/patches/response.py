"""A solution in patches as a function of the constants that are held in it, by the factor of one solve."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np

from pinnrun.arrays import Array
from pinnrun.patches.cutting import Unsolvable
from pinnrun.patches.discrete import Unknowns
from pinnrun.patches.newton import Solved
from pinnrun.patches.rows import Linearised

# The fields have followed a change once a further step is this share of it. A response is solved to the second share.
_FOLLOWED, _RESPONSE = 1e-3, 1e-5
# Steps on one factor: at most so many, each this many times shorter than the one before it.
_MOST_CHORDS, _CONTRACTION = 6, 3.0
# A factor gives the slopes for constants and fields that differ by up to this share from its own.
_NEAR = 0.02
# Central differences reach over this share of a constant, and of at least the second share of its scale.
_REACH, _LEAST_SIZE = 1e-4, 1e-5


class Response:
    """About `solved`, whose first `count` constants are held. `solve` is Newton's method on its mesh.

    Each solution keeps the residual of that one, and so stays rid of any leak. `accuracy` is in the fields' scales.
    """

    def __init__(self, solved: Solved, count: int, solve: Callable[[Unknowns], Solved], accuracy: float) -> None:
        self.solved, self._count, self._solve, self._accuracy = solved, count, solve, accuracy
        self._rows = solved.linear.rows_at(solved.unknowns)
        self._shared = len(solved.unknowns.raw) + len(solved.linear.discrete.totals)
        # By the constants' entries, the fields' step from `solved`.
        self._steps = {tuple(solved.unknowns.raw[:count]): np.zeros(self._shared + solved.linear.discrete.size)}
        self._far: Solved | None = None

    def at(self, raw: Array) -> Unknowns | None:
        """The solution for these entries of the held constants, if Newton's method finds one."""
        if (step := self._followed(raw)) is not None:
            return self._moved(raw, step)
        far = self._solved_anew(raw)
        return None if far is None else far.unknowns

    def about(self, raw: Array) -> "Response":
        """Itself, or a response with a new factor where this one's is too far off to give the slopes."""
        step, change = self._followed(raw), np.abs(raw - self.solved.unknowns.raw[: self._count])
        if step is not None and self.solved.linear.length(step) < _NEAR and (change < _NEAR * self._sizes).all():
            return self
        if (far := self._solved_anew(raw)) is None:
            raise Unsolvable
        return Response(far, self._count, self._solve, self._accuracy)

    def beside(self, raw: Array, index: int) -> tuple[Unknowns, Unknowns, float]:
        """The solution, continued along its slope by one constant to each side, and the distance between the two."""
        step, unit = self._steps[tuple(raw)], np.eye(self._count)[index]
        reach = _REACH * self._sizes[index]
        ahead, behind = (self._moved(raw + h * unit, step + h * self._slopes[index]) for h in (reach, -reach))
        return ahead, behind, 2 * reach

    def is_negligible(self, change: Array) -> bool:
        """Whether it is within the accuracy, in the constants and in the fields."""
        return max([self.solved.linear.length(change @ self._slopes), *np.abs(change) / self._sizes]) <= self._accuracy

    @cached_property
    def _sizes(self) -> Array:
        """Of the constants themselves, in their entries. A guess may be far larger than the value."""
        model, raw = self.solved.linear.discrete.background.model, self.solved.unknowns.raw
        offsets, scales = (np.array([each[name] for name in model.constants]) for each in (model.offsets, model.scales))
        return np.where(model.positive, 1 / scales, np.abs(offsets / scales + raw).clip(_LEAST_SIZE, 1))[: self._count]

    @cached_property
    def _slopes(self) -> Array:
        """[constants, entries of a step]. The rows are sized anew, so that scaling an equation has no effect."""
        linear, raw = self.solved.linear, self.solved.unknowns.raw[: self._count]
        found = np.zeros((self._count, self._shared + linear.discrete.size))
        for slope, unit, reach in zip(found, np.eye(self._count), _REACH * self._sizes, strict=True):
            ahead, behind = (
                Linearised(linear.discrete, self._moved(raw + h * unit, slope)).rows for h in (reach, -reach)
            )
            slope -= linear.jacobian.solve((ahead - behind) / (2 * reach), _RESPONSE)
        return found

    def _moved(self, raw: Array, step: Array) -> Unknowns:
        found = self.solved.linear.moved(self.solved.unknowns, step)
        return replace(found, raw=np.concatenate([raw, found.raw[self._count :]]))

    def _nearest(self, raw: Array) -> tuple[Array, Array]:
        """The known step whose constants are nearest, and how far these are from them."""
        known = min(self._steps, key=lambda each: np.abs(raw - each).sum())
        return self._steps[known], raw - known

    def _followed(self, raw: Array) -> Array | None:
        step, change = self._nearest(raw)
        if not change.any():
            return step
        if self._far is not None and np.array_equal(self._far.unknowns.raw[: self._count], raw):
            return None
        linear, step = self.solved.linear, step + change @ self._slopes
        last = first = linear.length(change @ self._slopes)
        for _ in range(_MOST_CHORDS):
            if not np.isfinite(rows := linear.rows_at(self._moved(raw, step)) - self._rows).all():
                return None
            more = linear.jacobian.solve(rows)
            step, length = step - more, linear.length(more)
            stalled = not length < last / _CONTRACTION
            if length <= (self._accuracy if stalled else _FOLLOWED * first):
                self._steps[tuple(raw)] = step
                return step
            if stalled:
                break
            last = length
        return None

    def _solved_anew(self, raw: Array) -> Solved | None:
        if self._far is None or not np.array_equal(self._far.unknowns.raw[: self._count], raw):
            self._far = None
            try:
                self._far = self._solve(self._moved(raw, self._nearest(raw)[0]))
            except Unsolvable:
                return None
        return self._far if self._far.converged else None
