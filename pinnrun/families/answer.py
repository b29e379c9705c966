"""A family's answer as its users see it: columns for any points of any members, and each member as a solution."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from numbers import Real

import numpy as np
import sympy as sp

from pinnrun.arrays import Array
from pinnrun.errors import BadInput, suggestion
from pinnrun.families.blend import Blend
from pinnrun.families.reading import Reading, at_designs
from pinnrun.loss.windows import time_range
from pinnrun.problem.model import Problem
from pinnrun.problem.slopes import solved_parts
from pinnrun.problem.symbols import At, Slope
from pinnrun.training.solution import Solution

_DESIGNS = 512


class FamilyAnswer:
    """Unless it is `credible`, nothing has a standard error."""

    def __init__(self, blend: Blend, credible: bool) -> None:
        self.blend, self.credible, self.family, self.ranges = blend, credible, blend.family, blend.family.ranges

    @cached_property
    def problem(self) -> Problem:
        """The drawn member, with the family's outputs."""
        return replace(self.family.drawn, outputs=self.family.outputs)

    @cached_property
    def numbers(self) -> dict[str, sp.Expr]:
        """The outputs and unknowns that are one number in each member."""
        constants = {each.name: each.symbol for each in self.problem.unknowns if not each.of}
        return {
            name: each for name, each in self.family.outputs.items() if not self.problem.varies_with(each)
        } | constants

    def columns(self, asked: Mapping[str, sp.Expr], reading: Reading, errors: bool = False) -> dict[str, Array]:
        """Real columns, which are NaN outside the family. With `errors`, each is followed by NAME.error."""
        kept, columns = reading.inside, {}
        # With no row inside, one evaluation still tells which columns there are.
        within = reading if kept.all() and len(kept) else reading.only(kept) if kept.any() else self._anywhere
        for name, expression in asked.items():
            values = within.values(expression)
            bars = (within.errors(expression) if self.credible else np.nan * values) if errors else None
            for suffix, part in (
                {".re": np.real, ".im": np.imag}.items() if np.iscomplexobj(values) else [("", np.real)]
            ):
                for label, own in {"": values}.items() if bars is None else {"": values, ".error": bars}.items():
                    columns[name + suffix + label] = np.full(len(kept), np.nan)
                    columns[name + suffix + label][kept] = np.where(np.isfinite(part(own)), part(own), np.nan)[
                        : kept.sum()
                    ]
        return columns

    def worst_error(self, number: sp.Expr) -> float:
        """In the worst member, over the number's own value or, if that passes through zero, its RMS over the family."""
        reading = at_designs(self.blend, np.vstack([self.ranges.corners(), self.ranges.spread(_DESIGNS, 0, 0.1)]))
        values, errors = reading.values(number), np.abs(reading.errors(number))
        one_sign = (values.real > 0).all() or (values.real < 0).all()
        wholes = [each for each in solved_parts(number, self.family.constants) if not isinstance(each, At | Slope)]
        with np.errstate(all="ignore"):
            largest = np.max(errors / (np.abs(values) if one_sign else np.sqrt(np.mean(np.abs(values) ** 2))))
        return float(np.max([largest, *(self.blend.of(each).worst for each in wholes)]))

    def design(self, given: Mapping[str, float], key: str) -> Array:
        """The drawn member's, but for what is `given`."""
        for name in given:
            if name not in self.ranges.names:
                raise BadInput(
                    f"{key}: {name[:40]} does not vary in this family. {suggestion(name, self.ranges.names)}"
                )
            if not isinstance(given[name], Real):
                raise BadInput(f"{key}: {name} is {str(given[name])[:40]}, but one member takes one number.")
        design = np.array([*(self.ranges.named(self.family.design) | dict(given)).values()], float)
        if not self.ranges.contains(design[None])[0]:
            raise BadInput(f"{key}: {self.why_outside(design)}.")
        return design.clip(self.ranges.low, self.ranges.high)

    def why_outside(self, design: Array, point: Array | None = None) -> str:
        if len(beyond := np.flatnonzero(~self.ranges.holds(design))) or point is None:
            name, low, high = self.ranges.names[beyond[0]], self.ranges.low[beyond[0]], self.ranges.high[beyond[0]]
            return f"{name} = {design[beyond[0]]:.9g} is outside the family, in which {name} is in [{low:g}, {high:g}]"
        return f"{self.problem.spot(point)} is outside the domain of the member with {self.ranges.worded(design)}"

    def member(self, design: Array) -> "MemberSolution":
        return MemberSolution(self, design, replace(self.family.member(design), outputs=self.family.outputs))

    @property
    def _anywhere(self) -> Reading:
        return at_designs(self.blend, self.family.design[None])


class MemberSolution(Solution):
    """One member of the family, for whatever draws, scores or exports a single problem's answer."""

    def __init__(self, answer: FamilyAnswer, design: Array, problem: Problem) -> None:
        self.problem, self.design, self.bounds, self.answer = problem, design, list(time_range(problem)), answer

    @property
    def constants(self) -> dict[str, float]:
        return {each.name: float(np.real(self.number(each))) for each in self.answer.family.constants}

    @property
    def windows(self) -> None:
        return None

    @property
    def patch_boxes(self) -> Array:
        return np.empty((0, 2, len(self.problem.coordinates)))

    def evaluate(self, expression: sp.Expr, points: Array) -> Array:
        return self._reading(points).values(sp.sympify(expression))

    def errors(self, expression: sp.Expr, points: Array) -> Array:
        credible = self.answer.credible
        return self._reading(points).errors(expression) if credible else np.full(len(points), complex(np.nan, np.nan))

    def enrichment_part(self, field: str, points: Array) -> None:
        return None

    def _reading(self, points: Array) -> Reading:
        return Reading(
            self.answer.blend, np.asarray(points, float), np.tile(self.design, (len(points), 1)), self.problem
        )
