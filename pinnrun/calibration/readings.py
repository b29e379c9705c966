"""The measured cells of a problem's observations, and a fit to them that is linearised."""

from dataclasses import dataclass

from pinnrun.arrays import Array


@dataclass(frozen=True, eq=False)
class Readings:
    """Arrays [n] have an entry for each measured cell. A column is one measured expression of one observation.

    `row` is a cell's row in its observation. `points` [n, coordinates] are shares of the coordinates' ranges.
    By column, `observation` is its number, and `stated` its sigma or NaN.
    """

    column: Array
    row: Array
    points: Array
    time_axis: int | None
    values: Array
    observation: Array
    stated: Array


@dataclass(frozen=True, eq=False)
class Fit:
    """`misfits` [n] are the model less the readings, and `design` [n, k] their slopes by the k unknown numbers.

    It is at the least of the sum of `weights` * misfits², plus priors and equations whose precision is `penalty`
    [k, k]. Fields that conditions leave free have `spent` some more degrees of freedom on the readings.
    By column, a misfit within `floor` may be the solve's own error, or is within the tolerance.
    """

    misfits: Array
    design: Array
    weights: Array
    penalty: Array
    spent: float
    floor: Array
