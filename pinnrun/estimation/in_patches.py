"""An answer's error by patches, which are refined until it settles, and which can take the answer's place.

The patches' own error is told by solving again two degrees lower, on other Gauss points.
"""

import contextlib
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

import numpy as np

from pinnrun.arrays import Array
from pinnrun.estimation.assessment import LARGEST_CREDIBLE, Assessment
from pinnrun.estimation.estimate import Answer, Estimate
from pinnrun.estimation.outputs import seen_errors
from pinnrun.patches.background import Background
from pinnrun.patches.cutting import Unsolvable, may_cut
from pinnrun.patches.newton import Solved
from pinnrun.patches.solvability import free_field, imbalance
from pinnrun.patches.solver import PatchSolver
from pinnrun.representation.approximation import Approximation
from pinnrun.residuals.engine import Engine

# Time and memory are bounded by this. Patches that only confirm a small error, or only try, stop sooner.
MOST_WEIGHTS, _MOST_TO_CONFIRM, _MOST_TO_TRY = 40_000, 2_000, 16_000
# Patches that take over are estimated, and so kept safe, before they pass this size.
_FIRST_WEIGHTS = 24_000
# The degrees between the two solves that are compared.
_LOWER = 2
# Finer patches are worse conditioned. In a very slender part they can be so many times worse, and refining then ends.
_WORSE = 100.0
# Patches that are of use explain most of an error, whatever they leave of the residual at a singular point.
MOST_UNEXPLAINED = 0.6
# At a singular corner two degrees gain little, so patches are wrong by up to this many times what those change. On a
# line more patches cost next to nothing, and a singular source converges more slowly still.
_SLOWEST, _SLOWEST_ON_A_LINE, _SLOWEST_IF_STUCK = 2.0, 20.0, 100.0
# Patches on a line that are graded below this share of it may have such a source.
_SINGULAR = 1e-5
# However much two degrees lower the residual, an answer's error is taken as at least this many times their change.
_LEAST_MARGIN = 1.5
# However little two degrees change, a residual in the fields' scales leaves at least this share of itself as error.
_LEAST_GAIN = 0.1
# An estimate has settled when the patches' own error is this share of it, and is of use up to the second.
_SETTLED, _OF_USE = 0.3, 1.0
# Patches bear out another estimate within this factor, if with their doubt they are within so many times the aim.
_ALIKE, _CONFIRMED = 1.5, 2.0
# An error this far within the aim, or this near to rounding, is not worth resolving.
_FAR_WITHIN, _ROUNDING = 1e-3, 1e-10
# A residual this large, in the fields' scales, is that of no solution.
_TRAPPED = 0.2
# Newton's method is taken this far within the error in question.
_NEWTON = 0.01
# An output may never settle, as at a singular point. So it gets so many levels more than the fields need.
_LEVELS_FOR_OUTPUTS = 4
# An output that is uncertain by more than this share of itself is one that should be zero.
_ZERO_OUTPUT = 0.5


@dataclass(frozen=True, eq=False)
class Check:
    """`error` is the answer's distance from the `solved` patches, and `doubt` their own error."""

    solved: Solved
    error: float
    doubt: float

    @property
    def of_use(self) -> bool:
        return self.doubt <= _OF_USE * self.error

    @property
    def settled(self) -> bool:
        return self.doubt <= _SETTLED * self.error


class InPatches:
    """For one window, which starts from `before`. `aim` is the error that matters."""

    def __init__(
        self,
        engine: Engine,
        span: tuple[float, float],
        before: Approximation | None,
        assess: Callable[[Sequence[Answer]], Assessment],
        aim: float,
    ) -> None:
        self.engine, self.span, self.before, self.aim, self._assess = engine, span, before, aim, assess
        self._errors: WeakKeyDictionary[Solved, Array] = WeakKeyDictionary()

    def check(self, approximation: Approximation, expected: float, alone: bool) -> Check | None:
        """The patches lie on its networks, or replace them if `alone`. Its error is `expected` to be about so large.

        None if they cannot serve. If Newton's method fails on every mesh, the doubt is infinite.
        """
        solver, found = self._solver(approximation, alone, min(expected, 1e-2)), None
        steady, ratio, measured_at = self.engine.problem.time is None, 0.0, 0
        most = MOST_WEIGHTS if steady else _MOST_TO_TRY
        confirming = expected <= (_CONFIRMED * self.aim or LARGEST_CREDIBLE)
        for solved in self._levels(solver, approximation, most):
            if not solved.converged:
                found = found or Check(solved, math.nan, math.inf)
                continue
            error, residual = self._distance(approximation, solved.approximation).error, solved.leftover.size
            # From a lost network, a nonlinear ODE ends in the same false minimum, which no refinement mends.
            if alone and residual > _TRAPPED and not (self.engine.problem.space_axes or solved.linear.discrete.linear):
                return None
            size, floor = solved.linear.discrete.size, self._floor(solver, solved, approximation, error)
            agrees = confirming and error <= _ALIKE * expected and size > _MOST_TO_CONFIRM
            # Fronts and sudden starts take many patches, and the tangents follow them well.
            if agrees and not steady:
                return Check(solved, error, math.inf)
            # The lower degree costs half as much again, so it waits until the residual allows the estimate to settle.
            foreseen = max(floor, ratio * residual if size < 2 * measured_at else 0.0)
            if foreseen > _SETTLED * max(error, self.aim) and size < most / 2 and not agrees:
                continue
            found = Check(solved, error, max(floor, _slowest(solved) * self._lower(solver, solved).error))
            ratio, measured_at, bound = found.doubt / max(residual, 1e-300) / 3, size, error + found.doubt
            confirmed = agrees and bound <= _CONFIRMED * (self.aim or _ALIKE * expected)
            if found.settled or confirmed or bound <= max(_ROUNDING, _FAR_WITHIN * self.aim):
                break
        return found

    def solve(self, start: Approximation, alone: bool, finer: bool) -> Approximation | None:
        """Patches within the aim, or as near as their weights allow. They may have to be `finer`."""
        solver, found, waited, least = self._solver(start, alone, self.aim), None, 0, math.inf
        most = MOST_WEIGHTS if finer else _FIRST_WEIGHTS
        for solved in self._levels(solver, start, most):
            if not solved.converged:
                continue
            fresh = not finer or start.cells is None or solved.linear.discrete.cells.tree is not start.cells.tree
            distance = None if _LEAST_GAIN * solved.leftover.size > self.aim else self._lower(solver, solved)
            if distance is not None and distance.error > _WORSE * least:
                break
            found, least = solved.approximation if fresh else None, min(least, distance.error if distance else least)
            if distance is not None and fresh and _slowest(solved) * distance.error <= self.aim:
                waited += 1
                if waited > _LEVELS_FOR_OUTPUTS or _slowest(solved) * self._beyond_fields(distance) <= self.aim:
                    break
        return found

    def higher(self, patched: Approximation) -> Estimate:
        """The error of an answer in patches, by two degrees more."""
        solver = self._solver(patched, not patched.has_networks, self.aim)
        try:
            solved = solver.solve_again(patched, _LOWER)
        except Unsolvable:
            middle = patched.model.subnetworks[-1].inputs.centres
            return replace(_between(patched), explained=False, worst_point=middle)
        own_rows = solved.linear.leftover(solved.linear.discrete.fitted(patched)).size
        left = min(solved.leftover.size / max(own_rows, 1e-300), 1.0)
        explained = solved.converged and _LEAST_GAIN * solved.leftover.size < max(self.aim, 1e-3)
        # If each two degrees leave that share, the changes add up as a geometric series.
        margin = float(np.clip(1 / max(1 - left, 1e-9), _LEAST_MARGIN, 1 + _slowest(solved)))
        # At a singular source the residual falls with the degree, and the error hardly does.
        margin = 1 + _slowest(solved) if _shortest_on_a_line(solved) < _SINGULAR else margin
        left = min(left, MOST_UNEXPLAINED) * own_rows
        return replace(estimate_of(solved, margin), residual=own_rows, unexplained=left, explained=explained)

    def _levels(self, solver: PatchSolver, start: Approximation, most_weights: int) -> Iterator[Solved]:
        with contextlib.suppress(Unsolvable):
            yield from solver.levels(start, most_weights, self._errors)

    def _solver(self, approximation: Approximation, alone: bool, error: float) -> PatchSolver:
        networks = approximation.without_patches
        background = Background.of_offsets(self.engine, networks) if alone else Background(self.engine, networks)
        return PatchSolver(background, self.span, self.before, _NEWTON * error)

    def _lower(self, solver: PatchSolver, solved: Solved) -> Assessment:
        """How far patches of a lower degree lie from these. Where they do shows which cells to refine."""
        cells, lower = solved.linear.discrete.cells, solver.background.networks
        with contextlib.suppress(Unsolvable):
            lower = solver.solve_again(solved.approximation, -_LOWER, most_factors=2).approximation
        distance = self._distance(lower, solved.approximation)
        survey = distance.surveys[0]
        squares = sum(
            abs(survey.errors[name] / size) ** 2 * survey.weights[name] for name, size in distance.variations.items()
        )
        patches = cells.patch_of(self.engine.problem, survey.points.reshape(-1, cells.low.shape[1]))
        self._errors[solved] = np.bincount(
            patches, np.nan_to_num(squares * survey.durations[:, None]).ravel(), len(cells)
        )
        return distance

    def _floor(self, solver: PatchSolver, solved: Solved, approximation: Approximation, error: float) -> float:
        """The patches' error by their residual. On networks, it is to the error as it is to the networks' residual."""
        residual = solved.leftover.size
        if solver.background.alone:
            return _LEAST_GAIN * residual
        own = solved.linear.leftover(solved.linear.discrete.fitted(approximation.without_patches)).size
        return error * residual / max(own, 1e-300)

    def _distance(self, one: Approximation, better: Approximation) -> Assessment:
        return self._assess([Answer(self.span, one, _between(better))])

    def _beyond_fields(self, distance: Assessment) -> float:
        answer = distance.answers[0]
        values = answer.approximation.constants
        constants = [error / abs(values[name] or 1.0) for name, error in answer.constant_errors().items()]
        errors = [*constants, *seen_errors(self.engine, distance.answers)]
        return max((each for each in errors if each < _ZERO_OUTPUT), default=0.0)


def estimate_of(solved: Solved, margin: float) -> Estimate:
    leftover, cells = solved.leftover, solved.linear.discrete.cells
    worst, free = int(leftover.by_patch.argmax()), free_field(solved)
    return replace(
        _between(solved.approximation),
        margin=margin,
        unexplained=leftover.size,
        losses=leftover.by_term,
        worst_term=max(leftover.by_term, key=leftover.by_term.__getitem__),
        worst_point=tuple(((cells.low[worst] + cells.high[worst]) / 2).tolist()),
        free_field=free,
        undetermined=bool(free),
        imbalance=imbalance(solved),
    )


def _slowest(solved: Solved) -> float:
    cells = solved.linear.discrete.cells
    if cells.low.shape[1] > 1:
        return _SLOWEST
    return _SLOWEST_ON_A_LINE if may_cut(cells.tree, cells.leaf).all() else _SLOWEST_IF_STUCK


def _shortest_on_a_line(solved: Solved) -> float:
    sides = solved.linear.discrete.cells.sides
    return float(sides.min() / sides.sum()) if sides.shape[1] == 1 else 1.0


def _between(better: Approximation) -> Estimate:
    """An estimate that only measures against another approximation."""
    return Estimate(better, 1.0, True, math.inf, 0.0, {}, "", (), (), "", False, checked=True)
