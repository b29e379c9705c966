"""The kriging of a family on tensors. Designs are [points, parameters]."""

import numpy as np
import torch
from torch import Tensor

from pinnrun.families.kernel import Kernel
from pinnrun.families.kriging import Kriging
from pinnrun.families.response import Response
from pinnrun.portable.tensors import constant, picked, with_ones
from pinnrun.problem.ranges import Ranges


def unit(ranges: Ranges, designs: Tensor) -> Tensor:
    logarithmic = constant(ranges.logarithmic, designs)
    low, high, even = (
        torch.where(logarithmic, torch.where(logarithmic, each, 1.0).log(), each)
        for each in (constant(ranges.low, designs), constant(ranges.high, designs), designs)
    )
    return (even - low) / (high - low)


def range_shares(ranges: Ranges, designs: Tensor) -> Tensor:
    return (designs - constant(ranges.low, designs)) / constant(ranges.high - ranges.low, designs)


def kriged(kriging: Kriging, unit: Tensor, trend: Tensor) -> Tensor:
    """As `Kriging.at`."""
    kernel, places = kriging.kernel, _places(kriging.kernel, unit)
    squares = sum((places[:, axis, None] - constant(own, unit)).square() for axis, own in enumerate(kriging.places.T))
    assert isinstance(squares, Tensor)
    power = kernel.power or 1e-12
    # The floor gives a second derivative a value at a member itself.
    towards = (squares + 1e-100) ** 1.5 if kernel.cubic else -torch.expm1(power * torch.log1p(squares)) / power
    factors = (
        torch.cat([trend[:, :1], 2 * picked(trend, kriging.linear) - 1], dim=1) if kriging.linear else trend[:, :1]
    )
    towards = towards * (factors @ constant(kriging.factors(kriging.trend).T, unit))
    whole = torch.cat([trend, *(unit * each[:, None] for each in factors.unbind(1))], dim=1) if kernel.cubic else trend
    return towards @ constant(kriging.weights, unit) + whole @ constant(kriging.slopes, unit)


def coefficients(response: Response, designs: Tensor) -> Tensor:
    """As `Response.coefficients`."""
    own, linear = unit(response.ranges, designs), with_ones(range_shares(response.ranges, designs))
    scales, trend = torch.ones_like(designs[:, :1]), linear
    if response.scaled:
        found = kriged(response.size, own, with_ones(own))
        scales = (found.clamp(np.log(response.floor), response.size.values.max()) if response.floor else found).exp()
        trend = with_ones(linear / scales)
    own = own * constant(1.0 - np.isin(np.arange(len(response.ranges)), response.loads), designs)
    parts = [kriged(response.mean, own, trend)]
    if len(response.skeleton):
        parts.append(kriged(response.shape, own, linear) @ constant(response.mixing, designs))
    return scales * torch.cat(parts, dim=1)


def _places(kernel: Kernel, unit: Tensor) -> Tensor:
    warp = constant(np.where(kernel.warp == 0, 1e-12, kernel.warp), unit)
    return (unit if kernel.cubic else torch.expm1(unit * warp) / torch.expm1(warp)) @ constant(kernel.metric, unit)
