"""The readings with the fit and its band."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from pinnrun.arrays import Array
from pinnrun.problem.symbols import Over
from pinnrun.results.figures import bands
from pinnrun.results.figures.cuts import INTEGRAL_POINTS, cuts_through, frame
from pinnrun.results.figures.measured import Measured
from pinnrun.results.figures.panels import Panel, Series, padded, span, with_margin
from pinnrun.results.figures.samples import thinned
from pinnrun.results.quantities import inside, spread_over

if TYPE_CHECKING:
    from pinnrun.results.figures.view import RunView

CURVE_POINTS = 241
# Up to the first count each reading has a mark that can be told from the others.
_FEW, _MOST_PLACES = 300, 2000
WILD = "#d7191c"


def with_fit(view: RunView, column: Measured) -> list[Panel]:
    title = f"{column.observation}: {column.count:,} reading{'s' * (column.count > 1)}"
    if column.traces:
        return [_traces(view, column, title)]
    if not column.axes:
        return [_repeats(view, column, title)]
    return [_places(view, column, title), _against_fit(column)]


def marks(count: int, few: str = "rings", many: str = "dots") -> str:
    return few if count <= _FEW else many


def with_wild(panel: Panel, x: Array, y: Array, least: Sequence[float] = ()) -> Panel:
    """Wild readings do not set the scale, which holds the values in `least`. Those beyond it stand at its edge."""
    low, high = span([*(each.y for each in panel.series), np.array(least)])
    near = np.abs(y - (low + high) / 2) <= 0.75 * (high - low)
    low, high = span([np.array([low, high]), y[near]])
    kinds = (("wild", "crosses", near), ("wild, far above", "up", y > high), ("wild, far below", "down", y < low))
    wild = [Series(x[own], y[own].clip(low, high), label, style, WILD) for label, style, own in kinds if own.any()]
    return replace(panel, series=[*panel.series, *wild], y_range=padded((low, high), False))


def _traces(view: RunView, column: Measured, title: str) -> Panel:
    problem, along, traces = view.problem, column.along, column.shown_traces
    assert along is not None
    count = INTEGRAL_POINTS[1] if column.expression.has(Over) else CURVE_POINTS
    x = np.linspace(problem.low[along], problem.high[along], count)
    lines = np.repeat(column.points[[each.rows[0] for each in traces], None], count, axis=1)
    lines[:, :, along] = x
    points = lines.reshape(-1, lines.shape[2])
    kept = inside(problem, points)
    fits = spread_over(kept, view.solution.evaluate(column.expression, points[kept])).reshape(-1, count)
    errors = spread_over(kept, bands.standard_errors(view, column.expression, points[kept])).reshape(-1, count)
    alone, series = len(traces) == 1, []
    for number, (trace, fit, error) in enumerate(zip(traces, fits, errors, strict=True)):
        rows = trace.rows[~column.wild[trace.rows]]
        label, colour = ("readings", "black") if alone else (trace.where, number)
        series.append(Series(column.points[rows, along], column.values[rows], label, marks(len(rows)), colour))
        series.append(Series(x, fit, "fit" * alone, "line" if alone else "thin", number))
        series += bands.band(x, fit, error, number, bands.LABEL * (trace is traces[-1]))
    if len(traces) < len(column.traces):
        title += f", of which {len(traces)} series are shown"
    elif alone and traces[0].where:
        title += f" at {traces[0].where}"
    wild = np.concatenate([each.rows[column.wild[each.rows]] for each in traces])
    panel = with_margin(frame(view, [along], title, series, y_label=column.label))
    return with_wild(panel, column.points[wild, along], column.values[wild])


def _repeats(view: RunView, column: Measured, title: str) -> Panel:
    """Readings of one number, such as an unknown constant."""
    order, tame = np.arange(1.0, len(column.values) + 1), ~column.wild
    ends, error = np.array([0.5, len(order) + 0.5]), bands.standard_errors(view, column.expression, column.points[:1])
    fit = column.fitted[[0, 0]]
    dots = Series(order[tame], column.values[tame], "readings", marks(len(order)), "black")
    series = [dots, Series(ends, fit, "fit"), *bands.band(ends, fit, error)]
    panel = Panel(title, "reading", column.label, series, x_ticks=order.tolist())
    return with_wild(panel, order[column.wild], column.values[column.wild])


def _places(view: RunView, column: Measured, title: str) -> Panel:
    cut = cuts_through(view, column.axes)[-1].suited_to(column.expression)
    panel = cut.panel(f"{title}\nover the fitted {column.label}", cut.evaluate(column.expression))
    x, y = column.points.T[list(cut.axes)]
    return replace(panel, series=[*panel.series, sensors(x, y), *wild_places(column, x, y)])


def wild_places(column: Measured, x: Array, y: Array) -> list[Series]:
    return [Series(x[column.wild], y[column.wild], "wild", "crosses", WILD)] if column.wild.any() else []


def sensors(x: Array, y: Array) -> Series:
    """Their places on a map, or so many of them as leave it visible."""
    places = np.unique(np.column_stack([x, y]), axis=0)
    x, y = places[thinned(len(places), _MOST_PLACES)].T
    return Series(x, y, style=marks(len(x), "pins", "specks"), color="black")


def _against_fit(column: Measured) -> Panel:
    tame, ends = ~column.wild, np.array(span([column.fitted]))
    series = [
        Series(column.fitted[tame], column.values[tame], style=marks(len(tame)), color="black"),
        Series(ends, ends, style="thin"),
    ]
    panel = Panel("readings against the fit", f"fitted {column.label}", f"measured {column.label}", series)
    return with_wild(panel, column.fitted[column.wild], column.values[column.wild])
