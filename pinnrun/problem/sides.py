"""The parts of the boundary, and what holds on each: its own conditions, and those that are built in or reach it."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import sympy as sp

from pinnrun.arrays import Array
from pinnrun.problem.model import Problem
from pinnrun.problem.numeric import Evaluator
from pinnrun.problem.probes import probes, probes_on, seam
from pinnrun.problem.symbols import DOMAIN, FINAL, INITIAL, NET, At

# As a share of the domain's size: how near a face a point is on it, and how far from one an ansatz is looked at.
_NEAR = 1e-6


@dataclass(frozen=True, eq=False)
class Side:
    """A key of `conditions`, or else `rest`: all that no key names."""

    name: str
    residuals: tuple[sp.Expr, ...]
    site: Evaluator

    def name_at(self, point: Array) -> str:
        """What the user calls the boundary at one of its points."""
        problem = self.site.problem
        if self.name in problem.space.condition_keys:
            return self.name
        bare = problem.space.bare()
        faces = [name for name in bare if lie_on(problem, {name}, point[None])[0]]
        shapes = [name for name in bare if not name.endswith(("min", "max"))]
        return (faces or shapes * (len(shapes) == 1) or [self.name])[0]


def sides(problem: Problem, count: int) -> Iterator[Side]:
    """With interfaces, and about `count` points on each."""
    space, stated = problem.space, {term.place: term.residuals for term in problem.terms}
    for name in space.condition_keys:
        yield Side(name, stated.get(name, ()), probes(problem, name, count))
    if space.bare():
        yield Side("rest", (), probes_on(problem, space.place("rest"), count))


def lie_on(problem: Problem, faces: set[str], points: Array) -> Array:
    """Which points lie on one of these faces of the box."""
    found = np.zeros(len(points), bool)
    for axis in problem.space_axes:
        for suffix, end in (("min", problem.low[axis]), ("max", problem.high[axis])):
            if problem.coordinates[axis].name + suffix in faces:
                found |= abs(points[:, axis] - end) <= _NEAR * (problem.high - problem.low)[axis]
    return found


def joined_faces(problem: Problem) -> set[str]:
    """Those that periodic `inputs` join."""
    inside = probes(problem, DOMAIN, 32)
    joined = [each for each in problem.space.symbols if all(seam(inside, one, each) < 1e-6 for one in problem.inputs)]
    return {f"{each}{end}" for each in joined for end in ("min", "max")} if problem.inputs else set()


def faces_read(problem: Problem, place: str, point: At) -> set[str]:
    """The faces on which a point value lies, in a term of this place."""
    site = probes(problem, place, 32)
    read = np.column_stack([site.values(each) for each in point.position])
    faces = (f"{each}{end}" for each in problem.space.symbols for end in ("min", "max"))
    return {face for face in faces if lie_on(problem, {face}, read).any()}


def is_interior(site: Evaluator) -> bool:
    """An interface, or a part of one, has the domain on both sides."""
    return bool(site.problem.space.regions) and all(
        site.problem.space.contains(site.side(sign).points[:, site.problem.space_axes], 0).all() for sign in (-1, 1)
    )


def built_in(site: Evaluator, inward: Array) -> Array:
    """How many conditions the ansatz builds in at each point: the order to which the part of `net` vanishes."""
    problem, count = site.problem, np.zeros(len(site.points), int)
    step = _NEAR * inward / np.linalg.norm(inward / (problem.high - problem.low), axis=-1, keepdims=True)
    guesses = {unknown.symbol: sp.Float(unknown.guess or 1) for unknown in problem.unknowns}
    for field in problem.fields:
        if field.name in problem.ansatz:
            weight = problem.ansatz[field.name].diff(NET).xreplace({NET: sp.S.Half, **guesses})
            near, far = (abs(site.moved(site.points + k * step, None).values(weight)) for k in (1, 2))
            with np.errstate(all="ignore"):
                order = np.nan_to_num(np.log2(far / near), nan=1, posinf=1, neginf=0)
            count += len(field.components) * np.ceil(order - 0.1).clip(0).astype(int)
    return count


def built_in_at(problem: Problem, end: str) -> int:
    """The same for a whole end of time, INITIAL or FINAL."""
    inward = np.eye(len(problem.coordinates))[problem.time_axis] * (1 if end == INITIAL else -1)
    return int(built_in(probes(problem, end, 32), inward).min()) if problem.ansatz else 0


def time_direction(problem: Problem) -> int:
    """1 if the solution is settled from its start, -1 if from its end, and 0 if from both or neither."""
    ends = {term.place: term.residuals for term in problem.terms if term.place in (INITIAL, FINAL)}
    if problem.time in (None, *problem.periodic) or any(each.has(At) for end in ends.values() for each in end):
        return 0
    start, end = (each in ends or built_in_at(problem, each) > 0 for each in (INITIAL, FINAL))
    return start - end
