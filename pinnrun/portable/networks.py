"""One network of an answer: a trained one, a correction, a Runge–Kutta step, or the user's own."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from numpy.polynomial import legendre
from torch import Tensor

from pinnrun.arrays import Array
from pinnrun.portable.formulas import Formulas
from pinnrun.portable.polynomials import legendre_values
from pinnrun.portable.tensors import constant
from pinnrun.problem.model import Problem
from pinnrun.representation.model import Subnetwork
from pinnrun.representation.modules import pushed

# Each with its slope, from the argument and the value.
_ACTIVATIONS: dict[str, tuple[Callable[[Tensor], Tensor], Callable[[Tensor, Tensor], Tensor]]] = {
    "tanh": (torch.tanh, lambda z, y: 1 - y * y),
    "sin": (torch.sin, lambda z, y: z.cos()),
    "exp": (lambda z: z.clamp(min=-60.0).exp(), lambda z, y: y),
}


class Network:
    def __init__(self, problem: Problem, subnetwork: Subnetwork, layers: Sequence[Array]) -> None:
        self._problem, self._subnetwork, self._layers = problem, subnetwork, layers
        self._features = Formulas(subnetwork.inputs.expressions(problem), problem.coordinates)

    def __call__(self, points: Tensor) -> Tensor:
        """[points, outputs]"""
        nodes, axis = np.array(self._subnetwork.nodes), self._problem.time_axis
        if not len(nodes):
            return self._outputs(points)
        if self._subnetwork.stage_outputs:
            values = self._outputs(points).unflatten(1, (-1, len(nodes)))
        else:
            is_time = np.arange(points.shape[1]) == axis
            at_nodes = points[:, None] * constant(1.0 - is_time, points) + constant(np.outer(nodes, is_time), points)
            values = self._outputs(at_nodes.flatten(0, 1)).unflatten(0, (-1, len(nodes))).transpose(1, 2)
        half = (nodes[-1] - nodes[0]) / 2
        lagrange = np.linalg.inv(legendre.legvander((nodes - nodes[0]) / half - 1, len(nodes) - 1))
        weights = legendre_values((points[:, axis] - nodes[0]) / half - 1, len(nodes) - 1) @ constant(lagrange, points)
        return (values * weights[:, None]).sum(2)

    def _outputs(self, points: Tensor) -> Tensor:
        subnetwork, values = self._subnetwork, self._features(points)
        stored, count = tuple(constant(each, points) for each in self._layers), len(subnetwork.shapes)
        layers, direction = stored[:count], stored[count:]
        if (module := subnetwork.module) is not None:
            if not direction:
                return module.function(layers)(values)
            return pushed(lambda *own: (module.function(own)(values),), layers, direction)[1][0]
        activate, slope = _ACTIVATIONS[subnetwork.activation]
        z, change = _affine(layers[0], values), _affine(direction[0], values) if direction else None
        for depth in range(1, count):
            values = activate(z)
            if change is not None:
                change = (slope(z, values) * change) @ layers[depth][:, :-1].T + _affine(direction[depth], values)
            z = _affine(layers[depth], values)
        return z if change is None else change


def _affine(matrix: Tensor, values: Tensor) -> Tensor:
    return torch.addmm(matrix[:, -1], values, matrix[:, :-1].T)
