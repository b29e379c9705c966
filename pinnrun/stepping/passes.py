"""An answer and its check, marched side by side. Their difference is the error, with all that has grown of it."""

import math
from dataclasses import dataclass, replace
from enum import Enum, auto

import numpy as np

from pinnrun.arrays import Array
from pinnrun.loss.windows import time_range
from pinnrun.representation.approximation import Approximation
from pinnrun.stepping.comparison import Comparer, Course
from pinnrun.stepping.form import Form
from pinnrun.stepping.march import March, MarchState, Stuck
from pinnrun.stepping.planning import check_of, economy, finer, first_plan, tightened

# A pass that has this error already is dropped.
_LOST = 0.05
# The most numbers and windows that a march keeps.
MOST_NUMBERS, MOST_WINDOWS = 200_000_000, 1_000_000
# Between two rows of the history a march takes so many windows, or fewer that have so many coefficients.
_WINDOWS_AT_ONCE, _COEFFICIENTS_AT_ONCE = 40, 20_000
# An error is this many times the difference from a check whose cells may be too coarse.
_WIDE_MARGIN = 3.0
_MOST_PASSES = 8
# A pass gains little if it leaves this share of the error, and two in a row gain nothing if they leave that.
_LITTLE_GAIN, _NO_GAIN = 0.3, 0.7
# A check serves as the next answer if that need be at most this share as strict, since errors mostly fall faster.
_NEARLY = 0.3
# The next check has about so many times the numbers of this one.
_LARGER = 3


class End(Enum):
    FINISHED = auto()
    LOST = auto()
    STUCK = auto()
    FULL = auto()


@dataclass(frozen=True, eq=False)
class Pair:
    """An answer and its check. Up to the time `reach` it has this `error`."""

    answer: Approximation
    check: Approximation
    reach: float
    error: float
    margin: float


@dataclass(frozen=True, eq=False)
class PassesState:
    """`kept` is the best pair of the passes before, and `errors` are those at which each of them ended."""

    answer: MarchState
    check: MarchState
    course: Course
    kept: Pair | None
    errors: tuple[float, ...]


class Passes:
    """`offsets` and `scales` are guesses, by component."""

    def __init__(self, form: Form, tolerance: float, offsets: Array, scales: Array, state: PassesState | None) -> None:
        self.form, self.tolerance, self._offsets, self._scales = form, tolerance, offsets, scales
        self._comparer = Comparer(form)
        self.first, self.last = time_range(form.problem)
        plan = state.answer.plan if state else first_plan(form, tolerance, scales)
        self.answer = March(form, plan, offsets, state.answer if state else None)
        self.check = March(
            form, state.check.plan if state else check_of(form, plan), offsets, state.check if state else None
        )
        self.course = state.course if state else self._no_course()
        self.kept, self.errors = (state.kept, state.errors) if state else (None, ())

    def state(self) -> PassesState:
        return PassesState(self.answer.state(), self.check.state(), self.course, self.kept, self.errors)

    @property
    def time(self) -> float:
        return min(self.answer.time, self.check.time)

    @property
    def error(self) -> float:
        """Of this pass so far."""
        return float(self._errors_so_far()[-1]) if len(self.course.table) else math.nan

    @property
    def starved(self) -> bool:
        """Whether the check needed a finer mesh than it may have."""
        return self.check.front is not None and self.check.front.starved > self.last - self.first

    @property
    def cramped(self) -> bool:
        """Whether a stricter pass would not fit."""
        return self.starved or _LARGER * self.check.record.size > MOST_NUMBERS * self._share_covered

    @property
    def lax(self) -> bool:
        """Whether the fields vary so much less than was planned for that even the check's cells may be too coarse."""
        plan, dimension = self.check.plan, self.form.dimension
        return bool(
            dimension
            and len(self.course.table)
            and (plan.shares.max() * plan.variations > self.tolerance / 3 * self._variations()).any()
        )

    def misses_start(self, share: float) -> bool:
        """Whether a component with no derivative in time starts elsewhere than a condition says, by that share of its
        scale. The stages do not impose it.
        """
        stated = {own: each for (own, _), each in self.form.start.items() if not self.form.time_orders[own]}
        misses = self._comparer.misses(self.check.record, stated) if len(self.check.record) else {}
        return any(not each <= share * self._scales[own] for own, each in misses.items())

    def advance(self) -> End | None:
        """By some windows of whichever march is behind. It says if that ends the pass."""
        try:
            while self.time < self.last and not self._full and self._advanced():
                pass
        except Stuck:
            return End.STUCK
        finally:
            self.course = self._comparer.extended(self.course, self.answer.record, self.check.record)
        if self.time == self.last or self._full:
            return End.FINISHED if self.time == self.last else End.FULL
        whole = self._errors_so_far(self.answer.plan.variations)[-1:] * self._share_covered**0.5
        return End.LOST if (whole > max(_LOST, 3 * self.tolerance)).any() else None

    def best(self) -> Pair | None:
        """The pair that reaches farthest, and of those the strictest: an earlier one may have agreed by chance."""
        return max(filter(None, (self._pair(), self.kept)), key=lambda each: each.reach, default=None)

    def may_tighten(self) -> bool:
        """While there is room, and passes still gain."""
        plan, errors = self.answer.plan, (*self.errors, self.error)
        fruitless = len(errors) > 2 and min(errors[-2:]) > _NO_GAIN * min(errors[:-2]) and min(errors) < _LOST
        room = plan.shares.min() > economy(self.form).strictest
        room = (room or (self._astray and finer(self.form, plan).fineness > plan.fineness)) and not self.cramped
        return room and not fruitless and len(errors) < _MOST_PASSES and len(self.course.table) > 0

    def tighten(self, aim: float) -> None:
        """Begin another pass. A check that is strict enough is its answer, and keeps its windows."""
        form, answer, variations = self.form, self.answer, self._variations(self.answer.plan.variations)
        if self.time == self.last:
            variations = self._variations()
        plan = tightened(form, answer.plan, self.course, variations, aim / self._margin)
        plan = finer(form, plan) if self._astray else plan
        self.kept, self.errors = self.best(), (*self.errors, self.error)
        asked = plan.shares / np.exp(np.interp(plan.times, answer.plan.times, np.log(answer.plan.shares)))
        asked = asked.min() * (variations / answer.plan.variations).min()
        if asked > _NEARLY * economy(form).check and plan.fineness == answer.plan.fineness:
            self.answer = self.check
            self.answer.plan = replace(self.check.plan, most=plan.most)
            plan = replace(self.answer.plan, variations=np.minimum(variations, self.answer.plan.variations))
        else:
            self.answer = March(form, plan, self._offsets)
        self.check = March(form, check_of(form, plan), self._offsets)
        self.course = self._no_course()

    def _advanced(self) -> bool:
        """By one window. It is false where the history is to get a row. Rows thin out, so that a long march has few."""
        march = self.answer if self.answer.time <= self.check.time else self.check
        march.advance()
        size, count = march.record.window(len(march.record) - 1)[0].size, len(march.record)
        return count % (max(1, min(_WINDOWS_AT_ONCE, _COEFFICIENTS_AT_ONCE // size)) * (1 + count // 2000)) > 0

    @property
    def _full(self) -> bool:
        return any(
            each.record.size > MOST_NUMBERS or len(each.record) >= MOST_WINDOWS for each in (self.answer, self.check)
        )

    @property
    def _astray(self) -> bool:
        """Whether this pass was lost, or its strictness gained little."""
        return self.time < self.last or bool(self.errors and self.error > _LITTLE_GAIN * self.errors[-1])

    @property
    def _share_covered(self) -> float:
        return float(self.course.edges[-1] - self.first) / (self.last - self.first)

    @property
    def _margin(self) -> float:
        return _WIDE_MARGIN if self.starved or self.lax else economy(self.form).margin

    def _variations(self, least: Array | float = 0.0) -> Array:
        return np.maximum(self.course.variations(self.form, self._scales), least)

    def _errors_so_far(self, least: Array | float = 0.0) -> Array:
        if not len(self.course.table):
            return np.zeros(0)
        return self._margin * self.course.errors_so_far(self.form, self._variations(least))

    def _pair(self) -> Pair | None:
        """One that is lost in the end reaches only as far as it is within the tolerance."""
        errors = self._errors_so_far()
        good = np.flatnonzero(errors <= (np.inf if (errors[-1:] < _LOST).all() else self.tolerance))
        if not len(good):
            return None
        reach, error = float(self.course.edges[good[-1] + 1]), float(errors[good[-1]])
        return Pair(self.answer.record.whole(), self.check.record.whole(), reach, error, self._margin)

    def _no_course(self) -> Course:
        return Course(np.array([self.first]), np.zeros((0, 3, len(self._scales))))
