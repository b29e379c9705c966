"""Patches on hard problems: strong nonlinearity, waves, slender solids, and their limits."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from test_patches import HOLLOW, PLATE, Alone, grid
from trials import trained

from pinnrun.control.stops import StopReason
from pinnrun.estimation.unresolved import truncated
from pinnrun.patches import solver
from pinnrun.patches.cutting import Unsolvable, first_tree
from pinnrun.patches.limits import TooLarge, memory
from pinnrun.patches.newton import factored, newton
from pinnrun.patches.waves import unresolved_waves

HEATED = """coordinates: {x: [0, 1], y: [0, 1]}
fields: {u: {}, v: {}, p: {up_to: constant}, T: {}}
parameters: {Ra: 1e7, Pr: 0.71}
equations:
  along: u*u_x + v*u_y + p_x = Pr*lap(u)
  upward: u*v_x + v*v_y + p_y = Pr*lap(v) + Ra*Pr*T
  mass: u_x + v_y = 0
  heat: u*T_x + v*T_y = lap(T)
conditions:
  xmin: [u = 0, v = 0, T = 0.5]
  xmax: [u = 0, v = 0, T = -0.5]
  rest: [u = 0, v = 0, dn(T) = 0]
"""
RIPPLES = """coordinates: {x: [0, 1], y: [0, 1]}
fields: [u]
definitions: {wave: sin(24*x + 0.3)*cos(18*y)}
equations: {sound: lap(u) + 900*u = 0}
conditions: {boundary: u = wave}
exact: {u: wave}
"""
BAR = """coordinates: {x: [0, 40], y: [0, 1], z: [0, 1]}
fields: [T]
equations: {heat: lap(T) = 0}
conditions: {xmin: T = 0, xmax: dn(T) = 1, rest: dn(T) = 0}
"""
NOTCHED = """coordinates: {x: [-1, 1], y: [0, 1]}
fields: [u]
definitions: {root: sqrt((sqrt(x^2 + y^2) - x)/2)}
equations: {heat: lap(u) = 0}
conditions: {boundary: u = root}
exact: {u: root}
"""


def test_a_flow_too_strong_for_newton_is_reached_by_raising_its_load():
    """De Vahl Davis's heated square. Le Quéré (1991) gives a Nusselt number of 16.523."""
    alone = Alone(HEATED)
    alone.solver.accuracy = 1e-4
    levels = alone.solver.levels(alone.start, 40_000)
    discrete = next(levels).linear.discrete
    assert not newton(discrete, discrete.fitted(alone.start), 1e-4).converged
    solved = next(each for each in levels if each.converged and len(each.linear.discrete.cells) > 50)
    nodes, weights = np.polynomial.legendre.leggauss(60)
    wall = np.column_stack([np.zeros(60), (1 + nodes) / 2])
    assert -alone.values(solved, "T_x", wall) @ weights / 2 == pytest.approx(16.523, rel=1e-2)


def test_waves_that_the_first_cells_cannot_follow_raise_the_degree():
    alone = Alone(RIPPLES)
    first, second, third = itertools.islice(alone.solver.levels(alone.start, 40_000), 3)
    assert unresolved_waves(first.linear).any()
    cells = [each.linear.discrete.cells for each in (first, second, third)]
    assert [(len(each), each.degree) for each in cells] == [(16, 8), (16, 10), (16, 12)]
    assert alone.error(third) < 1e-2 < alone.error(first)


def test_a_field_that_decays_has_no_waves():
    alone = Alone(RIPPLES.replace("+ 900", "- 900").replace("exact: {u: wave}", ""))
    assert not unresolved_waves(alone.level(0).linear).any()


def test_a_bar_has_short_cells_at_its_ends_and_few_between():
    tree = first_tree(Alone(BAR).problem, (0.0, 0.0), 100)
    low, high = tree.low[tree.leaves, 0], tree.high[tree.leaves, 0]
    assert (high - low)[(low == 0) | (high == 40)].max() <= 2
    assert len(low) <= 12


def test_the_memory_of_a_step_is_foreseen():
    alone = Alone(PLATE)
    discrete = alone.solver.discrete(grid(alone.problem.low, alone.problem.high, 3), 8)
    jacobian = factored(discrete, discrete.fitted(alone.start)).jacobian
    held = sum(each.nbytes for each in (*jacobian.matrices, *jacobian._factors, *jacobian._reduced))
    assert held < memory(discrete) < 3 * held
    higher = alone.solver.discrete(discrete.cells.tree, 10)
    assert memory(discrete, 2) == pytest.approx(memory(higher), rel=0.2)


def test_a_mesh_past_the_limit_is_refused_before_its_rows_are_built(monkeypatch):
    alone = Alone(PLATE)
    monkeypatch.setattr(solver, "MOST_BYTES", 1e6)
    monkeypatch.setattr(solver, "newton", lambda *_: pytest.fail("it was solved"))
    with pytest.raises(TooLarge):
        alone.solver.solve(grid(alone.problem.low, alone.problem.high, 3), 8, alone.start)


def test_at_the_limit_a_run_keeps_its_best_patches_and_says_why(monkeypatch):
    monkeypatch.setattr(solver, "MOST_PATCHES", 60)
    trial = trained(NOTCHED, "representation=patches tolerance=1e-9")
    verdict = trial.driver.verdict()
    assert trial.driver.ending.reason is StopReason.TOO_LARGE
    assert (verdict.status, [each.cause for each in verdict.findings]) == ("inaccurate", ["too_large"])
    assert trial.error() < verdict.errors["u"] < 1e-2


def test_highest_degrees_that_cancel_within_a_cut_patch_are_not_taken_for_error():
    alone = Alone(HOLLOW)
    solved = alone.level(2)
    angles = np.linspace(0, 2 * np.pi, 200)
    rim = np.column_stack([0.55 + 0.3001 * np.cos(angles), 0.45 + 0.3001 * np.sin(angles)])
    rough = replace(solved)
    rough.__dict__["approximation"] = truncated(alone.problem, solved.approximation)
    change = np.abs(alone.values(rough, "u", rim) - alone.values(solved, "u", rim)).max()
    assert 0 < change < 2e-4


def test_cells_that_miss_a_thin_slanted_rod_do_not_serve():
    text = """coordinates: {x: [0, 1], y: [0, 1], z: [0, 1]}
fields: [T]
shapes:
  rod: {cylinder: {start: [0.1, 0.1, 0.1], end: [0.9, 0.8, 0.7], radius: 0.003}}
domain: rod
equations: {heat: lap(T) = 0}
conditions: {boundary: T = x}
"""
    with pytest.raises(Unsolvable):
        Alone(text).level(0)
