"""The optimizers by name."""

from collections.abc import Callable

from torch import Tensor

from pinnrun.errors import BadInput
from pinnrun.settings import Settings
from pinnrun.training.adam import Adam
from pinnrun.training.gauss_newton import GaussNewton
from pinnrun.training.lbfgs import Lbfgs
from pinnrun.training.optimizer import Optimizer

OPTIMIZERS: dict[str, Callable[[Settings, Tensor], Optimizer]] = {
    "adam": Adam,
    "gauss_newton": GaussNewton,
    "lbfgs": Lbfgs,
}
_MEMBERS = (*Optimizer.__annotations__, *(name for name in vars(Optimizer) if not name.startswith("_")))


def optimizer_for(settings: Settings, vector: Tensor) -> Optimizer:
    if not (chosen := settings.optimizer).target:
        return OPTIMIZERS[chosen.name](settings, vector)
    optimizer = settings.code.target("optimizer", chosen.target)(settings, vector, **chosen.own)
    if lacking := [name for name in _MEMBERS if not hasattr(optimizer, name)]:
        raise BadInput(f"optimizer.target: {chosen.target} has no {', '.join(lacking)}. See docs/extending.md.")
    return optimizer
