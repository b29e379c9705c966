"""The one training loop: windows in turn, each fitted for its steps or until its estimated error is small enough."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from pinnrun.arrays import Array
from pinnrun.assessment.correction import correct
from pinnrun.assessment.diagnosis import Course
from pinnrun.assessment.judge import Assessment, assess, judge
from pinnrun.assessment.uncertainty import is_undetermined, noise_floor
from pinnrun.assessment.verdict import Verdict
from pinnrun.problem.model import Problem
from pinnrun.representation.inputs import Corner
from pinnrun.representation.weights import initial_weights, rescaled, reshaped
from pinnrun.residuals.engine import Engine
from pinnrun.settings import Settings
from pinnrun.training.architecture import describe, members_for, model_for
from pinnrun.training.device import chosen_device
from pinnrun.training.fit import Fit
from pinnrun.training.improve import Change, improvement, mend
from pinnrun.training.objective import Objective, Piece
from pinnrun.training.plan import Plan, first_plan, is_enriched, point_count
from pinnrun.training.pursuit import AIM, NEAR_ENOUGH, Pursuit, has_stalled, may_correct
from pinnrun.training.scales import Scales, find_scales
from pinnrun.training.solution import Solution, assemble
from pinnrun.training.windows import first_edges, halved

REACHED = "reached the tolerance"
TOOK_STEPS = "took its steps"
NO_GAIN = "it was no longer gaining"
NOISE = "the noise of the observations allows no more"
# Noise moves many modes of a field, each by about the noise floor. The solve need be no better than this many.
_NOISE_FLOORS = 4.0
NOT_UNIQUE = "the problem has no unique solution"
# Steps that such a problem gets all the same, so that what it does determine can be seen.
_SETTLING = 40
# A fresh start lies this many times farther from the offsets than the first, to reach another basin.
_BOLDER = 8.0
_NEWTON_STEPS = 6
_MOST_PASSES = 3
_MOST_MENDS = 4
_MOST_FRONTS = 200
# What is saved as it stands.
_PLAIN = ("edges", "window", "steps", "fits", "passes", "strictness", "least", "floors", "reason", "fronts")


class Training:
    """`pieces` holds each window that has been trained. In a later pass, those ahead are from the pass before."""

    def __init__(
        self, problem: Problem, settings: Settings, say: Callable[[str], None], state: Mapping[str, Any] | None = None
    ) -> None:
        self.problem, self.settings, self.say = problem, settings, say
        self.device = chosen_device(problem, settings)
        self.engine = Engine(problem, getattr(torch, settings.dtype), self.device)
        self.precise = self.engine if settings.dtype == "float64" else Engine(problem, device=self.device)
        budgeted = settings.pinned & {"optimizer.steps", "optimizer.total_steps"}
        self.tolerance = None if budgeted else settings.tolerance
        self.edges = first_edges(problem, settings.schedule)
        self.window = self.steps = self.fits = self.passes = 0
        self.strictness, self.least = 1.0, math.inf
        self.reason: str | None = None
        self.fronts: list[tuple[int, Array, Array]] = []
        self.pieces: list[Piece] = []
        # A window in which a field hardly varies need not be more accurate than those before it.
        self.floors: dict[str, float] = {}
        self.pursuit = Pursuit()
        self._interrupted: str | None = None
        self._assessed: tuple[list[Piece], Assessment] | None = None
        if state is not None:
            self._load(state)
            return
        self.scales = find_scales(self.precise, is_enriched(problem, settings))
        self.plan = first_plan(problem, settings, self.scales.waves.tolist())
        self._begin(self._untrained())
        self.say(f"Representation: {describe(problem, self.fit.model)}.")
        windows = len(self.edges) - 1
        plan = f"{windows} windows" if windows > 1 else "all of time at once" if problem.time is not None else "steady"
        self.say(f"Schedule: {plan}. {settings.optimizer.name} on {sum(map(len, self.fit.drawn.values()))} points.")

    @property
    def done(self) -> bool:
        return self.stop_reason is not None

    @property
    def stop_reason(self) -> str | None:
        return self._interrupted or self.reason

    @property
    def planned_steps(self) -> int | None:
        return None if self.tolerance else sum(self._budget(window) for window in range(len(self.edges) - 1))

    def stop(self, reason: str) -> None:
        self.fit.look()
        self._interrupted = reason

    def step(self) -> dict[str, float] | None:
        fit = self.fit
        if self.pursuit.candidate is not None and self.tolerance is not None:
            self.steps += 1
            self._pursue(self.tolerance, False, corrected := self._row(False))
            return corrected
        spent = fit.record.steps + 1 >= self._budget(self.window)
        looked = fit.step(last=spent)
        self.steps += 1
        row = self._row(looked) if looked or fit.current.check_every <= 10 or self.steps == 1 else None
        if looked and fit.record.steps > fit.warmup and fit.record.best is not None:
            assert row is not None
            if self.tolerance is not None:
                self._pursue(self.tolerance, spent or has_stalled(fit), row)
            elif spent or (fit.optimizer.stuck and has_stalled(fit)):
                self._next_window(TOOK_STEPS if spent else str(fit.optimizer.stuck))
        elif spent:
            self._next_window(TOOK_STEPS)
        return row

    def solution(self) -> Solution:
        pieces = self._best_pieces()
        edges = self.edges[: len(pieces) + 1]
        return Solution(self.precise, assemble(self.problem, pieces, edges), edges)

    def losses(self) -> dict[str, float]:
        """Of the best state of the last window, on its training points."""
        fit = self.fit
        by_line = fit.system.by_line(fit.system.plain(fit.best_vector), len(fit.weights))
        return {"total": float(fit.weights @ by_line), **fit.objective.by_name(by_line)}

    def collocation(self) -> dict[str, Array]:
        return {key: found.points for key, found in self.fit.drawn.items()}

    def verdict(self) -> Verdict:
        fit, objective = self.fit, self.fit.objective
        held_out = fit.held_out.by_line(fit.held_out.plain(fit.best_vector), len(fit.weights))
        trained = held_out if fit.record.trained is None else fit.record.trained
        weights = dict(zip(objective.names, (fit.weights * fit.balance).tolist(), strict=True))
        front = fit.causal.front if fit.causal is not None and fit.causal.weights[-1] < 0.01 else None
        course = Course(
            objective.by_name(trained), objective.by_name(held_out), weights, fit.count, str(self.stop_reason), front
        )
        return judge(self._assessment(), self.settings, course)

    def _budget(self, window: int) -> int:
        """The steps of a window or, under a tolerance, of one round in it."""
        optimizer, windows = self.settings.optimizer, len(self.edges) - 1
        if optimizer.total_steps is None or (
            "optimizer.steps" in self.settings.pinned and "optimizer.total_steps" not in self.settings.pinned
        ):
            steps = optimizer.steps
        else:
            steps = max(
                1, (optimizer.total_steps * (window + 1)) // windows - (optimizer.total_steps * window) // windows
            )
        return steps + (self.fit.warmup if window == self.window else self._warmup(window))

    def _warmup(self, window: int) -> int:
        # Later windows start from trained weights, which Gauss–Newton takes up at once.
        return 0 if window and self.settings.optimizer.name == "gauss_newton" else self.settings.optimizer.warmup

    @property
    def _span(self) -> tuple[float, float]:
        return self.edges[self.window], self.edges[self.window + 1]

    @property
    def _before(self) -> Piece | None:
        return self.pieces[self.window - 1] if self.window else None

    def _objective(self) -> Objective:
        return Objective(self.engine, self.settings, self._span, self._before, self.settings.schedule.stages)

    def _random(self) -> np.random.Generator:
        return np.random.default_rng([self.settings.seed, self.fits])

    def _untrained(self, corners: tuple[Corner, ...] = ()) -> Piece:
        members = members_for(self.problem, self.settings, self.plan, self._span, corners)
        model = model_for(self.problem, self.settings, members, self.scales)
        return Piece(
            model, self.engine.tensor(initial_weights(model, self.settings.representation.init, self._random()))
        )

    def _begin(self, piece: Piece, trained: bool = False) -> None:
        """Start a fit. A piece that is already `trained` on this window needs no warm-up and no causal weights."""
        self.fits += 1
        count = point_count(self.problem, self.settings, self.plan, piece.model.size)
        warmup = 0 if trained else self._warmup(self.window)
        self.fit = Fit(self._objective(), piece, self.scales, count, [self.fits], warmup, causal=not trained)

    def _carried(self, piece: Piece, again: bool = False) -> Piece:
        """The weights of another window, as the start of this one."""
        piece = piece.core
        source = piece.model.members[0]
        self.plan = replace(self.plan, width=source.sizes[1], waves=source.inputs.waves)
        members = members_for(self.problem, self.settings, self.plan, self._span, source.inputs.corners)
        return Piece(
            replace(piece.model, members=members, emphasis=piece.model.emphasis if again else ()), piece.vector
        )

    def _row(self, looked: bool) -> dict[str, float]:
        fit = self.fit
        losses = fit.record.held_out if fit.record.trained is None else fit.record.trained
        assert losses is not None
        row = {"step": self.steps, "window": self.window, "loss": float(fit.weights @ losses)}
        row |= {f"loss.{name}": loss for name, loss in fit.objective.by_name(losses).items()}
        if looked and fit.record.held_out is not None:
            row["held_out"] = float(fit.weights @ fit.record.held_out)
        constants = fit.model.unpack(fit.vector).constants.tolist()
        row |= {f"unknown.{name}": value for name, value in zip(fit.model.constants, constants, strict=True)}
        if fit.causal is not None:
            row["causal_weight"] = float(fit.causal.weights[-1])
            if len(self.fronts) == _MOST_FRONTS:
                del self.fronts[1::2]
            self.fronts.append((self.steps, fit.causal.centres, fit.causal.weights))
        return row

    def _estimate(self, piece: Piece) -> Assessment:
        """This window's own error, with none inherited."""
        self._assessed = None
        correction = correct(
            self.precise, self.settings, self.scales, self._span, piece, self._before, None, self.fit.data
        )
        found = Assessment.of([correction], self.scales, self.floors)
        if len(self.edges) == 2:
            self._assessed = [piece], found
        return found

    def _pursue(self, tolerance: float, stalled: bool, row: dict[str, float]) -> None:
        fit, pursuit = self.fit, self.pursuit
        # Windows add their errors like a random walk.
        allowed = tolerance * self.strictness / math.sqrt(len(self.edges) - 1)
        piece = pursuit.to_estimate(fit, allowed, stalled)
        if piece is None:
            return
        found = self._estimate(piece)
        row["estimated_error"] = found.error
        floor = _NOISE_FLOORS * noise_floor(found.corrections[0]) if found.credible else 0.0
        reason, allowed = (NOISE, floor) if floor > allowed else (REACHED, allowed)
        if is_undetermined(found.corrections[0]) and fit.record.steps >= _SETTLING:
            return self._next_window(NOT_UNIQUE)
        mending = found.error > AIM * allowed and pursuit.mends < _MOST_MENDS and not pursuit.newton
        if mending and (change := mend(fit, self.plan, self.scales, found, len(self.edges) - 1)):
            self.say(f"Step {self.steps}: going on with {change.words}.")
            self.pursuit = Pursuit(mends=pursuit.mends + 1, restarts=pursuit.restarts)
            self._apply(change)
        elif pursuit.reached(fit, piece, found, allowed):
            if len(self.edges) > 2 and not self.passes:
                self.floors = {name: max(size / 2, self.floors.get(name, 0)) for name, size in found.yardsticks.items()}
            self._next_window(REACHED if pursuit.error <= tolerance else reason)
        elif pursuit.stalled and pursuit.candidate is None:
            change = improvement(fit, self.plan, self.scales, found, len(self.edges) - 1, pursuit.restarts)
            estimate = f"an estimated error of {pursuit.error:.1e}" if pursuit.error < 1 else "no credible estimate"
            if pursuit.still_gaining(fit) or change.split or change.afresh:
                self.say(f"Step {self.steps}: stalled with {estimate}. Going on with {change.words}.")
                self._apply(change)
            else:
                self._next_window(REACHED if pursuit.error <= tolerance else NO_GAIN)

    def _apply(self, change: Change) -> None:
        old, self.plan, self.scales = self.fit, change.plan, change.scales
        if change.split:
            self.edges, self.pursuit = halved(self.edges, self.window), Pursuit()
            del self.pieces[self.window :]
            return self._begin(
                self._carried(self.pieces[-1]) if self.pieces else self._untrained(old.model.members[0].inputs.corners)
            )
        if change.afresh:
            return self._restart(old.model.members[0].inputs.corners)
        corners = (*old.model.members[0].inputs.corners, *change.corners)
        members = members_for(self.problem, self.settings, self.plan, self._span, corners)
        model, vector = reshaped(self.problem, old.model, old.best_vector, members, self._random())
        if self.settings.representation.scale_fields:
            model, vector = rescaled(self.problem, model, vector, self.scales.offsets, self.scales.scales)
        self._begin(Piece(replace(model, emphasis=change.emphasis or model.emphasis), vector), trained=old.arrived)
        if self.fit.data is not None and old.data is not None:
            self.fit.keep_data_weights(old.data)
        return self.fit.look()

    def _restart(self, corners: tuple[Corner, ...]) -> None:
        """The first restart is Newton's method from the offsets, which begins by solving the linear part."""
        restarts, piece = self.pursuit.restarts, self._untrained(corners)
        newton = not restarts and may_correct(self.fit)
        for layers in piece.model.unpack(piece.vector).layers:
            layers[-1] *= 0 if newton else _BOLDER
        self._begin(piece)
        self.fit.look()
        self.pursuit = Pursuit(
            restarts=restarts + 1, candidate=piece if newton else None, newton=_NEWTON_STEPS * newton
        )

    def _next_window(self, reason: str) -> None:
        self.pieces[self.window : self.window + 1] = [self.pursuit.answer(self.fit)]
        if self.window + 2 < len(self.edges):
            self.window, self.pursuit = self.window + 1, self.pursuit.successor()
            self._enter()
        elif self.tolerance is None or len(self.edges) == 2:
            self.reason = reason
        else:
            self._end_pass(self.tolerance)

    def _enter(self) -> None:
        again = self.window < len(self.pieces)
        self._begin(self._carried(self.pieces[self.window if again else -1], again), trained=again)

    def _end_pass(self, tolerance: float) -> None:
        """Later windows may have magnified the errors of earlier ones. Then all are trained further."""
        found = self._assessment()
        if found.credible and found.error <= NEAR_ENOUGH * tolerance:
            self.reason = REACHED
        elif self.passes + 1 == _MOST_PASSES or not found.error < self.least / 1.5:
            self.reason = REACHED if found.credible and found.error <= tolerance else NO_GAIN
        else:
            self.say(
                f"Step {self.steps}: the windows add up to an error of {found.error:.1e}. Going through them again."
            )
            self.strictness *= max(1e-4, min(0.5, AIM * tolerance / found.error))
            self.passes, self.least, self.floors = self.passes + 1, found.error, found.yardsticks
            self._again()

    def _again(self) -> None:
        data = self.fit.data
        self.window, self.pursuit, self.reason = 0, self.pursuit.successor(), None
        self._enter()
        if data is not None and len(self.edges) == 2:
            self.fit.keep_data_weights(data)
        self.fit.look()

    def _best_pieces(self) -> list[Piece]:
        return [*self.pieces[: self.window], self.pursuit.answer(self.fit), *self.pieces[self.window + 1 :]]

    def _assessment(self) -> Assessment:
        pieces = self._best_pieces()
        known = self._assessed
        if known is None or [id(each.vector) for each in known[0]] != [id(each.vector) for each in pieces]:
            self._assessed = known = None
            data = self.fit.data if self.window == len(pieces) - 1 else None
            self._assessed = known = pieces, assess(self.precise, self.settings, self.scales, pieces, self.edges, data)
        return known[1]

    def state(self) -> dict[str, Any]:
        return {
            **{name: list(value) if isinstance(value := getattr(self, name), list) else value for name in _PLAIN},
            "tolerance": self.tolerance,
            "scales": vars(self.scales),
            "plan": vars(self.plan),
            "pursuit": self.pursuit.state(),
            "pieces": [piece.state() for piece in self.pieces],
            "fit": self.fit.state(),
        }

    def _load(self, state: Mapping[str, Any]) -> None:
        vars(self).update({name: state[name] for name in _PLAIN})
        self.scales, self.plan, self.pursuit = (
            Scales(**state["scales"]),
            Plan(**state["plan"]),
            Pursuit.from_state(state["pursuit"], self.engine),
        )
        self.pieces = [Piece.from_state(each, self.engine) for each in state["pieces"]]
        saved = state["fit"]
        piece = Piece.from_state(saved["piece"], self.engine)
        self.fit = Fit(
            self._objective(), piece, self.scales, saved["count"], saved["key"], saved["warmup"], state=saved
        )
        if self.reason is not None and self.tolerance is not None and self.tolerance != state["tolerance"]:
            self.passes, self.least = 0, math.inf
            self._again()
