"""A member of a family that has been solved as a single problem."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import sympy as sp
from sympy.core.function import AppliedUndef

from pinnrun.arrays import Array
from pinnrun.control.verdict import Finding
from pinnrun.estimation.error_bars import ErrorBars
from pinnrun.estimation.estimate import Answer, solution_of
from pinnrun.estimation.singularities import unbounded
from pinnrun.families.sample import cell_edges, graded_sample
from pinnrun.problem.family import Family
from pinnrun.problem.model import Problem
from pinnrun.problem.slopes import solved_parts, without_wholes
from pinnrun.residuals.engine import Engine
from pinnrun.training.solution import Solution


@dataclass(frozen=True, eq=False)
class MemberState:
    """What a member's own run found. Its fields are taken times `sign`, since a mode may come either way up.

    `errors` are its verdict's, and `noise` the parts that observations leave. `constant` names the fields that do not
    vary.
    """

    design: Array
    answers: Sequence[Answer]
    status: str
    errors: Mapping[str, float]
    noise: Mapping[str, float]
    deviations: Mapping[str, float]
    constant: Sequence[str]
    findings: Sequence[Finding]
    remarks: Sequence[str]
    loss: Mapping[str, float]
    sign: float = 1.0

    @property
    def solve_error(self) -> float:
        """That of its worst field, without the noise."""
        if self.status == "unreliable":
            return np.inf
        return max(max(each**2 - self.noise.get(name, 0) ** 2, 0) ** 0.5 for name, each in self.errors.items())


class Member:
    """Reads the family's expressions, in its own coordinates."""

    def __init__(self, family: Family, state: MemberState, problem: Problem | None = None) -> None:
        self.family, self.state, self.design, self._problem = family, state, state.design, problem
        self._numbers: dict[sp.Expr, float] = {}
        self._errors: dict[sp.Expr, float] = {}

    @property
    def problem(self) -> Problem:
        self._problem = self._problem or self.family.member(self.design).blind()
        return self._problem

    @cached_property
    def solution(self) -> Solution:
        return solution_of(Engine(self.problem), self.state.answers)

    @property
    def sample(self) -> tuple[Array, Array]:
        """Points in its own domain, and their weights."""
        return graded_sample(self.problem, cell_edges(self.solution), 1)

    @cached_property
    def unbounded(self) -> dict[str, Array]:
        """The corners at which each such field grows without bound."""
        cells, fields = self.solution.approximation.cells, self.problem.fields

        def values(points: Array) -> dict[str, Array]:
            return {each.name: self.values(each.expression, points) for each in fields}

        return {} if cells is None else unbounded(self.problem, cells, values)

    def values(self, expression: sp.Expr, points: Array) -> Array:
        return self.solution.evaluate(self._own(expression), points.clip(self.problem.low, self.problem.high))

    def errors(self, expression: sp.Expr, points: Array) -> Array:
        if self.state.status == "unreliable":
            return np.full(len(points), np.nan)
        return self._bars.at(self._own(expression), points.clip(self.problem.low, self.problem.high))

    def number(self, expression: sp.Expr) -> float:
        """Of a real expression that is the same at all points."""
        if not solved_parts(expression, self.family.constants):
            return float(self.family.numbers(expression, self.design[None])[0])
        if expression not in self._numbers:
            self._numbers[expression] = float(self.values(expression, self.problem.high[None])[0])
        return self._numbers[expression]

    def error_of_number(self, expression: sp.Expr) -> float:
        if not solved_parts(expression, self.family.constants):
            return 0.0
        if expression not in self._errors:
            error = self.errors(expression, self.problem.high[None])[0]
            self._errors[expression] = float(np.maximum(error, self.state.deviations.get(str(expression), 0)))
        return self._errors[expression]

    @cached_property
    def _bars(self) -> ErrorBars:
        return ErrorBars(self.solution, self.state.answers)

    def _own(self, expression: sp.Expr) -> sp.Expr:
        own = self.family.at(without_wholes(expression), self.design)
        return own if self.state.sign > 0 else negated(own)


def negated(expression: sp.Expr) -> sp.Expr:
    """With the opposite of every field."""
    return expression.xreplace({each: -each for each in expression.atoms(sp.Derivative, AppliedUndef)})
