"""How strict each march is. A check is stricter than its answer, and of other orders in space and in time."""

import math
from dataclasses import dataclass, replace

import numpy as np

from pinnrun.arrays import Array
from pinnrun.loss.windows import time_range
from pinnrun.stepping.comparison import Course
from pinnrun.stepping.form import Form
from pinnrun.stepping.front import Strictness


@dataclass(frozen=True)
class Economy:
    """Strictness costs little in an ODE and much in the plane, so each kind of domain has its own steps in it.

    The first answer's share is `first` times the tolerance, within `first_range`, and a check's is `check` times its
    answer's. A pass is at most `most_tightening` stricter than the last, and never beyond `strictest`, which rounding
    sets. `orders` are the splines' first and highest, and an answer has at most `most` coefficients. After a pass
    that went astray the first cells are `finer` times as many, up to `finest` in all. It has `more_stages` than usual.
    """

    first: float
    first_range: tuple[float, float]
    check: float
    most_tightening: float
    strictest: float
    orders: tuple[int, int]
    most: int
    finer: int
    finest: int
    more_stages: int
    # An error is so many times the difference from a check, which has its own.
    margin: float = 1.25


_ODE = Economy(0.1, (1e-12, 3e-3), 0.01, 1e-12, 1e-12, (0, 0), 0, 1, 1, 3)
_LINE = Economy(0.1, (1e-10, 3e-3), 0.1, 1e-4, 1e-10, (6, 11), 20_000, 4, 64, 0)
# In the plane a pass may take minutes. So the first is loose and answers soon, and each check is the next answer.
_RECTANGLE = Economy(1 / 3, (3e-4, 3e-3), 0.1, 0.1, 1e-8, (5, 9), 300_000, 2, 8, 0)
_SHAPE = Economy(1 / 3, (3e-3, 3e-3), 0.2, 0.2, 1e-8, (3, 5), 40_000, 2, 8, -1, margin=1.5)
_FEWEST_STAGES, _MOST_STAGES, _MORE_FOR_WAVES = 4, 11, 3
# A pass is at least this much stricter than the last.
_LEAST_TIGHTENING = 0.3
# An error above this share of a field's variation no longer grows as it did.
_SATURATED = 0.1
# Errors that merely add up grow by up to this factor. Only what is beyond it makes later windows less strict.
_ADDING_UP = 30.0


def economy(form: Form) -> Economy:
    return (_ODE, _LINE, _RECTANGLE)[form.dimension] if form.problem.space.is_box else _SHAPE


def first_plan(form: Form, tolerance: float, scales: Array) -> Strictness:
    own, times = economy(form), np.array(time_range(form.problem))
    share = float(np.clip(own.first * tolerance, *own.first_range))
    return Strictness(_stages(form, share), own.orders[0], own.most, 1, times, np.full(2, share), scales)


def check_of(form: Form, plan: Strictness) -> Strictness:
    check = _raised(form, plan, economy(form).check * plan.shares)
    # Its orders must differ, or it could take the same windows and cells, with the same errors.
    stages = check.stages + (check.stages == plan.stages)
    order = check.order + (check.order == plan.order)
    return replace(check, stages=stages, order=order, most=2 * plan.most)


def tightened(form: Form, plan: Strictness, course: Course, variations: Array, aim: float) -> Strictness:
    """So as to end at the `aim`, with the least strictness at the times from which errors grow least."""
    own, times = economy(form), np.linspace(*time_range(form.problem), 65)
    growth = _growth(course.edges, np.sqrt(course.squares(form, variations).max(axis=1)), times)
    whole = max(course.errors_so_far(form, variations)[-1], math.sqrt(np.mean(growth[1:] ** 2)))
    early = np.clip(aim / whole, own.most_tightening, _LEAST_TIGHTENING)
    factors = np.clip(early * (growth / growth[3] / _ADDING_UP) ** 0.75, early, _LEAST_TIGHTENING)
    shares = np.exp(np.interp(times, plan.times, np.log(plan.shares))) * factors
    return replace(_raised(form, plan, shares.clip(min=own.strictest)), times=times, variations=variations)


def finer(form: Form, plan: Strictness) -> Strictness:
    """After a pass that went astray. Errors may grow from where the fields are too small to get cells."""
    return replace(plan, fineness=min(economy(form).finer * plan.fineness, economy(form).finest))


def _raised(form: Form, plan: Strictness, shares: Array) -> Strictness:
    stages = _stages(form, shares.min())
    return replace(plan, stages=stages, order=min(plan.order + 1, economy(form).orders[1]), shares=shares)


def _stages(form: Form, share: float) -> int:
    """A stage costs about as much as it lengthens a window."""
    more = max(economy(form).more_stages, _MORE_FOR_WAVES) if form.order > 1 else economy(form).more_stages
    return min(_MOST_STAGES, max(_FEWEST_STAGES, max(_FEWEST_STAGES, round(2 - 0.75 * math.log10(share))) + more))


def _growth(edges: Array, errors: Array, times: Array) -> Array:
    """The largest error up to each time. Where it was lost or not reached, it goes on at the rate that it had."""
    # The first few windows may hold a sudden start, whose error passes.
    settled = edges[1:] > edges[0] + 0.02 * np.ptp(edges)
    logs = np.log(np.maximum.accumulate(errors[settled]).clip(min=1e-16))
    known = logs < math.log(_SATURATED)
    if not known.any():
        return np.ones(len(times))
    ends, logs = edges[1:][settled][known], logs[known]
    rate = (logs[-1] - np.interp((ends[0] + ends[-1]) / 2, ends, logs)) / max(np.ptp(ends) / 2, 1e-300)
    return np.exp((np.interp(times, ends, logs) + rate * (times - ends[-1]).clip(min=0)).clip(max=100))
