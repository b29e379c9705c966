"""A window's polynomials, and their errors beside those that are allowed."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from pinnrun.arrays import Array
from pinnrun.loss.windows import time_range
from pinnrun.problem.breaks import switching_times
from pinnrun.stepping.form import Form
from pinnrun.stepping.front import Front, Strictness
from pinnrun.stepping.window import Linearisation, Window, WindowSolver

# By the dimension of space: the share of a field's variation below which it is no longer followed in proportion,
_SMALLEST_FOLLOWED = (1e-9, 1e-6, 1e-4)
# and the share of its size that is rounding.
_ROUNDING = (4e-15, 1e-13, 1e-12)
# In a layer that is soon gone, the allowed error grows once its age is under this share of the time to the next switch.
_YOUNG = 1 / 16
# A residual between the stages changes sign, so even one that they see would give an error several times too large.
_UNSEEN_SHARE = 0.1


@dataclass(frozen=True, eq=False)
class Measured:
    """A window's Legendre coefficients [terms, size], and the `front` after it. Each error is over that allowed.

    `error` is that in time, beside the fields' own sizes, and `plain_error` beside their whole variations.
    `in_space` has the squared errors of each axis's slices of cells.
    """

    modes: Array
    front: Front
    error: float
    plain_error: float
    in_space: Sequence[Array]


class Accuracy:
    def __init__(self, form: Form, plan: Strictness) -> None:
        self._form, self._plan = form, plan
        self._first, self._last = time_range(form.problem)
        self.switches = np.concatenate([[self._first], switching_times(form.problem), [self._last]])

    def allowed(self, front: Front, time: float, size: Array | None = None) -> tuple[Array, Array]:
        """Each component's error: beside what it has done so far, which may yet grow, and beside its whole variation.

        `size` is its present one. A multiplier follows from the others, and in a short window is mostly rounding.
        """
        form, siblings, share = self._form, self._form.siblings, self._share(time)
        squares = front.moments[1] - front.moments[0] ** 2 / max(front.time - self._first, 1e-300)
        least = np.sqrt(siblings @ squares.clip(min=0) / (self._last - self._first))
        whole, so_far = np.maximum(self._plan.variations, least), siblings @ (front.spread[1] - front.spread[0])
        size = siblings @ (np.abs(front.spread).max(axis=0) if size is None else size)
        own = so_far if form.dimension else np.minimum(so_far, size)
        own = np.clip(own, _SMALLEST_FOLLOWED[form.dimension] * whole, whole)
        rounding = _ROUNDING[form.dimension] * np.maximum(size, whole if form.dimension else 0.01 * whole)
        rounding[form.multipliers] = np.inf
        return share * own + rounding, share * whole + rounding

    def measured(
        self, solver: WindowSolver, front: Front, window: Window, changes: Array, about: Linearisation
    ) -> Measured:
        level, (modes, jumping), states = (
            solver.level,
            self._modes(solver, window, changes),
            solver.states(window, changes),
        )
        ends = np.array([each[-1] for each in states])
        values = level.values(np.vstack([ends[:1], modes[:1], modes[-4:]]))
        seen, shifted = values[:2][..., level.weights > 0], values[1] - front.origin[:, None]
        spread = np.minimum(front.spread[0], seen.min((0, 2))), np.maximum(front.spread[1], seen.max((0, 2)))
        moments = front.moments + window.length * np.array([shifted, shifted**2]) @ level.weights
        then = replace(front, time=window.end, start=ends[:-1], spread=np.array(spread), moments=moments)
        then = replace(then, trend=modes[:4], rates=None if self._form.dimension else ends[1:])
        own, whole = self.allowed(then, window.end, np.abs(seen).max(axis=(0, 2)))
        highest = np.sqrt((values[2:] ** 2 @ level.weights) @ self._form.siblings)
        errors = self._next_term(np.where(jumping, highest[:-1], highest[1:]))
        unseen = solver.unseen(window, states, about)
        missed = (
            np.zeros(len(own)) if unseen is None else _UNSEEN_SHARE * np.nan_to_num(level.sizes(unseen), nan=np.inf)
        )
        error = max(
            (np.maximum(errors, missed) / own).max(), self._of_an_ode(solver, front, window, states, own, missed)
        )
        return Measured(modes, then, float(error), float((errors / whole).max()), level.errors(ends[0], whole))

    def _share(self, time: float) -> float:
        share = math.exp(np.interp(time, self._plan.times, np.log(self._plan.shares)))
        if not self._form.damped:
            return share
        # The layer after a sudden change is soon gone, and its error with it.
        start, end = self.switches[np.searchsorted(self.switches, time) - 1 :][:2]
        return share * max(1.0, math.sqrt(_YOUNG * (end - start) / (time - start)))

    def _modes(self, solver: WindowSolver, window: Window, changes: Array) -> tuple[Array, Array]:
        """With the components that jump at the window's start, and so have one term less.

        Those with no derivative in time may, and so may any whose condition has just been switched on, or
        that a finer mesh finds beyond its obstacle.
        """
        level, tableau = solver.level, solver.tableau
        modes, jumping = tableau.modes @ changes, self._form.time_orders == 0
        if self._form.dimension and (window.time in self.switches or self._form.switches_itself):
            jumping = jumping | (
                level.sizes(modes[-1:]) > level.sizes(tableau.modes_without_start[-2:-1] @ changes) / 2
            )
        if jumping.any():
            own = jumping[level.component_of]
            modes[:, own] = tableau.modes_without_start @ changes[:, own]
        modes[0] += window.start[0]
        return modes, jumping

    def _next_term(self, highest: Array) -> Array:
        """The RMS of the last of three terms. It may happen to vanish, so the two before it foretell it too."""
        third, second, first = highest / math.sqrt(2 * self._plan.stages)
        return np.maximum(first, second * np.minimum(second / third.clip(min=1e-300), 1) / 2)

    def _of_an_ode(
        self, solver: WindowSolver, front: Front, window: Window, states: list[Array], own: Array, missed: Array
    ) -> float:
        """The errors of its velocities, which outlast a short window, and of any switch before the first stage."""
        form, tableau, worst = self._form, solver.tableau, 0.0
        for order in range(0 if form.dimension or form.multipliers.any() else form.order):
            changes, size = states[order] - window.start[order], form.siblings @ np.abs(states[order]).max(axis=0)
            errors, allowed = np.zeros(len(own)), own
            if order:
                errors = np.maximum(
                    self._next_term(np.abs(tableau.modes[-3:] @ changes)), missed / window.length**order
                )
                rounding = 1e-15 * np.abs(changes).max(axis=0) * self._plan.stages**2
                allowed = self._share(window.end) * size + own / (window.end - self._first) ** order + rounding
            if front.rates is not None and window.time not in self.switches:
                bend = tableau.first_rates @ changes - window.length * front.rates[order]
                errors = np.maximum(errors, tableau.nodes[0] * np.abs(bend))
            worst = max(worst, (errors / allowed)[form.time_orders > order].max())
        return worst
