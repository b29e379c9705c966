"""One window, solved by Newton's method. A factor is used for as long as it serves."""

from collections import OrderedDict
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.linalg

from pinnrun.arrays import Array
from pinnrun.cancellation import cancellation_point
from pinnrun.stepping.level import Level
from pinnrun.stepping.linear import Solve, coupled, factored
from pinnrun.stepping.parts import States
from pinnrun.stepping.probing import probed
from pinnrun.stepping.tableau import Tableau

_MOST_STEPS, _MOST_COUPLED_STEPS, _MOST_LEAPS = 12, 25, 6
# Each stage has its own Jacobian only up to so many unknowns in all.
_MOST_COUPLED = 3000
# Steps that no longer shrink have met rounding or a switch. They pass if they are this share of what is allowed.
_STUCK_WITHIN = 0.3
# The coefficients of all the factors that are kept for the lengths that come again.
_MOST_KEPT = 20_000


@dataclass(frozen=True, eq=False)
class Linearisation:
    """The `time` and the `states` [orders, size] of a Jacobian."""

    time: float
    states: Array


@dataclass(frozen=True, eq=False)
class Window:
    """From `time` to `end`, with no stage after `last`. `start` [orders, size] is the state from which it starts."""

    time: float
    end: float
    last: float
    start: Array

    @property
    def length(self) -> float:
        return self.end - self.time


class WindowSolver:
    """Its unknowns are the changes [stages, size] from a window's start."""

    def __init__(self, level: Level, tableau: Tableau) -> None:
        self.level, self.tableau = level, tableau
        self._solves: OrderedDict[tuple[Linearisation | None, float], Solve] = OrderedDict()

    def states(self, window: Window, changes: Array) -> list[Array]:
        found = [window.start[0] + changes]
        for order in range(1, len(window.start) + 1):
            found.append(self.tableau.rates @ changes / window.length)
            changes = found[-1] - window.start[order] if order < len(window.start) else changes
        return found

    def times(self, window: Window) -> Array:
        return np.minimum(window.time + window.length * self.tableau.nodes, window.last)

    def linearisation(self, window: Window, changes: Array) -> Linearisation:
        """In the middle of the window."""
        middle = int(np.abs(self.tableau.nodes - 0.55).argmin())
        states = np.array([each[middle] for each in self.states(window, changes)])
        return Linearisation(float(self.times(window)[middle]), states)

    def solve(
        self, window: Window, guess: Array, about: Linearisation, allowed: Array, share: float
    ) -> tuple[Array, int] | None:
        """The changes, to a `share` of what each component is `allowed`, and the steps taken. None if they diverge."""
        try:
            solve, changes, last = self._solver(about, window.length), guess, np.inf
        except np.linalg.LinAlgError:
            return None
        for count in range(1, _MOST_STEPS + 1):
            step = solve(self._rows(window, changes))
            changes, size = changes - step, self._size(step, changes, allowed)
            rate = size / last
            if size <= share or (count > 1 and rate < 1 and size * rate / (1 - rate) <= share):
                return changes, count
            if not rate < 1 and not (count == 2 and rate < 2):
                return (self._farther(changes, changes + step, allowed), count) if size <= _STUCK_WITHIN else None
            if count > 3 and size * rate ** (_MOST_STEPS - count) > _STUCK_WITHIN:
                return None
            last = size
        return (self._farther(changes, changes + step, allowed), _MOST_STEPS) if size <= _STUCK_WITHIN else None

    def solve_coupled(self, window: Window, guess: Array, allowed: Array, share: float) -> tuple[Array, int] | None:
        """By Newton's method in full, if the window is small. A step is shortened if that makes the next one shorter.

        If nothing does, it is taken whole a few times, which is how the contact with an obstacle is found.
        """
        changes, system, times, leaps = guess, self.level.system, self.times(window), 0
        for _ in range(_MOST_COUPLED_STEPS if guess.size <= _MOST_COUPLED and not system.affine else 0):
            try:
                solve = coupled(system.jacobians(times, self.states(window, changes)), self.tableau, window.length)
            except np.linalg.LinAlgError:
                return None
            step = solve(self._rows(window, changes))
            if (size := self._size(step, changes - step, allowed)) <= share:
                return changes - step, _MOST_STEPS
            trials = (changes - part * step for part in (1.0, 0.5, 0.1)[: 1 if system.form.switches_itself else 3])
            nearer = (each for each in trials if self._size(solve(self._rows(window, each)), each, allowed) < size)
            if (better := next(nearer, None)) is None and size <= _STUCK_WITHIN:
                return self._farther(changes, changes - step, allowed), _MOST_STEPS
            changes, leaps = changes - step if better is None else better, leaps + (better is None)
            if leaps > _MOST_LEAPS * system.form.switches_itself:
                break
        return None

    def unseen(self, window: Window, states: States, about: Linearisation) -> Array | None:
        """How the stages would change if the middle one had the residuals that probes find between them."""
        system, span = self.level.system, (window.time, window.end)
        found = [probed(part, self.tableau, span, self.times(window), states) for part in system.parts]
        if all(each is None for each in found):
            return None
        rows = np.zeros_like(states[0])
        rows[len(rows) // 2] = system.joined(found)
        try:
            return self._solver(about, window.length)(rows) if np.isfinite(rows).all() else rows
        except np.linalg.LinAlgError:
            return None

    def rates(self, about: Linearisation) -> Array:
        """Of an ODE: the s for which exp(s t) solves it, linearised. Algebraic equations have none."""
        *lower, highest = self._jacobian(about)
        size, shift = len(highest), np.eye(len(lower) * len(highest), k=len(highest))
        shift[-size:] = -np.hstack(lower)
        masses = scipy.linalg.block_diag(np.eye(len(shift) - size), highest)
        rows = np.abs(masses).sum(axis=1)
        rows = np.where(rows > 0, rows, np.abs(shift).sum(axis=1).clip(min=1e-300))[:, None]
        tops, bottoms = scipy.linalg.eigvals(shift / rows, masses / rows, homogeneous_eigvals=True)
        return tops[np.abs(bottoms) > 1e-7] / bottoms[np.abs(bottoms) > 1e-7]

    def _farther(self, last: Array, other: Array, allowed: Array) -> Array:
        """Of two iterates between which a switch flips. The nearer may not move at all, window after window."""
        if not self.level.form.switches_itself:
            return last
        return max(last, other, key=lambda each: (self.level.sizes(each) / allowed).max())

    def _jacobian(self, about: Linearisation) -> list[Any]:
        return list(self.level.system.jacobians(np.array([about.time]), _one_stage(about))[0])

    def _rows(self, window: Window, changes: Array) -> Array:
        cancellation_point()
        return self.level.system.rows(self.times(window), self.states(window, changes))

    def _size(self, step: Array, changes: Array, allowed: Array) -> float:
        # A field that starts from rest is as large as its change.
        allowed = np.maximum(allowed, 1e-12 * self.level.sizes(changes))
        return float(np.nan_to_num((self.level.sizes(step) / allowed).max(), nan=np.inf))

    def _solver(self, about: Linearisation, length: float) -> Solve:
        level, system = self.level, self.level.system
        # Rounded, so that even windows share their factor, and that does not depend on which of them came first.
        key = None if system.affine else about, float(f"{length:.10e}")
        if key not in self._solves:
            while len(self._solves) > system.affine * min(8, _MOST_KEPT // level.basis.size):
                self._solves.popitem(last=False)
            if level.separated is not None:
                self._solves[key] = level.separated.solver(about.time, _one_stage(about), self.tableau, key[1])
            else:
                self._solves[key] = factored(self._jacobian(about), self.tableau, key[1], not system.collocated)
        self._solves.move_to_end(key)
        return self._solves[key]


def _one_stage(about: Linearisation) -> States:
    return list(about.states[:, None])
