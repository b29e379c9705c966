"""A multilayer perceptron on streams of derivatives, with its own backward pass.

Values have the shape [width, streams, points]. A layer is one matrix whose last column is the bias, and its
input has a last row that is 1 in the value's stream and 0 in the others.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from pinnrun.representation.activations import ACTIVATIONS, Jets, pull_back, push_forward
from pinnrun.representation.streams import Streams
from pinnrun.representation.subspace import Frames


@dataclass(frozen=True)
class Tape:
    """What the backward pass reads: each layer's input, and the slopes of each activation."""

    inputs: Sequence[Tensor]
    slopes: Sequence[Jets]

    def at(self, points: Tensor) -> "Tape":
        slopes = [[stream[:, points] for stream in layer] for layer in self.slopes]
        return Tape([layer[:, :, points] for layer in self.inputs], slopes)


def _apply(matrix: Tensor, values: Tensor) -> Tensor:
    return torch.mm(matrix, values.flatten(1)).view(-1, *values.shape[1:])


def forward(
    layers: Sequence[Tensor], activation: str, streams: Streams, inputs: Tensor, taped: bool
) -> tuple[Tensor, Tape]:
    activate = ACTIVATIONS[activation]
    kept, slopes, values, unit = [inputs], [], inputs, inputs[-1]
    for matrix in layers[:-1]:
        z = _apply(matrix, values)
        values = z.new_empty((len(z) + 1, *z.shape[1:]))
        values[-1].copy_(unit)
        slope = activate(streams, z.unbind(1), values[:-1].unbind(1), taped)
        if taped:
            kept.append(values)
            slopes.append(slope)
    return _apply(layers[-1], values), Tape(kept, slopes)


def tangent(layers: Sequence[Tensor], direction: Sequence[Tensor], streams: Streams, tape: Tape) -> Tensor:
    """The first-order change of the outputs when the layers move along a direction."""
    change = _apply(direction[0], tape.inputs[0])
    for matrix, moved, inputs, slopes in zip(layers[1:], direction[1:], tape.inputs[1:], tape.slopes, strict=True):
        activated = torch.empty_like(change)
        push_forward(streams, slopes, change.unbind(1), activated.unbind(1))
        change = _apply(matrix[:, :-1], activated).add_(_apply(moved, inputs))
    return change


def backward(
    layers: Sequence[Tensor],
    trained: Sequence[int],
    streams: Streams,
    tape: Tape,
    cotangent: Tensor,
    out: Tensor,
    frames: Frames | None = None,
) -> None:
    """Add to `out` [trained weights, rows] the derivative of each row's sum of cotangent * output.

    Consecutive points share a row: one row for all gives a gradient, and one for each point a Jacobian.
    `trained` counts the leading neurons of each layer whose weights have a place in `out`. With `frames`, the places
    are those of a subspace.
    """
    end, rows = out.shape
    for depth in reversed(range(len(layers))):
        own, inputs = cotangent[: trained[depth]], tape.inputs[depth]
        if frames is not None:
            own, inputs = _apply(frames[depth][0].T, own), _apply(frames[depth][1].T, inputs)
        start = end - len(own) * len(inputs)
        if len(own):
            _add_products(own, inputs, out[start:end].view(len(own), len(inputs), rows))
        if start == 0:
            return
        end = start
        cotangent = pull_back(streams, tape.slopes[depth - 1], _apply(layers[depth][:, :-1].T, cotangent))


def _add_products(cotangent: Tensor, inputs: Tensor, out: Tensor) -> None:
    rows = out.shape[2]
    if rows == 1:
        out.squeeze(2).addmm_(cotangent.flatten(1), inputs.flatten(1).T)
    elif rows == inputs.shape[2]:
        for left, right in zip(cotangent.unbind(1), inputs.unbind(1), strict=True):
            out.addcmul_(left.unsqueeze(1), right)
    else:
        out += torch.einsum("isrq,jsrq->ijr", cotangent.unflatten(2, (rows, -1)), inputs.unflatten(2, (rows, -1)))
