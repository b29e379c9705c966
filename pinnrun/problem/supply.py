"""The conditions that a problem gives at each point of its boundary, counted generously."""

import numpy as np
import sympy as sp

from pinnrun.arrays import Array
from pinnrun.problem.model import Problem
from pinnrun.problem.sides import Side, built_in, faces_read, is_interior, joined_faces, lie_on, sides
from pinnrun.problem.subsystems import Subsystem
from pinnrun.problem.symbols import DOMAIN, FINAL, INITIAL, NOWHERE, At, Over

_POINTS = 128


class Supply:
    def __init__(self, problem: Problem) -> None:
        self.problem, joined = problem, joined_faces(problem)
        self.sides = [each for each in sides(problem, _POINTS) if not is_interior(each.site)]
        self._built_in = {each: _built_in(each, joined) for each in self.sides}
        # A constraint is one number at each time, which is a whole condition only at the end of a line.
        self._distant = [
            (term.place, each, _faces_served(problem, term.place, each))
            for term in problem.terms
            for each in term.residuals
            if term.place not in (DOMAIN, INITIAL, FINAL) and each.has(At, Over)
            if term.place != NOWHERE or (problem.space.dimension == 1 and problem.time in each.free_symbols)
        ]

    def given(self, side: Side, part: Subsystem) -> Array:
        """At each of the side's points, the most conditions that can serve the subsystem."""
        count = len(part.served_by(side.residuals)) + self._built_in[side]
        for place, residual, faces in self._distant:
            if place != side.name and part.served_by([residual]):
                count = count + (1 if faces is None else lie_on(self.problem, faces, side.site.points))
        return count

    def most_on_one_side(self, part: Subsystem) -> int:
        """Of those that hold at one point. On a line, all those of the two ends together."""
        on_line, counts = self.problem.space.dimension == 1, []
        for side in self.sides:
            own = [each for each in part.served_by(side.residuals) if on_line or not each.has(At)]
            ends = len(np.unique(side.site.points[:, self.problem.space_axes])) if on_line else 1
            counts.append(ends * (len(own) + int(np.nan_to_num(self._built_in[side], posinf=0).max())))
        return sum(counts) if on_line else max(counts)


def _faces_served(problem: Problem, place: str, residual: sp.Expr) -> set[str] | None:
    """None if it reads the inside of the domain, through which it may serve any side."""
    faces = [faces_read(problem, place, each) for each in residual.atoms(At)]
    return set().union(*faces) if all(faces) and not residual.has(Over) else None


def _built_in(side: Side, joined: set[str]) -> Array:
    """By the ansatz, or without limit by `inputs` that make a face a seam or a mirror."""
    problem, site = side.site.problem, side.site
    count = np.where(lie_on(problem, joined, site.points), np.inf, built_in(site, -problem.join(site.outward)))
    if problem.inputs:
        step = 1e-3 * problem.join(site.outward) * (problem.high - problem.low)
        before, after = (site.moved(site.points + each, None) for each in (-step, step))
        mirrored = [np.isclose(before.values(each), after.values(each), 1e-9, 0) for each in problem.inputs]
        count[np.all(mirrored, axis=0)] = np.inf
    return count
