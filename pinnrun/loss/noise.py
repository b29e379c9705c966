"""How much the observations count against the physics.

Among themselves they count by 1/sigma. Together they have a `level`, which falls while the misfit is only noise,
until the equations hold as a constraint and no longer bend to it.
"""

from dataclasses import dataclass

import numpy as np

from pinnrun.arrays import Array
from pinnrun.loss.objective import Objective

# The level falls while the physics' loss is less than that of this many observations, or of a hundredth of them.
_SLACK = 10
LOWEST_LEVEL = 1e-4
# How far an estimated sigma may be from the others. A few rows that are fitted exactly would take all the weight.
SPREAD = 10.0
# Noise, in scales, until a misfit has been seen, and the share of the physics' loss that is then a prior's unit.
_FIRST_NOISE, _LIGHT = 1e-2, 1e-3


@dataclass
class DataWeights:
    """Arrays have an entry for each observed line. `stated` is its sigma in the units of its rows, or NaN."""

    counts: Array
    present: Array
    stated: Array
    relative: Array
    level: float = 1.0
    misfit: float = np.inf
    least_misfit: float = np.inf

    @classmethod
    def of(cls, objective: Objective) -> "DataWeights":
        lines = [
            (collocation_set.observation, collocation_set.key, row)
            for collocation_set, row in objective.lines
            if collocation_set.observation is not None
        ]
        counts = np.array([len(each.points) for each, _, _ in lines])
        present = np.array([max(1, np.isfinite(each.values[:, row]).sum()) for each, _, row in lines])
        stated = np.array([(each.sigma[row] or np.nan) / objective.sizes[key][row].mean() for each, key, row in lines])
        return cls(counts, present, stated, np.nan_to_num(stated / typical_of(stated), nan=1.0))

    @property
    def weights(self) -> Array:
        return self.level**2 * self.counts / self.present.sum() / self.relative**2

    def noise(self, losses: Array) -> Array:
        """Each line's sigma in the units of its rows: as stated, or else its RMS misfit."""
        return np.where(np.isnan(self.stated), np.sqrt(losses * self.counts / self.present), self.stated)

    def adapt(self, losses: Array, physics: float) -> bool:
        """Change the weights once the misfit has stopped falling, and say whether they changed."""
        before, total = self.misfit, int(self.present.sum())
        self.misfit = float(np.sqrt(losses.sum()))
        self.least_misfit = min(self.misfit, self.least_misfit)
        if self.level < 1 and self.misfit > 1.3 * self.least_misfit and physics * total > 1e3 * self.weights @ losses:
            self.level *= 2
            return True
        bending = physics * total < slack(total) * (self.weights @ losses)
        if self.misfit < 0.9 * before or not bending or self.level <= LOWEST_LEVEL:
            return False
        noise = np.maximum(self.noise(losses), 1e-300)
        relative = noise / typical_of(noise)
        self.relative = np.where(np.isnan(self.stated), np.clip(relative, 1 / SPREAD, SPREAD), relative)
        self.level /= 3
        return True


def prior_weight(objective: Objective, weights: Array, losses: Array | None) -> float:
    """The loss of one reading that is off by its sigma, which is what one standard deviation of a prior costs too.

    With no readings the equations are the data, and their own loss is their noise.
    """
    if not (observed := objective.observed).any():
        return _FIRST_NOISE**2 * _LIGHT if losses is None else _LIGHT * float((weights * objective.physical) @ losses)
    data = DataWeights.of(objective)
    noise = np.nan_to_num(data.stated, nan=_FIRST_NOISE) if losses is None else data.noise(losses[observed])
    rows = data.counts if objective.settings.loss.reduction == "mean" else 1
    return typical_of(np.maximum(weights[observed] * noise**2 / rows, 1e-300))


def slack(total: int) -> float:
    """The loss that the physics may have, as so many observations'."""
    return max(_SLACK, total / 100)


def typical_of(values: Array) -> float:
    known = values[~np.isnan(values)]
    return float(np.exp(np.log(known).mean())) if len(known) else 1.0
