"""Activations on streams of derivatives (Taylor mode).

Each takes the streams of z, writes those of y = f(z) in place, and returns those of the slope f'(z). The slope
satisfies an equation in y, so any order follows from the lower ones. With `whole` false, the slopes that only
the backward pass reads are left out.
"""

from collections.abc import Callable, Sequence
from functools import cache

import torch
from torch import Tensor

from pinnrun.representation.streams import Rule, Streams

Jets = Sequence[Tensor]
Activation = Callable[[Streams, Jets, Jets, bool], Jets]


@cache
def _numbers(dtype: torch.dtype, device: torch.device) -> Jets:
    """Zero, one and minus one. A Python number would be made into a tensor at every use."""
    return [torch.full((), value, dtype=dtype, device=device) for value in (0, 1, -1)]


def _combine(rule: Rule, left: Jets, right: Jets, zero: Tensor, sign: float = 1.0, out: Tensor | None = None) -> Tensor:
    (coefficient, a, b), *rest = rule
    if sign * coefficient == 1:
        total = torch.mul(left[a], right[b], out=out)
    else:
        total = torch.addcmul(zero, left[a], right[b], value=sign * coefficient, out=out)
    for coefficient, a, b in rest:
        total.addcmul_(left[a], right[b], value=sign * coefficient)
    return total


def tanh(streams: Streams, z: Jets, y: Jets, whole: bool) -> Jets:
    zero, one, minus_one = _numbers(y[0].dtype, y[0].device)
    # torch's sigmoid is faster than its tanh on the CPU.
    torch.add(minus_one, torch.add(z[0], z[0], out=y[0]).sigmoid_(), alpha=2, out=y[0])
    slopes = [torch.addcmul(one, y[0], y[0], value=-1) if whole or len(streams) > 1 else zero]
    for place in range(1, len(streams)):
        _combine(streams.chain[place], slopes, z, zero, out=y[place])
        wanted = whole or place in streams.feeding
        slopes.append(_combine(streams.square[place], y, y, zero, sign=-1) if wanted else zero)
    return slopes


def sin(streams: Streams, z: Jets, y: Jets, whole: bool) -> Jets:
    torch.sin(z[0], out=y[0])
    zero = _numbers(y[0].dtype, y[0].device)[0]
    slopes = [torch.cos(z[0])]
    for place in range(1, len(streams)):
        _combine(streams.chain[place], slopes, z, zero, out=y[place])
        wanted = whole or place in streams.feeding
        slopes.append(_combine(streams.chain[place], y, z, zero, sign=-1) if wanted else zero)
    return slopes


def exp(streams: Streams, z: Jets, y: Jets, whole: bool) -> Jets:
    # Far tails would be subnormal numbers, which are very slow.
    torch.clamp(z[0], min=-60.0, out=y[0]).exp_()
    zero = _numbers(y[0].dtype, y[0].device)[0]
    for place in range(1, len(streams)):
        _combine(streams.chain[place], y, z, zero, out=y[place])
    return y


def push_forward(streams: Streams, slopes: Jets, change: Jets, out: Jets) -> None:
    """From a small change of z to that of y: dy = f'(z) dz, by Leibniz's rule."""
    zero = _numbers(change[0].dtype, change[0].device)[0]
    for rule, target in zip(streams.product, out, strict=True):
        _combine(rule, slopes, change, zero, out=target)


def pull_back(streams: Streams, slopes: Jets, cotangent: Tensor) -> Tensor:
    """From y's cotangent [width, streams, points] to z's: the adjoint of `push_forward`."""
    result = cotangent * slopes[0].unsqueeze(1)
    given, pulled = cotangent.unbind(1), result.unbind(1)
    for place, rule in enumerate(streams.product):
        for coefficient, a, b in rule[1:]:
            pulled[b].addcmul_(slopes[a], given[place], value=coefficient)
    return result


ACTIVATIONS: dict[str, Activation] = {"tanh": tanh, "sin": sin, "exp": exp}
