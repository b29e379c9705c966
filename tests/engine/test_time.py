"""Causal weights, windows and Runge–Kutta steps."""

import numpy as np
import pytest
import torch
from trials import HEAT, SMALL, SWING, prepared, started, trained

from pinnrun.errors import BadInput
from pinnrun.loss.runge_kutta import tableau
from pinnrun.problem.structure import equations


def one_step(stages, rate):
    a, b, _ = tableau(stages)
    return 1 + rate * b @ np.linalg.solve(np.eye(stages) - rate * a, np.ones(stages))


@pytest.mark.parametrize("stages", [1, 2, 3, 4])
def test_the_tableau_has_twice_its_stages_as_its_order(stages):
    errors = [abs(one_step(stages, 2 / count) ** count - np.exp(2)) for count in (4, 8)]
    assert np.log2(errors[0] / errors[1]) == pytest.approx(2 * stages, abs=0.15)


def test_five_hundred_stages_keep_their_conditions_of_order():
    a, b, c = tableau(500)
    for power in (0, 1, 100, 499):
        np.testing.assert_allclose(a @ c**power, c ** (power + 1) / (power + 1), atol=1e-12)
    assert b @ c**999 == pytest.approx(1e-3, rel=1e-9)
    assert one_step(500, 200j) == pytest.approx(np.exp(200j), abs=1e-9)


def test_causal_weights_follow_their_definition():
    line = "schedule=causal schedule.slices=4 schedule.epsilon=0.3 sampler=grid sampler.cells=[6,8] loss.balance=none"
    trial = started(HEAT, line)
    points, causal = trial.driver.collocation()["domain"], trial.driver.trainer.causal
    squares = trial.driver.solution().evaluate(equations(trial.problem)[0], points) ** 2
    losses = np.array([squares[(points[:, 1] // 0.05) == k].mean() for k in range(4)])
    weights = np.exp(-0.3 * np.array([0, *np.cumsum(losses)[:-1]]))
    np.testing.assert_allclose(causal.weights, weights)
    system = trial.driver.trainer.system
    rows = system.residual(trial.driver.trainer.vector)[torch.as_tensor(system.lines == 0)]
    assert float(rows @ rows) == pytest.approx(np.mean(weights * losses))


def test_a_stalled_front_is_reported_with_its_time():
    verdict = trained(HEAT, f"{SMALL} schedule=causal schedule.epsilon=1e12 optimizer.steps=2").driver.verdict()
    assert verdict.status == "unreliable"
    assert "stalled at t = 0.00625" in verdict.findings[0].text and "patented" in verdict.findings[0].text


def test_windows_hand_over_the_velocity_and_their_error():
    trial = trained(SWING, "schedule=time_march schedule.windows=[3,5,9] optimizer.steps=20")
    assert trial.driver.solution().edges == [3, 5, 9]
    assert trial.error() < 1e-3
    assert 0.7 < trial.driver.verdict().errors["u"] / trial.error() < 1.4


def test_a_long_time_is_cut_into_windows_unasked():
    trial = trained(SWING.replace("12", "120"), "representation.patches=false")
    assert trial.driver.solution().edges
    assert trial.error() < 1e-3 and trial.driver.verdict().status == "trusted"


@pytest.mark.parametrize("outputs", [False, True])
def test_a_step_is_right_between_its_stages(outputs):
    line = f"schedule=runge_kutta schedule.stages=5 schedule.stage_outputs={outputs} optimizer.steps=40"
    assert trained(HEAT, f"{line} representation.width=8 sampler.points=40").error() < 1e-3


def test_one_stage_is_the_midpoint_rule():
    trial = trained(HEAT, "schedule=runge_kutta schedule.stages=1 optimizer.steps=40 representation.width=8")
    end = trial.driver.solution().evaluate(trial.problem.components[0], np.array([[0.5, 0.2]]))[0]
    assert end == pytest.approx(one_step(1, -0.2 * np.pi**2), abs=1e-3)
    assert 0.5 < trial.driver.verdict().errors["u"] / trial.error() < 2


@pytest.mark.parametrize(
    ("source", "line", "words"),
    [
        (SWING, "schedule=runge_kutta", "u_t = N"),
        ("burgers_discovery", "schedule=runge_kutta", "ends of a step"),
        ("burgers_discovery", "schedule=time_march", "lambda1"),
        (HEAT, "schedule=time_march schedule.windows=[0.1,0.5]", "must lie in"),
        (HEAT, "schedule=time_march schedule.anneal=true", "epsilon"),
    ],
)
def test_a_schedule_that_cannot_apply_is_refused(source, line, words):
    with pytest.raises(BadInput, match=words):
        prepared(source, line)


def test_an_integral_over_space_at_each_time_is_solved_and_evaluated():
    text = """coordinates: {x: [0, 1], t: [0, 1]}
fields: [u]
equations: {mixing: u_t = integral(u) - u}
conditions: {initial: u = x}
exact: {u: 0.5 + (x - 0.5)*exp(-t)}
"""
    trial = trained(text, f"{SMALL} optimizer.steps=25")
    assert trial.error() < 1e-3
    assert trial.driver.verdict().errors["u"] == pytest.approx(trial.error(), rel=0.3)
