"""The vectors that are drawn and exported: those that a problem states, or else those that its equations show."""

from collections.abc import Mapping
from functools import lru_cache
from itertools import count

from pinnrun.errors import BadInput
from pinnrun.problem.build import parse_vector
from pinnrun.problem.model import Case, Problem
from pinnrun.problem.values import Vector
from pinnrun.results.kinematics import DISPLACEMENT, vectors_of_equations
from pinnrun.results.quantities import quantities


def is_displacement(name: str) -> bool:
    return name.startswith(DISPLACEMENT)


@lru_cache(maxsize=32)
def vectors_of(problem: Problem) -> Mapping[str, Vector]:
    """By name, each with a component for each space coordinate. With cases, the names are such as `velocity.hot`."""
    if problem.cases:
        return {case.named(name): each for case in problem.cases for name, each in vectors_in(case).items()}
    taken = {*(each.name for each in problem.coordinates), *quantities(problem)}
    if problem.figures.get("vectors") is not None:
        return _stated(problem, taken)
    found: dict[str, Vector] = {}
    for kind, vector in vectors_of_equations(problem):
        names = (kind if number == 1 else f"{kind}_{number}" for number in count(1))
        found[next(name for name in names if name not in taken and name not in found)] = vector
    return found


def vectors_in(case: Case) -> dict[str, Vector]:
    """Those of one case, under their plain names."""
    return {name: tuple(map(case.joint, each)) for name, each in vectors_of(case.problem).items()}


def _stated(problem: Problem, taken: set[str]) -> dict[str, Vector]:
    section, key = problem.figures["vectors"], "figures.vectors"
    if not isinstance(section, Mapping):
        raise BadInput(f"{problem.name}: {key}: got {str(section)[:40]}. Name each vector, as in {{velocity: [u, v]}}.")
    if section and len(problem.space_axes) not in (2, 3):
        raise BadInput(f"{problem.name}: {key}: this needs two or three space coordinates. Leave it out.")
    for name in section:
        if not str(name).isidentifier() or name in taken:
            fault = "already names a coordinate, a field or an output" if name in taken else "is not a name"
            raise BadInput(f"{problem.name}: {key}: {str(name)[:40]} {fault}. Choose another, such as heat_flow.")
    given = {str(name): value for name, value in section.items() if value is not None}
    return {name: parse_vector(problem, value, f"{key}.{name}") for name, value in given.items()}
