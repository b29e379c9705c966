"""Each quantity on the surface of a solid, where slices through its middle may show little."""

from collections.abc import Sequence

import numpy as np

from pinnrun.arrays import Array
from pinnrun.results.figures.body import body_of
from pinnrun.results.figures.colours import surface_range
from pinnrun.results.figures.cuts import chosen_times
from pinnrun.results.figures.fields import MOST_QUANTITIES
from pinnrun.results.figures.panels import Image, Panel, drawable, span
from pinnrun.results.figures.samples import noise_of
from pinnrun.results.figures.scene import from_both_sides
from pinnrun.results.figures.view import RunView
from pinnrun.results.nodal import at_nodes
from pinnrun.results.quantities import quantities, varying_axes


def surfaces(view: RunView) -> list[Sequence[Panel]]:
    """A row for each, at the last of the chosen times."""
    problem = view.problem
    if problem.space.dimension != 3:
        return []
    body, time = body_of(problem.space), 0.0 if problem.time is None else chosen_times(view, 3)[-1]
    asked = {
        name: each
        for name, each in list(quantities(problem).items())[:MOST_QUANTITIES]
        if set(problem.space_axes) <= set(varying_axes(problem, each))
    }
    columns = at_nodes(problem, view.solution, asked, problem.join(body.nodes, time), body.triangles)
    scenes, when = from_both_sides(problem.space), "" if problem.time is None else f" at t = {time:.4g}"
    rows: list[Sequence[Panel]] = []
    for name, column in list(columns.items())[len(problem.coordinates) :]:
        if np.isfinite(values := drawable(column, False)).any():
            low, high = span([np.array(surface_range(values, noise_of(name, view), body.triangles, body.creases))])
            row = []
            for side, scene in scenes.items():
                image = Image(scene.raster.blended(values), limits=(low, high), beyond=_beyond(values, low, high))
                row.append(scene.panel(f"{name}{when}, from {side}", image))
            rows.append(row)
    return rows


def _beyond(values: Array, low: float, high: float) -> tuple[float | None, float | None]:
    least, most = float(np.nanmin(values)), float(np.nanmax(values))
    return least if least < low else None, most if most > high else None
