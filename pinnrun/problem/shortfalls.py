"""Finds a part of the boundary with fewer conditions than the equations need there, whether it is `open` or not.

It reports only what is certain. Before training, that leaves out every count that depends on the solution.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import sympy as sp

from pinnrun.arrays import Array
from pinnrun.problem.counting import are, listed, some
from pinnrun.problem.demand import MOST_COUPLED, Demand
from pinnrun.problem.linearised import Evaluate, component_of, is_known, order_in_space, variables_of
from pinnrun.problem.model import Problem
from pinnrun.problem.numeric import Evaluator
from pinnrun.problem.printing import written
from pinnrun.problem.sides import Side, time_direction
from pinnrun.problem.streamlines import loose_streamline
from pinnrun.problem.structure import time_orders
from pinnrun.problem.subsystems import Subsystem, subsystems
from pinnrun.problem.supply import Supply


@dataclass(frozen=True)
class Shortfall:
    """`place` is where to add a condition."""

    place: str
    text: str


def shortfall(problem: Problem, answer: Evaluate | None = None) -> Shortfall | None:
    """Observations can stand in for any condition, and `inputs` that leave out a dimension for those across it."""
    if problem.observations or 0 < len(problem.inputs) < len(problem.coordinates):
        return None
    # On a steady line the ends share their conditions freely, and a plain count says all.
    if len(problem.coordinates) == 1:
        return None
    with np.errstate(all="ignore"):
        supply = Supply(problem)
        for part in subsystems(problem) if supply.sides else ():
            steady = part.is_first_order and part.is_diagonal and not time_direction(problem)
            for found in (_along_streamlines if steady else _on_each_side)(supply, Demand(part, answer)):
                return found
    return None


def _on_each_side(supply: Supply, demand: Demand) -> Iterator[Shortfall]:
    part, problem = demand.part, demand.problem
    if not any(part.orders) or (len(part.components) > MOST_COUPLED and not part.is_diagonal):
        return
    # Equations of even order need at most half of it.
    most = np.inf if any(order % 2 for order in part.orders) else sum(part.orders) / 2
    in_time = sum(order for each, order in time_orders(problem).items() if each in part.components)
    for side in supply.sides:
        if (given := supply.given(side, part)).min() >= most:
            continue
        (needed, order), stated = demand.needed(side.site, given), part.served_by(side.residuals)
        hyperbolic = order <= in_time
        if (short := given < needed).any():
            at = int(short.argmax())
            count = f"{some(needed[at], 'condition')} for {_names(part)} there, and {are(int(given[at]))} given"
            if hyperbolic and part.is_first_order:
                yield _inflow(part, side, at, f"The equations need {count}")
            # Cauchy data on another side do fix the solution, however badly. The estimate judges that.
            elif hyperbolic or supply.most_on_one_side(part) < order:
                yield _too_few(part, side, at, count)
        elif hyperbolic and (given == len(stated)).all() and (blind := demand.unseen(side.site, stated)).any():
            yield _inflow(part, side, int(blind.argmax()), "Its conditions say nothing of one wave that enters there")


def _along_streamlines(supply: Supply, demand: Demand) -> Iterator[Shortfall]:
    part, problem = demand.part, demand.problem
    # The ends of time would be ends of streamlines too.
    if problem.time is not None and problem.time not in problem.periodic:
        return
    velocities = [
        tuple(operator.get(component.diff(each), sp.S.Zero) for each in problem.coordinates)
        for component, operator in zip(part.components, part.operators, strict=True)
    ]
    owners = [(side, index) for side in supply.sides for index in range(len(side.site.points))]
    points = np.vstack([each.site.points for each in supply.sides])
    normals = problem.join(np.vstack([each.site.outward for each in supply.sides]))
    given = np.concatenate([supply.given(each, part) for each in supply.sides])

    def flow(velocity: tuple[sp.Expr, ...], at: Array) -> Array:
        return np.column_stack([demand.values(Evaluator(problem, at), each) for each in velocity])

    for velocity in dict.fromkeys(velocities):
        if demand.answer or all(is_known(problem, each) for each in velocity):
            # The two ends share the conditions of all the fields that are carried together.
            needed, leaving = velocities.count(velocity), (flow(velocity, points) * normals).sum(axis=1) > 0
            for upstream in range(needed):
                fixed = given > np.where(leaving, needed - 1 - upstream, upstream)
                if ends := loose_streamline(problem, partial(flow, velocity), points, normals, fixed):
                    (side, at), (other, there) = (owners[each] for each in ends)
                    end = other.name_at(other.site.points[there])
                    yield _inflow(
                        part, side, at, f"The streamline from there to {end} has too few conditions at its ends"
                    )


def _inflow(part: Subsystem, side: Side, at: int, fault: str) -> Shortfall:
    point = side.site.points[at]
    name = side.name_at(point)
    return Shortfall(
        name,
        f"{name} is an inflow, as at {part.problem.spot(point)}. {fault}, so the solution is not unique.\n"
        f"Say what enters, as in `{name}: {_name(part.components[0])} = 0`. Neither `open` nor a condition on the "
        "outflow stands in for that.",
    )


def _too_few(part: Subsystem, side: Side, at: int, count: str) -> Shortfall:
    point = side.site.points[at]
    name = side.name_at(point)
    mend = f"Add the rest: a value, or a flux such as dn({_name(part.components[0])}) = 0."
    if fixed := _at_an_outlet(part, side.site.outward[at]):
        mend = (
            "The pressure alone does not fix a flow. At an outlet give the velocity along it too, as in "
            f"`{name}: [{', '.join(f'{each} = 0' for each in fixed)}]`, or every component of the traction."
        )
    return Shortfall(
        name,
        f"{name} has too few conditions, as at {part.problem.spot(point)}. The equations need {count}, so the solution "
        f"is not unique, whether or not the place is `open`.\n{mend}",
    )


def _at_an_outlet(part: Subsystem, normal: Array) -> list[str]:
    """For a viscous flow, which has an equation of continuity: the pressure, and the velocity along the boundary."""
    symbols, jets = part.problem.space.symbols, [jet for operator in part.operators for jet in operator]
    viscous = {component_of(jet) for jet in jets if order_in_space(part.problem, jet) > 1}
    others = [_name(each) for each in part.components if each not in viscous]
    for operator in (each for each in part.operators if others and set(map(component_of, each)) <= viscous):
        along = {variables_of(jet): _name(jet) for jet in operator if variables_of(jet)}
        if set(along) == {(each,) for each in symbols}:
            return [others[0], *(along[each,] for each in symbols if each != symbols[abs(normal).argmax()])]
    return []


def _names(part: Subsystem) -> str:
    return listed(list(dict.fromkeys(map(_name, part.components))))


def _name(jet: sp.Expr) -> str:
    return written(component_of(jet)).partition(".")[0]
