"""A formula at fixed points: its values for any weights, and their derivatives with respect to the weights."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pinnrun.arrays import Array
from pinnrun.cancellation import cancellation_point
from pinnrun.problem import numeric
from pinnrun.problem.symbols import INTERFACE, At, Jump, Nonlocal, Over
from pinnrun.representation import fields
from pinnrun.representation.model import Model, Weights
from pinnrun.representation.network import Tape
from pinnrun.representation.placed import Placed
from pinnrun.representation.placed_splines import PlacedSplines
from pinnrun.representation.program import Value
from pinnrun.representation.stages import place
from pinnrun.residuals.engine import Engine, Mode
from pinnrun.residuals.formula import Formula


@dataclass(frozen=True)
class Trace:
    """`values` is [expressions, points]. The rest is kept for the backward pass."""

    values: Tensor
    partials: list[Value]
    tapes: list[Tape]
    children: list["Trace"]
    laws: list[PlacedSplines | None]


@dataclass(frozen=True)
class _Part:
    """A subnetwork at the points. `factor` [outputs, 1, 1 or points] is its scale, and zero outside its region."""

    index: int
    head: int
    placed: Placed
    factor: Tensor


def prepared(engine: Engine, formula: Formula, points: Array, normals: Array, of_laws: bool = False) -> list[Any]:
    """The part of a formula, or of the arguments of its laws, that no weight changes."""
    problem = engine.problem
    parameters = [numeric.evaluate(problem, symbol, points) for symbol in problem.region_parameters]
    fixed = engine.features.columns(np.column_stack([points, normals, *parameters]))
    return (formula.arguments if of_laws else formula.program).prepare(fixed, engine.features.dtype)


class Site:
    def __init__(
        self, engine: Engine, model: Model, formula: Formula, points: Array, normals: Array | None, mode: Mode
    ) -> None:
        cancellation_point()
        problem = engine.problem
        self.model, self.formula, self.count = model, formula, len(points)
        normals = np.zeros((len(points), len(problem.space_axes))) if normals is None else normals
        points = engine.singular.for_formulas(points)
        fed = engine.singular.for_networks(points, model)
        regions = problem.space.region_of(points[:, problem.space_axes])
        self.prepared = prepared(engine, formula, points, normals)
        self.blank = engine.tensor(np.zeros(len(points)))
        names = fields.output_names(problem)
        self.parts = []
        for index, subnetwork in enumerate(model.subnetworks):
            inside = np.ones(1) if subnetwork.region is None else regions == subnetwork.region
            if subnetwork.span is not None:
                times = points[:, problem.time_axis]
                inside = inside * ((times >= subnetwork.span[0]) & (times < subnetwork.span[1]))
            if subnetwork.head in formula.streams and inside.any():
                scales = np.array([model.scales[name] for name in names[subnetwork.head]])
                factor = engine.tensor(scales[:, None, None] * (1 if inside.all() else inside))
                own = fed if subnetwork.cells is None and subnetwork.windows is None else points
                placed = place(subnetwork, formula.streams[subnetwork.head], own, engine.features, mode.on_nodes)
                self.parts.append(_Part(index, subnetwork.head, placed, factor))
        self.slots = [(jet.head, jet.output, formula.streams[jet.head].position(jet.stream)) for jet in formula.jets]
        self.offsets = [0.0 if stream else model.offsets[names[head][output]] for head, output, stream in self.slots]
        self.shapes = {head: (len(names[head]), len(streams), len(points)) for head, streams in formula.streams.items()}
        self.constants = [model.constants.index(name) for name in formula.constants]
        self.arguments = prepared(engine, formula, points, normals, of_laws=True) if formula.laws else []
        owners = {subnetwork.head: index for index, subnetwork in enumerate(model.subnetworks)}
        self.laws = [(use, owners.get(use.head), names[use.head][0]) for use in formula.laws]
        self.children = [_Child(engine, model, *child, points, normals, mode) for child in formula.children]

    def jets(self, weights: Weights, taped: bool = False) -> tuple[list[Tensor], list[Tape]]:
        """The value of each of the formula's jets."""
        cancellation_point()
        heads: dict[int, Tensor] = {}
        tapes = []
        for part in self.parts:
            jets, tape = part.placed.forward(weights.layers[part.index], taped)
            jets = jets * part.factor
            heads[part.head] = heads[part.head] + jets if part.head in heads else jets
            tapes.append(tape)
        heads |= {head: self.blank.expand(shape) for head, shape in self.shapes.items() if head not in heads}
        variables = [
            heads[head][output, stream] + offset if offset else heads[head][output, stream]
            for (head, output, stream), offset in zip(self.slots, self.offsets, strict=True)
        ]
        return variables, tapes

    def forward(self, weights: Weights, taped: bool = False) -> Trace:
        variables, tapes = self.jets(weights, taped)
        variables += [weights.constants[index] for index in self.constants]
        children = [child.site.forward(weights, taped) for child in self.children]
        variables += [child.gather(trace.values[0]) for child, trace in zip(self.children, children, strict=True)]
        laws, count = self._add_laws(weights, variables), self.formula.count
        results = self.formula.program.run(self.prepared, variables, None if taped else count)
        values = torch.stack([self.blank + value for value in results[:count]])
        return Trace(values, results[count:], tapes, children, laws)

    def _add_laws(self, weights: Weights, variables: list[Tensor]) -> list[PlacedSplines | None]:
        """Append their values to the variables. One with no splines in the model is its offset."""
        arguments = self.formula.arguments.run(self.arguments, variables) if self.laws else []
        found: list[PlacedSplines | None] = []
        for use, index, name in self.laws:
            placed, values = None, self.blank.expand(len(use.orders), -1)
            if index is not None and (splines := self.model.subnetworks[index].splines) is not None:
                placed = PlacedSplines(splines, [self.blank + arguments[each] for each in use.arguments], use.orders)
                values = placed.forward(weights.layers[index], False)[0][0] * self.model.scales[name]
            offset = self.model.offsets[name]
            variables += [row if any(order) else row + offset for row, order in zip(values, use.orders, strict=True)]
            found.append(placed)
        return found

    def backward(self, weights: Weights, trace: Trace, seeds: Mapping[int, Tensor], out: Tensor) -> None:
        """Add to `out` [columns, rows] the derivative of each row's sum of seed * expression, over its points."""
        cancellation_point()
        heads: dict[int, Tensor] = {}
        jets, constants = len(self.slots), len(self.constants)
        laws = [out.new_zeros(1, len(use.orders), self.count) for use, *_ in self.laws]
        for (row, variable), partial in zip(self.formula.partials, trace.partials, strict=True):
            if row not in seeds:
                continue
            cotangent = seeds[row] * partial
            if variable < jets:
                head, output, stream = self.slots[variable]
                if head not in heads:
                    heads[head] = out.new_zeros(self.shapes[head])
                heads[head][output, stream].add_(cotangent)
            elif variable < jets + constants:
                index = self.constants[variable - jets]
                out[index].addcmul_(weights.slopes[index], cotangent.view(out.shape[1], -1).sum(1))
            elif variable >= self.formula.first_law:
                use, order = self.formula.law_values[variable - self.formula.first_law]
                laws[use][0, order].add_(cotangent)
            else:
                child = variable - jets - constants
                self.children[child].backward(weights, trace.children[child], cotangent, out)
        edges = weights.column_edges
        for part, tape in zip(self.parts, trace.tapes, strict=True):
            columns = out[edges[part.index] : edges[part.index + 1]]
            if part.head in heads and len(columns):
                frames = None if weights.frames is None else weights.frames[part.index]
                part.placed.backward(weights.layers[part.index], tape, heads[part.head] * part.factor, columns, frames)
        for (_, owner, name), placed, seed in zip(self.laws, trace.laws, laws, strict=True):
            if placed is not None and owner is not None:
                frames = None if weights.frames is None else weights.frames[owner]
                columns = out[edges[owner] : edges[owner + 1]]
                placed.backward([], Tape([], []), seed * self.model.scales[name], columns, frames)


class _Child:
    """A value from other points: a weighted sum over a group of them. Points with the same group share it."""

    def __init__(
        self, engine: Engine, model: Model, node: Nonlocal, formula: Formula, points: Array, normals: Array, mode: Mode
    ) -> None:
        groups, group_normals, weights, owner = _groups(engine, node, formula, points, normals, mode)
        count = groups.shape[0] * groups.shape[1]
        flat_normals = np.broadcast_to(group_normals, (*groups.shape[:2], normals.shape[1]))
        flat_normals = flat_normals.reshape(count, normals.shape[1])
        self.site = Site(engine, model, formula, groups.reshape(count, -1), flat_normals, mode)
        self.weights, self.groups = engine.tensor(weights), len(groups)
        self.owner = None if owner is None else torch.as_tensor(owner, device=self.weights.device)

    def gather(self, values: Tensor) -> Tensor:
        sums = values.view(self.groups, -1) @ self.weights
        return sums if self.owner is None else sums[self.owner]

    def backward(self, weights: Weights, trace: Trace, cotangent: Tensor, out: Tensor) -> None:
        if self.owner is None:
            self.site.backward(weights, trace, {0: torch.outer(cotangent, self.weights).flatten()}, out)
            return
        if out.shape[1] == 1:
            sums = cotangent.new_zeros(self.groups).index_add_(0, self.owner, cotangent)
            self.site.backward(weights, trace, {0: torch.outer(sums, self.weights).flatten()}, out)
            return
        shared = out.new_zeros(len(out), self.groups)
        self.site.backward(weights, trace, {0: self.weights.repeat(self.groups)}, shared)
        shares = torch.nn.functional.one_hot(self.owner, self.groups) * cotangent[:, None]
        out += shared @ shares.view(out.shape[1], -1, self.groups).sum(1).T


def _groups(
    engine: Engine, node: Nonlocal, formula: Formula, points: Array, normals: Array, mode: Mode
) -> tuple[Array, Array, Array, Array | None]:
    """Points [groups, size, coordinates], their normals, weights [size], and each original point's group."""
    problem = engine.problem
    if isinstance(node, Jump):
        sides = np.stack([engine.beside(points, normals, side) for side in (-2, 2)], axis=1)
        return sides, normals[:, None], np.array([-1.0, 1.0]), None
    if isinstance(node, At):
        columns = [np.broadcast_to(numeric.evaluate(problem, each, points), len(points)) for each in node.position]
        moved = np.column_stack(columns)
        if len(points) > 1 and (moved == moved[0]).all():
            return moved[:1, None], normals[:1, None], np.ones(1), np.zeros(len(points), int)
        return moved[:, None], normals[:, None], np.ones(1), None
    assert isinstance(node, Over)
    positions, weights, directions = engine.rules.in_loss(node, formula.breaks, mode.detail)
    times = problem.times(points)
    distinct, owner = np.unique(times, return_inverse=True)
    shared = len(distinct) < len(times)
    groups = np.stack([problem.join(positions, time) for time in (distinct if shared else times)])
    if node.place == INTERFACE:
        groups = np.stack([engine.beside(group, directions, -1) for group in groups])
    return groups, directions[None], weights, owner if shared else None


def cost(engine: Engine, formula: Formula, mode: Mode) -> tuple[int, int]:
    """About how many network evaluations each point takes, and how many more each distinct time."""
    by_point, by_time = 1, 0
    for node, child in formula.children:
        own, timed = cost(engine, child, mode)
        if isinstance(node, Over):
            by_time += len(engine.rules.in_loss(node, child.breaks, mode.detail)[1]) * own + timed
        else:
            by_point, by_time = by_point + own, by_time + timed
    return by_point, by_time
