"""An unknown function's splines at given values of its arguments."""

from collections.abc import Sequence
from functools import reduce

import torch
from torch import Tensor

from pinnrun.representation.network import Tape
from pinnrun.representation.splines import Splines
from pinnrun.representation.subspace import Frames


class PlacedSplines:
    """Derivatives of some `orders` at the values of the arguments. An order of None stands for one that is zero."""

    def __init__(self, splines: Splines, arguments: Sequence[Tensor], orders: Sequence[Sequence[int] | None]) -> None:
        wanted = {(index, order) for each in orders if each is not None for index, order in enumerate(each)}
        tables = {(index, order): splines.axes[index].basis(arguments[index], order) for index, order in wanted}
        self.factors = [[tables[pair] for pair in enumerate(each or ())] for each in orders]
        self.blank = torch.zeros_like(arguments[0])

    def forward(self, layers: Sequence[Tensor], taped: bool) -> tuple[Tensor, Tape]:
        streams = [_summed(layers[0], each) if each else self.blank for each in self.factors]
        return torch.stack(streams)[None], Tape([], [])

    def backward(
        self, layers: Sequence[Tensor], tape: Tape, cotangent: Tensor, out: Tensor, frames: Frames | None
    ) -> None:
        for seeds, factors in zip(cotangent[0], self.factors, strict=True):
            if factors:
                slopes = reduce(lambda a, b: (a[:, None] * b).flatten(0, 1), factors, seeds[None])
                out += in_frames(slopes.unflatten(1, (out.shape[1], -1)).sum(2), frames)


def in_frames(slopes: Tensor, frames: Frames | None) -> Tensor:
    """From [weights, rows] to the columns of a subspace."""
    return slopes if frames is None else frames[0][0] * (frames[0][1].T @ slopes)


def _summed(weights: Tensor, factors: Sequence[Tensor]) -> Tensor:
    values = weights.view(-1, len(factors[-1])) @ factors[-1]
    for factor in reversed(factors[:-1]):
        values = (values.unflatten(0, (-1, len(factor))) * factor).sum(1)
    return values[0]
