"""Where a model is evaluated for a point that lies on a singularity of its features, or just outside the domain.

A direction from a corner has no value on the corner, and one that points out of the domain was never trained. Such a
point takes the limit from inside the domain.
"""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import sympy as sp

from pinnrun.arrays import Array
from pinnrun.problem.model import Problem
from pinnrun.problem.numeric import Evaluator, on_vertex
from pinnrun.problem.probes import probes, variation
from pinnrun.problem.symbols import DOMAIN, NET, Step
from pinnrun.representation.inputs import CORE, Corner
from pinnrun.representation.model import Model

# Steps into the domain, as shares of its size. The last passes the slack that points from a file are given.
_STEPS = 4.0 ** np.arange(-20, -7)
# Further from a corner than this, a point within that slack has nearly the direction of one inside.
_NEAR = 1e-3
# A change by this share of an expression's variation, over such a step, is a jump.
_JUMP = 1e-2
# Training has hardly a point this near a corner, as a share of the domain's size.
_UNSEEN = 1e-4


class SingularPoints:
    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self._distances: dict[Corner, sp.Expr] = {}

    def for_formulas(self, points: Array) -> Array:
        """Off the poles and branch cuts of the problem's own `inputs`, `enrichment` and `ansatz`."""
        if not self._rough:
            return points
        values = self._values(points)
        on_pole = ~np.isfinite(values).all(axis=0) | on_vertex(self.problem, sp.Tuple(*self._rough), points)
        rows = np.flatnonzero(on_pole | ~self._holds(points))
        # Most such points lie on a curved boundary, where nothing jumps, and need no search.
        shifts = _STEPS[-1] * self._scale * np.vstack([np.eye(points.shape[1]), -np.eye(points.shape[1])])
        rows = rows[np.any([self._jumps(values[:, rows], points[rows] + shift) for shift in shifts], axis=0)]
        if not len(rows):
            return points
        inner = self._inward(points[rows], lambda near: np.logical_and.reduce(np.isfinite(self._values(near))))
        jumps, points = self._jumps(values[:, rows], inner), points.copy()
        points[rows[jumps]] = inner[jumps]
        return points

    def for_networks(self, points: Array, model: Model) -> Array:
        """Out of each corner's core, along a direction that lies in the domain."""
        for corner in self.corners(model):
            if corner not in self._distances:
                self._distances[corner] = corner.distance(self.problem) * corner.size / self._size
            rows = np.flatnonzero(Evaluator(self.problem, points).values(self._distances[corner]) < _NEAR)
            if not len(rows):
                continue
            near, points = _out_of_core(corner, points[rows]), points.copy()
            stray = ~self.problem.space.contains(near[:, self.problem.space_axes], 0)
            if not corner.diffusivity:
                stray |= (near[:, corner.axes] == corner.position).all(axis=1)
            near[stray] = _out_of_core(corner, self._inward(near[stray]))
            # A face's features are sound at every time, and a later one would give another value.
            points[rows[:, None], corner.axes] = near[:, corner.axes]
        return points

    def corners(self, model: Model) -> list[Corner]:
        corners = dict.fromkeys(corner for each in model.subnetworks for corner in each.inputs.corners)
        return [each for each in (*corners, *self._poles) if not each.is_periodic(self.problem)]

    @property
    def is_rough(self) -> bool:
        """Whether a formula may have a pole or a cut."""
        return bool(self._rough)

    @cached_property
    def _rough(self) -> list[sp.Expr]:
        problem = self.problem
        known = {NET: sp.S.Half} | {each.symbol: sp.Float(each.guess or 1) for each in problem.unknowns}
        stated = [*problem.inputs, *(each.basis for each in problem.enrichment), *problem.ansatz.values()]
        return [
            each.xreplace(known)
            for each in stated
            if each.has(sp.atan2, sp.log, sp.Piecewise, Step)
            or any(not (power.exp.is_integer and power.exp.is_positive) for power in each.atoms(sp.Pow))
        ]

    @cached_property
    def _poles(self) -> list[Corner]:
        """The corners at which one of the `inputs` grows without bound, as log(r) does, past all that was trained."""
        problem, axes = self.problem, tuple(self.problem.space_axes)
        if not self._rough or not problem.inputs or len(axes) != 2:
            return []
        points = problem.join(problem.space.corners(), problem.high[problem.time_axis or 0])
        inner, poles = self._inward(points), np.zeros(len(points), bool)
        sites = [Evaluator(problem, points + times * (inner - points)) for times in (0, 1, 1000)]
        for each in problem.inputs:
            on, near, further = (site.values(each) for site in sites)
            poles |= ~np.isfinite(on) & (abs(near) > 1.1 * abs(further) + 1)
        return [Corner(axes, tuple(each[list(axes)]), self._size * _UNSEEN / CORE) for each in points[poles]]

    @cached_property
    def _variations(self) -> Array:
        return np.array([[variation(abs(each))] for each in self._values(probes(self.problem, DOMAIN).points)])

    @cached_property
    def _size(self) -> float:
        return float((self.problem.space.high - self.problem.space.low).max())

    @cached_property
    def _scale(self) -> Array:
        """Each coordinate's range, but so large that the least step is clear of rounding."""
        low, high = self.problem.low, self.problem.high
        return np.maximum(high - low, 1e-2 * np.maximum(abs(low), abs(high)))

    def _values(self, points: Array) -> Array:
        site = Evaluator(self.problem, points)
        return np.array([site.values(each) for each in self._rough])

    def _jumps(self, values: Array, points: Array) -> Array:
        with np.errstate(invalid="ignore"):
            return ~np.logical_and.reduce(abs(self._values(points) - values) <= _JUMP * self._variations)

    def _holds(self, points: Array) -> Array:
        problem = self.problem
        inside = np.logical_and.reduce((points >= problem.low) & (points <= problem.high), axis=1)
        return inside & problem.space.holds(points[:, problem.space_axes]) if problem.space_axes else inside

    def _inward(self, points: Array, fit: Callable[[Array], Array] | None = None) -> Array:
        """By the least step that gets inside, in the middle of the directions that do. Others stay where they are."""
        directions = np.random.default_rng(0).normal(size=(64, points.shape[1]))
        directions = np.vstack([directions, -directions]) / np.tile(np.linalg.norm(directions, axis=1), 2)[:, None]
        points, rows = points.copy(), np.arange(len(points))
        for step in _STEPS:
            if not len(rows):
                break
            around = points[rows, None] + step * self._scale * directions
            flat = around.reshape(-1, points.shape[1])
            good = (self._holds(flat) & (fit(flat) if fit else True)).reshape(len(rows), -1)
            best = np.where(good, good @ directions @ directions.T, -np.inf).argmax(axis=1)
            found = good.any(axis=1)
            points[rows[found]], rows = around[found, best[found]], rows[~found]
        return points


def _out_of_core(corner: Corner, points: Array) -> Array:
    if corner.diffusivity:
        return points
    offsets, points = points[:, corner.axes] - corner.position, points.copy()
    radii = np.hypot.reduce(offsets, axis=1, keepdims=True)
    within = (radii > 0) & (radii < CORE * corner.size)
    moved = corner.position + offsets / np.where(within, radii, 1) * (CORE * corner.size)
    points[:, corner.axes] = np.where(within, moved, points[:, corner.axes])
    return points
