"""Differences between answers, without the constant by which a field that is `up_to: constant` is free."""

from collections.abc import Sequence

import numpy as np
import sympy as sp
from numpy.polynomial import chebyshev

from pinnrun.arrays import Array
from pinnrun.estimation.survey_points import survey_points
from pinnrun.problem.calculus import differentiate
from pinnrun.problem.symbols import Nonlocal
from pinnrun.representation.approximation import Approximation
from pinnrun.residuals.engine import Engine
from pinnrun.residuals.reading import Reader

# The constant is a mean over so many positions. It changes with time, as a polynomial through so many in a window.
_POSITIONS, _TIMES = 512, 24


class CentredReader(Reader):
    """Each approximation is read as if such a field had the first one's mean. Their windows have these `spans`."""

    def __init__(
        self, engine: Engine, approximations: Sequence[Approximation], spans: Sequence[tuple[float, float]]
    ) -> None:
        super().__init__(engine, approximations)
        self.spans = spans
        self._free = [part for each in self.problem.fields if each.up_to_constant for part in each.components]
        self._series: dict[tuple[sp.Expr, int], Array] = {}

    def windows(self, points: Array) -> Array:
        return np.searchsorted([end for _, end in self.spans[:-1]], self.problem.times(points), side="right")

    def _is_local(self, expression: sp.Expr) -> bool:
        return not expression.has(Nonlocal)

    def _uncentred(self, expressions: Sequence[sp.Expr], points: Array, normals: Array | None = None) -> Array:
        return super()._evaluated(expressions, points, normals)

    def _evaluated(self, expressions: Sequence[sp.Expr], points: Array, normals: Array | None = None) -> Array:
        values = self._uncentred(expressions, points, normals)
        for component in self._free if self.problem.space_axes else ():
            slopes = [differentiate(each, component) for each in expressions]
            if any(each != 0 for each in slopes):
                values -= self._uncentred(slopes, points, normals)[0] * self._shifts(component, points)[:, None]
        return values

    def _shifts(self, component: sp.Expr, points: Array) -> Array:
        """[approximations, points]: how far each one's mean lies above the first's."""
        shifts, windows = np.empty((len(self.approximations), len(points))), self.windows(points)
        for window in np.unique(windows):
            start, end = span = self.spans[window]
            if (component, window) not in self._series:
                nodes = chebyshev.chebpts1(_TIMES if end > start else 1)
                grid = survey_points(self.problem, span, (nodes + 1) / 2, _POSITIONS)
                values = self._uncentred([component], grid.reshape(-1, grid.shape[2]))
                means = (values - values[0]).reshape(-1, *grid.shape[:2]).mean(axis=2)
                self._series[component, window] = chebyshev.chebfit(nodes, means.T, len(nodes) - 1)
            shares = (self.problem.times(points[windows == window]) - start) / (end - start or 1.0)
            shifts[:, windows == window] = chebyshev.chebval(2 * shares - 1, self._series[component, window])
        return shifts
