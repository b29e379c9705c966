"""How long a stepped answer's windows are, and how fine their cells."""

import numpy as np

from pinnrun.arrays import Array
from pinnrun.results.figures.cuts import frame
from pinnrun.results.figures.panels import Panel, Series
from pinnrun.results.figures.view import RunView


def lengths(view: RunView) -> list[Panel]:
    problem, windows = view.problem, view.solution.windows
    if windows is None or problem.time_axis is None:
        return []
    edges = windows.edges[windows.edges <= view.solution.bounds[-1]]
    title = f"{len(edges) - 1:,} window{'s' * (len(edges) > 2)}: the length of each"
    panels = [frame(view, [problem.time_axis], title, [_stairs(edges)], log_y=True)]
    for axis, cells in zip(problem.space_axes, windows.bases[windows.used[len(edges) - 2]].edges, strict=True):
        title = f"{len(cells) - 1:,} cells along {problem.coordinates[axis]} in the end: the width of each"
        panels.append(frame(view, [axis], title, [_stairs(cells)], log_y=True))
    return panels


def _stairs(edges: Array) -> Series:
    return Series(np.repeat(edges, 2)[1:-1], np.repeat(np.diff(edges), 2))
