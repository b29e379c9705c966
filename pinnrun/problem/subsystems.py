"""The groups of fields that can change together while all the others stay as they are."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import sympy as sp

from pinnrun.problem.linearised import Operator, component_of, operator_of, order_in_space, variables_of
from pinnrun.problem.model import Problem
from pinnrun.problem.structure import best_assignment, equations


@dataclass(frozen=True, eq=False)
class Subsystem:
    """Components, each with its own equation. No other equation holds them, so only their conditions can fix them."""

    problem: Problem
    components: tuple[sp.Expr, ...]
    residuals: tuple[sp.Expr, ...]
    # The order in space of each equation in its own component.
    orders: tuple[int, ...]

    @cached_property
    def operators(self) -> list[Operator]:
        """On its own components."""
        whole = (operator_of(self.problem, each) for each in self.residuals)
        return [{jet: c for jet, c in each.items() if component_of(jet) in self.components} for each in whole]

    @cached_property
    def is_diagonal(self) -> bool:
        """Whether each equation differentiates its own component and no other."""
        return all(
            {component_of(jet) for jet in operator if variables_of(jet)} == {component}
            for component, operator in zip(self.components, self.operators, strict=True)
        )

    @cached_property
    def is_first_order(self) -> bool:
        return all(len(variables_of(jet)) <= 1 for operator in self.operators for jet in operator)

    def served_by(self, residuals: Sequence[sp.Expr]) -> list[sp.Expr]:
        return [each for each in residuals if each.has(*self.components)]


def subsystems(problem: Problem) -> Iterator[Subsystem]:
    """The smallest first, and the whole system last. None, unless each component has an equation of its own."""
    stated, components = equations(problem), problem.components
    if len(stated) != len(components):
        return
    holds = np.array([[each.has(part) for part in components] for each in stated])
    orders = np.full(holds.shape, -1000)
    for row, each in zip(orders, stated, strict=True):
        for jet in operator_of(problem, each):
            column = components.index(component_of(jet))
            row[column] = max(row[column], order_in_space(problem, jet))
    own = best_assignment(orders.T)[1]
    if (orders[own].diagonal() < 0).any():
        return
    moved = holds[own]
    for _ in range(len(components).bit_length()):
        moved = moved @ moved
    groups = {tuple(np.flatnonzero(each)) for each in moved.T} | {tuple(range(len(components)))}
    for group in sorted(groups, key=lambda each: (len(each), each)):
        yield Subsystem(
            problem,
            tuple(components[each] for each in group),
            tuple(stated[own[each]] for each in group),
            tuple(int(orders[own[each], each]) for each in group),
        )
