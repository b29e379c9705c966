"""Patches for a problem whose constants come from readings and priors. Each solve fits them anew.

So whatever tells the patches' error, by other cells or degrees, also tells what that error does to the constants.
"""

import contextlib
import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch

from pinnrun.estimation.agreement import Agreement, agreement_of
from pinnrun.estimation.correction import readings_of
from pinnrun.estimation.estimate import Estimate
from pinnrun.estimation.reduced import Reduced
from pinnrun.loss.objective import Objective
from pinnrun.loss.scales import Scales
from pinnrun.patches.background import Background
from pinnrun.patches.cutting import Unsolvable
from pinnrun.patches.discrete import Discrete, Unknowns
from pinnrun.patches.newton import MOST_FACTORS, Solved, newton, without_leak
from pinnrun.patches.response import Response
from pinnrun.patches.solver import PatchSolver
from pinnrun.problem.structure import is_calibrated
from pinnrun.problem.symbols import DOMAIN
from pinnrun.representation.approximation import Approximation
from pinnrun.representation.tree import Tree
from pinnrun.sampling.sobol import even_points
from pinnrun.settings import LossSettings, Settings
from pinnrun.threads import only_torch_threaded

# Patches that leave a larger residual are only refined. Their error would draw the constants to a false minimum.
_ROUGH = 0.05


@dataclass(frozen=True, eq=False)
class Fitted(Solved):
    calibration: Reduced

    @cached_property
    def agreement(self) -> Agreement | None:
        return agreement_of(self.calibration)

    @property
    def is_good(self) -> bool:
        misses = self.agreement and self.agreement.misses
        return self.calibration.settled and not (self.calibration.last.free or misses)


class FittingSolver(PatchSolver):
    def __init__(
        self,
        settings: Settings,
        scales: Scales,
        background: Background,
        span: tuple[float, float],
        before: Approximation | None,
        accuracy: float,
    ) -> None:
        super().__init__(background, span, before, accuracy)
        self._objective = objective = Objective(background.engine, replace(settings, loss=LossSettings()), span, None)
        objective.trust = {}
        objective.size_by(objective.scales_for(background.networks, scales), background.model.enriched)
        # A system has some row, even where there are only priors.
        point = even_points(objective.sets[0].ground, 1, np.random.default_rng(0))[0]
        self._drawn = {DOMAIN: point, **readings_of(objective)}

    def levels(self, start: Approximation, *limits: Any) -> Iterator[Solved]:
        """After a network, from the first fit on.

        It may have met the readings by an error of its own, with constants that are far off. So the guesses are tried
        too if its constants lead to no good fit, and they go first where the patches stand alone.
        """
        if start.cells is not None:
            yield from super().levels(start, *limits)
            return
        networks, count = self.background.networks, len(self.problem.unknowns)
        guessed = Approximation(networks.model, torch.cat([0 * networks.vector[:count], networks.vector[count:]]))
        starts = [guessed, start] if self.background.alone else [start, guessed]
        tried = []
        for each in starts if start.vector[:count].any() else [start]:
            levels, solved = super().levels(each, *limits), None
            with contextlib.suppress(Unsolvable):
                for solved in levels:
                    if isinstance(solved, Fitted):
                        break
            tried += [(solved, levels)] if solved else []
            if isinstance(solved, Fitted) and solved.is_good:
                break
        if tried:
            solved, levels = min(tried, key=lambda each: _rank(each[0]))
            del tried
            yield from itertools.chain([solved], levels)

    def solve(self, tree: Tree, degree: int, start: Approximation) -> Solved:
        solved = super().solve(tree, degree, start)
        return self._fitted(solved, start, False) if solved.converged and solved.leftover.size < _ROUGH else solved

    def solve_again(self, solution: Approximation, change: int, most_factors: int = MOST_FACTORS) -> Solved:
        solved = super().solve_again(solution, change, most_factors)
        return self._fitted(solved, solution, self.problem.time is None) if solved.converged else solved

    def balanced(self, solved: Solved) -> Solved:
        """A fit holds for its own fields."""
        return solved if isinstance(solved, Fitted) else super().balanced(solved)

    def _fitted(self, solved: Solved, start: Approximation, tight: bool) -> Solved:
        discrete = solved.linear.discrete
        start = start if start.model.subnetworks else discrete.approximation(discrete.fitted(start))
        with only_torch_threaded(), np.errstate(all="ignore"):
            response = Response(solved, len(self.problem.unknowns), partial(self._held, discrete, tight), self.accuracy)
            found = Reduced(self._objective, self._drawn, response, start)
            if not found.finite or (unknowns := found.system.response.at(found.fit.numpy())) is None:
                return solved
            return Fitted(found.system.response.solved.linear, unknowns, True, found)

    def _held(self, discrete: Discrete, tight: bool, start: Unknowns) -> Solved:
        """A `tight` solution is rid of its leak."""
        solved = newton(discrete, start, self.accuracy)
        return without_leak(solved, self.accuracy) if solved.converged and tight else solved


def _rank(solved: Solved) -> tuple[bool, float]:
    if not isinstance(solved, Fitted):
        return True, math.inf
    return not solved.is_good, solved.agreement.misfit if solved.agreement else 0.0


def with_fit(estimate: Estimate, solved: Solved) -> Estimate:
    """With what the readings and priors leave open, if the problem has any. It is no estimate without that."""
    if not isinstance(solved, Fitted):
        return replace(estimate, explained=not is_calibrated(solved.linear.discrete.problem))
    calibration = solved.calibration
    with only_torch_threaded(), np.errstate(all="ignore"):
        free = tuple(calibration.last.free) if calibration.settled else ()
        return replace(
            estimate,
            explained=calibration.settled,
            inseparable=free,
            undetermined=estimate.undetermined or bool(free),
            agreement=solved.agreement,
            spread=calibration.spread(solved.approximation),
            biases=calibration.biases(),
        )
