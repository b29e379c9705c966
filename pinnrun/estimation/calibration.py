"""The correction of an answer that is fitted to observations, or has priors: Newton's method in the error's basis."""

import math
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from pinnrun.arrays import Array
from pinnrun.estimation.amplification import Amplification, amplification
from pinnrun.estimation.basis import moved
from pinnrun.estimation.correction import Correction
from pinnrun.estimation.measurements import Measurements
from pinnrun.estimation.newton_step import NewtonStep, lacking_in_basis
from pinnrun.estimation.projection import Projection, Singular, SplitJacobian
from pinnrun.estimation.sought import Sought
from pinnrun.estimation.weighting import Weighting
from pinnrun.problem.structure import is_closed
from pinnrun.problem.surplus import surplus
from pinnrun.residuals.linear import solve
from pinnrun.residuals.priors import has_priors

# Linearisations: so many operations' worth, within these counts. Each is weighted afresh so many times at most.
_WORK, _FEWEST, _MOST, _MOST_WEIGHINGS = 3e11, 2, 14, 4
# A step is linear if the rows miss their forecast by this share of its effect, or by less than the equations' residual.
# It is taken up to the second share, or if it lowers the rows.
_LINEAR, _TOLERABLE, _MOST_HALVINGS = 0.01, 0.6, 5
# A step that moves the rows by less than this, in scales, starts near the answer.
_NEAR = 0.03
# At other unknowns the fields have followed once they leave this share of the push, after so many tries at most.
_FOLLOWED, _MOST_REFITS = 0.01, 5
# The fields take so many more steps on the same factor, while each would remove this share of the rows.
_MOST_CHORDS, _WORTH_A_CHORD = 4, 0.03


class Calibration(Correction):
    """`last` is its last step, unless it is not `finite`."""

    def _solve_from(self, plain: Tensor, expected: float) -> None:
        self._fit_to(Measurements(self.objective, self.system, self.drawn), plain, expected)

    def _fit_to(self, found: Measurements, plain: Tensor, expected: float) -> None:
        self.sought, self._plain = Sought(self.engine, self.approximation.model), plain
        self._weighting = Weighting.first(found, found.misfits(plain), found.trust_by(self.trained), expected)
        self._take_step()

    def _take_step(self) -> None:
        columns = self.approximation.model.columns
        self.step, self.converged, self.corrected = self._plain.new_zeros(columns), False, self.approximation
        self.rows = self.left = plain = self._plain - self._shift
        for _ in range(int(np.clip(_WORK / max(len(plain) * columns**2, 1), _FEWEST, _MOST))):
            # The last Jacobian goes before the next is made.
            self._last: NewtonStep | None = None
            try:
                self._last, settled = self._linearised(plain)
            except Singular:
                break
            share, linear, step, plain = self._searched(self._last, before := plain)
            if share < 1 and self._last.is_idle(self._weighting):
                self._last.hold()
                share, linear, step, plain = self._searched(self._last, before)
            # Nothing depends on the unknowns where the fields are still constant, so that is asked again.
            moving = float((self._last.foreseen - before * self._last.projection.weights).norm()) > _NEAR * self.level
            self.step, self.converged = self.step + step, linear and settled and not (self._last.free and moving)
            self.corrected = self.sought.under(moved(self.approximation, self.step), self._last.posterior)
            if self.converged or not share:
                break
        self.finite = self._last is not None
        if self.finite:
            self.rows, self.left = self.rows * self.last.projection.weights, plain * self.last.projection.weights
        if self.finite and share < 1:
            # What could not be taken of the last step is still the best estimate of the error.
            self.step, self.left = (
                self.step + (1 - share) * self.last.step(self.last.posterior.step),
                self.last.foreseen,
            )
            self.corrected = self.sought.under(moved(self.approximation, self.step), self.last.posterior)

    @property
    def last(self) -> NewtonStep:
        assert self._last is not None
        return self._last

    @property
    def level(self) -> float:
        return self.last.weighting.level

    @property
    def residual(self) -> float:
        """With what the step of the unknowns adds to it, until the fields follow."""
        if not self.finite:
            return super().residual
        pushed = self.last.projection.jacobian.of_unknowns @ self.step[self.sought.columns]
        return math.hypot(super().residual, pushed[self.physical].norm())

    @property
    def quadrature_errors(self) -> Tensor:
        """In the weighted rows."""
        errors = self.last.weighting.measurements.quadrature_errors(self._plain, self.trained)
        return errors * self.last.projection.weights

    @property
    def polishable(self) -> bool:
        return False

    def responses(self, rows: Tensor) -> Tensor:
        return self.last.projection.jacobian.of_fields_alone(self.last.projection.fields(rows))

    def solved_at(self, change: Array) -> tuple[Tensor, Tensor] | None:
        """The step from the fit to the fields of other unknowns, and the weighted rows that it leaves unforeseen.

        None if the fields cannot follow.
        """
        last, step = self.last, self.last.step(change, own=0.0)
        projection, weights = last.projection, last.projection.weights
        foreseen = self.left + last.design @ step[self.sought.columns]
        pushed = float((projection.jacobian.of_unknowns @ step[self.sought.columns])[self.physical].norm())
        plain = self._plain_after(step)
        for attempt in range(_MOST_REFITS + 1):
            if not (unforeseen := plain * weights - foreseen).isfinite().all():
                break
            if unforeseen[self.physical].norm() < _FOLLOWED * pushed + max(self.unexplained, last.weighting.unit):
                # What the physics is still off by stands for a change of the readings too.
                return step, projection.followed(unforeseen[:, None])[1][:, 0] * ~last.physical
            if 0 < attempt < _MOST_REFITS:
                vector = moved(self.corrected, step).vector
                try:
                    projection = Projection(SplitJacobian(self.system, vector, self.sought, last.physical), weights)
                except Singular:
                    break
            step, plain = self._restored(projection, step, plain)
        return None

    @cached_property
    def amplification(self) -> Amplification:
        """Of the fields, with the unknowns held."""
        projection, free = self.last.projection, ~self.sought.columns
        return amplification(
            self.engine,
            self.approximation,
            self.span,
            self.scales,
            lambda slopes: projection.jacobian.of_fields_alone(solve(projection.factor, slopes[free])),
            lambda step: projection.change(step[free]),
        )

    def _linearised(self, plain: Tensor) -> tuple[NewtonStep, bool]:
        """And whether its weights have settled."""
        physical, believing = torch.as_tensor(self.physical, device=plain.device), has_priors(self.engine.problem)
        jacobian = SplitJacobian(self.system, self.corrected.vector, self.sought, physical)
        determined = believing or is_closed(self.engine.problem)
        rows = torch.column_stack([jacobian.of_unknowns, plain])
        if not rows.isfinite().all():
            raise Singular
        smoothest, spare = self.sought.smoothest(self.corrected.model), surplus(self.engine.problem) != 0
        lacking = lacking_in_basis(jacobian, rows, smoothest, spare) if determined else 0.0
        for _ in range(_MOST_WEIGHINGS):
            found = NewtonStep(self.sought, self.corrected, jacobian, rows, lacking, self._weighting)
            self._weighting = found.next_weighting()
            if found.weighting.is_like(self._weighting, against_priors=believing, bent=found.bent):
                return found, True
        return found, False

    def _searched(self, last: NewtonStep, plain: Tensor) -> tuple[float, bool, Tensor, Tensor]:
        """The share of the step that is taken, whether all of it was linear, the step, and the plain rows after it."""
        projection, physical, unit = last.projection, self.physical, last.weighting.unit
        rows, whole = plain * projection.weights, last.step(last.posterior.step)
        effect = last.foreseen - rows
        pushed = projection.jacobian.of_unknowns @ whole[self.sought.columns] * projection.weights
        size, on_readings = max(float(effect.norm()), float(pushed.norm()), unit), float(effect[~physical].norm())
        for share in 0.5 ** np.arange(_MOST_HALVINGS + 1):
            first = self._plain_after(share * whole)
            step, after = self._restored(projection, share * whole, first)
            missed = after * projection.weights - rows - share * effect
            worst = max(missed[physical].norm() / size, missed[~physical].norm() / max(on_readings, unit / share))
            falls = (after * projection.weights).norm() < rows.norm()
            if not (falls or (missed.isfinite().all() and worst < _TOLERABLE * share)):
                continue
            if share < 1 or (first * projection.weights - last.foreseen).norm() > max(_LINEAR * size, last.residual):
                return float(share), False, step, after
            further = step + last.answering(missed)
            further, then = self._restored(projection, further, self._plain_after(further))
            near = ((then - after) * projection.weights).norm() < 2 * missed.norm()
            return (1.0, True, further, then) if near else (1.0, True, step, after)
        return 0.0, False, 0 * whole, plain

    def _restored(self, projection: Projection, step: Tensor, plain: Tensor) -> tuple[Tensor, Tensor]:
        """With further steps of the fields alone, which take up what is not linear."""
        for _ in range(_MOST_CHORDS):
            rows = plain * projection.weights
            fields = projection.fields(rows)
            if not projection.change(fields).norm() > _WORTH_A_CHORD * rows.norm():
                break
            further = step + projection.jacobian.of_fields_alone(fields)
            if not ((then := self._plain_after(further)) * projection.weights).norm() < rows.norm():
                break
            step, plain = further, then
        return step, plain

    def _plain_after(self, step: Tensor) -> Tensor:
        return self.system.plain(moved(self.approximation, self.step + step).vector) - self._shift
