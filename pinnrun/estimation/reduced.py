"""A calibration in its reduced form: patches solve the equations for any constants, and only the readings are left."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from pinnrun.arrays import Array
from pinnrun.estimation import uncertainty
from pinnrun.estimation.calibration import Calibration
from pinnrun.estimation.measurements import Measurements
from pinnrun.estimation.projection import Singular
from pinnrun.estimation.spread import SECOND_ORDER, Spread
from pinnrun.loss.objective import Collocation, Objective
from pinnrun.patches.cutting import Unsolvable
from pinnrun.patches.discrete import Unknowns
from pinnrun.patches.response import Response
from pinnrun.representation.approximation import Approximation
from pinnrun.representation.subspace import Subspace
from pinnrun.residuals.system import System

# A reading is wrong by at most about this many times the patches' residual, in its scale.
_OWN_ERROR = 3.0


class ReducedSystem(System):
    """The rows of a `whole` system as functions of the held constants alone. Only those of readings are not zero."""

    def __init__(self, whole: System, observed: Array, response: Response) -> None:
        super().__init__(whole.model, whole.blocks, whole.lines, whole.points, whole.row_weights)
        self._whole, self._observed, self.response = whole, torch.as_tensor(observed[whole.lines]), response

    def plain(self, vector: Tensor) -> Tensor:
        unknowns = self.response.at(vector.numpy())
        return self.row_weights * torch.nan if unknowns is None else self._rows(unknowns)

    def jacobians(self, vector: Tensor, subspace: Subspace | None = None) -> Iterator[Tensor]:
        try:
            self.response, self.linearised_at = self.response.about(vector.numpy()), vector
        except Unsolvable:
            raise Singular from None
        found = vector.new_zeros(len(vector), len(self))
        for index in range(len(vector)):
            ahead, behind, distance = self.response.beside(vector.numpy(), index)
            found[index] = (self._rows(ahead) - self._rows(behind)) / distance
        yield found

    def weights(self, unknowns: Unknowns) -> Tensor:
        return self.response.solved.linear.discrete.approximation(unknowns).vector

    def _rows(self, unknowns: Unknowns) -> Tensor:
        return torch.where(self._observed, self._whole.plain(self.weights(unknowns)), 0.0)


class Reduced(Calibration):
    """Its `response` is about the solution for the constants of `start`, which is the rougher of the two."""

    system: ReducedSystem

    def __init__(self, objective: Objective, drawn: Collocation, response: Response, start: Approximation) -> None:
        solved, self.engine, self.span = response.solved, objective.engine, objective.span
        model, count = solved.approximation.model, len(objective.problem.unknowns)
        self.objective, self.drawn, self.trained = objective, drawn, solved.approximation
        self.system = ReducedSystem(objective.system(model, drawn, priors=False), objective.observed, response)
        model = replace(model, subnetworks=(), constants=model.constants[:count], positive=model.positive[:count])
        self.approximation = Approximation(model, solved.approximation.vector[:count])
        found, plain = Measurements(objective, self.system, drawn), self.system.plain(self.approximation.vector)
        # What the rougher solution gets wrong of each reading stands for the error of this one.
        rough = objective.system(start.model, drawn, priors=False).plain(self.engine.tensor(start.vector))
        self._own_errors = np.nan_to_num(found.misfits(rough - plain))
        own = np.minimum(found.by_column(self._own_errors), _OWN_ERROR * solved.leftover.size * found.sizes)
        found.tolerated = np.maximum(found.tolerated, own)
        self._shift = found.quadrature_errors(plain, self.trained)
        self._fit_to(found, plain, 0.0)

    @cached_property
    def fit(self) -> Tensor:
        """The constants' entries: those of the best fit or, if it did not converge, the last that were sound."""
        found = self.corrected.vector
        solved = self.converged and self.system.response.at(found.numpy()) is not None
        return found if solved else self.system.linearised_at

    @property
    def settled(self) -> bool:
        """Exact readings may ask for more than rounding allows, so a step within the solve's accuracy ends it too."""
        return self.converged or self.system.response.is_negligible(self.last.posterior.step)

    def spread(self, fit: Approximation) -> Spread:
        """Of the `fit` in patches."""
        root, one_sided, near = uncertainty.modes_of(self)
        system, raw, slopes = self.system, self.fit.numpy(), fit.vector.new_zeros(fit.model.size, len(root))
        system.response = system.response.about(raw)
        for index in range(len(raw)):
            ahead, behind, distance = system.response.beside(raw, index)
            slopes[:, index] = (system.weights(ahead) - system.weights(behind)) / distance
        steps = [slopes @ fit.vector.new_tensor(root), fit.vector.new_zeros(fit.model.size, int(not len(raw)))]
        for mode in root.T[: len(raw) * near]:
            if (first := system.response.at(raw + mode)) and (second := system.response.at(raw - mode)):
                steps.append(SECOND_ORDER * (system.weights(first) + system.weights(second) - 2 * fit.vector)[:, None])
        return replace(Spread.of(self.engine, fit, torch.hstack(steps), self.span), one_sided=tuple(one_sided))

    def biases(self) -> dict[str, float]:
        """About how far the patches' error in the readings moves each constant: as it is, and taken as noise."""
        last, model = self.last, self.approximation.model
        root, weighting = last.posterior.root, last.weighting
        design = last.design[weighting.measurements.rows].numpy() / weighting.unit
        moves = root @ (design @ root).T * (weighting.by_reading * self._own_errors)
        sizes = np.maximum(np.abs(moves.sum(axis=1)), np.linalg.norm(moves, axis=1))
        return dict(zip(model.constants, (model.unpack(self.fit).slopes.numpy() * sizes).tolist(), strict=True))
