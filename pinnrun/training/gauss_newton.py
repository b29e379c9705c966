"""Levenberg–Marquardt with geodesic acceleration."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from pinnrun.residuals.linear import Linearised
from pinnrun.residuals.system import System
from pinnrun.settings import Settings

# The share of a step at which the residual's curvature along it is measured.
_PROBE = 0.1
_TRIES = 24
_FIRST_DAMPING = 1e-2


class GaussNewton:
    """The damping is kept as a multiple of the largest diagonal entry, so it does not depend on the loss's size."""

    check_every = 10

    def __init__(self, settings: Settings, vector: Tensor) -> None:
        self.damping = _FIRST_DAMPING
        self.streak = 0
        self.stuck: str | None = None

    def step(self, system: System, vector: Tensor) -> tuple[Tensor, Tensor]:
        plain = system.plain(vector)
        rows = plain * system.emphasis
        loss = float(rows @ rows)
        if not torch.isfinite(rows).all():
            return vector, plain
        linear = Linearised(system, vector)
        unit, least = float(linear.gram.diagonal().max()), torch.finfo(vector.dtype).eps
        damping, self.stuck = self.damping, None
        for tries in range(_TRIES):
            factor = linear.factor(damping * unit)
            if factor is not None:
                velocity = linear.step(factor, rows)
                ahead = system.residual(vector + _PROBE * velocity)
                curvature = (2 / _PROBE) * ((ahead - rows) / _PROBE - linear.push(velocity))
                trial = vector + velocity + linear.step(factor, curvature) / 2
                found = system.plain(trial)
                reached = float((found * system.emphasis).square().sum())
                if reached < loss:
                    self.streak = 0 if tries else self.streak + 1
                    self.damping = max(damping / (4 if self.streak > 2 else 2), least)
                    return trial, found
            damping *= 2.5 if tries < 4 else 10
        self.stuck = "no step lowers the loss any more"
        return vector, plain

    def allows_change(self) -> bool:
        return True

    def state(self) -> dict[str, Any]:
        return {"damping": self.damping, "streak": self.streak, "stuck": self.stuck}

    def load(self, state: Mapping[str, Any]) -> None:
        self.damping, self.streak, self.stuck = state["damping"], state["streak"], state["stuck"]
