"""Starting weights, and changes of shape or scale that leave the represented function as it is."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from pinnrun.arrays import Array
from pinnrun.problem.model import Problem
from pinnrun.representation import fields
from pinnrun.representation.model import Model, Subnetwork


def _xavier(rows: int, columns: int, depth: int, random: np.random.Generator) -> Array:
    return np.column_stack([random.normal(0, math.sqrt(2 / (rows + columns)), (rows, columns)), np.zeros(rows)])


def _torch(rows: int, columns: int, depth: int, random: np.random.Generator) -> Array:
    """What torch.nn.Linear does."""
    return random.uniform(-1, 1, (rows, columns + 1)) / math.sqrt(columns)


def _spread(rows: int, columns: int, depth: int, random: np.random.Generator) -> Array:
    """Neurons that bend at different places across the domain, so that the Jacobian has a high rank at once."""
    gain, largest_bias = (1.5, 1.0) if depth == 0 else (1.0, 0.3)
    bias = random.uniform(-largest_bias, largest_bias, rows)
    return np.column_stack([random.normal(0, gain / math.sqrt(columns), (rows, columns)), bias])


INITS: dict[str, Callable[[int, int, int, np.random.Generator], Array]] = {
    "spread": _spread,
    "torch": _torch,
    "xavier": _xavier,
}


def random_layers(subnetwork: Subnetwork, init: str, random: np.random.Generator) -> list[Array]:
    if subnetwork.splines is not None:
        return [np.zeros(subnetwork.shapes[0])]
    if subnetwork.module is not None:
        return subnetwork.module.first_layers(random)
    layers = [INITS[init](rows, columns - 1, depth, random) for depth, (rows, columns) in enumerate(subnetwork.shapes)]
    if init == "spread":
        # Starting near the offset keeps a nonlinear equation within the values for which it was written.
        layers[-1] *= 0.1
    return layers


def initial_weights(model: Model, init: str, random: np.random.Generator) -> Array:
    layers = [matrix.ravel() for subnetwork in model.subnetworks for matrix in random_layers(subnetwork, init, random)]
    return np.concatenate([np.zeros(len(model.constants)), *layers])


def reshaped(
    problem: Problem, model: Model, vector: Tensor, subnetworks: tuple[Subnetwork, ...], random: np.random.Generator
) -> tuple[Model, Tensor]:
    """The same fields on wider networks with more inputs. Nothing listens to the new neurons and inputs yet."""
    networks, stored = len(subnetworks), model.unpack(vector).layers
    grown = []
    for old, new, matrices in zip(model.subnetworks, subnetworks, stored, strict=False):
        if old.module is not None:
            grown.append(matrices)
            continue
        layers = [vector.new_tensor(matrix) for matrix in random_layers(new, "spread", random)]
        features = new.inputs.expressions(problem)
        for depth, (target, matrix) in enumerate(zip(layers, matrices, strict=True)):
            kept = list(range(matrix.shape[1] - 1))
            if depth == 0:
                kept = [features.index(feature) for feature in old.inputs.expressions(problem)]
            target[: len(matrix)] = 0
            target[: len(matrix), [*kept, -1]] = matrix
        grown.append(layers)
    model = replace(model, subnetworks=(*subnetworks, *model.subnetworks[networks:]))
    return model, model.pack(vector, [*grown, *stored[networks:]])


def rescaled(
    problem: Problem, model: Model, vector: Tensor, offsets: Mapping[str, float], scales: Mapping[str, float]
) -> tuple[Model, Tensor]:
    """The same function under other offsets and scales of the outputs."""
    vector, heads = vector.clone(), fields.heads(problem)
    for subnetwork, layers in zip(model.subnetworks, model.unpack(vector).layers, strict=True):
        names = [fields.name_of(output) for output in heads[subnetwork.head]]
        for last in layers[len(subnetwork.shapes) - 1 :: len(subnetwork.shapes)]:
            for name, rows in zip(names, last.chunk(len(names)), strict=True):
                rows *= model.scales[name] / scales[name]
                if not subnetwork.correction:
                    rows[:, subnetwork.biases] += (model.offsets[name] - offsets[name]) / scales[name]
    outputs = [fields.name_of(output) for head in heads for output in head]
    return replace(
        model,
        offsets={**model.offsets, **{name: offsets[name] for name in outputs}},
        scales={**model.scales, **{name: scales[name] for name in outputs}},
    ), vector


def with_subnetworks(model: Model, vector: Tensor, added: list[tuple[Subnetwork, list[Array]]]) -> tuple[Model, Tensor]:
    weights = [vector.new_tensor(matrix.ravel()) for _, layers in added for matrix in layers]
    return replace(model, subnetworks=(*model.subnetworks, *(subnetwork for subnetwork, _ in added))), torch.cat(
        [vector, *weights]
    )
