"""A problem as an initial value problem, and why one is none that can be stepped. It does not import torch."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
import sympy as sp

from pinnrun.arrays import Array
from pinnrun.problem.initial import initial_state, orders_in_time
from pinnrun.problem.model import Problem, Term
from pinnrun.problem.numeric import switches
from pinnrun.problem.structure import best_assignment, equations, order_along, why_not_local_in_time
from pinnrun.problem.symbols import DOMAIN, INITIAL, At, Nonlocal


class NotSteppable(Exception):
    """Its text says why, as a clause about the problem."""


@dataclass(frozen=True, eq=False)
class Form:
    """Each component's order in time, and along each axis of space [components, axes].

    `start` has, by component and order in time, what the initial conditions give. Each equation has an `owner`: the
    component that it is solved for. The problem is `damped` if it forgets what is fine, as heat does.
    """

    problem: Problem
    time_orders: Array
    space_orders: Array
    start: dict[tuple[int, int], sp.Expr]
    owners: Array

    @property
    def order(self) -> int:
        return max(1, int(self.time_orders.max()))

    @property
    def dimension(self) -> int:
        return self.problem.space.dimension

    @property
    def conditions(self) -> list[Term]:
        """On the boundary and the interfaces, and the constraints at each time."""
        return [term for term in self.problem.terms if term.place not in (DOMAIN, INITIAL) and term.residuals]

    @property
    def damped(self) -> bool:
        return bool(self.order == 1 and self.space_orders.any() and not (self.space_orders % 2).any())

    @cached_property
    def switches_itself(self) -> bool:
        """Whether a term jumps or bends where the fields say so."""
        held = (each for term in self.problem.terms for each in term.residuals)
        return any(switch.has(*self.problem.components) for each in held for switch in switches(each))

    @cached_property
    def multipliers(self) -> Array:
        """Which components have no derivative in time and stand in no equation without one, as a rod's tension."""
        time, given = self.problem.time, equations(self.problem)
        still = [each for each in given if not any(time in rate.variables for rate in each.atoms(sp.Derivative))]
        absent = [bool(still) and not any(each.has(part) for each in still) for part in self.problem.components]
        return (self.time_orders == 0) & absent

    @cached_property
    def siblings(self) -> Array:
        """[components, components]: 1 where both are parts of the same field."""
        owner = np.repeat(np.arange(len(self.problem.fields)), [len(each.components) for each in self.problem.fields])
        return 1.0 * (owner[:, None] == owner)


@lru_cache(maxsize=8)
def form_of(problem: Problem) -> Form:
    """Raises NotSteppable."""
    if reason := why_not_local_in_time(problem) or _out_of_scope(problem):
        raise NotSteppable(reason)
    given, components = equations(problem), problem.components
    in_time, start = orders_in_time(problem), initial_state(problem)
    if not in_time.any():
        raise NotSteppable("it has no derivative in time")
    if any((index, order) not in start for index, most in enumerate(in_time) for order in range(most)):
        raise NotSteppable("its initial conditions do not just state each field and its rates")
    # [equations, components, axes]. What an equation reads elsewhere, as at a boundary, is not of its order.
    local = [each.xreplace({node: sp.Dummy() for node in each.atoms(Nonlocal)}) for each in given]
    symbols = problem.space.symbols
    orders = np.array([[[order_along([e], c, x) for x in symbols] for c in components] for e in local], int)
    orders = orders.reshape(len(given), len(components), len(symbols))
    rates = np.array([[order_along([e], c, problem.time) for c in components] for e in local])
    present = np.array([[e.has(c) for c in components] for e in given])
    rows, owners = best_assignment(np.where(present, 10 * orders.sum(axis=2) + rates, -1000))
    in_space = np.zeros_like(orders[0])
    in_space[owners] = orders[rows, owners]
    return Form(problem, in_time, in_space, start, owners)


def _out_of_scope(problem: Problem) -> str | None:
    dimension, held = problem.space.dimension, [each for term in problem.terms for each in term.residuals]
    if dimension > 2:
        return "it has more than two coordinates of space"
    if problem.observations:
        return "it has observations"
    if problem.ansatz or problem.enrichment:
        return "it has an ansatz or an enrichment"
    if any(each.up_to_constant for each in problem.fields):
        return "it has a field that is fixed only up to a constant"
    if len(equations(problem)) != len(problem.components):
        return "it has not one equation for each field"
    if dimension == 2 and len(problem.space.regions) > 1:
        return "it has regions in the plane"
    if dimension != 1 and any(each.has(Nonlocal) for each in held):
        return "it has an integral or a point value, and not one coordinate of space"
    if dimension == 1 and not problem.space.is_box:
        return "its line has a gap"
    for point in (point for each in held for point in each.atoms(At)):
        if any(point.position[axis].has(problem.time) for axis in problem.space_axes):
            return "it reads a field at a moving point"
    return None
