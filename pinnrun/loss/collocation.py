"""The parts of the loss in one window of time: which expressions vanish on which ground."""

from dataclasses import dataclass, replace

import numpy as np
import sympy as sp

from pinnrun.geometry.boxes import widths
from pinnrun.loss.windows import SLACK, time_range
from pinnrun.problem.features import features_of_regions
from pinnrun.problem.model import Observation, Problem
from pinnrun.problem.structure import time_orders
from pinnrun.problem.symbols import DOMAIN, FINAL, INITIAL, INTERFACE, NOWHERE, Jump, Over
from pinnrun.sampling.ground import Ground
from pinnrun.sampling.sobol import even_points

# The points that measure the regions, and the hits that are too few for that.
_TRIES, _FEW_HITS = 16384, 32


@dataclass(frozen=True, eq=False)
class CollocationSet:
    """Expressions that share their points. `terms` names the loss term of each.

    A `handed_over` collocation_set must equal the window before, and one with an `observation` its values.
    """

    key: str
    place: str
    ground: Ground
    expressions: tuple[sp.Expr, ...]
    terms: tuple[str, ...]
    handed_over: bool = False
    observation: Observation | None = None

    @property
    def integrates(self) -> bool:
        """Whether its points each need an integral over space at their own time."""
        return self.ground.end > self.ground.start and any(expression.has(Over) for expression in self.expressions)


def interior(problem: Problem, start: float, end: float) -> Ground:
    return Ground(problem, problem.space.place(DOMAIN), start, end)


def by_region(ground: Ground) -> list[Ground]:
    """The domain's regions, each with its share of the domain."""
    problem = ground.problem
    if not problem.space.regions:
        return [ground]
    found, _ = even_points(ground, _TRIES, np.random.default_rng(0))
    labels = problem.space.region_of(found.points[:, problem.space_axes])
    counts = np.bincount(labels, minlength=len(problem.space.regions))
    grounds = [replace(ground, region=region, share=max(count, 1) / len(found)) for region, count in enumerate(counts)]
    return [each if count > _FEW_HITS else _confined(each) for each, count in zip(grounds, counts, strict=True)]


def _confined(ground: Ground) -> Ground:
    """A region that even points hardly hit is drawn, and measured, within the boxes that cover it."""
    problem, place = ground.problem, ground.place
    assert place is not None and ground.region is not None
    boxes = [each.boxes for each in features_of_regions(problem) if each.term == problem.space.regions[ground.region]]
    if not boxes:
        return ground
    ground = replace(ground, cover=(cover := place.preimages(np.concatenate(boxes)[:, :, problem.space_axes])[0]))
    unit = np.random.default_rng(0).random((_TRIES, ground.dimension))
    filled = max(len(ground.locate(unit)[0]), 1) / _TRIES
    return replace(ground, share=filled * float(widths(cover).prod(axis=1).sum()) / place.acceptance)


def collocation_sets(problem: Problem, start: float, end: float) -> list[CollocationSet]:
    domain, (first, last) = interior(problem, start, end), time_range(problem)
    equations = [(term.name, each) for term in problem.terms if term.place == DOMAIN for each in term.residuals]
    sets = []
    if equations:
        names, expressions = zip(*equations, strict=True)
        sets.append(CollocationSet(DOMAIN, DOMAIN, domain, expressions, names))
    for term in problem.terms:
        if term.place == DOMAIN or not term.residuals or (term.place == INITIAL and start > first):
            continue
        if term.place in (INITIAL, FINAL):
            ground = domain.at(first if term.place == INITIAL else last)
        elif term.place == NOWHERE:
            timed = any(problem.time in residual.free_symbols for residual in term.residuals)
            ground = Ground(problem, None, start, end if timed else start)
        else:
            ground = Ground(problem, problem.space.condition_place(term.place), start, end)
        sets.append(CollocationSet(term.name, term.place, ground, term.residuals, (term.name,) * len(term.residuals)))
    if start > first:
        state = handed_over(problem)
        sets.append(
            CollocationSet(INITIAL, INITIAL, domain.at(start), state, (INITIAL,) * len(state), handed_over=True)
        )
    for each in problem.observations:
        if (start, end) != (first, last):
            times, slack = each.points[:, problem.time_axis], SLACK * (last - first)
            within = (times >= start - slack) & (times <= end + slack)
            each = each.taken(within)
        if len(each.points):
            names = (each.name,) * len(each.expressions)
            sets.append(CollocationSet(each.name, NOWHERE, domain, each.expressions, names, observation=each))
    return sets


def handed_over(problem: Problem) -> tuple[sp.Expr, ...]:
    """The state that one window passes to the next: each field's derivatives in time, below the equation's order."""
    orders = time_orders(problem)
    return tuple(each.diff(problem.time, k) for each in problem.components for k in range(orders.get(each, 0)))


def sides(collocation_set: CollocationSet) -> tuple[int, ...]:
    """On an interface, a condition with no jump holds on both sides. Zero stands for the points as they are."""
    if collocation_set.place != INTERFACE:
        return (0,)
    return (-1,) if all(expression.has(Jump) for expression in collocation_set.expressions) else (-1, 1)
