"""Whether a system of first order on a line has a jump that travels.

Two rough solves are made by Rusanov's differences, which smear a jump over a few cells. On cells a quarter as wide,
the integral of a squared slope is then four times as large at a shock, twice at a contact, and else about the same.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import sympy as sp

from pinnrun.arrays import Array
from pinnrun.cancellation import cancellation_point
from pinnrun.errors import BadInput
from pinnrun.loss.runge_kutta import rates
from pinnrun.loss.windows import time_range
from pinnrun.problem import numeric
from pinnrun.problem.calculus import differentiate
from pinnrun.problem.compiled import compile_expressions
from pinnrun.problem.model import Problem
from pinnrun.problem.structure import equations
from pinnrun.problem.symbols import Nonlocal, Step
from pinnrun.stepping.form import Form, NotSteppable, form_of

_CELLS, _FINER = 400, 4
_FEWEST_STEPS, _MOST_STEPS, _STEPS_FOR_A_SPEED, _COURANT = 200, 20_000, 10, 0.4
# The least growth of that integral for a jump, and for one that need not move to count.
_JUMP, _SHOCK = 1.7, 2.8
# Layers at the ends are no shocks, so this share of the line is left out there.
_ENDS = 0.02
# A viscosity that spreads a jump over about this share of the line is suggested.
_SPREAD = 2e-3


@dataclass(frozen=True)
class Shock:
    """The `field` is steepest at this `time` and `position`. The `viscosity` would make it smooth enough to solve."""

    field: str
    time: float
    position: float
    viscosity: float


@dataclass(frozen=True, eq=False)
class _Rough:
    """By component: the integral of the squared slope, at the `first` time and over all of it, and the places in the
    line at which it was steepest at each of the `times`, with those `slopes`.
    """

    first: Array
    whole: Array
    times: Array
    places: Array
    slopes: Array
    speed: float


@lru_cache(maxsize=8)
def may_have_shock(problem: Problem) -> bool:
    """By its form: first order on a line, and either a speed that depends on the fields or input that may jump."""
    if problem.space.dimension != 1 or problem.region_parameters:
        return False
    derivatives = sp.Tuple(*equations(problem)).atoms(sp.Derivative)
    held = sp.Tuple(*(each for term in problem.terms for each in term.residuals))
    if any(len(each.variables) > 1 for each in derivatives) or held.has(Nonlocal):
        return False
    try:
        form_of(problem)
        speeds = sp.Tuple(*_system(problem)[2])
    except (NotSteppable, BadInput):
        return False
    return any(each != 0 for each in speeds) and bool(speeds.has(*_system(problem)[0]) or held.has(sp.Piecewise, Step))


@lru_cache(maxsize=8)
def find_shock(problem: Problem) -> Shock | None:
    if not may_have_shock(problem):
        return None
    form, (start, end) = form_of(problem), time_range(problem)
    with np.errstate(all="ignore"):
        fine = _solved(form, _CELLS * _FINER, end)
        coarse = _solved(form, _CELLS, fine.times[-1])
        growth = np.nan_to_num(fine.whole / coarse.whole)
    # Smooth input that is only narrow is smeared too, but gets no steeper than it began.
    steepened = (fine.whole > 2 * fine.first * (fine.times[-1] - start)) | (fine.first > _SHOCK * coarse.first)
    moves = np.ptp(fine.places[len(fine.places) // 10 :], axis=0) > _ENDS * np.ptp(_line(form, 2))
    if not (jumps := steepened & (growth > np.where(moves, _JUMP, _SHOCK))).any():
        return None
    component = int(jumps.argmax())
    steep = np.flatnonzero(fine.slopes[:, component] > 0.3 * fine.slopes[len(fine.times) // 10 :, component].max())[-1]
    field = next(each.name for each in problem.fields if problem.components[component] in each.components)
    viscosity = _SPREAD * fine.speed * float(problem.space.high[0] - problem.space.low[0]) / 4
    return Shock(field, float(fine.times[steep]), float(fine.places[steep, component]), viscosity)


@lru_cache(maxsize=8)
def _system(problem: Problem) -> tuple[list[sp.Symbol], list[sp.Expr], list[sp.Expr]]:
    """Symbols for the values and then the slopes, the rates in them, and the rates' derivatives by the slopes."""
    slopes = [each.diff(problem.space.symbols[0]) for each in problem.components]
    names = {each: sp.Dummy(real=True) for each in (*problem.components, *slopes)}
    given = [each.xreplace(names) for each in rates(problem)]
    return list(names.values()), given, [differentiate(each, names[slope]) for each in given for slope in slopes]


def _line(form: Form, cells: int) -> Array:
    low, high = form.problem.space.low[0], form.problem.space.high[0]
    return low + (high - low) * (np.arange(cells) + 0.5) / cells


def _solved(form: Form, cells: int, end: float) -> _Rough:
    problem, line = form.problem, _line(form, cells)
    (symbols, *formulas), time, width = _system(problem), time_range(problem)[0], line[1] - line[0]
    rate, speeds = (compile_expressions([problem.time, *problem.space.symbols, *symbols], each) for each in formulas)
    count, padded, longest = len(problem.components), _padding(form), (end - time) / _FEWEST_STEPS
    state = np.array(
        [numeric.evaluate(problem, form.start[each, 0], problem.join(line[:, None], time)) for each in range(count)],
        float,
    )
    inner = slice(None) if problem.periodic else slice(round(_ENDS * cells), -round(_ENDS * cells))
    first, whole, steepest, speed, fastest = None, np.zeros(count), [], 0.0, 0.0
    for step in range(_MOST_STEPS):
        differences = np.diff(wider := padded(state, time)) / width
        slopes = (differences[:, 1:] + differences[:, :-1]) / 2
        if not step % _STEPS_FOR_A_SPEED:
            cancellation_point()
            samples = np.r_[0 : cells : cells // 50, cells + 1]
            where = samples.clip(max=cells - 1)
            table = np.array(
                np.broadcast_arrays(line[where], *speeds(time, line[where], *wider[:, samples], *slopes[:, where]))[1:]
            )
            speed = 1.2 * np.abs(np.linalg.eigvals(np.nan_to_num(table.T.reshape(-1, count, count)))).max()
            sizes, fastest = np.abs(slopes[:, inner]), max(fastest, speed / 1.2)
            steepest.append((time, line[inner][sizes.argmax(axis=1)], sizes.max(axis=1)))
        length = min(longest, _COURANT * width / max(speed, 1e-300), end - time)
        squares = np.square(differences[:, inner]).sum(axis=1) * width
        change = np.array(np.broadcast_arrays(line, *rate(time, line, *state, *slopes))[1:])
        state = state + length * (change + speed / 2 * np.diff(differences))
        if not np.isfinite(state).all():
            whole[:] = np.nan
            break
        first, whole, time = squares if first is None else first, whole + length * squares, time + length
        if time >= end:
            break
    times, places, sizes = (np.array(each) for each in zip(*steepest, strict=True))
    return _Rough(whole if first is None else first, whole, np.append(times[:-1], time), places, sizes, fastest)


def _padding(form: Form) -> Callable[[Array, float], Array]:
    """With a cell beyond each end. It has the value that a condition plainly states, or else its neighbour's."""
    problem, stated = form.problem, []
    for term in form.conditions:
        for position in problem.space.condition_place(term.place).quadrature(1)[0][:, 0] if term.place else ():
            for each in term.residuals:
                own = [index for index, part in enumerate(problem.components) if each.has(part)]
                if (
                    len(own) == 1
                    and not each.has(sp.Derivative)
                    and (slope := each.diff(problem.components[own[0]])).is_number
                ):
                    value = (-each / slope).subs(problem.components[own[0]], 0).subs(problem.space.symbols[0], position)
                    if value.free_symbols <= {problem.time}:
                        end = 0 if position < _line(form, 1)[0] else -1
                        stated.append((own[0], end, compile_expressions([problem.time], [value])))

    def padded(state: Array, time: float) -> Array:
        first, last = state[:, :1], state[:, -1:]
        wider = np.hstack([last, state, first] if problem.periodic else [first, state, last])
        for component, end, value in stated:
            wider[component, end] = value(np.float64(time))[0]
        return wider

    return padded
