"""Ways to compute that hold for any number of points, so that one trace of them serves all."""

from collections.abc import Callable

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor


def constant(values: ArrayLike, like: Tensor) -> Tensor:
    """Of its own type, on the device of `like`."""
    return torch.from_numpy(np.require(values, requirements=["C", "W"])).to(like.device)


def looked_up(table: ArrayLike, rows: Tensor) -> Tensor:
    return constant(table, rows)[rows]


def zeros(points: Tensor, columns: int) -> Tensor:
    """[points, columns]"""
    return torch.zeros_like(points[:, :1]) + constant(np.zeros(columns), points)


def with_ones(columns: Tensor) -> Tensor:
    return torch.cat([torch.ones_like(columns[:, :1]), columns], dim=1)


def moved_to(values: Tensor, target: Tensor) -> Tensor:
    """The target's values with the slopes of the others, so that a nudge off an edge flattens nothing."""
    return target.detach() + (values - values.detach())


def clipped(values: Tensor, low: ArrayLike, high: ArrayLike) -> Tensor:
    return moved_to(values, torch.minimum(torch.maximum(values, constant(low, values)), constant(high, values)))


def mended(values: Tensor, chosen: Tensor, mend: Callable[..., Tensor], *arguments: Tensor) -> Tensor:
    """`values`, with the `chosen` rows made anew from those rows of the `arguments`."""
    rows = chosen.nonzero()[:, 0]
    return values.index_copy(0, rows, mend(*(each[rows] for each in arguments))) if len(rows) else values


def with_columns(points: Tensor, axes: list[int], columns: Tensor) -> Tensor:
    both, count = torch.cat([points, columns], dim=1), points.shape[1]
    return picked(both, [count + axes.index(axis) if axis in axes else axis for axis in range(count)])


def picked(table: Tensor, columns: ArrayLike) -> Tensor:
    return table.index_select(1, constant(np.array(columns, int), table))
