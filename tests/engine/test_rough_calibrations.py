"""Calibrations whose equations are met only roughly, as in a large problem."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from trials import DECAY, started, trained

from pinnrun.control.best import vouched_for
from pinnrun.estimation.estimate import Answer, Estimate
from pinnrun.estimation.solving import correct


def answer(distance, residual, unexplained, explained):
    """Its distance from its correction stands in for its approximation."""
    estimate = Estimate(None, 2.0, explained, residual, unexplained, {}, "", (), (), "", False)
    return Answer((0, 1), distance, estimate, estimate)


def assess(answers):
    return SimpleNamespace(error=answers[0].estimate.margin * answers[0].approximation)


@pytest.mark.parametrize(("distance", "error"), [(0.01, 0.02), (0.001, 0.009)])
def test_a_better_fit_than_a_credible_one_is_credible_with_at_least_the_error_of_its_residual(distance, error):
    found = vouched_for(answer(distance, 0.002, 0.0018, False), answer(0.05, 0.02, 0.01, True), assess)
    assert found.estimate.explained
    assert assess([found]).error == pytest.approx(error)


def test_a_fit_that_is_no_better_than_the_credible_ones_correction_is_not_vouched_for():
    rough = answer(0.01, 0.012, 0.011, False)
    assert vouched_for(rough, answer(0.05, 0.02, 0.01, True), assess) is rough


def test_the_pull_on_a_constant_is_that_of_the_worst_residual_of_size_one():
    driver = started(DECAY).until(lambda driver: driver.steps == 15).driver
    marching = driver.marching
    last = correct(driver.precise, driver.settings, marching.scales, marching.span, driver.trainer.best, None).last
    worst = last.design[:, 0] * last.projection.jacobian.physical
    worst = 1e-6 * worst / torch.linalg.norm(worst)
    assert abs(float(last.answering(worst)[0])) == pytest.approx(1e-6 * last.pulls(1)[0], rel=1e-2)


def test_a_bias_is_part_of_the_plus_or_minus_and_is_nothing_once_the_equations_are_met():
    driver = trained(DECAY).driver
    (found,) = driver.marching.finished
    assert found.estimate.biases["k"] < 0.1 * found.estimate.scatter["k"]
    before = driver.verdict().deviations["k"]
    driver.marching.finished = [replace(found, estimate=replace(found.estimate, biases={"k": 0.1}))]
    assert driver.verdict().deviations["k"] == pytest.approx(np.hypot(before, 0.1), rel=1e-3)


def test_new_weights_of_robust_readings_leave_the_trail_of_the_residual():
    trainer = (
        started(DECAY, "problem.observations.lab.robust=true").until(lambda driver: driver.steps == 10).driver.trainer
    )
    trainer.data, trainer.record.trail = None, [(5, 1.0)]
    trainer.objective.trust = {"lab": np.full((30, 1), 0.1)}
    trainer.validate()
    assert trainer.objective.trust["lab"].mean() > 0.5
    assert [step for step, _ in trainer.record.trail] == [5, 10]
