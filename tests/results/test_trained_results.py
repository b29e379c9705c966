"""A real network, briefly trained, through every way out of a run."""

import csv

import numpy as np
import pytest
from pages import read_page

import pinnrun
from pinnrun.results.export import export
from pinnrun.results.predict import predict
from pinnrun.results.summary import write_summary


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    out = tmp_path_factory.mktemp("trained") / "run"
    return pinnrun.run("convection", "schedule=time_march", "schedule.epsilon=1", preset="smoke", out=out, quiet=True)


def test_a_run_draws_its_figures_and_reports_them(run):
    names = {path.stem for path in run.folder.glob("figures/*.png")}
    assert names >= {"solution", "profiles", "error_against_time", "residual", "points", "history", "causal_front"}
    page = read_page(run.folder / "report.html")
    assert len(page.pictures) == len(names)
    assert f"Verdict: {run.metrics['verdict']['status']}" in page.text


def test_a_predicted_derivative_is_the_slope_of_the_exported_field(run, tmp_path):
    with np.load(export(run.problem, run.solution, tmp_path / "u.npz", 401)[0]) as grid:
        x, t, u = grid["x"].tolist(), grid["t"].tolist(), grid["u"]
    (tmp_path / "points.csv").write_text(f"t,x\n{t[300]},{x[70]}\n{t[20]},{x[250]}\n")
    predict(run.problem, run.solution, tmp_path / "points.csv", tmp_path / "out.csv", {"slope": "u_x"}, "refuse", print)
    with (tmp_path / "out.csv").open() as file:
        rows = list(csv.DictReader(file))
    where = ([70, 250], [300, 20])
    assert [float(row["u"]) for row in rows] == pytest.approx(u[where], abs=1e-12)
    assert [float(row["slope"]) for row in rows] == pytest.approx(np.gradient(u, x, axis=0)[where], rel=1e-2, abs=1e-3)


def test_a_summary_shows_the_runs_own_maps(run, tmp_path):
    write_summary([run.folder], tmp_path)
    assert "convection: u, side by side" in read_page(tmp_path / "report.html").pictures
