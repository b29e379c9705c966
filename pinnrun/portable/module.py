"""What `to_torch` gives."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

import torch
from torch import Tensor, nn

from pinnrun.errors import BadInput

# Some steps compare each point with every cell or member.
_POINTS_AT_ONCE = 4096


class Evaluation(Protocol):
    @property
    def inputs(self) -> Sequence[str]: ...

    @property
    def outputs(self) -> Sequence[str]: ...

    def __call__(self, points: Tensor, /) -> Tensor:
        """From [points, inputs] to [points, outputs], in float64."""


class Answer(nn.Module):
    """From a tensor [count, inputs] to a tensor [count] for each of the `outputs`, which is NaN outside the domain.

    It has no parameters. It computes in float64 on the device of the points, and answers in their type.
    """

    def __init__(self, evaluation: Evaluation, remake: Callable[[], "Answer"]) -> None:
        super().__init__()
        self.inputs, self.outputs = list(evaluation.inputs), list(evaluation.outputs)
        self._evaluation, self._remake = evaluation, remake

    def forward(self, points: Tensor) -> dict[str, Tensor]:
        if not isinstance(points, Tensor) or points.shape[-1:] != (len(self.inputs),):
            given = f"one of shape {list(points.shape)}" if isinstance(points, Tensor) else type(points).__name__
            raise BadInput(f"Give a tensor [count, {len(self.inputs)}] of {', '.join(self.inputs)}. Got {given}.")
        table = points.double().reshape(-1, len(self.inputs))
        blocks = table.split(_POINTS_AT_ONCE) if len(table) > _POINTS_AT_ONCE else [table]
        found = torch.cat([self._evaluation(each) for each in blocks])
        found = found.to(points.dtype) if points.is_floating_point() else found
        return {name: each.reshape(points.shape[:-1]) for name, each in zip(self.outputs, found.unbind(1), strict=True)}

    def extra_repr(self) -> str:
        return f"{', '.join(self.inputs)} -> {', '.join(self.outputs)}"

    def __reduce__(self) -> tuple[Any, ...]:
        return self._remake, ()
