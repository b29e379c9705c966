"""One window of a problem, solved in patches on a sequence of ever finer trees."""

import math
from collections.abc import Iterator, Mapping

import numpy as np

from pinnrun.arrays import Array
from pinnrun.patches.background import Background
from pinnrun.patches.cutting import Unsolvable, first_tree
from pinnrun.patches.discrete import Discrete
from pinnrun.patches.limits import MOST_BYTES, MOST_PATCHES, TooLarge, memory
from pinnrun.patches.loading import loaded
from pinnrun.patches.mesh import Mesh
from pinnrun.patches.newton import MOST_FACTORS, Solved, newton, without_leak
from pinnrun.patches.progress import Progress
from pinnrun.patches.raising import DEGREES, worth_raising
from pinnrun.patches.refining import refined
from pinnrun.patches.rows import Linearised
from pinnrun.problem.model import Problem
from pinnrun.problem.structure import equations, order_along
from pinnrun.representation.approximation import Approximation
from pinnrun.representation.legendre import degrees
from pinnrun.representation.tree import Tree
from pinnrun.threads import only_torch_threaded

# For equations of second order, by the number of coordinates.
_DEGREES = (10, 8, 6)
# And the most by which they are raised.
_MOST_RAISED = (6, 6, 2)
_MOST_LEVELS = 40
# However few weights each has, a patch costs as much as so many.
_LEAST_WEIGHTS = 40
# Newton's method may fail on a mesh that is too coarse, but not on so many in a row, unless each bears so many
# times the load of the one before, or leaves so many times less residual under a part of it or in time.
_MOST_FAILURES, _MORE_LOAD, _LESS_RESIDUAL = 3, 1.2, 1.5


def degree_for(problem: Problem) -> int:
    order = max(order_along(equations(problem), c, each) for c in problem.components for each in problem.coordinates)
    return _DEGREES[len(problem.coordinates) - 1] + max(0, order - 2)


class PatchSolver:
    """`before` is the answer from which a later window starts. `accuracy` is that of Newton's method, in scales."""

    def __init__(
        self, background: Background, span: tuple[float, float], before: Approximation | None, accuracy: float
    ) -> None:
        self.background, self.span, self.before, self.accuracy = background, span, before, accuracy
        self.problem = background.engine.problem
        self.degree = degree_for(self.problem)
        # The solution at the largest share of the load that a mesh has borne, until one bears it all.
        self._part_loaded: tuple[float, Approximation] | None = None

    def discrete(self, tree: Tree, degree: int) -> Discrete:
        return Discrete(Mesh(self.background.engine, tree, degree), self.background, self.before)

    def solve(self, tree: Tree, degree: int, start: Approximation) -> Solved:
        with only_torch_threaded():
            discrete = self.discrete(tree, degree)
            # An answer is judged by a higher degree, which must fit too.
            if len(discrete.cells) > MOST_PATCHES or memory(discrete, DEGREES) > MOST_BYTES:
                raise TooLarge
            solved = None if self._part_loaded else newton(discrete, discrete.fitted(start), self.accuracy)
            if solved and (solved.converged or discrete.linear or not self._may_load):
                return solved
            load, start = self._part_loaded or (0.0, start)
            found = loaded(discrete, discrete.fitted(start), load, self.accuracy)
            self._part_loaded = (
                (found.linear.discrete.load, found.approximation) if found and not found.converged else None
            )
            return found or solved or newton(discrete, discrete.fitted(start), self.accuracy)

    @property
    def _may_load(self) -> bool:
        """In time, shorter windows do the same. An eigenproblem has no load."""
        return (
            self.problem.time is None and self.background.alone and len(self.problem.unknowns) == self.background.held
        )

    def solve_again(self, solution: Approximation, change: int, most_factors: int = MOST_FACTORS) -> Solved:
        """On its tree, with that many degrees more, and so as to share as few of its faults as can be.

        A linear problem starts afresh, which shows a stalled solve.
        """
        assert solution.cells is not None
        with only_torch_threaded():
            discrete = self.discrete(solution.cells.tree, solution.cells.degree + change)
            start = solution.without_patches if discrete.linear else solution
            return self.balanced(newton(discrete, discrete.fitted(start), self.accuracy, most_factors))

    def balanced(self, solved: Solved) -> Solved:
        """A steady solution is rid of its leak."""
        with only_torch_threaded():
            return without_leak(solved, self.accuracy) if solved.converged and self.problem.time is None else solved

    def levels(
        self,
        start: Approximation,
        most_weights: float,
        errors: Mapping[Solved, Array] | None = None,
        enough: float = math.inf,
    ) -> Iterator[Solved]:
        """From the tree of `start` if it has patches. It ends before `most_weights`, or once the residual stalls.

        It raises `TooLarge` at the limits.

        Patches of `start` that leave a residual of more than `enough` are not solved again, only refined.
        The caller may enter each patch's squared error in `errors` for a level that it has been given.
        """
        problem, failures, load, left, progress = self.problem, 0, 0.0, math.inf, Progress()
        degree = self.degree if start.cells is None else max(self.degree, start.cells.degree)
        most, highest = self._most_patches(most_weights, degree), self.degree + _MOST_RAISED[len(problem.low) - 1]
        tree = first_tree(problem, self.span, 2 * min(most, MOST_PATCHES)) if start.cells is None else start.cells.tree
        # Leaves outside the domain have no patch.
        if start.cells is None and len(tree.leaves) > most and len(Mesh(self.background.engine, tree, 1).cells) > most:
            raise Unsolvable
        known = self._as_it_is(start, enough)
        for _ in range(_MOST_LEVELS):
            solved, known = known or self.solve(tree, degree, start), None
            yield solved
            if solved.converged and not progress.goes_on(solved.leftover.size, solved.linear.discrete.size):
                return
            if solved.stuck and len(problem.coordinates) == 1:
                return
            borne, load = load, solved.linear.discrete.load
            was, left = left, solved.leftover.size if load < 1 or problem.time is not None else math.inf
            nearer = _MORE_LOAD * borne < load < 1 or _LESS_RESIDUAL * left < was
            failures = 0 if solved.converged or nearer else failures + 1
            start, cells = solved.approximation if solved.converged else start, solved.linear.discrete.cells
            with np.errstate(all="ignore"):
                if solved.converged and degree < highest and worth_raising(solved):
                    degree += DEGREES
                elif (tree := refined(solved, (errors or {}).get(solved))) is cells.tree:
                    return
            count = len(cells) + len(tree.leaves) - len(cells.tree.leaves)
            if count > self._most_patches(most_weights, degree) or failures == _MOST_FAILURES:
                return

    def _most_patches(self, weights: float, degree: int) -> float:
        each = len(self.problem.components) * len(degrees(len(self.problem.coordinates), degree))
        return weights / max(each, _LEAST_WEIGHTS)

    def _as_it_is(self, start: Approximation, enough: float) -> Solved | None:
        if start.cells is None or start.cells.degree < self.degree or enough == math.inf:
            return None
        with only_torch_threaded(), np.errstate(all="ignore"):
            discrete = self.discrete(start.cells.tree, start.cells.degree)
            unknowns = discrete.fitted(start)
            found = Solved(Linearised(discrete, unknowns), unknowns, True)
            return found if found.leftover.size > enough else None
