"""The solution in motion, as a GIF."""

from pathlib import Path

import numpy as np

from pinnrun.results.figures.cuts import LINE_POINTS, PLANE_POINTS, Cut, slice_point
from pinnrun.results.figures.fields import curves
from pinnrun.results.figures.panels import FigureSpec, shared
from pinnrun.results.figures.render import save_animation
from pinnrun.results.figures.samples import sample
from pinnrun.results.figures.view import RunView

FRAMES = 48
MOST_FIELDS = 3


def draw_animation(view: RunView, path: Path) -> Path:
    """Each field on fixed scales: as a curve with one space coordinate, and else as a map of the first two."""
    problem, time = view.problem, view.problem.time_axis
    assert time is not None
    axes = tuple(problem.space_axes[:2])
    middle = {axis: float(slice_point(problem)[axis]) for axis in problem.space_axes[2:]}
    cuts = [
        Cut(view, axes, {**middle, time: moment}, LINE_POINTS if len(axes) == 1 else PLANE_POINTS)
        for moment in np.linspace(problem.low[time], problem.high[time], FRAMES)
    ]
    films = []
    for field in problem.fields[:MOST_FIELDS]:
        samples = [sample(field.name, field.expression, cut)[0] for cut in cuts]
        if len(axes) == 1:
            panels = [curves([each], ["solution"], each.cut.where)[0] for each in samples]
        else:
            panels = [each.panel for each in samples]
        films.append(shared(panels, one_bar=False))
    return save_animation([FigureSpec([panels]) for panels in zip(*films, strict=True)], path)
