"""The figures of readings, misfits, correlations, unknown functions and laws."""

import numpy as np
import pytest
from calibrated import run
from closed_form import DECAY, PLATE, SHEET, problem_from, solved

from pinnrun.control.verdict import Verdict
from pinnrun.estimation.agreement import Column, Wild
from pinnrun.reference.reference import reference_for
from pinnrun.results.figures import unknowns
from pinnrun.results.figures.render import render
from pinnrun.results.figures.run import RunView, compose

ROD = """
coordinates: {x: [0, 1], t: [0, 4]}
fields: [u]
equations: {heat: u_t = u_xx}
conditions: {initial: u = x^2, boundary: u = x^2 + 2*t}
exact: {u: x^2 + 2*t}
"""
ERROR = 0.05


def grid(*axes):
    return np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, len(axes))


def verdict_with(**found):
    return Verdict("fitted", 1e-3, {}, {}, np.empty((0, 1)), {}, **found)


def view_of(problem, constants=None, **rest):
    rest = {"errors": lambda _, points: np.full(len(points), ERROR)} | rest
    return RunView(problem, solved(problem, constants), reference_for(problem), **rest)


def observed(folder, text, points, off=0.0, sigma=0.1, **sections):
    """The problem with readings of its exact solution that are `off`."""
    plain = problem_from(text)
    values = solved(plain).evaluate(plain.components[0], points) + off
    header = ",".join([*map(str, plain.coordinates), "u"])
    np.savetxt(folder / "lab.csv", np.c_[points, values], delimiter=",", header=header, comments="")
    lab = {"source": str(folder / "lab.csv")} | ({"sigma": sigma} if sigma else {})
    return problem_from(text, observations={"lab": lab}, **sections)


def panels(view, name):
    spec = compose(view)[0][name]
    assert np.asarray(render(spec)[0]).min() < 50
    return [panel for row in spec.rows for panel in row]


def styled(panel, *styles):
    return [each for each in panel.series if each.style in styles]


def test_each_sensor_has_its_readings_its_fit_and_its_band(tmp_path):
    points = grid([0.25, 0.5], np.linspace(0, 4, 9))[::-1]
    view = view_of(observed(tmp_path, ROD, points, off=0.3 * (points[:, 0] == 0.5)))
    (panel,), (misfits,) = panels(view, "data"), panels(view, "misfits")
    assert [each.label for each in styled(panel, "rings")] == ["x = 0.25", "x = 0.5"]
    fit, band = styled(panel, "thin")[1], styled(panel, "area")[1]
    assert fit.y == pytest.approx(0.25 + 2 * fit.x)
    assert np.abs(band.y - 0.25 - 2 * band.x)[:-1] == pytest.approx(2 * ERROR)
    near, far = styled(misfits, "linked")
    assert (near.y, far.y, far.x) == (pytest.approx(0), pytest.approx(3), pytest.approx(np.linspace(0, 4, 9)))


def test_snapshots_are_drawn_as_profiles(tmp_path):
    points = np.c_[np.random.default_rng(0).random(60), np.repeat([1, 3], 30)]
    (panel,) = panels(view_of(observed(tmp_path, ROD, points)), "data")
    assert (panel.x_label, [each.label for each in styled(panel, "rings")]) == ("x", ["t = 1", "t = 3"])


def test_a_wild_reading_is_marked_and_sets_no_scale(tmp_path):
    problem = observed(tmp_path, DECAY, np.linspace(0, 2, 21)[:, None], off=999 * np.eye(21)[5], sigma=None)
    found = verdict_with(wild=(Wild("lab", "u", 5, 1e4, True),), columns=(Column("lab", "u", 0.1, 0.1, None, False),))
    for name, top in (("data", 1.2), ("misfits", 3.5)):
        (panel,) = panels(view_of(problem, verdict=found), name)
        assert [list(each.x) for each in styled(panel, "up")] == [[0.5]]
        assert panel.y_range[1] < top


def test_an_unreliable_run_has_no_band_and_its_misfits_in_the_stated_sigma(tmp_path):
    problem = observed(tmp_path, DECAY, np.linspace(0, 2, 21)[:, None], off=7)
    view = view_of(problem, verdict=verdict_with(columns=(Column("lab", "u", 7, 7, 0.1, True),)), errors=None)
    assert not styled(panels(view, "data")[0], "area")
    assert panels(view, "misfits")[0].series[0].y == pytest.approx(70)


def test_the_local_mean_shows_a_drift_under_the_noise(tmp_path):
    random = np.random.default_rng(0)
    points = random.random((20_000, 2)) * [1, 4]
    off = 0.1 * (random.standard_normal(len(points)) + (points[:, 1] - 2) / 4)
    view = view_of(observed(tmp_path, ROD, points, off))
    in_time, in_space, places = panels(view, "misfits")
    (drift,), (level,) = styled(in_time, "line"), styled(in_space, "line")
    assert drift.y == pytest.approx((drift.x - 2) / 4, abs=0.35) and level.y == pytest.approx(0, abs=0.35)
    assert (places.x_label, places.y_label) == ("t", "x")
    assert "20,000 readings" in panels(view, "data")[0].title


def test_of_many_sensors_some_are_drawn_and_all_have_misfits(tmp_path):
    points = grid(np.linspace(0, 1, 5), np.linspace(0, 2, 6), np.linspace(0, 4, 40))
    view = view_of(observed(tmp_path, SHEET, points))
    assert len(styled(panels(view, "data")[0], "rings")) == 8
    assert [(each.x_label, len(each.series[0].x)) for each in panels(view, "misfits")] == [(n, 1200) for n in "txy"]


def test_readings_of_a_constant_are_drawn_in_their_order(tmp_path):
    (tmp_path / "lab.csv").write_text("t,rate\n0,1.1\n0,0.8\n")
    problem = problem_from(
        DECAY,
        unknowns={"rate": {"guess": 3}},
        equations={"decay": "u_t = -rate*u"},
        observations={"lab": {"source": str(tmp_path / "lab.csv"), "sigma": 0.1, "columns": {"t": 1, "rate": 2}}},
    )
    view = view_of(problem, {"rate": 1.0})
    assert list(panels(view, "data")[0].series[0].y) == [1.1, 0.8]
    assert panels(view, "misfits")[0].series[0].y == pytest.approx([1, -2])


def test_a_region_of_two_constants_is_an_ellipse_of_their_covariance():
    problem = problem_from(
        DECAY, unknowns={name: {"guess": 1, "std": 1} for name in "ab"}, equations={"decay": "u_t = -a*u + b*t"}
    )
    found = verdict_with(deviations={"a": 0.1, "b": 3.0}, correlations={"a": {"b": -0.9}, "b": {"a": -0.9}})
    (panel,) = unknowns.correlations(view_of(problem, {"a": 2.0, "b": 5.0}, verdict=found))
    (region,) = styled(panel, "area")
    a, b = (region.x - 2) / 0.1, (region.y - 5) / 3
    assert (a**2 + 1.8 * a * b + b**2) / (1 - 0.81) == pytest.approx(5.991, rel=1e-3)


def test_a_map_of_an_unknown_function_has_its_band_and_the_sensors(tmp_path):
    problem = observed(
        tmp_path,
        PLATE,
        np.array([[1.0, 0.5], [-1.5, 0.0]]),
        unknowns={"q": {"of": ["x", "y"], "guess": 1, "truth": "x"}},
        equations={"laplace": "lap(u) = q - x"},
    )
    view = view_of(problem)
    view.solution.evaluate = lambda _, points: points[:, 0] + 0.01
    value, truth, width, error = panels(view, "unknown_fields")
    assert sorted(styled(value, "pins")[0].x) == [-1.5, 1] and truth.title == "truth"
    assert [np.nanmax(each.image.values) for each in (width, error)] == pytest.approx([2 * ERROR, 0.01])


def test_a_reading_of_an_integral_marks_no_place(tmp_path):
    (tmp_path / "lab.csv").write_text("x,t,u,total\n0.25,1,2,\n0.5,2,,4\n")
    problem = problem_from(
        ROD,
        unknowns={"q": {"of": ["x"], "guess": 1}},
        equations={"heat": "u_t = u_xx + q"},
        observations={
            "lab": {"source": str(tmp_path / "lab.csv"), "columns": {"x": 1, "t": 2, "u": 3, "integral(u)": 4}}
        },
    )
    view = view_of(problem)
    view.solution.evaluate = lambda _, points: points[:, 0]
    (panel,) = panels(view, "unknown_fields")
    (band,), (ticks,) = styled(panel, "area"), styled(panel, "ticks")
    assert list(ticks.x) == [0.25]
    assert np.abs(band.y - band.x)[:-1] == pytest.approx(2 * ERROR)


COOLING = """
coordinates: {t: [0, 3]}
fields: [T]
unknowns: {h: {of: [T], guess: 1, positive: true, truth: 1 + T/2}}
cases: {warm: {start: 1}, hot: {start: 2}}
equations: {cooling: T_t = -h*T}
conditions: {initial: T = start}
observations: {lab: {source: reference, synthetic: {points: 40, noise: 0.01}}}
exact: {T: 2*start/((2 + start)*exp(t) - start)}
"""


def test_a_law_is_drawn_against_its_argument_over_all_cases(tmp_path):
    result = run(tmp_path, COOLING)
    ((panel, error),) = unknowns.laws(RunView(result.problem, result.solution, errors=result.errors))
    assert (panel.x_label, panel.edges) == ("T", pytest.approx((0.03, 2), abs=0.03))
    (found,), (truth,), (band,), (ticks,) = (styled(panel, each) for each in ("line", "dashed", "area", "ticks"))
    assert truth.y == pytest.approx(1 + truth.x / 2)
    covered = (found.x > 0.2) & (found.x < 1.6)
    assert found.y[covered] == pytest.approx(truth.y[covered], rel=0.05)
    assert error.series[0].y == pytest.approx(np.abs(found.y - truth.y))
    above = band.y[: len(found.y)] - found.y
    assert above[-1] > 2 * above[covered].min() > 0
    assert len(ticks.x) == 80 and ticks.x.max() > 1.2
    assert result.metrics["errors"]["h"]["rel_l2"] < 0.05
    assert list(result.metrics["unknown_functions"]["h"]["prior"]["lengths"]) == ["T"]
