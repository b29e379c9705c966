"""A solution at the nodes of a mesh."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from pinnrun.arrays import Array
from pinnrun.results.predict import tabulate

if TYPE_CHECKING:
    import sympy as sp

    from pinnrun.problem.model import Problem
    from pinnrun.training.solution import Solution

# Two steps into a cell, as shares of the way to its centre, and how well the values there agree if they have a limit.
_STEPS, _AGREEMENT = (1e-5, 1e-4), 1e-2


def at_nodes(
    problem: Problem, solution: Solution, asked: Mapping[str, sp.Expr], points: Array, cells: Array
) -> dict[str, Array]:
    """The columns of `tabulate`. A node with no value, as for u/r on an axis, takes the limit from inside if any."""
    # A node on a chord of a curved wall lies just outside the domain.
    columns = tabulate(problem, solution, points, asked, masked=False)
    empty = [name for name, values in columns.items() if 0 < np.isfinite(values).sum() < len(points)]
    if not empty:
        return columns
    rows = np.flatnonzero(~np.isfinite([columns[name] for name in empty]).all(axis=0))
    beside = np.zeros(len(points), int)
    beside[cells] = np.arange(len(cells))[:, None]
    inward = points[cells[beside[rows]]].mean(axis=1) - points[rows]
    near, far = (tabulate(problem, solution, points[rows] + step * inward, asked, masked=False) for step in _STEPS)
    for name in empty:
        known = np.isfinite(columns[name])
        with np.errstate(invalid="ignore"):
            settled = np.abs(near[name] - far[name]) <= _AGREEMENT * np.abs(columns[name][known]).mean()
        columns[name][rows] = np.where(settled & ~known[rows], near[name], columns[name][rows])
    return columns
