"""Where the patches of an answer lie, over its estimated error."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pinnrun.arrays import Array
from pinnrun.results.figures.body import Body
from pinnrun.results.figures.cuts import frame
from pinnrun.results.figures.errors import estimate_at, main_cut, worst_field
from pinnrun.results.figures.panels import Image, Panel, Series, broken_line, shared
from pinnrun.results.figures.scene import from_both_sides
from pinnrun.results.figures.view import RunView

# It shows on both ends of an error's colours.
LINES = "#aab4be"


def layout(view: RunView) -> list[Sequence[Panel]]:
    """Their boxes on a plane or on a solid's surface, and their sizes, since the smallest are far less than a pixel."""
    if not len(boxes := view.solution.patch_boxes):
        return []
    problem = view.problem
    title = f"{len(boxes):,} {'patch' if len(boxes) == 1 else 'patches'}"
    if len(problem.coordinates) == 1:
        lines = [np.column_stack([ends, np.full(2, np.ptp(ends))]) for ends in boxes[:, :, 0]]
        lengths = Series(*broken_line(lines), style="marked")
        return [[frame(view, [0], f"{title}: the length of each", [lengths], log_y=True)]]
    sides = (boxes[:, 1] - boxes[:, 0]) / (problem.high - problem.low)
    order = np.arange(1, len(boxes) + 1)
    series = [Series(order, -np.sort(-sides.min(axis=1)), style="dots" if len(boxes) > 30 else "discs")]
    sizes = Panel("shortest side, as a share of the domain's", "patches, by size", series=series, log_y=True)
    if problem.space.dimension == len(problem.coordinates) == 3:
        return [_on_the_surface(view, boxes, title), [sizes]]
    return [[replace(_on_a_plane(view, boxes, title), enlarged=1.6), sizes]]


def _on_a_plane(view: RunView, boxes: Array, title: str) -> Panel:
    cut, problem = main_cut(view), view.problem
    for axis, value in cut.fixed.items():
        # A plane along a face between two patches shows the lower one.
        value = max(value, boxes[:, 0, axis].min() + 1e-12 * (problem.high - problem.low)[axis])
        boxes = boxes[(boxes[:, 0, axis] < value) & (value <= boxes[:, 1, axis] + 1e-12 * abs(value))]
    across, up = cut.axes
    lines = [np.column_stack([box[[0, 1, 1, 0, 0], across], box[[0, 0, 1, 1, 0], up]]) for box in boxes]
    title += f", of which {len(boxes):,} at {cut.where}" if cut.fixed else ""
    image = None
    if name := worst_field(view):
        label, values = estimate_at(view, name, cut.points)
        title, image = f"{title}\n{label}", Image(cut.gridded(values), error=True)
    return cut.map(title, [Series(*broken_line(lines), style="grid", color=LINES)], image)


def _on_the_surface(view: RunView, boxes: Array, title: str) -> list[Panel]:
    scenes, panels = from_both_sides(view.problem.space), []
    body, name = scenes["above"].body, worst_field(view)
    traces = _traces(body, boxes)
    label, values = estimate_at(view, name, body.nodes) if name else ("", np.zeros(len(body.nodes)))
    for side, scene in scenes.items():
        image = Image(scene.raster.blended(values), error=True, bar=bool(name), tints=() if name else ("#dfe3e8",))
        lines = Series(*scene.lines(traces), style="grid", color=LINES)
        panels.append(scene.panel(f"{title}, from {side}\n{label}".strip(), image, [lines]))
    return shared(panels) if name else panels


def _traces(body: Body, boxes: Array) -> Array:
    """The segments [count, 2, 3] in which the boxes' faces meet the surface."""
    found, margin = [np.empty((0, 2, 3))], 1e-9 * np.ptp(body.nodes, axis=0)
    for axis in range(3):
        for value in np.unique(boxes[:, :, axis]):
            segments, own = body.section(axis, value), boxes[(boxes[:, :, axis] == value).any(axis=1)]
            starts, spans = segments[:, 0], segments[:, 1] - segments[:, 0]
            # For each box and segment, the shares of the segment at which it crosses the box's sides.
            shares = (np.stack([own[:, 0] - margin, own[:, 1] + margin])[:, :, None] - starts) / (spans + 1e-9 * margin)
            enters, leaves = shares.min(axis=0).max(axis=2).clip(min=0), shares.max(axis=0).min(axis=2).clip(max=1)
            box, row = np.nonzero(enters < leaves)
            ends = np.column_stack([enters[box, row], leaves[box, row]])
            found.append(starts[row, None] + ends[..., None] * spans[row, None])
    return np.vstack(found)
