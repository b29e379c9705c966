"""Where and when a stepped answer's error is measured. Half of each sample is even, and half goes by the cells or
windows, which crowd where much happens.
"""

import numpy as np

from pinnrun.arrays import Array
from pinnrun.problem.model import Problem
from pinnrun.representation.knots import Basis
from pinnrun.representation.stepped import Windows

# By the dimension of space.
_TIMES, _POSITIONS = (4096, 192, 96), (1, 1024, 2048)
# A thin shape fills at least this share of its box, for the count of positions that are tried.
_LEAST_FILLED = 0.02
# Steps of the plane's most even sequence (Roberts, 2018).
_PLASTIC = 1 / 1.324717957244746 ** np.array([1, 2])


def times_in(problem: Problem, span: tuple[float, float], windows: Windows) -> tuple[Array, Array]:
    """Shares of a span, and weights that sum to 1."""
    count, edges = _TIMES[problem.space.dimension], np.append(windows.edges[windows.edges < span[1]], span[1])
    strata = _warped((edges - span[0]) / (span[1] - span[0]), np.linspace(0, 1, count + 1))[0]
    # Each at a random place in its stratum, or they could keep time with an oscillation.
    return strata[:-1] + np.diff(strata) * np.random.default_rng(0).random(count), np.diff(strata)


def positions_in(problem: Problem, basis: Basis) -> tuple[Array, Array]:
    """Positions [count, axes] in the domain, and weights that sum to 1."""
    space = problem.space
    if not space.dimension:
        return np.empty((1, 0)), np.ones(1)
    count = round(_POSITIONS[space.dimension] / max(space.place("domain").acceptance, _LEAST_FILLED))
    steps = np.arange(count)[:, None] + 0.5
    unit = steps / count if space.dimension == 1 else steps * _PLASTIC % 1
    positions, densities = np.array([_warped(*each) for each in zip(basis.edges, unit.T, strict=True)]).transpose(
        1, 2, 0
    )
    inside = space.holds(positions)
    weights = densities[inside].prod(axis=1)
    return positions[inside], weights / weights.sum()


def _warped(edges: Array, unit: Array) -> tuple[Array, Array]:
    """Points of [0, 1] mapped between the edges, and the slope of that map."""
    marks = ((edges - edges[0]) / (edges[-1] - edges[0]) + np.linspace(0, 1, len(edges))) / 2
    return np.interp(unit, marks, edges), (np.diff(edges) / np.diff(marks))[np.searchsorted(marks[1:-1], unit)]
