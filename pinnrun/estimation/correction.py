"""The error of one window as a field: the solution of the problem linearised about the trained answer.

The linear problem is posed on fresh and denser points, and solved by least squares with almost no damping.
"""

import copy
from dataclasses import replace
from functools import cached_property, partial

import numpy as np
import sympy as sp
import torch
from torch import Tensor

from pinnrun.arrays import Array
from pinnrun.estimation.amplification import Amplification, amplification
from pinnrun.estimation.basis import bump_count, columns_after, moved, with_basis
from pinnrun.estimation.polishing import Polisher
from pinnrun.loss.objective import Collocation, Objective
from pinnrun.loss.scales import Scales
from pinnrun.problem.structure import equations
from pinnrun.problem.symbols import DOMAIN, INITIAL
from pinnrun.representation.approximation import Approximation
from pinnrun.residuals.engine import Engine, Mode
from pinnrun.residuals.linear import Linearised, barely_damped, solve
from pinnrun.residuals.system import evaluate
from pinnrun.sampling.ground import Points
from pinnrun.sampling.zones import WIDEST, zones_of
from pinnrun.settings import LossSettings, SamplerSettings, Settings

_ROWS_PER_COLUMN = 3
# Of more readings than this, the same random ones are taken in every estimate.
_MOST_READINGS = 24576
_KEPT_ENTRIES = 90_000_000
# A residual below this is in the linear range.
_LINEAR = 1e-3
# An estimate is polished too if it leaves the first share of the residual, unless that residual is below the second
# share of the tolerance. Above the third size, it is the basis that leaves so much, and not the damping.
_UNSEEN, _HARMLESS, _DAMPED = 0.5, 0.1, 1e-6
# The points that a polish adds, as a share of those that it had.
_FRESH_POINTS = 0.4
_MOST_CHORDS, _WORTH_A_CHORD = 5, 0.03
# The share of the residual that a first basis, and a later one, usually leaves.
_HOPED_FRESH, _HOPED = 0.03, 0.3
# In discrete time each point of space is used at this many times between the stages.
_TIMES = 16
# The points of a small feature: several for each of its bumps.
_OWN_POINTS = 400


def readings_of(objective: Objective) -> Collocation:
    sets = [each for each in objective.sets if each.observation is not None]
    most = _MOST_READINGS // max(sum(len(each.expressions) for each in sets), 1)
    return {each.key: objective.readings(each, most, np.random.default_rng(0)) for each in sets}


class Correction:
    """`before` is the window before. The error is this window's own, until `inheriting` adds that one's."""

    def __init__(
        self,
        engine: Engine,
        settings: Settings,
        scales: Scales,
        span: tuple[float, float],
        approximation: Approximation,
        before: Approximation | None = None,
    ) -> None:
        self.engine, self.span, self.scales = engine, span, scales
        self._polisher: Polisher | None = None
        self._random = random = np.random.default_rng([settings.seed, 0, len(approximation.model.subnetworks)])
        settings = replace(settings, loss=LossSettings())
        self.trained = approximation = approximation.converted(engine.tensor)
        self.objective = objective = Objective(engine, settings, span, before, detail=3)
        objective.by_influence, objective.trust = False, {}
        objective.size_by(objective.scales_for(approximation, scales), approximation.model.enriched)
        drawn = self._draw(random, approximation) | readings_of(objective)
        centres = self._centres(drawn.get(DOMAIN) or max(drawn.values(), key=len))
        self.approximation = with_basis(engine, approximation, span, centres, random)
        self.drawn = drawn = objective.with_own_points(drawn, approximation, random, _OWN_POINTS)
        ground = drawn.get(DOMAIN) or max(drawn.values(), key=len)
        self.system = system = objective.system(self.approximation.model, drawn, priors=False)
        self._start, self._shift = drawn.get(INITIAL, ground), engine.tensor(np.zeros(len(system)))
        plain = system.plain(self.approximation.vector)
        # The plain loss of each line on the fresh points.
        self.losses = system.by_line(plain, len(objective.lines))
        physics = float(np.sqrt(self.losses[objective.physical].sum()))
        self._solve_from(plain, physics * (_HOPED if approximation.corrected else _HOPED_FRESH))

    def _solve_from(self, plain: Tensor, expected: float) -> None:
        """`expected` is the residual of the physics that this basis is likely to leave."""
        self.rows = plain
        self.linear = Linearised(self.system, self.approximation.vector, by_columns=True, most_kept=_KEPT_ENTRIES)
        self.factor = barely_damped(self.linear.gram) if torch.isfinite(plain).all() else None
        self.finite = self.factor is not None
        self._take_step()
        # A polished answer leaves a residual that the first factor cannot see, and so an error that it would miss.
        residual, aim = float(plain.norm()), self.objective.settings.aim or np.inf
        unseen = self.finite and self.trained.corrected and self.left.norm() > _UNSEEN * residual
        if unseen and _HARMLESS * aim < residual < _DAMPED:
            self._polisher = self._new_polisher()
            self._take_step()

    @property
    def level(self) -> float:
        """How much any observations count against the physics."""
        return 1.0

    def _take_step(self) -> None:
        self.step, self.left, self.converged = self._solve()
        self.corrected = moved(self.approximation, self.step)

    def inheriting(self, better: Approximation) -> "Correction":
        """The same solve, with the initial state moved to that of the corrected window before."""
        assert self.objective.before is not None
        total = copy.copy(self)
        after, before = (
            evaluate(self.engine, each.model, each.vector, *self.handover, Mode())
            for each in (better.converted(self.engine.tensor), self.objective.before)
        )
        total._shift = self.on_handover((after - before)[None])[:, 0]
        total.rows = self.rows - total._shift
        total.losses = self.system.by_line(total.rows, len(self.losses))
        total._take_step()
        return total

    @property
    def handover(self) -> tuple[tuple[sp.Expr, ...], Array]:
        """The state that the window before gives, and the points at which it does."""
        return next(each for each in self.objective.sets if each.handed_over).expressions, self._start.points

    def on_handover(self, moves: Array) -> Tensor:
        """The rows [rows, k] of moves [k, expressions, points] of that state."""
        lines = [line for line, (owner, _) in enumerate(self.objective.lines) if owner.handed_over]
        shifts = np.zeros((len(self.system), len(moves)))
        for line, move in zip(lines, moves.transpose(1, 2, 0), strict=True):
            shifts[self.system.lines == line] = move
        return self.engine.tensor(shifts) * self.system.factors[:, None]

    def responses(self, rows: Tensor) -> Tensor:
        """The steps [columns, k] that best remove rows [rows, k]."""
        assert self.factor is not None
        return -solve(self.factor, torch.stack([self.linear.vjp(each) for each in rows.T.contiguous()], dim=1))

    @property
    def polishable(self) -> bool:
        return self.factor is not None and bool(self.left.norm() < _LINEAR)

    def polished(self, share: float) -> Approximation:
        """The corrected answer, with more work on it if it leaves more than this share of the residual."""
        enough = share * float(self.rows.norm())
        if not self.polishable or self.left.norm() <= enough:
            return self.corrected
        polisher = self._polisher or self._new_polisher()
        step = self.step if self._polisher else polisher.improved(self.step, 1)
        # So sharp a fit is rough where points are few for its basis, as in a front. Its own residual shows where.
        drawn = self._draw(self._random, moved(self.approximation, step), _FRESH_POINTS)
        polisher.take_in(self.objective.system(self.approximation.model, drawn, priors=False))
        return moved(self.approximation, polisher.improved(step, 2))

    def _new_polisher(self) -> Polisher:
        assert self.factor is not None
        # It holds no reference to this object, whose Jacobian is then freed at once.
        start = self.approximation
        polisher = Polisher(self.factor, start.vector, lambda step: moved(start, step).vector)
        polisher.take_in(self.system, self.linear.kept)
        return polisher

    @cached_property
    def physical(self) -> Array:
        """Which rows are not observations."""
        return self.objective.physical[self.system.lines]

    @property
    def squares(self) -> Array:
        return self.rows.square().cpu().numpy()

    @property
    def residual(self) -> float:
        return float(self.rows[self.physical].norm())

    @property
    def unexplained(self) -> float:
        """The residual that the correction leaves."""
        return float(self.left[self.physical].norm())

    @property
    def in_total(self) -> tuple[float, float]:
        """The residual and what is left of it, with the rows in each zone of a small feature pooled into their total.

        A narrow source rules the mean square. That alone would hide all else that is unexplained, and a source that
        is met where it lies but leaks away around it. Of a feature that the points could miss, nothing is known.
        """
        system, physical = self.system, self.physical
        if (zones := zones_of(self.engine.problem, self.trained.constants)) is None:
            return self.residual, self.unexplained
        if zones.elusive:
            return self.residual, np.inf
        lines, zone = system.lines[physical], zones.innermost(system.points[physical])
        rows, left, factors = (each.cpu().numpy()[physical] for each in (self.rows, self.left, system.factors))
        # A row is its residual times the root of its share of the ground. Times that again, rows sum to an integral.
        roots = factors / np.sqrt(np.bincount(lines, factors**2))[lines]
        pools = np.unique(np.column_stack([lines, zone]), axis=0, return_inverse=True)[1].ravel()

        def size(values: Array) -> float:
            totals = np.bincount(pools, values * roots * (zone >= 0))
            return float(np.hypot(np.linalg.norm(values[zone < 0]), np.linalg.norm(totals) / WIDEST**0.5))

        return size(np.abs(rows)), size(left)

    @cached_property
    def amplification(self) -> Amplification:
        assert self.factor is not None
        return amplification(
            self.engine, self.approximation, self.span, self.scales, partial(solve, self.factor), self.linear.jvp
        )

    def _draw(self, random: np.random.Generator, judged: Approximation, share: float = 1.0) -> Collocation:
        """Denser where the `judged` answer has a large residual."""
        objective, model = self.objective, self.trained.model
        columns = columns_after(objective.problem, self.trained)
        count = round(share * max(1000, _ROWS_PER_COLUMN * columns / max(1, len(equations(objective.problem)))))
        sampler = SamplerSettings("adaptive")
        nodes = model.subnetworks[0].nodes
        if not nodes:
            return objective.draw_plainly(sampler, count, judged, random)
        # Between the stages every evaluation costs a pass for each of them, so positions are used many times.
        staged = Objective(self.engine, objective.settings, self.span, objective.before, len(nodes) - 2)
        staged.size_by(objective.scales, model.enriched)
        drawn = staged.draw_plainly(sampler, max(count // _TIMES, 256), self.trained, random)
        for collocation_set in objective.sets:
            if collocation_set.observation is None and collocation_set.ground.end > collocation_set.ground.start:
                times = max(_TIMES, 128 // len(drawn[collocation_set.key]))
                found = drawn[collocation_set.key].take(np.repeat(np.arange(len(drawn[collocation_set.key])), times))
                shares = (np.resize(np.arange(times), len(found)) + random.random(len(found))) / times
                found.points[:, objective.problem.time_axis] = self.span[0] + (self.span[1] - self.span[0]) * shares
                drawn[collocation_set.key] = found
        return drawn

    def _centres(self, ground: Points) -> Array:
        """Like the points, they are denser where the residual is large."""
        count = min(bump_count(self.engine.problem), len(ground))
        return ground.points[np.linspace(0, len(ground) - 1, count).astype(int)]

    def _solve(self) -> tuple[Tensor, Tensor, bool]:
        """The step, the rows that it leaves, and whether those are the full problem's or only the linearised one's.

        Further steps on the same factor undo the damping, and take up what is not linear.
        """
        if self.factor is None:
            return self.rows.new_zeros(self.approximation.model.columns), self.rows, False
        first = -self._solved(self.linear.vjp(self.rows))
        step, left = self._refined(first)
        if left.norm() < self.rows.norm() / 2:
            return step, left, True
        return first, self.rows + self.linear.jvp(first), False

    def _solved(self, gradient: Tensor) -> Tensor:
        assert self.factor is not None
        return self._polisher.solve(gradient) if self._polisher else solve(self.factor, gradient)

    def _left_by(self, step: Tensor) -> Tensor:
        return self.system.residual(moved(self.approximation, step).vector) - self._shift

    def _refined(self, step: Tensor) -> tuple[Tensor, Tensor]:
        left = self._left_by(step)
        for _ in range(_MOST_CHORDS):
            gradient = self.linear.vjp(left)
            change = self._solved(gradient)
            # The linearised problem tells what a step could gain, without a pass through the networks.
            if gradient @ change < _WORTH_A_CHORD * (left @ left):
                break
            then = self._left_by(step - change)
            if not (gain := float(left.norm() / then.norm())) > 1:
                break
            step, left = step - change, then
            if gain < 1.2:
                break
        return step, left
