"""Expressions as they are reported: their integrals are adaptive, and what is left of those errors is counted."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import sympy as sp

from pinnrun.arrays import Array
from pinnrun.problem.numeric import Evaluator
from pinnrun.problem.probes import sought
from pinnrun.problem.symbols import INTERFACE, At, Jump, Nonlocal, Over
from pinnrun.representation.approximation import Approximation
from pinnrun.residuals.engine import Engine, Mode
from pinnrun.residuals.integrals import integrals
from pinnrun.residuals.system import evaluate

# A divergent integral has no value if it shows that with a larger error than this share of the integral of |f|.
_MOST_DIVERGENT = 0.03
# A difference may be too wavy to resolve, but its many nodes then sample it, to well within this share.
_MOST_MISSED = 0.2


@dataclass(frozen=True, eq=False)
class Reading:
    """`values` [approximations, points] of a real expression, their `error` [points], and where it is `divergent`."""

    values: Array
    error: Array
    divergent: Array


class Reader:
    """Reads approximations side by side, on the same nodes, so that their differences are not lost in quadrature.

    A reading's error is that of its integrals. With several approximations it is that of the first difference, and
    the integrals are only as exact as differences need.
    """

    def __init__(self, engine: Engine, approximations: Sequence[Approximation]) -> None:
        self.engine, self.problem, self.approximations = engine, engine.problem, approximations
        self._integrals: dict[tuple[Over, float], Array] = {}

    def read(self, expression: sp.Expr, points: Array, normals: Array | None = None) -> Reading:
        if self._is_local(expression):
            return self._local(expression, points, normals)
        if isinstance(expression, Over):
            return self._integral(expression, points)
        if isinstance(expression, At):
            moved = [Evaluator(self.problem, points).values(each) for each in expression.position]
            return self.read(expression.inner, np.column_stack(moved), normals)
        if isinstance(expression, Jump):
            assert normals is not None
            a, b = (self.read(expression.inner, self.engine.beside(points, normals, side), normals) for side in (-2, 2))
            return Reading(b.values - a.values, a.error + b.error, a.divergent | b.divergent)
        return self._combined(expression, points, normals)

    def _is_local(self, expression: sp.Expr) -> bool:
        """Whether the networks can give it in one piece."""
        return not expression.has(Over)

    def _local(self, expression: sp.Expr, points: Array, normals: Array | None) -> Reading:
        values = self._evaluated([expression], points, normals)[:, 0]
        return Reading(values, np.zeros(len(points)), np.zeros(len(points), dtype=bool))

    def _evaluated(self, expressions: Sequence[sp.Expr], points: Array, normals: Array | None = None) -> Array:
        """[approximations, expressions, points]"""
        return np.array(
            [
                evaluate(self.engine, each.model, each.vector, expressions, points, Mode(), normals)
                for each in self.approximations
            ]
        )

    def _integral(self, node: Over, points: Array) -> Reading:
        def integrand(nodes: Array, normals: Array) -> Array:
            beside = self.engine.beside(nodes, normals, -1) if node.place == INTERFACE else nodes
            found = self.read(node.inner, beside, normals)
            return np.vstack(
                [found.values[0], found.values[1:] - found.values[0], np.where(found.divergent, np.inf, found.error)]
            )

        times, which = np.unique(self.problem.times(points), return_inverse=True)
        if new := [time for time in times if (node, time) not in self._integrals]:
            found = integrals(self.engine, node, integrand, np.array(new), [each.model for each in self.approximations])
            first, *changes, error = found.values
            # Its value would only tell where the nodes stopped.
            first = np.where(found.divergent & (found.errors[0] > _MOST_DIVERGENT * found.masses[0]), np.nan, first)
            error = error + (np.minimum(found.errors, _MOST_MISSED * found.masses)[1] if changes else found.errors[0])
            table = np.array([first, *(first + each for each in changes), error, found.divergent])
            self._integrals |= {(node, time): column for time, column in zip(new, table.T, strict=True)}
        table = np.column_stack([self._integrals[node, time] for time in times])[:, which]
        return Reading(table[:-2], table[-2], table[-1] > 0)

    @np.errstate(invalid="ignore")
    def _combined(self, expression: sp.Expr, points: Array, normals: Array | None) -> Reading:
        """From its non-local values and what stands between them. Their errors add up."""
        parts = {part: self.read(part, points, normals) for part in dict.fromkeys(self._parts(expression))}

        def given(row: int, changed: Mapping[sp.Expr, Array]) -> Array:
            known = {part: reading.values[row] for part, reading in parts.items()}
            return Evaluator(self.problem, points, normals, known={**known, **changed}).values(expression)

        values, error = np.array([given(row, {}) for row in range(len(self.approximations))]), np.zeros(len(points))
        for part, reading in parts.items():
            up, down = (given(0, {part: reading.values[0] + side * reading.error}) - values[0] for side in (1, -1))
            error += np.where(np.isfinite(reading.error), np.fmax(np.abs(up), np.abs(down)), reading.error)
        return Reading(values, error, np.max([each.divergent for each in parts.values()], axis=0))

    def _parts(self, node: sp.Basic) -> Iterator[sp.Expr]:
        if isinstance(node, Nonlocal) or (isinstance(node, sp.Expr) and self._is_local(node)):
            yield from [node] if sought(self.problem, node) else []
        else:
            for argument in node.args:
                yield from self._parts(argument)
