"""The band about a curve: two standard errors on each side."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from pinnrun.arrays import Array
from pinnrun.results.figures.panels import Series, broken_line

if TYPE_CHECKING:
    import sympy as sp

    from pinnrun.results.figures.view import RunView

WIDTH = 2
LABEL = "95% band"


def standard_errors(view: RunView, expression: sp.Expr, points: Array) -> Array:
    """NaN where the run has no credible ones."""
    return view.errors(expression, points) if view.errors and len(points) else np.full(len(points), np.nan)


def between(x: Array, low: Array, high: Array, label: str, color: int | float | str = 0) -> list[Series]:
    """The area between two curves wherever both have a value."""
    known = np.flatnonzero(np.isfinite(low) & np.isfinite(high))
    if not len(known):
        return []
    runs = np.split(known, np.flatnonzero(np.diff(known) > 1) + 1)
    outlines = [np.column_stack([np.r_[x[run], x[run[::-1]]], np.r_[high[run], low[run[::-1]]]]) for run in runs]
    return [Series(*broken_line(outlines), label, "area", color)]


def band(
    x: Array, values: Array, errors: Array, color: int | float | str = 0, label: str = LABEL, positive: bool = False
) -> list[Series]:
    """The error of a `positive` function is that of its logarithm, so its band stays above zero."""
    if positive:
        factor = np.exp(WIDTH * errors / values)
        return between(x, values / factor, values * factor, label, color)
    return between(x, values - WIDTH * errors, values + WIDTH * errors, label, color)
