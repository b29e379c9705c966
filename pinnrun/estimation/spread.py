"""What the observations' noise and the priors leave open of an answer, and so of any expression of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import sympy as sp
import torch
from torch import Tensor

from pinnrun.arrays import Array
from pinnrun.estimation.basis import moved
from pinnrun.estimation.centring import CentredReader
from pinnrun.estimation.survey_points import measured, survey_points
from pinnrun.problem.model import Problem
from pinnrun.representation import fields
from pinnrun.representation.approximation import Approximation
from pinnrun.residuals.engine import Engine, Mode
from pinnrun.residuals.system import System, plain_rows
from pinnrun.training.solution import real_parts

# Steps are applied at this share of their size, so that even a poorly determined answer moves linearly.
_SHARE = 1e-3
# The fields' spread is measured at so many times, and at about so many points in all.
_TIMES, _POINTS = 16, 1024
_POINTS_AT_ONCE = 4096
# The RMS of z²/2 for a standard normal z, which turns a second difference into an error.
SECOND_ORDER = 0.75**0.5


@dataclass(frozen=True, eq=False)
class Spread:
    """Each of the `steps` [columns, count] moves the `fit` by one standard deviation of something independent.

    Those of a fit in patches are in all its weights. `sizes` has the RMS standard deviation of each field and unknown
    function. The first steps are all that move the constants. Those that the data bound on one side only are
    `one_sided`.
    """

    fit: Approximation
    steps: Tensor
    sizes: Mapping[str, float]
    one_sided: tuple[str, ...] = ()

    @classmethod
    def of(cls, engine: Engine, fit: Approximation, steps: Tensor, span: tuple[float, float]) -> "Spread":
        problem = engine.problem
        times = 1 if problem.time is None else _TIMES if problem.space_axes else _POINTS // 4
        points = survey_points(problem, span, (np.arange(times) + 0.5) / times, _POINTS // times)
        points, reader = points.reshape(-1, points.shape[2]), SpreadReader(engine, [cls(fit, steps, {})], [span])
        sizes = {
            name: float(np.sqrt(sum(np.mean(reader.deviations(part, points) ** 2) for part in real_parts(each))))
            for name, each in measured(problem).items()
        }
        return cls(fit, steps, sizes)

    @classmethod
    def none(cls, fit: Approximation) -> "Spread":
        return cls(fit, fit.vector.new_zeros(fit.model.columns if fit.cells is None else fit.model.size, 1), {})

    def least_in_scales(self, problem: Problem) -> float:
        """Of the fields' `sizes`."""
        scales = self.fit.model.scales
        return min(self.sizes[each.name] / scales[fields.name_of(each.components[0])] for each in problem.fields)

    @cached_property
    def covariance(self) -> Array:
        """Of the model's constants, in the user's units."""
        slopes = self.fit.model.unpack(self.fit.vector).slopes.cpu()
        root = slopes[:, None] * self.steps[: len(slopes)].cpu()
        return (root @ root.T).numpy()


def changes(
    engine: Engine, spread: Spread, expressions: Sequence[sp.Expr], points: Array, normals: Array | None = None
) -> tuple[Array, Array]:
    """The fit's values [expressions, points], and their changes [steps, expressions, points]."""
    fit, steps, values, moves = spread.fit.converted(engine.tensor), engine.tensor(spread.steps), [], []
    for start in range(0, len(points), _POINTS_AT_ONCE):
        rows = slice(start, start + _POINTS_AT_ONCE)
        request = plain_rows(expressions, points[rows], None if normals is None else normals[rows])
        for block in System.build(engine, fit.model, [request], Mode()).blocks:
            weights, ones = fit.model.unpack(fit.vector), torch.ones_like(block.factors)
            values.append(block.plain(weights).view(len(expressions), -1))
            if fit.cells is None:
                moves.append(torch.stack([steps.T @ piece for piece in block.jacobians(weights, ones)], dim=1))
                continue
            beside = [block.plain(fit.model.unpack(fit.vector + _SHARE * step)) for step in steps.T]
            moves.append((torch.stack(beside).unflatten(1, values[-1].shape) - values[-1]) / _SHARE)
    return torch.cat(values, dim=1).cpu().numpy(), torch.cat(moves, dim=2).cpu().numpy()


class SpreadReader(CentredReader):
    """Reads the fit of each window, and beside it that fit as each of its steps would move it."""

    def __init__(self, engine: Engine, spreads: Sequence[Spread], spans: Sequence[tuple[float, float]]) -> None:
        super().__init__(engine, [spreads[0].fit] * (1 + max(each.steps.shape[1] for each in spreads)), spans)
        self._spreads = spreads

    def deviations(self, expression: sp.Expr, points: Array) -> Array:
        """The standard deviations of a real expression."""
        parts = np.array_split(points, 1 + len(points) // _POINTS_AT_ONCE)
        readings = (self.read(expression, part).values for part in parts)
        linear = np.concatenate([np.linalg.norm(each[1:] - each[0], axis=0) / _SHARE for each in readings])
        return np.hypot(linear, self._curvature(expression, points))

    def _curvature(self, expression: sp.Expr, points: Array) -> Array | float:
        """Of the expression itself in the constants, which is all of its error at an extreme, as of cos(a) at 0."""
        used = [each.symbol for each in self.problem.unknowns if not each.of and expression.has(each.symbol)]
        if not used or expression.is_Symbol:
            return 0.0
        fit, steps = self._spreads[0].fit.converted(self.engine.tensor), self.engine.tensor(self._spreads[0].steps)
        ends = [moved(fit, side * step) for step in steps.T[: len(fit.model.constants)] for side in (1, -1)]
        values = CentredReader(self.engine, [fit, *ends], self.spans).read(expression, points).values
        return SECOND_ORDER * np.linalg.norm(np.nan_to_num(values[1::2] + values[2::2] - 2 * values[0]), axis=0)

    def _uncentred(self, expressions: Sequence[sp.Expr], points: Array, normals: Array | None = None) -> Array:
        found, windows = np.empty((len(self.approximations), len(expressions), len(points))), self.windows(points)
        for window in np.unique(windows):
            own = windows == window
            values, moves = changes(
                self.engine, self._spreads[window], expressions, points[own], None if normals is None else normals[own]
            )
            moves = np.pad(moves, ((1, len(found) - len(moves) - 1), (0, 0), (0, 0)))
            found[:, :, own] = values + _SHARE * moves
        return found
