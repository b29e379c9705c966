"""The solution that a steady nonlinear problem should return, given the answer that training came to."""

import contextlib
import math
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum

import numpy as np
import sympy as sp

from pinnrun.arrays import Array
from pinnrun.branches.choice import Choice, Sampler
from pinnrun.branches.dynamics import Dynamics, OutOfWork, State
from pinnrun.branches.held import guessed_coefficients, upward, zeros
from pinnrun.branches.mass import diffusions, masses, slope
from pinnrun.branches.ritz import RitzPair
from pinnrun.loss.scales import Scales
from pinnrun.patches.newton import Unsolvable
from pinnrun.problem.structure import equations
from pinnrun.representation.approximation import Approximation
from pinnrun.representation.fields import name_of
from pinnrun.residuals.engine import Engine

# Two solutions are one if they differ by this share of their distance from rest.
_SAME = 0.02
# An answer whose variation is below this share of its scale may be a constant.
_FLAT = 1e-2
# Rates of growth are in units of the slowest decay of a diffusion. The first shift is odd enough to miss them.
_FIRST_SHIFT, _NEUTRAL, _MOST_SHIFTS, _VECTORS = 1.37, 1e-6, 4, 16
# Arnoldi's method at one shift sees a growing mode up to about this many times as fast.
_SIGHT = 20.0
# Newton's method starts at these multiples of the size at which a shape stops being linear.
_SIZES = (3.0, 8.0, 24.0)
_MOST_DESCENTS, _MOST_NAMED = 3, 4


class Stability(StrEnum):
    STABLE = "stable"
    UNSTABLE = "unstable"
    UNCLEAR = ""


@dataclass(frozen=True, eq=False)
class Branch:
    """A solution, with its `values` on the sampler's points, and its `fastest` mode under each reading."""

    state: State
    function: Approximation
    values: Array
    stability: Stability
    fastest: tuple[RitzPair, ...]
    trivial: bool


def chosen_branch(answer: Approximation, engine: Engine, scales: Scales) -> Choice:
    """The offsets of the `scales` are the state of rest."""
    search = _Search(engine, answer, scales)
    with contextlib.suppress(OutOfWork):
        search.run()
    return search.choice()


class _Search:
    """`reached` is the answer's own branch, and `loaded` the one that the motion from rest ends on."""

    def __init__(self, engine: Engine, answer: Approximation, scales: Scales) -> None:
        self.problem, self.answer, self.sampler = engine.problem, answer, Sampler(engine, scales.scales)
        self.values, self.guess = self.sampler.values(answer), self.sampler.guess()
        self.diffusions = diffusions(self.problem)
        self.masses = self._masses(answer)
        self.dynamics = Dynamics(self.problem, scales, list(self._readings()))
        self.found: list[Branch] = []
        self.reached: Branch | None = None
        self.loaded: Branch | None = None
        self.pushed = self.finished = False

    def run(self) -> None:
        flat = self._variation(self.values) < _FLAT
        if self.masses is None and not flat and self.guess is None:
            return
        dynamics, first = self.dynamics, self.dynamics.held.first()
        rest, start = State(first, zeros(first)), State(first, first.fitted(self.answer).coefficients)
        # A flow is dear to solve again, and seldom has two stable states.
        if not flat and self.guess is None and self._is_flow and self._growth(start, 0)[0] is not Stability.UNSTABLE:
            return
        if flat:
            dynamics.floor *= min(1.0, State(first, dynamics.reach(rest, self._bump(rest))).extent)
            self.reached = self._solved(start)
        if self.masses is not None:
            self._from_rest(rest)
        self.reached = self.reached or self._known(self.values) or self._solved(start)
        if self.guess is not None:
            self._from_guess(rest)
        if self.reached is None:
            return
        if self.masses is not None and not self._stable():
            self._descend(self.reached)
        if self.reached.trivial or self.reached.stability is Stability.UNSTABLE or len(self.found) > 1:
            self._look_about(next((each for each in self.found if each.trivial), self.reached))
        self.finished = True

    def choice(self) -> Choice:
        reached = self.reached
        if reached is None and not (self.found and self._variation(self.values) < _FLAT):
            return Choice()
        chosen = self._natural() if self.guess is None else self._likest()
        others = [each for each in self.found if each is not chosen]
        apart = min((self.sampler.size(each.values - chosen.values) for each in others), default=math.inf)
        radius = min(apart / 3, 0.1 if chosen.trivial else 3 * _SAME * chosen.state.extent)
        remarks = tuple(self._remarks(chosen, others))
        # Patches that are too coarse to agree with the answer cannot speak against it.
        if chosen is reached and self.sampler.size(self.values - chosen.values) > radius:
            return Choice(remarks=remarks)
        return Choice(chosen.function, self._named(chosen, others), radius, remarks=remarks)

    # Finding solutions.

    def _from_rest(self, rest: State) -> None:
        with contextlib.suppress(Unsolvable):
            if (fastest := self._growth(rest, 0)[1]) is not None:
                start = self._added(self.dynamics.relaxed(rest, fastest, 0))
                self.loaded = self._descend(start)
                self.pushed = self.loaded is start and start.state.extent > self.dynamics.floor

    def _descend(self, branch: Branch) -> Branch | None:
        """From an unstable solution, the one that its fastest disturbance leads to."""
        for _ in range(_MOST_DESCENTS):
            if branch.stability is not Stability.UNSTABLE:
                return branch
            if (lower := next((each for each in self._falls(branch) if each is not branch), None)) is None:
                return None
            branch = lower
        return None if branch.stability is Stability.UNSTABLE else branch

    def _falls(self, branch: Branch) -> Iterator[Branch]:
        for reading in range(len(self.dynamics.readings)):
            fastest = branch.fastest[reading]
            for disturbance in self._disturbances(branch, reading):
                for sign in (1, -1):
                    with contextlib.suppress(Unsolvable):
                        yield self._added(
                            self.dynamics.relaxed(branch.state.moved(sign * disturbance), fastest, reading)
                        )

    def _look_about(self, centre: Branch) -> None:
        """Opposite the stable solution, as symmetry often has one, and at several sizes along a disturbance."""
        if self.loaded is not None and self.loaded is not centre and centre.stability is Stability.UNSTABLE:
            state = self.loaded.state
            self._solved(
                State(state.discrete, 2 * state.discrete.fitted(centre.function).coefficients - state.coefficients)
            )
        disturbance = next(self._disturbances(centre, 0))
        for sign in (1, -1):
            for size in _SIZES:
                found = self._solved(centre.state.moved(sign * size * disturbance))
                if found is None or (found is not centre and found.stability is Stability.STABLE):
                    break
        # A population with a threshold has a stable state beyond the unstable one.
        if centre.stability is Stability.STABLE and (last := self.found[-1]).stability is Stability.UNSTABLE:
            for branch in self._falls(last):
                if branch is not centre:
                    break

    def _from_guess(self, rest: State) -> None:
        """A guess that is too small for its branch falls back to a constant, so it is then made larger."""
        guess = guessed_coefficients(rest.discrete)
        found = self._solved(rest.moved(guess))
        if (found is None or found.trivial) and rest.moved(guess).extent > self.dynamics.floor:
            for size in _SIZES:
                found = self._solved(rest.moved(size * self.dynamics.reach(rest, guess)))
                if found is not None and not found.trivial:
                    break

    def _disturbances(self, branch: Branch, reading: int) -> Iterator[Array]:
        """Each leans upward, and has the size at which it stops being linear.

        On a large domain many modes of a constant grow alike, and a mix of them could make a population negative.
        """
        state = branch.state
        if not branch.fastest or (branch.trivial and len(self.diffusions) == 1):
            yield self.dynamics.reach(state, self._bump(state))
        if branch.fastest:
            mode = self.dynamics.reach(state, branch.fastest[reading].coefficients)
            yield mode * np.sign(upward(state.discrete, mode[None]))

    def _bump(self, state: State) -> Array:
        unit = (state.discrete.mesh.interior.points - self.problem.low) / (self.problem.high - self.problem.low)
        return state.discrete.fit(np.sin(np.pi * unit).prod(axis=1)[:, None] * self.sampler.scales.T)

    def _solved(self, start: State) -> Branch | None:
        try:
            return self._added(self.dynamics.solved(start))
        except Unsolvable:
            return None

    def _added(self, state: State) -> Branch:
        function = self._function(state)
        values = self.sampler.values(function)
        if (known := self._known(values)) is not None:
            return known
        trivial = self._variation(values) < self.dynamics.floor + 1e-6 * state.extent
        self.found.append(Branch(state, function, values, *self._stability(state, function), trivial))
        return self.found[-1]

    def _known(self, values: Array) -> Branch | None:
        for each in self.found:
            if self.sampler.size(values - each.values) <= _SAME * each.state.extent + 10 * self.dynamics.floor:
                return each
        return None

    def _function(self, state: State) -> Approximation:
        return self.dynamics.held.function(state.discrete, state.coefficients, {})

    def _variation(self, values: Array) -> float:
        return self.sampler.size(values - values.mean(axis=1, keepdims=True))

    # Their stability.

    @property
    def _is_flow(self) -> bool:
        return len(self.diffusions) < len(self.problem.components) and len(self.problem.coordinates) > 1

    def _masses(self, function: Approximation) -> list[sp.Expr] | None:
        return masses(self.diffusions, lambda expressions: self.sampler.evaluate(function, expressions))

    def _readings(self) -> Iterator[list[sp.Expr]]:
        """Nothing says how fast one field moves beside another. They may diffuse alike, or each have the mass 1."""
        if self.masses is None:
            return
        means = self.sampler.evaluate(self.answer, self.masses).mean(axis=1)
        alike = np.ptp(np.abs(means)) < 0.01 * np.abs(means).min()
        for reading in [self.masses, np.sign(means) * np.abs(means).min()][: 1 if alike else 2]:
            moving = {each.number: mass * each.component for each, mass in zip(self.diffusions, reading, strict=True)}
            yield [moving.get(number, sp.S.Zero) for number in range(len(equations(self.problem)))]

    def _stability(self, state: State, function: Approximation) -> tuple[Stability, tuple[RitzPair, ...]]:
        own = self._masses(function)
        if own is None or self.masses is None:
            return Stability.UNCLEAR, ()
        if (self.sampler.evaluate(function, [a * b for a, b in zip(own, self.masses, strict=True)]) < 0).any():
            return Stability.UNCLEAR, ()
        found = [self._growth(state, reading) for reading in range(len(self.dynamics.readings))]
        fastest = tuple(pair for _, pair in found if pair is not None)
        if len(fastest) < len(found):
            return Stability.UNCLEAR, ()
        return found[0][0] if found[0][0] is found[-1][0] else Stability.UNCLEAR, fastest

    def _growth(self, state: State, reading: int) -> tuple[Stability, RitzPair | None]:
        """A mode that oscillates as it grows would depend on the masses, and so leaves it unclear."""
        pairs, shift, bound = [], _FIRST_SHIFT, self._fastest_reaction(state, reading)
        for _ in range(_MOST_SHIFTS):
            with contextlib.suppress(Unsolvable):
                pairs += self.dynamics.growths(state, shift, _VECTORS, reading)
            highest = max((each.value.real for each in pairs), default=0.0)
            if highest < 2 * shift and bound < _SIGHT * shift:
                break
            shift = max(2 * highest, bound)
        if (fastest := max(pairs, key=lambda each: each.value.real - each.doubt, default=None)) is None:
            return Stability.UNCLEAR, None
        rate, doubt = fastest.value, fastest.doubt + _NEUTRAL
        if rate.real > 2 * doubt > abs(rate.imag):
            return Stability.UNSTABLE, fastest
        return Stability.STABLE if rate.real < -doubt else Stability.UNCLEAR, fastest

    def _fastest_reaction(self, state: State, reading: int) -> float:
        """The rate at which a field would grow by its own undifferentiated terms, where that is greatest."""
        stated, moving = equations(self.problem), self.dynamics.readings[reading]
        rates = [
            -slope(stated[each.number], each.component) * each.component / moving[each.number]
            for each in self.diffusions
        ]
        return float(np.nan_to_num(self.sampler.evaluate(self._function(state), rates), posinf=0).max())

    # Choosing among them.

    def _stable(self) -> list[Branch]:
        ranked = [each for each in (self.loaded, self.reached, *self.found) if each is not None]
        return [each for each in ranked if each.stability is Stability.STABLE]

    def _natural(self) -> Branch:
        reached = self.reached or self.found[0]
        lasting = (each for each in (reached, *self.found) if each.stability is not Stability.UNSTABLE)
        return next(iter(self._stable()), next(lasting, reached))

    def _likest(self) -> Branch:
        """A guess that varies asks for a solution that does, if one leans its way."""
        assert self.guess is not None
        guess, given = self.guess
        shape = (guess - guess.mean(axis=1, keepdims=True)) / self.sampler.scales**2
        varies = self._variation(guess) > self.dynamics.floor
        leaning = [each for each in self.found if varies and not each.trivial and (shape * each.values).sum() > 0]
        return min(leaning or self.found, key=lambda each: self.sampler.size((each.values - guess) * given))

    def _remarks(self, chosen: Branch, others: list[Branch]) -> Iterator[str]:
        name = self._named(chosen, others)
        if not others:
            if chosen.trivial or chosen.stability is Stability.UNSTABLE:
                limit = "" if self.finished else " in the work that it may take"
                yield f"The answer is {name}. A search found no other{limit}."
            return
        why = ""
        if self.guess is not None:
            why = ", which the guess picked"
        elif chosen is self.loaded and self.pushed and len(set(self._stable())) > 1:
            why = ", which is reached by raising the load from zero"
        named = "; ".join(self._named(each, [chosen]) for each in others[:_MOST_NAMED])
        yield f"The problem has several solutions. The answer is {name}{why}."
        yield f"Also found: {named}. A field's `guess` picks another."

    def _named(self, branch: Branch, others: list[Branch]) -> str:
        """By the range of the field that tells it best from the others."""
        gaps = sum((np.abs(each.values - branch.values).mean(axis=1) for each in others), 0 * branch.values[:, 0])
        index = int(np.argmax(gaps / self.sampler.scales[:, 0] >= 1e-3 * (gaps / self.sampler.scales[:, 0]).max()))
        component = self.problem.components[index]
        points = np.vstack([part.elements.points for part in branch.state.discrete.parts])
        name, values = name_of(component), self.sampler.evaluate(branch.function, [component], points)[0]
        least = max(1e-3 * np.ptp(values), 10 * self.dynamics.floor * self.sampler.scales[index, 0])
        low, high = (f"{each * (abs(each) > least) + 0.0:.4g}" for each in (values.min(), values.max()))
        words = " ".join(filter(None, ["the", branch.stability, "trivial" * branch.trivial, "solution"]))
        return f"{words} {name} = {low}" if branch.trivial else f"{words} with {name} from {low} to {high}"
