"""jinns in float64: its natural gradient, with a backtracking search and an adaptive ridge, and self-scaled Broyden."""

import itertools
import math
from collections.abc import Callable
from functools import partial
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import jinns
import optax
from jax import Array
from jinns.data import PDEStatioBatch
from jinns.data._AbstractDataGenerator import AbstractDataGenerator
from jinns.loss import LossPDEStatio
from jinns.parameters import Params
from jinns.solver import GetJinnsVariableName

from benchmarks.race.jax_problems import Problem
from benchmarks.race.jax_training import SetUp, State, Step, initialised, race

SET_UPS = {
    "burgers": SetUp((12, 12, 12), 800, ridge=1e-2, adaptive=True, windows=4, first_steps=25, later_steps=10),
    "allen_cahn": SetUp(
        (10, 10, 10), 800, condition_weight=100, adaptive=True, windows=4, first_steps=40, later_steps=10
    ),
    "convection": SetUp(
        (12, 12), 200, "sin", condition_weight=1, windows=20, first_steps=15, later_steps=5, hands_on_ridge=True
    ),
    "kirsch": SetUp((14, 14, 14), 300, ridge=1e-4, trusted_length=0.25, redraw=20, natural_passes=500),
    "kovasznay": SetUp(
        (20, 20), 300, condition_weight=1, ridge=1e-4, trusted_length=0.25, redraw=math.inf, natural_passes=500
    ),
}


class Equations(jinns.loss.PDEStatio):
    """Time is a coordinate like any other here, since the initial values come as observations."""

    residuals: Callable = eqx.field(static=True, kw_only=True)

    def equation(self, point: Array, network: jinns.nn.PINN, params: Params) -> Array:
        return self.residuals(lambda at: network(at, params), point)


class GivenBatch(AbstractDataGenerator):
    """jinns's own generators know only boxes, and no values that change between windows."""

    batch: PDEStatioBatch
    rar_parameters: None = None

    def get_batch(self) -> tuple["GivenBatch", PDEStatioBatch]:
        return self, self.batch


# jinns hands on to an optimizer only such functions as have names that start with "callback".
def callback_loss(params: Params, loss: LossPDEStatio, batch: PDEStatioBatch) -> Array:
    return loss(params, batch)[0]


def callback_gradient(params: Params, loss: LossPDEStatio, batch: PDEStatioBatch) -> Params:
    return jax.grad(callback_loss)(params, loss, batch)


class Jinns:
    def __init__(self, problem: Problem, set_up: SetUp) -> None:
        self.problem, self.set_up = problem, set_up
        inputs = jax.eval_shape(problem.features, jax.ShapeDtypeStruct((2,), float)).size
        layers = []
        for sizes in itertools.pairwise([inputs, *set_up.hidden, problem.fields]):
            layers += [(eqx.nn.Linear, *sizes), (getattr(jnp, set_up.activation),)]
        outline = eqx.filter_eval_shape(lambda: jinns.nn.MLP(key=jax.random.key(0), eqx_list=tuple(layers[:-1])))
        self.network, weights = jinns.nn.PINN_MLP.create(
            eqx_network=initialised(outline, set_up),
            eq_type="PDEStatio",
            input_transform=lambda point, _: problem.features(point),
        )
        self.weights = Params(nn_params=weights, eq_params={})
        self.loss = LossPDEStatio(
            u=self.network,
            dynamic_loss=Equations(residuals=problem.equations),
            loss_weights=jinns.loss.LossWeightsPDEStatio(
                dyn_loss=1.0, observations=(float(set_up.condition_weight),) * len(problem.conditions)
            ),
            obs_slice=tuple(each.fields for each in problem.conditions),
            params=self.weights,
        )

    def field(self, weights: Params, point: Array) -> Array:
        return self.network(point, weights)

    def natural_gradient(self) -> tuple[optax.OptState, Step]:
        search = optax.scale_by_backtracking_linesearch(15, decrease_factor=0.5, increase_factor=math.inf)
        optimizer = jinns.optimizers.vanilla_ngd(gram_reg=self.set_up.ridge, linesearch=search)

        def step(state: State, points: Array, values: list[Array]) -> State:
            weights, kept = self._step(optimizer, state, points, values)
            # jinns's own ridge is constant. This one follows the length that the search accepted.
            length = optax.tree.get(kept.tx_state, "learning_rate") / self.set_up.trusted_length
            ridge = kept.ridge_reg * jnp.where(length >= 1, 0.4, jnp.where(length >= 0.5, 1, 2))
            return weights, eqx.tree_at(lambda each: each.ridge_reg, kept, jnp.clip(ridge, 1e-15, 1))

        return optimizer.init(self.weights), step

    def broyden(self) -> tuple[optax.OptState, Step]:
        optimizer = jinns.optimizers.scale_by_SSBroyden_family()
        variables = {"value": "train_loss_value", "grad_pt": "grads", "batch": "batch", "loss": "loss"}
        handed_on = {key: GetJinnsVariableName(name) for key, name in variables.items()}
        handed_on |= {"value_fn": callback_loss, "grad_fn": callback_gradient}
        return optimizer.init(self.weights), partial(self._step, optimizer, extra_optax_args_and_kwargs=handed_on)

    def _step(
        self, optimizer: optax.GradientTransformation, state: State, points: Array, values: list[Array], **options: Any
    ) -> State:
        observed = tuple(
            {"pinn_in": jnp.asarray(condition.points), "val": given, "eq_params": None}
            for condition, given in zip(self.problem.conditions, values, strict=True)
        )
        weights, _, _, _, _, kept, *_ = jinns.solve(
            n_iter=1,
            init_params=state[0],
            opt_state=state[1],
            data=GivenBatch(PDEStatioBatch(domain_batch=points, border_batch=None, obs_batch_dict=observed)),
            loss=self.loss,
            optimizer=optimizer,
            verbose=False,
            ahead_of_time=False,  # so that it is compiled once, with the step around it
            **options,
        )
        return weights, kept


if __name__ == "__main__":
    race(SET_UPS, Jinns)
