"""Transport with no start in time. Each streamline needs a condition, which either of its ends may give."""

from collections.abc import Callable

import numpy as np

from pinnrun.arrays import Array
from pinnrun.problem.model import Problem

# Lengths are shares of each coordinate's range.
_STEP, _MOST_STEPS, _MOST_LINES = 0.02, 200, 24
# The least cosine between the flow and a normal. At a smaller one, an error of tracing could cross the boundary.
_CROSSING = 0.05


def loose_streamline(
    problem: Problem, velocity: Callable[[Array], Array], points: Array, normals: Array, fixed: Array
) -> tuple[int, int] | None:
    """The indices of two boundary points, at the ends of a streamline, neither of which is `fixed` by a condition.

    `velocity` gives [count, coordinates] at such points, and `normals` have that shape too.
    """
    sizes = problem.high - problem.low
    cyclic = np.array([each in problem.periodic for each in problem.coordinates])

    def heading(unit: Array) -> Array:
        return _normalised(velocity(problem.low + sizes * np.where(cyclic, unit % 1, unit.clip(0, 1))) / sizes)

    ends, flow = (points - problem.low) / sizes, np.nan_to_num(velocity(points)) / sizes
    speeds = np.linalg.norm(flow, axis=1)
    # Where the flow is at rest, its direction is noise.
    outflow = (flow * _normalised(normals * sizes)).sum(axis=1) / np.maximum(speeds, 0.2 * speeds.max())
    starts, exits = np.flatnonzero(~fixed & (outflow < -_CROSSING)), ~fixed & (outflow > _CROSSING)
    if not len(starts) or not exits.any():
        return None
    starts = starts[:: -(-len(starts) // _MOST_LINES)]
    unit = ends[starts]
    for _ in range(_MOST_STEPS):
        unit = unit + _STEP * heading(unit + _STEP / 2 * heading(unit))
        unit = np.where(cyclic, unit % 1, unit)
        inside = problem.space.contains((problem.low + sizes * unit)[:, problem.space_axes])
        for start, left in zip(starts[~inside], unit[~inside], strict=True):
            distances = np.linalg.norm(ends - left, axis=1)
            nearest = int(distances.argmin())
            if exits[nearest] and distances[fixed].min(initial=np.inf) > 1.5 * distances[nearest] + _STEP:
                return int(start), nearest
        starts, unit = starts[inside], unit[inside]
        if not len(starts):
            break
    return None


def _normalised(vectors: Array) -> Array:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
