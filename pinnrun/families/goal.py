"""What an optimisation is asked for, read from the user's words."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import sympy as sp

from pinnrun.errors import BadInput
from pinnrun.families.answer import FamilyAnswer
from pinnrun.problem.entries import shown

_RELATION = re.compile(r"(<=|>=|==|<|>|=|≤|≥)")


@dataclass(frozen=True)
class Constraint:
    """`larger` is at least `smaller`, or `equal` to it."""

    text: str
    larger: sp.Expr
    smaller: sp.Expr
    equal: bool

    @property
    def margin(self) -> sp.Expr:
        return self.larger - self.smaller

    @property
    def size(self) -> sp.Expr:
        return sp.Abs(self.larger) + sp.Abs(self.smaller)


@dataclass(frozen=True)
class Goal:
    """`sign` times the `objective` is made least. `fixed` parameters keep their values."""

    text: str
    objective: sp.Expr
    sign: int
    constraints: Sequence[Constraint]
    fixed: Mapping[str, float]

    @classmethod
    def read(
        cls, answer: FamilyAnswer, text: str, sign: int, limits: Sequence[str], fixed: Mapping[str, float]
    ) -> "Goal":
        answer.design(fixed, "--at")
        if len(fixed) == len(answer.ranges):
            raise BadInput("--at fixes every parameter, so there is nothing to optimise. Leave one free.")
        objective = _number(answer, text, "--minimize" if sign > 0 else "--maximize")
        return cls(text, objective, sign, [each for limit in limits for each in _constraints(answer, limit)], fixed)


def _number(answer: FamilyAnswer, text: str, key: str) -> sp.Expr:
    expression = answer.family.parse(text, key)
    if along := sorted(map(str, answer.problem.varies_with(expression))):
        raise BadInput(
            f"{key}: {shown(text)} varies with {along[0]}. Give one number, such as an integral or a point value."
        )
    if expression.has(sp.I):
        raise BadInput(f"{key}: {shown(text)} is complex. Use abs, re or im.")
    return expression


def _constraints(answer: FamilyAnswer, text: str) -> list[Constraint]:
    """One for each sign of a chain such as 1 <= Q <= 2. Signs within brackets belong to a `where`."""
    signs = [
        each
        for each in _RELATION.finditer(text)
        if text.count("(", 0, each.start()) == text.count(")", 0, each.start())
    ]
    if not signs:
        raise BadInput(f'--subject-to {shown(text)}: expected a comparison in quotes, such as "L*b <= 6e-5".')
    edges = [0, *(end for each in signs for end in each.span()), len(text)]
    sides, found = [text[start:end].strip() for start, end in zip(edges[::2], edges[1::2], strict=True)], []
    for sign, left, right in zip((each[0] for each in signs), sides, sides[1:], strict=False):
        larger, smaller = (
            _number(answer, each, "--subject-to") for each in ((right, left) if sign[0] in "<≤" else (left, right))
        )
        found.append(Constraint(f"{left} {sign} {right}", larger, smaller, sign[0] == "="))
    return found
