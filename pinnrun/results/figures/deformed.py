"""The shape that each displacement gives the domain, beside the outline that it had."""

from collections.abc import Sequence

import numpy as np

from pinnrun.problem.values import Vector
from pinnrun.results.figures.body import body_of
from pinnrun.results.figures.choices import read_choices
from pinnrun.results.figures.cuts import chosen_times
from pinnrun.results.figures.flow import MOST_VECTORS
from pinnrun.results.figures.panels import ALONE, Image, Panel, Series, drawable, in_rows, span
from pinnrun.results.figures.scene import Scene
from pinnrun.results.figures.view import RunView
from pinnrun.results.nodal import at_nodes
from pinnrun.results.vectors import is_displacement, vectors_of

# The largest displacement is magnified to at most this share of the domain's size. One beyond it is drawn as it is.
SHOWN = 0.12


def deformed(view: RunView) -> list[Sequence[Panel]]:
    vectors = [(name, each) for name, each in vectors_of(view.problem).items() if is_displacement(name)]
    return [row for name, vector in vectors[:MOST_VECTORS] for row in in_rows(_of_vector(view, name, vector), 2)]


def magnification(largest: float, size: float) -> float:
    """1, 2 or 5 times a power of ten."""
    wanted = SHOWN * size / largest if largest > 1e-100 * size else 1.0
    power = 10.0 ** np.floor(np.log10(max(wanted, 1)))
    return float(max((each * power for each in (1, 2, 5) if each * power <= wanted), default=1))


def _of_vector(view: RunView, name: str, vector: Vector) -> list[Panel]:
    problem, body = view.problem, body_of(view.problem.space)
    asked = {f"[{axis}]": each for axis, each in enumerate(vector)}
    shifts = {}
    for time in [0.0] if problem.time is None else chosen_times(view, 4):
        columns = at_nodes(problem, view.solution, asked, problem.join(body.nodes, time), body.triangles)
        shift = drawable(np.column_stack([columns[key] for key in asked]), False)
        if np.isfinite(shift).all(axis=1).any():
            shifts["" if problem.time is None else f" at t = {time:.4g}"] = shift
    if not shifts:
        return []
    sizes = {when: np.linalg.norm(shift, axis=1) for when, shift in shifts.items()}
    limits = span([np.zeros(1), *sizes.values()])
    factor = read_choices(problem).magnification or magnification(
        np.nanmax(list(sizes.values())), np.ptp(body.nodes, axis=0).max()
    )
    moved = {when: body.nodes + factor * np.nan_to_num(shift) for when, shift in shifts.items()}
    room, names = np.vstack([body.nodes, *moved.values()]), [each.name for each in problem.space.symbols]
    scale = "true to scale" if factor == 1 else f"magnified {factor:,.10g} times"
    panels, enlarged = [], 1.3 if len(moved) > 1 else ALONE
    before = Series(*Scene(body, body.nodes, room, names, enlarged).outline(), style="fine", color="#d55e00")
    for when, places in moved.items():
        scene = Scene(body, places, room, names, enlarged)
        image = Image(scene.raster.blended(sizes[when]), limits=limits)
        panels.append(scene.panel(f"deformed shape{when}, {scale}\ncoloured by |{name}|", image, [before]))
    return panels
