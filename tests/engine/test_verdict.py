"""The estimate follows the true error, never reads it, and says what is wrong."""

import numpy as np
import pytest
from trials import HEAT, SMALL, SPRING, started, trained

import pinnrun
from pinnrun.control.driver import Driver
from pinnrun.estimation.outputs import seen_errors
from pinnrun.runner import session


@pytest.mark.parametrize(
    ("source", "line"),
    [
        (SPRING, "optimizer.steps=8"),
        (SPRING, "optimizer.steps=30"),
        (SPRING, "optimizer=adam optimizer.lr=0.01 optimizer.steps=1500 dtype=float32"),
        (HEAT, "optimizer.steps=15"),
    ],
    ids=["rough", "fine", "adam", "heat"],
)
def test_the_estimate_is_near_the_true_error(source, line):
    trial = trained(source, f"{SMALL} tolerance=null {line}")
    verdict = trial.driver.verdict()
    assert verdict.status == "estimated"
    assert verdict.errors["u"] == pytest.approx(trial.error(), rel=0.25)


def test_outputs_get_their_errors():
    trial = trained(SPRING, f"{SMALL} optimizer.steps=12")
    driver, verdict = trial.driver, trial.driver.verdict()
    truths = {"middle": np.sin(1), "area": (1 - np.cos(2)) / 2}
    off = {name: abs(driver.solution().number(trial.problem.outputs[name]) / true - 1) for name, true in truths.items()}
    assert seen_errors(driver.precise, driver.answers()) == pytest.approx(list(off.values()), rel=0.1)
    for name, error in verdict.output_errors.items():
        assert 0.9 * off[name] < error.relative < 2 * off[name] + verdict.errors["u"]


def test_the_answer_changes_nothing(tmp_path):
    """Through the whole command, which is what has to hide the answer. A false one would show in any use of it."""
    known = "unknowns: {k: {guess: 3, truth: 4}}\nconstraints: {slope: u_x(0) = 2}\n" + SPRING.replace("-4*u", "-k*u")
    (tmp_path / "false.csv").write_text("x,u\n0.1,5\n0.5,-3\n0.9,7\n", encoding="utf-8")
    blind = known.replace(", truth: 4", "").partition("exact")[0]
    false = known.replace("truth: 4", "truth: 40").partition("exact")[0] + "reference: {source: false.csv}"
    found = []
    for name, text in {"blind": blind, "known": known, "false": false}.items():
        (tmp_path / f"{name}.yaml").write_text(text, encoding="utf-8")
        result = pinnrun.run(tmp_path / f"{name}.yaml", out=tmp_path / name, figures=False, tolerance=1e-6, quiet=True)
        assert ("errors" in result.metrics) == (name != "blind")
        found.append((result.metrics["verdict"], result.metrics["steps"], result(np.linspace(0, 1, 9))["u"].tolist()))
    assert found[0] == found[1] == found[2]


def test_the_driver_is_never_handed_the_answer(tmp_path, monkeypatch):
    handed = []
    monkeypatch.setattr(session, "Driver", lambda problem, *more: handed.append(problem) or Driver(problem, *more))
    pinnrun.run("burgers_discovery", preset="smoke", out=tmp_path / "discovery", figures=False, quiet=True)
    pinnrun.run("beam", preset="smoke", out=tmp_path / "beam", figures=False, quiet=True)
    assert [(each.exact, each.reference, each.source) for each in handed] == [({}, None, {})] * 2
    assert [each.truth for each in handed[0].unknowns] == [None, None]


@pytest.mark.parametrize("tolerance", [1e-2, 1e-9])
def test_a_tolerance_is_met(tolerance):
    trial = trained(SPRING, f"tolerance={tolerance}")
    assert trial.driver.verdict().status == "trusted"
    assert trial.error() < tolerance


def test_a_hopeless_tolerance_ends_early_and_leaves_the_users_sizes():
    trial = trained(SPRING, "tolerance=1e-13 representation.width=3 representation.depth=1 sampler.points=50")
    assert trial.driver.stop_reason == "it was no longer gaining"
    assert trial.driver.verdict().status == "inaccurate"
    assert trial.driver.solution().approximation.model.size == 10 and trial.driver.trainer.count == 50


def test_a_state_taken_between_corrections_goes_on_with_the_same_numbers():
    whole = trained(SPRING, "tolerance=1e-9").driver
    resumed = started(SPRING, "tolerance=1e-9").until(lambda driver: driver.candidate).resumed().finish().driver
    assert resumed.solution().approximation.vector.equal(whole.solution().approximation.vector)
    assert resumed.verdict().errors == whole.verdict().errors


def test_errors_that_grow_are_not_hidden_by_a_small_residual():
    text = """coordinates: {t: [0, 9]}
fields: [u]
equations: {growth: u_t = u*(1 - u)}
conditions: {initial: u = 1/(1 + exp(7))}
exact: {u: 1/(1 + exp(7 - t))}
"""
    trial = trained(text, "schedule=naive tolerance=1e-4")
    assert trial.driver.verdict().status == "trusted" and trial.error() < 1e-4


def test_a_field_that_is_zero_is_measured_against_its_scale():
    text = """coordinates: {x: [0, 1]}
fields: [u, v]
equations: {first: u_xx = v - 2, second: v_xx = v}
conditions: {boundary: [u = 0, v = 0]}
"""
    assert trained(text).driver.verdict().status == "trusted"


FLOATING = """coordinates: {x: [0, 1]}
fields: [u]
equations: {bend: u_xx = cos(pi*x)}
conditions: {boundary: u_x = 0}
"""
ADAM = "optimizer=adam optimizer.steps=200"


@pytest.mark.parametrize(
    ("source", "line", "cause", "remedy"),
    [
        (FLOATING, "optimizer.steps=20", "not_unique", "up_to"),
        ("beam", f"{ADAM} representation=plain", "contradiction", "enriched"),
        ("two_material", f"{ADAM} {SMALL} representation=plain", "contradiction", "decomposed"),
        ("oscillation", f"{ADAM} representation=plain", "high_frequencies", "fourier"),
        ("convection", f"{SMALL} schedule=naive optimizer.steps=20", "fading", "time_march"),
        (SPRING, "sampler=grid sampler.points=4 optimizer.steps=30", "between_points", "sampler.points=16"),
        (SPRING, f"{SMALL} loss.weights.xmax=1e-12 optimizer.steps=15", "drowned", "loss.weights.xmax"),
    ],
    ids=["free constant", "jump", "kink", "waves", "collapse", "few points", "weights"],
)
def test_a_failure_is_named_with_its_remedy(source, line, cause, remedy):
    verdict = trained(source, line).driver.verdict()
    assert verdict.status in ("unreliable", "inaccurate")
    assert remedy in {finding.cause: finding.remedy for finding in verdict.findings}[cause]


@pytest.mark.parametrize(
    ("last", "more", "status"), [(2, "", "trusted"), (0.5, "", "unreliable"), (0.5, ", ends: hold", "trusted")]
)
def test_a_table_that_the_solution_leaves_is_named(last, more, status, tmp_path):
    (tmp_path / "law.csv").write_text(f"s,rate\n0,1\n{last / 2},1\n{last},1\n", encoding="utf-8")
    text = f"""coordinates: {{t: [0, 1]}}
fields: [u]
tables: {{rate(s): {{source: '{tmp_path / "law.csv"}'{more}}}}}
equations: {{filling: u_t = rate(u)}}
conditions: {{initial: u = 0}}
"""
    verdict = trained(text).driver.verdict()
    assert verdict.status == status
    assert [each.cause for each in verdict.findings] == ["table"] * (status == "unreliable")


def test_causal_weights_are_not_advised_without_their_notice():
    line = f"{SMALL} schedule=naive optimizer.steps=20 problem.constraints.late=u(0,1)^2=sin(80)^2"
    advice = next(each for each in trained("convection", line).driver.verdict().findings if "causal" in each.remedy)
    assert "patented" in advice.text


def test_a_free_constant_that_is_declared_is_no_fault():
    assert trained(FLOATING, "problem.fields.u.up_to=constant").driver.verdict().status == "trusted"
