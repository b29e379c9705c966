"""Points on which members are compared. They crowd wherever a member's own cells and windows do."""

from collections.abc import Sequence

import numpy as np
from scipy.stats import qmc

from pinnrun.arrays import Array
from pinnrun.problem.model import Problem
from pinnrun.training.solution import Solution

# By the number of coordinates, the last for all the rest.
_POINTS = (2048, 4096, 8192)
_MOST_DRAWS = 2**20


def cell_edges(solution: Solution) -> list[Array]:
    """For each coordinate, those of an answer's patches, windows and knots."""
    problem = solution.problem
    edges = [[each.ravel()] for each in np.moveaxis(solution.patch_boxes, 2, 0)]
    if problem.time_axis is not None:
        edges[problem.time_axis].append(
            np.array(solution.bounds) if solution.windows is None else solution.windows.edges
        )
    for basis in solution.windows.bases if solution.windows else ():
        for axis, knots in zip(problem.space_axes, basis.knots[0], strict=True):
            edges[axis].append(knots.edges)
    return [np.unique(np.concatenate(each)) for each in edges]


def graded_sample(problem: Problem, edges: Sequence[Array], seed: int) -> tuple[Array, Array]:
    """Points in the domain, and weights that sum to one. Along each axis half are even, and half even among `edges`."""
    count = _POINTS[min(len(edges), len(_POINTS)) - 1]
    draws = count / (problem.space.place("domain").acceptance if problem.space_axes else 1)
    unit = qmc.Sobol(len(edges), seed=seed).random_base2(round(np.log2(min(draws, _MOST_DRAWS))))
    points, weights = np.empty(unit.shape), np.ones(len(unit))
    for axis, (low, high) in enumerate(zip(problem.low, problem.high, strict=True)):
        knots = np.unique(np.round((np.r_[low, edges[axis], high] - low) / (high - low), 12).clip(0, 1))
        shares = (knots + np.linspace(0, 1, len(knots))) / 2
        points[:, axis] = low + (high - low) * np.interp(unit[:, axis], shares, knots)
        weights *= (np.diff(knots) / np.diff(shares))[np.searchsorted(shares, unit[:, axis], "right") - 1]
    kept = problem.space.holds(points[:, problem.space_axes]) if problem.space_axes else np.ones(len(unit), bool)
    kept = np.flatnonzero(kept)[: 2 * count]
    return points[kept], weights[kept] / weights[kept].sum()


def even_sample(problem: Problem) -> Array:
    return graded_sample(problem, [np.empty(0)] * len(problem.coordinates), 0)[0]
