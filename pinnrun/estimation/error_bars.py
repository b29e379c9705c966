"""The standard error of any expression of a solution, at any point.

Four parts add in squares: the change that the estimate's correction makes, the part that it leaves unseen, the noise of
the observations with the priors, and what is left of the quadrature's error.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import sympy as sp

from pinnrun.arrays import Array
from pinnrun.estimation.estimate import Answer
from pinnrun.estimation.spread import Spread, SpreadReader
from pinnrun.estimation.unseen import Comparison
from pinnrun.problem.symbols import At
from pinnrun.representation.approximation import Approximation
from pinnrun.residuals.reading import Reader
from pinnrun.training.solution import Solution, as_one, real_parts

# One error accounts for another that is up to so many times its size.
_ACCOUNTED = 3
# An error of the solve below this share of the noise adds under 5% to a standard error.
WITHIN_NOISE = 0.3


class ErrorBars:
    """Of a `solution`, by the estimates of answers on consecutive spans of time: as a rule, its own."""

    def __init__(self, solution: Solution, answers: Sequence[Answer]) -> None:
        self.solution, self._spans = solution, [each.span for each in answers]
        self._estimates = [each.estimate for each in answers if each.estimate]
        self._margins = np.array([each.margin for each in self._estimates])
        self._corrected = self._joined([each.corrected for each in self._estimates])
        pair = [solution.approximation, self._corrected.approximation]
        self._alone, self._both = Reader(solution.engine, pair[:1]), Reader(solution.engine, pair)
        self._comparison = Comparison(solution.engine, pair, answers)

    def seen(self, expression: sp.Expr, points: Array) -> tuple[Array, Array]:
        """Rough values, and the part of their errors that the correction shows and no noise hides. It is quick."""
        pairs = np.array([self._both.read(part, points).values for part in real_parts(expression)])
        errors = self._margins.max() * np.abs(pairs[:, 0] - pairs[:, 1])
        noises = np.array([self.noise(part, points) for part in real_parts(expression)])
        return as_one(pairs[:, 0]), as_one(errors * (errors > WITHIN_NOISE * noises))

    def read(self, expression: sp.Expr, points: Array) -> tuple[Array, Array]:
        """The solution's values and their standard errors, at times that it has reached."""
        values = np.array([self._alone.read(part, points).values[0] for part in real_parts(expression)])
        return as_one(values), self.at(expression, points)

    def at(self, expression: sp.Expr, points: Array) -> Array:
        """The standard errors: infinite for a divergent integral, and NaN where there is no credible one.

        Those of a complex expression's two parts are the two parts of a complex number.
        """
        known, parts = self.solution.reached(points) & self._corrected.reached(points), real_parts(expression)
        errors = np.full((len(parts), len(points)), np.nan)
        if known.any():
            errors[:, known] = [self._real(each, points[known]) for each in parts]
        return as_one(errors)

    def _real(self, expression: sp.Expr, points: Array) -> Array:
        own, pair = self._alone.read(expression, points), self._comparison.read(expression, points)
        # A point value may be from any window.
        margin = self._margins.max() if expression.has(At) else self._margins[self._comparison.windows(points)]
        solve = np.hypot(margin * (pair.values[0] - pair.values[1]), pair.error)
        error = np.linalg.norm([solve, self.noise(expression, points), own.error], axis=0)
        # A divergence that the solve's error accounts for is not the true solution's.
        return np.where(own.divergent & ~(own.error <= _ACCOUNTED * solve), np.inf, error)

    def noise(self, expression: sp.Expr, points: Array) -> Array:
        """The part of a real expression's standard errors that the observations' noise and the priors leave."""
        return np.zeros(len(points)) if self._spread is None else self._spread.deviations(expression, points)

    @cached_property
    def _spread(self) -> SpreadReader | None:
        if not any(each.spread for each in self._estimates):
            return None
        spreads = [each.spread or Spread.none(each.corrected) for each in self._estimates]
        return SpreadReader(self.solution.engine, spreads, self._spans)

    def _joined(self, approximations: Sequence[Approximation]) -> Solution:
        return Solution.of(self.solution.engine, approximations, self._spans)
