"""One march through time. Each window is as long, and its mesh as fine, as its own error allows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import sympy as sp

from pinnrun.arrays import Array
from pinnrun.loss.windows import time_range
from pinnrun.problem.breaks import break_times
from pinnrun.problem.complex_parts import parts
from pinnrun.problem.numeric import switches
from pinnrun.representation.approximation import Approximation
from pinnrun.representation.knots import Basis
from pinnrun.representation.stepped import polynomials
from pinnrun.stepping.accuracy import Accuracy, Measured
from pinnrun.stepping.form import Form
from pinnrun.stepping.front import Front, Strictness
from pinnrun.stepping.level import Level, basis_on
from pinnrun.stepping.meshing import first_edges, refined
from pinnrun.stepping.record import Record
from pinnrun.stepping.tableau import radau
from pinnrun.stepping.window import Linearisation, Window, WindowSolver

# A window aims at this share of its allowed error. Its length changes by at most these factors at a time.
_AIM, _MOST_GROWTH, _MOST_SHRINKING = 0.3, 10.0, 1e-3
# A new length needs a new factor, so it must gain this much, by whether that is dear.
_LEAST_GAIN = {False: 1.2, True: 3.5}
# The share of the allowed error that Newton's method may leave, by the dimension of space.
_NEWTON_SHARE = (1e-4, 1e-3, 3e-2)
# A Jacobian is used again after so few steps of Newton's method, and a window is not lengthened after so many.
_FEW_STEPS, _MANY_STEPS = 3, 8
# A window is solved again on a finer mesh if its error in space is so many times too large.
_REDONE_ABOVE = 3.0
# A switch flips without end if, at the pace of the last so many windows, more than so many are still to come.
_PACE_WINDOWS, _HOPELESS = 400, 3e5


class Stuck(Exception):
    """No window can be solved from this time on."""


@dataclass(frozen=True, eq=False)
class MarchState:
    plan: Strictness
    front: Front | None
    finished: Approximation


@dataclass(frozen=True, eq=False)
class _Solved:
    changes: Array
    steps: int
    about: Linearisation


class March:
    """`offsets` are where the solve of a component starts if nothing states it."""

    def __init__(self, form: Form, plan: Strictness, offsets: Array, state: MarchState | None = None) -> None:
        self.form, self.plan, self._offsets, self._accuracy = form, plan, offsets, Accuracy(form, plan)
        self._first, self._last = time_range(form.problem)
        self._edges = np.concatenate([[self._first], break_times(form.problem), [self._last]])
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
        front, most_growth = self.front or self._begun(first_edges(self.form, self.plan.fineness)), _MOST_GROWTH
        if self._creeps():
            raise Stuck
        while True:
            solver, window = self._solver_on(front.basis), self._window(front)
            solved, shortest, factor = (
                self._solved(solver, front, window),
                window.length <= self._shortest(front.time),
                1 / 3,
            )
            if solved is not None:
                found = self._accuracy.measured(solver, front, window, solved.changes, solved.about)
                # What starts from nothing by a root or a high power never has a small error beside itself.
                error = found.plain_error if shortest else found.error
                factor = max((_AIM / max(error, 1e-300)) ** (1 / self.plan.stages), _MOST_SHRINKING)
                factor = factor if error < 1e300 else 1 / 3
            if solved is None or not error <= 1:
                if shortest:
                    raise Stuck
                front, most_growth = replace(front, length=window.length * min(0.5, factor), about=None), 1.0
                continue
            in_space = math.sqrt(sum(each.sum() for each in found.in_space))
            finer = self._finer(front.basis, found.in_space) if in_space > 1 else None
            if finer and in_space > _REDONE_ABOVE:
                front = (
                    self._moved(front, finer) if self.front else replace(self._begun(finer.edges), length=front.length)
                )
                continue
            then = self._after(solver, front, window, solved, found, min(factor, most_growth))
            starved = then.starved + (in_space > 1) * in_space**2 * window.length
            self.front = self._moved(then, finer) if finer else replace(then, starved=starved)
            self.record.add(then.time, front.basis, found.modes)
            return

    def _creeps(self) -> bool:
        if len(self.record) < _PACE_WINDOWS:
            return False
        length = (self.time - self.record.edges[-_PACE_WINDOWS]) / _PACE_WINDOWS
        chatters = self.form.switches_itself and self._last - self.time > _HOPELESS * length
        return bool(chatters or length < 10 * self._shortest(self.time))

    def _window(self, front: Front) -> Window:
        """Even ones up to the next break. At a switch the last stage is just before it."""
        edge = self._edges[np.searchsorted(self._edges, front.time, "right")]
        count = math.ceil((edge - front.time) / max(front.length, self._shortest(front.time) / 2) - 1e-6)
        end = edge if count <= 1 else front.time + (edge - front.time) / count
        short = min(2e-13 * abs(edge), max(8e-15 * abs(edge), 1e-9 * (end - front.time)), 0.01 * (end - front.time))
        return Window(front.time, end, edge - short, front.start)

    def _shortest(self, time: float) -> float:
        return max(2e-13 * abs(time), 1e-20 * (self._last - self._first))

    def _solved(self, solver: WindowSolver, front: Front, window: Window) -> _Solved | None:
        guess, allowed = self._guess(solver, front, window), self._accuracy.allowed(front, window.end)[0]
        share, about = _NEWTON_SHARE[self.form.dimension], front.about
        found = solver.solve(window, guess, about, allowed, share) if about else None
        if found is None or about is None:
            about = solver.linearisation(window, guess)
            found = solver.solve(window, guess, about, allowed, share)
        found = found or solver.solve_coupled(window, 0 * guess, allowed, share)
        return _Solved(*found, about) if found else None

    def _guess(self, solver: WindowSolver, front: Front, window: Window) -> Array:
        """The last window's trend, carried forward but not far."""
        if front.trend is None or solver.level.system.affine:
            return np.zeros((self.plan.stages, front.basis.size))
        ahead = np.minimum(solver.tableau.nodes * window.length / self.record.last_length, 2.0)
        return (polynomials(1 + ahead, len(front.trend)) - 1) @ front.trend

    def _after(
        self, solver: WindowSolver, front: Front, window: Window, solved: _Solved, found: Measured, factor: float
    ) -> Front:
        """With the next window's length, and the Jacobian that it may use again."""
        then, dear = found.front, self.form.dimension == 2 and solver.level.separated is None
        factor = factor if solved.steps < _MANY_STEPS or not self.form.dimension else min(factor, 1.0)
        # A window that a break cut short says nothing against a longer one.
        length = max(window.length * factor, front.length if factor >= 1 else 0.0)
        length = front.length if 0.9 <= length / front.length < _LEAST_GAIN[dear] else length
        if not self.form.dimension and solved.about is not front.about:
            # In a long window the stages would damp a growth that is still too small to show.
            rates = solver.rates(solved.about).real
            length = min(length, self.plan.stages / 2 / max(rates.max(initial=0), 1e-300))
            then = replace(then, fastest=max(then.fastest, -rates.min(initial=0)))
        kept = solved.steps <= _FEW_STEPS and length == front.length
        return replace(then, length=length, about=solved.about if kept else None)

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
            errors = level.errors(start[0], self._accuracy.allowed(front, self._accuracy.switches[1])[0])
            if sum(each.sum() for each in errors) > 1 and (finer := self._finer(basis, errors)):
                return self._begun(finer.edges)
        return front

    def _solver_on(self, basis: Basis) -> WindowSolver:
        if self._solver is None or self._solver.level.basis is not basis:
            self._solver = WindowSolver(Level(self.form, basis), radau(self.plan.stages))
        return self._solver

    @cached_property
    def _start(self) -> dict[tuple[int, int], sp.Expr]:
        fields = self.form.problem.fields
        guesses = [g for f in fields for g in ([None] * 2 if f.guess is None else parts(f.guess))[: len(f.components)]]
        found = {(n, 0): sp.Float(self._offsets[n]) if each is None else each for n, each in enumerate(guesses)}
        return found | self.form.start
