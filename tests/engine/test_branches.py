"""A steady nonlinear problem returns its stable solution, or the one that was guessed, and says what else there is."""

import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.special import ellipk
from trials import HEAT, SPRING, prepared, started, trained

from pinnrun.branches import dynamics
from pinnrun.branches.mass import diffusions
from pinnrun.cancellation import Cancelled
from pinnrun.control.stops import StopReason

FIXED, SQUARE = "boundary: u = 0", "x: [0, 1], y: [0, 1]"
LOGISTIC = "u_xx + 60*u*(1 - u) = 0"
PELLET = "u_xx = 0.05*u*exp(16*(1 - u)/(1.8 - 0.8*u))", "xmin: u_x = 0, xmax: u = 1"


def text(equations, conditions=FIXED, on="x: [0, 1]", fields="[u]"):
    lines = "".join(f"  e{index}: {each}\n" for index, each in enumerate(equations.split(";")))
    return f"coordinates: {{{on}}}\nfields: {fields}\nequations:\n{lines}conditions: {{{conditions}}}\n"


def outcome(trial, *point):
    """The first field at a point, and all the remarks, of a trusted run."""
    driver, verdict = trial.driver, trial.driver.verdict()
    assert verdict.status == "trusted", verdict.findings
    return driver.solution().evaluate(driver.problem.components[0], np.array([point]))[0], " ".join(verdict.remarks)


def logistic_peak():
    """From the first integral, by which the half length is an integral over u."""

    def half_length(peak):
        angles = (np.arange(2000) + 0.5) * np.pi / 4000
        u = peak * np.sin(angles)
        return np.mean(peak * np.cos(angles) / np.sqrt(60 * (peak**2 - u**2 - 2 * (peak**3 - u**3) / 3))) * np.pi / 2

    return brentq(lambda peak: half_length(peak) - 0.5, 0.1, 0.999)


def bratu_peaks(rate):
    roots = (brentq(lambda b: b**2 / (2 * np.cosh(b / 4) ** 2) - rate, *ends) for ends in ((0, 4.8), (4.8, 30)))
    return [2 * np.log(np.cosh(b / 4)) for b in roots]


@pytest.mark.parametrize(
    ("source", "line", "unit"),
    [
        (text(LOGISTIC), "", 1),
        (text("-60*u = u_xx - 60*u^2"), "representation.patches=false", 1),
        (text("-(1 + x)*(u_xx + 60*u*(1 - u/1e5)) = 0"), "representation=plain", 1e5),
        (text("q = -u_x; q_x = 60*u*(1 - u)", fields="[u, q]"), "representation=patches", 1),
    ],
    ids=["plain", "rearranged", "scaled", "flux"],
)
def test_a_population_is_positive_however_its_equation_is_written(source, line, unit):
    peak, remarks = outcome(trained(source, line), 0.5)
    assert peak == pytest.approx(unit * logistic_peak(), rel=2e-3)
    assert "the unstable trivial solution u = 0" in remarks


def test_a_population_fills_a_large_plane():
    peak, remarks = outcome(trained(text("-lap(u) = 200*u*(1 - u)", on=SQUARE), "tolerance=1e-2"), 0.5, 0.5)
    assert 0.95 < peak < 1.01
    assert "The answer is the stable solution" in remarks


@pytest.mark.parametrize("load", [1e-3, -1e-5])
def test_a_buckled_column_bends_with_its_load(load):
    tip, remarks = outcome(trained(text(f"u_xx + 3*sin(u) + {load}*cos(u) = 0", "xmin: u = 0, xmax: u_x = 0")), 1)
    elastica = brentq(lambda angle: ellipk(np.sin(angle / 2) ** 2) - np.sqrt(3), 0.1, 3)
    assert tip == pytest.approx(np.sign(load) * elastica, rel=5e-3)
    assert "reached by raising the load from zero" in remarks


def test_so_does_one_of_fourth_order_that_stretches():
    source = text("0 = u_xxxx + (pi^2 + 5 - 40*integral(u_x^2))*u_xx + 1e-3", "boundary: [u = 0, u_xx = 0]")
    assert outcome(trained(source), 0.5)[0] == pytest.approx(-0.5 / np.pi, rel=5e-3)


@pytest.mark.parametrize(
    ("equation", "conditions", "guess", "point", "is_guessed", "is_natural"),
    [
        ("u_xx + 2*exp(u) = 0", FIXED, "3*sin(pi*x)", 0.5, lambda u: u > 2, lambda u: u < 0.4),
        (*PELLET, "x^20", 0, lambda u: u < 0.01, lambda u: u > 0.9),
    ],
    ids=["unstable", "stable_but_ignited"],
)
def test_training_that_lands_on_an_upper_branch_is_brought_back(
    equation, conditions, guess, point, is_guessed, is_natural
):
    guessed = trained(text(equation, conditions, fields=f"{{u: {{guess: {guess}}}}}"))
    value, remarks = outcome(guessed, point)
    assert is_guessed(value)
    assert "which the guess picked" in remarks
    # The same weights, in a run that was given no guess.
    trial = started(text(equation, conditions))
    trial.driver.marching.start_from(guessed.driver.marching.choice)
    trial.driver.marching.choice, trial.driver.marching.led = None, False
    value, remarks = outcome(trial.finish(), point)
    assert is_natural(value)
    assert "several solutions" in remarks


def test_a_guess_gets_the_unstable_branch_and_a_remark():
    peak, remarks = outcome(trained(text("-u_xx = exp(u)", fields="{u: {guess: 16*x*(1 - x)}}")), 0.5)
    assert peak == pytest.approx(bratu_peaks(1)[1], rel=2e-3)
    assert "The answer is the unstable solution" in remarks


@pytest.mark.parametrize(("guess", "wanted"), [("0", 0), ("0.1", logistic_peak()), ("0.01*sin(pi*x)", logistic_peak())])
def test_only_a_guess_of_the_trivial_solution_itself_gets_it(guess, wanted):
    peak, _ = outcome(trained(text(LOGISTIC, fields=f"{{u: {{guess: {guess}}}}}")), 0.5)
    assert peak == pytest.approx(wanted, abs=2e-3)


@pytest.mark.parametrize("line", ["representation.patches=false", "representation=patches"])
def test_a_run_that_is_trapped_starts_again_from_the_only_solution(line):
    trial = trained(text(PELLET[0].replace("0.05", "0.12"), PELLET[1]), line)
    assert abs(outcome(trial, 0)[0]) < 1e-3
    assert trial.driver.marching.led


def test_a_front_that_hardly_feels_its_place_is_one_solution():
    middle, remarks = outcome(trained(text("u*u_x = 0.05*u_xx", "xmin: u = 1, xmax: u = -1")), 0.5)
    assert abs(middle) < 1e-2
    assert "several" not in remarks


def test_a_stable_answer_is_left_alone():
    trial = trained(text("u_xx + 3*exp(u) = 0"))
    peak, remarks = outcome(trial, 0.5)
    assert peak == pytest.approx(bratu_peaks(3)[0], rel=2e-3)
    assert "solution" not in remarks
    assert not trial.driver.marching.led


def test_a_stable_trivial_answer_stays_and_the_others_are_named():
    peak, remarks = outcome(trained(text("u_xx + 900*u*(1 - u)*(u - 0.2) = 0")), 0.5)
    assert abs(peak) < 1e-6
    assert "The answer is the stable trivial solution u = 0." in remarks
    assert "the stable solution with u from 0 to" in remarks


@pytest.mark.parametrize(
    "source",
    [
        text("u_xx + 30*sin(u) = 0", "xmin: [u = 1, u_x = 0]"),
        text("u_xxx + u*u_xx = 0", "xmin: [u = 0, u_x = 0], xmax: u_x = 1"),
        text("u_y = u_xx + u^2", "ymin: u = 1, ymax: open, rest: u = 1", on=SQUARE),
        text("u_xx + v_xx = u^2; u_xx - v_xx = v^2", "boundary: [u = 1, v = 1]", fields="[u, v]"),
        text("u_xx + u*(1 - abs(u)^2) = 0", fields="{u: {complex: true}}"),
    ],
    ids=["marched", "odd_order", "parabolic", "cross_diffusion", "complex"],
)
def test_stability_has_no_meaning_for_these(source):
    assert diffusions(prepared(source)[0]) == ()


def test_nor_is_any_claimed_for_a_hyperbolic_equation():
    trial = trained(text("u_xx - 2*u_yy + u^3 = 0", on=SQUARE))
    assert "stable" not in " ".join(trial.driver.verdict().remarks)
    assert not trial.driver.marching.led


@pytest.mark.parametrize("source", [SPRING, HEAT.replace("u_xx", "u_xx + u^2").partition("exact")[0]])
def test_linear_and_unsteady_problems_are_not_searched(source):
    assert trained(source, "tolerance=1e-2").driver.marching.choice is None


@pytest.mark.parametrize("line", ["optimizer.steps=20", ""])
def test_a_run_that_ends_on_the_wrong_solution_is_not_trusted(line):
    trial = started(text(LOGISTIC) + "outputs: {middle: u(0.5)}\n", line).until(lambda driver: driver.steps == 20)
    trial.driver.stop(StopReason.OUT_OF_TIME)
    verdict = trial.driver.verdict()
    assert (verdict.status, [each.cause for each in verdict.findings]) == ("unreliable", ["other_solution"])
    assert (verdict.output_errors, verdict.network_errors) == ({}, None)


def test_an_answer_is_not_trusted_until_its_search_has_ended(monkeypatch):
    def cut_off(*_):
        raise Cancelled

    trial = trained(text("u_xx + exp(u) = 0"), "optimizer.steps=30")
    with monkeypatch.context() as patch:
        patch.setattr("pinnrun.branches.equilibria.chosen_branch", cut_off)
        verdict = trial.driver.verdict()
    assert (verdict.status, [each.cause for each in verdict.findings]) == ("unreliable", ["unestimated"])
    assert trial.resumed().driver.verdict().status == "trusted"


def test_a_thin_layer_is_not_called_trivial():
    trial = trained(text("1e-10*u_xx = sinh(u)", "xmin: u = 3, xmax: u = 0"), "representation=patches")
    assert "trivial" not in outcome(trial, 0.5)[1]


@pytest.mark.parametrize("when", [lambda driver: driver.best is not None, lambda driver: driver.marching.led])
def test_resuming_on_either_side_of_the_search_gives_the_same_result(when):
    whole, resumed = trained(text(LOGISTIC)), started(text(LOGISTIC)).until(when).resumed().finish()
    assert outcome(resumed, 0.3) == outcome(whole, 0.3)


def test_a_search_ends_with_its_work_and_says_so(monkeypatch):
    monkeypatch.setattr(dynamics, "_WORK", 3000)
    verdict = trained(text(LOGISTIC)).driver.verdict()
    assert "The answer is the unstable trivial solution u = 0. A search found no other in" in " ".join(verdict.remarks)
