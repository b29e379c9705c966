"""Adaptive cubature over a place: Gauss rules on boxes, which are halved along the axis that has the largest error.

A box's error along an axis is the size of the last two Legendre coefficients of the integrand, summed over its other
axes. That is more than the error of a Gauss rule, and near it only where the integrand is not smooth.

Many integrals are refined side by side, since each call of a network has a fixed cost. SciPy's `cubature` takes one
box at a time, halves it along every axis, and knows no curved outlines.
"""

from collections.abc import Callable, Iterator
from dataclasses import astuple, dataclass, replace
from functools import cache

import numpy as np
from numpy.polynomial import legendre

from pinnrun.arrays import Array
from pinnrun.geometry.charts import VITAL_BOXES, Atlas, Boxes, Seeds
from pinnrun.geometry.roots import lattice
from pinnrun.geometry.sweep import ranks

# Takes positions, normals and the integral that each is for. Gives values [rows, count].
Integrand = Callable[[Array, Array, Array], Array]

# No node sees a layer between itself and a face. So each face has a probe, this share of the chart away from it.
_PROBE = 1e-8
# A box is not halved once its nodes are within this share of their coordinates of each other: rounding would show.
_FINEST = 2.0**-46
# Leaves a millionth of the integral of x^-0.9.
_MOST_ROUNDS = 200
# A box that keeps this much of the integral of |f| at each halving holds a singularity that cannot be integrated.
_DIVERGENT = 0.97
# That share is averaged over about so many halvings.
_MEMORY = 8
# With a larger error than this share of its own integral of |f|, a box is not resolved.
_UNRESOLVED = 1e-3
# Falling coefficients may hide a small part that is not smooth, so they lower an error by at most this factor.
_MOST_CREDIT = 0.01
# Each round halves the boxes that have at least this share of the largest error.
_MARKED = 0.03
# Bounds the memory.
_NODES_AT_ONCE = 1_000_000


@dataclass(frozen=True)
class Effort:
    """Gauss nodes along each axis of a box, an even number, and about the most nodes for one integral.

    The first rows of the integrand have `tolerances`, as shares of their integrals of |f|. The others go along.
    """

    order: int
    tolerances: tuple[float, ...]
    most_nodes: int


@dataclass(frozen=True, eq=False)
class Integrals:
    """[rows, integrals]: the integrals, their errors, and those of |f|.

    One that is `divergent` is given as it stood when its nodes saw the least error. That is near its true value if
    only a small error of the integrand diverges, as with u/x for a u that nearly vanishes at 0.
    """

    values: Array
    errors: Array
    masses: Array
    divergent: Array

    def where(self, chosen: Array, other: "Integrals") -> "Integrals":
        return Integrals(*(np.where(chosen, a, b) for a, b in zip(astuple(self), astuple(other), strict=True)))


@dataclass(frozen=True, eq=False)
class _Leaves(Boxes):
    """`sums`, `masses` and `tails` are [boxes, rows], `errors` [boxes, rows, axes], and `divisible` [boxes, axes].

    `tails` are the errors without the probes'. `decay` is the logarithm of the share of its mass that a box has kept
    at its last halvings.
    """

    sums: Array
    masses: Array
    tails: Array
    errors: Array
    divisible: Array
    nodes: Array
    decay: Array

    @property
    def kept_share(self) -> Array:
        """[boxes, rows]. Round a singularity, the error is the sum of a geometric series of this ratio."""
        return np.exp(self.decay)[:, None] * (self.errors.sum(axis=2) > _UNRESOLVED * self.masses)

    @property
    def whole_errors(self) -> Array:
        """The coefficients already overstate the series' first term by more than five times."""
        return self.errors * np.maximum(1, 0.2 / (1 - np.minimum(self.kept_share, _DIVERGENT)))[:, :, None]

    def integrals(self, errors: Array, count: int) -> Integrals:
        values, errors, masses = (self.total(each, count).T for each in (self.sums, errors, self.masses))
        return Integrals(values, errors, masses, np.zeros(count, dtype=bool))

    def divergent(self, tolerance: float, count: int) -> Array:
        """Which integrals have a singularity that halving does not shrink, or that keeps a fifth of their mass."""
        errors, masses = self.whole_errors[:, 0], self.total(self.masses, count)[self.owner, 0]
        lasting = (self.kept_share[:, 0] > _DIVERGENT) & (errors.sum(axis=1) > tolerance * masses)
        return np.bincount(self.owner, lasting | ((errors * ~self.divisible).sum(axis=1) > masses / 5), count) > 0

    def total(self, values: Array, count: int) -> Array:
        """[integrals, rows], of values [boxes, rows]."""
        return np.column_stack([np.bincount(self.owner, column, count) for column in values.T])


@np.errstate(all="ignore")
def integrate(atlas: Atlas, integrand: Integrand, effort: Effort, seeds: Seeds) -> Integrals:
    """An integral for each row of `seeds.present`."""
    nodes = effort.most_nodes + seeds.vital.any() * VITAL_BOXES * effort.order**atlas.dimension
    step, parts = max(1, _NODES_AT_ONCE // nodes), []
    for start in range(0, len(seeds.present), step):

        def shifted(positions: Array, normals: Array, owners: Array, start: int = start) -> Array:
            return integrand(positions, normals, owners + start)

        batch = replace(seeds, present=seeds.present[start : start + step])
        count, calmest = len(batch.present), None
        for leaves in _rounds(atlas, shifted, effort, batch):
            found = leaves.integrals(leaves.tails, count)
            calmest = found if calmest is None else found.where(found.errors[0] < calmest.errors[0], calmest)
        assert calmest is not None
        last = leaves.integrals(leaves.whole_errors.sum(axis=2), count)
        divergent = leaves.divergent(effort.tolerances[0], count)
        parts.append(astuple(replace(calmest.where(divergent, last), divergent=divergent)))
    return Integrals(*(np.concatenate(each, axis=-1) for each in zip(*parts, strict=True)))


@np.errstate(all="ignore")
def adapted_rule(atlas: Atlas, integrand: Integrand, effort: Effort, seeds: Seeds) -> tuple[Array, Array, Array]:
    """The positions, weights and normals with which `integrate` would end, for one integral."""
    *_, leaves = _rounds(atlas, integrand, effort, seeds)
    nodes, weights = _gauss(effort.order)
    found = atlas.images(leaves.panel, leaves.points(lattice([nodes] * atlas.dimension)))
    weights = np.outer((leaves.high - leaves.low).prod(axis=1), lattice([weights] * atlas.dimension).prod(axis=1))
    return found.positions, weights.ravel()[found.source] * found.density, found.normals


def _rounds(atlas: Atlas, integrand: Integrand, effort: Effort, seeds: Seeds) -> Iterator[_Leaves]:
    count, most = len(seeds.present), effort.most_nodes
    boxes = atlas.seeded(seeds, max(most // effort.order**atlas.dimension, 4 * len(atlas.first)))
    leaves = _measured(atlas, integrand, effort.order, boxes)
    # However many boxes it took to start, some are halved.
    spent = np.minimum(np.bincount(leaves.owner, leaves.nodes, count), most / 2)
    for _ in range(_MOST_ROUNDS):
        yield leaves
        chosen, axes = _marked(leaves, effort, most - spent)
        if not len(chosen):
            break
        halves = _measured(atlas, integrand, effort.order, leaves.take(chosen).halved(axes))
        spent += np.bincount(halves.owner, halves.nodes, count)
        shares = np.nan_to_num(halves.masses[:, 0] / np.tile(leaves.masses[chosen, 0], 2), nan=0.5).clip(1 / 8, 2)
        before = np.tile(leaves.decay[chosen], 2)
        halves = replace(halves, decay=before + (np.log(shares) - before) / _MEMORY)
        # A node can fall on a singular point. Its box then stays as it was.
        finite = np.isfinite(halves.sums[:, : len(effort.tolerances)]).all(axis=1).reshape(2, -1).all(axis=0)
        leaves.divisible[chosen[~finite]] = False
        staying = np.delete(np.arange(len(leaves)), chosen[finite])
        leaves = _Leaves.joined([leaves.take(staying), halves.take(np.tile(finite, 2))])


def _marked(leaves: _Leaves, effort: Effort, room: Array) -> tuple[Array, Array]:
    """The boxes to halve, and their axes. `room` has the nodes that are left to each integral."""
    count, rows, owner = len(room), len(effort.tolerances), leaves.owner
    allowed = leaves.total(leaves.masses[:, :rows], count) * effort.tolerances
    excess = np.nan_to_num(leaves.whole_errors[:, :rows] / allowed[owner, :, None]).max(axis=1)
    scores = excess * leaves.divisible
    # Nothing is gained far below the errors of the boxes that cannot be halved.
    goal = np.maximum(1, 0.3 * np.bincount(owner, (excess - scores).sum(axis=1), count))
    wanting, worst, largest = np.bincount(owner, scores.sum(axis=1), count) > goal, scores.max(axis=1), np.zeros(count)
    np.maximum.at(largest, owner, worst)
    chosen = np.flatnonzero((wanting & (room > 0))[owner] & (worst >= _MARKED * largest[owner]))
    chosen = chosen[np.lexsort((-worst[chosen], owner[chosen]))]
    chosen = chosen[2 * ranks(owner[chosen]) * leaves.nodes[chosen] < room[owner[chosen]]]
    return chosen, scores[chosen].argmax(axis=1)


def _measured(atlas: Atlas, integrand: Integrand, order: int, boxes: Boxes) -> _Leaves:
    dimension, (nodes, weights), widths = atlas.dimension, _gauss(order), boxes.high - boxes.low
    size, volumes = order**dimension, widths.prod(axis=1)
    # The probes continue one line of nodes along each axis.
    lines = [np.arange(size).reshape([order] * dimension) for _ in range(dimension)]
    lines = [np.moveaxis(each, axis, -1)[(order // 2,) * (dimension - 1)] for axis, each in enumerate(lines)]
    insets = np.minimum(np.where(atlas.clustered[boxes.panel], _PROBE**0.5, _PROBE) / widths, nodes[0])
    unit = np.tile(
        lattice([nodes] * dimension)[[*range(size), *[lines[0][order // 2]] * 2 * dimension]], (len(boxes), 1, 1)
    )
    for axis in range(dimension):
        unit[:, size + 2 * axis, axis], unit[:, size + 2 * axis + 1, axis] = insets[:, axis], 1 - insets[:, axis]
    found, count = atlas.images(boxes.panel, boxes.points(unit)), unit.shape[1]
    used = np.flatnonzero(found.density)
    source = found.source[used]
    given = integrand(found.positions[used], found.normals[used], boxes.owner[source // count]) * found.density[used]
    values, sizes = (
        np.stack([np.bincount(source, row, len(boxes) * count) for row in each]).reshape(-1, len(boxes), count)
        for each in (given, np.abs(given))
    )
    positions = np.full((len(boxes) * count, found.positions.shape[1]), np.nan)
    positions[found.source] = found.positions
    positions = positions.reshape(len(boxes), count, -1)
    products = lattice([weights] * dimension).prod(axis=1)
    weighted = (values[..., :size] * products).reshape(*values.shape[:2], *[order] * dimension)
    tails, hidden, divisible = [], [], []
    for axis, line in enumerate(lines):
        across = weighted.sum(axis=tuple(2 + each for each in range(dimension) if each != axis)) / weights
        tails.append(_tail(across) * volumes)
        hidden.append(_hidden(values[..., line], values[..., size + 2 * axis :][..., :2], insets[:, axis]) * volumes)
        outer, inner = positions[:, line[[0, -1]]], positions[:, line[[1, -2]]]
        crowding = np.abs(outer - inner) <= _FINEST * (np.abs(outer) + np.abs(atlas.frame.low))
        coarse = widths[:, axis] * nodes[0] > np.maximum(_FINEST * boxes.high[:, axis] / 4, atlas.thinnest)
        divisible.append(coarse & ~crowding.all(axis=2).any(axis=1))
    return _Leaves(
        *(boxes.owner, boxes.panel, boxes.low, boxes.high),
        sums=(values[..., :size] @ products * volumes).T,
        masses=(sizes[..., :size] @ products * volumes).T,
        tails=np.sum(tails, axis=0).T,
        errors=np.add(tails, hidden).T,
        divisible=np.column_stack(divisible),
        nodes=np.maximum(np.bincount(source // count, minlength=len(boxes)), count),
        decay=np.full(len(boxes), np.log(0.5)),
    )


def _tail(line: Array) -> Array:
    """The last pair of Legendre coefficients of values [rows, boxes, order], and less where the pairs fall fast."""
    order = line.shape[2]
    pairs = np.abs(line @ _transform(order)[-6:].T).reshape(*line.shape[:2], 3, 2).sum(axis=3)
    ratio = np.nan_to_num(pairs[..., 1:] / pairs[..., :-1]).max(axis=2)
    return pairs[..., -1] * np.clip((2 * ratio) ** 3, _MOST_CREDIT, 1)


def _hidden(line: Array, probes: Array, insets: Array) -> Array:
    """What may lie between a line's nodes [rows, boxes, order] and its faces: the probes' surprise times that gap."""
    order = line.shape[2]
    polynomials = legendre.legvander(2 * np.column_stack([insets, 1 - insets]) - 1, order - 1)
    surprise = np.abs(probes - np.einsum("rbk,bek->rbe", line @ _transform(order).T, polynomials))
    return np.nan_to_num(surprise, posinf=0.0).sum(axis=2) * (_gauss(order)[0][0] - insets)


@cache
def _gauss(order: int) -> tuple[Array, Array]:
    nodes, weights = legendre.leggauss(order)
    return (nodes + 1) / 2, weights / 2


@cache
def _transform(order: int) -> Array:
    """From values at the nodes to Legendre coefficients."""
    nodes, weights = _gauss(order)
    return (2 * np.arange(order) + 1)[:, None] * legendre.legvander(2 * nodes - 1, order - 1).T * weights
