"""One window of a problem, solved in patches on a sequence of ever finer trees."""

import math
from collections.abc import Iterator, Mapping

import numpy as np

from pinnrun.arrays import Array
from pinnrun.patches.background import Background
from pinnrun.patches.cutting import Unsolvable, first_tree
from pinnrun.patches.discrete import Discrete
from pinnrun.patches.mesh import Mesh
from pinnrun.patches.newton import MOST_FACTORS, Solved, newton, without_leak
from pinnrun.patches.progress import Progress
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
_MOST_LEVELS = 40
# However few weights each has, a patch has its own overhead.
_MOST_PATCHES = 1000
# Newton's method may fail on a mesh that is too coarse, but not on so many in a row.
_MOST_FAILURES = 3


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

    def discrete(self, tree: Tree, degree: int) -> Discrete:
        return Discrete(Mesh(self.background.engine, tree, degree), self.background, self.before)

    def solve(self, tree: Tree, degree: int, start: Approximation) -> Solved:
        with only_torch_threaded():
            discrete = self.discrete(tree, degree)
            return newton(discrete, discrete.fitted(start), self.accuracy)

    def solve_again(self, solution: Approximation, change: int, most_factors: int = MOST_FACTORS) -> Solved:
        """On its tree, with that many degrees more, and so as to share as few of its faults as can be.

        A linear problem starts afresh, which shows a stalled solve. A steady one is rid of its leak.
        """
        assert solution.cells is not None
        with only_torch_threaded():
            discrete = self.discrete(solution.cells.tree, solution.cells.degree + change)
            start = solution.without_patches if discrete.linear else solution
            solved = newton(discrete, discrete.fitted(start), self.accuracy, most_factors)
            return without_leak(solved, self.accuracy) if solved.converged and self.problem.time is None else solved

    def levels(
        self,
        start: Approximation,
        most_weights: int,
        errors: Mapping[Solved, Array] | None = None,
        enough: float = math.inf,
    ) -> Iterator[Solved]:
        """From the tree of `start` if it has patches. It ends before `most_weights`, or once the residual stalls.

        Patches of `start` that leave a residual of more than `enough` are not solved again, only refined.
        The caller may enter each patch's squared error in `errors` for a level that it has been given.
        """
        problem, failures, progress = self.problem, 0, Progress()
        most = most_weights // (len(problem.components) * len(degrees(len(problem.coordinates), self.degree)))
        most = min(most, _MOST_PATCHES)
        tree = first_tree(problem, self.span, 2 * most) if start.cells is None else start.cells.tree
        # Leaves outside the domain have no patch.
        if len(tree.leaves) > most and len(Mesh(self.background.engine, tree, 1).cells) > most:
            raise Unsolvable
        known = self._as_it_is(start, enough)
        for _ in range(_MOST_LEVELS):
            solved, known = known or self.solve(tree, self.degree, start), None
            yield solved
            if solved.converged and not progress.goes_on(solved.leftover.size, solved.linear.discrete.size):
                return
            if solved.stuck and len(problem.coordinates) == 1:
                return
            failures = 0 if solved.converged else failures + 1
            start, cells = solved.approximation if solved.converged else start, solved.linear.discrete.cells
            with np.errstate(all="ignore"):
                tree = refined(solved, (errors or {}).get(solved))
            added = len(tree.leaves) - len(cells.tree.leaves)
            if not added or len(cells) + added > most or failures == _MOST_FAILURES:
                return

    def _as_it_is(self, start: Approximation, enough: float) -> Solved | None:
        if start.cells is None or start.cells.degree != self.degree or enough == math.inf:
            return None
        with only_torch_threaded(), np.errstate(all="ignore"):
            discrete = self.discrete(start.cells.tree, self.degree)
            unknowns = discrete.fitted(start)
            found = Solved(Linearised(discrete, unknowns), unknowns, True)
            return found if found.leftover.size > enough else None
