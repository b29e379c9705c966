"""The rows that hold what is known of the unknowns before any data: priors, and bounds."""

import math
from collections.abc import Iterator
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from pinnrun.arrays import Array
from pinnrun.problem.model import Problem, Unknown
from pinnrun.representation import fields
from pinnrun.representation.model import Model, Weights
from pinnrun.representation.placed_splines import in_frames
from pinnrun.representation.smoothness import correlation
from pinnrun.representation.splines import Splines
from pinnrun.residuals.engine import Engine

# In training a function may be this rough, as a share of its prior's size, or the prior's rows would be too steep.
_ROUGHNESS = 1e-4


def has_priors(problem: Problem) -> bool:
    return any(each.of or each.std for each in problem.unknowns)


def raw_bounds(unknown: Unknown, model: Model) -> tuple[float, float]:
    """The constant's bounds, for its entry in the weights."""
    low, high = unknown.bounds or (-math.inf, math.inf)
    if unknown.positive:
        low, high = math.log(low) if low > 0 else -math.inf, math.log(high)
    offset, scale = model.offsets[unknown.name], model.scales[unknown.name]
    return (low - offset) / scale, (high - offset) / scale


@lru_cache(maxsize=8)
def _whitening(splines: Splines, free_level: bool) -> Array:
    """[rows, weights]: under the prior these sums are independent, with the variance of its size squared."""
    between = correlation(splines.gaps, splines.prior.lengths, splines.prior.order)
    rows = np.linalg.solve(np.linalg.cholesky(between + _ROUGHNESS**2 * np.eye(splines.terms)), splines.mixing)
    level = rows[:, 0] / np.linalg.norm(rows[:, 0])
    return rows - np.outer(level, level @ rows) if free_level else rows


class PriorBlock:
    """A prior's rows count standard deviations, and those of bounds the scales by which they are passed."""

    def __init__(self, engine: Engine, model: Model, prior_line: int, bounds_line: int) -> None:
        problem, self.tensor = engine.problem, engine.tensor
        constants = [(model.constants.index(each.name), each) for each in problem.unknowns if not each.of]
        self.believed = [(index, each.guess, each.std) for index, each in constants if each.std]
        self.bounded = [(index, *raw_bounds(each, model)) for index, each in constants if each.bounds]
        self.functions = []
        for index, subnetwork in enumerate(model.subnetworks):
            if (splines := subnetwork.splines) is not None:
                unknown = fields.functions(problem)[subnetwork.head - 1]
                rows = _whitening(splines, unknown.std is None) * model.scales[unknown.name] / splines.prior.size
                self.functions.append((index, engine.tensor(rows)))
        counts = [len(self.believed), len(self.bounded), sum(len(rows) for _, rows in self.functions)]
        self.lines = np.repeat([prior_line, bounds_line, prior_line], counts)
        self.points = np.tile(problem.low.astype(float), (len(self.lines), 1))
        self.factors = engine.tensor(np.ones((1, len(self.lines))))

    def plain(self, weights: Weights) -> Tensor:
        raw = weights.raw
        return torch.cat(
            [
                raw[:0],
                *((weights.constants[index, None] - guess) / std for index, guess, std in self.believed),
                *(raw[index, None] - raw[index, None].clamp(low, high) for index, low, high in self.bounded),
                *(rows @ weights.layers[index][0][0] for index, rows in self.functions),
            ]
        )

    def sweep(self, weights: Weights, given: Tensor, out: Tensor, squared: bool) -> Tensor:
        rows = self.plain(weights)
        out += next(self.jacobians(weights, given * rows if squared else given)).sum(1, keepdim=True)
        return rows

    def jacobians(self, weights: Weights, row_weights: Tensor) -> Iterator[Tensor]:
        edges, raw = weights.column_edges, weights.raw
        out = raw.new_zeros(edges[-1], len(self.lines))
        slopes = [(index, weights.slopes[index] / std) for index, _, std in self.believed]
        slopes += [(index, (raw[index] < low) | (raw[index] > high)) for index, low, high in self.bounded]
        for row, (index, slope) in enumerate(slopes):
            out[index, row] = slope
        start = len(slopes)
        for index, rows in self.functions:
            frames = None if weights.frames is None else weights.frames[index]
            out[edges[index] : edges[index + 1], start : start + len(rows)] = in_frames(rows.T, frames)
            start += len(rows)
        yield out.mul_(row_weights)
