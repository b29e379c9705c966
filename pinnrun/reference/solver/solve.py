"""`reference: solver`: a classical solution of the problem's own equations."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import sympy as sp

from pinnrun.arrays import Array
from pinnrun.errors import BadInput
from pinnrun.problem.model import Problem
from pinnrun.reference.solver import cache, fourier
from pinnrun.reference.solver.convergence import USABLE, Answer
from pinnrun.reference.solver.evolution import Evolution, Unsolved, as_evolution, jet_of


@dataclass(frozen=True, eq=False)
class Solved:
    problem: Problem
    evolution: Evolution
    answer: Answer

    def derivatives_in(self, expression: sp.Expr, points: Array) -> dict[sp.Expr, Array]:
        """The values of the components and derivatives that an expression of the problem has."""
        problem = self.problem
        t = points[:, problem.time_axis]
        x = points[:, problem.space_axes[0]] if problem.space_axes else np.zeros(len(t))
        nodes = [*expression.atoms(sp.Derivative), *(each for each in problem.components if expression.has(each))]
        jets = {node: jet for node in nodes if (jet := jet_of(problem, node))}
        values = {orders: self.answer.table.at(x, t, *orders) for orders in {(jet.x, jet.t) for jet in jets.values()}}
        # The initial state is known exactly, even at its kinks and jumps.
        start = t == self.evolution.times[0]
        if start.any():
            for jet, known in zip(self.evolution.initial, self.evolution.initial_state(x[start]), strict=True):
                if (0, jet.t) in values:
                    values[0, jet.t][jet.component, start] = known
        return {node: values[jet.x, jet.t][jet.component] for node, jet in jets.items()}


def solve(problem: Problem, forward: Problem, say: Callable[[str], None]) -> Solved:
    """Solves `forward`, the problem with all that it must not know, for use on `problem`."""
    try:
        evolution = as_evolution(forward)
        _check_ranges(problem, forward)
        path = cache.path_for(evolution)
        answer = cache.load(path) if path else None
        if answer is None:
            say("Computing the classical reference solution.")
            answer = _compute(evolution)
            if path:
                cache.save(path, answer)
    except Unsolved as reason:
        raise BadInput(
            f"{problem.name}: `reference: solver` cannot solve this problem: {reason}.\n"
            "Missing conditions go under reference.solver.conditions. Else give a file as `reference`, or set "
            "problem.reference=null, which scores against `exact` if there is one."
        ) from None
    say(f"Reference: {answer.method}; accurate to about {answer.accuracy:.0e}.")
    return Solved(problem, evolution, answer)


def _check_ranges(problem: Problem, forward: Problem) -> None:
    for coordinate, low, high in zip(problem.coordinates, problem.low, problem.high, strict=True):
        axis = forward.coordinates.index(coordinate)
        slack = 1e-12 * (high - low)
        if low < forward.low[axis] - slack or high > forward.high[axis] + slack:
            raise Unsolved(
                f"reference.solver.coordinates has {coordinate} in [{forward.low[axis]:g}, {forward.high[axis]:g}], "
                f"which must cover the problem's [{low:g}, {high:g}]"
            )


def _compute(evolution: Evolution) -> Answer:
    """A method that needs SciPy is imported only when it is used: that takes longer than to load an answer."""
    # A coarse attempt may overflow. Each method sees that in its values.
    with np.errstate(all="ignore"):
        low, high = evolution.span or (0.0, 0.0)
        if not np.isfinite(evolution.initial_state(np.linspace(low, high, 1000)[1:-1])).all():
            raise Unsolved("the initial state is not finite")
        earlier = ""
        try:
            if evolution.span is None:
                from pinnrun.reference.solver.ode import solve_ode

                return _converged(solve_ode(evolution))
            if fourier.suits(evolution):
                return _converged(fourier.solve_fourier(evolution))
        except Unsolved as reason:
            # What is stiff, implicit, or too steep for even nodes may still yield to implicit steps on elements.
            earlier = f"{reason}; and by implicit steps, " if evolution.span else ""
        from pinnrun.reference.solver.lines import solve_lines

        try:
            return _converged(solve_lines(evolution))
        except Unsolved as reason:
            raise Unsolved(f"{earlier}{reason}") from None


def _converged(answer: Answer) -> Answer:
    if not answer.accuracy <= USABLE:
        raise Unsolved(
            f"it did not converge: with {answer.method} it still changed by {answer.accuracy:.0e}, "
            f"and {USABLE:.0e} is the most that it allows"
        )
    return answer
