"""One step of a calibration: the fields follow the unknowns, and those go to the mean of their posterior."""

from dataclasses import replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from pinnrun.arrays import Array
from pinnrun.calibration.noise import Noise, noise_of
from pinnrun.calibration.posterior import bounded, posterior
from pinnrun.calibration.readings import Fit
from pinnrun.estimation.projection import Projection, SplitJacobian
from pinnrun.estimation.sought import Sought
from pinnrun.estimation.weighting import Weighting
from pinnrun.loss.noise import typical_of
from pinnrun.representation.approximation import Approximation

# If the fields cannot undo this share of what a smooth change of an unknown does to the physics, those determine it.
_OVERDETERMINED = 0.05
# A change that only scales an equation leaves as much as its residual. So it must leave this many times more.
_BEYOND_SCALING = 3.0
# Below this precision, over its posterior's, a mode is none of the readings' business.
_UNSEEN = 1e-4
# The precision that holds a free change, in scales.
_HELD = 1e4
# A misfit within this many times the equations' residual may be the solve's own error.
_OWN_ERROR = 3.0
# Fields that take less than this of the readings' degrees of freedom do not bend to them.
_BENT = 0.3


def lacking_in_basis(jacobian: SplitJacobian, rows: Tensor, smoothest: list[int], spare: bool) -> Tensor:
    """The part of `rows`, the unknowns' slopes and last the residual, that only shows what the fields' basis lacks.

    It must not count as knowledge, or a band would be narrow just where the basis cannot follow the function.
    `smoothest` are the columns of the constants, and then the two smoothest of each function. Without `spare`
    conditions the physics determines no unknown, however little of one the basis can follow.
    """
    # A row without a field, such as a function's value on the boundary, is exact.
    own = rows * (jacobian.physical & jacobian.of_fields.any(dim=0))[:, None]
    left = Projection(jacobian, jacobian.physical.to(rows.dtype)).followed(own)[1]
    least = (_OVERDETERMINED * own[:, smoothest].norm(dim=0)).clamp(min=_BEYOND_SCALING * own[:, -1].norm())
    tied = (left[:, smoothest].norm(dim=0) > least) & spare
    if tied[jacobian.constants :].any():
        return torch.zeros_like(rows)
    known = torch.linalg.qr(left[:, smoothest][:, tied]).Q
    return left - known @ (known.T @ left)


class NewtonStep:
    """From the answer `start`. `plain` has the slopes by its unknowns and last its rows, of which some are `lacking`.

    A unit step in each unknown, and last the rows themselves, call for the `fields`' steps, which leave `design` and
    `rows`. Unknowns that are `free` stay where they are.
    """

    def __init__(
        self,
        sought: Sought,
        start: Approximation,
        jacobian: SplitJacobian,
        plain: Tensor,
        lacking: Tensor | float,
        weighting: Weighting,
    ) -> None:
        found, unit, level = weighting.measurements, weighting.unit, weighting.level
        weights = jacobian.physical.cpu().numpy().astype(float)
        weights[found.rows] = unit * weighting.by_reading / found.factors
        self.weighting, self.unknowns, self._plain = weighting, sought.unknowns(start), plain
        self.physical = jacobian.physical
        self.projection = projection = Projection(jacobian, plain.new_tensor(weights))
        self.fields, left = projection.followed(plain * projection.weights[:, None])
        self.design, self.rows, self._telling = left[:, :-1], left[:, -1], (left - lacking) / unit
        unmet = projection.followed(plain[:, -1:] * jacobian.physical[:, None])[1][:, 0]
        unmet -= self.rows - unit * self._telling[:, -1]
        compact = torch.linalg.qr(torch.column_stack([self._telling, unmet / unit]), mode="r").R.cpu().numpy()
        self.free, held = sought.free(start, compact[:, :-2] * (unit / level), compact[:, -1] * (unit / level))
        self.spent = projection.spent(np.random.default_rng(0))
        compact = np.vstack([compact[:, :-1], np.pad(_HELD * held, ((0, 0), (0, 1)))])
        count = weighting.independent(self.spent)
        after = posterior(self.unknowns, compact[:, :-1], compact[:, -1], count, weighting.least_noise)
        self.posterior = replace(after, step=bounded(self.unknowns, after.step, after.root))

    def step(self, unknowns: Array, own: float = 1.0) -> Tensor:
        """In all columns. `own` is the share of the step that the fields would take by themselves."""
        change = self.rows.new_tensor(unknowns)
        return self.projection.jacobian.step(change, self.fields[:, :-1] @ change + own * self.fields[:, -1])

    def is_idle(self, following: Weighting) -> bool:
        """Whether the unknowns' step is less than their ±. If it is not even linear, they are on a plateau.

        Far from the fit, misfits pass for noise until the `following` weights.
        """
        change = self._telling[:, :-1] @ self.rows.new_tensor(self.posterior.step)
        return float(change.norm()) < min(self.posterior.noise, typical_of(following.sigma / self.weighting.sigma))

    def hold(self) -> None:
        """Leave the unknowns where they are."""
        self.posterior = replace(self.posterior, step=0 * self.posterior.step)
        del self.foreseen

    def answer_to(self, rows: Tensor) -> Array:
        """The change of the unknowns by which the posterior answers one of the weighted rows."""
        after, pull = self.posterior, (self._telling[:, :-1].T @ rows).cpu().numpy() / self.weighting.unit
        return -after.root @ (after.root.T @ pull) / after.noise**2

    def answering(self, unforeseen: Tensor) -> Tensor:
        """The same as a further step in all columns, within the bounds."""
        after = self.posterior
        mended = bounded(self.unknowns, after.step + self.answer_to(unforeseen), after.root)
        return self.step(mended - after.step, own=0.0)

    def pulls(self, count: int) -> Array:
        """The most by which a residual of the physics, of size one, can move each of the first `count` unknowns."""
        after, physical = self.posterior, self._telling[self.physical, :-1].cpu().numpy()
        slopes = physical @ (after.root @ after.root[:count].T)
        return np.linalg.norm(slopes, axis=0) / (self.weighting.unit * after.noise**2)

    @cached_property
    def foreseen(self) -> Tensor:
        """The weighted rows after the step."""
        return self.rows + self.design @ self.rows.new_tensor(self.posterior.step)

    @property
    def residual(self) -> float:
        """Of the physics, after the step."""
        return float(self.foreseen[self.physical].norm())

    @cached_property
    def modes(self) -> tuple[Array, Array]:
        """Independent changes [unknowns, k] by a standard deviation, and the readings' share of their precision."""
        after, rows = self.posterior, self.weighting.measurements.rows
        seen = self.design[rows].cpu().numpy() @ after.root / (self.weighting.unit * after.noise)
        shares, modes = np.linalg.eigh(seen.T @ seen)
        kept = (shares > _UNSEEN) | (not after.mixtures)
        return after.root @ modes[:, kept], shares[kept]

    @cached_property
    def fit(self) -> Fit:
        """After the step, and in those modes."""
        found, jacobian = self.weighting.measurements, self.projection.jacobian
        changes = self.rows.new_tensor(np.column_stack([self.modes[0], self.posterior.step]))
        fields = self.fields[:, :-1] @ changes
        fields[:, -1] += self.fields[:, -1]
        slopes = jacobian.of_unknowns[found.rows] @ changes + jacobian.of_fields[:, found.rows].T @ fields
        slopes[:, -1] += self._plain[found.rows, -1]
        table = slopes.cpu().numpy() / found.factors[:, None]
        weights, penalty = (self.weighting.by_reading / self.posterior.noise) ** 2, (1 - self.modes[1]).clip(min=0)
        floor = np.maximum(found.tolerated, _OWN_ERROR * self.residual * found.sizes)
        return Fit(table[:, -1], table[:, :-1], weights, np.diag(penalty), self.spent, floor)

    @cached_property
    def noise(self) -> Noise | None:
        found = self.weighting.measurements
        return noise_of(found.readings, self.fit) if len(found) else None

    @property
    def bent(self) -> bool:
        return self.spent > _BENT

    def _unbent(self) -> float:
        """The physics' residual, without what comes of bending the fields to the readings.

        That would pass for the most that the basis can do, and so keep the readings' level high, and hide a misfit.
        """
        jacobian, lower = self.projection.jacobian, self.weighting.measurements.stiff_level / self.weighting.level
        if lower > 0.5 or not self.bent:
            return self.residual
        weights = torch.where(jacobian.physical, 1.0, lower * self.projection.weights)
        rows = self._plain @ self.rows.new_tensor(np.append(self.posterior.step, 1)) * weights
        return min(
            self.residual, float(Projection(jacobian, weights).followed(rows[:, None])[1][jacobian.physical].norm())
        )

    def next_weighting(self) -> Weighting:
        return self.weighting.after(
            self._unbent(), self.noise, self.posterior.noise if self.posterior.mixtures else None
        )
