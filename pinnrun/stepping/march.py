"""One march through time. Each window is as long, and its mesh as fine, as its own error allows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import sympy as sp

from pinnrun.arrays import Array
from pinnrun.loss.windows import time_range
from pinnrun.problem.breaks import break_times, switching_times
from pinnrun.problem.complex_parts import parts
from pinnrun.problem.numeric import switches
from pinnrun.representation.approximation import Approximation
from pinnrun.representation.knots import Basis
from pinnrun.representation.stepped import polynomials
from pinnrun.stepping.form import Form
from pinnrun.stepping.level import Level, basis_on
from pinnrun.stepping.meshing import first_edges, refined
from pinnrun.stepping.record import Record
from pinnrun.stepping.tableau import radau
from pinnrun.stepping.window import Linearisation, Window, WindowSolver

# A window aims at this share of its allowed error. Its length changes by at most these factors at a time.
_AIM, _MOST_GROWTH, _MOST_SHRINKING = 0.3, 10.0, 1e-3
# A new length needs a new factor, so it must gain this much, by whether that is dear.
_LEAST_GAIN = {False: 1.2, True: 2.5}
# By the dimension of space: the share of the allowed error that Newton's method may leave,
_NEWTON_SHARE = (1e-4, 1e-3, 3e-2)
# the share of a field's variation below which its changes are no longer followed in proportion,
_SMALLEST_FOLLOWED = (1e-9, 1e-6, 1e-4)
# and the share of its size that is rounding.
_ROUNDING = (4e-15, 1e-13, 1e-12)
# A Jacobian with which Newton's method took more steps than this is not used again.
_FEW_STEPS = 3
# A window is solved again on a finer mesh if its error in space is so many times too large.
_REDONE_ABOVE = 3.0


class Stuck(Exception):
    """No window can be solved from this time on."""


@dataclass(frozen=True, eq=False)
class Strictness:
    """`shares` has the error that a window may have at each of some `times`, over the fields' `variations`.

    `order` is that of the splines in space, which have at most `most` coefficients.
    """

    stages: int
    order: int
    most: int
    times: Array
    shares: Array
    variations: Array


@dataclass(frozen=True, eq=False)
class Front:
    """Where a march stands. `start` is the state there, and `length` that of the next window.

    By component, `spread` has the least and the most value so far, and `moments` the integrals over time of the mean
    and the mean square of the change from `origin`. `starved` is the integral of the squared error in space, over
    that allowed, in windows that could get no finer mesh. `fastest` is an ODE's fastest rate of decay.
    """

    time: float
    length: float
    basis: Basis
    start: Array
    origin: Array
    spread: Array
    moments: Array
    about: Linearisation | None = None
    trend: Array | None = None
    starved: float = 0.0
    fastest: float = 0.0


@dataclass(frozen=True, eq=False)
class MarchState:
    plan: Strictness
    front: Front | None
    finished: Approximation


class March:
    """`offsets` are where the solve of a component starts if nothing states it."""

    def __init__(self, form: Form, plan: Strictness, offsets: Array, state: MarchState | None = None) -> None:
        self.form, self.plan, self._offsets, self.tableau = form, plan, offsets, radau(plan.stages)
        self._first, self._last = time_range(form.problem)
        self.front = state.front if state else None
        self.record = Record(form.problem, plan.stages + 1, state.finished if state else None)
        self._solver: WindowSolver | None = None

    def state(self) -> MarchState:
        return MarchState(self.plan, self.front, self.record.whole())

    @property
    def time(self) -> float:
        return self._first if self.front is None else self.front.time

    @property
    def finished(self) -> bool:
        return self.time == self._last

    @np.errstate(all="ignore")
    def advance(self) -> None:
        """By one window. If that is cancelled or `Stuck`, nothing changes."""
        front, shrunk = self.front or self._begun(first_edges(self.form)), False
        while True:
            solver, window = self._solver_on(front.basis), self._window(front)
            solved = self._solved(solver, front, window)
            least = window.length <= self._shortest(front.time)
            if solved is None:
                if least:
                    raise Stuck
                front, shrunk = replace(front, length=window.length / 3, about=None), True
                continue
            changes, steps, about = solved
            modes, jumping = self._modes(solver.level, window, changes)
            then, errors, error_in_space = self._measured(solver, front, window, changes, modes, jumping)
            error = errors[int(least)]
            factor = np.clip((_AIM / max(error, 1e-300)) ** (1 / self.plan.stages), _MOST_SHRINKING, _MOST_GROWTH)
            if not error <= 1:
                if least:
                    raise Stuck
                front, shrunk = replace(front, length=window.length * min(factor, 0.5), about=None), True
                continue
            size, finer = math.sqrt(sum(each.sum() for each in error_in_space)), None
            if size > 1 and (finer := self._finer(front.basis, error_in_space)) and size > _REDONE_ABOVE:
                front = (
                    self._moved(front, finer) if self.front else replace(self._begun(finer.edges), length=front.length)
                )
                continue
            length = self._next_length(solver, front, window, 1.0 if shrunk else float(factor), steps)
            then = replace(then, length=length, about=about if steps <= _FEW_STEPS and length == front.length else None)
            then = replace(then, starved=then.starved + (size > 1 and not finer) * size**2 * window.length)
            if not self.form.dimension and (front.about is not about or not self.front):
                then = self._limited_by_growth(then, solver.rates(about))
            self.front = self._moved(then, finer) if finer else then
            self.record.add(then.time, front.basis, modes)
            return

    def _window(self, front: Front) -> Window:
        """Even ones up to the next break. At a switch the last stage is just before it."""
        edge = self._edges[np.searchsorted(self._edges, front.time, "right")]
        count = math.ceil((edge - front.time) / max(front.length, self._shortest(front.time) / 2) - 1e-6)
        end = edge if count <= 1 else front.time + (edge - front.time) / count
        return Window(
            front.time, end - front.time, edge - min(2e-13 * abs(edge), 0.01 * (end - front.time)), front.start
        )

    def _shortest(self, time: float) -> float:
        return max(1e-12 * abs(time), 1e-20 * (self._last - self._first))

    def _solved(self, solver: WindowSolver, front: Front, window: Window) -> tuple[Array, int, Linearisation] | None:
        guess, allowed = self._guess(front, window), self._allowed(front, front.time + window.length, front.spread)[0]
        share, about = _NEWTON_SHARE[self.form.dimension], front.about
        found = solver.solve(window, guess, about, allowed, share) if about else None
        if found is None:
            about = solver.linearisation(window, guess)
            found = solver.solve(window, guess, about, allowed, share)
        found = found or solver.solve_coupled(window, 0 * guess, allowed, share)
        assert about is not None
        return found and (*found, about)

    def _guess(self, front: Front, window: Window) -> Array:
        """The last window's trend, carried forward but not far."""
        if front.trend is None or self._solver_on(front.basis).level.system.affine:
            return np.zeros((self.plan.stages, front.basis.size))
        ahead = np.minimum(self.tableau.nodes * window.length / self.record.last_length, 2.0)
        return (polynomials(1 + ahead, len(front.trend)) - 1) @ front.trend

    def _modes(self, level: Level, window: Window, changes: Array) -> tuple[Array, Array]:
        """The window's Legendre coefficients, and the components that jump at its start and so have one less.

        Those with no derivative in time may, and so may any whose condition has just been switched on.
        """
        modes = self.tableau.modes @ changes
        jumping = self.form.time_orders == 0
        if self.form.dimension and window.time in self._switches:
            without = self.tableau.modes_without_start[-2:-1] @ changes
            jumping = jumping | (level.sizes(modes[-1:]) > level.sizes(without) / 2)
        if jumping.any():
            own = jumping[level.component_of]
            modes[:, own] = self.tableau.modes_without_start @ changes[:, own]
        modes[0] += window.start[0]
        return modes, jumping

    def _measured(
        self, solver: WindowSolver, front: Front, window: Window, changes: Array, modes: Array, jumping: Array
    ) -> tuple[Front, tuple[float, float], Sequence[Array]]:
        """The front after the window, its error in time beside the fields' own sizes and beside their variations, and
        its errors in space. Each error is over that allowed.
        """
        level, end = solver.level, window.time + window.length
        end = min(edge := self._edges[np.searchsorted(self._edges, front.time, "right")], end)
        end = edge if edge - end < 1e-6 * window.length else end
        start = np.array([each[-1] for each in solver.states(window, changes)[:-1]])
        values = level.values(np.vstack([start[:1], modes[:1], modes[-4:]]))
        seen, shifted = values[:2][..., level.weights > 0], values[1] - front.origin[:, None]
        spread = np.array(
            [np.minimum(front.spread[0], seen.min((0, 2))), np.maximum(front.spread[1], seen.max((0, 2)))]
        )
        moments = front.moments + window.length * np.array([shifted, shifted**2]) @ level.weights
        then = replace(front, time=end, start=start, spread=spread, moments=moments, trend=modes[:4])
        highest = np.sqrt((values[2:] ** 2 @ level.weights) @ self.form.siblings / (2 * self.plan.stages))
        third, second, first = np.where(jumping, highest[:-1], highest[1:])
        # One term may happen to vanish.
        error = np.maximum(first, second * np.minimum(second / third.clip(min=1e-300), 1) / 2)
        own, whole = self._allowed(then, end, np.array([seen.min((0, 2)), seen.max((0, 2))]))
        return then, (float((error / own).max()), float((error / whole).max())), level.errors(start[0], whole)

    def _allowed(self, front: Front, time: float, present: Array) -> tuple[Array, Array]:
        """Each component's error beside what it has done so far, which may yet grow, and beside its whole variation."""
        form, siblings, plan = self.form, self.form.siblings, self.plan
        share = math.exp(np.interp(time, plan.times, np.log(plan.shares)))
        if form.damped:
            # The layer after a sudden change is soon gone, and its error with it.
            after = np.searchsorted(self._switches, time) - 1
            share *= max(1.0, math.sqrt(np.diff(self._switches)[after] / (time - self._switches[after])) / 4)
        squares = front.moments[1] - front.moments[0] ** 2 / max(front.time - self._first, 1e-300)
        whole = np.maximum(plan.variations, np.sqrt(siblings @ squares.clip(min=0) / (self._last - self._first)))
        size = siblings @ np.abs(present).max(axis=0)
        so_far = siblings @ (front.spread[1] - front.spread[0])
        own = np.clip(
            so_far if form.dimension else np.minimum(so_far, size), _SMALLEST_FOLLOWED[form.dimension] * whole, whole
        )
        rounding = _ROUNDING[form.dimension] * np.maximum(size, whole if form.dimension else 0.01 * whole)
        return share * own + rounding, share * whole + rounding

    def _next_length(self, solver: WindowSolver, front: Front, window: Window, factor: float, steps: int) -> float:
        system = solver.level.system
        dear = self.form.dimension == 2 and solver.level.separated is None
        factor = factor if system.affine or steps < 8 else min(factor, 1.0)
        # A window that a break cut short says nothing against a longer one.
        wanted = max(window.length * factor, front.length if factor >= 1 else 0.0)
        return front.length if 0.9 <= wanted / front.length < _LEAST_GAIN[dear] else wanted

    def _limited_by_growth(self, front: Front, rates: Array) -> Front:
        """In a long window the stages would damp a growth that is still too small to show."""
        growth, decay = rates.real.max(initial=0), -rates.real.min(initial=0)
        length = min(front.length, self.plan.stages / 2 / max(growth, 1e-300))
        return replace(front, length=length, fastest=max(front.fastest, decay))

    def _finer(self, basis: Basis, errors: Sequence[Array]) -> Basis | None:
        finer = basis_on(self.form, refined(self.form, basis.edges, errors), self.plan.order)
        return finer if basis.size < finer.size <= self.plan.most else None

    def _moved(self, front: Front, basis: Basis) -> Front:
        level = self._solver_on(basis).level
        trend = None if front.trend is None else level.taken_from(front.basis, front.trend)
        return replace(front, basis=basis, start=level.taken_from(front.basis, front.start), trend=trend, about=None)

    def _begun(self, edges: Sequence[Array]) -> Front:
        """On a mesh that holds the initial state, if that is smooth. Else the first window shows what it needs."""
        form, basis = self.form, basis_on(self.form, edges, self.plan.order)
        level, start = self._solver_on(basis).level, np.zeros((form.order, basis.size))
        for (component, order), expression in self._start.items():
            start[order, basis.starts[component] : basis.starts[component + 1]] = level.projected(component, expression)
        if not np.isfinite(start).all():
            raise Stuck
        values = level.values(start[:1])[0]
        origin, seen = values @ level.weights, values[:, level.weights > 0]
        spread = np.array([seen.min(axis=1), seen.max(axis=1)])
        front = Front(self._first, (self._last - self._first) / 16, basis, start, origin, spread, 0 * spread)
        if form.dimension and not any(map(switches, self._start.values())):
            errors = level.errors(start[0], self._allowed(front, self._switches[1], spread)[0])
            if sum(each.sum() for each in errors) > 1 and (finer := self._finer(basis, errors)):
                return self._begun(finer.edges)
        return front

    def _solver_on(self, basis: Basis) -> WindowSolver:
        if self._solver is None or self._solver.level.basis is not basis:
            self._solver = WindowSolver(Level(self.form, basis), self.tableau)
        return self._solver

    @cached_property
    def _start(self) -> dict[tuple[int, int], sp.Expr]:
        fields = self.form.problem.fields
        guesses = [g for f in fields for g in ([None] * 2 if f.guess is None else parts(f.guess))[: len(f.components)]]
        found = {(n, 0): sp.Float(self._offsets[n]) if each is None else each for n, each in enumerate(guesses)}
        return found | self.form.start

    @cached_property
    def _edges(self) -> Array:
        return np.concatenate([[self._first], break_times(self.form.problem), [self._last]])

    @cached_property
    def _switches(self) -> Array:
        return np.concatenate([[self._first], switching_times(self.form.problem), [self._last]])
