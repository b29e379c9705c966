"""The quadrature rules of one problem. Those in its loss stay fixed while the fields change."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import compress

import numpy as np
import sympy as sp

from pinnrun.arrays import Array
from pinnrun.geometry.charts import Atlas, Seeds
from pinnrun.geometry.cubature import Effort, adapted_rule, integrate
from pinnrun.geometry.places import Rule
from pinnrun.geometry.surfaces import Break
from pinnrun.problem import numeric
from pinnrun.problem.features import features_in
from pinnrun.problem.model import Problem
from pinnrun.problem.probes import sought
from pinnrun.problem.symbols import Nonlocal, Over
from pinnrun.representation.model import Model

Breaks = tuple[sp.Expr, ...]

# Nodes of an integral in training, by the dimension of its place.
_NODES = (1, 96, 900, 3000)
# The same for a rule that has to follow a weight: its nodes along each axis of a box, its error, and its most nodes.
_ORDERS, _TOLERANCE, _MOST_NODES = (0, 12, 8, 6), 1e-5, (0, 2000, 10_000, 30_000)
# Such a rule is made for this many times at once.
_TIMES = 5


class Rules:
    """Each splits where any of its `breaks` changes sign. `detail` multiplies the nodes of training."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self._fixed: dict[tuple[str, Breaks, float], Rule] = {}
        self._in_loss: dict[tuple[Over, Breaks, int], Rule] = {}
        self._atlases: dict[tuple[str, Breaks], Atlas | None] = {}

    def fixed(self, place: str, breaks: Breaks, detail: float) -> Rule:
        if (place, breaks, detail) not in self._fixed:
            where = self.problem.space.place(place)
            size = round(detail * _NODES[min(where.dimension, 3)])
            self._fixed[place, breaks, detail] = where.quadrature(size, self._levels(breaks))
        return self._fixed[place, breaks, detail]

    def atlas(self, place: str, breaks: Breaks) -> Atlas | None:
        if (place, breaks) not in self._atlases:
            self._atlases[place, breaks] = self.problem.space.atlas(place, self._levels(breaks))
        return self._atlases[place, breaks]

    def in_loss(self, node: Over, breaks: Breaks, detail: int) -> Rule:
        """The fixed rule or, if that fails on a known factor of the integrand, one that is adapted to those."""
        if (node, breaks, detail) not in self._in_loss:
            self._in_loss[node, breaks, detail] = self._adapted(node, breaks, detail)
        return self._in_loss[node, breaks, detail]

    def _adapted(self, node: Over, breaks: Breaks, detail: int) -> Rule:
        problem, rule = self.problem, self.fixed(node.place, breaks, detail)
        weights = list(dict.fromkeys(_weights(problem, node.inner)))
        if not weights or (atlas := self.atlas(node.place, breaks)) is None:
            return rule
        space, axis, dimension = problem.space, problem.time_axis, atlas.dimension
        times = [0.0] if axis is None else np.linspace(problem.low[axis], problem.high[axis], _TIMES)
        cases = [(each, time) for each in weights for time in (times if each.has(problem.time) else times[:1])]

        def integrand(positions: Array, normals: Array, _: Array | None = None) -> Array:
            # It stands for the fields. Without it, symmetry could make a poor rule look exact.
            tilt = np.exp(((positions - space.low) / (space.high - space.low)).mean(axis=1))
            return tilt * [numeric.evaluate(problem, w, problem.join(positions, t), normals) for w, t in cases]

        def effort(rows: int) -> Effort:
            # An estimate has other nodes than training, and a smaller error, so that it sees training's.
            order, tolerance = _ORDERS[dimension] + 2 * (detail > 1), _TOLERANCE / detail**3
            return Effort(order, (tolerance,) * rows, detail * _MOST_NODES[dimension])

        seeds = seeds_of(problem, node, (), np.array([time for _, time in cases]))

        def each_alone(positions: Array, normals: Array, owners: Array) -> Array:
            return np.take_along_axis(integrand(positions, normals), owners[None], axis=0)

        found = integrate(atlas, each_alone, effort(1), seeds)
        missed = np.abs(integrand(rule[0], rule[2]) @ rule[1] - found.values[0])
        # A factor such as 1/r diverges by itself, and nodes close to its pole would only magnify the fields' errors.
        failing = ~found.divergent & (missed > np.maximum(found.errors[0], effort(1).tolerances[0] * found.masses[0]))
        cases = list(compress(cases, failing))
        seeds = replace(seeds, present=seeds.present.max(axis=0)[None])
        return adapted_rule(atlas, integrand, effort(len(cases)), seeds) if cases else rule

    def _levels(self, breaks: Breaks) -> list[Break]:
        return [partial(self._level, each) for each in breaks]

    def _level(self, expression: sp.Expr, positions: Array) -> Array:
        return numeric.evaluate(self.problem, expression, self.problem.join(positions))


def seeds_of(problem: Problem, node: Over, models: Sequence[Model], times: Array) -> Seeds:
    """For an integral at each time: the integrand's small features, which are vital, and the models' patches."""
    features = [each.boxes for each in features_in(problem, node.inner, node.place) if each.small]
    cells = {each.cells: None for model in models for each in model.subnetworks if each.cells is not None}
    patches = [np.stack([each.low, each.high], axis=1) for each in cells]
    low, high = np.concatenate([np.empty((0, 2, len(problem.coordinates))), *features, *patches]).swapaxes(0, 1)
    present = (problem.times(low) <= times[:, None]) & (times[:, None] <= problem.times(high))
    vital = np.arange(len(low)) < sum(map(len, features))
    return Seeds(low[:, problem.space_axes], high[:, problem.space_axes], present, vital)


def _weights(problem: Problem, node: sp.Basic) -> Iterator[sp.Expr]:
    """The largest parts that no field or unknown enters, but for polynomials, which Gauss rules are made for."""
    if isinstance(node, sp.Expr) and not sought(problem, node):
        yield from [] if node.is_polynomial(*problem.space.symbols) else [node]
    elif not isinstance(node, Nonlocal) and sought(problem, node) != [node]:
        for argument in node.args:
            yield from _weights(problem, argument)
