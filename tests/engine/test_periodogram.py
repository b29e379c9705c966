"""Waves that only the observations show."""

from dataclasses import replace

import numpy as np
import pytest
from trials import prepared, started

from pinnrun.loss.periodogram import observed_waves

STRIP = """coordinates: {x: [0, 2], t: [0, 10]}
fields: [u]
unknowns: {c: {guess: 1, truth: 1}}
equations: {carried: u_t + c*u_x = 0}
conditions: {initial: u = sin(x), xmin: u = -sin(t)}
exact: {u: sin(x - t)}
observations: {lab: {source: reference, synthetic: {points: 50}}}
"""
RINGING = """coordinates: {t: [0, 8]}
fields: [u]
unknowns: {w: {guess: GUESS, truth: 11}}
equations: {spring: u_tt + w^2*u = 0}
conditions: {initial: [u = 1, u_t = 0]}
exact: {u: cos(11*t)}
observations: {lab: {source: reference, synthetic: {points: 90, noise: 0.02}}}
"""


def frequencies_of(signal, noise=0.02, points=None, seed=0):
    problem, random = prepared(STRIP)[0], np.random.default_rng(seed)
    points = random.random((600, 2)) * [2, 10] if points is None else points
    values = signal(*points.T) + noise * random.normal(size=len(points))
    lab = replace(problem.observations[0], points=points, values=values[:, None])
    return tuple(map(tuple, observed_waves(replace(problem, observations=(lab,)))))


def test_a_wave_is_found_although_its_phase_varies_across_the_readings():
    along_x, along_t = frequencies_of(lambda x, t: 300 + t + np.sin(3.1 * x - 4.37 * t))
    assert along_x == ()
    assert along_t == pytest.approx([4.37], rel=2e-3)


def test_two_waves_at_two_sensors_come_strongest_first_and_without_aliases():
    points = np.column_stack([np.repeat([0.4, 1.5], 70), np.tile(np.linspace(0, 10, 70), 2)])
    found = frequencies_of(lambda x, t: np.sin(13.2 * t + x) + 0.4 * np.exp(-t / 9) * np.cos(5.5 * t), points=points)
    assert found[1] == pytest.approx([13.2, 5.5], rel=1e-2)


def test_a_ring_that_soon_dies_away_is_found():
    points = np.column_stack([np.ones(70), np.linspace(0, 10, 70)])
    found = frequencies_of(lambda x, t: np.exp(-0.8 * t) * np.cos(8 * t), points=points)
    assert found[1][0] == pytest.approx(8, rel=0.03)


def test_along_a_periodic_coordinate_a_wave_is_a_whole_one_and_no_input_twice():
    ring = STRIP.replace("[0, 2]", "[0, 8*pi]").replace(", xmin: u = -sin(t)", "").replace("50", "400")
    trial = started(ring + "periodic: [x]\n")
    inputs = trial.driver.trainer.model.subnetworks[0].inputs
    assert inputs.frequencies[0] == pytest.approx([1.0], rel=1e-12)
    features = replace(inputs, waves=(5, 0)).expressions(trial.problem)
    assert len(features) == len(set(features))


def test_missing_readings_are_left_out():
    found = frequencies_of(lambda x, t: np.where(x < 0.5, np.nan, np.cos(7 * t)))
    assert found[1] == pytest.approx([7], rel=2e-3)


@pytest.mark.parametrize(
    "signal",
    [lambda x, t: 0 * t, lambda x, t: np.sign(t - 4), lambda x, t: np.exp(-((t - 3) ** 2)), lambda x, t: np.exp(-t)],
)
@pytest.mark.parametrize("count", [12, 600])
def test_noise_jumps_bumps_and_decays_are_no_waves(signal, count):
    points = np.random.default_rng(1).random((count, 2)) * [2, 10]
    assert frequencies_of(signal, points=points) == ((), ())


@pytest.mark.parametrize("guess", [5, 24])
def test_a_frequency_that_is_guessed_far_off_is_found_and_the_run_resumes(guess):
    trial = started(RINGING.replace("GUESS", str(guess))).until(lambda driver: driver.steps == 5)
    assert "waves of period 0.57" in trial.said[0]
    driver = trial.resumed().finish().driver
    assert abs(driver.answers()[0].approximation.constants["w"]) == pytest.approx(11, rel=1e-3)


@pytest.mark.parametrize("line", ["representation=plain", "representation.K=2", "problem.inputs=[t]"])
def test_inputs_that_the_user_chose_get_no_waves_added(line):
    model = started(RINGING.replace("GUESS", "9"), line).driver.trainer.model
    assert model.subnetworks[0].inputs.frequencies == ()
