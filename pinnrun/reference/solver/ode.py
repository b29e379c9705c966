"""ODE systems that are explicit and not stiff, by SciPy's DOP853."""

from functools import partial

import numpy as np
from scipy.integrate import DOP853, DenseOutput

from pinnrun.arrays import Array
from pinnrun.problem.compiled import compile_expressions
from pinnrun.reference.solver import features
from pinnrun.reference.solver.convergence import Answer, difference
from pinnrun.reference.solver.evolution import Evolution, T, Unsolved
from pinnrun.reference.solver.table import Axis, Table

# The relative tolerance, the least number of steps and the most, of the check and then of the answer.
PASSES = ((1e-11, 100, 4000), (1e-13, 250, 10_000))
# Eight nodes reproduce the dense output, which has the degree 7.
SHARES = (1 - np.cos(np.pi * np.arange(8) / 7)) / 2
POINT = Axis(np.zeros(2), np.zeros((1, 1), int), np.zeros((1, 1)))


def solve_ode(evolution: Evolution) -> Answer:
    """The accuracy is the change under a tolerance that is a hundred times smaller."""
    rates = evolution.rates()
    if rates is None:
        raise Unsolved("the equations cannot be solved for each field's highest derivative in time")
    function = compile_expressions([T, *(jet.symbol for jet in evolution.initial)], rates)
    start = evolution.initial_state(np.zeros(1))[:, 0]
    (begin, end), stops = evolution.times, features.stops(evolution)
    if not np.isfinite(np.append(start, function(np.float64(begin), *start))).all():
        raise Unsolved(f"the equations have no finite value at t = {begin:g}")
    # Between two stops the rate is taken from between them, so that no step sees the far side of a jump.
    margin = 2e-14 * (end - begin) + 8 * np.spacing(max(abs(begin), abs(end)))

    def rate(first: float, last: float, t: float, state: Array) -> Array:
        return np.array(function(np.float64(min(max(t, first + margin), last - margin)), *state), float)

    def integrate(rtol: float, sizes: Array, least: int, most: int) -> list[DenseOutput]:
        steps: list[DenseOutput] = []
        t, state = begin, start
        for stop in stops:
            leg = partial(rate, t, stop)
            solver = DOP853(leg, t, state, stop, rtol=rtol, atol=rtol * sizes, max_step=(end - begin) / least)
            while solver.status == "running":
                solver.step()
                # A pace that would take ten times the most steps shows stiffness, which another method deals with.
                too_slow = len(steps) > most / 10 + 10 * most * (solver.t - begin) / (end - begin)
                if solver.status == "failed" or len(steps) == most or too_slow:
                    raise Unsolved(f"it could not get past t = {solver.t:.4g}")
                steps.append(solver.dense_output())
            t, state = stop, solver.y
        return steps

    kept = [index for index, jet in enumerate(evolution.initial) if jet.t == 0]
    # The first pass cannot know the size of a state that starts from zero. The second does.
    sizes = np.where(start == 0, 1e-6 * (np.abs(start).max() or 1.0), np.abs(start))
    tables = []
    for rtol, least, most in PASSES:
        steps = integrate(rtol, sizes, least, most)
        axis = Axis.of_panels(np.array([begin, *(step.t for step in steps)]), SHARES)
        states = np.hstack([step(times) for step, times in zip(steps, axis.positions, strict=True)])
        sizes = np.where(np.ptp(states, axis=1) > 0, np.ptp(states, axis=1), sizes) / 100
        tables.append(Table.of_nodes(POINT, axis, states[kept, :, None]))
    accuracy = difference(evolution, tables[1].sample(), tables[0].sample())
    return Answer(tables[1], accuracy, f"{len(steps)} steps of DOP853")
