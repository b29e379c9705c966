"""The mathematics of stepping: splines, the tableau, each linear solve, and breaks in the input."""

import numpy as np
import pytest
from trials import prepared

from pinnrun.problem.breaks import break_times, switching_times
from pinnrun.representation.knots import Knots
from pinnrun.stepping.form import form_of
from pinnrun.stepping.level import Level, basis_on
from pinnrun.stepping.linear import factored
from pinnrun.stepping.march import March
from pinnrun.stepping.meshing import first_edges
from pinnrun.stepping.planning import first_plan
from pinnrun.stepping.sample import positions_in
from pinnrun.stepping.serving import why_not_stepped
from pinnrun.stepping.shocks import find_shock
from pinnrun.stepping.sites import along_axis
from pinnrun.stepping.tableau import radau

EDGES = np.array([0.0, 0.1, 0.15, 0.5, 0.8, 1.0])


def problem(coordinates, equation, conditions, more=""):
    head = f"coordinates: {{{coordinates}}}\nfields: [u]\nequations: {{e: '{equation}'}}\n"
    return prepared(f"{head}conditions: {{{conditions}}}\n{more}")[0]


def level_of(given, order=4, fineness=1):
    form = form_of(given)
    return Level(form, basis_on(form, first_edges(form, fineness), order))


@pytest.mark.parametrize("stages", [3, 8, 12])
def test_radau_has_its_order_and_damps_what_is_stiff(stages):
    tableau = radau(stages)
    for power in range(1, stages + 1):
        slopes = power * tableau.nodes ** (power - 1)
        np.testing.assert_allclose(tableau.rates @ tableau.nodes**power, slopes, atol=1e-11)
    np.testing.assert_allclose(((tableau.back * tableau.shifts) @ tableau.forth).real, tableau.rates, atol=1e-6)

    def growth(rate):
        return 1 + np.linalg.solve(tableau.rates - rate * np.eye(stages), np.full(stages, rate))[-1]

    assert abs(growth(-1e9)) < 1e-7 and abs(growth(0.1j) - np.exp(0.1j)) < max(1e-13, 0.1 ** (2 * stages))


@pytest.mark.parametrize("periodic", [False, True])
def test_splines_sum_to_one_and_are_as_smooth_as_their_knots_say(periodic):
    repeats = np.array([4 + 2 * (not periodic), 4, 4, 4, 4, 4 + 2 * (not periodic)])
    knots, random = Knots(EDGES, repeats, 5, periodic), np.random.default_rng(0)
    np.testing.assert_allclose(along_axis(knots, np.append(EDGES, random.random(50))).sum(axis=1), 1)
    coefficients, seams = random.normal(size=knots.size), EDGES[1 - periodic : -1]
    jumps = [
        np.abs((along_axis(knots, seams + 1e-11, order) - along_axis(knots, seams - 1e-11, order)) @ coefficients).max()
        for order in range(3)
    ]
    assert jumps[0] < 1e-6 and jumps[1] < 1e-5 and jumps[2] > 1


def test_a_finer_mesh_takes_over_the_same_function():
    given = problem(
        "x: [0, 1], y: [0, 2], t: [0, 1]", "u_t = lap(u)", "initial: u = 0, boundary: u = 0", "periodic: [y]"
    )
    coarse, fine = level_of(given), level_of(given, fineness=2)
    coefficients, positions = (
        np.random.default_rng(0).normal(size=(1, coarse.basis.size)),
        positions_in(given, fine.basis)[0],
    )

    def values(level, own):
        columns, factors = level.basis.entries(0, positions, (1, 0))
        return (own[0, columns] * factors).sum(axis=1)

    np.testing.assert_allclose(
        values(fine, fine.taken_from(coarse.basis, coefficients)), values(coarse, coefficients), atol=1e-8
    )


@pytest.mark.parametrize(
    ("equation", "conditions", "more"),
    [
        (
            "u_t = u_xx + 3*u_yy - 2*u",
            "initial: u = 0, xmin: u = 1, xmax: dn(u) = -2*u, ymin: dn(u) = 0, ymax: u = x",
            "",
        ),
        ("u_tt + u_t = u_xx + 2*u_yy", "initial: [u = 0, u_t = 0], boundary: u = t^2", "periodic: [x]"),
    ],
)
def test_the_separated_solve_is_that_of_the_sparse_factor(equation, conditions, more):
    level, tableau = level_of(problem("x: [0, 1], y: [0, 2], t: [0, 1]", equation, conditions, more)), radau(5)
    states = [np.zeros((1, level.basis.size))] * (level.form.order + 1)
    rows = np.random.default_rng(0).normal(size=(5, level.basis.size))
    expected = factored(level.system.jacobians(np.zeros(1), states)[0], tableau, 0.1, False)(rows)
    np.testing.assert_allclose(level.separated.solver(0.0, states, tableau, 0.1)(rows), expected, atol=1e-7)


def test_the_jacobian_follows_point_values_and_integrals():
    given = problem(
        "x: [0, 1], t: [0, 1]", "u_t = u*u_xx - u(0.3, t)^2*integral(u^2)", "initial: u = 1, boundary: dn(u) = u^3"
    )
    system, random = level_of(given).system, np.random.default_rng(0)
    states, change = random.random((2, 2, 1, system.basis.size))
    up, down = (system.rows(np.ones(1), list(states + side * change))[0] for side in (1e-6, -1e-6))
    slope = sum(each @ own[0] for each, own in zip(system.jacobians(np.ones(1), list(states))[0], change, strict=True))
    np.testing.assert_allclose(slope, (up - down) / 2e-6, rtol=1e-5, atol=1e-4)


def test_a_wave_that_is_symmetric_in_each_cell_is_not_taken_for_resolved():
    given = problem("x: [0, 1], t: [0, 1]", "u_t = u_xx", "initial: u = sin(16*pi*x), boundary: u = 0")
    for order in (5, 6):
        level = level_of(given, order)
        start = level.projected(0, level.form.start[0, 0])
        points = np.linspace(0, 1, 999)
        true = np.std(along_axis(level.basis.knots[0][0], points) @ start - np.sin(16 * np.pi * points))
        assert true < np.sqrt(level.errors(start, np.ones(1))[0].sum()) < 100 * true


def test_positions_crowd_in_small_cells_and_still_weigh_the_domain_evenly():
    given = problem("x: [0, 2], t: [0, 1]", "u_t = u_xx + where(x < 1e-5, 1, 0)", "initial: u = 0, boundary: u = 0")
    positions, weights = positions_in(given, level_of(given).basis)
    assert weights @ positions[:, 0] ** 2 == pytest.approx(4 / 3, rel=0.02)
    assert weights @ (positions[:, 0] < 1e-5) == pytest.approx(5e-6, rel=0.1)


def test_breaks_are_found_however_short_their_pulses(tmp_path):
    (tmp_path / "load.csv").write_text("t,load\n0,1\n30,2\n45,0\n200,1\n")
    source = "where(2 < t < 2.000001, 1, 0) + step(sin(t/10) - 0.999999) + load(2*t)"
    given = problem(
        "t: [0, 100]", f"u_t = {source}", "initial: u = 0", f"tables: {{load(t): {{source: {tmp_path}/load.csv}}}}"
    )
    crests = (
        10 * (np.pi / 2 + 2 * np.pi * np.arange(2))[:, None] + 10 * np.arccos(0.999999) * np.array([-1, 1])
    ).ravel()
    np.testing.assert_allclose(switching_times(given), [2, 2.000001, *crests], rtol=1e-11)
    assert sorted(set(break_times(given)) - set(switching_times(given))) == [15, 22.5]


def test_a_linear_problem_factors_once_for_each_length(monkeypatch, tmp_path):
    (tmp_path / "air.csv").write_text("t,air\n" + "".join(f"{hour},{np.sin(hour / 4):.3f}\n" for hour in range(101)))
    tables = f"tables: {{air(t): {{source: {tmp_path}/air.csv}}}}"
    form = form_of(
        problem("x: [0, 1], t: [0, 100]", "u_t = 0.05*u_xx", "initial: u = 0, boundary: dn(u) = air(t) - u", tables)
    )
    made = []
    monkeypatch.setattr("pinnrun.stepping.window.factored", lambda *given: made.append(1) or factored(*given))
    march = March(form, first_plan(form, 1e-3, np.ones(1)), np.zeros(1))
    while not march.finished:
        march.advance()
    assert set(range(101)) <= set(march.record.edges) and 0 < len(made) < len(march.record) / 8


@pytest.mark.parametrize(
    ("equation", "start", "end", "position"),
    [
        ("u_t + u*u_x = 0", "0.5 + sin(x)", 3, np.pi + 1.5),
        ("u_t + u*u_x = 0", "0.5 + sin(x)", 0.8, None),
        ("u_t + u_x = 0", "where(1 < x < 2, x - 1, 0)", 2, 4.0),
        ("u_t + (1 + u/1000)*u_x = 0", "exp(-((x - 1)/0.02)^2)", 2, None),
        ("u_t + u*u_x = 0.001*u_xx", "0.5 + sin(x)", 3, None),
    ],
)
def test_a_shock_is_told_from_what_is_only_steep(equation, start, end, position):
    shock = find_shock(problem(f"x: [0, 2*pi], t: [0, {end}]", equation, f"initial: 'u = {start}'", "periodic: [x]"))
    assert shock is None if position is None else shock.position == pytest.approx(position, abs=0.1)


@pytest.mark.parametrize(
    ("coordinates", "equation", "conditions", "reason"),
    [
        ("x: [0, 1]", "u_xx = 1", "boundary: u = 0", "no time"),
        ("t: [0, 1]", "u_tt = 1", "initial: u = 0, final: u = 1", "final"),
        (
            "x: [0, 1], y: [0, 1], z: [0, 1], t: [0, 1]",
            "u_t = lap(u)",
            "initial: u = 0, boundary: u = 1",
            "more than two",
        ),
        (
            "x: [0, 1], y: [0, 1], t: [0, 1]",
            "u_t = -lap(lap(u))",
            "initial: u = 0, boundary: [u = t, dn(u) = 0]",
            "second order",
        ),
    ],
)
def test_what_cannot_be_stepped_says_why(coordinates, equation, conditions, reason):
    assert reason in why_not_stepped(problem(coordinates, equation, conditions))


@pytest.mark.parametrize(("height", "served"), [(0.003, False), (0.3, True)])
def test_a_thin_slot_is_left_to_the_network(height, served):
    shape = f"shapes: {{cut: {{rectangle: {{low: [0.1, 0.5], high: [0.9, {0.5 + height}]}}}}}}\ndomain: box - cut"
    given = problem("x: [0, 1], y: [0, 1], t: [0, 1]", "u_t = lap(u)", "initial: u = y, boundary: dn(u) = 0", shape)
    assert (why_not_stepped(given) is None) == served
