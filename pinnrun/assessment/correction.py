"""The error of one window as a field: the solution of the problem linearised about the trained answer.

The linear problem is posed on fresh and denser points, and solved by least squares with almost no damping.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial

import numpy as np
import sympy as sp
import torch
from torch import Tensor

from pinnrun.arrays import Array
from pinnrun.assessment.amplification import Amplification, amplification
from pinnrun.assessment.basis import bump_count, columns_after, moved, with_basis
from pinnrun.problem.structure import equations
from pinnrun.problem.symbols import DOMAIN, INITIAL
from pinnrun.residuals.engine import Engine, Mode
from pinnrun.residuals.linear import Linearised, solve
from pinnrun.residuals.system import evaluate
from pinnrun.sampling.ground import Points
from pinnrun.settings import LossSettings, SamplerSettings, Settings
from pinnrun.training.noise import DataWeights
from pinnrun.training.objective import Collocation, Objective, Piece
from pinnrun.training.scales import Scales

_DAMPING = 1e-14
_ROWS_PER_COLUMN = 3
_MOST_OBSERVATIONS = 16384
_MOST_CHORDS = 5
# The share of the residual that a first basis, and a later one, usually leaves.
_HOPED_FRESH, _HOPED = 0.03, 0.3
# In discrete time each point of space is looked at at this many times between the stages.
_TIMES = 16


class Correction:
    """`before` is the window before, and `inherited` its correction, which moves this one's initial state."""

    def __init__(
        self,
        engine: Engine,
        settings: Settings,
        scales: Scales,
        span: tuple[float, float],
        piece: Piece,
        before: Piece | None = None,
        inherited: "Correction | None" = None,
        data: DataWeights | None = None,
    ) -> None:
        self.engine, self.span, self.scales = engine, span, scales
        random = np.random.default_rng([settings.seed, 0, len(piece.model.members)])
        settings = replace(settings, loss=LossSettings())
        self.trained = piece = Piece(piece.model, engine.tensor(piece.vector))
        before = before and Piece(before.model, engine.tensor(before.vector))
        self.objective = objective = Objective(engine, settings, span, before, detail=3)
        objective.measure(piece, scales)
        drawn = self._draw(random)
        ground = drawn.get(DOMAIN) or max(drawn.values(), key=len)
        self.piece = with_basis(engine, piece, span, self._centres(ground), random)
        shifts = None
        if inherited is not None:
            state = next(group for group in objective.groups if group.handed_over).expressions
            shifts = {INITIAL: inherited.change(state, drawn[INITIAL].points)}
        self.system = system = objective.system(self.piece.model, drawn, shifts)
        plain = system.plain(self.piece.vector)
        # The plain loss of each line on the fresh points.
        self.losses = system.by_line(plain, len(objective.lines))
        self.weights = np.ones(len(objective.lines))
        self.data: DataWeights | None = None
        physics = float(self.losses[~objective.observed].sum())
        self._linearise(
            plain, data, physics * (_HOPED_FRESH if piece.core.model.size == piece.model.size else _HOPED) ** 2
        )
        if (
            self.data is not None
            and self.finite
            and self._data_weights(data, self.unexplained**2).level > 3 * self.data.level
        ):
            self.release()
            self._linearise(plain, data, self.unexplained**2)

    def _linearise(self, plain: Tensor, data: DataWeights | None, floor: float) -> None:
        """`floor` is the loss of the physics that this basis is expected to leave."""
        observed, system = self.objective.observed, self.system
        if observed.any():
            self.data = self._data_weights(data, floor)
            self.weights[observed] = self.data.weights
        system.emphasis = self.engine.tensor(np.sqrt(self.weights[system.lines]))
        self.rows = plain * system.emphasis
        self.finite, self.exact = bool(torch.isfinite(self.rows).all()), False
        self.linear = Linearised(system, self.piece.vector, by_columns=True)
        self.factor = self._factor()
        self.step, self.left = self._solve()
        self.corrected = moved(self.piece, self.step)

    def change(self, expressions: Sequence[sp.Expr], points: Array, corrected: Piece | None = None) -> Array:
        """What the correction adds to each expression: [expressions, points]."""
        after, before = (
            evaluate(self.engine, piece.model, piece.vector, expressions, points, Mode())
            for piece in (corrected or self.corrected, self.trained)
        )
        return after - before

    @cached_property
    def physical(self) -> Array:
        """Which rows are not observations."""
        return ~self.objective.observed[self.system.lines]

    @property
    def residual(self) -> float:
        return float(self.rows[self.physical].norm())

    @property
    def unexplained(self) -> float:
        """The residual that the correction leaves."""
        return float(self.left[self.physical].norm())

    @cached_property
    def amplification(self) -> Amplification:
        assert self.factor is not None
        return amplification(
            self.engine, self.piece, self.span, self.scales, partial(solve, self.factor), self.linear.push
        )

    @property
    def solved(self) -> bool:
        """Whether the corrected answer all but meets the full problem, however far it lies from the trained one."""
        return self.finite and self.exact and self.unexplained < 0.05 * self.residual

    def release(self) -> None:
        """Drop the large matrices. The correction can still be evaluated."""
        del self.linear, self.factor

    def _data_weights(self, trained: DataWeights | None, floor: float) -> DataWeights:
        data = DataWeights.of(self.objective)
        if trained is not None:
            data.relative = trained.relative
        data.constrain(self.losses[self.objective.observed], floor)
        return data

    def _draw(self, random: np.random.Generator) -> Collocation:
        objective, model = self.objective, self.trained.model
        columns = columns_after(objective.problem, self.trained)
        count = max(1000, round(_ROWS_PER_COLUMN * columns / max(1, len(equations(objective.problem)))))
        sampler = SamplerSettings("adaptive", batch=_MOST_OBSERVATIONS)
        nodes = model.members[0].nodes
        if not nodes:
            return objective.draw(sampler, count, self.trained, random)
        # Between the stages every evaluation costs a pass for each of them, so positions are used many times.
        staged = Objective(self.engine, objective.settings, self.span, objective.before, len(nodes) - 2)
        staged.size_by(objective.scales, model.enriched)
        drawn = staged.draw(sampler, max(count // _TIMES, 256), self.trained, random)
        for group in objective.groups:
            if group.observation is None and group.ground.end > group.ground.start:
                times = max(_TIMES, 128 // len(drawn[group.key]))
                found = drawn[group.key].take(np.repeat(np.arange(len(drawn[group.key])), times))
                shares = (np.resize(np.arange(times), len(found)) + random.random(len(found))) / times
                found.points[:, objective.problem.time_axis] = self.span[0] + (self.span[1] - self.span[0]) * shares
                drawn[group.key] = found
        return drawn

    def _centres(self, ground: Points) -> Array:
        """Like the points, they are denser where the residual is large."""
        count = min(bump_count(self.engine.problem), len(ground))
        return ground.points[np.linspace(0, len(ground) - 1, count).astype(int)]

    def _factor(self) -> Tensor | None:
        diagonal = self.linear.gram.diagonal()
        sizes = diagonal.clamp(min=float(diagonal[diagonal > 0].median())) if (diagonal > 0).any() else diagonal + 1
        for damping in _DAMPING * 10.0 ** np.arange(6):
            if self.finite and (factor := self.linear.factor(damping * sizes)) is not None:
                return factor
        self.finite = False
        return None

    def _solve(self) -> tuple[Tensor, Tensor]:
        """The step and the rows that it leaves. Further steps on the same factor take up what is not linear."""
        if self.factor is None:
            return self.rows.new_zeros(self.piece.model.columns), self.rows
        first = step = -solve(self.factor, self.linear.pull(self.rows))
        left = self.system.residual(moved(self.piece, step).vector)
        for _ in range(_MOST_CHORDS):
            further = step - solve(self.factor, self.linear.pull(left))
            then = self.system.residual(moved(self.piece, further).vector)
            if not (gain := float(left.norm() / then.norm())) > 1:
                break
            step, left = further, then
            if gain < 1.2:
                break
        if left.norm() < self.rows.norm() and (self.data is not None or left.norm() < self.rows.norm() / 2):
            self.exact = True
            return step, left
        return first, self.rows + self.linear.push(first)


def correct(
    engine: Engine,
    settings: Settings,
    scales: Scales,
    span: tuple[float, float],
    piece: Piece,
    before: Piece | None,
    inherited: Correction | None,
    data: DataWeights | None,
) -> Correction:
    """The correction, solved again with more weight on early times if the first solve shows that errors grow.

    Least squares would otherwise leave a small early residual, which matters most, to remove a larger late one.
    """
    found = Correction(engine, settings, scales, span, piece, before, inherited, data)
    objective = found.objective
    forward = (
        all(
            group.observation is None or not np.ptp(group.observation.points[:, engine.problem.time_axis])
            for group in objective.groups
        )
        if span[1] > span[0] and not engine.problem.unknowns
        else False
    )
    fresh = not piece.model.emphasis and piece.core.model.size == piece.model.size
    if not (forward and fresh and found.finite and (emphasis := found.amplification.emphasis())):
        return found
    del found
    piece = Piece(replace(piece.model, emphasis=emphasis), piece.vector)
    return Correction(engine, settings, scales, span, piece, before, inherited, data)
