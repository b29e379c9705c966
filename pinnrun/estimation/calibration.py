"""The correction of an answer that is fitted to observations, or has priors: Newton's method in the error's basis.

Each step lets the fields follow the unknowns, finds the noise and the priors from what is left, and goes to the
posterior's mean.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from pinnrun.arrays import Array
from pinnrun.calibration.noise import Noise, noise_of
from pinnrun.calibration.posterior import Posterior, Unknowns, bounded, posterior
from pinnrun.calibration.readings import Fit
from pinnrun.estimation.amplification import Amplification, amplification
from pinnrun.estimation.basis import moved
from pinnrun.estimation.correction import Correction
from pinnrun.estimation.measurements import Measurements
from pinnrun.estimation.projection import Projection, SplitJacobian
from pinnrun.estimation.sought import Sought
from pinnrun.loss.robust import trust_in
from pinnrun.representation.approximation import Approximation
from pinnrun.residuals.priors import has_priors

# Linearisations: so many operations' worth, within these counts. Each is weighted afresh so many times at most.
_WORK, _FEWEST, _MOST, _MOST_WEIGHINGS = 3e11, 2, 14, 4
# Weights have settled once no sigma changes by this factor, and the level by less than the second.
_SAME_SIGMA, _SAME_LEVEL = 1.15, 3.0
# Below this level the readings no longer bend the fields, so there is nothing to gain from a lower one.
_STIFF = 5e-3
# A step is linear if the rows miss their forecast by this share of its effect, and is taken up to the second share.
_LINEAR, _TOLERABLE, _MOST_HALVINGS = 0.01, 0.6, 5
# If the fields cannot undo this share of what a smooth change of an unknown does to the physics, those determine it.
_OVERDETERMINED = 0.05
# Below this precision, over its posterior's, a mode is none of the readings' business.
_UNSEEN = 1e-4
# The precision that holds a free change, in scales.
_HELD = 1e4


@dataclass(frozen=True, eq=False)
class Linearisation:
    """One Newton step. `rows` and `design` are what the fields leave of the weighted rows and of their slopes.

    A unit step in each unknown, and last the rows themselves, call for the `fields`' steps. The posterior rests on
    the `telling` part of the design, in units of a reading's `unit`. Unknowns that are `free` stay where they are.
    """

    projection: Projection
    fields: Tensor
    rows: Tensor
    design: Tensor
    telling: Tensor
    free: list[str]
    unit: float
    level: float
    unknowns: Unknowns
    posterior: Posterior
    spent: float

    def step(self, unknowns: Array, own: float = 1.0) -> Tensor:
        """In all columns. `own` is the share of the step that the fields would take by themselves."""
        change = self.rows.new_tensor(unknowns)
        return self.projection.jacobian.step(change, self.fields[:, :-1] @ change + own * self.fields[:, -1])


class Calibration(Correction):
    """After the solve, `last` is its last step, and `fit` and `noise` are of the readings, if there are any."""

    def _solve_from(self, plain: Tensor, expected: float) -> None:
        self.measurements = found = Measurements(self.objective, self.system, self.drawn)
        self.sought = Sought(self.engine, self.approximation.model)
        self._plain, self._floor, self._trust = plain, expected, self._first_trust()
        misfits = found.by_column(found.misfits(plain.cpu().numpy()), self._trust)
        self._sigma, self._inflation = found.usable(np.fmax(found.readings.stated, misfits)), np.ones(len(misfits))
        self.last: Linearisation | None = None
        self.fit: Fit | None = None
        self.noise: Noise | None = None
        self.rows = self.left = plain
        self._take_step()

    def _take_step(self) -> None:
        columns = self.approximation.model.columns
        self.step, self.converged = self._plain.new_zeros(columns), False
        self.finite, self.corrected = bool(self._plain.isfinite().all()), self.approximation
        start = plain = self._plain - self._shift
        for _ in range(int(np.clip(_WORK / (len(plain) * columns**2), _FEWEST, _MOST)) * self.finite):
            self.last = None
            self.last, settled = self._linearised(plain)
            if self.last is None:
                self.finite = False
                break
            share, linear, step, plain = self._searched(self.last, plain)
            self.step, self.converged = self.step + step, share == 1 and linear and settled
            self.corrected = self.sought.under(moved(self.approximation, self.step), self.last.posterior)
            if self.converged or not share:
                break
        weights = self.last.projection.weights if self.last else 1.0
        self.rows, self.left, self.settled = start * weights, plain * weights, self.converged

    @property
    def pushed(self) -> float:
        """The residual that the step of the unknowns would leave, if the fields did not follow it."""
        if self.last is None:
            return 0.0
        return float((self.last.projection.jacobian.of_unknowns @ self.step[self.sought.columns])[self.physical].norm())

    def polished(self, share: float) -> Approximation:
        return self.corrected

    @property
    def level(self) -> float:
        return self.last.level if self.last else 1.0

    def responses(self, rows: Tensor) -> Tensor:
        assert self.last is not None
        fields = self.last.projection.fields(rows)
        return self.last.projection.jacobian.step(fields.new_zeros(self.sought.count, rows.shape[1]), fields)

    @cached_property
    def amplification(self) -> Amplification:
        """Of the fields, with the unknowns held."""
        assert self.last is not None
        projection, free = self.last.projection, ~self.sought.columns

        def inverse(slopes: Tensor) -> Tensor:
            assert projection.factor is not None
            fields = torch.cholesky_solve(slopes[free, None], projection.factor)[:, 0]
            return projection.jacobian.step(fields.new_zeros(self.sought.count), fields)

        return amplification(
            self.engine, self.approximation, self.span, self.scales, inverse, lambda step: projection.change(step[free])
        )

    def _first_trust(self) -> Array:
        readings, trust = self.measurements.readings, np.ones(len(self.measurements))
        for column, (observation, index) in enumerate(self.measurements.columns):
            if observation.robust:
                own = readings.column == column
                trust[own] = trust_in(self.engine, observation, self.trained)[readings.row[own], index]
        return trust

    def _linearised(self, plain: Tensor) -> tuple[Linearisation | None, bool]:
        """And whether its weights have settled."""
        physical = torch.as_tensor(self.physical, device=plain.device)
        jacobian = SplitJacobian(self.system, self.corrected.vector, self.sought.columns, physical)
        rows, unknowns = torch.column_stack([jacobian.of_unknowns, plain]), self.sought.unknowns(self.corrected)
        if not jacobian.finite or (missed := self._missed(jacobian, rows)) is None:
            return None, False
        for _ in range(_MOST_WEIGHINGS):
            if (found := self._weighed(jacobian, rows, missed, unknowns)) is None:
                return None, False
            if self._reweigh(found, plain):
                return found, True
        return found, False

    def _missed(self, jacobian: SplitJacobian, rows: Tensor) -> Tensor | None:
        """The part of the physics' rows that only shows what the basis lacks.

        It must not count as knowledge, or a band would be narrow just where the basis cannot follow the function.
        """
        if not has_priors(self.engine.problem):
            return torch.zeros_like(rows)
        alone = Projection(jacobian, jacobian.physical.to(rows.dtype))
        if alone.factor is None:
            return None
        # A row without a field, such as a function's value on the boundary, is exact.
        own = rows * (jacobian.physical & jacobian.of_fields.any(dim=0))[:, None]
        left, smooth = alone.followed(own)[1], self.sought.smoothest(self.corrected.model)
        # To scale an equation only scales its residual, which says nothing.
        tied = left[:, smooth].norm(dim=0) > (_OVERDETERMINED * own[:, smooth].norm(dim=0)).clamp(
            min=3 * own[:, -1].norm()
        )
        if tied[len(self.sought.constants) :].any():
            return torch.zeros_like(rows)
        known = torch.linalg.qr(left[:, smooth][:, tied]).Q
        return left - known @ (known.T @ left)

    def _weighed(
        self, jacobian: SplitJacobian, rows: Tensor, missed: Tensor, unknowns: Unknowns
    ) -> Linearisation | None:
        found, column = self.measurements, self.measurements.readings.column
        unit, level = found.unit(self._sigma, self._floor)
        weights = self.physical.astype(float)
        weights[found.rows] = (
            unit * np.sqrt(self._trust / self._inflation[column]) / self._sigma[column] / found.factors
        )
        projection = Projection(jacobian, rows.new_tensor(weights))
        if projection.factor is None:
            return None
        fields, left = projection.followed(rows * projection.weights[:, None])
        unmet = projection.followed(rows[:, -1:] * jacobian.physical[:, None])[1] - missed[:, -1:]
        free, held = self.sought.free(self.corrected, (left - missed)[:, :-1] / level, unmet[:, 0] / level)
        telling, spent = (left - missed) / unit, projection.spent(np.random.default_rng(0))
        compact = np.vstack(
            [torch.linalg.qr(telling, mode="r").R.cpu().numpy(), np.pad(_HELD * held, ((0, 0), (0, 1)))]
        )
        count = max(float(self._trust.sum()) - spent, 0.0) * float(
            np.mean(1 / self._inflation[column]) if len(found) else 0
        )
        unstated = len(found) and np.isnan(found.readings.stated).all()
        least = float(np.min(self._least_sigma() / self._sigma)) if unstated else None
        after = posterior(unknowns, compact[:, :-1], compact[:, -1], count, least)
        after = replace(after, step=bounded(unknowns, after.step, after.root))
        return Linearisation(
            projection, fields, left[:, -1], left[:, :-1], telling[:, :-1], free, unit, level, unknowns, after, spent
        )

    def _least_sigma(self) -> Array:
        """Exact readings are met only as well as the equations are."""
        return self.measurements.sizes * max(0.1 * self._floor, 1e-8)

    def _reweigh(self, last: Linearisation, plain: Tensor) -> bool:
        """Take the noise and the physics' residual from the rows that the step foresees, and say if little changed."""
        found = self.measurements
        foreseen = last.rows + last.design @ plain.new_tensor(last.posterior.step)
        self._floor = float(foreseen[self.physical].norm())
        same, self.modes = True, last.posterior.root
        if len(found):
            self.fit = self._fit(last, plain)
            self.noise = noise = noise_of(found.readings, self.fit)
            sigma, inflation = noise.sigma, np.ones(len(noise.sigma))
            if last.posterior.mixtures:
                inflation = noise.inflation
                # With a function the noise and the prior are found together, by their evidence.
                sigma = self._sigma * last.posterior.noise if np.isnan(found.readings.stated).all() else sigma
            sigma = found.usable(np.where(np.isnan(found.readings.stated), np.fmax(sigma, self._least_sigma()), sigma))
            changes = np.log(sigma * np.sqrt(inflation / self._inflation) / self._sigma)
            # Without priors the step depends only on the ratios of the weights.
            changes = changes if has_priors(self.engine.problem) else changes - changes.mean()
            same = abs(changes).max() < np.log(_SAME_SIGMA) and abs(noise.trust - self._trust).max() < 0.1
            self._sigma, self._inflation, self._trust = sigma, inflation, noise.trust.astype(float)
        unit, level = found.unit(self._sigma, self._floor)
        change = level / last.level if len(found) else unit / last.unit
        return bool(same and change < _SAME_LEVEL and (change > 1 / _SAME_LEVEL or last.level < _STIFF))

    def _fit(self, last: Linearisation, plain: Tensor) -> Fit:
        """In the posterior's own modes, so that its precision is the identity."""
        found, jacobian = self.measurements, last.projection.jacobian
        step, noise = last.step(last.posterior.step), last.posterior.noise
        change = jacobian.of_unknowns @ step[jacobian.sought] + jacobian.of_fields.T @ step[~jacobian.sought]
        misfits = found.misfits((plain + change).cpu().numpy())
        rooted = last.projection.weights.cpu().numpy()[found.rows] * found.factors / (last.unit * noise)
        seen = last.design[found.rows].cpu().numpy() @ last.posterior.root / (last.unit * noise)
        precisions, modes = np.linalg.eigh(seen.T @ seen)
        kept = precisions > _UNSEEN if last.posterior.mixtures else np.ones(len(precisions), bool)
        self.modes = last.posterior.root @ modes[:, kept]
        slopes = jacobian.of_unknowns[found.rows] @ plain.new_tensor(self.modes)
        slopes += jacobian.of_fields[:, found.rows].T @ (last.fields[:, :-1] @ plain.new_tensor(self.modes))
        design = slopes.cpu().numpy() / found.factors[:, None]
        column = found.readings.column
        variation = found.by_column(
            found.readings.values
            - (np.bincount(column, found.readings.values) / np.bincount(column).clip(min=1))[column]
        )
        floor = np.maximum((self.objective.settings.aim or 0.0) * variation, 3 * self._floor * found.sizes)
        return Fit(misfits, design, rooted**2, np.diag((1 - precisions[kept]).clip(min=0)), last.spent, floor)

    def _searched(self, last: Linearisation, plain: Tensor) -> tuple[float, bool, Tensor, Tensor]:
        """The share of the step that is taken, whether it was linear, the step itself, and the plain rows after it."""
        projection, physical, unknowns = last.projection, self.physical, last.posterior.step
        rows, whole = plain * projection.weights, last.step(unknowns)
        effect = last.rows + last.design @ plain.new_tensor(unknowns) - rows
        pushed = (projection.jacobian.of_unknowns @ plain.new_tensor(unknowns) * projection.weights).norm()
        size = max(float(effect.norm()), float(pushed), last.unit)
        for share in 0.5 ** np.arange(_MOST_HALVINGS + 1):
            first = self._plain_after(share * whole)
            linear = float((first * projection.weights - rows - share * effect).norm()) < _LINEAR * size
            step, after = self._restored(projection, share * whole, first)
            missed = after * projection.weights - rows - share * effect
            room = max(float(effect[~physical].norm()) * share, last.unit)
            tolerable = (
                missed[physical].norm() < _TOLERABLE * share * size and missed[~physical].norm() < _TOLERABLE * room
            )
            if linear and tolerable and share == 1:
                # The same posterior answers what was not foreseen.
                root, pull = last.posterior.root, (last.telling.T @ missed).cpu().numpy() / last.unit
                mended = bounded(last.unknowns, unknowns - root @ (root.T @ pull) / last.posterior.noise**2, root)
                further = step + last.step(mended - unknowns, own=0.0)
                further, then = self._restored(projection, further, self._plain_after(further))
                near = ((then - after) * projection.weights).norm() < 2 * missed.norm()
                return (1.0, True, further, then) if near else (1.0, True, step, after)
            if tolerable:
                return float(share), False, step, after
        return 0.0, False, 0 * whole, plain

    def _restored(self, projection: Projection, step: Tensor, plain: Tensor) -> tuple[Tensor, Tensor]:
        """With further steps of the fields alone, on the same factor, which take up what is not linear."""
        for _ in range(4 * bool(plain.isfinite().all())):
            rows = plain * projection.weights
            fields = projection.fields(rows)
            if projection.change(fields).norm() < 0.03 * rows.norm():
                break
            further = step + projection.jacobian.step(rows.new_zeros(self.sought.count), fields)
            if not ((then := self._plain_after(further)) * projection.weights).norm() < rows.norm():
                break
            step, plain = further, then
        return step, plain

    def _plain_after(self, step: Tensor) -> Tensor:
        return self.system.plain(moved(self.approximation, self.step + step).vector) - self._shift
