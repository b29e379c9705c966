"""More points where the problem's `focus` says that the solution is hard."""

import numpy as np

from pinnrun.arrays import Array
from pinnrun.problem import numeric
from pinnrun.sampling.density import SURPLUS, thin
from pinnrun.sampling.grid import by_coordinate, grid
from pinnrun.sampling.ground import Points, Request
from pinnrun.sampling.sobol import even_points, sobol


def focused(request: Request) -> Points:
    ground, settings, problem = request.ground, request.settings, request.ground.problem
    focus = problem.focus
    assert focus is not None

    def within(found: Points) -> Array:
        return numeric.evaluate(problem, focus.where, found.points).astype(bool)

    if not request.interior:
        return grid(request) if settings.cells else sobol(request)
    if settings.cells and settings.focus_cells:
        outer, inner = by_coordinate(ground, settings.cells), by_coordinate(ground, settings.focus_cells)
        return Points.join([inner.take(within(inner)), outer.take(~within(outer))])
    surplus = int(np.clip(2 * focus.density, SURPLUS, 200))
    candidates, unit = even_points(ground, surplus * request.count, request.random)
    chosen, _ = thin(unit, np.where(within(candidates), focus.density, 1.0), request.count, request.random)
    return candidates.take(chosen)
