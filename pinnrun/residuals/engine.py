"""What every evaluation of one problem shares: its device, its compiled formulas and its quadrature rules."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import sympy as sp
import torch

from pinnrun.arrays import Array
from pinnrun.problem.model import Problem
from pinnrun.representation.model import Model
from pinnrun.representation.placed import Features
from pinnrun.representation.singular import SingularPoints
from pinnrun.residuals.formula import Formula, compile_formula
from pinnrun.residuals.rules import Rules

# A side of an interface is this far from it, as a share of the coordinates' size: clear of rounding, yet no error.
_SIDE = 1e-11


@dataclass(frozen=True)
class Mode:
    """`detail` multiplies the nodes of integrals. `on_nodes` is for the stages of a Runge–Kutta step."""

    detail: int = 1
    on_nodes: bool = False


class Engine:
    def __init__(self, problem: Problem, dtype: torch.dtype = torch.float64, device: str = "cpu") -> None:
        self.problem = problem
        self.features = Features(problem, dtype, torch.device(device))
        self.singular = SingularPoints(problem)
        self.tensor = self.features.tensor
        self.device = self.features.device
        self._formulas: dict[tuple[tuple[sp.Expr, ...], bool, bool], Formula] = {}
        self.rules = Rules(problem)

    def formula(self, model: Model, expressions: Sequence[sp.Expr]) -> Formula:
        key = tuple(expressions), model.enriched, not any(subnetwork.nodes for subnetwork in model.subnetworks)
        if key not in self._formulas:
            self._formulas[key] = compile_formula(self.problem, *key)
        return self._formulas[key]

    def beside(self, points: Array, normals: Array, side: float) -> Array:
        """The points moved off their interface, along the normal (+1) or against it (-1)."""
        axes, moved = self.problem.space_axes, points.copy()
        size = np.maximum(np.abs(self.problem.low), np.abs(self.problem.high))[axes]
        moved[:, axes] += side * _SIDE * np.abs(normals * size).sum(1, keepdims=True) * normals
        return moved
