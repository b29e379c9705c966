"""What the rest of a run needs to know of an optimizer. It does not import torch, so checks can read it too."""

from dataclasses import dataclass

from pinnrun.settings import Settings


@dataclass(frozen=True)
class Traits:
    # It solves the linearised problem at each step. So it needs float64 and few weights, takes up trained weights
    # with no warmup, lowers the loss between its points as fast as on them, and its answers can take corrections.
    linearises: bool = False
    # A plateau of its loss means that it is stuck. Adam crosses long ones.
    stalls: bool = True
    # Its own steps use `optimizer.lr`, and not only those of a warmup.
    has_rate: bool = True


_TRAITS = {
    "gauss_newton": Traits(linearises=True, has_rate=False),
    "lbfgs": Traits(has_rate=False),
    "adam": Traits(stalls=False),
}


def traits_of(settings: Settings) -> Traits:
    if target := settings.optimizer.target:
        return getattr(settings.code.target("optimizer", target), "traits", Traits())
    return _TRAITS.get(settings.optimizer.name, Traits())
