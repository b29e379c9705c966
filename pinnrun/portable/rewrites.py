"""Functions for which onnxruntime has no float64 kernel, to full precision from those for which it has."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

# Each halves the angle. Three leave a tangent below 0.2, at which the series' last term is below 1e-18.
_HALVINGS, _ATAN_TERMS = 3, 12
# The midpoint rule for erfc's integral is then wrong by exp(-(pi/step)^2), and its last term is as small.
_ERFC_STEP, _ERFC_TERMS = 0.5, 14


def atan(x: Tensor) -> Tensor:
    x = x.clamp(-1e150, 1e150)
    for _ in range(_HALVINGS):
        x = x / (1 + (1 + x * x).sqrt())
    total, square = torch.zeros_like(x), x * x
    for term in reversed(range(_ATAN_TERMS)):
        total = 1 / (2 * term + 1) - square * total
    return 2**_HALVINGS * x * total


def atan2(y: Tensor, x: Tensor) -> Tensor:
    """A reciprocal tells the two zeros apart, and so the two sides of the cut."""
    angle = atan(torch.where((y == 0) & (x == 0), 0.0, y / x))
    return torch.where(1 / x < 0, torch.where(1 / y < 0, angle - math.pi, angle + math.pi), angle)


def erfc(x: Tensor) -> Tensor:
    """2x/pi exp(-x^2) times the integral of exp(-t^2)/(t^2 + x^2) from 0, with the share of its pole at t = ix."""
    x, squares = x.clamp(-30, 30), (_ERFC_STEP * (torch.arange(_ERFC_TERMS, dtype=torch.float64) + 0.5)).square()
    total = ((-squares).exp() / (squares + (x * x)[..., None])).sum(-1)
    pole = torch.where(x < math.pi / _ERFC_STEP, 2 / (1 + (2 * math.pi / _ERFC_STEP * x).exp()), 0.0)
    return 2 * _ERFC_STEP / math.pi * x * (-x * x).exp() * total + pole


def expm1(x: Tensor) -> Tensor:
    return (x / 2).tanh() * (x.exp() + 1)


def log1p(x: Tensor) -> Tensor:
    """The rounding of 1 + x cancels in the ratio."""
    rounded = 1 + x
    return torch.where(rounded == 1, x, rounded.log() * (x / (rounded - 1)))


def gelu(x: Tensor, approximate: str = "none") -> Tensor:
    if approximate == "tanh":
        return x * (1 + (math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)).tanh()) / 2
    return x * erfc(-x / math.sqrt(2)) / 2


def elu(x: Tensor, alpha: float = 1, scale: float = 1, input_scale: float = 1) -> Tensor:
    return scale * torch.where(x > 0, x, alpha * expm1(input_scale * x.clamp(max=0)))


def native_batch_norm(x: Tensor, weight: Any, bias: Any, mean: Tensor, variance: Tensor, *rest: Any) -> Any:
    """With its stored statistics. Torch's own gives two more results, which only training reads."""
    x = (x - mean) / (variance + rest[-1]).sqrt()
    return x if weight is None else x * weight + bias, mean.new_empty(0), mean.new_empty(0)


def _softmax(x: Tensor, dim: int, _: bool) -> Tensor:
    powers = (x - x.amax(dim, keepdim=True)).exp()
    return powers / powers.sum(dim, keepdim=True)


def clamp(x: Tensor, low: Any = None, high: Any = None) -> Tensor:
    x = x if low is None else torch.where(x < low, low, x)
    return x if high is None else torch.where(x > high, high, x)


def searchsorted(edges: Tensor, x: Tensor, right: bool = False) -> Tensor:
    steps = len(edges).bit_length()
    padded = torch.cat([edges.new_zeros(1), edges, edges.new_full((2**steps,), math.nan)])
    found = torch.zeros_like(x).long()
    for step in reversed(range(steps)):
        edge = padded[found + 2**step]
        found = found + 2**step * (edge <= x if right else edge < x).long()
    return found


# By the names of torch's own operators.
REWRITES: dict[str, Callable[..., Tensor]] = {
    **{
        each.__name__: each
        for each in (atan, atan2, erfc, expm1, log1p, gelu, elu, native_batch_norm, _softmax, clamp, searchsorted)
    },
    "erf": lambda x: 1 - erfc(x),
    "asin": lambda x: atan2(x, ((1 - x) * (1 + x)).sqrt()),
    "acos": lambda x: atan2(((1 - x) * (1 + x)).sqrt(), x),
    "angle": lambda x: math.pi * (x < 0).double(),
    "cos": lambda x: 1 - 2 * (x / 2).sin().square(),
    "tan": lambda x: x.sin() / x.cos(),
    "sinh": lambda x: (expm1(x) - expm1(-x)) / 2,
    "cosh": lambda x: (x.exp() + (-x).exp()) / 2,
    # Not ONNX's own, which onnxruntime would fuse with a product into a kernel that is float32 only.
    "sigmoid": lambda x: 1 / (1 + (-x).exp()),
    "rsqrt": lambda x: 1 / x.sqrt(),
    "relu": lambda x: clamp(x, 0),
    "clamp_min": clamp,
    "clamp_max": lambda x, high: clamp(x, None, high),
    "bucketize": lambda x, edges, right=False: searchsorted(edges, x, right),
    "remainder": lambda x, y: x - (x / y).floor() * y,
    "rsub": lambda x, y, alpha=1: (-alpha) * x + y,
    "ne": lambda x, y: ~(x == y),
    "all": lambda x, dim: (~x).double().sum(dim) == 0,
    "mean": lambda x, dim, keepdim=False: x.sum(dim, keepdim) / math.prod(x.shape[each] for each in dim),
    "bmm": lambda left, right: (left[:, :, :, None] * right[:, None]).sum(2),
    "mv": lambda matrix, vector: (matrix * vector).sum(1),
    "stack": lambda parts, dim=0: torch.cat([each.unsqueeze(dim) for each in parts], dim),
}
