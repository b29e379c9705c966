"""The B-splines that are not zero at each point, by the recursion of Cox and de Boor."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from pinnrun.arrays import Array
from pinnrun.portable.tensors import constant, looked_up


def products(axes: Sequence[tuple[Array, int, Array]], points: Tensor) -> tuple[Tensor, Tensor]:
    """The coefficients [points, some] that a tensor product reads, and their factors.

    Each axis has its knots, its degree, and the number of each spline's coefficient.
    """
    columns, values = torch.zeros_like(points[:, :1]).long(), torch.ones_like(points[:, :1])
    for axis, (knots, degree, numbers) in enumerate(axes):
        first, factors = _splines(knots, degree, points[:, axis])
        own = looked_up(numbers, first[:, None] + constant(np.arange(degree + 1), points))
        columns = (columns[:, :, None] * int(numbers.max() + 1) + own[:, None]).flatten(1)
        values = (values[:, :, None] * factors[:, None]).flatten(1)
    return columns, values


def _splines(knots: Array, degree: int, along: Tensor) -> tuple[Tensor, Tensor]:
    """The number of the first, and the values [points, degree + 1]."""
    inner = constant(knots[degree + 1 : -degree - 1], along)
    first, values = torch.searchsorted(inner, along.detach().contiguous(), right=True), torch.ones_like(along)[:, None]
    near, blank = looked_up(knots, first[:, None] + constant(np.arange(1, 2 * degree + 1), along)), 0 * values
    for order in range(1, degree + 1):
        left, right = near[:, degree - order : degree], near[:, degree : degree + order]
        rising = values * (along[:, None] - left) / (right - left)
        values = torch.cat([values - rising, blank], dim=1) + torch.cat([blank, rising], dim=1)
    return first, values
