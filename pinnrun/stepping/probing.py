"""The residual between a window's stages, where a term may do something that none of them sees.

A latent heat or a diode acts only in a narrow range of the fields. So the **markers** of such terms, the arguments of
their switches and peaks, are followed along the window, and each point is probed where one passes a level.
"""

import math
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from itertools import compress

import numpy as np
import sympy as sp

from pinnrun.arrays import Array
from pinnrun.loss.windows import time_range
from pinnrun.problem.compiled import compile_expressions
from pinnrun.problem.numeric import switches
from pinnrun.problem.tables import Table
from pinnrun.representation.stepped import polynomials
from pinnrun.stepping.parts import Part, States
from pinnrun.stepping.pointwise import Pointwise
from pinnrun.stepping.tableau import Tableau

_PEAKED = (sp.exp, sp.tanh, sp.sech, sp.cosh, sp.erf, sp.erfc, sp.atan)
# Markers are sampled so many times in a window, by whether they hold the time itself.
_SAMPLES = {False: 12, True: 64}
# One that holds the time must be a polynomial of so many terms in a window, to this share of its range, unless the
# window is briefer than that share of all time.
_TERMS, _ROUGH, _BRIEF = 16, 0.02, 1e-7
# The most crossings of all points in a window, and the most rows of a table that count as levels.
_MOST_PROBES, _MOST_LEVELS = 4_000_000, 64


class Markers:
    def __init__(self, formula: Pointwise) -> None:
        found = dict(_markers(sp.Tuple(*formula.expressions), set(formula.variables)))
        self.levels, self.values = list(found.values()), compile_expressions(formula.arguments, list(found))
        self.timed = [each.has(formula.arguments[0]) for each in found]


markers_of = lru_cache(maxsize=256)(Markers)


def _markers(expressions: sp.Basic, variables: set[sp.Symbol]) -> Iterator[tuple[sp.Expr, Array]]:
    peaks = [each.args[0] for each in expressions.atoms(*_PEAKED)]
    peaks += [each.base for each in expressions.atoms(sp.Pow) if each.exp.is_negative]
    peaks += [power.base for each in peaks for power in each.atoms(sp.Pow)]
    for each in sorted({*switches(expressions), *peaks}, key=sp.default_sort_key):
        if each.free_symbols & variables:
            yield each, np.zeros(1)
    for table in sorted(expressions.atoms(Table), key=sp.default_sort_key):
        for argument, rows in zip(table.args, getattr(table.rows, "axes", ()), strict=False):
            if argument.free_symbols & variables:
                yield argument, _telling(rows, table.rows.values if len(table.args) == 1 else rows)


def _telling(rows: Array, values: Array) -> Array:
    """The rows at which a table bends most."""
    bends = np.abs(np.diff(values, 2, prepend=values[0], append=values[-1]))
    return np.sort(rows[np.argsort(-bends, kind="stable")[:_MOST_LEVELS]])


def probed(part: Part, tableau: Tableau, span: tuple[float, float], times: Array, states: States) -> Array | None:
    """Each row's largest value at its probes, or None if there are none. Infinite if markers are too fast to follow."""
    markers, shape = markers_of(part.formula), part.site.shape
    if not markers.levels:
        return None
    _, *given = part.arguments(times, states)
    fixed, stages = len(part.site.fixed), len(times)
    tables = [np.tensordot(tableau.modes_without_start[:-1], each, 1) for each in given[fixed:]]

    def at(shares: Array, weights: Array, formula: str) -> list[Array | float]:
        between = [np.einsum(formula, weights, each) for each in tables]
        return [span[0] + (span[1] - span[0]) * shares, *given[:fixed], *between]

    samples, fitting = _samples(_SAMPLES[any(markers.timed)])
    along = samples.reshape(-1, *[1] * len(shape))
    values = markers.values(*at(along, polynomials(samples, stages), "ks,s...->k..."))
    if any(markers.timed) and span[1] - span[0] > _BRIEF * np.ptp(time_range(part.site.problem)):
        # At a fixed state, since a marker that the state cancels is only rounding.
        held = markers.values(*at(along, np.tile(np.eye(stages)[0], (len(samples), 1)), "ks,s...->k..."))
        timed = (np.reshape(each, (len(samples), -1)) for each in compress(held, markers.timed))
        if any(
            np.abs(each - fitting @ each).max() > _ROUGH * np.ptp(each) + 1e-9 * np.abs(each).max() for each in timed
        ):
            return np.full(part.size, np.inf)
    crossings = []
    for each, levels, is_timed in zip(values, markers.levels, markers.timed, strict=True):
        each = np.broadcast_to(each, (len(samples), *shape)).reshape(len(samples), -1)
        crossings += _crossings(samples, each, levels)
        if is_timed:
            # A short pulse is a marker that only just passes its level.
            slopes = np.diff(each, axis=0) / np.diff(samples)[:, None]
            crossings += _crossings((samples[1:] + samples[:-1]) / 2, slopes, np.zeros(1))
    if not crossings:
        return None
    if np.bincount(np.concatenate([points for points, _ in crossings])).max() * math.prod(shape) > _MOST_PROBES:
        return np.full(part.size, np.inf)
    shares = _probes(crossings, math.prod(shape))
    weights = polynomials(np.nan_to_num(shares).ravel(), stages).reshape(len(shares), *shape, stages)
    found = part.formula.values(*at(np.nan_to_num(shares).reshape(-1, *shape), weights, "k...s,s...->k..."))
    rows = np.array([np.broadcast_to(each, weights.shape[:-1]).reshape(shares.shape) for each in found])
    rows[~np.isfinite(rows) | np.isnan(shares)] = 0.0
    return np.take_along_axis(rows, np.abs(rows).argmax(axis=1)[:, None], axis=1).ravel()


@cache
def _samples(count: int) -> tuple[Array, Array]:
    """Uneven, so that they keep time with no oscillation, and the matrix that fits a polynomial to them."""
    samples = (1 - np.cos(np.linspace(0, np.pi, count))) / 2
    table = polynomials(samples, _TERMS)
    return samples, table @ np.linalg.pinv(table)


def _crossings(samples: Array, values: Array, levels: Array) -> list[tuple[Array, Array]]:
    """The points at which values [samples, points] pass a level, and the shares of the window there."""
    passed = np.searchsorted(levels, values)
    rows, points = np.nonzero(np.diff(passed, axis=0))
    if not len(rows):
        return []
    counts = np.abs(passed[rows + 1, points] - passed[rows, points])
    rows, points = np.repeat(rows, counts), np.repeat(points, counts)
    own = np.minimum(passed[rows, points], passed[rows + 1, points]) + _ranks(counts)
    before, after = values[rows, points], values[rows + 1, points]
    return [(points, samples[rows] + np.diff(samples)[rows] * (levels[own] - before) / (after - before))]


def _probes(crossings: Sequence[tuple[Array, Array]], count: int) -> Array:
    """[probes, points]: the shares at each crossing and halfway to it from the one before. NaN fills the rest."""
    points, shares = (np.concatenate(each) for each in zip(*crossings, strict=True))
    order, counts = np.lexsort((shares, points)), np.bincount(points, minlength=count)
    table = np.full((counts.max(), count), np.nan)
    table[_ranks(counts), points[order]] = shares[order]
    return np.vstack([table, table[:1] / 2, (table[1:] + table[:-1]) / 2])


def _ranks(counts: Array) -> Array:
    """From 0 up within each of the runs that are so long."""
    return np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
