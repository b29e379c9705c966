"""An eigenproblem returns the eigenvalue nearest its guess, or the mode most like its field's."""

from math import pi, tanh

import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.special import jn_zeros
from trials import SPRING, prepared, started, trained

from pinnrun.branches.form import as_eigenproblem
from pinnrun.cancellation import cancelled_when
from pinnrun.control.choosing import first_choice

LINE, SQUARE = "x: [0, 1]", "x: [0, 1], y: [0, 1]"
WAVE, FIXED = "-u_xx = k*u", "boundary: u = 0"


def text(guess, equation=WAVE, conditions=FIXED, size="integral(u^2) = 1", on=LINE, fields="[u]", more=""):
    constraints = f"constraints: {{size: {size}}}\n" if size else ""
    return (
        f"coordinates: {{{on}}}\nfields: {fields}\nunknowns: {{k: {{guess: {guess}}}}}\nequations: {{e: {equation}}}\n"
        f"conditions: {{{conditions}}}\n{constraints}{more}"
    )


def choice_for(source):
    return first_choice(prepared(source)[0])


NEAREST = {
    "from_zero": (text(0), pi**2),
    "exact_guess": (text("4*pi^2"), 4 * pi**2),
    "just_past_midway": (text(25), 4 * pi**2),
    "far_below": (text(-3000), pi**2),
    "high": (text(4000), 400 * pi**2),
    "zero": (text(0, conditions="boundary: dn(u) = 0"), 0),
    "squared": (text(0, "u_xx + k^2*u = 0"), pi),
    "nearest_as_a_root": (text(7.9, "u_xx + k^2*u = 0"), 3 * pi),
    "inverse": (text(0.03, "u_xx + u/k = 0"), 1 / (4 * pi**2)),
    "weighted": (text(35, "-u_xx = k*u/x^2", on="x: [1, exp(1)]"), 4 * pi**2 + 0.25),
    "tiny_units": (text(0, "-1e-38*u_xx = k*u", on="x: [0, 1e-9]"), 1e-20 * pi**2),
    "by_slope": (text(70, conditions="xmin: [u = 0, u_x = 1], xmax: u = 0", size=""), 9 * pi**2),
    "axis": (text(0, "x*u_xx + u_x + k^2*x*u = 0", "xmin: u_x = 0, xmax: u = 0", "u(0) = 1"), jn_zeros(0, 1)[0]),
    "either_sign": (text(0, "-u_xx = k*x*u", on="x: [-1, 1]"), 12.8238),
    "narrow_well": (text(-700, "-u_xx - 800*sech(20*(x - 3))^2*u = k*u", on="x: [-20, 20]"), -400),
    "two_powers": (text(3, "-u_xx = k^2*u", "xmin: u = 0, xmax: u_x = k*u"), 1.25 * pi),
    "no_polynomial": (
        text(0, conditions="xmin: u_x = 0, xmax: u_x = -sqrt(50 - k)*u"),
        brentq(lambda z: z * np.tan(z) - np.sqrt(50 - z**2), 1, 1.5) ** 2,
    ),
    "buckling": (text(0, "u_xxxx + k*u_xx = 0", "boundary: [u = 0, u_x = 0]"), 4 * pi**2),
    "complex": (text(35, size="u(0.25) = 1", fields="{u: {complex: true}}"), 4 * pi**2),
    "ansatz": (text(35, conditions="", more="ansatz: {u: x*(1 - x)*net}"), 4 * pi**2),
    "in_a_condition": (text(0, "lap(u) = 0", "ymax: dn(u) = k*u, rest: u = 0", on=SQUARE), pi / tanh(pi)),
    "rectangle": (text(21, "-lap(u) = k*u", on="x: [0, 2], y: [0, 1]"), 2 * pi**2),
    "solid": (text(0, "-lap(u) = k*u", "zmin: u = 0, rest: dn(u) = 0", on=f"{SQUARE}, z: [0, 2]"), pi**2 / 16),
}


@pytest.mark.parametrize(("source", "wanted"), NEAREST.values(), ids=NEAREST)
def test_the_search_finds_the_eigenvalue_nearest_the_guess(source, wanted):
    assert choice_for(source).solution.constants["k"] == pytest.approx(wanted, rel=1e-3, abs=0 if wanted else 1e-9)


@pytest.mark.parametrize(
    "source",
    [
        SPRING,
        text(1, "-u_xx = k*u + 1"),
        text(1, "-u_xx + u^3 = k*u"),
        text(1, conditions="xmin: u = 1, xmax: u_x = 0"),
        text(1, "-lap(u) = k*u", "xmin: u = 1, rest: u = 0", on=SQUARE),
    ],
    ids=["no_unknown", "source", "nonlinear", "two_sizes", "driven_edge"],
)
def test_other_problems_are_not_taken_for_eigenproblems(source):
    assert as_eigenproblem(prepared(source)[0]) is None


@pytest.mark.parametrize("line", ["", "representation=plain", "representation=patches", "optimizer.steps=30"])
def test_a_run_returns_that_mode_and_names_its_neighbours(line):
    trial = trained(text(45, more="exact: {u: sqrt(2)*sin(2*pi*x)}").replace("45}", "45, truth: 4*pi^2}"), line)
    verdict = trial.driver.verdict()
    assert verdict.status == "trusted"
    assert trial.error() < 1e-3
    assert "Neighbours: 9.8696" in " ".join(verdict.remarks)


def test_a_mode_with_a_node_at_the_point_of_its_size_is_passed_over():
    choice = choice_for(text(35, size="u(0.5) = 1"))
    assert choice.solution.constants["k"] == pytest.approx(pi**2)
    assert "is nearer, but no multiple of its mode meets `size`" in choice.remarks[1]


def test_a_field_s_guess_picks_a_far_mode_and_its_sign():
    source = text(0, fields="{u: {guess: -sin(12*pi*x)}}", more="exact: {u: -sqrt(2)*sin(12*pi*x)}")
    trial = trained(source.replace("guess: 0}", "guess: 0, truth: 144*pi^2}"))
    assert trial.error() < 1e-3
    assert "nearest to its own guess of 0 is 9.8696" in " ".join(trial.driver.verdict().remarks)


@pytest.mark.parametrize(("height", "degenerate"), [(300, False), (900, True)])
def test_the_ground_state_of_two_wells_is_even(height, degenerate):
    driver = trained(text(0, f"-u_xx + {height}*(x^2 - 1)^2*u/2 = k*u", on="x: [-2, 2]")).driver
    left, right = driver.solution().evaluate(driver.problem.components[0], np.array([[-1.0], [1.0]]))
    assert left == pytest.approx(right, rel=1e-3)
    assert right > 0.5
    assert driver.verdict().status == "trusted"
    assert ("degenerate" in " ".join(driver.verdict().remarks)) == degenerate


def test_a_degenerate_mode_is_held_at_the_mix_that_was_guessed_even_after_a_resume():
    more = "periodic: [x]\nexact: {u: sqrt(2)*sin(2*pi*x + 1)}"
    source = text(35, conditions="", fields="{u: {guess: sin(2*pi*x + 1)}}", more=more)
    source = source.replace("35}", "35, truth: 4*pi^2}")
    whole, resumed = trained(source), started(source).until(lambda driver: driver.steps == 5).resumed().finish()
    verdict = resumed.driver.verdict()
    assert verdict.status == "trusted"
    assert "2 modes have it" in " ".join(verdict.remarks)
    assert resumed.error() == whole.error() < 1e-3


@pytest.mark.parametrize("line", ["", "representation=patches"])
def test_a_search_that_was_cut_off_is_not_trusted_and_is_made_again_on_resuming(line):
    source = text(45)
    with cancelled_when(lambda: True):
        cut = started(source, line)
    verdict = cut.finish().driver.verdict()
    assert (verdict.status, [each.cause for each in verdict.findings]) == ("unreliable", ["unestimated"])
    assert cut.resumed().finish().driver.solution().constants == trained(source, line).driver.solution().constants


def test_patches_take_over_from_the_search_where_the_network_cannot_fit_the_mode():
    driver = trained(text(-10, "-u_xx - where(abs(x) < 0.01, 300, 0)*u = k*u", on="x: [-12, 12]")).driver
    depth = brentq(lambda z: np.sqrt(300 - z) * np.tan(0.01 * np.sqrt(300 - z)) - np.sqrt(z), 1, 50)
    assert driver.verdict().status == "trusted"
    assert driver.solution().constants["k"] == pytest.approx(-depth, rel=1e-3)


def test_a_run_says_where_it_could_not_search():
    source = text(40, "-u_xx - u_yy - u_zz - u_ww = k*u", on=f"{SQUARE}, z: [0, 1], w: [0, 1]")
    assert choice_for(source).remarks == (
        "Eigenvalues nearer to the guess were not sought, since it has more than 3 coordinates.",
    )


def test_only_a_problem_that_resembles_an_eigenproblem_says_that_it_was_not_searched():
    verdict = trained(text(10, "-u_xx + u^3 = k*u")).driver.verdict()
    assert "were not sought" in " ".join(verdict.remarks)
    assert choice_for(text(1, "-u_xx = k*u + 1")) is None
    assert choice_for(SPRING) is None


def test_an_eigenvalue_with_a_range_is_still_the_one_nearest_its_guess():
    text = """coordinates: {x: [0, 1]}
fields: [u]
unknowns: {E: {guess: 80, range: [5, 200]}}
equations: {well: -u_xx = E*u}
conditions: {boundary: u = 0}
constraints: {size: integral(u^2) = 1}
"""
    driver = trained(text).driver
    assert driver.verdict().status == "trusted" and not driver.verdict().noise_errors
    assert driver.solution().constants["E"] == pytest.approx(9 * np.pi**2, rel=1e-3)
    assert trained(text, "representation=patches").driver.verdict().status == "trusted"
    verdict = trained(text.replace("200", "85"), "representation=patches").driver.verdict()
    assert verdict.status == "unreliable" and "outside its range" in verdict.findings[0].text
