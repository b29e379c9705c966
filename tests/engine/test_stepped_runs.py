"""Runs whose time is stepped, against closed forms: their errors, their verdicts, and how they begin and end."""

from pathlib import Path

import numpy as np
import pytest
from scipy import optimize, special
from trials import HEAT, SWING, started, trained

from pinnrun.control.pace import Pace
from pinnrun.control.stops import StopReason
from pinnrun.errors import BadInput
from pinnrun.loss.windows import planned

STEPPED = "schedule=stepped"


def text(coordinates, equations, conditions, exact="", more="", fields="[u]"):
    lines = [f"coordinates: {{{coordinates}}}", f"fields: {fields}", "equations:"]
    lines += [f"  e{number}: {each}" for number, each in enumerate(equations.split(";"))]
    return "\n".join([*lines, f"conditions: {{{conditions}}}", f"exact: {{u: '{exact}'}}" * bool(exact), more, ""])


def at(trial, *points, field=0):
    return trial.driver.solution().evaluate(
        trial.problem.components[field], np.array(points, float).reshape(len(points), -1)
    )


def causes(trial):
    return [each.cause for each in trial.driver.verdict().findings]


DISK = "shapes: {disk: {disk: {center: [0, 0], radius: 1}}}\ndomain: disk"
RING = "shapes: {hole: {disk: {center: [0.1, 0], radius: 0.4}}}\ndomain: box - hole"
SQUARE, MODE = "x: [-1, 1], y: [-1, 1]", "cos(2*x + y)*exp(-5*t)"
FRONT = "1/(1 + exp((x + y - t)/0.2))"
LORENZ = text(
    "t: [0, 15]",
    "a_t = 10*(b - a); b_t = a*(28 - c) - b; c_t = a*b - 8/3*c",
    "initial: [a = 1, b = 1, c = 1]",
    fields="[a, b, c]",
)
CLOSED = {
    "stiff": text("t: [0, 100]", "u_t = -1e7*(u - sin(t)) + cos(t)", "initial: u = 0", "sin(t)"),
    "many periods": text("t: [0, 300]", "u_tt = -u", "initial: [u = 0, u_t = 1]", "sin(t)"),
    "tiny seed": text("t: [0, 60]", "u_t = u*(1 - u)", "initial: u = 1e-15", "1/(1 + (1e15 - 1)*exp(-t))"),
    "algebraic": text(
        "t: [0, 40]", "v_t = u; u + u^3 = cos(t) + cos(t)^3 + v - sin(t)", "initial: v = 0", "cos(t)", fields="[u, v]"
    ),
    "beam": text(
        "x: [0, 1], t: [0, 3]",
        "u_tt + u_xxxx = 0",
        "initial: [u = sin(pi*x), u_t = 0], boundary: [u = 0, u_xx = 0]",
        "sin(pi*x)*cos(pi^2*t)",
    ),
    "inflow": text(
        "x: [0, 1], t: [0, 2]", "u_t + u_x = 0", "initial: u = sin(9*x), xmin: u = sin(-9*t)", "sin(9*(x - t))"
    ),
    "axis": text(
        "r: [0, 1], t: [1, 3]",
        "u_t = 0.1*d(r^2*u_r, r)/r^2",
        "initial: u = exp(-2.5*r^2), rmin: open, rmax: u = exp(-2.5/t)/t^1.5",
        "exp(-2.5*r^2/t)/t^1.5",
    ),
    "soliton": text(
        "x: [-15, 15], t: [0, 6]",
        "i*u_t + u_xx/2 + abs(u)^2*u = 0",
        "initial: u = sech(x)",
        "sech(x)*exp(i*t/2)",
        "periodic: [x]",
        "{u: {complex: true}}",
    ),
    "convected": text(
        f"{SQUARE}, t: [0, 1]",
        "u_t + u*(u_x + u_y) = 0.1*lap(u)",
        f"initial: u = {FRONT.replace('- t', '')}, boundary: u = {FRONT}",
        FRONT,
    ),
    "membrane": text(
        f"{SQUARE}, t: [0, 4]",
        "u_tt = lap(u)",
        "initial: [u = cos(2*x + y), u_t = 0], boundary: u = cos(2*x + y)*cos(sqrt(5)*t)",
        "cos(2*x + y)*cos(sqrt(5)*t)",
        DISK,
    ),
    "hole": text(
        f"{SQUARE}, t: [0, 0.3]",
        "u_t = lap(u)",
        f"initial: u = cos(2*x + y), hole: dn(u) + u = dn({MODE}) + {MODE}, rest: u = {MODE}",
        MODE,
        RING,
    ),
}


@pytest.mark.parametrize("name", CLOSED)
def test_the_error_is_within_the_tolerance_and_is_estimated(name):
    trial = trained(CLOSED[name], STEPPED)
    verdict, error = trial.driver.verdict(), trial.error()
    assert verdict.status == "trusted" and error < 1e-3
    assert error / 2 < verdict.errors["u"] < 3 * error + 1e-6


def test_a_flash_leaves_its_heat_and_needs_no_network():
    conditions = "initial: u = 0, xmin: 'dn(u) = where(2 < t < 2.001, 500, 0)', xmax: dn(u) = 0"
    trial = trained(text("x: [0, 1], t: [0, 10]", "u_t = u_xx", conditions, more="outputs: {end: 'u(1, 10)'}"))
    lengths, verdict = np.diff(trial.driver.solution().approximation.windows.edges), trial.driver.verdict()
    assert (
        "the input breaks at 2 times" in trial.said[0]
        and verdict.status == "trusted"
        and verdict.network_errors is None
    )
    assert lengths.min() < 1e-3 and lengths.max() > 1 and at(trial, (0, 1.99))[0] == pytest.approx(0, abs=1e-9)
    assert abs(at(trial, (1, 10))[0] - 0.5) < 3 * verdict.output_errors["end"].error < 1e-4


def test_a_sudden_start_is_as_stated_at_the_start_itself():
    trial = trained(text("x: [0, 1], t: [0, 1]", "u_t = u_xx", "initial: u = abs(x - 0.4), boundary: u = 1"), STEPPED)
    np.testing.assert_allclose(at(trial, (0.002, 0), (0.4, 0), (0, 1e-4)), [0.398, 0, 1], atol=1e-9)


@pytest.mark.parametrize(
    ("equation", "start", "end"),
    [
        ("(1 + where(0.57 < u < 0.5701, 5000, 0))*u_t = 1", "u = 0", 1.5),
        ("(1 + 500/sqrt(pi)*exp(-((u - 0.57)/0.001)^2))*u_t = 1", "u = 0", 1.5),
        ("u_tt = -where(1 < u < 1.001, 375, 0)", "[u = 0, u_t = 1]", 1.5 + 0.001 - 0.5 / 750),
    ],
    ids=["latent heat", "smooth latent heat", "brake"],
)
def test_what_acts_in_a_narrow_range_of_a_field_is_not_stepped_over(equation, start, end):
    trial = trained(text("t: [0, 2]", equation, f"initial: {start}"), STEPPED)
    assert trial.driver.verdict().status == "trusted" and at(trial, 2)[0] == pytest.approx(end, abs=1e-3)


def test_a_diode_conducts_at_every_crest():
    trial = trained(text("t: [0, 40]", "u_t = 50*max(sin(t) - u, 0) - u/20000", "initial: u = 0.999"), STEPPED)
    crests = np.pi / 2 + 2 * np.pi * np.arange(3, 6)
    assert (
        trial.driver.verdict().status == "trusted"
        and (at(trial, *crests + 0.2) > at(trial, *crests - 0.2) + 2e-4).all()
    )


def test_heat_passes_from_one_region_to_the_next():
    regions = "regions: {a: {where: x < 0.3, parameters: {k: 3}}, b: {parameters: {k: 1}}}"
    conditions = "initial: u = 0, xmin: u = 1, xmax: u = 0, interface: [jump(u) = 0, jump(k*dn(u)) = 0]"
    trial = trained(text("x: [0, 1], t: [0, 5]", "u_t = k*u_xx", conditions, more=regions), STEPPED)
    np.testing.assert_allclose(at(trial, (0.3, 5), (0.65, 5)), [7 / 8, 7 / 16], rtol=1e-4)


def test_the_melting_example_follows_neumanns_solution():
    trial = trained((Path(__file__).parents[2] / "examples" / "melting.yaml").read_text(encoding="utf-8"), STEPPED)
    rate = optimize.brentq(lambda k: k * np.exp(k**2) * special.erf(k) * np.sqrt(np.pi) - 4200 * 20 / 334000, 0.1, 1)
    assert at(trial, (0, 3600), field=1)[0] == pytest.approx(
        np.hypot(0.001, 2 * rate * np.sqrt(0.6 / 4.2e6 * 3600)), rel=1e-3
    )


def test_a_rod_keeps_its_length_and_its_energy():
    equations, start = "p_tt = -u*p; q_tt = -u*q - 9.81; p^2 + q^2 = 1", "initial: [p = 1, q = 0, p_t = 0, q_t = 0]"
    trial = trained(text("t: [0, 5]", equations, start, fields="[u, p, q]"), STEPPED)
    times = np.linspace(0.1, 5, 30)
    assert trial.driver.verdict().status == "trusted"
    np.testing.assert_allclose(at(trial, *times), -3 * 9.81 * at(trial, *times, field=2), atol=0.1)


def test_chaos_gets_stricter_early_windows():
    trial = trained(LORENZ.replace("15", "30"), STEPPED)
    shares = trial.driver.stepper.passes.answer.plan.shares
    assert trial.driver.verdict().status == "trusted" and 100 * shares[0] < shares[-1]


def test_growth_beyond_float64_is_served_as_far_as_it_holds():
    trial = trained(text("t: [0, 80]", "u_t = tanh(u - sin(t)) + cos(t)", "initial: u = 0"), STEPPED)
    reach = trial.driver.solution().bounds[-1]
    assert causes(trial) == ["chaotic", "unreached"] and 15 < reach < 45
    assert at(trial, reach / 2)[0] == pytest.approx(np.sin(reach / 2), abs=1e-4) and np.isnan(at(trial, 79))


@pytest.mark.parametrize(
    ("equation", "start", "end"),
    [("u_t = u^2", "u = 1", 1.0), ("u_tt = -u - 0.3*where(u_t > 0, 1, -1)", "[u = 2, u_t = 0]", 3 * np.pi)],
)
def test_a_blow_up_or_a_sticking_switch_is_named_with_its_time(equation, start, end):
    trial = trained(text("t: [0, 20]", equation, f"initial: {start}"), STEPPED)
    assert causes(trial) == ["stiff", "unreached"] and trial.driver.solution().bounds[-1] == pytest.approx(
        end, rel=0.01
    )


def test_a_contradiction_in_an_algebraic_start_is_not_passed_over():
    given = text("t: [0, 4]", "u_t = v; v = cos(t)", "initial: [u = 0, v = 0]", fields="[u, v]")
    trial = started(given, STEPPED).until(lambda driver: driver.stepper is None or driver.done)
    assert "do not meet an initial condition" in trial.said[-1]


def test_stepping_takes_over_from_a_lost_network_and_reports_it():
    trial = trained(CLOSED["many periods"])
    verdict = trial.driver.verdict()
    assert any("Going on by stepping" in line for line in trial.said) and trial.error() < 1e-3
    assert verdict.network_errors["u"] > 0.1 and "has no network" in verdict.remarks[0]


def test_a_network_that_arrives_keeps_its_answer():
    assert trained(HEAT).driver.solution().approximation.has_networks


def test_a_network_that_loses_a_tiny_solution_is_not_trusted():
    given = text("t: [0, 110]", "u_t = (t - 40)/40*u - u^3", "initial: u = 0.5")
    stepped, alone = trained(given), trained(given, "representation.patches=false optimizer.steps=40")
    assert stepped.driver.verdict().status == "trusted" and at(stepped, 110)[0] == pytest.approx(1.32, abs=0.01)
    assert abs(at(alone, 110)[0] - 1.32) < 0.01 or alone.driver.verdict().status == "unreliable"


def test_a_network_is_told_of_stiffness_and_of_a_shock():
    stiff = trained(CLOSED["stiff"], "representation.patches=false optimizer.steps=3")
    assert stiff.driver.verdict().findings[0].remedy == STEPPED and causes(stiff)[0] == "stiff"
    shock = trained(
        text("x: [0, 2*pi], t: [0, 3]", "u_t + u*u_x = 0", "initial: u = 0.5 + sin(x)", more="periodic: [x]")
    )
    assert causes(shock) == ["shock"] and shock.driver.stop_reason == StopReason.SHOCK


@pytest.mark.parametrize(
    ("given", "line"), [(LORENZ, "tolerance=1e-6"), ("burgers", "tolerance=1e-6")], ids=["ode", "refined line"]
)
def test_a_run_that_is_resumed_at_every_step_has_the_same_digits(given, line, monkeypatch):
    monkeypatch.setattr("pinnrun.stepping.passes._WINDOWS_AT_ONCE", 40 if given == LORENZ else 3)
    whole, trial = trained(given, f"{STEPPED} {line}").driver, started(given, f"{STEPPED} {line}")
    while not trial.driver.done:
        trial = trial.resumed()
        trial.driver.step()
    assert whole.steps > 3 and trial.driver.solution().approximation.vector.equal(whole.solution().approximation.vector)


def test_a_run_that_is_cut_short_has_the_error_of_what_it_covered():
    trial = started(CLOSED["many periods"].replace("300", "3000"), STEPPED).until(lambda driver: driver.steps == 4)
    trial.driver.stop(StopReason.OUT_OF_TIME)
    verdict, times = trial.driver.verdict(), np.linspace(0, trial.driver.solution().bounds[-1], 999)
    error = np.std(at(trial, *times) - np.sin(times)) * 2**0.5
    assert causes(trial) == ["unreached"] and 10 < times[-1] < 3000 and error < verdict.errors["u"] < 2 * error


def test_a_finished_run_goes_on_to_a_tighter_tolerance():
    trial = trained(SWING, f"{STEPPED} tolerance=1e-2")
    tighter = trial.resumed(tolerance=1e-9).finish()
    assert tighter.driver.verdict().status == "trusted" and tighter.error() < 1e-9 < trial.error()


@pytest.mark.parametrize(
    ("given", "line", "words"),
    [
        (HEAT, "sampler=grid", "sampler=grid does nothing under schedule=stepped"),
        (HEAT, "representation.width=9", "does nothing under schedule=stepped"),
        ("oscillation", "", "no time coordinate"),
    ],
)
def test_what_stepping_cannot_use_is_refused(given, line, words):
    with pytest.raises(BadInput, match=words):
        started(given, f"{STEPPED} {line}")


def test_the_pace_warns_once_and_early_but_not_while_windows_lengthen():
    steady, rising = Pace(100.0), Pace(100.0)
    warnings = [(steady.note(n / 100, n / 400), steady.warning())[1] for n in range(20)]
    assert [n for n, each in enumerate(warnings) if each] == [4] and "about 400 s" in warnings[4]
    assert steady.remedy == "max_seconds=800"
    assert not any((rising.note(n / 100, 2.0 ** (n - 20)), rising.warning())[1] for n in range(20))


def test_a_networks_windows_end_at_breaks_and_have_no_largest_count():
    assert planned([0, 1, 10], 1, 4.0, np.array([0.5, 2, 2.001])) == pytest.approx([0, 1, 2, 2.001, 6.0005, 10])
    edges = [0.0, 1.0]
    for window in range(1000):
        edges = planned(edges, window, 1e-3, np.zeros(0))
        assert len(edges) < window + 260
    np.testing.assert_allclose(edges, np.linspace(0, 1, 1001), atol=1e-9)


def test_a_pass_that_would_not_fit_is_not_begun(monkeypatch):
    size = trained(SWING, f"{STEPPED} tolerance=1e-2").driver.stepper.passes.check.record.size
    monkeypatch.setattr("pinnrun.stepping.passes.MOST_NUMBERS", 2 * size)
    trial = trained(SWING, f"{STEPPED} tolerance=1e-2").resumed(tolerance=1e-11)
    assert trial.driver.stop_reason == StopReason.FULL and causes(trial) == ["too_large"]
