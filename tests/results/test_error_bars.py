"""Every ± covers the truth and is near the true error, or else is withheld in words."""

import csv
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from pages import read_page

import pinnrun
from pinnrun.cli.main import main
from pinnrun.control.driver import Driver
from pinnrun.control.stops import StopReason
from pinnrun.estimation.outputs import output_errors, without_errors
from pinnrun.results.checkpoint import load_checkpoint
from pinnrun.runner.closing import closing_summary

ALONE = "representation.width=8 representation.depth=2 sampler.points=200 representation.patches=false"
STRING = """coordinates: {x: [0, 1]}
fields: [u]
equations: {string: u_xx = -pi^2*sin(pi*x)}
conditions: {boundary: u = 0}
outputs:
  slope: u_x
  top: u(0.5)
  wall: u_x(0)
  balance: u(0.25) - u(0.75)
  gauge: integral(u*exp(-((x - 0.5)/1e-4)^2))/(1e-4*sqrt(pi))
  mode: integral(u*sin(60*pi*x))
  sinc: integral(u/x)
  endless: integral((1 + u)/x)
  fixed: 2*pi
"""
TRUE = {"top": 1, "wall": np.pi, "balance": 0, "gauge": 1 - np.pi**2 * 1e-8 / 4, "mode": 0, "sinc": 1.851937051982466}
X = np.linspace(0, 1, 801)


def solved(folder, text, line):
    (folder / "problem.yaml").write_text(text, encoding="utf-8")
    return pinnrun.run(
        folder / "problem.yaml", *f"{ALONE} {line}".split(), out=folder / "run", figures=False, quiet=True
    )


def assert_band(columns, name, true, widest=3):
    off, error = np.abs(columns[name] - true), columns[f"{name}.error"]
    assert np.mean(off <= 3 * error) >= 0.9
    assert 0.5 < np.linalg.norm(error) / np.linalg.norm(np.maximum(off, 1e-10 * np.abs(true))) < widest


@pytest.fixture(scope="module")
def string(tmp_path_factory):
    return solved(tmp_path_factory.mktemp("string"), STRING, "optimizer.steps=12 tolerance=1e-12")


def test_the_outputs_of_an_inaccurate_run_lie_within_their_errors(string):
    verdict, values = string.metrics["verdict"], string.metrics["outputs"]
    field = verdict["estimated_error"]["u"]
    assert verdict["status"] == "inaccurate"
    for name, true in TRUE.items():
        assert abs(values[name] - true) <= 3 * verdict["absolute_output_error"][name] < 300 * field, name
    assert verdict["estimated_output_error"]["wall"] * values["wall"] == pytest.approx(
        verdict["absolute_output_error"]["wall"]
    )


def test_a_divergent_integral_gets_no_error_and_a_constant_needs_none(string):
    verdict, printed = string.metrics["verdict"], closing_summary(string.folder, string.metrics)
    assert verdict["estimated_output_error"]["endless"] is verdict["absolute_output_error"]["endless"] is None
    for text in (printed, read_page(string.folder / "report.html").text):
        assert "No ± for endless: an integral diverges" in text
    assert "fixed = 6.283185\n" in printed and "endless = no value" in printed


def test_an_answer_that_is_exact_keeps_an_error_for_rounding(string):
    (answer,) = load_checkpoint(string.folder)["answers"]
    exact = replace(answer.estimate, corrected=answer.approximation, residual=1e-15, unexplained=1e-16)
    errors = output_errors(string.solution.engine, [replace(answer, estimate=exact)])
    assert [errors[name].relative for name in ("top", "wall", "slope")] == pytest.approx([1e-10] * 3, rel=0.01, abs=0)
    assert errors["balance"].error > 1e-10 and errors["fixed"].error == 0


def test_a_region_parameter_in_an_integral_or_a_point_value_leaves_one_number(tmp_path):
    text = """coordinates: {x: [0, 1]}
fields: [T]
regions: {metal: {where: x > 0.5, parameters: {k: 4}}, foam: {parameters: {k: 1}}}
equations: {conduction: k*T_xx = 0}
conditions: {xmin: T = 0, xmax: T = 5, interface: [jump(T) = 0, jump(k*T_x) = 0]}
outputs: {flux: k*T_x, wall: "integral(k*dn(T), xmax)", probe: flux(0.25), mean: integral(k), share: k/mean}
"""
    metrics = solved(tmp_path, text, "optimizer.steps=20 tolerance=null").metrics
    assert metrics["outputs"] == pytest.approx({"wall": 8, "probe": 8, "mean": 2.5}, rel=1e-2)
    assert all(0 <= each < 0.1 for each in metrics["verdict"]["absolute_output_error"].values())


def test_each_part_of_a_complex_value_has_its_error(tmp_path):
    text = """coordinates: {x: [0, 1]}
fields: {h: {complex: true}}
equations: {turn: h_x = i*pi*h}
conditions: {xmin: h = 1}
outputs: {total: integral(h)}
"""
    result = solved(tmp_path, text, "optimizer.steps=15 tolerance=null")
    values, errors = result.metrics["outputs"], result.metrics["verdict"]["absolute_output_error"]
    for name, true in {"total.re": 0, "total.im": 2 / np.pi}.items():
        assert abs(values[name] - true) <= 3 * errors[name] < 0.05
    assert closing_summary(result.folder, result.metrics).count(" ± ") == 2
    columns = result(X, errors=True)
    assert_band(columns, "h.re", np.cos(np.pi * X))
    assert_band(columns, "h.im", np.sin(np.pi * X))


def test_a_band_covers_the_truth_and_does_not_close_where_the_error_changes_sign(string):
    columns = string(X, errors=True)
    assert list(columns) == ["x", "u", "u.error", "slope", "slope.error"]
    assert np.array_equal(columns["u"], string(X)["u"])
    assert_band(columns, "u", np.sin(np.pi * X))
    assert_band(columns, "slope", np.pi * np.cos(np.pi * X))
    signed = columns["slope"] - np.pi * np.cos(np.pi * X)
    assert signed.min() < 0 < signed.max()
    assert columns["slope.error"].min() > 0.05 * signed.std()


def test_predict_gives_an_error_to_each_column(string, tmp_path, capsys):
    (tmp_path / "points.csv").write_text("x\n0.3\n2\n0.8\n", encoding="utf-8")
    evals = ["--eval", "square=u^2", "rest=u - integral(u)", "none=endless"]
    arguments = [string.folder, tmp_path / "points.csv", "--out", tmp_path / "out.csv", "--outside", "skip"]
    assert main(["predict", *map(str, arguments), "--errors", *evals]) == 0
    with (tmp_path / "out.csv").open(encoding="utf-8") as file:
        first, outside, _ = csv.DictReader(file)
    u = np.sin(0.3 * np.pi)
    for name, true in {"u": u, "square": u**2, "rest": u - 2 / np.pi}.items():
        assert abs(float(first[name]) - true) <= 3 * float(first[f"{name}.error"]) < 0.05
        assert outside[f"{name}.error"] == ""
    assert first["none"] == first["none.error"] == ""


def test_a_march_has_errors_in_every_window_and_for_a_series(tmp_path):
    text = """coordinates: {x: [0, 1], t: [0, 0.2]}
fields: [u]
equations: {heat: u_t = u_xx}
conditions: {initial: u = sin(pi*x), boundary: u = 0}
outputs: {heat: integral(u)}
"""
    result = solved(tmp_path, text, "schedule=time_march schedule.windows=2 optimizer.steps=15 tolerance=null")
    x, t = np.meshgrid(X[::20], np.linspace(0, 0.2, 21))
    columns = result(x, t, errors=True)
    assert_band(columns, "u", np.sin(np.pi * x) * np.exp(-(np.pi**2) * t))
    assert_band(columns, "heat", 2 / np.pi * np.exp(-(np.pi**2) * t), widest=5)


def test_a_march_that_stopped_short_has_errors_as_far_as_it_got(tmp_path, monkeypatch):
    text = """coordinates: {t: [0, 6]}
fields: [u]
equations: {swing: u_tt = -u}
conditions: {initial: [u = 0, u_t = 1]}
"""
    step = Driver.step

    def stopping(driver):
        if driver.marching.window == 2:
            return driver.stop(StopReason.OUT_OF_TIME)
        return step(driver)

    monkeypatch.setattr(Driver, "step", stopping)
    result = solved(tmp_path, text, "schedule=time_march schedule.windows=4 optimizer.steps=15 tolerance=null")
    assert [each["cause"] for each in result.metrics["verdict"]["findings"]] == ["unreached"]
    assert_band(result(2.9 * X, errors=True), "u", np.sin(2.9 * X))
    assert np.isnan(result([4, 6], errors=True)["u.error"]).all()


STEADY_PRESSURE = """coordinates: {x: [0, 1]}
fields: {p: {up_to: constant}}
equations: {push: p_xx = -3*sin(3*x)}
conditions: {boundary: p_x = cos(3*x)}
outputs: {drop: p(1) - p(0)}
"""
FADING_PRESSURE = """coordinates: {x: [0, 1], t: [0, 1]}
fields: {p: {up_to: constant}, u: {}}
equations: {push: p_x = cos(3*x)*u, decay: u_t = -u}
conditions: {initial: u = 1}
outputs: {drop: "p(1, 1) - p(0, 1)"}
"""


@pytest.mark.parametrize(("text", "time"), [(STEADY_PRESSURE, []), (FADING_PRESSURE, [1])], ids=["steady", "in time"])
def test_a_free_constant_is_no_part_of_an_error(text, time, tmp_path):
    result = solved(tmp_path, text, "optimizer.steps=15 tolerance=null")
    columns, size = result(X, *time, errors=True), np.exp(-sum(time)) / 3
    true = size * np.sin(3 * X)
    assert_band(columns, "p", true + np.mean(columns["p"] - true))
    error = result.metrics["verdict"]["absolute_output_error"]["drop"]
    assert abs(result.metrics["outputs"]["drop"] - size * np.sin(3)) <= 3 * error < 30 * columns["p.error"].max()


def test_an_unreliable_run_gives_no_errors_and_says_so(tmp_path):
    result = solved(tmp_path, STRING, "optimizer=adam optimizer.steps=1 tolerance=null")
    verdict = result.metrics["verdict"]
    assert verdict["status"] == "unreliable"
    assert {*verdict["estimated_output_error"].values(), *verdict["absolute_output_error"].values()} == {None}
    assert "(no credible ±)" in closing_summary(result.folder, result.metrics)
    with pytest.warns(UserWarning, match="no credible error"):
        assert np.isnan(result(X, errors=True)["u.error"]).all()


def test_a_faint_layer_that_the_network_missed_is_in_the_errors(tmp_path):
    text = """coordinates: {x: [0, 1]}
fields: [u]
equations: {drift: u_x - u_xx/1e5 = 1}
conditions: {xmin: u = 0, xmax: u = 0.9995}
outputs: {late: u(0.9), total: integral(u), wall: u_x(1)}
"""
    metrics = solved(tmp_path, text, "optimizer.steps=30 tolerance=null").metrics
    for name, true in {"late": 0.9, "total": 0.5, "wall": -49}.items():
        assert abs(metrics["outputs"][name] - true) <= 3 * metrics["verdict"]["absolute_output_error"][name]


def test_an_estimate_that_explains_nothing_gives_values_its_residual_and_derivatives_no_error(string):
    (answer,) = load_checkpoint(string.folder)["answers"]
    barely = replace(answer.approximation, vector=answer.approximation.vector * (1 + 1e-10))
    blind = replace(answer.estimate, corrected=barely, residual=5e-4, unexplained=5e-4)
    errors = output_errors(string.solution.engine, [replace(answer, estimate=blind)])
    assert 5e-5 < errors["top"].error < 5e-3 and 5e-5 < errors["sinc"].error < 5e-2
    assert np.isnan(errors["wall"].error)
    assert any(each.startswith("No ± for slope, wall:") for each in without_errors(errors))


def test_the_noise_of_observations_is_carried_to_fields_and_outputs(tmp_path):
    """A straight line through the origin, whose least-squares slope has a known standard deviation."""
    x, sigma = np.linspace(0.05, 1, 40), 0.02
    noisy = 2 * x + np.random.default_rng(1).normal(0, sigma, len(x))
    np.savetxt(tmp_path / "data.csv", np.column_stack([x, noisy]), delimiter=",", header="x,u", comments="")
    text = f"""coordinates: {{x: [0, 1]}}
fields: [u]
unknowns: {{slope: {{guess: 1}}}}
equations: {{line: u_x = slope}}
conditions: {{xmin: u = 0}}
observations: {{lab: {{source: data.csv, sigma: {sigma}}}}}
outputs: {{area: integral(u), run: 1/slope}}
"""
    result, deviation = solved(tmp_path, text, "tolerance=1e-3"), sigma / np.linalg.norm(x)
    errors = result.metrics["verdict"]["absolute_output_error"]
    assert errors == pytest.approx({"area": deviation / 2, "run": deviation / 4}, rel=0.2)
    assert result(x[10:], errors=True)["u.error"] == pytest.approx(deviation * x[10:], rel=0.2)


@pytest.mark.parametrize("name", ["spring", "regions"], ids=["finished", "interrupted"])
def test_a_folder_of_format_1_is_estimated_without_being_changed(name, tmp_path):
    folder = shutil.copytree(Path(__file__).parents[1] / "format_1" / name / "run", tmp_path / "run")
    before = {each: each.read_bytes() for each in folder.iterdir()}
    result = pinnrun.load(folder)
    points = result.problem.low + np.random.default_rng(0).random((500, len(result.problem.low))) * (
        result.problem.high - result.problem.low
    )
    columns = result(*points.T, errors=True)
    assert_band(columns, "u", result.solution.evaluate(result.problem.exact["u"], points))
    assert {each: each.read_bytes() for each in folder.iterdir()} == before


def test_patches_do_not_hide_an_integral_that_diverges_at_a_corner(tmp_path):
    """The flux is 1/r beside a jump of the wall's value, and 1/sqrt(r) where a held wall meets an insulated one."""
    text = """coordinates: {x: [0, 1], y: [0, 1]}
fields: [T]
equations: {conduction: lap(T) = 0}
places: {held: ymin where x < 0.5}
conditions: {ymax: T = 1, xmin: T = 0, held: T = 0, rest: dn(T) = 0}
outputs: {jump_flux: "integral(dn(T), ymax)", root_flux: "integral(dn(T), ymin)", mean: integral(T)}
"""
    (tmp_path / "problem.yaml").write_text(text, encoding="utf-8")
    line = "representation=patches", "tolerance=5e-3"
    verdict = pinnrun.run(tmp_path / "problem.yaml", *line, out=tmp_path / "run", figures=False, quiet=True).metrics[
        "verdict"
    ]
    errors = verdict["absolute_output_error"]
    assert errors["jump_flux"] is None and errors["root_flux"] < 0.02 and errors["mean"] < 1e-3
    assert any(each.startswith("No ± for jump_flux: an integral diverges") for each in verdict["remarks"])


def in_patches(folder, text, line=""):
    (folder / "problem.yaml").write_text(text, encoding="utf-8")
    words = ["representation=patches", *line.split()]
    return pinnrun.run(folder / "problem.yaml", *words, out=folder / "run", figures=False, quiet=True).metrics


def test_a_slope_at_a_singular_point_is_within_its_error(tmp_path):
    text = """coordinates: {x: [0, 1]}
fields: [u]
equations: {steep: u_xx = 0.11*x^-0.9}
conditions: {xmin: u = 0, xmax: u = 1}
outputs: {wall: u_x(0), far: u_x(1)}
"""
    metrics = in_patches(tmp_path, text)
    errors = metrics["verdict"]["absolute_output_error"]
    assert abs(metrics["outputs"]["wall"]) < 3 * errors["wall"]
    assert abs(metrics["outputs"]["far"] - 1.1) < 3 * errors["far"] < 1e-2


def test_a_flux_too_soon_after_a_quench_gets_no_error(tmp_path):
    text = """coordinates: {x: [0, 1], t: [0, 0.01]}
fields: [T]
equations: {heat: T_t = T_xx}
conditions: {initial: T = 1, xmin: T = 0, xmax: T_x = 0}
outputs: {soon: "T_x(0, 1e-13)", late: "T_x(0, 0.005)"}
"""
    metrics = in_patches(tmp_path, text, "tolerance=3e-2")
    errors = metrics["verdict"]["absolute_output_error"]
    assert errors["soon"] is None
    assert abs(metrics["outputs"]["late"] - (0.005 * np.pi) ** -0.5) < 3 * errors["late"] < 0.3


def test_an_unknown_as_an_output_has_about_its_own_error(tmp_path):
    text = """coordinates: {x: [0, 1]}
fields: [u]
unknowns: {rate: {guess: 400}}
equations: {mode: u_xx + rate*u = 0}
conditions: {boundary: u = 0}
constraints: {size: integral(u^2) = 1}
outputs: {twice: 2*rate}
"""
    metrics = in_patches(tmp_path, text)
    assert metrics["verdict"]["absolute_output_error"]["twice"] > metrics["unknowns"]["rate"]["std"]
