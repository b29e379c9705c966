"""The functions in which a solution's error is sought.

They are the tangents of its networks, those of copies with slightly other weights, and bumps where it is wrong
or where the problem has small features.
"""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from pinnrun.arrays import Array
from pinnrun.geometry.boxes import inside, widths
from pinnrun.loss.scales import box
from pinnrun.problem.model import Problem
from pinnrun.representation.approximation import Approximation
from pinnrun.representation.inputs import Inputs
from pinnrun.representation.model import Subnetwork
from pinnrun.representation.streams import Streams
from pinnrun.representation.weights import random_layers, with_subnetworks
from pinnrun.residuals.engine import Engine
from pinnrun.sampling.zones import GROWTH, Zones, zones_of

# Time and memory are bounded by this, whatever the size of the network.
MOST_COLUMNS = 5200
# A network with more weights than this gives only some of its tangents.
_MOST_TANGENTS = 1700
# How far a copy's weights lie from the network's. Its tangents still follow the solution's fronts, and are new.
_NOISE = 0.03
# The bumps of a small feature.
_OWN_BUMPS = 80
# A bump's exponent is a difference of terms that are the inverse square of its width, so a narrower one is rounding.
_NARROWEST = 1e-6


def bump_count(problem: Problem) -> int:
    return max(40, (200 if len(problem.coordinates) > 1 else 80) // len(problem.components))


def columns_after(problem: Problem, approximation: Approximation) -> int:
    """About how many columns `with_basis` will give."""
    known = approximation.model.columns - (0 if approximation.corrected else _network_size(approximation))
    tangents = _network_size(approximation) * sum(share for _, share in _copies(approximation))
    bumps = bump_count(problem) + _own_bump_count(problem, zones_of(problem, approximation.constants))
    return known + round(tangents) + bumps * len(problem.components)


def with_basis(
    engine: Engine, approximation: Approximation, span: tuple[float, float], centres: Array, random: np.random.Generator
) -> Approximation:
    """The same function, whose Jacobian has as columns the corrections that it had, and more of them."""
    problem, core = engine.problem, approximation.core
    added = []
    for subnetwork, matrices in zip(core.model.subnetworks, core.model.unpack(core.vector).layers, strict=True):
        for noise, share in () if subnetwork.head else _copies(approximation):
            copy, layers = _continuous(engine, subnetwork, matrices, random)
            layers = [matrix + noise * random.normal(size=matrix.shape) for matrix in layers]
            copy = _thinned(copy, 1.0 if subnetwork.stage_outputs else share)
            added.append((replace(copy, correction=True, tangent=True), [*layers, *map(np.zeros_like, layers)]))
    middle, halves = (tuple(each.tolist()) for each in box(problem, *span))
    inputs = Inputs(tuple(range(len(middle))), middle, halves, (0,) * len(middle))
    for region, rows in _by_region(problem, centres):
        located = _located(engine, inputs, centres[rows])
        added.append(_bumps(problem, inputs, located, _spacings(located, len(middle), random), region))
    if (zones := zones_of(problem, approximation.constants)) is not None:
        centres, sizes = _in_zones(problem, zones, span, random)
        # A periodic coordinate enters as a sine and a cosine, which turn by pi over half its range.
        periodic = np.array([each in problem.periodic for each in problem.coordinates])
        sizes = np.repeat(sizes / halves * np.where(periodic, np.pi, 1.0), 1 + periodic, axis=1)
        for region, rows in _by_region(problem, centres):
            added.append(_bumps(problem, inputs, _located(engine, inputs, centres[rows]), sizes[rows], region))
    subnetworks = [
        each if each.correction or each.head else replace(each, active=(0,) * len(each.shapes))
        for each in approximation.model.subnetworks
    ]
    return Approximation(
        *with_subnetworks(replace(approximation.model, subnetworks=tuple(subnetworks)), approximation.vector, added)
    )


def moved(approximation: Approximation, step: Tensor) -> Approximation:
    """The approximation after a step in its Jacobian's columns. Patches have none, so theirs is in all its weights."""
    if approximation.cells is not None:
        return Approximation(approximation.model, approximation.vector + step)
    model, vector = approximation.model, approximation.vector.clone()
    start = len(model.constants)
    vector[:start] += step[:start]
    for subnetwork, matrices in zip(model.subnetworks, model.unpack(vector).layers, strict=True):
        for count, matrix in zip(subnetwork.trained, matrices[-len(subnetwork.shapes) :], strict=True):
            end = start + count * matrix.shape[1]
            matrix[:count] += step[start:end].view(count, matrix.shape[1])
            start = end
    return Approximation(model, vector)


def _network_size(approximation: Approximation) -> int:
    """The weights of the fields' trained networks."""
    return sum(sum(each.counts) for each in approximation.core.model.subnetworks if not each.head)


def _copies(approximation: Approximation) -> list[tuple[float, float]]:
    """The noise of each copy to add, and the share of its tangents to use."""
    size = _network_size(approximation)
    if approximation.corrected:
        return [(_NOISE, min(1.0, max(500, 0.4 * (approximation.model.columns - 500)) / size))]
    return [(0.0, min(1.0, _MOST_TANGENTS / size))] + [(_NOISE, min(1.0, 500 / size))] * (size < _MOST_TANGENTS)


def _thinned(subnetwork: Subnetwork, share: float) -> Subnetwork:
    """Only the first few neurons of each layer keep their columns."""
    if share >= 1:
        return subnetwork
    if subnetwork.module is not None:
        return replace(subnetwork, active=tuple(max(1, round(share * rows)) for rows, _ in subnetwork.shapes))
    budget = share * sum(subnetwork.counts) / max(1, len(subnetwork.shapes) - 1.7)
    hidden = [min(rows, max(1, round(budget / columns))) for rows, columns in subnetwork.shapes[:-1]]
    return replace(subnetwork, active=(*hidden, subnetwork.sizes[-1]))


def _continuous(
    engine: Engine, subnetwork: Subnetwork, matrices: list[Tensor], random: np.random.Generator
) -> tuple[Subnetwork, list[Array]]:
    """A network of space and time: the subnetwork's own where it is one, and else a random one."""
    if not subnetwork.stage_outputs:
        return replace(subnetwork, nodes=()), [matrix.cpu().numpy() for matrix in matrices]
    problem = engine.problem
    middle, halves = (tuple(each.tolist()) for each in box(problem, subnetwork.nodes[0], subnetwork.nodes[-1]))
    inputs = Inputs(tuple(range(len(middle))), middle, halves, subnetwork.inputs.waves)
    copy = Subnetwork(
        0, inputs, (len(inputs.expressions(problem)), 32, 32, len(problem.components)), region=subnetwork.region
    )
    return copy, random_layers(copy, "spread", random)


def _by_region(problem: Problem, points: Array) -> list[tuple[int | None, Array]]:
    regions = problem.space.region_of(points[:, problem.space_axes])
    return [(int(each) if problem.space.regions else None, regions == each) for each in np.unique(regions)]


def _located(engine: Engine, inputs: Inputs, points: Array) -> Array:
    """The values [count, inputs] that the points give a network."""
    values = engine.features(inputs, Streams.covering([], len(inputs.axes)), points)
    return values[:-1, 0].T.to(torch.float64).cpu().numpy()


def _spacings(located: Array, dimension: int, random: np.random.Generator) -> Array:
    """Widths of a few neighbours."""
    neighbour = min(len(located), 2 * dimension + 2)
    distances = np.sort(np.linalg.norm(located[:, None] - located, axis=2))
    spacing = distances[:, [neighbour - 1]] if len(located) > 1 else np.ones((1, 1))
    return np.maximum(spacing, 1e-4) * 1.5 * np.exp(random.normal(0, 0.4, located.shape))


def _own_bump_count(problem: Problem, zones: Zones | None) -> int:
    return 0 if zones is None else min(len(zones.features) * _OWN_BUMPS, 2 * bump_count(problem))


def _in_zones(
    problem: Problem, zones: Zones, span: tuple[float, float], random: np.random.Generator
) -> tuple[Array, Array]:
    """The centres and widths of bumps as large as the small features, and as each of the zones around them."""
    count, boxes = _own_bump_count(problem, zones), zones.boxes.copy()
    if problem.time_axis is not None:
        boxes[:, :, problem.time_axis] = boxes[:, :, problem.time_axis].clip(*span)
    shares = zones.shares * widths(boxes).all(axis=1)
    passed = np.floor(np.cumsum(shares) * count / len(zones.features) + random.random())
    chosen = np.repeat(np.arange(len(boxes)), np.diff(passed, prepend=0).astype(int))
    # The first two in a box are at its centre, and so make a ladder of widths with those of the next zone.
    rank = (np.arange(len(chosen)) - np.searchsorted(chosen, chosen))[:, None]
    shape = len(chosen), boxes.shape[2]
    offsets = np.where(rank < 2, 0.5, random.random(shape))
    sizes = np.where(rank < 2, 0.3 / GROWTH ** (rank / 2), 0.2 * np.exp(random.normal(0, 0.4, shape)))
    return inside(boxes[chosen], offsets), sizes * widths(boxes[chosen])


def _bumps(
    problem: Problem, inputs: Inputs, located: Array, sizes: Array, region: int | None
) -> tuple[Subnetwork, list[Array]]:
    """Gaussians, as one layer of exp on the inputs and their squares. Centres and sizes are in those inputs."""
    outputs, sharp = len(problem.components), np.maximum(sizes, _NARROWEST) ** -2.0
    first = np.column_stack([2 * sharp * located, -sharp, -(sharp * located**2).sum(1)])
    layers = (2 * located.shape[1], len(located), outputs)
    subnetwork = Subnetwork(
        0, replace(inputs, squares=True), layers, "exp", region, active=(0, outputs), correction=True
    )
    return subnetwork, [first, np.zeros((outputs, len(located) + 1))]
