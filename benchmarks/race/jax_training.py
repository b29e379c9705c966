"""What a user writes around the steps of jinns or scimba: drawing points, marching in time, and the clock."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

import jax
import numpy as np
from jax import Array

from benchmarks.race.jax_problems import PROBLEMS, Problem
from benchmarks.race.stopwatch import Stopwatch

jax.config.update("jax_enable_x64", True)

# How many candidates there are for each point that is drawn by its residual.
_CANDIDATES = 8
_BIAS = 0.25
_BROYDEN_STEPS = 20  # of each window in a pass

# A network's weights and an optimizer's own state.
State = tuple[Any, Any]
# One step, on these points inside and these values of the problem's conditions.
Step = Callable[[State, Array, list[Array]], State]


@dataclass(frozen=True)
class SetUp:
    hidden: tuple[int, ...]
    points: int
    activation: str = "tanh"
    condition_weight: float = 10.0
    ridge: float = 1e-3  # the first one
    trusted_length: float = 1.0  # jinns only: the share of a full step from which the ridge shrinks
    halvings: int = 10  # scimba only: of a step's length, before the search gives up and the ridge grows
    redraw: float = 5  # steps between draws of the points
    adaptive: bool = False  # whether half of them go where the residual is large
    windows: int = 1
    first_steps: int = 1  # of each window, before the next one starts from its weights
    later_steps: int = 1  # of each window in each further pass
    hands_on_ridge: bool = False  # whether the next window starts from its ridge too
    natural_passes: float = np.inf  # after these, self-scaled Broyden goes on, with the points fixed
    seed: int = 0


class Learner(Protocol):
    """A library's network, and its two best optimizers, each as its first state and its step."""

    weights: Any

    def field(self, weights: Any, point: Array) -> Array: ...

    def natural_gradient(self) -> tuple[Any, Step]: ...

    def broyden(self) -> tuple[Any, Step]: ...


def initialised(outline: Any, set_up: SetUp) -> Any:
    """Fills a network of shapes with Glorot's weights. NumPy draws them: JAX would compile a draw for each shape."""
    random = np.random.default_rng(set_up.seed)

    def filled(part: Any) -> Any:
        if not isinstance(part, jax.ShapeDtypeStruct):
            return part
        bound = np.sqrt(6 / sum(part.shape)) if part.ndim == 2 else _BIAS
        return jax.device_put(random.uniform(-bound, bound, part.shape))

    return jax.tree.map(filled, outline)


class March:
    """Passes over the windows of time, each with a network of its own. A steady problem has one window.

    No equation names the time, so each window counts it from 0 and all share one compiled step.
    """

    def __init__(self, problem: Problem, set_up: SetUp, learner: Learner) -> None:
        self.problem, self.set_up, self.learner, self.steps, self._passes = problem, set_up, learner, 0, 0
        self._random = np.random.default_rng(set_up.seed)
        self._states = [(learner.weights, None)]
        self._points = [self._spread(set_up.points)] * set_up.windows
        self._ages = [0] * set_up.windows
        self._fields = jax.jit(jax.vmap(learner.field, (None, 0)))
        self._residuals = jax.jit(
            jax.vmap(lambda weights, point: problem.equations(partial(learner.field, weights), point), (None, 0))
        )

    def make_pass(self) -> None:
        set_up = self.set_up
        natural = self._passes < set_up.natural_passes
        if self._passes in (0, set_up.natural_passes):
            self._take_up(*(self.learner.natural_gradient() if natural else self.learner.broyden()))
        steps = (set_up.later_steps if self._passes else set_up.first_steps) if natural else _BROYDEN_STEPS
        for window in range(set_up.windows):
            if window == len(self._states):
                weights, kept = self._states[-1]
                self._states.append((weights, kept if set_up.hands_on_ridge else self._fresh))
            self._train(window, steps, set_up.redraw if natural else np.inf)
        self._passes += 1
        # JAX returns before its work is done, which would leave that work to the stopped clock.
        jax.block_until_ready(self._states)

    def predict(self, points: np.ndarray) -> np.ndarray:
        windows = self.set_up.windows
        owner = np.clip(np.floor(points[:, 1] * windows), 0, windows - 1)
        found = np.empty((len(points), self.problem.fields))
        for window, (weights, _) in enumerate(self._states):
            found[owner == window] = self._fields(weights, points[owner == window] - [0, window / windows])
        return found

    def _take_up(self, first: Any, step: Step) -> None:
        # Without weak types, the second step has the first one's signature and is not compiled anew.
        self._fresh = jax.tree.map(lambda each: jax.device_put(np.asarray(each)), first)
        self._states = [(weights, self._fresh) for weights, _ in self._states]
        self._step = jax.jit(step)

    def _train(self, window: int, steps: int, redraw: float) -> None:
        values = self._values(window)
        for _ in range(steps):
            if self._ages[window] >= redraw:
                self._points[window], self._ages[window] = self._draw(self._states[window][0]), 0
            self._states[window] = self._step(self._states[window], self._points[window], values)
            self._ages[window] += 1
        self.steps += steps

    def _values(self, window: int) -> list[Array]:
        values = [each.values for each in self.problem.conditions]
        if window:
            ends = np.add(self.problem.conditions[0].points, [0, 1 / self.set_up.windows])
            values[0] = self._fields(self._states[window - 1][0], ends)
        return values

    def _spread(self, count: int) -> np.ndarray:
        """A Fibonacci lattice with a random shift, which leaves smaller gaps than random points do."""
        lattice = np.outer(np.arange(count), [1 / count, (np.sqrt(5) - 1) / 2])
        return self.problem.place((lattice + self._random.random(2)) % 1)

    def _draw(self, weights: Any) -> np.ndarray:
        if not self.set_up.adaptive:
            return self._spread(self.set_up.points)
        even, candidates = self._spread(self.set_up.points // 2), self._spread(_CANDIDATES * self.set_up.points)
        sizes = np.linalg.norm(self._residuals(weights, candidates), axis=1)
        wanted = self.set_up.points - len(even)
        return np.concatenate([even, self._random.choice(candidates, wanted, replace=False, p=sizes / sizes.sum())])


def race(set_ups: dict[str, SetUp], learner_of: Callable[[Problem, SetUp], Learner]) -> None:
    watch = Stopwatch()

    def note(event: str, start: float, end: float, **_: Any) -> None:
        # Tracing, lowering and XLA's own work, by JAX's own account.
        if event.startswith("/jax/core/compile/"):
            watch.note_compiling(start, end)

    jax.monitoring.register_event_time_span_listener(note)
    set_up = set_ups[watch.problem]
    problem = PROBLEMS[watch.problem](1 / set_up.windows)
    march, going = March(problem, set_up, learner_of(problem, set_up)), True
    while going:
        march.make_pass()
        going = watch.seconds < watch.cap
        if watch.due or not going:
            watch.mark(march.predict, steps=march.steps)
