"""The windows of a run, and how the trainer of the one in hand is started or changed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from pinnrun.branches.choice import Choice
from pinnrun.control.actions import Refine
from pinnrun.control.dispersion import periods
from pinnrun.control.freedom import may_split
from pinnrun.control.state import FieldSize
from pinnrun.estimation.estimate import Answer
from pinnrun.loss.noise import DataWeights
from pinnrun.loss.objective import Objective
from pinnrun.loss.scales import Scales, find_scales
from pinnrun.loss.windows import edges_for_waves, first_edges, halved, planned
from pinnrun.patches.background import Background
from pinnrun.patches.discrete import Discrete
from pinnrun.patches.mesh import Mesh
from pinnrun.problem.breaks import switching_times
from pinnrun.representation import fields
from pinnrun.representation.approximation import Approximation
from pinnrun.representation.inputs import Corner
from pinnrun.representation.weights import initial_weights, rescaled, reshaped
from pinnrun.residuals.engine import Engine
from pinnrun.settings import Settings
from pinnrun.training.architecture import model_for, subnetworks_for
from pinnrun.training.fitting import Target, copied, fitted, guessed, scaled_to, waves_of
from pinnrun.training.functions import fitting_splines, with_splines
from pinnrun.training.plan import Plan, first_plan, is_enriched, point_count
from pinnrun.training.starts import Trial
from pinnrun.training.trainer import TrainerState, WindowTrainer
from pinnrun.training.traits import traits_of

# A network whose fit to a solution is worse than this is tried with Fourier features too.
_ROUGH_FIT = 0.03
# After each easy window at the bound that a failure set, that bound grows by this factor.
_RECOVERY = 1.2


@dataclass(frozen=True, eq=False)
class MarchingState:
    """`finished` has the answers of this pass so far, and `previous` those of the pass before, by window.

    `longest` is how long windows may grow again once they have been split. `trainers` counts those started.
    `choice` is what a search for other solutions settled on, and training is `led` if it started from that.
    """

    edges: Sequence[float]
    window: int
    trainers: int
    longest: float
    scales: Scales
    plan: Plan
    finished: Sequence[Answer]
    previous: Sequence[Approximation]
    trainer: TrainerState
    choice: Choice | None
    led: bool


class TimeMarching:
    """A steady problem has one window. `precise` is the engine in float64, whatever the training's type."""

    def __init__(self, engine: Engine, precise: Engine, settings: Settings, state: MarchingState | None) -> None:
        self.engine, self.precise, self.settings, self.problem = engine, precise, settings, engine.problem
        self.finished: list[Answer] = list(state.finished) if state else []
        self.previous: list[Approximation] = list(state.previous) if state else []
        self.choice, self.led = (state.choice, state.led) if state else (None, False)
        if state is not None:
            self.edges, self.window, self.trainers = list(state.edges), state.window, state.trainers
            self.longest, self.scales, self.plan = state.longest, state.scales, state.plan
            stored = state.trainer.current.converted(engine.tensor)
            if all(each.splines for each in stored.model.subnetworks if each.head):
                self.trainer = WindowTrainer(self.objective(), state.trainer)
            else:
                self._begin(self._carried(stored), trained=True, validated=True, data=state.trainer.data)
            return
        self.edges = first_edges(self.problem, settings.schedule)
        self.window, self.trainers, self.longest = 0, 0, 0.0
        if settings.schedule.name == "auto" and settings.aim is not None and may_split(self.problem, settings):
            self.edges = edges_for_waves(self.problem, periods(self.problem))
        self.scales = find_scales(precise, is_enriched(self.problem, settings))
        if guess := guessed(self.problem, (self.edges[0], self.edges[-1])):
            self.scales = scaled_to(self.problem, self.scales, guess, exact=False)
        self.plan = first_plan(self.problem, settings, self.scales.waves.tolist(), self.scales.frequencies)
        self._begin(self._untrained())

    def state(self) -> MarchingState:
        return MarchingState(
            edges=tuple(self.edges),
            window=self.window,
            trainers=self.trainers,
            longest=self.longest,
            scales=self.scales,
            plan=self.plan,
            finished=tuple(self.finished),
            previous=tuple(self.previous),
            trainer=self.trainer.state(),
            choice=self.choice,
            led=self.led,
        )

    @property
    def windows(self) -> int:
        return len(self.edges) - 1

    @property
    def span(self) -> tuple[float, float]:
        return self.edges[self.window], self.edges[self.window + 1]

    @property
    def before(self) -> Answer | None:
        return self.finished[self.window - 1] if self.window else None

    @property
    def revisited(self) -> Approximation | None:
        """This window's answer in the pass before."""
        return self.previous[self.window] if self.window < len(self.previous) else None

    def budget(self, window: int) -> int:
        """The steps of a window or, under a tolerance, of one round in it."""
        optimizer, pinned = self.settings.optimizer, self.settings.pinned
        steps, total = optimizer.steps, optimizer.total_steps
        if total is not None and ("optimizer.steps" not in pinned or "optimizer.total_steps" in pinned):
            steps = max(1, total * (window + 1) // self.windows - total * window // self.windows)
        return steps + (self.trainer.warmup if window == self.window else self._warmup(window))

    def finish(self, answer: Answer) -> None:
        self.finished = [*self.finished[: self.window], replace(answer, own=None, finished=True)]

    def advance(self, lengthen: bool) -> None:
        """A sudden start needs short windows, and what follows may not. So after an easy one they may double."""
        # Windows that have answers from the pass before keep their edges.
        if self.longest and len(self.previous) <= self.window + 1:
            length, breaks = self.span[1] - self.span[0], switching_times(self.problem)
            # What failed once may be easier later, so the bound gives way.
            self.longest *= _RECOVERY if lengthen and 2 * length > self.longest else 1.0
            length = min(2 * length, self.longest) if lengthen or self.span[1] in breaks else length
            self.edges = planned(self.edges, self.window + 1, length, breaks)
        self._enter(self.window + 1)

    def begin_again(self) -> None:
        self.previous, self.finished = [each.approximation for each in self.finished], []
        self._enter(0)

    def split(self, share: float = 0.5) -> None:
        """Windows then end where the input switches. Edges that the user listed are never moved."""
        (start, end), breaks = self.span, switching_times(self.problem)
        if isinstance(self.settings.schedule.windows, tuple):
            self.edges = halved(self.edges, self.window)
        else:
            # A failure at the start says little about later times.
            self.longest = (end - start) / 2 if self.window else self.longest or (end - start) / 2
            self.edges = planned(self.edges, self.window, share * (end - start), breaks)
        self.previous, before = self.previous[: self.window], self.before
        self._begin(self._carried(before.approximation) if before else self._untrained(self._corners))

    def restart(self, distance: float) -> None:
        self._begin(self._untrained(self._corners, distance), validated=True)

    def go_on_from(self, trial: Trial) -> None:
        network = trial.approximation.model.subnetworks[0]
        self.scales, self.plan = trial.scales, replace(self.plan, width=network.sizes[1], waves=network.inputs.waves)
        self._begin(trial.approximation, trained=True, validated=True)

    def start_from(self, choice: Choice) -> None:
        """From a new network that is fitted to its solution. Nothing changes if that is cancelled."""
        if choice.solution is None:
            self.choice = choice
            return
        target = self._copy_of(choice)
        scales = scaled_to(self.problem, self.scales, target, exact=True)
        plan = first_plan(self.problem, self.settings, scales.waves.tolist())
        start, misfit = self.new(plan, scales), 0.0
        # Patches alone start from the solution itself.
        if self.settings.representation.name != "patches":
            start, misfit = fitted(self.engine, self.settings, start, target)
        waving = first_plan(
            self.problem, self.settings, np.maximum(scales.waves, waves_of(self.problem, target)).tolist()
        )
        if misfit > _ROUGH_FIT and waving != plan:
            other, its_misfit = fitted(self.engine, self.settings, self.new(waving, scales), target)
            start, plan = (other, waving) if its_misfit < misfit else (start, plan)
        self.choice, self.led, self.scales, self.plan, self.finished, self.previous = choice, True, scales, plan, [], []
        self._begin(start)

    def in_own_scales(self, patches: Approximation) -> Approximation:
        """The patches that training started from, with the run's scales. Its constants' offsets are their values."""
        assert patches.cells is not None
        model = model_for(self.problem, self.settings, (), self.scales)
        background = Background(self.precise, Approximation(model, self.precise.tensor(np.zeros(model.size))))
        discrete = Discrete(Mesh(background.engine, patches.cells.tree, patches.cells.degree), background)
        return background.with_patches(discrete.cells, discrete.fitted(patches).coefficients, np.zeros(model.size))

    def refine(self, change: Refine) -> None:
        old, self.plan, self.scales = self.trainer, change.plan, self._resized(change.sizes)
        corners = (*self._corners, *change.corners)
        subnetworks = subnetworks_for(self.problem, self.settings, self.plan, self.span, corners)
        model, vector = reshaped(self.problem, old.model, old.best.vector, subnetworks, self._random())
        if self.settings.representation.scale_fields:
            model, vector = rescaled(self.problem, model, vector, self.scales.offsets, self.scales.scales)
        model = replace(model, time_weights=change.time_weights or model.time_weights)
        start = Approximation(model, vector)
        start = with_splines(self.engine, start, change.functions) if change.functions else start
        self._begin(start, trained=old.arrived, validated=True, data=old.data)

    @property
    def _corners(self) -> tuple[Corner, ...]:
        return self.trainer.model.subnetworks[0].inputs.corners

    def _enter(self, window: int) -> None:
        """Start a window from its own earlier weights if it has any, and else from those of the window before."""
        self.window = window
        if (own := self.revisited) is None:
            self._begin(self._carried(self.finished[-1].approximation))
        else:
            data = self.trainer.data if self.windows == 1 else None
            self._begin(self._carried(own, own.model.time_weights), trained=True, validated=True, data=data)

    def _resized(self, measured: Sequence[FieldSize]) -> Scales:
        offsets, sizes = dict(self.scales.offsets), dict(self.scales.scales)
        for each in measured:
            field = next(field for field in self.problem.fields if field.name == each.name)
            names = [fields.name_of(component) for component in field.components]
            sizes |= dict.fromkeys(names, each.size)
            if field.offset is None and not field.up_to_constant and len(names) == 1:
                offsets[names[0]] = each.mean
        return replace(self.scales, offsets=offsets, scales=sizes)

    def _warmup(self, window: int) -> int:
        return 0 if window and traits_of(self.settings).linearises else self.settings.optimizer.warmup

    def objective(self) -> Objective:
        before = None if self.before is None else self.before.approximation
        return Objective(self.engine, self.settings, self.span, before, self.settings.schedule.stages)

    def _random(self) -> np.random.Generator:
        return np.random.default_rng([self.settings.seed, self.trainers])

    def _untrained(self, corners: tuple[Corner, ...] = (), distance: float = 1.0) -> Approximation:
        """Random weights, `distance` times as far from the offsets as usual, or a fit to where training is to start."""
        start = self.new(self.plan, self.scales, corners)
        if target := self._copy_of(self.choice) if self.choice and self.led else guessed(self.problem, self.span):
            return fitted(self.engine, self.settings, start, target)[0]
        for layers in start.model.unpack(start.vector).layers:
            layers[-1] *= distance
        return start

    def new(self, plan: Plan, scales: Scales, corners: tuple[Corner, ...] = ()) -> Approximation:
        subnetworks = subnetworks_for(self.problem, self.settings, plan, self.span, corners)
        model = model_for(self.problem, self.settings, subnetworks, scales)
        weights = initial_weights(model, self.settings.representation.init, self._random())
        return Approximation(model, self.engine.tensor(weights))

    def _copy_of(self, choice: Choice) -> Target:
        assert choice.solution is not None
        return copied(self.engine, choice.solution, self.span)

    def _carried(self, approximation: Approximation, time_weights: tuple[float, ...] = ()) -> Approximation:
        core = (approximation if approximation.has_networks else self.trainer.best).core
        source = core.model.subnetworks[0]
        self.plan = replace(self.plan, width=source.sizes[1], waves=source.inputs.waves)
        subnetworks = subnetworks_for(self.problem, self.settings, self.plan, self.span, source.inputs.corners)
        functions = core.model.subnetworks[len(subnetworks) :]
        model = replace(core.model, subnetworks=(*subnetworks, *functions), time_weights=time_weights)
        carried = Approximation(model, self.engine.tensor(core.vector))
        return (
            with_splines(self.engine, carried, fitting_splines(self.engine, self.scales, carried))
            if functions
            else carried
        )

    def _begin(
        self, start: Approximation, trained: bool = False, validated: bool = False, data: DataWeights | None = None
    ) -> None:
        """Weights that are already `trained` on this window need no warmup and no causal weights."""
        self.trainers += 1
        objective = self.objective()
        state = TrainerState(
            current=start,
            count=point_count(self.problem, self.settings, self.plan, start.model.size),
            key=(self.trainers,),
            scales=objective.scales_for(start, self.scales),
            warmup=0 if trained else self._warmup(self.window),
            causal_start=not trained,
            validated_start=validated,
            data=data,
        )
        self.trainer = WindowTrainer(objective, state)
