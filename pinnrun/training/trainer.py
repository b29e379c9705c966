"""The training of one window: steps of an optimizer on points that are redrawn, keeping the best weights."""

import copy
import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pinnrun.arrays import Array
from pinnrun.cancellation import shielded
from pinnrun.errors import Breakdown
from pinnrun.loss.collocation import CollocationSet
from pinnrun.loss.noise import DataWeights, prior_weight
from pinnrun.loss.objective import Collocation, Objective
from pinnrun.loss.robust import trust_in
from pinnrun.loss.scales import Scales
from pinnrun.problem.symbols import DOMAIN
from pinnrun.representation.approximation import Approximation
from pinnrun.residuals.system import System
from pinnrun.settings import SamplerSettings
from pinnrun.training.adam import Adam
from pinnrun.training.balance import BALANCES, balanced
from pinnrun.training.causal import Causal, CausalState
from pinnrun.training.optimizer import Optimizer
from pinnrun.training.optimizers import optimizer_for
from pinnrun.training.plan import SKETCH_COLUMNS, is_sketched, points_for
from pinnrun.training.summary import TrainingSummary
from pinnrun.training.traits import traits_of

_MOST_HELD_OUT = 8192
# Steps on the same points, from which a recording of the gradient saves more than it costs.
_WORTH_RECORDING = 50
# The weights of robust readings are renewed once one of them would change by this, as a logarithm.
_NEW_TRUST = 0.7


@dataclass
class Record:
    """How training has gone. Losses are plain sums of squares by line; `trail` has (step, least held-out residual)."""

    steps: int = 0
    drawn_at: int = 0
    balanced_at: int = -1
    trained: Array | None = None
    held_out: Array | None = None
    best: Array | None = None
    best_trained: Array | None = None
    trail: list[tuple[int, float]] = field(default_factory=list)


@dataclass(frozen=True, eq=False)
class TrainerState:
    """All that it takes to go on with the same numbers. Before the first points are drawn, the defaults hold.

    `count` is the points wanted in the domain. `key` tells this trainer's random numbers from any other's, and they
    depend on nothing else but the step. `scales` size the residuals.
    """

    current: Approximation
    count: int
    key: tuple[int, ...]
    scales: Scales
    warmup: int = 0
    causal_start: bool = True
    validated_start: bool = False
    data: DataWeights | None = None
    trust: Mapping[str, Array] = field(default_factory=dict)
    best_vector: Tensor | None = None
    record: Record = field(default_factory=Record)
    drawn: Collocation = field(default_factory=dict)
    balance: Array | None = None
    causal: CausalState | None = None
    optimizer: Mapping[str, Any] | None = None
    starter: Mapping[str, Any] | None = None


class WindowTrainer:
    """Making one is cheap: points are drawn by `prepare`. That and `step` may be cancelled, and then taken again."""

    def __init__(self, objective: Objective, state: TrainerState) -> None:
        self.objective, self.model, self._start = objective, state.current.model, state
        self.settings = settings = objective.settings
        self.count, self.warmup, self.drawn = state.count, state.warmup, state.drawn
        self.vector = objective.engine.tensor(state.current.vector)
        best = self.vector if state.best_vector is None else objective.engine.tensor(state.best_vector)
        self.best = Approximation(self.model, best)
        self.record = replace(state.record, trail=list(state.record.trail))
        self.sketched = is_sketched(settings, len(self.vector))
        self.optimizer = optimizer_for(settings, self.vector)
        self.starter = Adam(settings, self.vector) if state.warmup else None
        for optimizer, saved in ((self.optimizer, state.optimizer), (self.starter, state.starter)):
            if optimizer is not None and saved is not None:
                optimizer.load(saved)
        self.user_weights = np.array([settings.loss.weights.get(name, 1.0) for name in objective.names])
        self.balance = np.ones(len(objective.lines)) if state.balance is None else state.balance
        self.causal = None if state.causal is None else Causal(state.causal)
        self.data: DataWeights | None = None
        self._system: System | None = None
        self._fixed: System | None = None
        objective.size_by(state.scales, self.model.enriched)
        objective.trust = state.trust or objective.trust
        if objective.observed.any() and settings.loss.balance == "scaled":
            stated = DataWeights.of(objective)
            # Readings that counted for more than collocation points would be met between those, whatever the equations.
            stated.level = min(1.0, math.sqrt(stated.present.sum() / state.count))
            self.data = stated if state.data is None else replace(state.data, stated=stated.stated)

    def state(self) -> TrainerState:
        return replace(
            self._start,
            current=Approximation(self.model, self.vector),
            data=copy.copy(self.data),
            trust=self.objective.trust,
            best_vector=self.best.vector,
            record=replace(self.record, trail=list(self.record.trail)),
            drawn=self.drawn,
            balance=self.balance,
            causal=None if self.causal is None else self.causal.state(),
            optimizer=self.optimizer.state(),
            starter=None if self.starter is None else self.starter.state(),
        )

    @property
    def active(self) -> Optimizer:
        return self.starter if self.starter is not None and self.record.steps < self.warmup else self.optimizer

    @property
    def weights(self) -> Array:
        """Of each line's squares, without those that follow the training."""
        weights = self.user_weights.copy()
        if self.data is not None:
            weights[self.objective.observed] *= self.data.weights
        if self.objective.believed.any():
            weights[self.objective.believed] = prior_weight(self.objective, weights, self.record.held_out)
        return weights

    @property
    def points(self) -> int:
        """In the domain."""
        return len(self.drawn.get(DOMAIN, ()))

    @property
    def arrived(self) -> bool:
        """Whether all times count in the loss."""
        return self.causal is None or self.causal.arrived

    @property
    def residual(self) -> float:
        """The held-out residual of the best weights, without the observations."""
        if self.record.best is None:
            return math.inf
        return float(np.sqrt((self.user_weights * self.record.best)[self.objective.physical].sum()))

    @property
    def system(self) -> System:
        """The rows on the training points."""
        self.prepare()
        assert self._system is not None
        return self._system

    def prepare(self) -> None:
        if self._system is not None:
            return
        start, settings = self._start, self.settings
        self.drawn = self.drawn or self._draw()
        system = self._build()
        if self.causal is None and start.causal_start and settings.schedule.epsilon:
            self.causal = self._first_causal(system)
        if start.validated_start and self.record.held_out is None:
            self._take_in(self._held_out_losses(self._held_out, self.vector))
        self._weight_rows(system)

    def step(self, last: bool = False) -> bool:
        """Take one step, and say whether it was validated on the held-out points."""
        optimizer, record = self.active, self.record
        self.prepare()
        if optimizer.allows_change():
            self._change(optimizer)
        vector, plain = optimizer.step(self.system, self.vector)
        validating = (record.steps + 1) % optimizer.check_every == 0 or last or optimizer.stuck is not None
        # To ask a GPU is to wait for it, so there a breakdown shows only at the next validation.
        broken = vector.device.type == "cpu" and not math.isfinite(vector.sum())
        if validating or optimizer.check_every <= 10 or not record.steps or broken:
            record.trained = self._finite(self.system, plain, vector)
        self.vector = vector
        record.steps += 1
        if self.causal is not None and self.active.allows_change():
            self.causal.renew(self.system, plain)
            self._follow_front(self.system)
        if validating:
            with shielded():
                self.validate()
        return validating

    def validate(self) -> None:
        """Measure the held-out residual, and keep the weights if they are the best."""
        self._set_wild_readings_aside()
        if self._take_in(self._held_out_losses(self._held_out, self.vector)) or self.objective.believed.any():
            self._weight_rows(self.system)

    def losses(self, approximation: Approximation) -> Array:
        """The plain loss of each line on the training points, for these networks or for corrected ones."""
        self.prepare()
        own = approximation.model is self.model
        system = self.system if own else self.objective.system(approximation.model, self.drawn)
        return system.by_line(system.plain(self.objective.engine.tensor(approximation.vector)), len(self.balance))

    def held_out_losses(self, approximation: Approximation) -> Array:
        """The same on the held-out points, for any answer on this window, with its times weighted as here."""
        if approximation is self.best and self.record.best is not None:
            return self.record.best
        model = replace(approximation.model, time_weights=self.model.time_weights)
        system = self.objective.system(model, self._held_out_points)
        return self._held_out_losses(system, self.objective.engine.tensor(approximation.vector))

    def summary(self) -> TrainingSummary | None:
        record, objective = self.record, self.objective
        if record.best is None:
            return None
        return TrainingSummary(
            trained=objective.by_name(record.best if record.trained is None else record.trained),
            held_out=objective.by_name(record.best),
            weights=dict(zip(objective.names, (self.weights * self.balance).tolist(), strict=True)),
            points=self.points,
            front=self.causal.front if self.causal is not None and self.causal.stalled else None,
        )

    @cached_property
    def _held_out_points(self) -> Collocation:
        count = min(2 * self.count, _MOST_HELD_OUT)
        return self.objective.draw(SamplerSettings("sobol"), count, self.best, self._random(apart=True))

    @cached_property
    def _held_out(self) -> System:
        return self.objective.system(self.model, self._held_out_points)

    def _held_out_losses(self, system: System, vector: Tensor) -> Array:
        return system.by_line(system.plain(vector), len(self.balance))

    def _take_in(self, losses: Array) -> bool:
        """Record the held-out losses of the present weights, and say whether the observations' weights changed."""
        record, observed = self.record, self.objective.observed
        record.held_out = losses
        if not np.isfinite(losses).all():
            return False
        adapting = self.active is self.optimizer and self.optimizer.allows_change()
        physics = float((self.user_weights * self.objective.physical) @ losses)
        if reweighted := self.data is not None and adapting and self.data.adapt(losses[observed], physics):
            record.trail.clear()
        # While a causal front advances, the held-out residual speaks of times that are not yet trained.
        if record.best is None or not self.arrived or self._is_best(losses):
            record.best, record.best_trained = losses, record.trained
            self.best = Approximation(self.model, self.vector)
        record.trail.append((record.steps, self.residual))
        return reweighted

    def _set_wild_readings_aside(self) -> None:
        """Reweighted least squares. Losses under other weights cannot be compared, so the best weights are forgotten.

        The trail stays. It is of the physics alone, and among thousands of readings some weight always changes.
        """
        objective, current = self.objective, Approximation(self.model, self.vector)
        robust = [each.observation for each in objective.sets if each.observation and each.observation.robust]
        trust = {each.name: trust_in(objective.engine, each, current) for each in robust}
        moves = (np.abs(np.log(each / objective.trust.get(name, 1.0))).max() for name, each in trust.items())
        if self.active.allows_change() and max(moves, default=0.0) > _NEW_TRUST:
            objective.trust, self._system, self._fixed = {**objective.trust, **trust}, None, None
            self.__dict__.pop("_held_out", None)
            self.record.best = None

    def _is_best(self, held_out: Array) -> bool:
        record, weights = self.record, self.weights
        assert record.best is not None
        now, then = weights @ held_out, weights @ record.best
        # On fixed points a large network grows ripples between them, which swell the held-out residual and hardly
        # move the solution. So under a first-order optimizer the training loss has an equal say.
        rippling = not traits_of(self.settings).linearises and not self.settings.sampler.redraw
        if rippling and record.trained is not None and record.best_trained is not None:
            now, then = now * (weights @ record.trained), then * (weights @ record.best_trained)
        return bool(now < then)

    def _draw(self) -> Collocation:
        current = Approximation(self.model, self.vector)
        return self.objective.draw(self.settings.sampler, self.count, current, self._random())

    def _change(self, optimizer: Optimizer) -> None:
        record, sampler, name = self.record, self.settings.sampler, self.settings.loss.balance
        batched = any(len(each.points) > sampler.batch for each in self.objective.problem.observations)
        period = sampler.redraw or (optimizer.check_every if batched else 0)
        redrawing = period and (record.steps - record.drawn_at >= period or optimizer.stuck)
        if redrawing:
            drawn = self._draw()
            observed = {each.key for each in self.objective.sets if each.observation is not None}
            self.drawn = drawn if sampler.redraw else self.drawn | {key: drawn[key] for key in observed}
            record.drawn_at = record.steps
        if redrawing or self.sketched:
            self._system = None
            self._weight_rows(self._build())
        if name in BALANCES and (record.balanced_at < 0 or record.steps - record.balanced_at >= optimizer.check_every):
            found = balanced(name, self.system, self.vector, self.objective.names, self._random())
            found[~(self.objective.physical | self.objective.observed)] = 1
            self.balance = found if record.balanced_at < 0 else self.balance**0.7 * found**0.3
            record.balanced_at = record.steps
            self._weight_rows(self.system)

    def _build(self) -> System:
        drawn = self.drawn
        if self.sketched:
            count = points_for(self.objective.problem, self.settings, SKETCH_COLUMNS)
            drawn = self.objective.batch(drawn, round(count), self._random())
        sampler = self.settings.sampler
        # A set whose points a redraw cannot change keeps its rows, and the recording of their gradient.
        fixed = {each.key: drawn[each.key] for each in self.objective.sets if not self._is_redrawn(each)}
        if fixed and self._fixed is None:
            self._fixed = self.objective.system(self.model, fixed)
            self._fixed.expect_many_gradients()
        if self._fixed is not None and len(fixed) == len(drawn):
            return self._fixed
        redrawn = {key: each for key, each in drawn.items() if key not in fixed}
        system = self.objective.system(self.model, redrawn, priors=self._fixed is None)
        if not self.sketched and not 0 < sampler.redraw < _WORTH_RECORDING:
            system.expect_many_gradients()
        return system if self._fixed is None else system.joined(self._fixed)

    def _is_redrawn(self, collocation_set: CollocationSet) -> bool:
        sampler = self.settings.sampler
        if collocation_set.observation is not None:
            return len(collocation_set.observation.points) > sampler.batch
        return bool(collocation_set.ground.dimension and (sampler.redraw or self.sketched))

    def _weight_rows(self, system: System) -> None:
        self._system = system
        self._standing = self.vector.new_tensor(np.sqrt(self.weights * self.balance)[system.lines])
        self._follow_front(system)

    def _follow_front(self, system: System) -> None:
        system.row_weights = self._standing
        if self.causal is not None:
            system.row_weights = self._standing * self.causal.row_weights(system).sqrt().to(self._standing.dtype)

    def _finite(self, system: System, plain: Tensor, vector: Tensor) -> Array:
        losses = system.by_line(plain, len(self.objective.lines))
        if not np.isfinite(losses).all():
            rows = ~torch.isfinite(plain.double().square()).cpu().numpy()
            raise Breakdown(
                f"The loss term {self.objective.names[system.lines[rows.argmax()]]} is not finite at step "
                f"{self.record.steps + 1}, as at {self.objective.problem.spot(system.points[rows.argmax()])}. "
                "Look for a root, a logarithm or a division there. An `ansatz` can keep a field positive."
            )
        if not torch.isfinite(vector).all():
            name = self.objective.names[int(losses.argmax())]
            raise Breakdown(
                f"The gradient is not finite at step {self.record.steps + 1}. The largest loss term is {name}."
            )
        return losses

    def _first_causal(self, system: System) -> Causal:
        schedule, axis = self.settings.schedule, self.objective.problem.time_axis
        assert schedule.epsilon is not None and axis is not None
        edges, urgency = np.linspace(*self.objective.span, schedule.slices + 1), self.objective.urgency()
        averaged, even = self.settings.loss.reduction == "mean", np.ones(schedule.slices)
        causal = Causal(CausalState(schedule.epsilon, schedule.anneal, edges, axis, urgency, averaged, even))
        causal.renew(system, system.plain(self.vector))
        return causal

    def _random(self, apart: bool = False) -> np.random.Generator:
        return np.random.default_rng([self.settings.seed, *self._start.key, 0 if apart else self.record.steps + 1])
