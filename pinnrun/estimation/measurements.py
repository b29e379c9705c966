"""The observations' rows of a system as readings in the user's units."""

from functools import cached_property

import numpy as np
from torch import Tensor

from pinnrun.arrays import Array
from pinnrun.calibration.readings import Readings
from pinnrun.loss.noise import LOWEST_LEVEL
from pinnrun.loss.objective import Collocation, Objective
from pinnrun.loss.robust import trust_in
from pinnrun.problem.structure import is_closed
from pinnrun.problem.symbols import Over
from pinnrun.representation.approximation import Approximation
from pinnrun.residuals.reading import Reader
from pinnrun.residuals.system import System

# Where conditions leave the fields free, readings at a lower level would let them go to whatever is easiest to solve.
_TETHER = 3e-3


class Measurements:
    """Reading i is the system's row `rows[i]`, over `factors[i]`. `sizes` are the scales of the `columns`.

    At the `stiff_level` they do not bend the fields.
    """

    def __init__(self, objective: Objective, system: System, drawn: Collocation) -> None:
        self._objective = objective
        self.stiff_level = LOWEST_LEVEL if is_closed(objective.problem) else _TETHER
        problem, factors = objective.problem, system.factors.cpu().numpy()
        lines = [(line, each.observation, row) for line, (each, row) in enumerate(objective.lines) if each.observation]
        self.columns = [(observation, index) for _, observation, index in lines]
        self.sizes = np.array([objective.sizes[each.name][index].mean() for each, index in self.columns])
        self.rows = np.flatnonzero(objective.observed[system.lines] & (factors > 0))
        self.rows = self.rows[np.argsort(system.lines[self.rows], kind="stable")]
        self.factors, self.physical_rows = factors[self.rows], int(objective.physical[system.lines].sum())
        chosen = [drawn[each.name].weights.astype(int) for each, _ in self.columns]
        chosen = [rows[np.isfinite(each.values[rows, i])] for rows, (each, i) in zip(chosen, self.columns, strict=True)]
        names = [each.name for each in problem.observations]
        self.readings = Readings(
            column=np.repeat(np.arange(len(chosen)), [len(each) for each in chosen]),
            row=np.concatenate([np.empty(0, int), *chosen]),
            points=(system.points[self.rows] - problem.low) / (problem.high - problem.low),
            time_axis=problem.time_axis,
            values=np.concatenate(
                [[], *(e.values[rows, i] for rows, (e, i) in zip(chosen, self.columns, strict=True))]
            ),
            observation=np.array([names.index(each.name) for each, _ in self.columns], int),
            stated=np.array([each.sigma[index] for each, index in self.columns], float),
        )

    def __len__(self) -> int:
        return len(self.rows)

    def misfits(self, plain: Tensor) -> Array:
        return plain.cpu().numpy()[self.rows] / self.factors

    def quadrature_errors(self, plain: Tensor, approximation: Approximation) -> Tensor:
        """In its `plain` rows. Their integrals have fixed nodes, which miss much of a flux at a singular corner."""
        errors, readings = np.zeros(len(plain)), self.readings
        reader, fitted = Reader(self._objective.engine, [approximation]), self.misfits(plain) + readings.values
        for column, (observation, index) in enumerate(self.columns):
            if observation.expressions[index].has(Over):
                own = readings.column == column
                values = reader.read(observation.expressions[index], observation.points[readings.row[own]]).values[0]
                errors[self.rows[own]] = np.nan_to_num(fitted[own] - values) * self.factors[own]
        return plain.new_tensor(errors)

    def by_column(self, values: Array, trust: Array | None = None) -> Array:
        """The RMS."""
        trust, column = np.ones(len(values)) if trust is None else trust, self.readings.column
        squares, counts = (np.bincount(column, each, len(self.sizes)) for each in (trust * values**2, trust))
        return np.sqrt(squares / counts.clip(min=1e-300))

    @cached_property
    def tolerated(self) -> Array:
        """By column, the misfit that is within the tolerance."""
        spreads = [self.readings.values[self.readings.column == each].std() for each in range(len(self.columns))]
        return (self._objective.settings.aim or 0.0) * np.array(spreads)

    def trust_by(self, approximation: Approximation) -> Array:
        """What each reading counts for in the training of this answer."""
        trust = np.ones(len(self))
        for column, (observation, index) in enumerate(self.columns):
            own = self.readings.column == column
            trust[own] = trust_in(self._objective.engine, observation, approximation)[self.readings.row[own], index]
        return trust
