"""Small features get points of their own, and a run that misses one says so."""

from pathlib import Path

import numpy as np
import pytest
from trials import SMALL, prepared, started, trained

from pinnrun.cli.main import main
from pinnrun.estimation.assessment import Assessment
from pinnrun.estimation.correction import Correction
from pinnrun.estimation.estimate import Answer, Estimate
from pinnrun.estimation.survey import Surveyor
from pinnrun.loss.collocation import by_region, collocation_sets, interior
from pinnrun.loss.scales import find_scales
from pinnrun.loss.windows import time_range
from pinnrun.problem import numeric
from pinnrun.problem.build import parse_expression
from pinnrun.residuals.engine import Engine
from pinnrun.sampling.sobol import even_points
from pinnrun.sampling.zoned import with_own_points
from pinnrun.sampling.zones import zones_of

PROBLEMS = Path(__file__).parents[2] / "benchmarks" / "problems"
ALONE = "representation.patches=false"
PLATE = """coordinates: {{x: [0, 2], y: [0, 1]}}
fields: [T]
shapes: {{hole: {{disk: {{center: [1.5, 0.5], radius: 0.25}}}}}}
domain: box - hole
equations: {{heat: "lap(T) + {source} = 0"}}
conditions: {{hole: "dn(T) = {flux}", rest: T = 0}}
"""
CHIP = "where(abs(x - 0.3) < 1e-4 and abs(y - 0.6) < 1e-4, 2.5e7, 0)"
RING = "where(abs(sqrt((x - 0.5)^2 + (y - 0.5)^2) - 0.25) < 1e-3, 1000/pi, 0)"
PAD = "where(x < 1.5 and abs(y - 0.5) < 1e-5, 5e4, 0)"
FLASH = """coordinates: {x: [0, 1], t: [0, 2]}
fields: [T]
equations: {heat: T_t = T_xx}
conditions: {initial: T = 0, xmin: T = 0, xmax: "dn(T) = where(1 < t < 1.00001, 1e5, 0)"}
"""


def study(name):
    return (PROBLEMS / f"{name}.yaml").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("text", "key", "load", "measure"),
    [
        (PLATE.format(source=CHIP, flux=0), "domain", CHIP, 2 - np.pi / 16),
        (PLATE.format(source=RING, flux=0), "domain", RING, 2 - np.pi / 16),
        (PLATE.format(source=0, flux=PAD), "hole", PAD, np.pi / 2),
        (FLASH, "xmax", "where(1 < t < 1.00001, 1e5, 0)", 2),
    ],
    ids=["chip", "ring", "pad on a hole", "flash"],
)
def test_own_points_give_the_integral_of_the_feature_and_of_all_else(text, key, load, measure):
    problem, random = prepared(text)[0], np.random.default_rng(0)
    (ground,) = (each.ground for each in collocation_sets(problem, *time_range(problem)) if each.key == key)
    found = with_own_points(ground, even_points(ground, 4000, random)[0], zones_of(problem), 6000, random)
    values = numeric.evaluate(problem, parse_expression(problem, load, "load"), found.points)
    assert measure * found.weights @ values / 4000 == pytest.approx(1, rel=0.1)
    assert found.weights.sum() == pytest.approx(4000, rel=0.02)


@pytest.mark.parametrize(
    ("line", "added"),
    [
        *[(f"sampler={name}", name in ("adaptive", "sobol")) for name in ("adaptive", "sobol", "uniform", "grid")],
        ("sampler=adaptive dtype=float32 optimizer=adam", True),
    ],
)
def test_only_a_sampler_that_may_be_uneven_gets_more_points(line, added):
    trial = started(study("wire"), f"{ALONE} {SMALL} {line} problem.parameters.w=1e-6")
    trial.driver.step()
    points = trial.driver.trainer.drawn["domain"].points
    assert (np.count_nonzero(np.abs(points - 0.62) < 3e-6) > 20) == added
    (said,) = (each for each in trial.said if each.startswith("Small features"))
    assert "heat has a peak or front at x = 0.61999" in said
    assert ("estimate only" in said) != added


@pytest.mark.parametrize(("source", "flux"), [(CHIP, 0), (0, PAD)], ids=["source", "flux"])
def test_a_field_that_only_a_small_load_drives_is_scaled_by_its_total(source, flux):
    def scale(factor):
        text = PLATE.format(source=f"{factor}*{source}", flux=f"{factor}*{flux}")
        return find_scales(Engine(prepared(text)[0]), enriched=False).scales["T"]

    # A unit load raises a plate with unit conductivity by about 1/(2 pi) for each factor e in distance.
    assert 0.03 < scale(1e-6) / 1e-6 < 1
    assert scale(1e6) == pytest.approx(1e12 * scale(1e-6))


def test_a_tiny_region_is_sampled_and_measured():
    text = PLATE.format(source=1, flux=0).replace(
        "rest: T = 0", "rest: T = 0, interface: [jump(T) = 0, jump(dn(T)) = 0]"
    )
    text += "regions: {grain: {where: (x - 0.5)^2 + (y - 0.5)^2 < 1e-8}, matrix: {}}"
    grain, _ = by_region(interior(prepared(text)[0], 0, 0))
    points = even_points(grain, 100, np.random.default_rng(0))[0].points
    assert len(points) == 100
    assert np.linalg.norm(points - 0.5, axis=1).max() == pytest.approx(1e-4, rel=0.1)
    assert grain.share == pytest.approx(np.pi * 1e-8 / (2 - np.pi / 16), rel=0.05)


@pytest.mark.parametrize(
    ("name", "line"),
    [
        ("wire", "problem.parameters.power=0.05 problem.parameters.w=1e-6 sampler=uniform"),
        ("membrane", "problem.parameters.uptake=0.003 sampler=grid"),
        ("hot_spot", "problem.parameters.power=0.05 problem.parameters.w=1e-5"),
    ],
)
def test_the_tangents_estimate_what_a_missed_feature_costs(name, line):
    trial = started(study(name), f"{ALONE} optimizer.steps=20 {line}").finish()
    field, assessment = trial.problem.fields[0].name, by_tangents(trial)
    assert assessment.credible
    assert 0.7 < assessment.errors[field] / trial.error(field) < 3
    assert trial.error(field) > 1e-3


def by_tangents(trial):
    """The last answer's assessment, without the patches that check it where they can serve."""
    driver = trial.driver
    engine, marching = Engine(driver.problem), driver.marching
    found = Correction(engine, driver.settings, marching.scales, marching.span, marching.trainer.best)
    answer = Answer(marching.span, marching.trainer.best, Estimate.of(found))
    return Assessment.of(Surveyor(engine), [answer], marching.scales)


@pytest.mark.parametrize("along", ["x", "t"])
def test_an_error_that_lies_only_within_a_feature_is_measured(along):
    text = f"""coordinates: {{x: [0, 1], t: [0, 1]}}
fields: [u]
equations: {{e: u = x + t + exp(-(({along} - 0.4537)/3e-5)^2)}}
"""
    assessment = by_tangents(trained(text, f"{ALONE} {SMALL} sampler=grid optimizer.steps=20"))
    missed = (3e-5 * np.sqrt(np.pi / 2)) ** 0.5 / np.sqrt(1 / 6)
    assert 0.5 < assessment.error / missed < 3


def test_a_narrow_source_does_not_hide_a_layer_that_is_unexplained():
    text = """coordinates: {x: [0, 1]}
fields: [u]
equations: {e: u_x - 1e-5*u_xx = 1 + 1e4*exp(-((x - 0.3)/1e-5)^2)}
conditions: {boundary: u = 0}
"""
    assert not by_tangents(trained(text, f"{ALONE} optimizer.steps=20")).credible


RING_ROAD = """coordinates: {x: [0, 1], t: [0, 0.1]}
periodic: [x]
fields: [u]
equations: {heat: u_t = u_xx + 1e5*exp(-((x - 0.3)/1e-5)^2)}
conditions: {initial: u = sin(2*pi*x)}
"""
IN_FOUR = """coordinates: {x: [0, 1], y: [0, 1], z: [0, 1], t: [0, 1]}
fields: [T]
equations: {heat: "T_t = lap(T) + 1e4*exp(-((t - 0.5)/1e-5)^2)"}
conditions: {initial: T = x, boundary: "dn(T) = dn(x)"}
"""


@pytest.mark.parametrize(
    ("text", "line", "cause", "words"),
    [
        (study("membrane"), "", "small_feature", "diffusion has a piece at x = 0.349975 to 0.350025"),
        (study("membrane"), "problem.parameters.w=1e-8 sampler=uniform", "small_feature", "x = 0.34999999 to"),
        (study("heat_pulse"), "schedule=runge_kutta schedule.stages=6", "small_feature", "t = 0.699"),
        (RING_ROAD, "", "small_feature", "x = 0.2999"),
        (PLATE.format(source=f"1 + {RING.replace('1e-3', '1e-9')}", flux=0), "", "small_feature", "x = 0.25 to 0.75"),
        (IN_FOUR, SMALL, "small_feature", "t = 0.4999"),
        (study("boundary_layer"), "problem.parameters.peclet=1e5", "thin_layer", "about 9e-06 thick"),
    ],
    ids=["film", "too thin for bumps", "between stages", "periodic", "too thin to hit", "four coordinates", "layer"],
)
def test_a_run_that_misses_something_small_names_it(text, line, cause, words):
    verdict = trained(text, f"{ALONE} optimizer.steps=15 {line}").driver.verdict()
    found = {each.cause: each.text for each in verdict.findings}
    assert verdict.status in ("inaccurate", "unreliable")
    assert words in found[cause]
    assert "contradiction" not in found


def test_check_lists_small_features_first(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["check", str(PROBLEMS / "injection.yaml")]) == 0
    listed = capsys.readouterr().out.partition("Pieces and peaks\n")[2].splitlines()
    assert listed[0].split() == ["balance", "a", "piece", "at", "t", "=", "8", "to", "8.0008333;", "small"]
    assert listed[1].split() == ["balance", "a", "piece", "at", "t", "=", "0", "to", "8"]
