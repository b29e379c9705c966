"""The noise of the readings, from their sigmas and their misfits."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import matmul

import numpy as np
import scipy
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, aslinearoperator

from pinnrun.arrays import Array
from pinnrun.calibration.drift import sketch, whiten
from pinnrun.calibration.misses import is_missed, is_smooth
from pinnrun.calibration.readings import Fit, Readings
from pinnrun.calibration.refit import Refit
from pinnrun.calibration.repeats import originals, rounding_step, shared_rounding
from pinnrun.calibration.scatter import Scatter, student
from pinnrun.calibration.series import series_of
from pinnrun.calibration.wild import wild_readings

# Misfits within this share of the floor are those of exact data. No sigma is less, so that weights stay finite.
_EXACT = 1e-2
# A column with fewer degrees of freedom borrows the rest from the others.
_POOLED = 4.0
# The chance that a sigma which is rightly stated is raised.
_RAISED = 0.01


@dataclass(frozen=True, eq=False)
class Noise:
    """By column: `sigma` of one reading, whether the model `misses` its readings, and the `inflation`, which is about
    how many times more variance the noise leaves in a smooth function than independent errors of that sigma would.

    By reading: the `trust`, 0 or 1, that multiplies its weight in the next fit, and whether it is `wild`.
    The noise is `known` if a ± can rest on it. `factor` [n, n] times its transpose is its covariance.
    Each of the `remarks` is a column's number and a sentence for the user, which does not name the column.
    """

    readings: Readings
    sigma: Array
    misses: Array
    trust: Array
    wild: Array
    known: bool
    inflation: Array
    remarks: tuple[tuple[int, str], ...]
    factor: LinearOperator

    def covariance(self, influence: Array) -> Array:
        """[k, k]: of the k numbers that move by `influence` [n, k] for a unit of each reading."""
        scaled = self.factor.rmatmat(influence) if influence.size else influence
        return scaled.T @ scaled

    def coloured(self, white: Array) -> Array:
        """Draws [n, k] of the noise, from independent ones of unit variance."""
        return self.factor.matmat(white) if white.size else white


def noise_of(readings: Readings, fit: Fit) -> Noise:
    column, columns = readings.column, range(len(readings.stated))
    steps = np.array([rounding_step(readings.values[column == each]) for each in columns])
    original = originals(readings, fit, steps)
    distinct = original == np.arange(len(column))
    # Readings that were set aside are tried afresh, so that the result does not depend on the way to it.
    weights = np.array([fit.weights[column == each].max(initial=0) for each in columns])
    expected = np.hypot(np.nan_to_num(readings.stated), steps / np.sqrt(12))
    wild, clean = wild_readings(readings, fit, Refit.of(fit, weights[column] * distinct), expected)
    kept = distinct & ~wild

    sigma, known = _sigmas(readings, fit, clean, kept)
    scatters = {
        each: Scatter.of(
            readings, clean, np.flatnonzero(kept & (column == each)), sigma[each], _EXACT * fit.floor[each]
        )
        for each in np.unique(column[kept]).tolist()
    }
    misses, structured = np.zeros(len(columns), bool), np.zeros(len(columns), bool)
    factor, common = _factor(readings, clean, scatters)
    remarks = list(_repeats(readings, distinct))
    for each, scatter in scatters.items():
        misfits = clean.misfits[scatter.series.order]
        # Smooth misfits within the floor are the solve's own error, which a smoother function would only add to.
        if np.sqrt(np.mean(misfits**2)) <= fit.floor[each] and is_smooth(scatter, clean):
            continue
        structured[each] = bool(common or scatter.drifts or scatter.uneven)
        if steps[each] and np.abs(misfits).max() > fit.floor[each]:
            runs = aslinearoperator(shared_rounding(readings, scatter.series, clean.misfits, steps[each]))
            factor += runs @ runs.T
        misses[each] = is_missed(readings, fit, clean, scatter, steps[each])
        if not misses[each]:
            remarks += [(each, text) for text in _remarks(readings, scatter, sigma[each], common)]

    np.maximum.at(sigma, column, sigma[column[original]])
    inflation = _inflation(readings, clean, factor, sigma, structured)
    factor = aslinearoperator(sparse.eye_array(len(column), format="csr")[original]) @ factor
    return Noise(readings, sigma, misses, kept.astype(float), wild[original], known, inflation, tuple(remarks), factor)


def _sigmas(readings: Readings, fit: Fit, clean: Refit, kept: Array) -> tuple[Array, bool]:
    """By column, and whether all are known. They weigh the next fit, so they rest on the size of the misfits alone."""
    column, stated = readings.column, readings.stated
    squares = np.bincount(column, kept * clean.misfits**2, len(stated))
    left, freedom = np.bincount(column, clean.left, len(stated)), clean.left.sum()
    size = np.maximum(_rms(readings, readings.values, kept), fit.floor)
    size[size == 0] = 1
    # Columns differ in their units, so what they share is the noise as a part of their values.
    pooled = size**2 * np.sum(squares / size**2) / max(freedom, 0.5)
    borrowed = np.isnan(stated) * (min(_POOLED, freedom) - left).clip(min=0)
    left = left + borrowed
    seen = np.sqrt((squares + borrowed * pooled) / left.clip(min=0.5)) * student(left)
    holds = squares <= stated**2 * scipy.special.chdtri(left.clip(min=1), _RAISED)
    # Without a degree of freedom, misfits vanish whatever the noise. One will do where it shows exact data.
    known = np.isfinite(stated) | (freedom > np.where(np.sqrt(squares) < 0.1 * fit.floor, 0.5, 1.5))
    least = np.maximum(np.where(known, _EXACT, 1) * fit.floor, 1e-13 * size)
    return np.where(holds, stated, np.maximum(seen, np.where(np.isnan(stated), least, stated))), bool(known.all())


def _factor(readings: Readings, clean: Refit, scatters: dict[int, Scatter]) -> tuple[LinearOperator, bool]:
    """Of the covariance of the readings that are kept, and whether their columns have errors in common."""
    sizes, plain, white = np.zeros((3, len(readings.column)))
    for scatter in scatters.values():
        rows = scatter.series.order
        sizes[rows], plain[rows], white[rows] = scatter.sizes, scatter.plain, scatter.white
    rows = np.flatnonzero(white)
    common: Sequence[LinearOperator] = ()
    if len(np.unique(readings.column[rows])) > 1:
        common = whiten(white, clean.absorbed(rows), series_of(readings, rows)).drifts
    drifts = [drift for scatter in scatters.values() for drift in scatter.drifts]
    return reduce(matmul, [*drifts, _diagonal(sizes), *common]) + _diagonal(plain), bool(common)


def _inflation(readings: Readings, clean: Refit, factor: LinearOperator, sigma: Array, structured: Array) -> Array:
    """By column: the variance of the noise over sigma², in the directions that the fit takes up."""
    inflation = np.ones(len(sigma))
    for each in np.flatnonzero(structured):
        directions = sketch(clean.absorbed(np.flatnonzero(readings.column == each)))
        if directions.any():
            ratio = np.sum(factor.rmatmat(directions) ** 2) / np.sum((sigma[each] * directions) ** 2)
            inflation[each] = np.clip(ratio, 1, len(readings.column))
    return inflation


def _rms(readings: Readings, values: Array, where: Array) -> Array:
    count = len(readings.stated)
    counts = np.bincount(readings.column, where, count)
    return np.sqrt(np.bincount(readings.column, where * values**2, count) / counts.clip(min=1))


def _diagonal(entries: Array) -> LinearOperator:
    return aslinearoperator(sparse.diags_array(entries))


def _repeats(readings: Readings, distinct: Array) -> Iterator[tuple[int, str]]:
    for column, count in zip(*np.unique(readings.column[~distinct], return_counts=True), strict=True):
        total = np.sum(readings.column == column)
        yield int(column), f"Readings that only repeat another are left out: {count:,} of {total:,}."


def _remarks(readings: Readings, scatter: Scatter, sigma: float, common: bool) -> Iterator[str]:
    stated = readings.stated[readings.column[scatter.series.order[0]]]
    if sigma > stated:
        yield f"The misfits show a sigma of {sigma:.2g}, not {stated:.2g} as stated, so each ± rests on theirs."
    if scatter.drifts:
        alike = max(scatter.alike, 2)
        yield f"The errors are correlated: about {alike:,.0f} readings are worth one, and each ± allows for that."
    elif common:
        yield "The errors are correlated with those of other columns, and each ± allows for that."
    if scatter.uneven:
        yield "The noise differs in size among the readings, and each ± allows for that."
