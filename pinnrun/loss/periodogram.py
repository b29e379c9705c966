"""The strong frequencies in scattered readings, by a least-squares periodogram along each coordinate.

A wave's amplitude and phase are polynomials of the other coordinates, so a travelling wave counts as a standing one.
"""

import itertools
import math

import numpy as np
import scipy
from numpy.polynomial.legendre import legvander
from scipy.linalg import orth

from pinnrun.arrays import Array
from pinnrun.problem.model import Problem

# Fewer waves across the readings cannot be told from a trend, a jump or a bump.
_FEWEST_WAVES, _MOST_WAVES = 2.5, 200
# A peak is about one wave broad, so this many trials to a wave cannot step over it.
_TRIALS_PER_WAVE = 4
# These bound the cost, and leave enough readings to each term that noise explains little.
_MOST_READINGS, _MOST_TERMS, _READINGS_PER_TERM = 3000, 36, 24
# A strong wave explains this share of what the trend and the stronger waves leave, and this share of the variance.
_SHARE_OF_REST, _SHARE_OF_ALL = 0.15, 0.01
# Noise passes for a wave in about this share of periodograms.
_FALSE_ALARM = 1e-3
_MOST_PEAKS = 3
# The degree of the trend along the coordinate, and of a wave's envelope.
_TREND, _ENVELOPE = 2, 1


def observed_waves(problem: Problem) -> list[dict[float, float]]:
    """By coordinate, the angular frequencies in the observations, strongest first, and their shares of variance."""
    found = []
    for axis, coordinate in enumerate(problem.coordinates):
        peaks = [
            peak
            for each in problem.observations
            for values in each.values.T
            for peak in peaks_of(each.points[np.isfinite(values)], values[np.isfinite(values)], axis)
        ]
        step, kept = 2 * math.pi / float(problem.high[axis] - problem.low[axis]), dict[float, float]()
        for share, frequency in sorted(peaks, reverse=True):
            if len(kept) < _MOST_PEAKS and all(abs(frequency - other) > step for other in kept):
                kept[step * round(frequency / step) if coordinate in problem.periodic else frequency] = share
        found.append(kept)
    return found


def peaks_of(points: Array, values: Array, axis: int) -> list[tuple[float, float]]:
    """(share of the variance, angular frequency) of each wave, taking out the strongest before looking again."""
    from scipy.optimize import minimize_scalar

    chosen = np.random.default_rng(0).permutation(len(values))[:_MOST_READINGS]
    points, values = points[chosen], values[chosen]
    places = np.unique(points[:, axis])
    # Past half a wave from one place to the next, evenly spaced readings show an alias of every peak.
    trials = np.arange(1, min((len(places) - 1) / 2, _MOST_WAVES), 1 / _TRIALS_PER_WAVE)
    if not (trials > _FEWEST_WAVES).any() or not np.ptp(values):
        return []
    along, values = _centred(points[:, axis]), (values - values.mean()) / values.std()
    across = _polynomials(np.delete(points, axis, axis=1), min(_MOST_TERMS, len(values) // _READINGS_PER_TERM))
    basis, turns = orth(_products(across, legvander(along, _TREND))), np.exp(1j * math.pi * np.outer(trials, along))
    found: list[tuple[float, float]] = []
    for _ in range(_MOST_PEAKS):
        rest = _beyond(basis, values)
        near = trials[(np.abs(turns @ (across * rest[:, None])) ** 2).sum(axis=1).argmax()]
        if near < _FEWEST_WAVES:
            break

        def left(waves: float, basis: Array = basis, rest: Array = rest) -> float:
            wave = _beyond(basis, _products(across, _wave(along, waves)))
            return float(np.square(rest - wave @ np.linalg.lstsq(wave, rest)[0]).sum())

        best, before = minimize_scalar(left, bounds=(near - 0.5, near + 0.5), options={"xatol": 1e-4}), rest @ rest
        if before - best.fun < max(_SHARE_OF_REST * before, _SHARE_OF_ALL * len(values)):
            break
        # With its envelope, or what is left of a wave that dies away would pass for noise, and then for more waves.
        wave = _products(across, _products(_wave(along, best.x), legvander(along, _ENVELOPE)))
        basis = orth(np.hstack([basis, wave]))
        share, spare = np.square(_beyond(basis, values)).sum() / before, len(values) - basis.shape[1]
        if not _is_significant(share, wave.shape[1], spare, len(trials)):
            break
        found.append((float(before - best.fun) / len(values), 2 * math.pi * float(best.x / np.ptp(places))))
    return found


def _is_significant(left: float, terms: int, spare: int, trials: int) -> bool:
    """The share of white noise that a fit of some `terms` leaves has a beta distribution."""
    return spare > 0 and trials * scipy.special.betainc(spare / 2, terms / 2, left) < _FALSE_ALARM


def _wave(along: Array, waves: float) -> Array:
    return np.column_stack([np.sin(math.pi * waves * along), np.cos(math.pi * waves * along)])


def _centred(values: Array) -> Array:
    return 2 * (values - values.min()) / np.ptp(values) - 1


def _polynomials(points: Array, most: int) -> Array:
    """[count, terms], orthonormal: those of the highest total degree that has at most so many terms."""
    varying = [_centred(each) for each in points.T if np.ptp(each)]
    degree = max(each for each in range(max(most, 1)) if math.comb(each + len(varying), each) <= max(most, 1))
    tables = [legvander(each, degree) for each in varying]
    terms = [
        math.prod((table[:, power] for table, power in zip(tables, powers, strict=True)), start=np.ones(len(points)))
        for powers in itertools.product(range(degree + 1), repeat=len(varying))
        if sum(powers) <= degree
    ]
    return orth(np.column_stack(terms))


def _products(left: Array, right: Array) -> Array:
    return (left[:, :, None] * right[:, None, :]).reshape(len(left), -1)


def _beyond(basis: Array, values: Array) -> Array:
    return values - basis @ (basis.T @ values)
