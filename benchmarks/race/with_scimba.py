"""scimba on JAX in float64: its natural gradient, with Armijo's search and an adaptive ridge, and SS-Broyden."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from scimba_jax.nonlinear_approximation.approximation_spaces.approximation_spaces import ApproximationSpace
from scimba_jax.nonlinear_approximation.model_class.funcparam_matrix import ParamVecFunction
from scimba_jax.nonlinear_approximation.networks.mlp import MLP
from scimba_jax.nonlinear_approximation.numerical_solvers.projectors import Projector
from scimba_jax.nonlinear_approximation.optimizers.optimizers import AbstractOptimizer
from scimba_jax.physical_models.abstract_physical_model import AbstractPhysicalModel
from scimba_jax.physical_models.abstract_residuals import DataResidual

from benchmarks.race.jax_problems import Condition, Field, Problem
from benchmarks.race.jax_training import SetUp, State, Step, initialised, race

SET_UPS = {
    "burgers": SetUp((12, 12, 12), 800, ridge=1e-2, adaptive=True, windows=4, first_steps=25, later_steps=10),
    "allen_cahn": SetUp(
        (10, 10, 10), 800, condition_weight=30, halvings=3, adaptive=True, windows=4, first_steps=40, later_steps=10
    ),
    "convection": SetUp(
        (12, 12),
        200,
        "sin",
        condition_weight=1,
        windows=20,
        first_steps=15,
        later_steps=5,
        hands_on_ridge=True,
        halvings=2,
    ),
    "kirsch": SetUp((14, 14, 14), 300, ridge=1e-4, redraw=20, natural_passes=80),
    "kovasznay": SetUp((16, 16, 16), 400, condition_weight=3, natural_passes=0),
}


class Misfit(DataResidual):
    """A function of the fields at given points, less given values. Both come with each step."""

    def __init__(self, size: int, function: Callable[[Field, Array], Array]) -> None:
        super().__init__(size, "x", (np.empty((0, 2)), np.empty((0, size))))
        self.function = function

    def construct_residual(self, fields: ParamVecFunction) -> ParamVecFunction:
        def at_point(space: ApproximationSpace, point: Array) -> Array:
            return self.function(lambda at: fields(space, at), point)

        return ParamVecFunction(self.size, fields.dims, at_point, fields.f_type)


def _observed(condition: Condition) -> Misfit:
    return Misfit(condition.values.shape[1], lambda field, point: field(point)[condition.fields])


class Scimba:
    def __init__(self, problem: Problem, set_up: SetUp) -> None:
        self.problem, self.set_up = problem, set_up
        inputs = jax.eval_shape(problem.features, jax.ShapeDtypeStruct((2,), float)).size
        outline = jax.eval_shape(lambda: MLP(inputs, problem.fields, list(set_up.hidden), set_up.activation))
        networks = [(initialised(outline, set_up), "vec", problem.fields)]
        self.weights = ApproximationSpace({"x": 2}, networks, "x", problem.features)
        (self.fields,) = self.weights.create_variables()
        # The points come from outside, so it needs no sampler and no domain, whose making takes a second of compiling.
        self.model = AbstractPhysicalModel(time_domain=(0.0, 1.0))
        self.model.add_data_residual("inside", Misfit(problem.fields, problem.equations))
        self.loss_weights = {"inside": [1.0] * problem.fields}
        self.conditions = {f"condition {place}": each for place, each in enumerate(problem.conditions)}
        for label, condition in self.conditions.items():
            self.model.add_data_residual(label, _observed(condition))
            self.loss_weights[label] = [float(set_up.condition_weight)] * condition.values.shape[1]

    def field(self, weights: ApproximationSpace, point: Array) -> Array:
        return self.fields(weights, point)

    def natural_gradient(self) -> tuple[AbstractOptimizer, Step]:
        optimizer = self._optimizer(
            "ENG",
            linesearch="armijo",
            nb_max_steps=self.set_up.halvings,
            adaptive_matrix_regularization_increase=4.0,
            matrix_regularization=self.set_up.ridge,
            adaptive_matrix_regularization=True,
            adaptive_matrix_regularization_min=1e-15,
        )
        return optimizer, self._step

    def broyden(self) -> tuple[AbstractOptimizer, Step]:
        return self._optimizer("SS-Broyden"), self._step

    def _optimizer(self, name: str, **options: Any) -> AbstractOptimizer:
        return Projector(self.model, self.weights, None, name, weights=self.loss_weights, **options).optimizer

    def _step(self, state: State, points: Array, values: list[Array]) -> State:
        labelled = zip(self.conditions.items(), values, strict=True)
        sample = {label: (condition.points, given) for (label, condition), given in labelled}
        sample["inside"] = points, jnp.zeros((len(points), self.problem.fields))
        weights, optimizer = state
        _, weights, optimizer = optimizer.update(weights, sample)
        return weights, optimizer


if __name__ == "__main__":
    race(SET_UPS, Scimba)
