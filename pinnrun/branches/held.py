"""A problem in patches whose constants are held at any values that are asked for, and are not solved for."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import torch

from pinnrun.arrays import Array
from pinnrun.loss.windows import time_range
from pinnrun.patches.background import Background
from pinnrun.patches.cutting import first_tree
from pinnrun.patches.discrete import Discrete, Unknowns
from pinnrun.patches.mesh import Mesh
from pinnrun.patches.newton import Solved, factored
from pinnrun.patches.refining import refined
from pinnrun.patches.rows import Linearised
from pinnrun.patches.solver import degree_for
from pinnrun.problem.model import Problem
from pinnrun.representation.approximation import Approximation
from pinnrun.representation.legendre import degrees
from pinnrun.representation.model import Model
from pinnrun.residuals.engine import Engine
from pinnrun.training.fitting import guessed_values

# A search only has to tell solutions apart, so its meshes are small. By the number of coordinates.
_MOST_WEIGHTS = (4000, 9000, 7000)
# A smaller overlap with a shape is taken for none.
_TELLING = 1e-3


class _HeldBackground(Background):
    def constants(self, raw: Array) -> tuple[Array, Array]:
        """With no slope, no step moves it."""
        return raw, np.zeros_like(raw)


class Held:
    """The `raw` of its unknowns are the constants' values themselves."""

    def __init__(self, problem: Problem, offsets: Mapping[str, float], scales: Mapping[str, float]) -> None:
        self.problem, self.degree, dimension = problem, degree_for(problem), len(problem.coordinates)
        names = tuple(each.name for each in problem.unknowns)
        self._model = Model((), names, (False,) * len(names), offsets, scales)
        self.background = _HeldBackground(Engine(problem), Approximation(self._model, torch.zeros(len(names))))
        self._most_patches = _MOST_WEIGHTS[dimension - 1] // len(degrees(dimension, self.degree))

    def first(self) -> Discrete:
        tree = first_tree(self.problem, time_range(self.problem), 2 * self._most_patches)
        return Discrete(Mesh(self.background.engine, tree, self.degree), self.background)

    def finer(self, linear: Linearised, unknowns: Unknowns) -> Discrete | None:
        """Where these unknowns leave a residual. None if that would be too large."""
        tree, cells = refined(Solved(linear, unknowns, True)), linear.discrete.cells
        if not 0 < len(tree.leaves) - len(cells.tree.leaves) <= self._most_patches - len(cells):
            return None
        return Discrete(Mesh(self.background.engine, tree, self.degree), self.background)

    def function(self, discrete: Discrete, coefficients: Array, constants: Mapping[str, float]) -> Approximation:
        """Without the held constants, and with these."""
        offsets, scales = ({**each, **constants} for each in (self._model.offsets, self._model.scales))
        model = Model((), tuple(constants), (False,) * len(constants), offsets, scales)
        raw = np.zeros(len(constants))
        background = Background(self.background.engine, Approximation(model, torch.tensor(raw)))
        return background.with_patches(discrete.cells, coefficients, raw)


def linearised(discrete: Discrete, coefficients: Array, *constants: float) -> Linearised:
    return factored(discrete, Unknowns(coefficients, np.array(constants)))


def change(linear: Linearised, step: Array) -> Array:
    """What a step adds to the coefficients."""
    return linear.moved(replace(linear.unknowns, coefficients=0 * linear.unknowns.coefficients), step).coefficients


def step_for(linear: Linearised, coefficients: Array) -> Array:
    """The step that adds these coefficients, with no change in any integral."""
    return np.concatenate(
        [np.zeros(linear.jacobian.border.shape[1]), (coefficients / linear.sizes[:, :, None]).ravel()]
    )


def zeros(discrete: Discrete) -> Array:
    return np.zeros((len(discrete.cells), len(discrete.problem.components), discrete.cells.terms))


def guessed_coefficients(discrete: Discrete) -> Array:
    """Of the fields' guesses. A field with none stays at its offset. Under an ansatz these are only a rough shape."""
    problem, background = discrete.problem, discrete.background
    points, offsets = discrete.mesh.interior.points, [background.model.offsets[name] for name in background.names]
    values = guessed_values(problem, points)
    table = [
        values.get(each, offset) - offset + 0 * points[:, 0]
        for each, offset in zip(problem.components, offsets, strict=True)
    ]
    return discrete.fit(np.transpose(table))


def upward(discrete: Discrete, shapes: Array) -> Array:
    """The mix of these coefficients [count, patches, components, terms] that settles an arbitrary sign or mix.

    It is the one most like a positive constant, as a ground state or a population is. If they are all odd, it is
    positive toward the low corner.
    """
    problem, interior = discrete.problem, discrete.mesh.interior
    roots, unit = np.sqrt(interior.weights), (interior.points - problem.low) / (problem.high - problem.low)
    table = np.array([(discrete.sampled(each) / discrete.background.scales).T * roots for each in shapes])
    gram = np.tensordot(table, table, ((1, 2), (1, 2)))
    for wanted in (roots, roots * np.exp(-4 * unit @ 0.6 ** np.arange(unit.shape[1]))):
        for values in table.transpose(1, 2, 0):
            mix = np.linalg.lstsq(gram, wanted @ values)[0]
            if np.linalg.norm(values @ mix) > _TELLING * np.linalg.norm(wanted):
                return mix
    return np.eye(len(shapes))[0]
