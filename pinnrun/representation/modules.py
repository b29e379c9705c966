"""A user's own `torch.nn.Module`, as a function of matrices in the weight vector.

Each parameter that it trains is one matrix. A last one, [outputs, 2], has a factor and a shift for each output. It is
never trained, and lets the fields be rescaled without a look inside the module.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from pinnrun.arrays import Array
from pinnrun.errors import BadInput
from pinnrun.problem.user_functions import agree
from pinnrun.user_code import described

_MARKS = 8


@dataclass(frozen=True, eq=False)
class Module:
    """`factory` is the code that `target` names. It is None in a stored run, until the user has named it again.

    `trained` has the shape of each parameter, and `fixed` the module's other tensors, such as random features.
    `marks` are values by which a stored run knows that the code is still the same.
    """

    target: str
    keys: Mapping[str, Any]
    inputs: int
    outputs: int
    trained: Mapping[str, tuple[int, ...]]
    fixed: Mapping[str, Tensor]
    marks: Array
    factory: Callable[..., Any] | None

    @classmethod
    def of(
        cls, target: str, factory: Callable[..., Any], keys: Mapping[str, Any], inputs: int, outputs: int, seed: int
    ) -> "Module":
        blank = cls(target, keys, inputs, outputs, {}, {}, np.empty(0), factory)
        net = blank._built(seed)
        if any(isinstance(each, nn.UninitializedParameter) for each in net.parameters()):
            raise BadInput(f"representation.target: {target} has a lazy layer. Give that its size, from `inputs`.")
        trained = {name: tuple(each.shape) for name, each in net.named_parameters() if each.requires_grad}
        if not trained or any(each.is_complex() for each in net.parameters()):
            raise BadInput(f"representation.target: {target} needs parameters to train, and all must be real.")
        tensors: dict[str, Tensor] = dict(net.named_parameters()) | dict(net.named_buffers())
        for place, part in net.named_modules():
            plain = {name: each for name, each in vars(part).items() if isinstance(each, Tensor)}
            tensors |= {f"{place}.{name}".lstrip("."): each for name, each in plain.items()}
        fixed = {name: each.detach() for name, each in tensors.items() if name not in trained}
        module = replace(blank, trained=trained, fixed=fixed)
        return replace(module, marks=module._marked())

    @cached_property
    def shapes(self) -> list[tuple[int, int]]:
        own = [(shape[0] if shape else 1, math.prod(shape[1:])) for shape in self.trained.values()]
        return [*own, (self.outputs, 2)]

    def first_layers(self, random: np.random.Generator) -> list[Array]:
        """As its own code starts them."""
        parameters = dict(self._built(int(random.integers(2**31))).named_parameters())
        own = [parameters[name].detach().double().cpu().numpy() for name in self.trained]
        layers = [*own, np.tile([1.0, 0.0], (self.outputs, 1))]
        return [each.reshape(shape) for each, shape in zip(layers, self.shapes, strict=True)]

    def function(self, layers: Sequence[Tensor]) -> Callable[[Tensor], Tensor]:
        """From [points, inputs] to [points, outputs]."""
        *own, last = layers
        tensors = {name: each.view(shape) for (name, shape), each in zip(self.trained.items(), own, strict=True)}
        tensors |= {
            name: each.to(last if each.is_floating_point() else last.device) for name, each in self.fixed.items()
        }
        return lambda points: torch.func.functional_call(self._net, tensors, points) * last[:, 0] + last[:, 1]

    def check_unchanged(self) -> None:
        shapes = {name: tuple(each.shape) for name, each in self._net.named_parameters() if each.requires_grad}
        if shapes != self.trained or not agree(self._marked(), self.marks):
            raise BadInput(
                f"{self.target} is no longer the network that this run trained: the same weights give other values.\n"
                "Name the code as it was then, or start a new run."
            )

    def _marked(self) -> Array:
        """Its values for weights and at points that follow no pattern, and need no random numbers."""

        def spread(*shape: int) -> Tensor:
            return torch.arange(1, math.prod(shape) + 1, dtype=torch.float64).square().sin().view(shape)

        layers = [spread(*shape) / math.sqrt(shape[1]) for shape in self.shapes]
        try:
            return self.function(layers)(spread(_MARKS, self.inputs)).detach().numpy()
        except BadInput:
            raise
        except Exception as error:  # The user's code can fail in any way.
            raise BadInput(
                f"representation.target: {self.target} must take a tensor [points, {self.inputs}], and give one "
                f"[points, {self.outputs}]. {described(error)}"
            ) from error

    def __getstate__(self) -> dict[str, Any]:
        return {name: each for name, each in vars(self).items() if name != "_net"}

    @cached_property
    def _net(self) -> nn.Module:
        return self._built(0)

    def _built(self, seed: int) -> nn.Module:
        assert self.factory is not None
        try:
            with torch.random.fork_rng(devices=[]), torch.inference_mode(False):
                torch.default_generator.manual_seed(seed)
                net = self.factory(self.inputs, self.outputs, **self.keys)
        except Exception as error:  # The user's code can fail in any way.
            call = f"{self.target}({self.inputs}, {self.outputs})"
            raise BadInput(f"representation.target: {call} failed. {described(error)}") from error
        if not isinstance(net, nn.Module):
            raise BadInput(f"representation.target: {self.target} gave a {type(net).__name__}, not a torch.nn.Module.")
        for part in net.modules():
            if type(part) is nn.LayerNorm:
                part.forward = partial(_layer_norm, part)  # type: ignore[method-assign]
        # Dropout, and the statistics of a batch, would make the answer something else than a function of the point.
        return net.eval()


def pushed(
    function: Callable[..., tuple[Tensor, ...]], given: Sequence[Tensor], changes: Sequence[Tensor]
) -> tuple[tuple[Tensor, ...], tuple[Tensor, ...]]:
    """Its values and their changes. The transpose of a backward pass takes a third of the time of a nested `jvp`."""
    values, pull = torch.func.vjp(function, *given)[:2]
    push = torch.func.vjp(pull, tuple(map(torch.zeros_like, values)))[1]
    return values, push(tuple(changes))[0]


def _layer_norm(layer: nn.LayerNorm, values: Tensor) -> Tensor:
    """Torch's own has wrong derivatives beyond the second."""
    axes = tuple(range(-len(layer.normalized_shape), 0))
    values = values - values.mean(axes, keepdim=True)
    values = values / (values.square().mean(axes, keepdim=True) + layer.eps).sqrt()
    values = values if layer.weight is None else values * layer.weight
    return values if layer.bias is None else values + layer.bias
