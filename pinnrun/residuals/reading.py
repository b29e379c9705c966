"""Expressions as they are reported: their integrals are adaptive, and what is left of those errors is counted."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import sympy as sp

from pinnrun.arrays import Array
from pinnrun.geometry.cubature import Integrals
from pinnrun.problem.model import Problem
from pinnrun.problem.numeric import Evaluator
from pinnrun.problem.probes import sought
from pinnrun.problem.symbols import INTERFACE, At, Jump, Nonlocal, Over
from pinnrun.representation.approximation import Approximation
from pinnrun.residuals.engine import Engine, Mode
from pinnrun.residuals.integrals import integrals
from pinnrun.residuals.system import evaluate


@dataclass(frozen=True, eq=False)
class Reading:
    """`values` [approximations, points] of a real expression, and an `error` [points] of the first one's."""

    values: Array
    error: Array


class Reader:
    """Reads approximations side by side, on the same nodes, so that their differences hold no error of quadrature.

    A reading's error is that of its integrals. With several approximations, those are only as exact as the
    differences need.
    """

    def __init__(self, engine: Engine, approximations: Sequence[Approximation]) -> None:
        self.engine, self.problem, self.approximations = engine, engine.problem, approximations
        self._known: dict[tuple[Over, float], Array] = {}

    def read(self, expression: sp.Expr, points: Array, normals: Array | None = None) -> Reading:
        if not expression.has(Over):
            values = [
                evaluate(self.engine, each.model, each.vector, [expression], points, Mode(), normals)[0]
                for each in self.approximations
            ]
            return Reading(np.array(values), np.zeros(len(points)))
        if isinstance(expression, Over):
            found = self.integrals(expression, points)
            first, *changes, inner_error = found.values
            return Reading(first + np.array([0 * first, *changes]), found.errors[0] + inner_error)
        if isinstance(expression, At):
            return self.read(expression.inner, positions_of(self.problem, expression, points), normals)
        if isinstance(expression, Jump):
            assert normals is not None
            a, b = (self.read(expression.inner, self.engine.beside(points, normals, side), normals) for side in (-2, 2))
            return Reading(b.values - a.values, a.error + b.error)
        return combined(self.problem, expression, points, normals, lambda part: self.read(part, points, normals))

    def integrals(self, node: Over, points: Array) -> Integrals:
        """At the points' times. The rows are the first approximation, each other less that, and its own error."""
        axis = self.problem.time_axis
        times, which = np.unique(np.zeros(len(points)) if axis is None else points[:, axis], return_inverse=True)
        if new := [time for time in times if (node, time) not in self._known]:

            def integrand(nodes: Array, normals: Array) -> Array:
                beside = self.engine.beside(nodes, normals, -1) if node.place == INTERFACE else nodes
                found = self.read(node.inner, beside, normals)
                return np.vstack([found.values[0], found.values[1:] - found.values[0], found.error])

            found = integrals(self.engine, node, integrand, np.array(new), [each.model for each in self.approximations])
            table = np.transpose([found.values, found.errors, found.masses], (2, 0, 1))
            self._known |= {(node, time): each for time, each in zip(new, table, strict=True)}
        return Integrals(*np.stack([self._known[node, time] for time in times], axis=-1)[..., which])


def positions_of(problem: Problem, node: At, points: Array) -> Array:
    plain = Evaluator(problem, points)
    return np.column_stack([plain.values(each) for each in node.position])


@np.errstate(invalid="ignore")
def combined(
    problem: Problem, expression: sp.Expr, points: Array, normals: Array | None, read: Callable[[sp.Expr], Reading]
) -> Reading:
    """From the readings of its non-local values and of what stands between them. Their errors add up."""
    parts = {part: read(part) for part in dict.fromkeys(_parts(problem, expression))}

    def given(row: int, changed: Mapping[sp.Expr, Array]) -> Array:
        known = {part: reading.values[row] for part, reading in parts.items()}
        return Evaluator(problem, points, normals, known={**known, **changed}).values(expression)

    count = len(next(iter(parts.values())).values)
    values, error = np.array([given(row, {}) for row in range(count)]), np.zeros(len(points))
    for part, reading in parts.items():
        up, down = (np.abs(given(0, {part: reading.values[0] + side * reading.error}) - values[0]) for side in (1, -1))
        error += np.where(np.isinf(reading.error), np.inf, np.fmax(up, down))
    return Reading(values, error)


def _parts(problem: Problem, node: sp.Basic) -> Iterator[sp.Expr]:
    if isinstance(node, Nonlocal) or (isinstance(node, sp.Expr) and not node.has(Nonlocal)):
        yield from [node] if sought(problem, node) else []
    else:
        for argument in node.args:
            yield from _parts(problem, argument)
