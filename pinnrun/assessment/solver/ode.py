"""ODE systems, by SciPy's explicit DOP853 or, where that is held back by stiffness, by its Radau."""

import numpy as np
from scipy.integrate import DOP853, OdeSolver, Radau

from pinnrun.arrays import Array
from pinnrun.assessment.solver.convergence import Answer, difference
from pinnrun.assessment.solver.evolution import Evolution, T, Unsolved
from pinnrun.assessment.solver.functions import compile_expressions
from pinnrun.assessment.solver.table import Axis, Table

# Each method, its two relative tolerances and the most steps that it may take.
METHODS = ((DOP853, (1e-11, 1e-13), 10_000), (Radau, (1e-8, 1e-10), 30_000))
# Eight nodes reproduce the dense output of either method, which has a degree of 7 at most.
SHARES = (1 - np.cos(np.pi * np.arange(8) / 7)) / 2
POINT = Axis(np.zeros(2), np.zeros((1, 1), int), np.zeros((1, 1)))


def solve_ode(evolution: Evolution) -> Answer:
    rates = evolution.rates()
    if rates is None:
        raise Unsolved("the equations cannot be solved for each field's highest derivative in time")
    function = compile_expressions([T, *(jet.symbol for jet in evolution.initial)], rates)
    start = evolution.initial_state(np.zeros(1))[:, 0]
    begin, end = evolution.times
    kept = [index for index, jet in enumerate(evolution.initial) if jet.t == 0]
    if not np.isfinite([*start, *function(np.float64(begin), *start)]).all():
        raise Unsolved(f"the equations have no finite value at t = {begin:g}")

    def integrate(method: type[OdeSolver], rtol: float, sizes: Array, most: int, pieces: int) -> Array | None:
        solver = method(
            lambda t, state: np.array(function(np.float64(t), *state), float),
            *(begin, start, end),
            rtol=rtol,
            atol=rtol * sizes,
            # Long steps would pass over a short pulse.
            max_step=(end - begin) / pieces,
        )
        steps = []
        while solver.status == "running" and len(steps) < most:
            solver.step()
            if solver.status == "failed":
                raise Unsolved(f"the solution is singular near t = {solver.t:.4g}")
            steps.append(solver.dense_output())
        return np.array(steps) if solver.status == "finished" else None

    for method, tolerances, most in METHODS:
        # The first pass cannot know the size of a state that starts from zero. The second does.
        sizes = np.where(start == 0, 1e-6 * (np.abs(start).max() or 1.0), np.abs(start))
        tables = []
        for rtol, pieces in zip(tolerances, (100, 250), strict=True):
            if (steps := integrate(method, rtol, sizes, most, pieces)) is None:
                break
            axis = Axis.of_panels(np.array([begin, *(step.t for step in steps)]), SHARES)
            states = np.hstack([step(times) for step, times in zip(steps, axis.positions, strict=True)])
            sizes = np.where(np.ptp(states, axis=1) > 0, np.ptp(states, axis=1), sizes) / 100
            tables.append(Table.of_nodes(POINT, axis, states[kept, :, None]))
        else:
            accuracy = difference(evolution, tables[1].sample(), tables[0].sample())
            return Answer(tables[1], accuracy, f"{method.__name__}, {len(axis.stencils)} steps")
    raise Unsolved(f"it needs more than {most} steps")
