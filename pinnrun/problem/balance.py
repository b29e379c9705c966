"""Finds sources and fluxes that must cancel for a solution to exist, and do not."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import sympy as sp

from pinnrun.arrays import Array
from pinnrun.geometry.charts import Seeds
from pinnrun.geometry.cubature import Effort, integrate
from pinnrun.problem.adjoint import CANCELLED, Adjoint, adjoints
from pinnrun.problem.counting import listed
from pinnrun.problem.features import features_in
from pinnrun.problem.model import Problem
from pinnrun.problem.numeric import Evaluator, switches
from pinnrun.problem.probes import finite, probes
from pinnrun.problem.sides import Side, sides
from pinnrun.problem.symbols import DOMAIN
from pinnrun.problem.trial_states import at_rest, coefficients_of

# A smaller excess may come from a rounded constant, and is left to the verdict, which knows the tolerance.
ROUNDED = 1e-4
# Shares of the duration. They avoid the round times at which a periodic load is zero.
_TIMES = (0.013, 0.271, 0.618, 0.977)
# By the dimension of a place: Gauss nodes along each axis of a box, and the most nodes.
_ORDERS, _MOST_NODES = (0, 12, 8, 6), (0, 4000, 20_000, 40_000)
_TOLERANCE = 1e-6
# An excess is believed if it is this many times the error of its quadrature.
_SAFETY = 4


@dataclass(frozen=True)
class Imbalance:
    """`equation` is the name of the first that takes part."""

    equation: str
    text: str


@dataclass(frozen=True)
class _Part:
    """The domain or a side, with the residuals there at rest, and their `factors` [vectors, residuals, points]."""

    place: str
    site: Evaluator
    loads: Sequence[tuple[sp.Expr, int]]
    factors: Callable[[Evaluator], Array]


def imbalance(problem: Problem, allowed: float = ROUNDED) -> Imbalance | None:
    """One of more than `allowed`, as a share of what goes in or out.

    An ansatz or an enrichment may hold a source of its own, and with observations the problem is a fit.
    """
    if problem.observations or problem.ansatz or problem.enrichment or not problem.space.dimension:
        return None
    with np.errstate(all="ignore"):
        return next(filter(None, (_first_excess(each, allowed) for each in adjoints(problem))), None)


def _first_excess(adjoint: Adjoint, allowed: float) -> Imbalance | None:
    problem = adjoint.problem
    if not (vectors := list(adjoint.null_vectors())):
        return None
    boundary = list(sides(problem, 64))
    parts = [_of_domain(adjoint, vectors), *(_of_side(adjoint, vectors, side) for side in boundary)]
    parts = [part for part in parts if any(load != 0 for load, _ in part.loads)]
    for time in _times(problem, parts):
        sums = np.array([_integrated(problem, part, time) for part in parts]).reshape(len(parts), 3, len(vectors))
        for vector, (nets, errors, masses) in zip(vectors, sums.T, strict=True):
            net, mass = abs(nets.sum()), masses.sum()
            excessive = net > _SAFETY * errors.sum() + allowed * mass / 2
            if excessive and adjoint.confirms(vector) and not _hides_a_peak(adjoint, boundary):
                places = [part.place for part, each in zip(parts, masses, strict=True) if each > 1e-6 * mass]
                return _described(adjoint, vector, places, 2 * net / (mass + net), time)
    return None


def _of_domain(adjoint: Adjoint, vectors: Sequence[Array]) -> _Part:
    loads = [(at_rest(adjoint.problem, each), 0) for _, each in adjoint.equations]
    site = probes(adjoint.problem, DOMAIN, 64)
    return _Part(DOMAIN, site, loads, lambda at: np.array([adjoint.weights(each, at) for each in vectors]))


def _of_side(adjoint: Adjoint, vectors: Sequence[Array], side: Side) -> _Part:
    loads = [(at_rest(adjoint.problem, each), face) for each, face in adjoint.conditions(side)]
    return _Part(side.name, side.site, loads, lambda at: -adjoint.multipliers(np.array(vectors), side, at))


def _times(problem: Problem, parts: Sequence[_Part]) -> list[float]:
    if (axis := problem.time_axis) is None:
        return [0.0]
    varies = any(load.has(problem.time) for part in parts for load, _ in part.loads)
    return [problem.low[axis] + each * (problem.high - problem.low)[axis] for each in _TIMES[: None if varies else 1]]


def _integrated(problem: Problem, part: _Part, time: float) -> Array:
    """[3, vectors]: the integrals, their errors, and the integrals of their magnitudes."""
    space, place = problem.space, problem.space.condition_place(part.place)

    def integrand(positions: Array, normals: Array, _: Array | None = None) -> Array:
        """Each vector's sum, and then the sizes of its terms."""
        site = Evaluator(problem, problem.join(positions, time), normals)
        loads = [(site.side(face) if face and space.regions else site).values(load) for load, face in part.loads]
        terms = part.factors(site) * loads
        sums, sizes = terms.sum(axis=1), abs(terms).sum(axis=1)
        return np.vstack([sums * (abs(sums) > CANCELLED * sizes), sizes])

    def along(switch: sp.Expr, positions: Array) -> Array:
        return Evaluator(problem, problem.join(positions, time)).values(switch)

    every = sp.Tuple(*(load for load, _ in part.loads))
    breaks = [partial(along, each) for each in switches(every) if each.free_symbols <= set(problem.coordinates)]
    factors = part.factors(part.site)
    count, small = len(factors), _small_boxes(problem, part, time)
    atlas = space.atlas(part.place, breaks, cut=True)
    if atlas is None or (atlas.masked and not len(small)):
        rules = [place.quadrature(size, breaks) for size in (20_000, 4000)]
        fine, coarse = (integrand(positions, normals) for positions, _, normals in rules)
        values, masses = fine @ rules[0][1], abs(fine) @ rules[0][1]
        errors = abs(values - coarse @ rules[1][1]) + (np.inf if len(small) and place.dimension else 0)
    else:
        effort = Effort(_ORDERS[place.dimension], (_TOLERANCE,) * count, _MOST_NODES[place.dimension])
        each_one = np.ones(len(small), bool)
        found = integrate(atlas, integrand, effort, Seeds(small[:, 0], small[:, 1], each_one[None], vital=each_one))
        values, errors, masses = (
            found.values[:, 0],
            found.errors[:, 0] + np.where(found.divergent, np.inf, 0),
            found.masses[:, 0],
        )
    # A load such as sin(pi*x) is only rounding at x = 1, which its size elsewhere shows.
    inside = probes(problem, DOMAIN, 64).points
    around = part.site.moved(np.resize(inside, part.site.points.shape), part.site.normals)
    largest = max(finite(abs(around.values(load))).max(initial=0) for load, _ in part.loads)
    rounding = 1e-13 * largest * abs(factors).max(axis=(1, 2)) * place.measure
    return np.array(
        [values[:count], errors[:count] + (CANCELLED + place.accuracy) * values[count:] + rounding, masses[:count]]
    )


def _small_boxes(problem: Problem, part: _Part, time: float) -> Array:
    """[count, 2, space], round what even nodes could miss at this time."""
    loads = (load for load, _ in part.loads if not load.is_number)
    found = [each.boxes for load in loads for each in features_in(problem, load, part.place) if each.small]
    boxes = np.concatenate([np.empty((0, 2, len(problem.coordinates))), *found])
    if (axis := problem.time_axis) is not None:
        boxes = boxes[(boxes[:, 0, axis] <= time) & (time <= boxes[:, 1, axis])]
    return boxes[:, :, problem.space_axes]


def _hides_a_peak(adjoint: Adjoint, boundary: Sequence[Side]) -> bool:
    """Whether a coefficient has a narrow peak, such as a small sink, that the adjoint's points may have missed."""
    stated = [(DOMAIN, each) for _, each in adjoint.equations]
    stated += [(side.name, each) for side in boundary for each, _ in adjoint.conditions(side)]
    problem = adjoint.problem
    varying = {
        (place, each)
        for place, residual in stated
        for each in coefficients_of(problem, residual)
        if each.free_symbols & set(problem.coordinates)
    }
    return any(feature.small for place, each in varying for feature in features_in(problem, each, place))


def _described(adjoint: Adjoint, vector: Array, places: Sequence[str], share: float, time: float) -> Imbalance:
    problem = adjoint.problem
    weights = adjoint.weights(vector, probes(problem, DOMAIN, 64))
    names = list(dict.fromkeys(name for (name, _), each in zip(adjoint.equations, weights, strict=True) if each.any()))
    turns = np.count_nonzero(weights.any(axis=1)) > 1 and np.ptp(weights, axis=1).any()
    on = [each for each in places if each != DOMAIN]
    parts = [f"the sources of {listed(names)}"] * (DOMAIN in places) + [f"the fluxes through {listed(on)}"] * bool(on)
    when = "" if problem.time is None else f" at t = {time:.4g}"
    excess = "a net moment" if turns else "a net source, inflow or force"
    percent = float(f"{100 * share:.2g}")
    return Imbalance(
        names[0],
        f"{' and '.join(parts)} are out of balance by {percent:g}%{when}. Nothing here can take up {excess}, so there "
        "is no solution, whatever is pinned or `up_to` a constant.\n"
        "Make them cancel, or let a part of the boundary take the rest: give it a value, a support or an outlet.",
    )
