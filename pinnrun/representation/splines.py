"""An unknown function as a tensor product of splines through its values at nodes. It is linear in its weights."""

from dataclasses import dataclass
from functools import cached_property, lru_cache, reduce
from math import factorial, perm, prod

import numpy as np
import torch
from torch import Tensor

from pinnrun.arrays import Array
from pinnrun.representation.smoothness import Smoothness

_DEGREE = 5
# Each gap between the nodes of a tail is so many times the one before. From 1.42 on, quintic splines are unstable.
_WIDENING = 1.3
# From this many half waves on, a weight moves the function less, so that a damped step is a smooth one.
_SLOW_WAVES = 4


@dataclass(frozen=True)
class Axis:
    """`count` even nodes from `low` to `high`, and a `tail` of ever sparser ones beyond each end."""

    low: float
    high: float
    count: int
    tail: int = 0
    periodic: bool = False

    @property
    def length(self) -> float:
        return self.high - self.low

    @cached_property
    def shares(self) -> Array:
        """The nodes, as shares of the length."""
        even = np.linspace(0, 1, self.count, endpoint=not self.periodic)
        beyond = even[1] * np.cumsum(_WIDENING ** np.arange(1, self.tail + 1))
        return np.concatenate([-beyond[::-1], even, 1 + beyond])

    @property
    def nodes(self) -> Array:
        return self.low + self.length * self.shares

    @cached_property
    def mixing(self) -> Array:
        """[nodes, weights]: each weight is a cosine's, and the first is a constant."""
        index = np.arange(len(self.shares))
        return np.cos(np.pi * np.outer(index + 0.5, index) / len(index)) / (1 + (index / _SLOW_WAVES) ** 2)

    def basis(self, values: Tensor, order: int) -> Tensor:
        """[weights, points]: a derivative of each weight's spline, which keeps its end values beyond the nodes."""
        edges, table = _pieces(self, values.dtype, values.device)
        shares = (values - self.low) / self.length
        within = shares.remainder(1.0) if self.periodic else shares.clamp(edges[0], edges[-1])
        piece = torch.bucketize(within, edges[1:-1], right=True)
        offsets, found = (within - edges[piece])[:, None], values.new_zeros(1, table.shape[2])
        for power in reversed(range(order, len(table))):
            found = found * offsets + perm(power, order) / self.length**order * table[power][piece]
        held = order and self.tail
        return (found * (within == shares)[:, None] if held else found).T


@lru_cache(maxsize=64)
@torch.inference_mode(False)
def _pieces(axis: Axis, dtype: torch.dtype, device: torch.device) -> tuple[Tensor, Tensor]:
    """The edges of the pieces, and each weight's Taylor coefficients [powers, pieces, weights] at their starts."""
    from scipy.interpolate import make_interp_spline

    edges, values, degree = axis.shares, axis.mixing, min(_DEGREE, len(axis.shares) - 1)
    if axis.periodic:
        edges, values, degree = np.append(edges, 1), np.vstack([values, values[:1]]), degree - 1 + degree % 2
    spline = make_interp_spline(edges, values, degree, bc_type="periodic" if axis.periodic else None)
    table = np.array([spline(edges[:-1], power) / factorial(power) for power in range(degree + 1)])
    return torch.tensor(edges, dtype=dtype, device=device), torch.tensor(table, dtype=dtype, device=device)


@dataclass(frozen=True)
class Splines:
    """One axis for each argument, and the `prior` under which it is trained."""

    axes: tuple[Axis, ...]
    prior: Smoothness

    @property
    def terms(self) -> int:
        return prod(len(each.shares) for each in self.axes)

    @cached_property
    def nodes(self) -> Array:
        """[terms, arguments]"""
        return np.stack(np.meshgrid(*(each.nodes for each in self.axes), indexing="ij"), axis=-1).reshape(
            self.terms, -1
        )

    @cached_property
    def mixing(self) -> Array:
        """[nodes, weights]"""
        return reduce(np.kron, (each.mixing for each in self.axes))

    @cached_property
    def unmixing(self) -> Array:
        """[weights, nodes]"""
        inverses: list[Array] = [np.linalg.inv(each.mixing) for each in self.axes]
        return reduce(np.kron, inverses)

    @cached_property
    def gaps(self) -> Array:
        """[arguments, nodes, nodes]: squared distances, which round a periodic axis are chords."""
        gaps = self.nodes.T[:, :, None] - self.nodes.T[:, None]
        for gap, axis in zip(gaps, self.axes, strict=True):
            gap[:] = np.sin(np.pi * gap / axis.length) * axis.length / np.pi if axis.periodic else gap
        return gaps**2
