"""When patches stop refining, and what they are then taken to lack."""

import itertools
import math

import numpy as np
import pytest
from trials import SPRING, started, trained

from pinnrun.estimation.convergence import MOST_CHANGES, changes_to_come
from pinnrun.estimation.in_patches import InPatches
from pinnrun.patches.progress import Progress
from pinnrun.patches.solver import PatchSolver

SHAPE = np.array([3.0, -1.0, 2.0])
# Far from its first seeds the population is at rest, and Newton's method finds no way to its growth.
BLOOM = """coordinates: {t: [0, 50]}
fields: [food, algae]
equations: {eaten: food_t = -food*algae, grown: algae_t = food*algae - 0.3*algae}
conditions: {initial: [food = 1, algae = 0.004]}
"""
# On meshes that are too coarse for the front, Newton's method creeps and runs out of steps.
FRONT = """coordinates: {x: [-1, 1], t: [0, 1]}
fields: [u]
equations: {flow: u_t + u*u_x = 0.01/pi*u_xx}
conditions: {initial: u = -sin(pi*x), "xmin, xmax": u = 0}
"""


def patches_of(trial, aim):
    driver = trial.driver
    return InPatches(driver.precise, driver.marching.span, None, driver._estimator.assess, aim)


@pytest.mark.parametrize("order", [0.1, 0.6, 2.0])
def test_an_error_that_falls_as_a_power_is_summed_from_two_changes(order):
    errors = np.array([10.0, 12.0, 14.0]) ** -order
    earlier, later = -np.diff(errors)
    assert later * changes_to_come(earlier * SHAPE, later * SHAPE, 12) == pytest.approx(errors[1], rel=0.1)


@pytest.mark.parametrize(
    ("later", "count"),
    [(SHAPE, MOST_CHANGES), (-SHAPE, 1), (np.array([1.0, 3, 0]), 1), (1e-3 * SHAPE, 1), (0 * SHAPE, 1)],
)
def test_only_a_change_that_repeats_itself_adds_up(later, count):
    assert changes_to_come(SHAPE, later, 12) == pytest.approx(count, rel=0.01)


def test_refinement_outlasts_a_plateau_and_ends_on_a_floor():
    progress, levels = Progress(), [(1.0, 100), (1.1, 200), (0.95, 350), (1e-3, 500), (1e-3, 1000), (2e-3, 2000)]
    assert [progress.goes_on(*level) for level in levels] == [True] * 5 + [False]


def test_a_singular_source_along_an_edge_is_estimated_at_its_size():
    text = """coordinates: {x: [0, 1], y: [0, 1]}
fields: [u]
equations: {steep: lap(u) = 0.56*x^-0.6}
conditions: {xmax: u = 1, rest: dn(u) = 0}
exact: {u: x^1.4}
"""
    trial = trained(text, "representation=patches tolerance=5e-2")
    verdict = trial.driver.verdict()
    assert verdict.status == "trusted"
    assert verdict.errors["u"] == pytest.approx(trial.error(), rel=0.3)


def test_a_false_minimum_does_not_settle():
    trial = started(BLOOM)
    check = patches_of(trial, 1e-4).check(trial.driver.trainer.best, math.inf, alone=True)
    assert check is None or not check.of_use or check.solved.leftover.size < 1e-2


def test_refinement_outlasts_newtons_failures_while_the_residual_falls():
    trial = started(FRONT, "representation=patches tolerance=1e-4")
    assert patches_of(trial, 3e-5).solve(trial.driver.trainer.best, alone=True) is not None


def test_the_level_that_patches_start_from_is_not_solved_again(monkeypatch):
    trial, solve, trees = started(SPRING), PatchSolver.solve, []

    def watched(solver, tree, *others):
        trees.append(len(tree.leaves))
        return solve(solver, tree, *others)

    monkeypatch.setattr(PatchSolver, "solve", watched)
    patches = patches_of(trial, 1e-6)
    coarse = patches.solve(trial.driver.trainer.best, alone=True)
    assert len(patches.solve(coarse, alone=True, error=1e-2).cells) > len(coarse.cells)
    assert all(earlier < later for earlier, later in itertools.pairwise(trees))
