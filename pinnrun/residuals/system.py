"""The loss as a vector of residuals: blocks of rows, with their gradient and their Jacobian."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import sympy as sp
import torch
from torch import Tensor

from pinnrun.arrays import Array
from pinnrun.representation.model import Model, Weights
from pinnrun.residuals.engine import Engine, Mode
from pinnrun.residuals.formula import Formula
from pinnrun.residuals.replay import Function, replayed
from pinnrun.residuals.site import Site, Trace, cost

# Bytes of one layer's values in a chunk, and its most points: few enough for a CPU's cache, or enough to fill a GPU.
_CHUNK = {"cpu": (700_000, 3072), "cuda": (64_000_000, 65536)}
_LEAST_POINTS = 384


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

    def pull(self, weights: Weights, trace: Trace, cotangent: Tensor, out: Tensor) -> None:
        seeds = cotangent.view(self.factors.shape) * self.factors
        if self.mixing is not None:
            seeds = torch.einsum("mkeq,mgk->egq", self.mixing, seeds.unflatten(1, (-1, self.mixing.shape[1])))
        self.site.backward(weights, trace, dict(enumerate(seeds.flatten(1))), out)

    def jacobians(self, weights: Weights, trace: Trace, emphasis: Tensor) -> Iterator[Tensor]:
        factors = emphasis.view(self.factors.shape) * self.factors
        shape = self.site.model.columns, self.site.count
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


@dataclass(eq=False)
class System:
    """Rows at fixed points. `emphasis` weights them further: balance, the user's weights and causality.

    A `lasting` system will be asked for many gradients, so it pays to record how they are computed.
    """

    model: Model
    blocks: list[_Block]
    lines: Array
    points: Array
    emphasis: Tensor
    _sizes: list[int] = field(default_factory=list)
    lasting: bool = False
    _replay: Function | None = None

    @classmethod
    def build(cls, engine: Engine, model: Model, requests: Sequence[Rows], mode: Mode) -> "System":
        blocks = []
        for rows in requests:
            size = 1 if rows.mixing is None else rows.mixing.shape[3]
            staged = any(member.stage_outputs for member in model.members) and mode.on_nodes
            edges = _chunks(
                engine, model, engine.formula(model, rows.expressions), rows.points[::size], mode, size / 16**staged
            )
            if rows.mixing is None:
                edges = sorted({*edges, *_borders(engine, model, rows.points)})
            blocks += [_Block(engine, model, rows, slice(*pair), mode) for pair in itertools.pairwise(edges)]
        lines = np.concatenate([block.lines for block in blocks])
        points = np.concatenate([block.points for block in blocks])
        return cls(model, blocks, lines, points, engine.tensor(np.ones(len(lines))), [len(b.lines) for b in blocks])

    def __len__(self) -> int:
        return len(self.lines)

    def plain(self, vector: Tensor) -> Tensor:
        """The rows without their emphasis."""
        weights = self.model.unpack(vector)
        return torch.cat([block.rows(block.site.forward(weights)) for block in self.blocks])

    def residual(self, vector: Tensor) -> Tensor:
        return self.plain(vector) * self.emphasis

    def gradient(self, vector: Tensor, cotangent: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """The plain rows, and the gradient of the loss or, given one, of cotangent . plain rows."""
        if cotangent is not None:
            return self._sweep(vector, cotangent, squared=False)
        given = 2 * self.emphasis.square()
        if self.lasting and self._replay is None:
            # The first sweep fills caches, which a recording must find full.
            self._sweep(vector, given)
            self._replay = replayed(self._sweep, vector, given)
        plain, gradient = (self._replay or self._sweep)(vector, given)
        return plain, gradient

    def _sweep(self, vector: Tensor, given: Tensor, squared: bool = True) -> tuple[Tensor, Tensor]:
        weights, out, found = self.model.unpack(vector), vector.new_zeros(self.model.columns, 1), []
        for block, part in zip(self.blocks, given.split(self._sizes), strict=True):
            trace = block.site.forward(weights, taped=True)
            found.append(block.rows(trace))
            block.pull(weights, trace, part * found[-1] if squared else part, out)
        return torch.cat(found), out[:, 0]

    def jacobians(self, vector: Tensor) -> Iterator[Tensor]:
        """The transposed Jacobian of the weighted rows, in consecutive pieces [columns, rows]."""
        weights = self.model.unpack(vector)
        for block, emphasis in zip(self.blocks, self.emphasis.split(self._sizes), strict=True):
            yield from block.jacobians(weights, block.site.forward(weights, taped=True), emphasis)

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
    engine: Engine, model: Model, vector: Tensor, expressions: Sequence[sp.Expr], points: Array, mode: Mode
) -> Array:
    """Values [expressions, points], a chunk at a time."""
    formula, weights = engine.formula(model, expressions), model.unpack(vector)
    axis = engine.problem.time_axis
    order = np.arange(len(points)) if axis is None else np.argsort(points[:, axis], kind="stable")
    values = np.empty((len(expressions), len(points)))
    for start, end in itertools.pairwise(_chunks(engine, model, formula, points[order], mode, 1.0)):
        site = Site(engine, model, formula, points[order[start:end]], None, mode)
        values[:, order[start:end]] = site.forward(weights).values.cpu().numpy()
    return values


def _borders(engine: Engine, model: Model, points: Array) -> list[int]:
    """Where long runs of points pass into another region. A chunk within one region needs only its own network."""
    if model.members[0].region is None:
        return []
    problem = engine.problem
    changes = np.flatnonzero(np.diff(problem.space.region_of(points[:, problem.space_axes]))) + 1
    return changes.tolist() if 100 * (len(changes) + 1) <= len(points) else []


def _chunks(engine: Engine, model: Model, formula: Formula, points: Array, mode: Mode, weight: float) -> list[int]:
    """Edges of runs of points of equal cost. Consecutive points at one time share their integrals."""
    if not len(points):
        return []
    by_point, by_time = cost(engine, formula, mode)
    costs, axis = np.full(len(points), float(by_point)), engine.problem.time_axis
    if axis is not None and by_time:
        costs += by_time / 4 * (np.diff(points[:, axis], prepend=np.nan) != 0)
    total = np.cumsum(costs) * weight
    room, most = _CHUNK[engine.device.type]
    streams = max(map(len, formula.streams.values()), default=1)
    fitting = room / (model.members[0].sizes[1] * streams * engine.features.dtype.itemsize)
    count = math.ceil(total[-1] / min(max(fitting, _LEAST_POINTS), most))
    return np.unique([0, *np.searchsorted(total, total[-1] * np.arange(1, count) / count), len(points)]).tolist()
