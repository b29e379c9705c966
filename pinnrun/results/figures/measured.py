"""Each observed column beside the fit, and sorted into traces: a sensor's readings in time, or a profile in space."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from pinnrun.arrays import Array
from pinnrun.results.figures.samples import thinned
from pinnrun.results.quantities import evaluate_distinct, varying_axes

if TYPE_CHECKING:
    import sympy as sp

    from pinnrun.problem.model import Observation, Problem
    from pinnrun.results.figures.view import RunView

MOST_COLUMNS, MOST_READINGS, MOST_TRACES = 8, 4000, 8
# On average. With fewer readings to a trace they count as scattered.
_READINGS_IN_A_TRACE = 4


@dataclass(frozen=True, eq=False)
class Trace:
    """The `rows` of a column that differ only in one coordinate, in its order. `where` names the others."""

    where: str
    rows: Array


@dataclass(frozen=True, eq=False)
class Measured:
    """Some or all of the `count` readings of one column. `axes` are the coordinates that its expression varies along.

    Its `traces` run `along` one of those, and scattered readings have none. `sigma` is the `stated` one, if any.
    """

    observation: str
    label: str
    expression: sp.Expr
    count: int
    points: Array
    values: Array
    fitted: Array
    wild: Array
    sigma: float | None
    stated: bool
    axes: tuple[int, ...]
    along: int | None
    traces: Sequence[Trace]

    @property
    def shown_traces(self) -> list[Trace]:
        chosen = np.linspace(0, len(self.traces) - 1, min(len(self.traces), MOST_TRACES))
        return [self.traces[index] for index in chosen.round().astype(int)]


def measured_columns(view: RunView) -> list[Measured]:
    """Of too many, first those that the verdict objects to."""
    columns = [
        (each, index)
        for each in view.problem.observations
        for index in range(len(each.labels))
        if np.isfinite(each.values[:, index : index + 1]).any()
    ]
    if len(columns) > MOST_COLUMNS and view.verdict:
        faulty = {(each.observation, each.label) for each in view.verdict.wild}
        faulty |= {(each.observation, each.label) for each in view.verdict.columns if each.misses}
        columns.sort(key=lambda pair: (pair[0].name, pair[0].labels[pair[1]]) not in faulty)
    return [_measured(view, *pair) for pair in columns[:MOST_COLUMNS]]


def _measured(view: RunView, observation: Observation, index: int) -> Measured:
    problem, verdict, expression = view.problem, view.verdict, observation.expressions[index]
    key = observation.name, observation.labels[index]
    wild = [each.row for each in (verdict.wild if verdict else ()) if (each.observation, each.label) == key]
    found = [each.sigma for each in (verdict.columns if verdict else ()) if (each.observation, each.label) == key]
    given, axes = np.flatnonzero(np.isfinite(observation.values[:, index])), varying_axes(problem, expression)
    along, group = _grouped(problem, observation.points[given], axes)
    # Of too many readings whole traces are kept, since a few of each would show the course of none.
    kept = np.flatnonzero(group % max(1, min(len(given) // MOST_READINGS, (group.max() + 1) // MOST_TRACES)) == 0)
    kept = np.union1d(kept[thinned(len(kept), MOST_READINGS)], np.flatnonzero(np.isin(given, wild)))
    rows = given[kept]
    points = observation.points[rows]
    return Measured(
        observation=key[0],
        label=key[1],
        expression=expression,
        count=len(given),
        points=points,
        values=observation.values[rows, index],
        fitted=evaluate_distinct(problem, view.solution.evaluate, expression, points),
        wild=np.isin(rows, wild),
        sigma=observation.sigma[index] or next(iter(found), None),
        stated=observation.sigma[index] is not None,
        axes=axes,
        along=along,
        traces=[] if along is None else list(_traces(problem, points, group[kept], axes, along)),
    )


def _grouped(problem: Problem, points: Array, axes: Sequence[int]) -> tuple[int | None, Array]:
    """The axis that gives the fewest traces, and the trace of each point. A few sensors are always drawn in time."""
    best: tuple[float, int | None, Array] = (np.inf, None, np.zeros(len(points), int))
    for axis in axes:
        others = [each for each in axes if each != axis]
        group = np.unique(points[:, others], axis=0, return_inverse=True)[1].ravel() if others else best[2]
        count = group.max() + 1
        rank = 0 if axis == problem.time_axis and count <= MOST_TRACES else count
        if (not others or count * _READINGS_IN_A_TRACE <= len(points)) and rank < best[0]:
            best = rank, axis, group
    return best[1:]


def _traces(problem: Problem, points: Array, group: Array, axes: Sequence[int], along: int) -> Iterator[Trace]:
    order = np.lexsort([points[:, along], group])
    for rows in np.split(order, np.flatnonzero(np.diff(group[order])) + 1):
        where = (f"{problem.coordinates[axis]} = {points[rows[0], axis]:.4g}" for axis in axes if axis != along)
        yield Trace(", ".join(where), rows)
