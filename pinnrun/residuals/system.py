"""The loss as a vector of residuals: blocks of rows, with their gradient and their Jacobian."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial, reduce

import numpy as np
import sympy as sp
import torch
from torch import Tensor

from pinnrun.arrays import Array
from pinnrun.representation.model import Model, Weights
from pinnrun.representation.subspace import Subspace
from pinnrun.residuals.chunks import borders, chunk_edges, chunk_length
from pinnrun.residuals.engine import Engine, Mode
from pinnrun.residuals.priors import PriorBlock
from pinnrun.residuals.replay import Function, replayed
from pinnrun.residuals.site import Site, Trace

# A network with an output for each stage makes one pass for many of these.
_STAGED_POINTS = 24576


@dataclass(frozen=True, eq=False)
class Rows:
    """A request for the rows factors * (expressions - targets), each array [expressions, points].

    `lines` numbers the part of the loss that each row is in. With `mixing` [m, k, expressions, q], each
    q consecutive points instead give m * k rows, as fixed sums of their values; the arrays are then [m, groups * k].
    """

    expressions: tuple[sp.Expr, ...]
    points: Array
    normals: Array | None
    factors: Array
    lines: Array
    targets: Array | None = None
    mixing: Array | None = None


class _Block:
    def __init__(self, engine: Engine, model: Model, rows: Rows, groups: slice, mode: Mode) -> None:
        per_group, size = (1, 1) if rows.mixing is None else (rows.mixing.shape[1], rows.mixing.shape[3])
        chosen = slice(groups.start * size, groups.stop * size)
        kept = slice(groups.start * per_group, groups.stop * per_group)
        normals = None if rows.normals is None else rows.normals[chosen]
        self.site = Site(engine, model, engine.formula(model, rows.expressions), rows.points[chosen], normals, mode)
        self.factors = engine.tensor(np.ascontiguousarray(rows.factors[:, kept]))
        self.targets = None if rows.targets is None else engine.tensor(rows.targets[:, kept])
        self.mixing = None if rows.mixing is None else engine.tensor(rows.mixing)
        self.lines = np.broadcast_to(rows.lines, rows.factors.shape)[:, kept].ravel()
        points = rows.points[chosen].reshape(-1, size, rows.points.shape[1])[:, size - per_group :]
        self.points = np.tile(points.reshape(-1, rows.points.shape[1]), (len(self.factors), 1))

    def rows(self, trace: Trace) -> Tensor:
        values = trace.values
        if self.mixing is not None:
            values = torch.einsum("mkeq,egq->mgk", self.mixing, values.unflatten(1, (-1, self.mixing.shape[3])))
            values = values.flatten(1)
        return ((values if self.targets is None else values - self.targets) * self.factors).flatten()

    def plain(self, weights: Weights) -> Tensor:
        return self.rows(self.site.forward(weights))

    def _vjp(self, weights: Weights, trace: Trace, cotangent: Tensor, out: Tensor) -> None:
        seeds = cotangent.view(self.factors.shape) * self.factors
        if self.mixing is not None:
            seeds = torch.einsum("mkeq,mgk->egq", self.mixing, seeds.unflatten(1, (-1, self.mixing.shape[1])))
        self.site.backward(weights, trace, dict(enumerate(seeds.flatten(1))), out)

    def sweep(self, weights: Weights, given: Tensor, out: Tensor, squared: bool) -> Tensor:
        """Add to `out` the gradient of given . rows or, if `squared`, of half of given . rows². Gives the rows."""
        trace = self.site.forward(weights, taped=True)
        rows = self.rows(trace)
        self._vjp(weights, trace, given * rows if squared else given, out)
        return rows

    def jacobians(self, weights: Weights, row_weights: Tensor) -> Iterator[Tensor]:
        trace = self.site.forward(weights, taped=True)
        factors = row_weights.view(self.factors.shape) * self.factors
        shape = weights.column_edges[-1], self.site.count
        for row, factor in enumerate(factors):
            if self.mixing is None:
                out = factor.new_zeros(shape)
                self.site.backward(weights, trace, {row: factor}, out)
                yield out
                continue
            mixed = factor.new_zeros(shape[0] * shape[1] // self.mixing.shape[3], self.mixing.shape[1])
            for expression, matrix in enumerate(self.mixing[row].unbind(1)):
                if matrix.any():
                    out = factor.new_zeros(shape)
                    self.site.backward(weights, trace, {expression: self.site.blank + 1}, out)
                    mixed.addmm_(out.view(len(mixed), -1), matrix.T)
            yield mixed.view(shape[0], -1).mul_(factor)


@torch.inference_mode()
def _sweep(
    model: Model, blocks: Sequence[_Block | PriorBlock], vector: Tensor, given: Tensor, squared: bool = True
) -> tuple[Tensor, Tensor]:
    weights, out = model.unpack(vector), vector.new_zeros(model.columns, 1)
    parts = given.split([len(block.lines) for block in blocks])
    return torch.cat([b.sweep(weights, part, out, squared) for b, part in zip(blocks, parts, strict=True)]), out[:, 0]


class _Run:
    """The gradient of consecutive blocks. If they are `lasting`, it pays to record how it is computed."""

    def __init__(self, model: Model, blocks: list[_Block | PriorBlock], lasting: bool = False) -> None:
        self.count, self.lasting = sum(len(block.lines) for block in blocks), lasting
        self._function: Function = partial(_sweep, model, blocks)
        self._calls = 0

    def __call__(self, vector: Tensor, given: Tensor) -> tuple[Tensor, ...]:
        # The first call fills caches, which a recording must find full.
        if self.lasting and self._calls == 1:
            self._function = replayed(self._function, vector, given)
        self._calls += 1
        return self._function(vector, given)


@dataclass(eq=False)
class System:
    """Rows at fixed points. `row_weights` are the product of the balance, the user's weights and causality.

    `runs` divides the blocks for the gradient.
    """

    model: Model
    blocks: list[_Block | PriorBlock]
    lines: Array
    points: Array
    row_weights: Tensor
    _sizes: list[int] = field(default_factory=list)
    runs: list[_Run] = field(default_factory=list)
    _last: tuple[Tensor | None, Tensor, tuple[Tensor, ...]] | None = None

    @classmethod
    def build(
        cls, engine: Engine, model: Model, requests: Sequence[Rows], mode: Mode, priors: PriorBlock | None = None
    ) -> "System":
        blocks: list[_Block | PriorBlock] = []
        for rows in requests:
            size = 1 if rows.mixing is None else rows.mixing.shape[3]
            formula = engine.formula(model, rows.expressions)
            staged = any(subnetwork.stage_outputs for subnetwork in model.subnetworks) and mode.on_nodes
            length = (_STAGED_POINTS if staged else chunk_length(engine, model, formula)) / size
            edges = chunk_edges(engine, formula, rows.points[::size], mode, length)
            if rows.mixing is None:
                edges = sorted({*edges, *borders(engine, model, rows.points)})
            blocks += [_Block(engine, model, rows, slice(*pair), mode) for pair in itertools.pairwise(edges)]
        blocks += [priors] if priors else []
        lines = np.concatenate([block.lines for block in blocks])
        points = np.concatenate([block.points for block in blocks])
        sizes = [len(block.lines) for block in blocks]
        return cls(model, blocks, lines, points, engine.tensor(np.ones(len(lines))), sizes, [_Run(model, blocks)])

    def expect_many_gradients(self) -> None:
        for run in self.runs:
            # What torch.func does cannot be recorded.
            run.lasting = not any(each.module for each in self.model.subnetworks)

    def joined(self, other: "System") -> "System":
        """These rows and then the other's, each with its own recording."""
        lines, points = (np.concatenate(pair) for pair in ((self.lines, other.lines), (self.points, other.points)))
        row_weights, blocks = torch.cat([self.row_weights, other.row_weights]), self.blocks + other.blocks
        return System(
            self.model, blocks, lines, points, row_weights, self._sizes + other._sizes, self.runs + other.runs
        )

    def __len__(self) -> int:
        return len(self.lines)

    @property
    def factors(self) -> Tensor:
        """What multiplies each row's expression, less its target."""
        return torch.cat([block.factors.flatten() for block in self.blocks])

    @torch.inference_mode()
    def plain(self, vector: Tensor) -> Tensor:
        """The rows without their weights."""
        weights = self.model.unpack(vector)
        return torch.cat([block.plain(weights) for block in self.blocks])

    def residual(self, vector: Tensor) -> Tensor:
        return self.plain(vector) * self.row_weights

    def gradient(self, vector: Tensor, cotangent: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """The plain rows, and the gradient of the loss or, given one, of cotangent . plain rows."""
        if cotangent is not None:
            return _sweep(self.model, self.blocks, vector, cotangent, squared=False)
        given = (2 * self.row_weights.square()).split([run.count for run in self.runs])
        plains, gradients = zip(*(run(vector, part) for run, part in zip(self.runs, given, strict=True)), strict=True)
        return torch.cat(plains), reduce(torch.add, gradients)

    def remembered(self, vector: Tensor, with_gradient: bool = False) -> tuple[Tensor, ...]:
        """The plain rows and, if wanted, the gradient. The last are kept, since a step starts where one ended."""
        last, weights = self._last, self.row_weights if with_gradient else None
        if last is None or last[0] is not weights or not torch.equal(last[1], vector):
            found = self.gradient(vector) if with_gradient else (self.plain(vector),)
            self._last = last = weights, vector.clone(), found
        return last[2]

    def jacobians(self, vector: Tensor, subspace: Subspace | None = None) -> Iterator[Tensor]:
        """The transposed Jacobian of the weighted rows, in consecutive pieces [columns, rows]."""
        weights = self.model.unpack(vector)
        if subspace is not None:
            weights = replace(weights, column_edges=subspace.column_edges, frames=subspace.frames)
        for block, row_weights in zip(self.blocks, self.row_weights.split(self._sizes), strict=True):
            yield from block.jacobians(weights, row_weights)

    def per_point(self, rows: Tensor) -> Array:
        """The sum of each point's rows, over the expressions."""
        parts = zip(self.blocks, rows.split(self._sizes), strict=True)
        return torch.cat([part.view(block.factors.shape).sum(0) for block, part in parts]).double().cpu().numpy()

    def by_line(self, rows: Tensor, count: int) -> Array:
        """Each line's sum of squares."""
        return np.bincount(self.lines, rows.double().square().cpu().numpy(), count)


def plain_rows(expressions: Sequence[sp.Expr], points: Array, normals: Array | None = None) -> Rows:
    """A request for the bare values of expressions."""
    return Rows(tuple(expressions), points, normals, np.ones((len(expressions), len(points))), np.zeros((1, 1), int))


def evaluate(
    engine: Engine,
    model: Model,
    vector: Tensor,
    expressions: Sequence[sp.Expr],
    points: Array,
    mode: Mode,
    normals: Array | None = None,
) -> Array:
    """Values [expressions, points], a chunk at a time."""
    formula, weights = engine.formula(model, expressions), model.unpack(vector)
    axis = engine.problem.time_axis
    order = np.arange(len(points)) if axis is None else np.argsort(points[:, axis], kind="stable")
    values, length = np.empty((len(expressions), len(points))), chunk_length(engine, model, formula)
    for start, end in itertools.pairwise(chunk_edges(engine, formula, points[order], mode, length)):
        rows = order[start:end]
        site = Site(engine, model, formula, points[rows], None if normals is None else normals[rows], mode)
        values[:, rows] = site.forward(weights).values.cpu().numpy()
    return values
