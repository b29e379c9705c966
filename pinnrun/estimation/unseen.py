"""The part of an error that its estimate does not see.

A correction answers the residual that it explains. The residual that it leaves is taken to be magnified alike, into an
error that is a share of the correction's size: round a point and not only at it, since it need not change sign where
the correction does.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, cached_property, partial

import numpy as np
import sympy as sp

from pinnrun.arrays import Array
from pinnrun.estimation.centring import CentredReader
from pinnrun.estimation.estimate import Answer, Estimate
from pinnrun.estimation.shells import diverges_at_a_corner
from pinnrun.estimation.unresolved import truncated, unresolved
from pinnrun.loss.collocation import interior
from pinnrun.problem.calculus import differentiate
from pinnrun.problem.model import Problem
from pinnrun.problem.probes import sought
from pinnrun.problem.structure import equations
from pinnrun.problem.symbols import Nonlocal, Over
from pinnrun.representation import fields
from pinnrun.representation.approximation import Approximation
from pinnrun.residuals.engine import Engine
from pinnrun.residuals.reading import Reader, Reading
from pinnrun.sampling.sobol import even_points

# The size of a change round a point is its RMS on the even points in its bin. They go by the number of coordinates.
_EVEN_POINTS, _MOST_EVEN_POINTS, _IN_A_BIN = {1: 128, 2: 1024}, 4096, 16
# The share of that size which is unseen, however well the correction meets the equations, and however badly.
_LEAST_SHARE, _MOST_SHARE = 0.1, 1e3
# A fit's correction follows the data, and need not lower the residual, so that says little of what it leaves.
_MOST_IN_A_FIT = 1.0
# An estimate that sees the smooth part of an error leaves a wavy one, of which an integral keeps about this share.
# Patches hold the low moments of every residual, so in their own error far more cancels.
_UNCANCELLED, _UNCANCELLED_IN_PATCHES = 0.1, 0.01
# An estimate is blind if it leaves this share of a residual that is well above rounding, in scaled units.
_BLIND_SHARE, _BLIND_RESIDUAL = 0.9, 1e-6
# No estimate sees rounding. Outlines and the edges of pieces are placed only to about this share, and values follow.
ROUNDING = 1e-10
# One number may happen not to change between two degrees of patches, so a constant has this share of the fields' error.
_FIELDS_SHARE = 0.3
# The same in a fit, whose constants the readings hold. Two degrees of patches share more of a clamped edge's error.
_FIELDS_SHARE_IN_A_FIT, _FIELDS_SHARE_IN_A_PATCHED_FIT = 0.03, 0.1


def unseen_in_constants(answer: Answer, fields_error: float) -> dict[str, float]:
    """The least error of each, whatever its correction shows."""
    assert answer.estimate is not None
    patched = answer.approximation.cells is not None
    in_a_fit = _FIELDS_SHARE_IN_A_PATCHED_FIT if patched else _FIELDS_SHARE_IN_A_FIT
    share = in_a_fit if answer.estimate.agreement else _FIELDS_SHARE * patched
    return {
        name: max(share * fields_error * abs(value), answer.estimate.biases.get(name, 0.0))
        for name, value in answer.approximation.constants.items()
    }


def _is_blind(problem: Problem, estimate: Estimate) -> bool:
    """What it cannot follow may be a layer of any thinness, so it says nothing of derivatives."""
    noise = estimate.spread.least_in_scales(problem) if estimate.spread else 0.0
    return estimate.unexplained > max(_BLIND_SHARE * estimate.residual, _BLIND_RESIDUAL, noise)


class Comparison(CentredReader):
    """Reads a solution and its corrected answer. A reading's error is the unseen part."""

    def __init__(self, engine: Engine, pair: Sequence[Approximation], answers: Sequence[Answer]) -> None:
        super().__init__(engine, pair, [each.span for each in answers])
        self._estimates, self._last = [each.estimate for each in answers if each.estimate], answers[-1]
        self._blind = np.array([_is_blind(engine.problem, each) for each in self._estimates])
        self._most_share = _MOST_IN_A_FIT if any(each.spread for each in self._estimates) else _MOST_SHARE
        self._on_even_points: dict[tuple[sp.Expr, ...], Array] = {}
        self._even_values: dict[sp.Expr, Array] = {}
        self._diverges = cache(partial(diverges_at_a_corner, Reader(engine, pair)))

    def _integral(self, node: Over, points: Array) -> Reading:
        found = super()._integral(node, points)
        return replace(found, error=np.full(len(points), np.inf)) if self._diverges(node) else found

    @np.errstate(all="ignore")
    def _local(self, expression: sp.Expr, points: Array, normals: Array | None) -> Reading:
        found, windows = super()._local(expression, points, normals), self.windows(points)
        size, share = np.abs(found.values[0] - found.values[1]), self._shares[windows]
        blind = self._blind[windows]
        # Only an integrand has normals.
        if normals is None:
            size = np.fmax(size, self._around((expression,), points)[0])
        else:
            patched = self.approximations[0].cells is not None
            size *= np.where(blind, 1, _UNCANCELLED_IN_PATCHES if patched else _UNCANCELLED)
        if any(each.is_Derivative for each in sought(self.problem, expression)):
            share = np.where(blind, np.nan, np.fmax(share, self._left_at(points)))
        rounding = ROUNDING * np.abs(found.values[0]) if sought(self.problem, expression) else 0.0
        error = np.maximum(np.maximum(share * size, rounding), self._through_constants(expression, points, normals))
        return replace(
            found, error=np.maximum(error, self._unresolved(expression, points)) if normals is None else error
        )

    def _through_constants(self, expression: sp.Expr, points: Array, normals: Array | None) -> Array:
        error = np.zeros(len(points))
        for each in (each for each in self.problem.unknowns if not each.of and expression.has(each.symbol)):
            slope = self._uncentred([differentiate(expression, each.symbol)], points, normals)[0, 0]
            error += unseen_in_constants(self._last, self._fields_error)[each.name] * np.abs(slope)
        return error

    @cached_property
    def _fields_error(self) -> float:
        """About that of the verdict."""
        components = self.problem.components
        spreads = self._uncentred(components, self._even_points)[0].std(axis=1)
        errors = np.sqrt(self._squares(components).mean(axis=1))
        return self._estimates[-1].margin * float((errors / np.maximum(spreads, errors).clip(min=1e-300)).max())

    def _unresolved(self, expression: sp.Expr, points: Array) -> Array:
        windows, error = self.windows(points), np.zeros(len(points))

        def read(where: Array) -> Array:
            return self._whole_and_truncated.read(expression, where).values

        for window in np.unique(windows) if sought(self.problem, expression) else ():
            if (cells := self._estimates[window].corrected.cells) is not None:
                if expression not in self._even_values:
                    self._even_values[expression] = read(self._even_points)[0]
                own = windows == window
                error[own] = unresolved(self.problem, cells, points[own], read, self._even_values[expression])
        return error

    @cached_property
    def _whole_and_truncated(self) -> Reader:
        return Reader(self.engine, [self.approximations[1], truncated(self.problem, self.approximations[1])])

    @cached_property
    def _shares(self) -> Array:
        """For each window. A blind estimate's correction is enlarged to the residual that it leaves."""
        left = np.array([each.unexplained for each in self._estimates])
        explained = np.sqrt(np.maximum(np.array([each.residual for each in self._estimates]) ** 2 - left**2, 1e-300))
        shares = np.clip(left / explained, _LEAST_SHARE, self._most_share)
        if self._blind.any():
            components, scales = self.problem.components, self.approximations[0].model.scales
            sizes = np.sqrt(self._squares(components).mean(axis=1)) / [scales[fields.name_of(c)] for c in components]
            shares = np.where(self._blind, np.maximum(shares, left / max(sizes.max(), 1e-300)), shares)
        return shares

    def _left_at(self, points: Array) -> Array:
        """The share that the equations give at the points themselves.

        A derivative feels the residual where it is taken, as in a layer that lies between the estimate's points.
        """
        if not (residuals := tuple(each for each in equations(self.problem) if not each.has(Nonlocal))):
            return np.zeros(len(points))
        before, after = self._evaluated(residuals, points)
        explained = np.maximum(np.hypot(before - after, self._around(residuals, points)), 1e-300)
        return np.minimum(np.abs(after) / explained, self._most_share).max(axis=0)

    def _around(self, expressions: tuple[sp.Expr, ...], points: Array) -> Array:
        """[expressions, points]: the size of the change near each point, and over all of space up to its time."""
        problem, even, squares = self.problem, self._even_points, self._squares(expressions)
        shape = [max(1, round((len(even) / _IN_A_BIN) ** (1 / even.shape[1])))] * even.shape[1]
        theirs, ours = (
            np.ravel_multi_index(
                ((each - problem.low) / (problem.high - problem.low) * shape).astype(int).T, shape, "clip"
            )
            for each in (even, points)
        )
        counts = np.bincount(theirs, minlength=np.prod(shape)).clip(min=1)
        near = np.array([np.bincount(theirs, each, len(counts)) / counts for each in squares])[:, ours]
        earlier = np.searchsorted(problem.times(even), problem.times(points), side="right").clip(min=1)
        return np.sqrt(near + np.cumsum(squares, axis=1)[:, earlier - 1] / earlier)

    def _squares(self, expressions: tuple[sp.Expr, ...]) -> Array:
        """Of the changes on the even points."""
        if expressions not in self._on_even_points:
            before, after = self._evaluated(expressions, self._even_points)
            self._on_even_points[expressions] = np.nan_to_num((before - after) ** 2, posinf=0.0)
        return self._on_even_points[expressions]

    @cached_property
    def _even_points(self) -> Array:
        """In order of time."""
        count = _EVEN_POINTS.get(len(self.problem.coordinates), _MOST_EVEN_POINTS)
        ground = interior(self.problem, self.spans[0][0], self.spans[-1][1])
        points = even_points(ground, count, np.random.default_rng(0))[0].points
        return points[np.argsort(self.problem.times(points))]
