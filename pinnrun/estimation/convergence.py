"""What patches still lack, from the changes between their solutions at three degrees.

At a singular source the residual falls with the degree and the error hardly does: it goes as n^-s for n Gauss points,
with s as small as 0.1. Such an error spreads through the field, and each two degrees change it by the same shape.
"""

import math
from dataclasses import dataclass

import numpy as np

from pinnrun.arrays import Array
from pinnrun.estimation.assessment import Assessment
from pinnrun.patches.raising import DEGREES
from pinnrun.problem.model import Problem
from pinnrun.representation.cells import Cells

# Changes that do not shrink are taken to add up to so many of one.
MOST_CHANGES = 100.0


@dataclass(frozen=True, eq=False)
class Change:
    """From one degree to the next, in the measure of `tolerance`. `squares` has each patch's part of it.

    `means` has each field's mean change in each patch, times the root of its share. They keep what spreads, and
    hardly any of what a polynomial fails to follow within its own patch.
    """

    distance: Assessment
    squares: Array
    means: Array

    @classmethod
    def of(cls, problem: Problem, cells: Cells, distance: Assessment) -> "Change":
        survey, squares, means = distance.surveys[0], np.zeros(len(cells)), []
        patches = cells.patch_of(problem, survey.points.reshape(-1, cells.low.shape[1]))
        for name, size in distance.variations.items():
            weights = np.outer(survey.durations / survey.durations.sum(), survey.weights[name]).ravel()
            errors = np.nan_to_num(survey.errors[name].ravel() / size)
            squares += np.bincount(patches, weights * np.abs(errors) ** 2, len(cells))
            roots = np.sqrt(np.bincount(patches, weights, len(cells))).clip(min=1e-300)
            means += [np.bincount(patches, weights * part, len(cells)) / roots for part in (errors.real, errors.imag)]
        return cls(distance, squares, np.concatenate(means))

    @property
    def spread(self) -> float:
        return float(np.linalg.norm(self.means))


def changes_to_come(earlier: Array, later: Array, points: int) -> float:
    """The sum of the `later` change and all that would follow it, in multiples of it.

    Between the two changes lies the solution with so many Gauss `points` along a side.
    """
    repeated = float(earlier @ later) / max(float(earlier @ earlier), float(later @ later), 1e-300)
    if not repeated > 0:
        return 1.0
    order = math.log(repeated) / math.log((points - DEGREES / 2) / (points + DEGREES / 2)) - 1
    return 1 / max(1 - (points / (points + DEGREES)) ** order, 1 / MOST_CHANGES)
