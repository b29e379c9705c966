"""What a search settled on, and whether an answer is that solution."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import sympy as sp

from pinnrun.arrays import Array
from pinnrun.loss.windows import time_range
from pinnrun.problem.model import Problem, Term
from pinnrun.problem.symbols import NOWHERE, At
from pinnrun.representation import fields
from pinnrun.representation.approximation import Approximation
from pinnrun.residuals.engine import Engine, Mode
from pinnrun.residuals.system import evaluate
from pinnrun.training.fitting import guessed, spread_points


@dataclass(frozen=True, eq=False)
class Choice:
    """`solution` is None where the search has nothing to say against any answer. `name` says what it is, in words.

    An answer is that solution if its fields are within `radius` of it, in their scales, and its constants within `gap`.
    Where several modes have about its eigenvalue it has as many `pins`: a component's number, its value, and the point.
    A `provisional` one is of a search that had no answer to start from, and found nothing.
    """

    solution: Approximation | None = None
    name: str = ""
    radius: float = math.inf
    gap: float = math.inf
    remarks: tuple[str, ...] = ()
    pins: tuple[tuple[float, ...], ...] = ()
    provisional: bool = False

    def imposed_on(self, problem: Problem) -> Problem:
        """With constraints that keep the ratios of the pins' values, so that only one mix of the modes is left."""
        if not self.pins:
            return problem
        coordinates = sp.Tuple(*problem.coordinates)
        first, *others = (
            (At(problem.components[int(index)], coordinates, sp.Tuple(*map(sp.Float, point))), value)
            for index, value, *point in self.pins
        )
        residuals = tuple(at - value / first[1] * first[0] for at, value in others)
        return replace(problem, terms=(*problem.terms, Term("(mix of modes)", NOWHERE, residuals)))

    def is_met_by(self, engine: Engine, answer: Approximation) -> bool:
        if self.solution is None:
            return True
        if any(abs(answer.constants[name] - value) > self.gap for name, value in self.solution.constants.items()):
            return False
        sampler = Sampler(engine, self.solution.model.scales)
        return sampler.size(sampler.values(answer) - sampler.values(self.solution)) <= self.radius


class Sampler:
    """Compares functions of any kind on the same points. Values are [components, points], in the user's units."""

    def __init__(self, engine: Engine, scales: Mapping[str, float]) -> None:
        problem, self.engine = engine.problem, engine
        self.points = spread_points(problem, time_range(problem))
        self.scales = np.array([[scales[fields.name_of(each)]] for each in problem.components])
        self.free = np.array([[field.up_to_constant] for field in problem.fields for _ in field.components])

    def values(self, function: Approximation) -> Array:
        found = self.evaluate(function, self.engine.problem.components)
        return found - self.free * found.mean(axis=1, keepdims=True)

    def evaluate(self, function: Approximation, expressions: Sequence[sp.Expr], points: Array | None = None) -> Array:
        vector, points = self.engine.tensor(function.vector), self.points if points is None else points
        return evaluate(self.engine, function.model, vector, expressions, points, Mode())

    def guess(self) -> tuple[Array, Array] | None:
        """The fields' guesses, and [components, 1] whether each has one."""
        problem = self.engine.problem
        if (target := guessed(problem, time_range(problem))) is None:
            return None
        values = [target.values.get(each, np.zeros(len(self.points))) for each in problem.components]
        return np.array(values), np.array([[each in target.values] for each in problem.components])

    def size(self, values: Array) -> float:
        """The RMS, in scales."""
        return float(np.sqrt(np.mean((values / self.scales) ** 2)))

    def variation(self, values: Array) -> float:
        return self.size(values - values.mean(axis=1, keepdims=True))
