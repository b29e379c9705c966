"""The user's own network for a problem, and the trials that it must pass to be a solution at all."""

import json
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import numpy as np
import sympy as sp
import torch
from torch import Tensor

from pinnrun.arrays import Array
from pinnrun.errors import BadInput
from pinnrun.problem.continuity import find_jump, is_slope_of
from pinnrun.problem.model import Problem
from pinnrun.representation.modules import Module
from pinnrun.representation.placed_module import by_weights, derivatives
from pinnrun.settings import MOST_WEIGHTS, Settings
from pinnrun.user_code import described

# Added to the first weights, so that a part which starts at zero shows too.
_NOISE = 0.1
_EDGES = np.linspace(-1, 1, 401)


def module_for(problem: Problem, settings: Settings, inputs: int, outputs: int) -> Module:
    taken = sp.Tuple(*problem.expressions(with_outputs=False)).atoms(sp.Derivative)
    order, chosen = max((len(each.variables) for each in taken), default=0), settings.representation
    factory = settings.code.target("representation", chosen.target)
    return _tried(chosen.target, factory, json.dumps(chosen.own), inputs, outputs, settings.seed, order)


@lru_cache(maxsize=8)
@torch.inference_mode(False)
def _tried(
    target: str, factory: Callable[..., Any], keys: str, inputs: int, outputs: int, seed: int, order: int
) -> Module:
    module, random = Module.of(target, factory, json.loads(keys), inputs, outputs, seed), np.random.default_rng(0)
    if (count := sum(rows * columns for rows, columns in module.shapes)) > MOST_WEIGHTS:
        raise BadInput(f"representation.target: {target} has {count:,} weights, and the limit is {MOST_WEIGHTS:,}.")
    layers = [
        torch.from_numpy(each + _NOISE * random.normal(size=each.shape) / each.shape[1] ** 0.5)
        for each in module.first_layers(random)
    ]
    try:
        _check_pointwise(module, layers, torch.from_numpy(random.uniform(-1, 1, (7, inputs))))
        _check_smooth(module, layers, order)
    except BadInput as error:
        raise BadInput(f"representation.target: {target} {error}") from None
    except Exception as error:  # The user's code can fail in any way.
        raise BadInput(
            f"representation.target: torch.func cannot differentiate {target}. {described(error)}"
        ) from error
    return module


def _check_pointwise(module: Module, layers: list[Tensor], points: Tensor) -> None:
    # The last matrix would spread a single column over all outputs, and so hide a wrong shape.
    function = module.function([*layers[:-1], layers[-1][:1]])
    if (whole := function(points)).shape != (len(points), module.outputs):
        raise BadInput(f"gave {list(whole.shape)} for {len(points)} points. Give [points, {module.outputs}].")
    alone = torch.cat([function(each[None]).reshape(1, -1) for each in points])
    if not torch.allclose(whole, alone, 1e-7, 1e-9):
        raise BadInput("gives a point a value that is not finite, is random, or depends on the other points.")
    jets = points.T[:, None, :, None].repeat(1, 2, 1, 1)
    by_weights(module, [(0,), (1,)], layers, jets, jets.new_ones(module.outputs, *jets.shape[1:]))


def _check_smooth(module: Module, layers: list[Tensor], order: int) -> None:
    """No point sees a kink. So a network with kinks can meet `u_xx = 0` everywhere that is tried, in any shape."""
    slant = torch.linspace(1, 0.7, module.inputs, dtype=torch.float64)[:, None]

    def along(count: int, shares: Array) -> Array:
        jets = torch.zeros(module.inputs, count + 1, len(shares), dtype=torch.float64)
        jets[:, 0], jets[:, 1:2] = slant * torch.from_numpy(shares), slant[:, :, None]
        return derivatives(module, [(each,) for each in range(count + 1)], jets, layers)[:, -1].sum(0).numpy()

    for count in range(order):
        if find_jump(partial(along, count), partial(along, count + 1), _EDGES) is not None:
            fault = ("jumps", "has kinks, as ReLU does", f"has a derivative of order {count} that jumps")[min(count, 2)]
            raise BadInput(
                f"{fault}, and the problem takes derivatives of order {order}. Its residual would be blind to that.\n"
                "Choose a smooth activation, such as tanh, sin, SiLU or GELU."
            )
    # Training takes one more derivative, by the weights.
    for count in range(order + 1):
        if not is_slope_of(partial(along, count), partial(along, count + 1), _EDGES[::4]):
            raise BadInput(
                f"has another derivative of order {count + 1} than autograd gives it.\n"
                "Look for a detach(), or write a normalisation out with mean() and sqrt()."
            )
