"""The observations' rows of a system as readings in the user's units, and how much they count against the physics."""

import numpy as np

from pinnrun.arrays import Array
from pinnrun.calibration.readings import Readings
from pinnrun.loss.noise import LOWEST_LEVEL, SPREAD, slack, typical_of
from pinnrun.loss.objective import Collocation, Objective
from pinnrun.residuals.system import System

# No sigma counts as less than this, in scales. The normal equations resolve no more.
_LEAST_NOISE = 1e-9


class Measurements:
    """Reading i is the system's row `rows[i]`, over `factors[i]`. `sizes` are the scales of the `columns`."""

    def __init__(self, objective: Objective, system: System, drawn: Collocation) -> None:
        problem, factors = objective.problem, system.factors.cpu().numpy()
        lines = [(line, each.observation, row) for line, (each, row) in enumerate(objective.lines) if each.observation]
        self.columns = [(observation, index) for _, observation, index in lines]
        self.sizes = np.array([objective.sizes[each.name][index].mean() for each, index in self.columns])
        self.rows = np.flatnonzero(objective.observed[system.lines] & (factors > 0))
        self.rows = self.rows[np.argsort(system.lines[self.rows], kind="stable")]
        self.factors, self._physical = factors[self.rows], int(objective.physical[system.lines].sum())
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
            # A fit that wild readings drag away has no use, whether or not the verdict then objects to them.
            robust=np.ones(len(self.columns), bool),
        )

    def __len__(self) -> int:
        return len(self.rows)

    def misfits(self, plain: Array) -> Array:
        return (plain[self.rows].T / self.factors).T

    def by_column(self, values: Array, trust: Array | None = None) -> Array:
        """The RMS."""
        trust, column = np.ones(len(values)) if trust is None else trust, self.readings.column
        squares, counts = (np.bincount(column, each, len(self.sizes)) for each in (trust * values**2, trust))
        return np.sqrt(squares / counts.clip(min=1e-300))

    def usable(self, sigma: Array) -> Array:
        """A few readings that are fitted exactly must not take all the weight, unless their sigma says so."""
        scaled = np.maximum(np.nan_to_num(sigma / self.sizes, nan=1.0, posinf=1.0), _LEAST_NOISE)
        usual = typical_of(scaled)
        return self.sizes * np.where(np.isnan(self.readings.stated), np.maximum(scaled, usual / SPREAD), scaled)

    def unit(self, sigma: Array, physics: float) -> tuple[float, float]:
        """The row of a reading that is off by its sigma, and its level, if the physics leave this residual.

        The equations are to hold as a constraint, so their residual may cost as much as a few readings. But no reading
        counts for more than a row of them does.
        """
        wanted = max(physics, _LEAST_NOISE) / np.sqrt(2 * slack(len(self)))
        if not len(self):
            return wanted, 1.0
        full = typical_of(sigma / self.sizes) / np.sqrt(len(self))
        level = np.clip(wanted / full, LOWEST_LEVEL, min(1.0, np.sqrt(len(self) / max(self._physical, 1))))
        return float(full * level), float(level)
