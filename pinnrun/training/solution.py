"""A trained answer, over all its windows, that can be evaluated anywhere."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import sympy as sp
import torch

from pinnrun.arrays import Array
from pinnrun.loss.windows import SLACK, time_range
from pinnrun.problem.complex_parts import parts
from pinnrun.problem.model import Problem
from pinnrun.problem.symbols import Over
from pinnrun.representation import fields
from pinnrun.representation.approximation import Approximation
from pinnrun.representation.stepped import Windows
from pinnrun.representation.weights import rescaled
from pinnrun.residuals.engine import Engine, Mode
from pinnrun.residuals.reading import Reader
from pinnrun.residuals.system import evaluate


@dataclass(frozen=True, eq=False)
class SolutionState:
    """`bounds` are the edges of the windows, from the start of time to the time reached. One alone means no answer."""

    approximation: Approximation
    bounds: tuple[float, ...]


class Solution:
    def __init__(self, engine: Engine, state: SolutionState) -> None:
        self.engine, self.problem, self.bounds = engine, engine.problem, list(state.bounds)
        self.approximation = state.approximation.converted(engine.tensor)

    @classmethod
    def of(
        cls, engine: Engine, approximations: Sequence[Approximation], spans: Sequence[tuple[float, float]]
    ) -> "Solution":
        """One model, in which each window's subnetworks count only over its span of time."""
        bounds, first = (spans[0][0], *(end for _, end in spans)), approximations[0].model
        if len(approximations) == 1:
            return cls(engine, SolutionState(approximations[0], bounds))
        subnetworks, vectors = [], []
        for each, span in zip(approximations, itertools.pairwise([-math.inf, *bounds[1:-1], math.inf]), strict=True):
            subnetworks += [replace(subnetwork, span=span) for subnetwork in each.model.subnetworks]
            vector = engine.tensor(each.vector)
            vectors.append(rescaled(engine.problem, each.model, vector, first.offsets, first.scales)[1])
        whole = Approximation(replace(first, subnetworks=tuple(subnetworks)), torch.cat(vectors))
        return cls(engine, SolutionState(whole, bounds))

    @classmethod
    def from_state(cls, problem: Problem, state: SolutionState) -> "Solution":
        return cls(Engine(problem.blind()), state)

    def state(self) -> SolutionState:
        return SolutionState(self.approximation, tuple(self.bounds))

    @property
    def edges(self) -> list[float]:
        """Where one window ends and the next starts."""
        return self.bounds[1:-1]

    @property
    def constants(self) -> dict[str, float]:
        """Each within its range, which training may pass by a rounding error."""
        ranges = {each.name: each.bounds for each in self.problem.unknowns if each.bounds}
        values = self.approximation.constants
        return values | {name: min(max(values[name], low), high) for name, (low, high) in ranges.items()}

    @property
    def windows(self) -> Windows | None:
        """Those of a stepped answer."""
        return self.approximation.windows

    @property
    def patch_boxes(self) -> Array:
        """[patches, low and high, coordinates], within the times for which each serves."""
        axis, found = self.problem.time_axis, [np.empty((0, 2, len(self.problem.coordinates)))]
        for each in self.approximation.model.subnetworks:
            if each.cells is not None:
                boxes = np.stack([each.cells.low, each.cells.high], axis=1)
                if axis is not None and each.span is not None:
                    boxes[:, :, axis] = boxes[:, :, axis].clip(*each.span)
                found.append(boxes[(boxes[:, 1] > boxes[:, 0]).all(axis=1)])
        return np.concatenate(found)

    def evaluate(self, expression: sp.Expr, points: Array) -> Array:
        """The values [count] of any expression of the problem. Those at times that were not reached are NaN."""
        wanted, points = real_parts(expression), np.asarray(points, dtype=float)
        reached, values = self.reached(points), np.full((len(wanted), len(points)), np.nan)
        if any(each.has(Over) for each in wanted) and reached.any():
            reader = Reader(self.engine, [self.approximation])
            values[:, reached] = [reader.read(each, points[reached]).values[0] for each in wanted]
            return as_one(values)
        windows = np.searchsorted(self.edges, self.problem.times(points), side="right")
        model, vector = self.approximation.model, self.approximation.vector
        for window in np.unique(windows[reached]):
            chosen = reached & (windows == window)
            values[:, chosen] = evaluate(self.engine, model, vector, wanted, points[chosen], Mode())
        return as_one(values)

    def reached(self, points: Array) -> Array:
        first, last = time_range(self.problem)
        end = math.inf if self.bounds[-1] == last else self.bounds[-1] + SLACK * (last - first)
        return (self.problem.times(points) <= end) & (len(self.bounds) > 1)

    def number(self, expression: sp.Expr) -> float | complex:
        """An expression that does not vary from point to point. It may read any time, so all must be reached."""
        value = self.evaluate(expression, self.problem.high[None].astype(float))[0]
        return complex(value) if np.iscomplexobj(value) else float(value)

    def enrichment_part(self, field: str, points: Array) -> Array | None:
        enriched = self.approximation.model.enriched
        return self.evaluate(fields.enrichment_of(self.problem, field), points) if enriched else None


def real_parts(expression: sp.Expr) -> list[sp.Expr]:
    real, imaginary = parts(sp.sympify(expression))
    return [real] if imaginary == 0 else [real, imaginary]


def as_one(rows: Array) -> Array:
    """A real part alone, or a real and an imaginary part as complex numbers. Unlike a + 1j*b, it keeps infinities."""
    return rows[0] if len(rows) == 1 else np.ascontiguousarray(np.transpose(rows)).view(complex)[:, 0]
