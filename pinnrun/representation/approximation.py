"""A function of the coordinates: a model together with its weights."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from pinnrun.representation.cells import Cells
from pinnrun.representation.model import Model
from pinnrun.representation.stepped import Windows


@dataclass(frozen=True, eq=False)
class Approximation:
    model: Model
    vector: Tensor

    def __post_init__(self) -> None:
        if self.vector.shape != (self.model.size,):
            raise ValueError(f"a model of {self.model.size} weights was given {tuple(self.vector.shape)}")

    @property
    def core(self) -> "Approximation":
        """The trained networks, without their corrections or patches."""
        model = self.without_patches.model
        trained = tuple(replace(each, active=None) for each in model.subnetworks if not each.correction)
        model = replace(model, subnetworks=trained)
        return Approximation(model, self.vector[: model.size])

    @property
    def cells(self) -> Cells | None:
        """Those of its patches, which come after its networks."""
        return self.model.subnetworks[-1].cells if self.model.subnetworks else None

    @property
    def windows(self) -> Windows | None:
        """Those of a stepped answer, which has nothing else."""
        return self.model.subnetworks[0].windows if self.model.subnetworks else None

    @property
    def has_networks(self) -> bool:
        return any(each.cells is None and each.windows is None for each in self.model.subnetworks)

    @property
    def without_patches(self) -> "Approximation":
        if self.cells is None:
            return self
        model = replace(self.model, subnetworks=self.model.subnetworks[:-1])
        return Approximation(model, self.vector[: model.size])

    @property
    def patches_alone(self) -> "Approximation":
        """Its patches on the offsets, without the networks under them."""
        model = replace(self.model, subnetworks=self.model.subnetworks[-1:])
        constants = len(model.constants)
        return Approximation(model, torch.cat([self.vector[:constants], self.vector[constants - model.size :]]))

    @property
    def corrected(self) -> bool:
        """Whether it has correction networks."""
        return any(each.correction for each in self.model.subnetworks)

    @property
    def constants(self) -> dict[str, float]:
        return dict(zip(self.model.constants, self.model.unpack(self.vector).constants.tolist(), strict=True))

    def converted(self, convert: Callable[[Tensor], Tensor]) -> "Approximation":
        """With its weights in another precision or on another device."""
        vector = convert(self.vector)
        return self if vector is self.vector else Approximation(self.model, vector)
