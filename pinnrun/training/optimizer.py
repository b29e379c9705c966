"""What the training loop asks of an optimizer."""

from collections.abc import Mapping
from typing import Any, Protocol

from torch import Tensor

from pinnrun.residuals.system import System


class Optimizer(Protocol):
    @property
    def check_every(self) -> int:
        """Steps between validations on the held-out points."""

    @property
    def stuck(self) -> str | None:
        """Why no step can lower the loss, or None."""

    def step(self, system: System, vector: Tensor) -> tuple[Tensor, Tensor]:
        """New weights, and the plain rows at either the old or the new ones."""

    def allows_change(self) -> bool:
        """Whether the points and the weights of the loss may change before the next step."""

    def state(self) -> dict[str, Any]: ...

    def load(self, state: Mapping[str, Any]) -> None: ...
