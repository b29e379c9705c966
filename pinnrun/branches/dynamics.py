"""A steady nonlinear problem in patches, with the motion of `mass`: how fast disturbances grow, and where they lead."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import sympy as sp

from pinnrun.arrays import Array
from pinnrun.branches.held import Held, change, linearised
from pinnrun.branches.ritz import RitzPair, ritz_pairs, rough_shapes
from pinnrun.loss.scales import Scales
from pinnrun.patches.cutting import Unsolvable
from pinnrun.patches.discrete import Discrete, Unknowns
from pinnrun.patches.newton import newton
from pinnrun.patches.rows import Linearised
from pinnrun.patches.stencil import Stencil
from pinnrun.problem.model import Problem, Unknown
from pinnrun.problem.symbols import DOMAIN
from pinnrun.representation.approximation import Approximation

# The weights that a whole search may factor, where each factor counts as at least so many.
_WORK, _LEAST_WORK = 250_000, 400
_MOST_STEPS, _NEWTON_FACTORS, _MOST_LEVELS = 150, 8, 10
# A step is shortened until what is not linear in it is this share of it.
_BEND = 0.3
# An implicit step turns a growing disturbance around unless its shift, 1/dt, is above the rate of growth.
_HEADROOM = 0.3
# Rates are in units of the slowest decay of a diffusion. Below this one, a shift is dropped and steps are Newton's.
_SLOW = 1e-3
# A motion whose rate of growth has risen so many times is blowing up.
_BLOW_UP = 300.0
# Of a state's distance from rest: the step at which it has arrived, and the residuals that are fine, or will do.
_ARRIVED, _RESOLVED, _PASSABLE = 1e-4, 1e-4, 1e-2


class OutOfWork(Exception):
    """The search has cost all that it may."""


@dataclass(frozen=True, eq=False)
class State:
    """The coefficients are those of the fields less their values at rest."""

    discrete: Discrete
    coefficients: Array

    def moved(self, coefficients: Array) -> "State":
        return State(self.discrete, self.coefficients + coefficients)

    @property
    def extent(self) -> float:
        """Its RMS distance from rest, in scales."""
        volumes = self.discrete.cells.sides.prod(axis=1)
        squares = np.square(self.coefficients / self.discrete.background.scales[:, None]).sum(axis=2).mean(axis=1)
        return math.sqrt(volumes @ squares / volumes.sum())


class Dynamics:
    """At rest the fields are at their offsets. Each of `readings` has m u for every equation.

    Where it cannot arrive at a solution it raises Unsolvable.
    """

    def __init__(self, problem: Problem, scales: Scales, readings: Sequence[Sequence[sp.Expr]]) -> None:
        shifts = [sp.Symbol(f"[shift {index}]", real=True) for index in range(len(readings))]
        added = iter(sum(map(sp.Mul, shifts, each)) for each in zip(*readings, strict=True))
        terms = tuple(
            replace(term, residuals=tuple(each + next(added, 0) for each in term.residuals))
            if term.place == DOMAIN
            else term
            for term in problem.terms
        )
        unknowns = tuple(Unknown(each.name, each, 0.0) for each in shifts)
        self.held = Held(replace(problem, terms=terms, unknowns=unknowns), scales.offsets, scales.scales)
        self.readings, self._still, self._work = readings, np.zeros(len(readings)), 0
        # Below this a state is rest itself, in scales.
        self.floor = 1e-7
        self._mass = cache(self._mass_stencil)

    def function(self, state: State) -> Approximation:
        return self.held.function(state.discrete, state.coefficients, {})

    def growths(self, state: State, shift: float, count: int, reading: int = 0) -> list[RitzPair]:
        """The rates of growth that are nearest the shift, with their modes."""
        linear = self._linearised(state, shift, reading)
        return self._growths(linear, rough_shapes(linear, 1), count, reading)

    def reach(self, state: State, shape: Array) -> Array:
        """The multiple of a shape at which the problem stops being linear about a state, in any units."""
        linear, shape = Linearised(state.discrete, self._unknowns(state)), shape / State(state.discrete, shape).extent
        near = linear.rows_at(self._unknowns(state.moved(shape * 2.0**-41))) - linear.rows
        for size in 2.0 ** np.arange(-40, 50):
            far = linear.rows_at(self._unknowns(state.moved(size * shape))) - linear.rows
            # The last term allows for rounding.
            if not np.linalg.norm(far - 2 * near) < _BEND * np.linalg.norm(near) + 1e-12 * (state.extent + self._level):
                return size * shape / 2
            near = far
        return shape

    def solved(self, state: State) -> State:
        """By Newton's method, which finds unstable solutions too."""
        for _ in range(_MOST_LEVELS):
            self._spend(state, _NEWTON_FACTORS // 2)
            found = newton(
                state.discrete, self._unknowns(state), 1e-6 * state.extent + 1e-3 * self.floor, _NEWTON_FACTORS
            )
            if not found.converged:
                break
            state = State(state.discrete, found.unknowns.coefficients)
            if (finer := self._finer(found.linear, state)) is None:
                return state
            state = finer
        raise Unsolvable

    def relaxed(self, state: State, fastest: RitzPair, reading: int) -> State:
        """Where the motion comes to rest, by linearly implicit Euler steps that lengthen into Newton's.

        This is pseudo-transient continuation, with each step held short of the fastest growth.
        """
        rate, modes = fastest.value.real, [fastest.coefficients]
        margin, most_rate = max(abs(rate), _SLOW), _BLOW_UP * max(rate, 10)
        for _ in range(_MOST_STEPS):
            shift = rate + max(margin, _HEADROOM * rate)
            linear = self._linearised(state, shift := shift * (shift > _SLOW), reading)
            step = -linear.jacobian.solve(linear.rows_at(self._unknowns(state)))
            pairs = self._growths(linear, [*modes, change(linear, step), *rough_shapes(linear, not modes)], 4, reading)
            if top := max(pairs, key=lambda each: each.value.real - each.doubt, default=None):
                rate, modes = top.value.real, [top.coefficients]
            if rate > most_rate:
                break
            if rate > shift + _SLOW:
                continue
            near = State(state.discrete, change(linear, step)).extent <= _ARRIVED * state.extent + 1e-3 * self.floor
            state, bend = self._stepped(linear, state, step)
            if near and margin <= max(abs(rate), _SLOW):
                if (finer := self._finer(linear, state)) is None:
                    return state
                state, modes = finer, []
            margin = max(shift - rate, _SLOW) * min(max(bend / _BEND, 0.2), 2)
        raise Unsolvable

    def _stepped(self, linear: Linearised, state: State, step: Array) -> tuple[State, float]:
        """As much of the step as is nearly linear, and the share of the whole step that is not."""
        share, image = 1.0, linear.jacobian.jvp(step)
        while share > 1e-8:
            bent = linear.rows_at(linear.moved(linear.unknowns, share * step)) - linear.rows - share * image
            mend = -linear.jacobian.solve(bent) if np.isfinite(bent).all() else np.full(len(step), np.inf)
            if (bend := linear.length(mend) / (share * linear.length(step) + 1e-3 * self.floor)) <= _BEND:
                return state.moved(change(linear, share * step + mend)), bend / share
            share *= max(0.8 * _BEND / bend, 0.1) if np.isfinite(bend) else 0.1
        raise Unsolvable

    def _finer(self, linear: Linearised, state: State) -> State | None:
        """The state on finer patches, or None if these will do."""
        unknowns = self._unknowns(state)
        left = linear.leftover(unknowns).size / (state.extent + self.floor / _RESOLVED)
        finer = None if left < _RESOLVED else self.held.finer(linear, unknowns)
        if finer is not None:
            return State(finer, finer.fitted(self.function(state)).coefficients)
        if left < _PASSABLE:
            return None
        raise Unsolvable

    def _growths(self, linear: Linearised, starts: Sequence[Array], count: int, reading: int) -> list[RitzPair]:
        stencil = self._mass(linear.discrete, reading)
        coefficients, shifts = linear.unknowns.coefficients, linear.unknowns.raw
        here = stencil.values(coefficients, shifts).table

        def mass(mode: Array) -> Array:
            # An ansatz need not be linear.
            small = 1e-5 / (State(linear.discrete, mode).extent or 1)
            return linear.projected([(stencil.values(coefficients + small * mode, shifts).table - here) / small])

        pairs = ritz_pairs(linear, [mass], starts, count)
        return [replace(each, value=each.value + shifts[reading]) for each in pairs if each.doubt < abs(each.value) / 2]

    def _mass_stencil(self, discrete: Discrete, reading: int) -> Stencil:
        formula = discrete.background.formula(tuple(self.readings[reading]))
        return Stencil(discrete.mesh, discrete.background, formula, discrete.mesh.interior, lambda *_: 0)

    def _linearised(self, state: State, shift: float, reading: int = 0) -> Linearised:
        self._spend(state, 1)
        return linearised(state.discrete, state.coefficients, *(shift * np.eye(len(self.readings))[reading]))

    def _unknowns(self, state: State) -> Unknowns:
        return Unknowns(state.coefficients, self._still)

    @property
    def _level(self) -> float:
        """The largest offset, in scales."""
        model = self.held.background.model
        return max(abs(model.offsets[name]) / model.scales[name] for name in self.held.background.names)

    def _spend(self, state: State, factors: int) -> None:
        self._work += factors * max(state.discrete.size, _LEAST_WORK)
        if self._work > _WORK:
            raise OutOfWork
