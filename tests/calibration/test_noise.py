"""The noise that is found from misfits, on linear models whose truth is known."""

import numpy as np
import pytest
from noises import KINDS, calibrate, drifting, logged, measure, rig, spiked, white
from scipy.interpolate import BSpline

from pinnrun.calibration.drift import Drift
from pinnrun.calibration.noise import noise_of
from pinnrun.calibration.readings import Fit, Readings
from pinnrun.calibration.series import Series


@pytest.fixture
def rng():
    return np.random.default_rng(7)


def noisy(rng, times, sensors=1):
    points, design = rig(times, sensors)
    return points, design, design.sum(axis=1) + 0.1 * rng.standard_normal(len(points))


def said(run):
    return " ".join(text for _, text in run.noise.remarks)


@pytest.mark.parametrize(
    "kind",
    [
        "Correlated over 5 of 100",
        "Correlated over 20 of 800, sigma stated",
        "Correlated over 10, 6 sensors of 100",
        "An offset of each of 12 sensors",
        "An error common to 6 sensors",
        "An error common to 6 columns",
        "A drift common to 6 sensors",
        "Correlated over 0.1 of a square, 200 points",
        "Proportional to the value, 200 readings",
        "One of 5 sensors 5 times as noisy",
        "Sigma stated 1.5 times too small, 100 readings",
        "A steady signal, rounded to 10 sigma",
        "Each value held for 5 rows",
    ],
)
def test_the_plus_or_minus_is_the_true_scatter_and_noise_raises_no_alarm(kind):
    found = measure(KINDS[kind], 30)
    assert found["two"] > 0.8
    assert 0.7 < found["size"] < 1.7
    assert found["wild"] + found["misses"] < 0.05


@pytest.mark.parametrize("count", [4, 8, 20, 100])
def test_independent_errors_are_covered_and_not_widened(count):
    found = measure(logged(count), 200)
    assert 0.9 < found["two"] < 0.99
    assert found["widened"] < 0.03
    assert found["wild"] + found["misses"] < 0.01


def test_a_sigma_is_as_stated_unless_the_misfits_show_more(rng):
    data = noisy(rng, 200)
    assert calibrate(*data, sigma=0.1).noise.sigma == [0.1]
    generous = calibrate(*data, sigma=0.5)
    assert generous.std == pytest.approx(0.5 * np.sqrt(np.diag(np.linalg.inv(data[1].T @ data[1]))))
    small = calibrate(*data, sigma=0.06)
    assert small.noise.sigma == pytest.approx([0.1], rel=0.15)
    assert "not 0.06 as stated" in said(small)
    assert not small.noise.misses.any()


def test_each_column_has_its_own_sigma_and_a_short_one_borrows(rng):
    points, design = rig(100, 3)
    column = np.arange(300) // 100
    values = design.sum(axis=1) + np.array([0.01, 1, 0.1])[column] * white(rng, column)
    sigma = calibrate(points[:201], design[:201], values[:201], column=column[:201]).noise.sigma
    assert sigma[:2] == pytest.approx([0.01, 1], rel=0.25)
    assert 0.1 < sigma[2] < 10


@pytest.mark.parametrize(
    ("count", "sigma", "known"), [(2, np.nan, False), (3, np.nan, False), (4, np.nan, True), (2, 0.1, True)]
)
def test_noise_is_known_only_if_stated_or_left_over(rng, count, sigma, known):
    noise = calibrate(*noisy(rng, count), sigma=sigma).noise
    assert noise.known is known
    assert np.isfinite(noise.sigma).all()
    assert not noise.misses.any()


@pytest.mark.parametrize("sigma", [np.nan, 1e-6, 0.1])
@pytest.mark.parametrize("count", [3, 200])
@pytest.mark.parametrize(
    "error",
    [lambda t: 0 * t, lambda t: 3e-5 * np.sin(9 * t), lambda t: 6e-4 * (np.abs(t - 0.3) < 0.005)],
    ids=["none", "smooth", "front"],
)
def test_exact_data_raise_no_alarm(sigma, count, error):
    points, design = rig(count)
    run = calibrate(points, design, design.sum(axis=1) + error(points[:, 0]), sigma=sigma)
    assert run.noise.known
    assert run.noise.trust.all()
    assert not run.noise.misses.any()
    assert not run.noise.wild.any()
    assert (run.std < (0.1 if sigma == 0.1 else 1e-3)).all()


def test_exact_values_that_stand_still_are_no_repeats():
    points, _ = rig(40)
    front = np.sqrt((points[:, :1] - 0.5).clip(min=0))
    assert calibrate(points, front, front[:, 0]).noise.trust.all()


@pytest.mark.parametrize(
    "rows", [np.r_[:60, :60], np.r_[:40, 25:60], np.arange(60).repeat(3)], ids=["twice", "overlap", "thrice"]
)
@pytest.mark.parametrize("decimals", [2, 9])
def test_pasted_rows_count_once(rng, rows, decimals):
    points, design, values = noisy(rng, 60)
    values = values.round(decimals)
    once, pasted = calibrate(points, design, values), calibrate(points[rows], design[rows], values[rows])
    assert pasted.found == pytest.approx(once.found)
    assert pasted.std == pytest.approx(once.std)
    assert f"{len(rows) - 60} of {len(rows)}" in said(pasted)


def test_a_file_in_two_observations_counts_once_and_its_wild_reading_is_named_in_both(rng):
    points, design, values = noisy(rng, 60)
    values[9] += 5
    rows = np.r_[:60, :60]
    once = calibrate(points, design, values)
    twice = calibrate(points[rows], design[rows], values[rows], column=np.arange(120) // 60)
    assert twice.std == pytest.approx(once.std)
    assert twice.noise.sigma == pytest.approx(once.noise.sigma.repeat(2))
    assert np.flatnonzero(twice.noise.wild).tolist() == [9, 69]


def test_equal_values_of_two_quantities_both_count(rng):
    points, design = rig(30)
    column = np.arange(60) // 30
    apart = np.tile(design[:, 1], 2)[:, None] * (column[:, None] == [0, 1]) * [1, -2] + [0.1, 0]
    values = np.tile(design[:, 1] + 0.1 * white(rng, points), 2)
    assert calibrate(np.tile(points, (2, 1)), apart, values, column=column).noise.trust.all()


def test_replicates_count_though_some_agree_by_chance(rng):
    points, design = (each.repeat(6, axis=0) for each in rig(15))
    values = (design.sum(axis=1) + 0.1 * white(rng, points)).round(1)
    assert calibrate(points, design, values).noise.trust.all()
    rows = np.r_[:90, :90]
    assert calibrate(points[rows], design[rows], values[rows]).noise.trust.sum() == 90


def test_a_sensor_that_sticks_counts_once(rng):
    points, design, values = noisy(rng, 100)
    values[60:] = values[60]
    assert calibrate(points, design, values).noise.trust.tolist() == [1] * 61 + [0] * 39


@pytest.mark.parametrize("sigma", [np.nan, 0.1])
@pytest.mark.parametrize(
    "rows",
    [[0], [0, 1, 2], [10, 40, 70], [30, 31, 32, 33, 34], list(range(2, 90, 5))],
    ids=["first", "masked", "apart", "burst", "fifth"],
)
@pytest.mark.parametrize("height", [2, -1e6])
def test_wild_readings_are_named_and_set_aside(rng, sigma, rows, height):
    points, design, values = noisy(rng, 90)
    clean = calibrate(*(np.delete(each, rows, axis=0) for each in (points, design, values)), sigma=sigma)
    values[rows] += height
    robust = calibrate(points, design, values, sigma=sigma)
    assert np.flatnonzero(robust.noise.wild).tolist() == rows == np.flatnonzero(robust.noise.trust == 0).tolist()
    assert not robust.noise.misses.any()
    assert robust.found == pytest.approx(clean.found)
    assert robust.std == pytest.approx(clean.std, rel=0.01)


def test_a_long_record_has_no_wild_readings_by_chance():
    assert measure(logged(16000), 5)["wild"] == 0


@pytest.mark.parametrize("sigma", [np.nan, 0.01])
@pytest.mark.parametrize("count", [20, 400])
def test_a_wrong_model_misses_and_has_no_wild_readings(rng, sigma, count):
    points, design = rig(count)
    values = 10 / (1 + 5 * points[:, 0]) + 0.01 * white(rng, points)
    noise = calibrate(points, design[:, 1:], values, sigma=sigma).noise
    assert noise.misses.all()
    assert not noise.wild.any()


@pytest.mark.parametrize("regular", [True, False])
def test_a_wrong_frequency_misses_without_a_sigma(rng, regular):
    t = np.linspace(0, 1, 60) if regular else rng.random(60)
    values = np.cos(63 * t) + 0.02 * white(rng, t)
    for frequency, misses in (44, True), (63, False):
        readings = Readings(
            np.zeros(60, int),
            np.arange(60),
            t[:, None],
            0,
            values,
            np.zeros(1, int),
            np.full(1, np.nan),
        )
        slope = -(t * np.sin(frequency * t))[:, None]
        fit = Fit(np.cos(frequency * t) - values, slope, np.ones(60), np.zeros((1, 1)), 0.0, np.full(1, 1e-3))
        assert noise_of(readings, fit).misses.tolist() == [misses]


def test_a_steady_signal_is_not_missed(rng):
    points, design = rig(300)
    for errors in white(rng, points), drifting(rng, 300, 5):
        assert not calibrate(points, design[:, :1], 20 + errors).noise.misses.any()


@pytest.mark.parametrize(
    ("errors", "correlated"), [(white, False), (lambda rng, x: drifting(rng, 400, 3), True), (spiked(4, 30), False)]
)
def test_the_noise_is_found_beside_a_smooth_function(rng, errors, correlated):
    x = np.linspace(0, 1, 400)
    design = BSpline.design_matrix(x, np.r_[0, 0, 0, np.linspace(0, 1, 98), 1, 1, 1], 3).toarray()
    bends = np.diff(np.eye(100), 2, axis=0)
    run = calibrate(x[:, None], design, np.sin(6 * x) + 0.1 * errors(rng, x), penalty=1e5 * bends.T @ bends)
    assert run.rounds <= 4
    assert run.noise.sigma == pytest.approx([0.1], rel=0.2)
    assert ("correlated" in said(run)) == correlated
    assert 3 < run.noise.inflation[0] < 15 if correlated else run.noise.inflation[0] == 1


def test_the_design_may_be_empty_or_redundant(rng):
    points, design = rig(200)
    errors = 0.1 * drifting(rng, 200, 3)
    none = calibrate(points, design[:, :0], errors)
    assert none.noise.sigma == pytest.approx([np.sqrt(np.mean(errors**2))], rel=0.01)
    assert none.std.shape == (0,)
    redundant = np.column_stack([design, design.sum(axis=1), 0 * errors])
    plain, repeated = (calibrate(points, each, design.sum(axis=1) + errors).noise for each in (design, redundant))
    assert repeated.sigma == pytest.approx(plain.sigma)


@pytest.mark.parametrize("values", [[3.0], [0.0] * 30, [20.0] * 30, [1.0, 2.0] * 15])
@pytest.mark.parametrize("spread", [0, 1])
def test_degenerate_readings_have_a_finite_noise(values, spread):
    points, design = rig(len(values))
    run = calibrate(spread * points, design[:, :1], np.array(values), floor=0.0)
    assert 0 < run.noise.sigma[0] < 2
    assert np.isfinite(run.std).all()


def test_the_order_of_rows_and_the_units_change_nothing(rng):
    points, design = rig(80, 4)
    values = design.sum(axis=1) + 0.1 * drifting(rng, 80, 6, 4)
    rows = rng.permutation(320)
    other = calibrate(points[rows], 1e-9 * design[rows], 1e-9 * values[rows], floor=1e-12)
    assert other.std == pytest.approx(calibrate(points, design, values).std, rel=0.02)


@pytest.mark.parametrize(
    "kind",
    [
        "Offsets and a common error",
        "A steady signal, rounded to 10 sigma",
        "Each value held for 5 rows",
        "Correlated over 0.1 of a square, 200 points",
    ],
)
def test_draws_have_the_covariance(rng, kind):
    noise = KINDS[kind](rng).noise
    unit = np.eye(len(noise.trust))
    assert noise.coloured(unit) @ noise.coloured(unit).T == pytest.approx(noise.covariance(unit), abs=1e-12)


def test_a_drift_has_its_stated_covariance(rng):
    position, sensor = rng.random(12).round(1), np.arange(12) % 2
    drift = Drift(12, Series.along(np.arange(12), position, sensor), 0.3, 0.8)
    factor = drift @ np.eye(12)
    kernel = np.exp(-np.abs(position[:, None] - position) / 0.3) * (sensor[:, None] == sensor)
    assert factor @ factor.T == pytest.approx(0.2 * np.eye(12) + 0.8 * kernel)
    assert drift.whitened(factor) == pytest.approx(np.eye(12), abs=1e-12)
