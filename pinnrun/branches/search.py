"""The search for the solutions of a steady nonlinear problem, beside the answer that training came to."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from pinnrun.arrays import Array
from pinnrun.branches.choice import Sampler
from pinnrun.branches.dynamics import OutOfWork, State
from pinnrun.branches.held import guessed_coefficients, upward, zeros
from pinnrun.branches.stability import Analysis, Growth, Stability
from pinnrun.loss.scales import Scales
from pinnrun.patches.cutting import Unsolvable
from pinnrun.representation.approximation import Approximation

# Two solutions are one if they differ by this share of their distance from rest.
SAME = 0.02
# An answer whose variation is below this share of its scale may be a constant.
_FLAT = 1e-2
# Newton's method starts at these multiples of the size at which a shape stops being linear.
_SIZES = (3.0, 8.0, 24.0)
_MOST_DESCENTS = 3
# The range of a constant's noise is within this many times its RMS.
_PEAK = 30.0


@dataclass(frozen=True, eq=False)
class Branch:
    """A solution, with its `values` on the sampler's points. In a `trivial` one every field is a constant."""

    state: State
    function: Approximation
    values: Array
    growth: Growth
    trivial: bool

    @property
    def stable(self) -> bool:
        return self.growth.stability is Stability.STABLE

    @property
    def unstable(self) -> bool:
        return self.growth.stability is Stability.UNSTABLE


class Search:
    """Of the solutions `found`, the answer's own is `reached`, and the motion from rest ends on `loaded`.

    That was `pushed` there if a load drove it all the way. The offsets of the `scales` are the state of rest.
    """

    def __init__(self, sampler: Sampler, answer: Approximation, scales: Scales) -> None:
        self._problem, self._sampler, self._answer = sampler.engine.problem, sampler, answer
        self._analysis = Analysis(sampler, answer, scales)
        self.dynamics = self._analysis.dynamics
        self.found: list[Branch] = []
        self.reached: Branch | None = None
        self.loaded: Branch | None = None
        self.pushed = self.finished = False
        with contextlib.suppress(OutOfWork):
            self._run()
            self.finished = True

    def _run(self) -> None:
        values, moving, guessed = self._sampler.values(self._answer), self._analysis.moving, self._sampler.guess()
        flat = self._sampler.variation(values) < _FLAT
        if not (moving or flat or guessed):
            return
        first = self.dynamics.held.first()
        rest, start = State(first, zeros(first)), State(first, first.fitted(self._answer).coefficients)
        # A flow is dear to solve again, and seldom has two stable states.
        flow = moving < len(self._problem.components) and len(self._problem.coordinates) > 1
        if flow and not (flat or guessed) and self._analysis.growth(start, 1).stability is not Stability.UNSTABLE:
            return
        if flat:
            self.dynamics.floor *= min(1.0, State(first, self.dynamics.reach(rest, self._bump(rest))).extent)
            self.reached = self._solved(start) or self._solved(rest) or self._along(rest, self._bump(rest))
        self._from_rest(rest)
        self.reached = self.reached or self._known(values) or self._solved(start)
        if guessed:
            self._from_guess(rest)
        if self.reached is None:
            return
        if not any(each.stable for each in self.found):
            self._descend(self.reached)
        if self.reached.trivial or self.reached.unstable or len(self.found) > 1:
            self._look_about(next((each for each in self.found if each.trivial), self.reached))

    def _from_rest(self, rest: State) -> None:
        with contextlib.suppress(Unsolvable):
            if fastest := self._analysis.growth(rest, 1).fastest:
                start = self._added(self.dynamics.relaxed(rest, fastest[0], 0))
                self.loaded = self._descend(start)
                self.pushed = self.loaded is start and start.state.extent > self.dynamics.floor

    def _along(self, rest: State, shape: Array) -> Branch | None:
        """From ever larger multiples of a shape, since a start that is too small falls back to a constant."""
        reach = self.dynamics.reach(rest, shape)
        found = (self._solved(rest.moved(size * reach)) for size in _SIZES)
        return next((each for each in found if each and not each.trivial), None)

    def _from_guess(self, rest: State) -> None:
        guess = guessed_coefficients(rest.discrete)
        found = self._solved(rest.moved(guess))
        if (found is None or found.trivial) and rest.moved(guess).extent > self.dynamics.floor:
            self._along(rest, guess)

    def _descend(self, branch: Branch) -> Branch | None:
        """From an unstable solution to one that is not, by way of its fastest disturbances."""
        for _ in range(_MOST_DESCENTS):
            if not branch.unstable or (lower := self._fallen(branch, branch)) is None:
                break
            branch = lower
        return None if branch.unstable else branch

    def _fallen(self, branch: Branch, unwanted: Branch) -> Branch | None:
        for reading, fastest in enumerate(branch.growth.fastest):
            for push in (sign * each for each in self._disturbances(branch, reading) for sign in (1, -1)):
                with contextlib.suppress(Unsolvable):
                    found = self._added(self.dynamics.relaxed(branch.state.moved(push), fastest, reading))
                    if found is not unwanted:
                        return found
        return None

    def _look_about(self, centre: Branch) -> None:
        """Opposite the stable solution, as symmetry often has one, and at several sizes along a disturbance."""
        if self.loaded and centre.unstable:
            state = self.loaded.state
            self._solved(state.moved(2 * (state.discrete.fitted(centre.function).coefficients - state.coefficients)))
        disturbance = next(self._disturbances(centre, 0))
        for sign in (1, -1):
            for size in _SIZES:
                found = self._solved(centre.state.moved(sign * size * disturbance))
                if found is None or (found is not centre and found.stable):
                    break
        # A population with a threshold has a stable state beyond the unstable one.
        if centre.stable and self.found[-1].unstable:
            self._fallen(self.found[-1], centre)

    def _disturbances(self, branch: Branch, reading: int) -> Iterator[Array]:
        """Each leans upward, and has the size at which it stops being linear.

        On a large domain many modes of a constant grow alike, and a mix of them could make a population negative.
        """
        state, fastest = branch.state, branch.growth.fastest
        if not fastest or (branch.trivial and self._analysis.moving == 1):
            yield self.dynamics.reach(state, self._bump(state))
        if fastest:
            mode = fastest[reading].coefficients
            yield self.dynamics.reach(state, mode * np.sign(upward(state.discrete, mode[None])))

    def _bump(self, state: State) -> Array:
        unit = (state.discrete.mesh.interior.points - self._problem.low) / (self._problem.high - self._problem.low)
        return state.discrete.fit(np.sin(np.pi * unit).prod(axis=1)[:, None] * self._sampler.scales.T)

    def _solved(self, start: State) -> Branch | None:
        try:
            return self._added(self.dynamics.solved(start))
        except Unsolvable:
            return None

    def _added(self, state: State) -> Branch:
        function = self.dynamics.function(state)
        values = self._sampler.values(function)
        if known := self._known(values):
            return known
        growth = self._analysis.growth(state)
        # Coarse patches may leave a front anywhere that costs next to nothing.
        if growth.neutral and (known := next((each for each in self.found if each.growth.neutral), None)):
            return known
        least = self.dynamics.floor + 1e-6 * state.extent
        # A thin layer may lie between the sampler's points, but not between those of the patches.
        nodes = self._sampler.evaluate(function, self._problem.components, state.discrete.mesh.interior.points)
        spread = np.ptp(nodes / self._sampler.scales, axis=1).max()
        trivial = bool(self._sampler.variation(values) < least and spread < _PEAK * least)
        self.found.append(Branch(state, function, values, growth, trivial))
        return self.found[-1]

    def _known(self, values: Array) -> Branch | None:
        for each in self.found:
            if self._sampler.size(values - each.values) <= SAME * each.state.extent + 10 * self.dynamics.floor:
                return each
        return None
