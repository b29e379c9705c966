"""The user's own optimizer, held to the protocol where a slip would else show far from its cause."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pinnrun.errors import BadInput
from pinnrun.residuals.system import System
from pinnrun.settings import Settings
from pinnrun.user_code import described

_MEMBERS = ("check_every", "stuck", "step", "allows_change", "state", "load")
_STORABLE = (Tensor, np.ndarray, np.generic, bool, int, float, str, type(None))


class OwnOptimizer:
    def __init__(self, settings: Settings, vector: Tensor) -> None:
        self._target = settings.optimizer.target
        kind: Any = settings.code.target("optimizer", self._target)
        if isinstance(kind, type) and issubclass(kind, torch.optim.Optimizer):
            raise self._fault("is one of torch's, and needs a class around it that steps on one vector")
        try:
            self._own: Any = kind(settings, vector, **settings.optimizer.own)
        except Exception as error:  # The user's code can fail in any way.
            raise BadInput(f"optimizer.target: {self._target}(settings, vector) failed. {described(error)}") from error
        if lacking := [name for name in _MEMBERS if not hasattr(self._own, name)]:
            raise self._fault(f"has no {', '.join(lacking)}")

    @property
    def check_every(self) -> int:
        return self._own.check_every

    @property
    def stuck(self) -> str | None:
        return self._own.stuck

    def step(self, system: System, vector: Tensor) -> tuple[Tensor, Tensor]:
        found = self._own.step(system, vector)
        kinds = (
            [(getattr(each, "shape", None), getattr(each, "dtype", None)) for each in found]
            if isinstance(found, tuple)
            else None
        )
        if kinds != [(vector.shape, vector.dtype), ((len(system),), vector.dtype)]:
            raise self._fault(f"must step to a pair of {vector.dtype} tensors: the new weights, and then the rows")
        return found[0].detach(), found[1].detach()

    def allows_change(self) -> bool:
        return self._own.allows_change()

    def state(self) -> dict[str, Any]:
        state = self._own.state()
        for each in _unstorable(state) if isinstance(state, dict) else [state]:
            raise self._fault(
                f"has a {type(each).__name__} for its state(), which must be a dict of tensors, arrays, numbers, text "
                "and lists of these"
            )
        return state

    def load(self, state: Mapping[str, Any]) -> None:
        self._own.load(state)

    def _fault(self, words: str) -> BadInput:
        return BadInput(f"optimizer.target: {self._target} {words}. See docs/extending.md.")


def _unstorable(value: Any) -> Iterator[Any]:
    if isinstance(value, Mapping | list | tuple):
        for each in value.items() if isinstance(value, Mapping) else value:
            yield from _unstorable(each)
    elif not isinstance(value, _STORABLE):
        yield value
