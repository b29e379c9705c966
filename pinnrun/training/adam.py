"""Adam, with a learning rate that is multiplied by `decay` every `decay_steps` steps.

It is written out because making any of torch's optimizers imports its compiler, which takes over a second.
"""

import math
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from pinnrun.residuals.system import System
from pinnrun.settings import Settings

_MEAN_MEMORY, _SQUARE_MEMORY, _EPSILON = 0.9, 0.999, 1e-8


class Adam:
    check_every = 100
    stuck: str | None = None

    def __init__(self, settings: Settings, vector: Tensor) -> None:
        self.settings, self.taken = settings.optimizer, 0
        self.mean, self.square = torch.zeros_like(vector), torch.zeros_like(vector)

    def step(self, system: System, vector: Tensor) -> tuple[Tensor, Tensor]:
        plain, gradient = system.gradient(vector)
        rate = self.settings.lr * self.settings.decay ** (self.taken // self.settings.decay_steps)
        self.taken += 1
        self.mean = self.mean.lerp(gradient, 1 - _MEAN_MEMORY)
        self.square = self.square.lerp(gradient.square(), 1 - _SQUARE_MEMORY)
        size = self.square.sqrt().div_(math.sqrt(1 - _SQUARE_MEMORY**self.taken)).add_(_EPSILON)
        return vector.addcdiv(self.mean, size, value=-rate / (1 - _MEAN_MEMORY**self.taken)), plain

    def allows_change(self) -> bool:
        return True

    def state(self) -> dict[str, Any]:
        return {"taken": self.taken, "mean": self.mean.cpu(), "square": self.square.cpu()}

    def load(self, state: Mapping[str, Any]) -> None:
        self.taken, self.mean, self.square = state["taken"], state["mean"].to(self.mean), state["square"].to(self.mean)
