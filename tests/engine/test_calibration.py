"""Calibrations from files, against classical fits and known truths."""

import numpy as np
import pytest
import sympy as sp
import torch
from trials import started, trained

from pinnrun.estimation.error_bars import ErrorBars
from pinnrun.loss.robust import spikes

TIMES = np.linspace(0.2, 6, 30)
NOISE = np.random.default_rng(7).normal(size=30)
COOLING = """coordinates: {t: [0, 6]}
fields: [T]
unknowns: {k: {guess: 1KEYS}, air: {guess: 25}}
equations: {cooling: T_t = -k*(T - air)}
conditions: {initial: T = 80}
outputs: {settling: 1/k, late: T(6)}
"""
FEED = """coordinates: {t: [0, 9]}
fields: [T]
unknowns: {q: {of: [t], guess: 1KEYS}}
equations: {tank: T_t = q - T}
conditions: {initial: T = 0}
"""


def cooled(t, k=0.6, air=20.0):
    return air + (80 - air) * np.exp(-k * t)


def fed(t):
    """For q = 1 + sin t."""
    return 1 + (np.sin(t) - np.cos(t)) / 2 - np.exp(-t) / 2


@pytest.fixture
def fit(tmp_path):
    def run(text, values, times=TIMES, keys="", observation="", line="", until=trained):
        np.savetxt(tmp_path / "log.csv", np.column_stack([times, values]), delimiter=",", header="t,T", comments="")
        source = f"observations: {{log: {{source: '{tmp_path / 'log.csv'}'{observation}}}}}\n"
        return until(text.replace("KEYS", keys) + source, line)

    return run


def band(trial, expression, times):
    return ErrorBars(trial.driver.solution(), trial.driver.answers()).read(expression, np.asarray(times)[:, None])


def causes(trial):
    verdict = trial.driver.verdict()
    return verdict.status, [each.cause for each in verdict.findings]


def test_constants_outputs_and_the_field_have_the_uncertainty_of_a_classical_fit(fit):
    from scipy.optimize import curve_fit

    readings = cooled(TIMES) + 0.5 * NOISE
    trial = fit(COOLING, readings, observation=", sigma: 0.5")
    best, covariance = curve_fit(cooled, TIMES, readings, [1, 25], np.full(30, 0.5), absolute_sigma=True)
    verdict, sizes = trial.driver.verdict(), np.sqrt(np.diag(covariance))
    assert verdict.status == "fitted" and trial.driver.stop_reason.startswith("the noise")
    assert (abs(list(trial.driver.solution().constants.values()) - best) < 0.1 * sizes).all()
    np.testing.assert_allclose(list(verdict.deviations.values()), sizes, rtol=0.05)
    assert verdict.correlations["k"]["air"] == pytest.approx(covariance[0, 1] / sizes.prod(), abs=0.02)
    assert verdict.output_errors["settling"].relative == pytest.approx(sizes[0] / best[0], rel=0.05)
    slopes = np.array([-(80 - best[1]) * TIMES * np.exp(-best[0] * TIMES), 1 - np.exp(-best[0] * TIMES)])
    expected = np.sqrt(np.einsum("it,ij,jt->t", slopes, covariance, slopes))
    np.testing.assert_allclose(band(trial, trial.problem.components[0], TIMES)[1], expected, rtol=0.1)


def test_trusted_means_that_the_noise_too_is_within_the_tolerance(fit):
    readings = cooled(TIMES) + 0.5 * NOISE
    assert causes(fit(COOLING, readings, line="tolerance=0.1")) == ("trusted", [])
    assert causes(fit(COOLING, cooled(TIMES))) == ("trusted", [])


@pytest.mark.parametrize("line", ["", "representation.width=9"], ids=["corrected", "trained alone"])
def test_a_prior_counts_as_one_more_reading_and_a_bound_holds(fit, line):
    from scipy.optimize import least_squares

    readings = cooled(TIMES) + 0.5 * NOISE
    best = least_squares(lambda x: [*(cooled(TIMES, *x) - readings) / 0.5, (x[0] - 0.61) / 0.005], [1, 25])
    size = np.sqrt(np.linalg.inv(best.jac.T @ best.jac)[0, 0])
    trial = fit(COOLING.replace("1KEYS", "0.61, std: 0.005"), readings, observation=", sigma: 0.5", line=line)
    assert trial.driver.solution().constants["k"] == pytest.approx(best.x[0], abs=0.5 * size)
    assert trial.driver.verdict().deviations["k"] == pytest.approx(size, rel=0.15)
    trial = fit(COOLING, readings, keys=", range: [0.62, 2]", line=line)
    assert trial.driver.solution().constants["k"] == pytest.approx(0.62, abs=2e-3)
    assert any("held at 0.62" in each for each in trial.driver.verdict().remarks)


def test_a_prior_with_no_readings_is_carried_into_the_outputs():
    text = COOLING.replace("1KEYS", "0.5, std: 0.01").replace("guess: 25", "guess: 20, std: 0.3")
    verdict = trained(text).driver.verdict()
    assert verdict.status == "fitted"
    expected = np.hypot(60 * 6 * np.exp(-3) * 0.01, (1 - np.exp(-3)) * 0.3)
    assert verdict.output_errors["late"].error == pytest.approx(expected, rel=0.02)


def test_what_no_plus_or_minus_can_rest_on_is_unreliable(fit):
    few = fit(COOLING, cooled(TIMES[[3, 9]]).round(), TIMES[[3, 9]])
    assert causes(few) == ("unreliable", ["not_unique"]) and not few.driver.verdict().deviations
    assert causes(fit(COOLING, 20 + 60 / (1 + TIMES), observation=", sigma: 0.02")) == ("unreliable", ["misfit"])
    assert causes(fit(FEED, fed(TIMES[::6]), TIMES[::6])) == ("unreliable", ["not_unique"])


def test_wild_readings_are_named_and_under_robust_do_no_harm(fit):
    readings = cooled(TIMES) + 0.5 * NOISE
    clean = fit(COOLING, np.delete(readings, [4, 20]), np.delete(TIMES, [4, 20])).driver
    readings[[4, 20]] = 0, 85
    (finding,) = fit(COOLING, readings).driver.verdict().findings
    assert finding.cause == "outliers" and "row 6" in finding.text and "row 22" in finding.text
    robust, size = fit(COOLING, readings, observation=", robust: true").driver, clean.verdict().deviations["k"]
    assert robust.verdict().status == "fitted" and robust.verdict().deviations["k"] == pytest.approx(size, rel=0.15)
    assert robust.solution().constants["k"] == pytest.approx(clean.solution().constants["k"], abs=0.3 * size)


def test_a_functions_band_covers_it_and_widens_after_the_last_reading(fit):
    trial, times = fit(FEED, fed(TIMES) + 0.01 * NOISE), np.linspace(0.5, 9, 35)
    values, errors = band(trial, trial.problem.unknowns[0].symbol, times)
    assert trial.driver.verdict().status == "fitted"
    assert (abs(values - 1 - np.sin(times)) < 3 * errors).all()
    assert errors[times < 5].max() < 0.04 and errors[-1] > 10 * errors[times < 5].mean()


def test_a_law_is_found_where_its_argument_has_been_and_is_unsure_beyond(fit):
    text = FEED.replace("of: [t]", "of: [T], positive: true").replace("q - T", "-q").replace("T = 0", "T = 2")
    trial = fit(text.replace("9]", "6]") + "outputs: {within: q(1), beyond: q(5)}\n", 2 / (1 + TIMES) + 0.004 * NOISE)
    within, beyond = trial.driver.verdict().output_errors.values()
    assert abs(within.value - 0.5) < 3 * within.error < 0.1 and beyond.relative > 10 * within.relative


def test_a_function_of_which_any_multiple_fits_is_not_unique(fit):
    text = """coordinates: {t: [0, 6]}
fields: [T]
unknowns: {m: {of: [t], guess: 2, positive: true}}
equations: {coasting: "d(m*T_t, t) = 0"}
conditions: {initial: [T = 0, T_t = 1]}
"""
    (finding,) = fit(text, 4 * np.log(1 + TIMES / 4) + 1e-3 * NOISE).driver.verdict().findings
    assert finding.cause == "not_unique" and "determines m" in finding.text


def test_noise_in_an_initial_state_is_carried_through_later_windows(fit):
    text = "coordinates: {t: [0, 2]}\nfields: [T]\nequations: {decay: T_t = -T}\n"
    line = "schedule=time_march schedule.windows=2"
    trial = fit(text, 1 + 0.1 * NOISE[:16], np.zeros(16), observation=", sigma: 0.1", line=line)
    errors = band(trial, trial.problem.components[0], [0.5, 1.5])[1]
    np.testing.assert_allclose(errors, 0.025 * np.exp([-0.5, -1.5]), rtol=0.3)


@pytest.mark.parametrize(
    ("condition", "noise", "sigma", "own"),
    [("", 0, "", True), ("", 0.02, "", False), ("", 0, ", sigma: 1.0e-4", False), ("T = 1", 0, "", False)],
    ids=["exact", "noisy", "stated", "held"],
)
def test_only_small_misfits_of_a_free_field_may_be_the_solves_own(fit, condition, noise, sigma, own):
    text = "coordinates: {t: [0, 6]}\nfields: [T]\nunknowns: {k: {guess: 1}}\nequations: {decay: T_t = -k*T}\n"
    text += f"conditions: {{initial: {condition}}}\n" if condition else ""
    trial = fit(text, np.exp(-TIMES / 2) + noise * NOISE, observation=sigma)
    assert trial.driver.answers()[-1].estimate.agreement.may_be_own == own


def test_readings_in_place_of_a_condition_are_said_to_be_taken_as_smooth():
    text = """coordinates: {x: [0, 1], t: [0, 0.1]}
fields: [u]
equations: {heat: u_t = u_xx}
conditions: {boundary: u = 0}
observations: {start: {source: reference, synthetic: {points: 30, times: [0]}}}
exact: {u: exp(-pi^2*t)*sin(pi*x)}
"""
    assert any("smooth between them" in each for each in trained(text).driver.verdict().remarks)


def test_a_robust_calibration_of_a_function_resumes_with_the_same_numbers(fit):
    readings = fed(TIMES) + 0.01 * NOISE + (np.arange(30) == 9)
    first = fit(FEED, readings, observation=", robust: true", until=started).until(lambda driver: driver.steps == 15)
    again = first.resumed().finish()
    assert first.driver.trainer.objective.trust["log"].min() < 0.1
    assert again.driver.verdict().errors == pytest.approx(first.finish().driver.verdict().errors, rel=1e-9)


@pytest.mark.parametrize("width", [4, 60], ids=["dense", "sketched"])
def test_the_jacobian_through_laws_functions_priors_and_bounds_equals_differences(width):
    text = """coordinates: {x: [0, 1], t: [0, 1]}
fields: [u, v]
unknowns:
  k: {of: [u], guess: 1, positive: true}
  r: {of: [u, x], guess: 1}
  q: {of: [x, t], guess: 1}
  a: {guess: 1, std: 0.1, positive: true}
  b: {guess: 1, range: [0.99, 1.01]}
equations: {first: "u_t = d(k*u_x, x) + r + q_x", second: "v_t = a*k(u*v) + b*integral(r)"}
conditions: {initial: [u = x, v = 1], boundary: u = x}
observations: {probe: {source: reference, synthetic: {points: 10}}}
exact: {u: x, v: 1}
"""
    trainer = started(text, f"representation.width={width} sampler.points=40").driver.trainer
    system, random = trainer.system, torch.Generator().manual_seed(0)
    vector, direction = torch.randn(2, len(trainer.vector), generator=random, dtype=torch.float64)
    vector = trainer.vector + 0.03 * vector
    vector[1] = 0.5
    expected = (system.residual(vector + 1e-6 * direction) - system.residual(vector - 1e-6 * direction)) / 2e-6
    found = torch.cat([piece.T @ direction for piece in system.jacobians(vector)])
    assert (found - expected).norm() < 1e-6 * expected.norm()
    assert float(system.gradient(vector)[1] @ direction) == pytest.approx(2 * float(system.residual(vector) @ found))
    before = float(system.residual(trainer.vector).norm())
    trainer.step()
    assert trainer.sketched == (width > 4) and float(trainer.system.residual(trainer.vector).norm()) < before


def test_a_positive_laws_derivatives_are_those_of_its_values(fit):
    text = FEED.replace("of: [t]", "of: [T], positive: true")
    trial = fit(text, fed(TIMES), line="optimizer.steps=5 tolerance=null")
    law, solution = trial.problem.unknowns[0].symbol.func, trial.driver.solution()
    low, high, slope = (solution.number(each) for each in (law(0.4999), law(0.5001), law(sp.S.Half).fdiff()))
    assert slope == pytest.approx((high - low) / 2e-4, rel=1e-5) and slope != 0


def test_a_spike_is_told_from_a_steep_start_and_does_not_set_the_scale(fit):
    readings = cooled(TIMES, k=4) + 0.1 * NOISE
    readings[17] = 850
    driver = fit(COOLING, readings, until=started).driver
    assert np.flatnonzero(spikes(driver.problem.observations[0])).tolist() == [17]
    assert driver.marching.scales.scales["T"] < 100


def test_the_field_does_not_bend_to_readings_that_the_model_misses(fit):
    times = np.linspace(0.02, 6, 300)
    readings = cooled(times) + 0.4 * np.sin(2 * times) + 0.02 * np.random.default_rng(0).normal(size=300)
    trial = fit(COOLING, readings, times, observation=", sigma: 0.02")
    solution = trial.driver.solution()
    assert causes(trial) == ("unreliable", ["misfit"])
    found = solution.evaluate(trial.problem.components[0], times[:, None])
    np.testing.assert_allclose(found, cooled(times, *solution.constants.values()), atol=0.02)


def test_a_rate_too_fast_for_the_readings_has_no_small_plus_or_minus(fit):
    times = np.linspace(1, 6, 30)
    readings = cooled(times, k=20) + 0.5 * NOISE + 1.0 * (times == 1)
    (finding,) = fit(COOLING, readings, times, observation=", sigma: 0.5").driver.verdict().findings
    assert finding.cause == "not_unique" and "bound k on one side" in finding.text
    driver = fit(COOLING, readings, times, ", range: [0.5, 50]", ", sigma: 0.5").driver
    assert abs(driver.solution().constants["k"] - 20) < 3 * driver.verdict().deviations["k"]


def test_a_constant_that_a_function_can_stand_in_for_is_not_unique(fit):
    text = FEED.replace("q - T", "q - k*T").replace("unknowns: {", "unknowns: {k: {guess: 0.7}, ")
    (finding,) = fit(text, fed(TIMES) + 0.01 * NOISE).driver.verdict().findings
    assert finding.cause == "not_unique" and "k and q apart" in finding.text


def test_the_second_order_counts_at_an_extreme():
    text = """coordinates: {t: [0, 1]}
fields: [u]
unknowns: {angle: {guess: 0, std: 0.1}}
equations: {decay: u_t = -u}
conditions: {initial: u = cos(angle)}
outputs: {start: u(0), stated: cos(angle)}
"""
    for each in trained(text).driver.verdict().output_errors.values():
        assert each.error == pytest.approx(0.1**2 / 2 * 3**0.5, rel=0.1)
