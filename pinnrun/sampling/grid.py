"""The centres of a regular grid's cells."""

from collections.abc import Sequence

import numpy as np

from pinnrun.sampling.ground import Ground, Points, Request


def cell_centres(ground: Ground, cells: Sequence[int]) -> Points:
    axes = [(np.arange(count) + 0.5) / count for count in cells]
    return ground.locate(np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, len(axes)))[0]


def by_coordinate(ground: Ground, cells: Sequence[int]) -> Points:
    """The grid with `cells` along the problem's coordinates, in their order."""
    problem = ground.problem
    times = [cells[problem.time_axis]] if problem.time_axis is not None and ground.end > ground.start else []
    return cell_centres(ground, [*(cells[axis] for axis in problem.space_axes), *times])


def grid(request: Request) -> Points:
    ground = request.ground
    if request.interior and request.settings.cells:
        return by_coordinate(ground, request.settings.cells)
    if ground.dimension == 1 and ground.acceptance == 1:
        found = cell_centres(ground, [request.count])
        # Several isolated points share the count, as under the other samplers.
        return found if len(found) == request.count else cell_centres(ground, [-(-(request.count**2) // len(found))])
    cells = request.count / ground.acceptance
    side = max(1, round(cells ** (1 / ground.dimension)))
    leading = [[max(1, side + change)] * (ground.dimension - 1) for change in (0, 1, -1, 2, -2)]
    shapes = [[*first, max(1, round(cells / np.prod(first)) + extra)] for first in leading for extra in (0, 1)]
    grids = (cell_centres(ground, shape) for shape in shapes)
    return min(grids, key=lambda found: abs(len(found) - request.count))
