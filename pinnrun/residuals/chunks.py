"""How points are cut into the chunks that go through a network together."""

import math

import numpy as np

from pinnrun.arrays import Array
from pinnrun.representation.model import Model
from pinnrun.residuals.engine import Engine, Mode
from pinnrun.residuals.formula import Formula
from pinnrun.residuals.site import cost

# Bytes of one layer's values in a chunk, and its most points: few enough for a CPU's cache, or enough to fill a GPU.
_CHUNK = {"cpu": (700_000, 3072), "cuda": (64_000_000, 65536)}
_LEAST_POINTS = 384


def borders(engine: Engine, model: Model, points: Array) -> list[int]:
    """Where long runs of points pass into another region. A chunk within one region needs only its own network."""
    if model.subnetworks[0].region is None:
        return []
    problem = engine.problem
    changes = np.flatnonzero(np.diff(problem.space.region_of(points[:, problem.space_axes]))) + 1
    return changes.tolist() if 100 * (len(changes) + 1) <= len(points) else []


def chunk_length(engine: Engine, model: Model, formula: Formula) -> float:
    room, most = _CHUNK[engine.device.type]
    if model.subnetworks[0].module is not None:
        # Each call of it costs more in Python than the cache could save.
        return most
    streams = max(map(len, formula.streams.values()), default=1)
    fitting = room / (model.subnetworks[0].sizes[1] * streams * engine.features.dtype.itemsize)
    # Corrections bring wide layers and long Jacobians.
    return min(max(fitting, _LEAST_POINTS), most / 3 if model.subnetworks[-1].correction else most)


def chunk_edges(engine: Engine, formula: Formula, points: Array, mode: Mode, length: float) -> list[int]:
    """Edges of runs of points that each cost about `length` passes. Neighbours at one time share their integrals."""
    if not len(points):
        return []
    by_point, by_time = cost(engine, formula, mode)
    costs, axis = np.full(len(points), float(by_point)), engine.problem.time_axis
    if axis is not None and by_time:
        costs += by_time / 4 * (np.diff(points[:, axis], prepend=np.nan) != 0)
    total = np.cumsum(costs)
    count = math.ceil(total[-1] / length)
    if count == 1:
        return [0, len(points)]
    inner = np.searchsorted(total, total[-1] * np.arange(1, count) / count)
    # Rows that fill whole cache lines are faster.
    aligned = inner - inner % 16 if len(points) > 256 * count and not by_time else inner
    return np.unique([0, *aligned, len(points)]).tolist()
