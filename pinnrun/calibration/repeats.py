"""Equal readings: copies, which count once, and those that rounding made equal, which share their error."""

from itertools import combinations

import numpy as np
from scipy import sparse

from pinnrun.arrays import Array
from pinnrun.calibration.readings import Fit, Readings
from pinnrun.calibration.series import Series, lines, numbered


def rounding_step(values: Array) -> float:
    """The step to which the values were rounded, or 0 if they show none."""
    levels = np.unique(values)
    gaps = np.diff(levels)
    steps = gaps / gaps.min(initial=np.inf)
    # A few distinct values, or a ladder of them, lie on a step by chance or by design.
    if len(gaps) == 0 or (len(levels) == len(values) and np.sum(steps > 1.5) < 4):
        return 0.0
    return float(gaps.min()) if np.abs(steps - steps.round()).max() < 0.05 else 0.0


def originals(readings: Readings, fit: Fit, steps: Array) -> Array:
    """[n]: the reading of which each is a copy, or else itself."""
    place = numbered(np.zeros(len(readings.values)), *readings.points.T)
    original = np.arange(len(place))
    kind = _kinds(readings, fit.misfits, numbered(place, readings.values))[readings.column]
    for each in np.unique(kind).tolist():
        rows = np.flatnonzero(kind == each)
        original[rows] = rows[_pasted(place[rows], readings.values[rows], steps[each])]
    if readings.time_axis is not None:
        sensors = lines(readings, np.flatnonzero(original == np.arange(len(place))), readings.time_axis)
        held = np.arange(len(place))
        held[sensors.order] = sensors.order[_held(readings, fit, sensors, steps)]
        original = held[original]
    return original


def shared_rounding(readings: Readings, series: Series, misfits: Array, step: float) -> sparse.csr_array:
    """R [n, runs], such that R Rᵀ colours white noise into the error that a run of equal readings shares.

    A signal that crosses the whole step averages its rounding away, and one that stands still keeps all of it,
    unless noise shakes it from one step to the next.
    """
    run, starts, counts = _runs(readings, series)
    along = misfits[series.order]
    crossed = np.maximum.reduceat(along, starts) - np.minimum.reduceat(along, starts)
    dither = max(0, np.mean(along**2) / step**2 - 1 / 12)
    shared = (counts > 2) * (step - crossed).clip(min=0) / np.sqrt(12) * np.exp(-2 * np.pi**2 * dither)
    entries = np.sqrt(shared / np.sqrt(counts))[run]
    return sparse.csr_array((entries, (series.order, run)), shape=(len(misfits), len(starts)))


def _kinds(readings: Readings, misfits: Array, cell: Array) -> Array:
    """By column: itself, or the column of an earlier observation that has most of its cells, with the same misfits.

    Other quantities may well have equal values, as two velocities do at a wall.
    """
    kind = np.arange(len(readings.stated))
    columns = [np.flatnonzero(readings.column == column) for column in kind]
    counts = [len(np.unique(cell[rows])) for rows in columns]
    for (first, one), (second, other) in combinations(enumerate(columns), 2):
        if readings.observation[first] != readings.observation[second]:
            _, here, there = np.intersect1d(cell[one], cell[other], return_indices=True)
            same = np.isclose(misfits[one[here]], misfits[other[there]], rtol=1e-3, atol=0) & (misfits[one[here]] != 0)
            if 2 * same.sum() > max(2, min(counts[first], counts[second])):
                kind[second] = kind[first]
    return kind


def _pasted(place: Array, values: Array, step: float) -> Array:
    """The original of each reading among those of its place and value."""
    _, first, cell, counts = np.unique(numbered(place, values), True, True, True)
    # Replicates that agree by chance are one step apart at least as often.
    adjacent = (np.diff(place[first]) == 0) & (np.diff(values[first]) < 1.5 * step)
    if counts @ (counts - 1) / 2 > 3 * (counts[1:] * counts[:-1])[adjacent].sum():
        return first[cell]
    # Replicates that were pasted again have counts with a common divisor, which only a few may have by chance.
    copies, order = np.gcd.reduce(counts) if len(counts) >= 8 else 1, np.argsort(cell, kind="stable")
    original = np.empty(len(cell), int)
    original[order] = order[::copies].repeat(copies)
    return original


def _held(readings: Readings, fit: Fit, sensors: Series, steps: Array) -> Array:
    """Where in the series each reading was taken: at the start of its run, if a logger held it from then on.

    A held value is left by a jump, whereas a rounded one is left by a step.
    """
    run, starts, counts = _runs(readings, sensors)
    first = sensors.order[starts]
    column = readings.column[first]
    jumps = np.where(np.isinf(sensors.gaps[starts]), 0, np.abs(np.diff(readings.values[first], prepend=0.0)))
    leaving = np.append(jumps[1:], 0)
    stale = np.maximum.reduceat(np.abs(fit.misfits[sensors.order]), starts) > fit.floor[column]
    held = stale & (np.where(leaving > 0, leaving, jumps) > 2.5 * steps[column])
    by_chance = np.bincount(column, (jumps > 0) & (jumps < 1.5 * steps[column]))
    held &= (np.bincount(column, held * (counts - 1)) > 3 + 2 * by_chance)[column]
    return np.where(held[run], starts[run], np.arange(len(run)))


def _runs(readings: Readings, series: Series) -> tuple[Array, Array, Array]:
    """Of the runs of equal values: the run of each reading, and the start and the count of each run."""
    new = np.isinf(series.gaps) | (np.diff(readings.values[series.order], prepend=np.nan) != 0)
    run = np.cumsum(new) - 1
    return run, np.flatnonzero(new), np.bincount(run)
