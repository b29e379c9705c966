"""How strict each march is. A check is stricter than its answer, and of a higher order in space and in time."""

import math
from dataclasses import replace

import numpy as np

from pinnrun.arrays import Array
from pinnrun.loss.windows import time_range
from pinnrun.stepping.comparison import Course
from pinnrun.stepping.form import Form
from pinnrun.stepping.front import Strictness

# All by the dimension of space, since strictness costs little in an ODE and much in the plane.
# The first answer's share of the tolerance, and a check's share of its answer's strictness.
_FIRST_SHARE, CHECK_SHARE = (0.1, 0.1, 1 / 3), (0.01, 0.1, 0.1)
# A pass is at most so much stricter than the one before, and never stricter than rounding allows.
_MOST_TIGHTENING, STRICTEST = (1e-12, 1e-4, 0.1), (1e-12, 1e-10, 1e-8)
_LOOSEST = 3e-3
# The order of the splines at first and at most, and the most coefficients that an answer's have.
_ORDERS, _ORDERS_ON_A_SHAPE = ((0, 0), (6, 11), (5, 9)), (3, 6)
_MOST_COEFFICIENTS, _MOST_ON_A_SHAPE = (0, 20_000, 300_000), 40_000
_MOST_STAGES = 11
# After such a pass the first cells are so many times as many, up to so many times in all.
_FINER, _FINEST = (1, 4, 2), (1, 64, 8)
# An error above this share of a field's variation no longer grows as it did.
_SATURATED = 0.1
# Errors that merely add up grow by up to this factor. Only what is beyond it makes later windows less strict.
_ADDING_UP = 30.0


def first_plan(form: Form, tolerance: float, scales: Array) -> Strictness:
    strictness = min(_LOOSEST, max(STRICTEST[form.dimension], _FIRST_SHARE[form.dimension] * tolerance))
    box = form.problem.space.is_box
    order, most = (
        (_ORDERS[form.dimension][0], _MOST_COEFFICIENTS[form.dimension])
        if box
        else (_ORDERS_ON_A_SHAPE[0], _MOST_ON_A_SHAPE)
    )
    times = np.array(time_range(form.problem))
    return Strictness(_stages(form, strictness), order, most, 1, times, np.full(2, strictness), scales)


def check_of(form: Form, plan: Strictness) -> Strictness:
    check = _raised(form, plan, CHECK_SHARE[form.dimension] * plan.shares)
    # It must differ, even at the highest orders.
    stages = check.stages if check.stages != plan.stages else plan.stages + 1
    return replace(check, stages=stages, order=plan.order + 1, most=2 * plan.most)


def tightened(form: Form, plan: Strictness, course: Course, variations: Array, aim: float) -> Strictness:
    """So as to end at the `aim`, with the least strictness at the times from which errors grow least."""
    times = np.linspace(*time_range(form.problem), 65)
    growth = _growth(course.edges, np.sqrt(course.squares(form, variations).max(axis=1)), times)
    whole = max(course.errors_so_far(form, variations)[-1], math.sqrt(np.mean(growth[1:] ** 2)))
    early = np.clip(aim / whole, _MOST_TIGHTENING[form.dimension], 0.3)
    factors = np.clip(early * (growth / growth[3] / _ADDING_UP) ** 0.75, early, 0.3)
    strictness = np.exp(np.interp(times, plan.times, np.log(plan.shares))) * factors
    raised = _raised(form, plan, strictness.clip(min=STRICTEST[form.dimension]))
    return replace(raised, times=times, variations=variations)


def finer(form: Form, plan: Strictness) -> Strictness:
    """After a pass that was lost or gained little. Errors may grow from where the fields are too small to get cells."""
    return replace(plan, fineness=min(_FINER[form.dimension] * plan.fineness, _FINEST[form.dimension]))


def _raised(form: Form, plan: Strictness, strictness: Array) -> Strictness:
    highest = (_ORDERS[form.dimension] if form.problem.space.is_box else _ORDERS_ON_A_SHAPE)[1]
    stages = max(plan.stages, _stages(form, strictness.min()))
    return replace(plan, stages=stages, order=min(plan.order + 1, highest), shares=strictness)


def _stages(form: Form, strictness: float) -> int:
    """A stage costs about as much as it lengthens a window. Waves gain from more, and in an ODE they cost nothing."""
    more = 3 * (form.order > 1 or not form.dimension)
    return min(_MOST_STAGES, max(4, round(2 - 0.75 * math.log10(strictness))) + more)


def _growth(edges: Array, errors: Array, times: Array) -> Array:
    """The largest error up to each time. Where it was lost or not reached, it goes on at the rate that it had."""
    logs = np.log(np.maximum.accumulate(errors).clip(min=1e-16))
    # The first few windows may hold a sudden start, whose error passes.
    settled = edges[1:] > edges[0] + 0.02 * np.ptp(edges)
    logs[settled] = np.log(np.maximum.accumulate(errors[settled]).clip(min=1e-16))
    known = settled & (logs < math.log(_SATURATED))
    if not known.any():
        return np.ones(len(times))
    ends, logs = edges[1:][known], logs[known]
    rate = (logs[-1] - np.interp((ends[0] + ends[-1]) / 2, ends, logs)) / max(np.ptp(ends) / 2, 1e-300)
    return np.exp((np.interp(times, ends, logs) + rate * (times - ends[-1]).clip(min=0)).clip(max=100))
