"""What patches are added to: networks, or only the fields' offsets."""

import itertools
from dataclasses import replace

import numpy as np
import sympy as sp
import torch

from pinnrun.arrays import Array
from pinnrun.patches.mesh import Elements
from pinnrun.problem.structure import is_calibrated
from pinnrun.representation import fields
from pinnrun.representation.approximation import Approximation
from pinnrun.representation.cells import Cells
from pinnrun.representation.model import Subnetwork
from pinnrun.representation.streams import Streams, single
from pinnrun.residuals.engine import Engine, Mode
from pinnrun.residuals.formula import Formula, Jet, compile_formula
from pinnrun.residuals.site import Site

_POINTS_AT_ONCE = 1024


class Background:
    """It keeps the networks' derivatives on each element, since most elements outlast a refinement.

    Patches are solved for on the CPU, so it has an engine there.
    """

    def __init__(self, engine: Engine, networks: Approximation) -> None:
        self.engine = engine if engine.device.type == "cpu" else Engine(engine.problem)
        self.networks = networks.converted(self.engine.tensor)
        self.model, self.alone = networks.model, not networks.model.subnetworks
        self.names = fields.output_names(engine.problem)[0]
        self.scales = np.array([self.model.scales[name] for name in self.names])
        # The first constants, which readings and priors determine, are not the equations' to move.
        self.held = len(engine.problem.unknowns) * is_calibrated(engine.problem)
        self._formulas: dict[tuple[sp.Expr, ...], Formula] = {}
        self._known: dict[tuple[Formula, bytes], Array] = {}

    @classmethod
    def of_offsets(cls, engine: Engine, like: Approximation) -> "Background":
        """With the constants and the scales of an approximation, and none of its networks."""
        model = replace(like.model, subnetworks=())
        return cls(engine, Approximation(model, like.vector[: model.size]))

    def formula(self, expressions: tuple[sp.Expr, ...]) -> Formula:
        """Each of its jets is one derivative."""
        if expressions not in self._formulas:
            self._formulas[expressions] = compile_formula(self.engine.problem, expressions, self.model.enriched, False)
        return self._formulas[expressions]

    def jets(self, formula: Formula, points: Array, elements: Elements) -> Array:
        """[jets, points]."""
        if self.alone or not formula.jets:
            offsets = [self.model.offsets[self.names[jet.output]] * (not any(jet.stream[0][0])) for jet in formula.jets]
            return np.reshape(offsets, (-1, 1))
        keys = [(formula, points[rows].tobytes()) for rows in elements]
        missing = np.array([key not in self._known for key in keys])
        if missing.any():
            table = _jets_of(self.engine, self.networks, formula, points[missing[elements.owner]])
            parts = np.split(table, np.cumsum(np.diff(elements.edges)[missing])[:-1], axis=1)
            self._known |= dict(zip(itertools.compress(keys, missing), parts, strict=True))
        return np.hstack([self._known[key] for key in keys])

    def constants(self, raw: Array) -> tuple[Array, Array]:
        """The constants for these entries of a weight vector, and their slopes by them. Held ones have none."""
        weights = replace(self.model, subnetworks=()).unpack(self.engine.tensor(raw))
        return weights.constants.numpy(), weights.slopes.numpy() * (np.arange(len(raw)) >= self.held)

    def with_patches(self, cells: Cells, coefficients: Array, raw: Array) -> Approximation:
        """`coefficients` [patches, components, terms] are in the user's units."""
        patches = Subnetwork.of_patches(cells, len(self.names), correction=not self.alone)
        matrix = (coefficients / self.scales[:, None]).transpose(1, 0, 2).ravel()
        vector = torch.cat([self.engine.tensor(raw), self.networks.vector[len(raw) :], self.engine.tensor(matrix)])
        return Approximation(replace(self.model, subnetworks=(*self.model.subnetworks, patches)), vector)


def outputs_of(engine: Engine, approximation: Approximation, points: Array) -> Array:
    """[components, points]: the fields before any ansatz or enrichment."""
    plain = single((0,) * points.shape[1])
    jets = tuple(Jet(0, output, plain) for output in range(len(engine.problem.components)))
    formula = replace(engine.formula(approximation.model, [sp.S.Zero]), jets=jets, streams={0: Streams((plain,))})
    return _jets_of(engine, approximation, formula, points)


def _jets_of(engine: Engine, approximation: Approximation, formula: Formula, points: Array) -> Array:
    """[jets, points]: the derivatives of the outputs that a formula reads."""
    model, formula = approximation.model, replace(formula, children=())
    weights, parts = model.unpack(engine.tensor(approximation.vector)), []
    for chunk in np.array_split(points, 1 + len(points) // _POINTS_AT_ONCE):
        parts.append(torch.stack(Site(engine, model, formula, chunk, None, Mode()).jets(weights)[0]).numpy())
    return np.hstack(parts)
