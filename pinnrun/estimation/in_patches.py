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
from pinnrun.estimation.convergence import MOST_CHANGES, Change, changes_to_come
from pinnrun.estimation.estimate import Answer, Estimate
from pinnrun.estimation.fitted_patches import with_fit
from pinnrun.estimation.outputs import seen_errors
from pinnrun.patches.background import Background
from pinnrun.patches.cutting import Unsolvable
from pinnrun.patches.limits import TooLarge
from pinnrun.patches.newton import Solved
from pinnrun.patches.progress import Progress
from pinnrun.patches.raising import DEGREES
from pinnrun.patches.solvability import free_field, imbalance
from pinnrun.patches.solver import PatchSolver
from pinnrun.problem.model import Problem
from pinnrun.representation.approximation import Approximation
from pinnrun.representation.cells import Cells
from pinnrun.residuals.engine import Engine

# The weights of a check. Patches that only confirm a small error, or only try, stop sooner.
_MOST_TO_CHECK, _MOST_TO_CONFIRM, _MOST_TO_TRY = 40_000, 2_000, 16_000
# Patches that take over are estimated, and so kept safe, at this size and whenever they have grown by this factor.
# Both go by the number of coordinates. With three, the cost grows as the square of the weights.
_FIRST_WEIGHTS, _STAGES = (24_000, 24_000, 8_000), (4, 4, 2)
# Past that first size they aim this many times higher.
_WHEN_DEAR = 1.5
# Patches that are of use explain most of an error, whatever they leave of the residual at a singular point.
MOST_UNEXPLAINED = 0.6
# At a singular corner two degrees gain little, so patches are wrong by up to this many times what those change. On a
# line more patches cost next to nothing. A slower convergence is measured, by a third degree.
_SLOWEST, _SLOWEST_ON_A_LINE = 2.0, 20.0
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
# A change has spread if the patches' means hold this share of its square.
_SPREAD = 0.8
# Residuals and doubts are uneven from level to level, so only a fall or a rise by this factor counts.
_CLEAR = 2.0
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
        solver: Callable[[Background, tuple[float, float], Approximation | None, float], PatchSolver] = PatchSolver,
    ) -> None:
        self._new_solver = solver
        self.engine, self.span, self.before, self.aim, self._assess = engine, span, before, aim, assess
        self._errors: WeakKeyDictionary[Solved, Array] = WeakKeyDictionary()

    def check(self, approximation: Approximation, expected: float, alone: bool, harmless: float = 0.0) -> Check | None:
        """The patches lie on its networks, or replace them if `alone`. Its error is `expected` to be about so large.

        None if they cannot serve. If Newton's method fails on every mesh, the doubt is infinite. An error that is
        `harmless` is not resolved.
        """
        solver, found = self._solver(approximation, alone, min(expected, 1e-2)), None
        steady, ratio, measured_at, first = self.engine.problem.time is None, 0.0, 0, 0.0
        most = _MOST_TO_CHECK if steady else _MOST_TO_TRY
        confirming = expected <= (_CONFIRMED * self.aim or LARGEST_CREDIBLE)
        for solved in self._levels(solver, approximation, most):
            if not solved.converged:
                found = found or Check(solved, math.nan, math.inf)
                continue
            error, residual = self._distance(approximation, solved.approximation).error, solved.leftover.size
            size, floor = solved.linear.discrete.size, self._floor(solver, solved, approximation, error)
            # From a lost network Newton's method may end in a false minimum, whose residual no refinement lowers.
            first, may_be_trapped = first or residual, alone and not solved.linear.discrete.linear
            if may_be_trapped and residual > max(first / _CLEAR, self.aim) and size < most / 2:
                continue
            agrees = confirming and error <= _ALIKE * expected and size > _MOST_TO_CONFIRM
            # Fronts and sudden starts take many patches, and the tangents follow them well.
            if agrees and not steady:
                return Check(solved, error, math.inf)
            # The lower degree costs half as much again, so it waits until the residual allows the estimate to settle.
            foreseen = max(floor, ratio * residual if size < 2 * measured_at else 0.0)
            if foreseen > _SETTLED * max(error, self.aim) and size < most / 2 and not agrees:
                continue
            doubt = self._doubt(solver, solved, self._lower(solver, solved), _SETTLED * error)
            found = Check(solved, error, max(floor, doubt))
            ratio, measured_at, bound = found.doubt / max(residual, 1e-300) / 3, size, error + found.doubt
            confirmed = agrees and bound <= _CONFIRMED * (self.aim or _ALIKE * expected)
            if found.settled or confirmed or bound <= max(_ROUNDING, _FAR_WITHIN * self.aim, harmless):
                break
        return found

    def solve(self, start: Approximation, alone: bool, error: float | None = None) -> Approximation | None:
        """Patches within the aim, or a stage nearer to it.

        A `start` with a known `error` is in patches already. The result is then finer, and may be `TooLarge`.
        """
        solver, found, finer = self._solver(start, alone, self.aim), None, error is not None
        dear = error is not None and error < LARGEST_CREDIBLE and is_dear(solver.problem, start)
        try:
            for solved in self._foreseen(solver, start, error or 0.0) if dear else self._better(solver, start, finer):
                found = solved.approximation
        except TooLarge:
            if finer and found is None:
                raise
        except Unsolvable:
            pass
        return found

    def _foreseen(self, solver: PatchSolver, start: Approximation, error: float) -> Iterator[Solved]:
        """Dear patches are not compared with a lower degree. Their error is taken to fall as their residual does."""
        levels = solver.levels(start, math.inf, enough=0.0)
        first = next(levels)
        wanted = first.leftover.size * _WHEN_DEAR * self.aim / max(error, 1e-300)
        most = _STAGES[len(solver.problem.coordinates) - 1] * first.linear.discrete.size
        del first
        found = None
        try:
            for found in (each for each in levels if each.converged):
                if found.leftover.size <= wanted or found.linear.discrete.size > most:
                    break
        except Unsolvable:
            if found is None:
                raise
        if found is not None:
            yield solver.balanced(found)

    def _better(self, solver: PatchSolver, start: Approximation, finer: bool) -> Iterator[Solved]:
        """Each is better than those before, or finer and about as good."""
        waited, progress, enough, axis = 0, Progress(), self.aim / _LEAST_GAIN, len(solver.problem.coordinates) - 1
        most = _FIRST_WEIGHTS[axis]
        for level, solved in enumerate(solver.levels(start, math.inf, self._errors, 0.0 if finer else enough)):
            size = solved.linear.discrete.size
            if finer and not level:
                most = max(most, _STAGES[axis] * size)
                continue
            if not solved.converged:
                continue
            tight = solver.balanced(solved)
            if size > most:
                yield tight
                return
            change = None if solved.leftover.size > enough else self._lower(solver, solved, tight)
            doubt = math.inf if change is None else _slowest(solved) * change.distance.error
            # Finer patches are worse conditioned, so in a very slender part the best level need not be the last.
            if doubt < LARGEST_CREDIBLE and not progress.goes_on(doubt, size):
                return
            if doubt <= max(_CLEAR * progress.least, self.aim):
                yield tight
            if change and doubt <= self.aim and self._doubt(solver, solved, change, self.aim) <= self.aim:
                waited += 1
                if waited > _LEVELS_FOR_OUTPUTS or _slowest(solved) * self._beyond_fields(change.distance) <= self.aim:
                    return

    def higher(self, patched: Approximation) -> Estimate:
        """The error of an answer in patches, by two degrees more."""
        solver = self._solver(patched, not patched.has_networks, self.aim)
        try:
            solved = solver.solve_again(patched, DEGREES)
        except Unsolvable:
            middle = patched.model.subnetworks[-1].inputs.centres
            return replace(_between(patched), explained=False, worst_point=middle)
        own_rows = solved.linear.leftover(solved.linear.discrete.fitted(patched)).size
        left = min(solved.leftover.size / max(own_rows, 1e-300), 1.0)
        # If each two degrees leave that share, the changes add up as a geometric series.
        margin = float(np.clip(1 / max(1 - left, 1e-9), _LEAST_MARGIN, 1 + _slowest(solved)))
        cells, points = solved.linear.discrete.cells, solved.linear.discrete.mesh.count - DEGREES
        change = self._change(cells, patched, solved.approximation)
        explained = solved.converged and _LEAST_GAIN * solved.leftover.size < max(self.aim, 1e-3, change.distance.error)
        lacking = self._lacking(solver, cells, patched, change, points)
        margin = max(margin, min(lacking / max(change.distance.error, 1e-300), MOST_CHANGES))
        left = min(left, MOST_UNEXPLAINED) * own_rows
        found = estimate_of(solved, margin)
        return replace(found, residual=own_rows, unexplained=left, explained=explained and found.explained)

    def _levels(
        self, solver: PatchSolver, start: Approximation, most_weights: int, enough: float = math.inf
    ) -> Iterator[Solved]:
        with contextlib.suppress(Unsolvable):
            yield from solver.levels(start, most_weights, self._errors, enough)

    def _solver(self, approximation: Approximation, alone: bool, error: float) -> PatchSolver:
        networks = approximation.without_patches
        background = Background.of_offsets(self.engine, networks) if alone else Background(self.engine, networks)
        return self._new_solver(background, self.span, self.before, _NEWTON * error)

    def _lower(self, solver: PatchSolver, solved: Solved, tight: Solved | None = None) -> Change:
        """How far patches of a lower degree lie from these. Where they do shows which cells to refine.

        A change that has spread does not show where it came from. `tight` is the same patches without their leak.
        """
        better = (tight or solved).approximation
        change = self._change(solved.linear.discrete.cells, _of_lower_degree(solver, better), better)
        if change.spread**2 < _SPREAD * change.squares.sum():
            self._errors[solved] = change.squares
        return change

    def _doubt(self, solver: PatchSolver, solved: Solved, change: Change, harmless: float) -> float:
        """The error of the patches, by their `change` from a lower degree. A `harmless` one is not pursued."""
        doubt, lower = _slowest(solved) * change.distance.error, change.distance.answers[0].approximation
        if lower.cells is None or MOST_CHANGES * change.spread <= max(doubt, harmless):
            return doubt
        cells, points = solved.linear.discrete.cells, solved.linear.discrete.mesh.count - DEGREES
        return max(doubt, self._lacking(solver, cells, lower, change, points) - change.spread)

    def _lacking(self, solver: PatchSolver, cells: Cells, patched: Approximation, change: Change, points: int) -> float:
        """The part of its error that spreads, by its `change` to a higher degree and that from a lower one."""
        earlier = self._change(cells, _of_lower_degree(solver, patched), patched)
        return change.spread * changes_to_come(earlier.means, change.means, points)

    def _change(self, cells: Cells, one: Approximation, better: Approximation) -> Change:
        return Change.of(self.engine.problem, cells, self._distance(one, better))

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


def is_dear(problem: Problem, patched: Approximation) -> bool:
    weights = len(patched.cells) * patched.cells.terms * len(problem.components) if patched.cells else 0
    return weights > _FIRST_WEIGHTS[len(problem.coordinates) - 1]


def estimate_of(solved: Solved, margin: float) -> Estimate:
    leftover, cells = solved.leftover, solved.linear.discrete.cells
    worst, free = int(leftover.by_patch.argmax()), free_field(solved)
    found = replace(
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
    return with_fit(found, solved)


def _of_lower_degree(solver: PatchSolver, patched: Approximation) -> Approximation:
    try:
        return solver.solve_again(patched, -DEGREES, most_factors=2).approximation
    except Unsolvable:
        return solver.background.networks


def _slowest(solved: Solved) -> float:
    return _SLOWEST if solved.linear.discrete.cells.low.shape[1] > 1 else _SLOWEST_ON_A_LINE


def _between(better: Approximation) -> Estimate:
    """An estimate that only measures against another approximation."""
    return Estimate(better, 1.0, True, math.inf, 0.0, {}, "", (), (), "", False, checked=True)
