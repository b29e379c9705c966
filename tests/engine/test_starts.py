"""Calibrations that begin in a false minimum."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from trials import DECAY, prepared, started, trained

from pinnrun.control.best import least_misfit
from pinnrun.control.thresholds import THRESHOLDS
from pinnrun.loss.scales import find_scales
from pinnrun.residuals.engine import Engine
from pinnrun.training.starts import Trials, drawn_guesses

DRIVEN = """coordinates: {t: [0, 6]}
fields: [u]
unknowns: {w: {guess: 2.6, truth: 4}}
equations: {driven: u_t + u = sin(w*t)}
conditions: {initial: u = -4/17}
exact: {u: (sin(4*t) - 4*cos(4*t))/17}
observations: {lab: {source: reference, synthetic: {points: 60, noise: 0.02}}}
"""
POSITION_ONLY = """coordinates: {t: [0, 12]}
fields: [u, v]
unknowns: {k: {guess: 3, truth: 4}}
equations: {position: u_t = v, speed: v_t = -k*u}
conditions: {initial: [u = 1, v = 0]}
exact: {u: cos(2*t), v: -2*sin(2*t)}
observations: {lab: {source: reference, synthetic: {points: 60, noise: 0.01}}}
"""


@pytest.fixture
def starts(monkeypatch):
    """The constants from which each short fit began."""
    seen, fitted_from = [], Trials.fitted_from

    def recording(self, start, scales):
        seen.append(start.constants)
        return fitted_from(self, start, scales)

    monkeypatch.setattr(Trials, "fitted_from", recording)
    return seen


def guesses(entry, count=12):
    problem = prepared(DECAY.replace("guess: 1, truth: 2", entry))[0].blind()
    drawn = drawn_guesses(problem, find_scales(Engine(problem), enriched=False), seed=0)
    return np.array([each[0].guess for each in itertools.islice(drawn, count + 1)])


def test_a_driving_frequency_that_is_guessed_a_third_low_is_found_from_another_start():
    trial = started(DRIVEN).until(lambda driver: driver.earlier)
    assert "another start" in trial.said[-1]
    driver = trial.resumed().finish().driver
    assert driver.verdict().status in ("trusted", "fitted")
    assert driver.answers()[0].approximation.constants["w"] == pytest.approx(4, rel=5e-3)
    (left,), (found,) = driver.earlier, driver.marching.finished
    assert abs(left.approximation.constants["w"] - 4) > 0.3
    assert least_misfit([found, left]) is found


def test_a_wrong_model_tries_a_few_starts_and_keeps_its_fit(starts, tmp_path):
    times = np.linspace(0.1, 3, 30)
    np.savetxt(tmp_path / "log.csv", np.c_[times, 1 / (1 + 2 * times)], delimiter=",", header="t,u", comments="")
    second_order = f"observations: {{lab: {{source: '{tmp_path / 'log.csv'}', sigma: 0.001}}}}"
    driver = trained(DECAY[: DECAY.index("exact")] + second_order).driver
    assert len(starts) == THRESHOLDS.agreeing_starts
    assert not driver.earlier
    assert [each.cause for each in driver.verdict().findings] == ["misfit"]


def test_a_fit_that_is_at_its_noise_tries_no_other_start(starts):
    assert trained(DECAY).driver.verdict().status in ("trusted", "fitted")
    assert not starts


def test_the_first_start_is_the_guess_and_later_ones_lie_far_to_both_sides():
    first, *others = guesses("guess: -3, truth: 2")
    assert first == -3
    assert -300 <= min(others) < -30 and -0.3 < max(others) <= -0.03


def test_a_guess_of_zero_is_tried_with_both_signs():
    drawn = guesses("guess: 0, truth: 2")
    assert drawn.min() < 0 < drawn.max()


def test_starts_fill_a_range_by_its_decades_and_follow_a_prior():
    drawn = guesses("guess: 1, truth: 2, range: [1e-3, 1e3]")
    assert 1e-3 <= drawn.min() < 0.05 and 20 < drawn.max() <= 1e3
    assert guesses("guess: 1, truth: 2, std: 0.1", 64).std() == pytest.approx(0.1, rel=0.2)


def test_a_field_that_is_not_observed_is_sized_by_the_swing_of_one_that_is():
    problem = prepared(POSITION_ONLY)[0].blind()
    lab = problem.observations[0]
    lab = replace(lab, labels=("u",), expressions=lab.expressions[:1], values=lab.values[:, :1], sigma=(None,))
    assert 1 < find_scales(Engine(replace(problem, observations=(lab,))), enriched=False).scales["v"] < 4
