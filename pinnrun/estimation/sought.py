"""The columns of a Jacobian that belong to the problem's unknowns, and what is known of those before any data."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch

from pinnrun.arrays import Array
from pinnrun.calibration.evidence import Function
from pinnrun.calibration.identifiability import absorbed, free_changes
from pinnrun.calibration.posterior import FLAT, Posterior, Unknowns
from pinnrun.representation import fields
from pinnrun.representation.approximation import Approximation
from pinnrun.representation.model import Model
from pinnrun.representation.splines import Splines
from pinnrun.residuals.engine import Engine
from pinnrun.residuals.priors import raw_bounds


class Sought:
    """The unknown `constants` come first in the model, and the `functions` are its subnetworks with these numbers."""

    def __init__(self, engine: Engine, model: Model) -> None:
        problem, edges = engine.problem, model.column_edges
        self.constants = [each for each in problem.unknowns if not each.of]
        self.functions = {
            index: fields.functions(problem)[each.head - 1] for index, each in enumerate(model.subnetworks) if each.head
        }
        columns = np.arange(model.columns) < len(self.constants)
        for index in self.functions:
            columns[edges[index] : edges[index + 1]] = True
        self.columns, self.count = torch.as_tensor(columns, device=engine.device), int(columns.sum())

    def unknowns(self, approximation: Approximation) -> Unknowns:
        model, count = approximation.model, len(self.constants)
        weights = model.unpack(approximation.vector)
        raw, values, slopes = (each[:count].cpu().numpy() for each in (weights.raw, weights.constants, weights.slopes))
        guesses, stds = (np.array([getattr(each, key) for each in self.constants], float) for key in ("guess", "std"))
        low, high = np.reshape([raw_bounds(each, model) for each in self.constants], (-1, 2)).T - raw
        slopes = np.maximum(slopes, 1e-150)
        return Unknowns(
            centres=np.where(np.isnan(stds), 0.0, (guesses - values) / slopes),
            widths=np.nan_to_num(stds / slopes, nan=FLAT),
            low=low,
            high=high,
            functions=[
                Function(_splines(model, index), model.scales[each.name], each.std, each.lengths)
                for index, each in self.functions.items()
            ],
            weights=[weights.layers[index][0][0].cpu().numpy() for index in self.functions],
        )

    def under(self, approximation: Approximation, posterior: Posterior) -> Approximation:
        """With the likeliest prior of each function."""
        subnetworks = list(approximation.model.subnetworks)
        for index, mixture in zip(self.functions, posterior.mixtures, strict=True):
            splines = replace(_splines(approximation.model, index), prior=mixture.likeliest)
            subnetworks[index] = replace(subnetworks[index], splines=splines)
        return Approximation(replace(approximation.model, subnetworks=tuple(subnetworks)), approximation.vector)

    def smoothest(self, model: Model) -> list[int]:
        """The numbers, among the unknowns, of the constants and of each function's level and slope."""
        starts = np.cumsum([len(self.constants), *(model.subnetworks[index].columns for index in self.functions)])
        return [*range(starts[0]), *starts[:-1], *(starts[:-1] + 1)]

    def free(self, approximation: Approximation, design: Array, unmet: Array) -> tuple[list[str], Array]:
        """The unknowns that can change with no effect, and rows [count, unknowns] that measure each such change."""
        if not (coarse := list(self._coarse_directions(approximation))):
            return [], np.empty((0, self.count))
        names, directions = [name for name, _ in coarse], np.array([each for _, each in coarse])
        functions = [each.name for each in self.functions.values()]
        effects, start = design @ directions.T, len(self.constants)
        free, changes = free_changes(names, effects, unmet, functions)
        for index, function in self.functions.items():
            splines = _splines(approximation.model, index)
            own, start = design[:, start : start + splines.terms], start + splines.terms
            if function.std is None and not free:
                others = np.flatnonzero(np.array(names) != function.name)
                lost = others[absorbed(effects[:, others], own, splines)]
                free, changes = [*dict.fromkeys(names[each] for each in lost)], np.eye(len(names))[lost]
                free += [function.name] * bool(free)
        return free, changes @ np.linalg.pinv(directions.T)

    def _coarse_directions(self, approximation: Approximation) -> Iterator[tuple[str, Array]]:
        """Changes by a scale that no prior resists: of each constant, and of each function's level and variation."""
        model, start = approximation.model, len(self.constants)
        for unknown, direction in zip(self.constants, np.eye(start, self.count), strict=True):
            if unknown.std is None:
                yield unknown.name, direction
        for index, unknown in self.functions.items():
            splines, weights = _splines(model, index), model.unpack(approximation.vector).layers[index][0][0]
            shape = np.append(0.0, weights[1:].cpu().numpy())
            size = float(np.sqrt(np.mean((splines.mixing @ shape) ** 2)))
            if unknown.std is None:
                yield unknown.name, np.eye(1, self.count, start)[0]
            if unknown.std is None and size > 1e-6:
                yield unknown.name, np.pad(shape / size, (start, self.count - start - len(shape)))
            start += len(shape)


def _splines(model: Model, index: int) -> Splines:
    splines = model.subnetworks[index].splines
    assert splines is not None
    return splines
