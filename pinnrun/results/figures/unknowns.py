"""What was found, and how well: unknown functions and laws with their bands, and the constants' correlations."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from typing import TYPE_CHECKING

import numpy as np
import sympy as sp

from pinnrun.arrays import Array
from pinnrun.problem.numeric import evaluate
from pinnrun.results.figures import bands, fields
from pinnrun.results.figures.panels import Panel, Series, in_rows, packed, padded, shared, span
from pinnrun.results.figures.readings import sensors
from pinnrun.results.figures.samples import Sample, thinned
from pinnrun.results.quantities import varying_axes
from pinnrun.results.wording import worded_correlation
from pinnrun.training.functions import argument_ranges

if TYPE_CHECKING:
    from pinnrun.problem.model import Observation, Problem, Unknown
    from pinnrun.results.figures.view import RunView

MOST_PAIRS, MOST_TICKS = 6, 400
BAND_POINTS = {1: 241, 2: 72}
# A law is drawn this share of its range beyond it, to show how soon its band opens.
_BEYOND = 0.1


def functions(view: RunView, sampled: Sequence[Sequence[Sample]]) -> fields.Rows:
    """Those of one or two coordinates have a band. The others are shown in slices."""
    unknowns = {each.name: each for each in view.problem.unknowns}
    rows: fields.Rows = []
    for samples in (each for each in sampled if not unknowns[each[0].label].is_law):
        first = samples[0]
        if len(samples) > 1:
            rows += fields.comparison([samples])
        else:
            rows += in_rows((_curve if len(first.cut.axes) == 1 else _maps)(view, unknowns[first.label], first), 2)
    return rows


def _curve(view: RunView, unknown: Unknown, sample: Sample) -> list[Panel]:
    cut = replace(sample.cut, count=BAND_POINTS[1])
    errors = cut.gridded(bands.standard_errors(view, unknown.symbol, cut.points))
    x, (panel, *gap) = cut.ticks[0], fields.curves([sample])
    band = bands.band(x, cut.evaluate(unknown.symbol), errors, positive=unknown.positive)
    names = {"solution": "found", "": "found", "reference": "truth"}
    series = [replace(each, label=names[each.label]) for each in panel.series]
    panel = _with_ticks(replace(panel, series=[*series, *band]), _places(view, cut.axes)[:, 0])
    return [panel, *(_with_width(each, x, errors) for each in gap)]


def _maps(view: RunView, unknown: Unknown, sample: Sample) -> list[Panel]:
    cut, panels = replace(sample.cut, count=BAND_POINTS[2]), fields.maps(sample)
    if len(panels) > 1:
        panels[1] = replace(panels[1], title="truth")
    if view.errors:
        errors = cut.gridded(bands.standard_errors(view, unknown.symbol, cut.points))
        width = cut.panel(f"half width of the {bands.LABEL}", bands.WIDTH * errors, error=True)
        panels = [*panels[:2], *shared([width, *panels[2:]])]
    dots = sensors(*_places(view, cut.axes).T)
    return [replace(each, series=[*each.series, dots]) if each.title != "truth" else each for each in panels]


def _places(view: RunView, axes: Sequence[int]) -> Array:
    """[readings, axes]"""
    given = [_points_of(view.problem, each, axes)[:, axes] for each in view.problem.observations]
    return np.concatenate([np.empty((0, len(axes))), *given])


def _points_of(problem: Problem, observation: Observation, axes: Sequence[int]) -> Array:
    """Of the readings that have a place along these axes, as that of an integral over them has not."""
    placed = [set(axes) <= set(varying_axes(problem, each)) for each in observation.expressions]
    return observation.points[np.isfinite(observation.values[:, placed]).any(axis=1)]


def _with_ticks(panel: Panel, x: Array) -> Panel:
    """A tick under the curves for each place of a reading."""
    x = np.unique(x[np.isfinite(x)])
    if not len(x):
        return panel
    x, (low, high) = x[thinned(len(x), MOST_TICKS)], panel.y_range or span([each.y for each in panel.series])
    foot = padded((low, high), False)[0]
    ticks = Series(x, np.full(len(x), foot), "readings", "ticks", "0.3")
    return replace(panel, series=[*panel.series, ticks], y_range=padded((foot, high), False))


def _with_width(panel: Panel, x: Array, errors: Array) -> Panel:
    return replace(panel, series=[*panel.series, *bands.between(x, 0 * errors, bands.WIDTH * errors, bands.LABEL)])


def laws(view: RunView) -> fields.Rows:
    """Against its argument. One of two is drawn against each, at three values of the other."""
    rows = []
    for law in [each for each in view.problem.unknowns if each.is_law][: fields.MOST_QUANTITIES]:
        ranges = argument_ranges(view.solution.engine, view.solution.approximation, law)
        if np.isfinite(ranges).all():
            rows.append([panel for index in range(len(ranges)) for panel in _law(view, law, ranges, index)])
    return list(packed(rows))


def _law(view: RunView, law: Unknown, ranges: Array, index: int) -> list[Panel]:
    problem, names = view.problem, view.problem.argument_names(law)
    low, high = span([ranges[index]])
    beyond = 0 if law.symbol.args[index] in problem.coordinates else _BEYOND * (high - low)
    x = np.linspace(low - beyond, high + beyond, BAND_POINTS[1])
    # Expressions are read at points, so the argument is made to run along the first coordinate.
    points = np.tile((problem.low + problem.high) / 2, (len(x), 1))
    points[:, 0] = np.linspace(problem.low[0], problem.high[0], len(x))
    running = x[0] + (x[-1] - x[0]) * (problem.coordinates[0] - points[0, 0]) / (points[-1, 0] - points[0, 0])
    others = [None] if len(ranges) == 1 else np.unique(np.quantile(ranges[1 - index], [0, 0.5, 1])).tolist()
    series: list[Series] = []
    gaps: list[Panel] = []
    for number, other in enumerate(others):
        at = {each: running if place == index else sp.Float(other) for place, each in enumerate(law.symbol.args)}
        use, last = law.symbol.xreplace(at), other == others[-1]
        values, errors = view.solution.evaluate(use, points), bands.standard_errors(view, use, points)
        label = "found" if other is None else f"{names[1 - index]} = {other:.3g}"
        series.append(Series(x, values, label, color=number))
        series += bands.band(x, values, errors, number, bands.LABEL * last, law.positive)
        if law.truth is not None:
            true = evaluate(problem, law.truth.xreplace(at), points)
            series.append(Series(x, true, "truth" * last, "dashed", "black"))
            gap = Panel(f"error of {law.name}", names[index], series=[Series(x, np.abs(values - true), "", "thin", 1)])
            gaps = [_with_width(gap, x, errors)] * (other is None)
    panel = _with_ticks(
        Panel(f"{law.name}({', '.join(names)})", names[index], law.name, series), _at_readings(view, law, index)
    )
    return [replace(each, x_range=(x[0], x[-1]), edges=(low, high)) for each in (panel, *gaps)]


def _at_readings(view: RunView, law: Unknown, index: int) -> Array:
    """The values of an argument where there are readings: in each case, those of its own fields."""
    problem, found = view.problem, [np.empty(0)]
    for observation in problem.observations:
        arguments: set[sp.Expr] = {law.symbol.args[index]} if not problem.cases else set()
        for case in problem.cases:
            if any(each.has(*case.symbols.values()) for each in observation.expressions):
                own = (case.joint(each.symbol) for each in case.problem.unknowns if each.is_law)
                arguments |= {each.args[index] for each in own if each.func == law.symbol.func}
        for each in arguments:
            points = _points_of(problem, observation, varying_axes(problem, each))
            found.append(view.solution.evaluate(each, points[thinned(len(points), MOST_TICKS)]))
    return np.concatenate(found)


def correlations(view: RunView) -> list[Panel]:
    """For the most strongly correlated pairs, the regions that hold their true values with 68% and 95%."""
    verdict, values = view.verdict, view.solution.constants
    if verdict is None:
        return []
    names = [name for name in verdict.correlations if verdict.deviations.get(name)]
    truths = {each.name: each.truth for each in view.problem.unknowns if each.truth is not None}
    pairs = sorted(combinations(names, 2), key=lambda pair: -abs(verdict.correlations[pair[0]][pair[1]]))
    turn, panels = np.linspace(0, 2 * np.pi, 121), []
    for a, b in pairs[:MOST_PAIRS]:
        correlation = verdict.correlations[a][b]
        dx, dy = verdict.deviations[a] * np.cos(turn), verdict.deviations[b] * np.cos(turn - np.arccos(correlation))
        series = [Series(np.array([values[a]]), np.array([values[b]]), "found", "discs")]
        for share, style in ((0.68, "thin"), (0.95, "area")):
            radius = np.sqrt(-2 * np.log(1 - share))
            series.append(Series(values[a] + radius * dx, values[b] + radius * dy, f"{share:.0%}", style))
        if a in truths and b in truths:
            series.append(
                Series(np.array([truths[a]], float), np.array([truths[b]], float), "truth", "crosses", "black")
            )
        panels.append(Panel(f"{a} and {b}: correlation {worded_correlation(correlation)}", a, b, series))
    return panels
