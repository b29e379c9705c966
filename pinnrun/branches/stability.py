"""Whether the solutions of a steady nonlinear problem are stable, where that has a clear meaning."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum

import numpy as np
import sympy as sp

from pinnrun.branches.choice import Sampler
from pinnrun.branches.dynamics import Dynamics, State
from pinnrun.branches.mass import diffusions, masses, slope
from pinnrun.branches.ritz import RitzPair
from pinnrun.loss.scales import Scales
from pinnrun.patches.cutting import Unsolvable
from pinnrun.problem.structure import equations
from pinnrun.representation.approximation import Approximation

# Rates of growth are in units of the slowest decay of a diffusion. The first shift is odd enough to miss them.
_FIRST_SHIFT, _NEUTRAL, _MOST_SHIFTS, _VECTORS = 1.37, 1e-6, 4, 16
# Arnoldi's method at one shift sees a growing mode up to about this many times as fast.
_SIGHT = 20.0


class Stability(StrEnum):
    """Each value is the word for it in a remark."""

    STABLE = "stable"
    UNSTABLE = "unstable"
    UNCLEAR = ""


@dataclass(frozen=True)
class Growth:
    """The `fastest` mode of a state under each reading of the masses. There are none where they have no meaning."""

    fastest: tuple[RitzPair, ...] = ()

    @property
    def stability(self) -> Stability:
        found = set(map(_stability, self.fastest))
        return found.pop() if len(found) == 1 else Stability.UNCLEAR

    @property
    def neutral(self) -> bool:
        """Whether some change of the state costs next to nothing, as a shift of a front does."""
        return any(abs(each.value) < 2 * each.doubt + _NEUTRAL for each in self.fastest)


class Analysis:
    """The signs of the masses are taken at `function`."""

    def __init__(self, sampler: Sampler, function: Approximation, scales: Scales) -> None:
        self._sampler, self._problem = sampler, sampler.engine.problem
        self._diffusions = diffusions(self._problem)
        self._masses = self._masses_at(function)
        self.dynamics = Dynamics(self._problem, scales, list(self._readings(function)))

    @property
    def moving(self) -> int:
        """How many components have a mass. It is 0 if stability has no meaning."""
        return len(self._masses)

    def growth(self, state: State, readings: int = 2) -> Growth:
        function = self.dynamics.function(state)
        if not (self._masses and (own := self._masses_at(function))):
            return Growth()
        if (self._sampler.evaluate(function, [a * b for a, b in zip(own, self._masses, strict=True)]) < 0).any():
            return Growth()
        found = [self._fastest(state, each) for each in range(len(self.dynamics.readings))[:readings]]
        return Growth() if None in found else Growth(tuple(filter(None, found)))

    def _masses_at(self, function: Approximation) -> list[sp.Expr]:
        return masses(self._diffusions, lambda expressions: self._sampler.evaluate(function, expressions))

    def _readings(self, function: Approximation) -> Iterator[list[sp.Expr]]:
        """Nothing says how fast one field moves beside another. They may diffuse alike, or each have the mass 1."""
        if not self._masses:
            return
        means = self._sampler.evaluate(function, self._masses).mean(axis=1)
        alike = np.ptp(np.abs(means)) < 0.01 * np.abs(means).min()
        for reading in [self._masses, np.sign(means) * np.abs(means).min()][: 1 if alike else 2]:
            moving = {each.number: mass * each.component for each, mass in zip(self._diffusions, reading, strict=True)}
            yield [moving.get(number, sp.S.Zero) for number in range(len(equations(self._problem)))]

    def _fastest(self, state: State, reading: int) -> RitzPair | None:
        pairs, shift, bound = [], _FIRST_SHIFT, self._fastest_reaction(state, reading)
        for _ in range(_MOST_SHIFTS):
            with contextlib.suppress(Unsolvable):
                pairs += self.dynamics.growths(state, shift, _VECTORS, reading)
            highest = max((each.value.real for each in pairs), default=0.0)
            if highest < 2 * shift and bound < _SIGHT * shift:
                break
            shift = max(2 * highest, bound)
        return max(pairs, key=lambda each: each.value.real - each.doubt, default=None)

    def _fastest_reaction(self, state: State, reading: int) -> float:
        """The rate at which a field would grow by its own undifferentiated terms, where that is greatest."""
        stated, moving = equations(self._problem), self.dynamics.readings[reading]
        rates = [
            -slope(stated[each.number], each.component) * each.component / moving[each.number]
            for each in self._diffusions
        ]
        return float(np.nan_to_num(self._sampler.evaluate(self.dynamics.function(state), rates), posinf=0).max())


def _stability(fastest: RitzPair) -> Stability:
    """A mode that oscillates as it grows would depend on the masses, and so leaves it unclear."""
    rate, doubt = fastest.value, fastest.doubt + _NEUTRAL
    if rate.real > 2 * doubt > abs(rate.imag):
        return Stability.UNSTABLE
    return Stability.STABLE if rate.real < -doubt else Stability.UNCLEAR
