"""Which problems patches can solve."""

from functools import lru_cache

from pinnrun.problem.model import Problem
from pinnrun.problem.numeric import switches
from pinnrun.problem.structure import is_calibrated
from pinnrun.problem.surplus import surplus
from pinnrun.problem.symbols import NOWHERE, Over

# A patch's polynomials and Gauss points grow as a power of the coordinates.
_MOST_COORDINATES = 3


@lru_cache(maxsize=8)
def why_patches_cannot_serve(problem: Problem) -> str | None:
    if len(problem.coordinates) > _MOST_COORDINATES:
        return f"it has more than {_MOST_COORDINATES} coordinates"
    if functions := [each.name for each in problem.unknowns if each.of]:
        hint = "" if problem.observations else ", which belongs under `fields` if an equation determines it"
        return f"its unknown {functions[0]} is a function{hint}"
    for term in problem.terms if problem.time is not None else ():
        if any(
            each.has(Over) or (term.place == NOWHERE and problem.time in each.free_symbols) for each in term.residuals
        ):
            return f"its term {term.name} has an integral or a constraint at each time"
    return _why_not_calibrated(problem) if is_calibrated(problem) else None


def _why_not_calibrated(problem: Problem) -> str | None:
    """Patches solve for the fields at given constants, so that must be a problem with just one solution."""
    if surplus(problem) < 0:
        return "its observations stand in for an equation or a condition"
    if surplus(problem) or not (problem.observations or all(each.std for each in problem.unknowns)):
        return "its conditions or constraints determine an unknown, beside its observations or priors"
    edges = [edge for term in problem.terms for each in term.residuals for edge in switches(each)]
    for unknown in problem.unknowns:
        if any(each.has(unknown.symbol) and each.has(*problem.coordinates) for each in edges):
            return f"its unknown {unknown.name} places a step or a kink"
    return None
