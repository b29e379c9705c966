"""A Jacobian whose fields follow the unknowns: variable projection, for a basis in which the fields are linear.

Golub and Pereyra, "The differentiation of pseudo-inverses and nonlinear least squares problems whose variables
separate".
"""

import numpy as np
import torch
from torch import Tensor

from pinnrun.cancellation import cancellation_point
from pinnrun.estimation.sought import Sought
from pinnrun.residuals.dense import add_gram
from pinnrun.residuals.linear import barely_damped, solve
from pinnrun.residuals.system import System


class Singular(Exception):
    """The Jacobian is not finite, or has no factor."""


class SplitJacobian:
    """Of the plain rows: `of_unknowns` [rows, k] by the unknowns, and `of_fields` [others, rows]."""

    def __init__(self, system: System, vector: Tensor, unknowns: Sought, physical: Tensor) -> None:
        sought = self.sought = unknowns.columns
        self.physical, self.constants = physical, len(unknowns.constants)
        self.of_unknowns = vector.new_empty(len(system), int(sought.sum()))
        self.of_fields = vector.new_empty(len(sought) - int(sought.sum()), len(system))
        self.gram, start = vector.new_zeros(len(self.of_fields), len(self.of_fields)), 0
        for piece in system.jacobians(vector):
            rows = slice(start, start := start + piece.shape[1])
            self.of_unknowns[rows], self.of_fields[:, rows] = piece[sought].T, piece[~sought]
            if physical[rows].any():
                add_gram(self.gram, self.of_fields[:, rows] * physical[rows])

    def step(self, unknowns: Tensor, fields: Tensor) -> Tensor:
        """One step, or several side by side, in all the columns."""
        whole = fields.new_empty(len(self.sought), *fields.shape[1:])
        whole[self.sought], whole[~self.sought] = unknowns, fields
        return whole

    def of_fields_alone(self, fields: Tensor) -> Tensor:
        return self.step(fields.new_zeros(self.of_unknowns.shape[1], *fields.shape[1:]), fields)


class Projection:
    """Least squares in the fields alone, with these `weights` on the rows. They are 1 for the physics."""

    def __init__(self, jacobian: SplitJacobian, weights: Tensor) -> None:
        self.jacobian, self.weights = jacobian, weights
        gram = jacobian.gram.clone()
        for rows in torch.nonzero(~jacobian.physical & (weights > 0))[:, 0].split(2048):
            add_gram(gram, jacobian.of_fields[:, rows] * weights[rows])
        if not gram.diagonal().isfinite().all() or (factor := barely_damped(gram)) is None:
            raise Singular
        self.factor = factor

    def fields(self, rows: Tensor) -> Tensor:
        """The steps that best remove weighted rows [rows] or [rows, k]."""
        cancellation_point()
        return -solve(self.factor, self.jacobian.of_fields @ (rows.t() * self.weights).t())

    def change(self, fields: Tensor) -> Tensor:
        """Of the weighted rows."""
        return ((self.jacobian.of_fields.T @ fields).t() * self.weights).t()

    def followed(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        """The fields' steps for rows [rows, k], and what they leave. The last column is freed of the damping too."""
        steps = self.fields(rows)
        left = rows + self.change(steps)
        further = self.fields(left[:, -1])
        steps[:, -1] += further
        left[:, -1] += self.change(further)
        return steps, left

    def spent(self, random: np.random.Generator, probes: int = 32) -> float:
        """The degrees of freedom that the fields take from the readings: a trace, by random signs."""
        measured = torch.nonzero(~self.jacobian.physical & (self.weights > 0))[:, 0]
        signs = np.eye(len(measured)) if len(measured) <= probes else random.choice([-1, 1], (len(measured), probes))
        rows = self.weights.new_zeros(len(self.weights), signs.shape[1])
        rows[measured] = rows.new_tensor(signs / (1 if len(measured) <= probes else probes**0.5))
        return -float((rows * self.change(self.fields(rows))).sum()) if len(measured) else 0.0
