"""Where the patches of an answer lie."""

import numpy as np

from pinnrun.results.figures.cuts import frame
from pinnrun.results.figures.errors import main_cut
from pinnrun.results.figures.panels import Panel, Series, broken_line
from pinnrun.results.figures.view import RunView


def layout(view: RunView) -> list[Panel]:
    """Their boxes on a plane, and their sizes, since the smallest are far less than a pixel."""
    if not len(boxes := view.solution.patch_boxes):
        return []
    cut, problem = main_cut(view), view.problem
    title = f"{len(boxes):,} {'patch' if len(boxes) == 1 else 'patches'}"
    if len(cut.axes) == 1:
        lines = [np.column_stack([ends, np.full(2, np.ptp(ends))]) for ends in boxes[:, :, 0]]
        lengths = Series(*broken_line(lines), style="marked")
        return [frame(view, [0], f"{title}: the length of each", [lengths], log_y=True)]
    sides = (boxes[:, 1] - boxes[:, 0]) / (problem.high - problem.low)
    order = np.arange(1, len(boxes) + 1)
    sizes = [Series(order, -np.sort(-sides.min(axis=1)), style="dots" if len(boxes) > 30 else "discs")]
    for axis, value in cut.fixed.items():
        # A plane along a face between two patches shows the lower one.
        value = max(value, boxes[:, 0, axis].min() + 1e-12 * (problem.high - problem.low)[axis])
        boxes = boxes[(boxes[:, 0, axis] < value) & (value <= boxes[:, 1, axis] + 1e-12 * abs(value))]
    across, up = cut.axes
    lines = [np.column_stack([box[[0, 1, 1, 0, 0], across], box[[0, 0, 1, 1, 0], up]]) for box in boxes]
    title += f", of which {len(boxes):,} at {cut.where}" if cut.fixed else ""
    return [
        frame(view, cut.axes, title, [Series(*broken_line(lines), style="thin")]),
        Panel("shortest side, as a share of the domain's", "patches, by size", series=sizes, log_y=True),
    ]
