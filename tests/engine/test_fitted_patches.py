"""Constants that are fitted to readings in patches."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from pretend_gpu import PretendGpu
from scipy.optimize import least_squares
from trials import Trial, prepared, trained

from pinnrun.control.driver import Driver
from pinnrun.errors import BadInput
from pinnrun.estimation.error_bars import ErrorBars
from pinnrun.problem.patchable import why_patches_cannot_serve

ALONE = "representation=patches"
TIMES = np.linspace(0.2, 3, 24)
NOISE = np.random.default_rng(0).normal(size=len(TIMES))
COOLING = """coordinates: {t: [0, 3]}
fields: [u]
unknowns: {k: {guess: 3, positive: true}, air: {guess: 0}}
equations: {cooling: u_t = k*(air - u)}
conditions: {initial: u = 1}
outputs: {late: u(2.5)}
observations: {lab: {source: DATA, sigma: 0.01}}
"""
# The wire is a small feature, which the network cannot follow. The solution is linear in both unknowns.
WIRE = """coordinates: {x: [0, 1]}
fields: [u]
unknowns: {power: {guess: 0.3}, end: {guess: 0}}
equations: {heat: u_xx + power*exp(-((x - 0.3)/1e-4)^2)/(1e-4*sqrt(pi)) = 0}
conditions: {xmin: u = 0, xmax: u = end}
observations: {lab: {source: DATA, sigma: 1e-3}}
"""
SPOT = """coordinates: {x: [-1, 1], y: [-1, 1]}
fields: [u]
unknowns: {power: {guess: 0.3}}
shapes: {plate: {disk: {center: [0, 0], radius: 1}}}
domain: plate
equations: {heat: "lap(u) + where(abs(x) < 0.002 and abs(y) < 0.002, power/0.004^2, 0) = 0"}
conditions: {boundary: u = 0}
observations: {lab: {source: DATA}}
"""
# The flux goes as x^-0.5, and its integral is -k.
SLIT = """coordinates: {x: [-1, 1], y: [0, 1]}
fields: [u]
unknowns: {k: {guess: 1, positive: true}}
places: {slit: ymin where x < 0, sink: ymin where x > 0}
definitions: {tip: "(x^2 + y^2)^0.25*sin(pi/4 - atan2(x, y)/2)", flow: "integral(k*dn(u), sink)"}
equations: {heat: lap(u) = 0}
conditions: {slit: dn(u) = 0, sink: u = 0, rest: u = tip}
observations: {lab: {source: DATA, sigma: 0.002}}
"""


def cooling(k, air, t=TIMES):
    return air + (1 - air) * np.exp(-k * t)


def with_data(folder, text, values, points=TIMES, header="t,u"):
    np.savetxt(folder / "data.csv", np.column_stack([points, values]), delimiter=",", header=header, comments="")
    return text.replace("DATA", f"'{folder / 'data.csv'}'")


def causes(verdict):
    return [each.cause for each in verdict.findings]


def test_the_fit_and_each_plus_or_minus_are_those_of_the_closed_form(tmp_path):
    values = cooling(1.2, 0.3) + 0.01 * NOISE
    trial = trained(with_data(tmp_path, COOLING, values), ALONE)
    classical = least_squares(lambda each: (cooling(*each) - values) / 0.01, [1, 0])
    covariance = np.linalg.inv(classical.jac.T @ classical.jac)
    for each in (trial, trial.resumed()):
        verdict, answers = each.driver.verdict(), each.driver.answers()
        assert verdict.status == "fitted"
        assert list(answers[0].approximation.constants.values()) == pytest.approx(classical.x, rel=1e-4)
        assert list(verdict.deviations.values()) == pytest.approx(np.sqrt(np.diag(covariance)), rel=0.02)
        slopes = [(cooling(*classical.x + step, 2.5) - cooling(*classical.x, 2.5)) / 1e-6 for step in 1e-6 * np.eye(2)]
        assert verdict.output_errors["late"].error == pytest.approx(np.sqrt(slopes @ covariance @ slopes), rel=0.03)
        band = ErrorBars(each.driver.solution(), answers).at(each.problem.components[0], np.array([[2.5]]))
        assert band[0] == pytest.approx(verdict.output_errors["late"].error, rel=0.01)


def test_exact_readings_give_a_trusted_fit(tmp_path):
    trial = trained(with_data(tmp_path, COOLING.replace(", sigma: 0.01", ""), cooling(1.2, 0.3)), ALONE)
    assert trial.driver.verdict().status == "trusted"
    assert trial.driver.answers()[0].approximation.constants == pytest.approx({"k": 1.2, "air": 0.3}, rel=1e-5)


@pytest.mark.parametrize(
    ("old", "new", "added", "cause"),
    [
        ("", "", 0.15 * np.sin(4 * TIMES), "misfit"),
        ("", "", 2.0 * (np.arange(len(TIMES)) == 9), "outliers"),
        ("k*(air - u)", "k*air*(0.3 - u)", 0.0, "not_unique"),
    ],
)
def test_what_no_plus_or_minus_can_rest_on(tmp_path, old, new, added, cause):
    text = COOLING.replace(old, new).replace("guess: 0}", "guess: 0.5}")
    verdict = trained(with_data(tmp_path, text, cooling(1.2, 0.3) + 0.01 * NOISE + added), ALONE).driver.verdict()
    assert (verdict.status, causes(verdict)[0]) == ("unreliable", cause)


def test_a_range_holds_and_a_prior_alone_is_carried_into_the_outputs(tmp_path):
    text = COOLING.replace("guess: 3, positive: true", "guess: 0.5, range: [0.1, 1.15]")
    trial = trained(with_data(tmp_path, text, cooling(1.2, 0.3) + 0.01 * NOISE), ALONE)
    assert trial.driver.answers()[0].approximation.constants["k"] == pytest.approx(1.15)
    text = COOLING.partition("observations")[0].replace("guess: 3, positive: true", "guess: 1, std: 1e-4")
    verdict = trained(text.replace("guess: 0}", "guess: 0, std: 0.1}"), ALONE).driver.verdict()
    assert verdict.output_errors["late"].error == pytest.approx(0.1 * (1 - np.exp(-2.5)), rel=0.01)


def test_readings_without_unknowns_are_only_compared(tmp_path):
    text = COOLING.replace("unknowns: {k: {guess: 3, positive: true}, air: {guess: 0}}", "parameters: {k: 1, air: 0}")
    verdicts = [
        trained(with_data(tmp_path, text, cooling(k, 0) + 0.01 * NOISE), ALONE).driver.verdict() for k in (1, 2)
    ]
    assert [(each.status, causes(each)) for each in verdicts] == [("trusted", []), ("unreliable", ["misfit"])]


def test_patches_take_over_a_fit_that_the_network_cannot_follow(tmp_path):
    x = TIMES / 3.1
    design = np.column_stack([np.minimum(0.7 * x, 0.3 * (1 - x)), x])
    values = design @ [1.0, 0.1] + 1e-3 * NOISE
    trial = trained(with_data(tmp_path, WIRE, values, x, "x,u"))
    verdict, found = trial.driver.verdict(), trial.driver.answers()[0].approximation
    deviations = 1e-3 * np.sqrt(np.diag(np.linalg.inv(design.T @ design)))
    assert verdict.status == "fitted" and found.cells is not None
    assert (np.abs([*found.constants.values()] - np.linalg.lstsq(design, values)[0]) < 0.3 * deviations).all()
    assert list(verdict.deviations.values()) == pytest.approx(deviations, rel=0.1)


def test_a_fit_in_patches_on_a_gpu(tmp_path, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    problem, settings = prepared(with_data(tmp_path, COOLING, cooling(1.2, 0.3) + 0.01 * NOISE), ALONE)
    with PretendGpu():
        trial = Trial(problem, Driver(problem.blind(), replace(settings, device="cuda"), lambda _: None), []).finish()
        assert 0.001 < trial.driver.verdict().output_errors["late"].error < 0.01


def test_the_place_of_a_narrow_source_is_found(tmp_path):
    x, text = TIMES / 3.1, WIRE.replace("u = end", "u = 0").replace("x - 0.3", "x - 0.297 - end")
    values = np.minimum(0.7 * x, 0.3 * (1 - x)) + 1e-3 * NOISE
    trial = trained(with_data(tmp_path, text.replace("1e-4", "1e-3"), values, x, "x,u"), ALONE)
    found, deviations = trial.driver.solution().constants, trial.driver.verdict().deviations
    assert abs(found["end"] - 0.003) < 3 * deviations["end"] < 0.005
    assert abs(found["power"] - 1) < 3 * deviations["power"] < 0.02


def test_a_source_that_the_network_cannot_follow_is_not_taken_to_be_absent(tmp_path, monkeypatch):
    monkeypatch.setattr("pinnrun.control.freedom.why_patches_cannot_serve", lambda _: "the tangents are on trial")
    points = np.random.default_rng(0).uniform(-0.6, 0.6, (10, 2))
    values = -np.log(np.hypot(*points.T)) / (2 * np.pi) + 0.003 * NOISE[:10]
    trial = trained(with_data(tmp_path, SPOT, values, points, "x,y,u"), "tolerance=null optimizer.steps=20")
    verdict = trial.driver.verdict()
    error = abs(trial.driver.solution().constants["power"] - 1)
    assert verdict.status == "unreliable" or error < 4 * verdict.deviations["power"]


def test_one_reading_of_a_singular_flux_gives_the_conductivity(tmp_path):
    trial = trained(with_data(tmp_path, SLIT, [-2.5], [[0, 0]], "x,y,flow"), ALONE)
    error = abs(trial.driver.solution().constants["k"] - 2.5)
    assert error < 2e-3 and error < 2 * trial.driver.verdict().deviations["k"] < 0.025


def test_two_constants_that_only_scale_an_equation_are_not_told_apart(tmp_path):
    text = SLIT.replace("lap(u) = 0", "k*lap(u) + q = 0").replace("{k: {", "{q: {guess: 1}, k: {")
    points = np.column_stack([np.linspace(-0.8, 0.8, 6), np.full(6, 0.5)])
    values = np.hypot(*points.T) ** 0.5 * np.sin(np.arctan2(*points.T[::-1]) / 2) - 0.75 * 0.5**2
    text = with_data(tmp_path, text.replace("u = tip", "u = tip - 0.75*y^2"), values, points, "x,y,u")
    verdict = trained(text, ALONE).driver.verdict()
    assert causes(verdict) == ["not_unique"] and "q and k apart" in verdict.findings[0].text


@pytest.mark.parametrize(
    ("text", "old", "new", "reason"),
    [
        (COOLING, "conditions: {initial: u = 1}", "", "stand in for"),
        (COOLING, "initial: u = 1", "initial: u = 1, final: u = 0.3", "determine an unknown"),
        (COOLING, "air: {guess: 0}", "air: {of: [t], guess: 0}", "is a function"),
        (WIRE, ", xmax: u = end}", "}\nconstraints: {level: u(1) = end, more: u(0.5) = 0.2}", "determine an unknown"),
        (WIRE, "u_xx +", "u_xx + step(x - 0.5 - end) +", "places a step"),
    ],
)
def test_a_fit_is_refused_unless_its_constants_fix_the_fields(tmp_path, text, old, new, reason):
    text = with_data(tmp_path, text.replace(old, new), TIMES, TIMES / 3, "t,u" if text is COOLING else "x,u")
    assert reason in why_patches_cannot_serve(prepared(text)[0])
    with pytest.raises(BadInput, match=reason):
        prepared(text, ALONE)


def test_a_field_without_conditions_is_left_to_the_readings(tmp_path):
    text = SLIT.replace("[u]", "[u, v]").replace("{heat: lap(u) = 0}", "{heat: lap(u) = 0, salt: lap(v) = k}")
    problem, _ = prepared(with_data(tmp_path, text, [1.0], [[0, 0.5]], "x,y,v"))
    assert "stand in for" in why_patches_cannot_serve(problem)
