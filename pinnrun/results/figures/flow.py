"""Streamlines of each velocity or flux, over its size."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pinnrun.arrays import Array
from pinnrun.problem.values import Vector
from pinnrun.results.figures.cuts import Cut, cuts_through
from pinnrun.results.figures.panels import (
    ALONE,
    Panel,
    Series,
    broken_line,
    drawable,
    in_rows,
    is_wide,
    proportion,
    shared,
)
from pinnrun.results.figures.tracing import arrowheads, streamlines
from pinnrun.results.figures.view import RunView
from pinnrun.results.vectors import is_displacement, vectors_of

MOST_VECTORS = 4
# For a picture that stands alone and for one of several: points along each axis, and lines across a square of its area.
POINTS, LINES = (181, 91), (26, 16)
# A flow along a cut that is slower than this share of the fastest is not traced. It may be all error.
SLOWEST = 0.02


def flows(view: RunView) -> list[Sequence[Panel]]:
    vectors = [(name, each) for name, each in vectors_of(view.problem).items() if not is_displacement(name)]
    return [row for name, vector in vectors[:MOST_VECTORS] for row in _of_vector(view, name, vector)]


def _of_vector(view: RunView, name: str, vector: Vector) -> list[Sequence[Panel]]:
    problem = view.problem
    cuts = cuts_through(view, range(len(problem.coordinates)))
    several = len(cuts) > 1
    cuts = [replace(cut, count=POINTS[several]) for cut in cuts]
    grids = [drawable(np.array([cut.evaluate(each) for each in vector]), False) for cut in cuts]
    speeds = [np.linalg.norm(grid, axis=0) for grid in grids]
    panels = [cut.panel(f"|{name}|", speed) for cut, speed in zip(cuts, speeds, strict=True)]
    panels = [replace(each, enlarged=1.3 if several and not is_wide(each) else ALONE) for each in panels]
    panels = shared(panels, one_bar=False, also=[np.zeros(1)])
    drawn = []
    for cut, grid, panel in zip(cuts, grids, panels, strict=True):
        assert panel.image and panel.image.limits
        along = grid[[problem.space_axes.index(axis) for axis in cut.axes]]
        moves = np.nan_to_num(np.hypot(*along)).max() > SLOWEST * panel.image.limits[1]
        lines = [_lines(cut, along, proportion(panel) or 1, LINES[several])] if moves else []
        drawn.append(
            replace(
                panel,
                series=[*lines, *panel.series],
            )
        )
    return in_rows(drawn, 1 if any(map(is_wide, drawn)) else 2)


def _lines(cut: Cut, flow: Array, height: float, count: int) -> Series:
    """They are spaced evenly on the page, where the picture is 1 wide and has this `height`."""
    low, size = cut.problem.low[list(cut.axes)], np.array([1, height])
    to_page = size / (cut.problem.high[list(cut.axes)] - low)
    flow, spacing = flow * to_page[:, None, None], np.sqrt(height) / count
    last = np.array(cut.shape) - 1
    # A baffle or a small hole may pass between the points of the grid.
    for wall in cut.walls:
        places = (wall - low) * to_page / size * last
        shares = np.linspace(0, 1, 2 + int(2 * np.abs(np.diff(places, axis=0)).max(initial=0)))[:, None, None]
        nearest = np.rint(places[:-1] + shares * np.diff(places, axis=0)).astype(int).reshape(-1, 2)
        flow[:, *nearest[((nearest > 0) & (nearest < last)).all(axis=1)].T] = np.nan
    lines = streamlines(flow, size, spacing) if np.nan_to_num(flow).any() else []
    drawn = [low + line / to_page for line in (*lines, *arrowheads(lines, spacing))]
    return Series(*broken_line(drawn), style="fine", color="white")
