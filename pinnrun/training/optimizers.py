"""The optimizers by name."""

from collections.abc import Callable

from torch import Tensor

from pinnrun.settings import Settings
from pinnrun.training.adam import Adam
from pinnrun.training.gauss_newton import GaussNewton
from pinnrun.training.lbfgs import Lbfgs
from pinnrun.training.optimizer import Optimizer
from pinnrun.training.own_optimizer import OwnOptimizer

OPTIMIZERS: dict[str, Callable[[Settings, Tensor], Optimizer]] = {
    "adam": Adam,
    "gauss_newton": GaussNewton,
    "lbfgs": Lbfgs,
}


def optimizer_for(settings: Settings, vector: Tensor) -> Optimizer:
    return (OwnOptimizer if settings.optimizer.target else OPTIMIZERS[settings.optimizer.name])(settings, vector)
