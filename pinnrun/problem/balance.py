"""Finds sources and fluxes that must cancel for a solution to exist, and do not."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import sympy as sp

from pinnrun.arrays import Array
from pinnrun.geometry.charts import Seeds
from pinnrun.geometry.cubature import Effort, integrate
from pinnrun.problem.adjoint import CANCELLED, Adjoint
from pinnrun.problem.counting import listed
from pinnrun.problem.divergence_form import forms
from pinnrun.problem.features import features_in
from pinnrun.problem.model import Problem
from pinnrun.problem.numeric import Evaluator, switches
from pinnrun.problem.probes import finite, probes
from pinnrun.problem.seams import with_seams
from pinnrun.problem.sides import Side
from pinnrun.problem.symbols import DOMAIN
from pinnrun.problem.trial_states import at_rest, coefficients_of

# A smaller excess may come from a rounded constant, and is left to the verdict, which knows the tolerance.
ROUNDED = 1e-4
# Shares of the duration. They avoid the round times at which a periodic load is zero.
_TIMES = (0.013, 0.271, 0.618, 0.977)
# Each costs an integral over space.
_NODES_IN_TIME, _MOST_EDGES = (20, 16, 13), 6
# By the dimension of a place: Gauss nodes along each axis of a box, and the most nodes.
_ORDERS, _MOST_NODES = (0, 12, 8, 6), (0, 4000, 20_000, 40_000)
_TOLERANCE = 1e-6
# Among many holes, and past three dimensions.
_FIXED_NODES = (20_000, 8000, 3000)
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
        problem = with_seams(problem)
        return next(filter(None, (_first_excess(Adjoint(problem, each), allowed) for each in forms(problem))), None)


def _first_excess(adjoint: Adjoint, allowed: float) -> Imbalance | None:
    problem = adjoint.problem
    if not (vectors := list(adjoint.null_vectors())):
        return None
    boundary = list(adjoint.sides())
    parts = [_of_domain(adjoint, vectors), *(_of_side(adjoint, vectors, side) for side in boundary)]
    parts = [part for part in parts if any(load != 0 for load, _ in part.loads)]

    def at(time: float) -> Array:
        return np.array([_integrated(problem, part, time) for part in parts]).reshape(len(parts), 3, len(vectors))

    for when, sums in (_over_period if adjoint.over_period else _at_times)(problem, parts, at):
        for vector, (nets, errors, masses) in zip(vectors, sums.T, strict=True):
            net, mass = abs(nets.sum()), masses.sum()
            excessive = net > _SAFETY * errors.sum() + allowed * mass / 2
            if excessive and adjoint.confirms(vector) and not _hides_a_peak(adjoint, boundary):
                places = [part.place for part, each in zip(parts, masses, strict=True) if each > 1e-6 * mass]
                return _described(adjoint, vector, places, 2 * net / (mass + net), when)
    return None


def _of_domain(adjoint: Adjoint, vectors: Sequence[Array]) -> _Part:
    loads = [(at_rest(adjoint.problem, each), 0) for _, each in adjoint.equations]
    site = probes(adjoint.problem, DOMAIN, 64)
    return _Part(DOMAIN, site, loads, lambda at: np.array([adjoint.weights(each, at) for each in vectors]))


def _of_side(adjoint: Adjoint, vectors: Sequence[Array], side: Side) -> _Part:
    loads = [(at_rest(adjoint.problem, each), face) for each, face in adjoint.conditions(side)]
    return _Part(side.name, side.site, loads, lambda at: -adjoint.multipliers(np.array(vectors), side, at))


def _at_times(problem: Problem, parts: Sequence[_Part], at: Callable[[float], Array]) -> Iterator[tuple[str, Array]]:
    if (axis := problem.time_axis) is None:
        yield "", at(0.0)
        return
    varies = any(load.has(problem.time) for part in parts for load, _ in part.loads)
    for share in _TIMES[: None if varies else 1]:
        time = problem.low[axis] + share * (problem.high - problem.low)[axis]
        yield f" at t = {time:.4g}", at(time)


def _over_period(problem: Problem, parts: Sequence[_Part], at: Callable[[float], Array]) -> Iterator[tuple[str, Array]]:
    """By Gauss rules, between the times at which a piece or a peak of a load starts or ends."""
    first, last = problem.low[problem.time_axis], problem.high[problem.time_axis]
    loads = [(part.place, load) for part in parts for load, _ in part.loads if load.has(problem.time)]
    found = [each for place, load in loads for each in features_in(problem, load, place)]
    edges = np.unique([first, last, *(end[problem.time_axis] for each in found for end in (each.low, each.high))])
    if len(edges) > _MOST_EDGES:
        return
    sums = []
    for nodes, weights in map(np.polynomial.legendre.leggauss, _NODES_IN_TIME):
        times = edges[:-1, None] + np.outer(np.diff(edges), (nodes + 1) / 2)
        sums.append(np.tensordot(np.outer(np.diff(edges), weights).ravel(), [at(each) for each in times.ravel()], 1))
    sums[0][:, 1] += _spread([each[:, 0] for each in sums])
    yield " over a period", sums[0]


def _spread(values: Sequence[Array]) -> Array:
    """The error of three fixed rules. The wide margin is for those that resolve nothing, and agree by chance."""
    return 10 * np.ptp(values, axis=0)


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
        rules = [place.quadrature(size, breaks) for size in _FIXED_NODES]
        weighted = [integrand(positions, normals) * weights for positions, weights, normals in rules]
        values, masses = weighted[0].sum(axis=1), abs(weighted[0]).sum(axis=1)
        errors = _spread([each.sum(axis=1) for each in weighted]) + (np.inf if len(small) and place.dimension else 0)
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


def _described(adjoint: Adjoint, vector: Array, places: Sequence[str], share: float, when: str) -> Imbalance:
    problem = adjoint.problem
    weights = adjoint.weights(vector, probes(problem, DOMAIN, 64))
    names = list(dict.fromkeys(name for (name, _), each in zip(adjoint.equations, weights, strict=True) if each.any()))
    turns = np.count_nonzero(weights.any(axis=1)) > 1 and np.ptp(weights, axis=1).any()
    on = [each for each in places if each != DOMAIN]
    parts = [f"the sources of {listed(names)}"] * (DOMAIN in places) + [f"the fluxes through {listed(on)}"] * bool(on)
    excess = "a net moment" if turns else "a net source, inflow or force"
    percent = float(f"{100 * share:.2g}")
    return Imbalance(
        names[0],
        f"{' and '.join(parts)} are out of balance by {percent:g}%{when}. Nothing here can take up {excess}, so there "
        "is no solution, whatever is pinned or `up_to` a constant.\n"
        "Make them cancel, or let a part of the boundary take the rest: give it a value, a support or an outlet.",
    )
