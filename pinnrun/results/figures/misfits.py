"""The readings less the fit, in sigmas. Noise scatters evenly about zero; drift or a wrong model leaves a pattern."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from pinnrun.arrays import Array
from pinnrun.results.figures import bands
from pinnrun.results.figures.cuts import frame, time_first
from pinnrun.results.figures.measured import Measured
from pinnrun.results.figures.panels import Panel, Series, padded, span, with_margin
from pinnrun.results.figures.readings import marks, wild_places, with_wild

if TYPE_CHECKING:
    from pinnrun.results.figures.view import RunView

# Each local mean is of at least so many readings, and there are at most so many means.
_IN_A_MEAN, _MOST_MEANS = 10, 30
_MOST_AXES = 3
# The edges, in sigmas, of the classes on a map, and their names and colours.
_CLASS_EDGES = (-2, -0.5, 0.5, 2)
_CLASSES = {
    "below −2": "#2166ac",
    "−2 to −0.5": "#92c5de",
    "near 0": "0.8",
    "0.5 to 2": "#f4a582",
    "above 2": "#b2182b",
}


def misfits(view: RunView, column: Measured) -> list[Panel]:
    """Along a few traces, each in its colour, or else against each coordinate, with a map if there are two."""
    problem, gaps = view.problem, (column.values - column.fitted) / (column.sigma or 1.0)
    title = f"{column.label} of {column.observation}"
    if column.sigma:
        title += f", {'stated ' * column.stated}sigma {column.sigma:.2g}"
    if not column.axes:
        order = np.arange(1.0, len(gaps) + 1)
        panel = Panel(title, "reading", series=_cloud(order, gaps, ~column.wild), x_ticks=order.tolist())
        return [_in_sigmas(panel, column, order, gaps)]
    if column.along is not None and len(column.shown_traces) == len(column.traces):
        x, series = column.points[:, column.along], []
        for number, trace in enumerate(column.traces):
            label = trace.where * (len(column.traces) > 1)
            series += _trace(x, gaps, trace.rows[~column.wild[trace.rows]], label, number)
        return [_in_sigmas(frame(view, [column.along], title, series), column, x, gaps)]
    axes = time_first(problem, column.axes)[:_MOST_AXES]
    panels = [
        _in_sigmas(frame(view, [axis], title, _cloud(x, gaps, ~column.wild)), column, x, gaps)
        for axis, x in zip(axes, column.points.T[list(axes)], strict=True)
    ]
    # One legend serves them all.
    panels[:-1] = [replace(panel, series=[replace(each, label="") for each in panel.series]) for panel in panels[:-1]]
    return panels + ([_map(view, column, axes, gaps)] if len(axes) == 2 and column.sigma else [])


def _trace(x: Array, gaps: Array, rows: Array, label: str, colour: int) -> list[Series]:
    if not (means := _means(x[rows], gaps[rows], "", colour)):
        return [Series(x[rows], gaps[rows], label, "linked", colour)]
    return [Series(x[rows], gaps[rows], style="faint", color=colour), replace(means[0], label=label or "local mean")]


def _cloud(x: Array, gaps: Array, tame: Array) -> list[Series]:
    style = marks(len(x), many="faint")
    return [Series(x[tame], gaps[tame], style=style), *_means(x[tame], gaps[tame], "local mean", "black")]


def _means(x: Array, gaps: Array, label: str, colour: int | str) -> list[Series]:
    """Of equally many neighbours. Readings at one place stay together, or their order would show as a pattern."""
    x, gaps = x[np.isfinite(gaps)], gaps[np.isfinite(gaps)]
    if (count := min(len(x) // _IN_A_MEAN, _MOST_MEANS)) < 5:
        return []
    _, group, sizes = np.unique(np.searchsorted(np.sort(x), x) * count // len(x), False, True, True)
    return [Series(np.bincount(group, x) / sizes, np.bincount(group, gaps) / sizes, label, color=colour)]


def _in_sigmas(panel: Panel, column: Measured, x: Array, gaps: Array) -> Panel:
    ends = np.array(padded(panel.x_range or span([x]), False))
    guides = [Series(ends, np.zeros(2), style="thin", color="0.4")]
    if column.sigma:
        guides += bands.band(ends, np.zeros(2), np.ones(2), "0.6", f"±{bands.WIDTH} sigma")
    panel = replace(panel, series=[*panel.series, *guides], x_range=(ends[0], ends[1]))
    panel = replace(panel, y_label="(reading − fit) / sigma" if column.sigma else "reading − fit")
    return with_wild(panel, x[column.wild], gaps[column.wild], (-3, 3) if column.sigma else ())


def _map(view: RunView, column: Measured, axes: Sequence[int], gaps: Array) -> Panel:
    x, y = column.points.T[list(axes)]
    classes = np.where(np.isfinite(gaps) & ~column.wild, np.digitize(gaps, _CLASS_EDGES), -1)
    style = marks(len(x), "discs")
    series = [
        Series(x[classes == number], y[classes == number], label, style, colour)
        for number, (label, colour) in enumerate(_CLASSES.items())
    ]
    return with_margin(
        frame(view, axes, "the same misfits in their places", [*series[::-1], *wild_places(column, x, y)])
    )
