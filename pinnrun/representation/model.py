"""The shape of what is trained: networks, constants and their scales. The weights are one flat vector beside it.

A head is a group of outputs: head 0 is the fields, and each unknown function has its own. A head's value is
offset + scale * (the sum of its subnetworks), where a subnetwork with a region, or a span of time, counts only there.
"""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import torch
from torch import Tensor

from pinnrun.representation.cells import Cells
from pinnrun.representation.inputs import Inputs
from pinnrun.representation.modules import Module
from pinnrun.representation.splines import Splines
from pinnrun.representation.stepped import Windows


@dataclass(frozen=True)
class Subnetwork:
    """One network. `sizes` runs from its inputs to its outputs.

    `nodes` are the times of a Runge–Kutta step, between which it is a polynomial. `active` counts the neurons
    of each layer that have columns in the Jacobian, where that is not all of them.

    A `correction` is added to the trained networks, and is linear in the weights that have columns. A `tangent`
    is the first-order change of a network along a direction: it stores the network's layers, then the direction's.

    With `cells` it is no network but patches: one matrix, [outputs, patches * terms], and no columns. With `splines`
    it is an unknown function: one matrix, [1, terms]. With `windows` it is a stepped answer: one row of all their
    coefficients. With `module` it is the user's own network, whose `sizes` are its inputs, widest matrix and outputs.
    """

    head: int
    inputs: Inputs
    sizes: tuple[int, ...]
    activation: str = "tanh"
    region: int | None = None
    span: tuple[float, float] | None = None
    nodes: tuple[float, ...] = ()
    stage_outputs: bool = False
    active: tuple[int, ...] | None = None
    correction: bool = False
    tangent: bool = False
    cells: Cells | None = None
    splines: Splines | None = None
    windows: Windows | None = None
    module: Module | None = None

    @classmethod
    def of_splines(cls, head: int, axes: tuple[int, ...], splines: Splines) -> "Subnetwork":
        """`axes` are those of the coordinates that are its arguments. A law has none."""
        return cls(head, Inputs(axes, (), (), ()), (splines.terms - 1, 1), splines=splines)

    @classmethod
    def of_patches(cls, cells: Cells, outputs: int, correction: bool) -> "Subnetwork":
        low, high = cells.tree.low[0], cells.tree.high[0]
        middle, halves = tuple(((low + high) / 2).tolist()), tuple(((high - low) / 2).tolist())
        inputs = Inputs(tuple(range(len(low))), middle, halves, (0,) * len(low))
        return cls(0, inputs, (len(low), cells.terms, outputs), active=(0,), correction=correction, cells=cells)

    @classmethod
    def of_windows(cls, windows: Windows) -> "Subnetwork":
        return cls(0, Inputs((), (), (), ()), (0, 1), active=(0,), windows=windows)

    @property
    def biases(self) -> slice:
        """The columns of the last layer that add a constant."""
        if self.splines is not None:
            return slice(1)
        return slice(-1, None) if self.cells is None else slice(0, None, self.cells.terms)

    @cached_property
    def shapes(self) -> list[tuple[int, int]]:
        if self.module is not None:
            return self.module.shapes
        if self.windows is not None:
            return [(1, int(self.windows.starts[-1]))]
        if self.cells is not None:
            return [(self.sizes[-1], len(self.cells) * self.cells.terms)]
        return [(after, before + 1) for before, after in itertools.pairwise(self.sizes)]

    @cached_property
    def stored(self) -> list[tuple[int, int]]:
        return self.shapes * (2 if self.tangent else 1)

    @cached_property
    def counts(self) -> list[int]:
        return [rows * columns for rows, columns in self.stored]

    @property
    def trained(self) -> tuple[int, ...]:
        return tuple(rows for rows, _ in self.shapes) if self.active is None else self.active

    @property
    def columns(self) -> int:
        return sum(count * columns for count, (_, columns) in zip(self.trained, self.shapes, strict=True))


@dataclass(frozen=True)
class Weights:
    """A weight vector taken apart: views of each subnetwork's matrices, and each constant's entry, value and slope.

    `column_edges` divides the Jacobian among the subnetworks. With `frames`, its columns are those of a subspace.
    """

    layers: list[list[Tensor]]
    raw: Tensor
    constants: Tensor
    slopes: Tensor
    column_edges: Sequence[int]
    frames: Sequence[Sequence[tuple[Tensor, Tensor]]] | None = None


@dataclass(frozen=True, eq=False)
class Model:
    """The vector holds the constants, then each subnetwork's layers. A `positive` constant's scale is logarithmic."""

    subnetworks: tuple[Subnetwork, ...]
    constants: tuple[str, ...]
    positive: tuple[bool, ...]
    offsets: Mapping[str, float]
    scales: Mapping[str, float]
    enriched: bool = False
    # Where errors grow with time: the weights of the residuals, at even times across the window.
    time_weights: tuple[float, ...] = ()

    @cached_property
    def size(self) -> int:
        return len(self.constants) + sum(sum(subnetwork.counts) for subnetwork in self.subnetworks)

    @cached_property
    def column_edges(self) -> list[int]:
        """Where each subnetwork's columns of the Jacobian start, and where the last one's end."""
        return list(
            itertools.accumulate((subnetwork.columns for subnetwork in self.subnetworks), initial=len(self.constants))
        )

    @property
    def columns(self) -> int:
        return self.column_edges[-1]

    def unpack(self, vector: Tensor) -> Weights:
        raw, *parts = vector.split(
            [len(self.constants), *(n for subnetwork in self.subnetworks for n in subnetwork.counts)]
        )
        matrices = iter(parts)
        layers = [[next(matrices).view(shape) for shape in subnetwork.stored] for subnetwork in self.subnetworks]
        if not self.constants:
            return Weights(layers, raw, raw, raw, self.column_edges)
        table = tuple(tuple(each[name] for name in self.constants) for each in (self.offsets, self.scales))
        offsets, scales, positive = _on_device(*table, self.positive, raw.dtype, raw.device)
        values = offsets + scales * raw
        values = torch.where(positive, values.exp(), values)
        return Weights(layers, raw, values, torch.where(positive, values * scales, scales), self.column_edges)

    def pack(self, vector: Tensor, layers: list[list[Tensor]]) -> Tensor:
        """A vector with the constants of `vector` and these matrices."""
        return torch.cat([vector[: len(self.constants)], *(matrix.flatten() for each in layers for matrix in each)])


@lru_cache(maxsize=64)
def _on_device(
    offsets: Sequence[float],
    scales: Sequence[float],
    positive: Sequence[bool],
    dtype: torch.dtype,
    device: torch.device,
) -> tuple[Tensor, Tensor, Tensor]:
    """Kept, because a copy to a GPU waits for all the work before it."""
    first, second = torch.tensor([offsets, scales], dtype=dtype, device=device)
    return first, second, torch.tensor(positive, device=device)
