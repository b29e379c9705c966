"""A user's module at fixed points. Its derivatives come from `torch.func`."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor

from pinnrun.arrays import Array
from pinnrun.representation.model import Subnetwork
from pinnrun.representation.modules import Module, pushed
from pinnrun.representation.network import Tape
from pinnrun.representation.placed import Features
from pinnrun.representation.streams import Index, Streams, below, single
from pinnrun.representation.subspace import Frames

# Of a Jacobian with all its columns.
_ENTRIES_AT_ONCE = 10_000_000


class PlacedModule:
    def __init__(self, subnetwork: Subnetwork, streams: Streams, points: Array, features: Features) -> None:
        assert subnetwork.module is not None
        self.subnetwork, self.module = subnetwork, subnetwork.module
        wanted = (single(index) for stream in streams.members for index, _ in stream)
        singles = Streams.covering(wanted, points.shape[1])
        self.indices = [index for ((index, _),) in singles.members]
        self.inputs = features(subnetwork.inputs, singles, points)[:-1]
        mixing = [[dict(stream).get(index, 0.0) for index in self.indices] for stream in streams.members]
        self.mixing = features.tensor(np.array(mixing))

    def forward(self, layers: Sequence[Tensor], taped: bool) -> tuple[Tensor, Tape]:
        with torch.inference_mode(False):
            # Copies, since what was made for inference cannot be differentiated.
            own, count = tuple(each.clone() for each in layers), len(self.module.shapes)
            jets = partial(derivatives, self.module, self.indices, self.inputs.clone())
            found = (
                pushed(lambda *each: (jets(each),), own[:count], own[count:])[1][0]
                if self.subnetwork.tangent
                else jets(own)
            )
        return self.mixing @ found, Tape([self.inputs], [])

    def backward(
        self, layers: Sequence[Tensor], tape: Tape, cotangent: Tensor, out: Tensor, frames: Frames | None
    ) -> None:
        trained, rows = self.subnetwork.trained, out.shape[1]
        step = max(_ENTRIES_AT_ONCE // sum(self.subnetwork.counts), 1)
        for start in range(0, rows, step):
            chosen = slice(start, start + step)
            given = (
                each.unflatten(2, (rows, -1))[:, :, chosen] for each in (tape.inputs[0], self.mixing.T @ cotangent)
            )
            slopes = by_weights(self.module, self.indices, layers[: len(trained)], *given)
            if frames is not None:
                slopes = [left.T @ each @ right for each, (left, right) in zip(slopes, frames, strict=True)]
            # The last matrix keeps its columns, which stay zero unless this is a correction.
            kept = list(zip(slopes, trained, strict=True))[: None if self.subnetwork.correction else -1]
            columns = torch.cat([each[:, :count].flatten(1) for each, count in kept], dim=1)
            out[: columns.shape[1], chosen] += columns.T


def derivatives(module: Module, indices: Sequence[Index], inputs: Tensor, layers: Sequence[Tensor]) -> Tensor:
    """From those of the inputs [inputs, indices, points] to those of the outputs [outputs, indices, points]."""
    function, given = module.function(layers), dict(zip(indices, inputs.permute(1, 2, 0), strict=True))
    found: dict[Index, Tensor] = {}
    for index in reversed(indices):
        if index not in found:
            # Each nested derivative doubles the list: all that was there, and all of it once more along one axis.
            lifted: Callable[..., tuple[Tensor, ...]] = lambda points: (function(points),)  # noqa: E731
            path = below(index)[:1]
            for axis in np.repeat(np.arange(len(index)), index):
                lifted = partial(_with_derivative, lifted)
                path += [tuple(order + (at == axis) for at, order in enumerate(each)) for each in path]
            found |= dict(zip(path, lifted(*(given[each].clone() for each in path)), strict=True))
    return torch.stack([found[index] for index in indices]).permute(2, 0, 1)


def by_weights(
    module: Module, indices: Sequence[Index], layers: Sequence[Tensor], inputs: Tensor, cotangent: Tensor
) -> list[Tensor]:
    """For each layer [rows, *its shape], the gradient of each row's sum. The last axes of both are [rows, points]."""

    def total(own: list[Tensor], inputs: Tensor, cotangent: Tensor) -> Tensor:
        return (derivatives(module, indices, inputs, own) * cotangent).sum()

    with torch.inference_mode(False):
        own, inputs, cotangent = [each.clone() for each in layers], inputs.clone(), cotangent.clone()
        if inputs.shape[2] == 1:
            return [each[None] for each in torch.func.grad(total)(own, inputs[:, :, 0], cotangent[:, :, 0])]
        return torch.func.vmap(torch.func.grad(total), (None, 2, 2))(own, inputs, cotangent)


def _with_derivative(function: Callable[..., tuple[Tensor, ...]], *both: Tensor) -> tuple[Tensor, ...]:
    values, slopes = pushed(function, both[: len(both) // 2], both[len(both) // 2 :])
    return (*values, *slopes)
