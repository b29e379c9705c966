"""What the metrics, the closing lines, the report and a summary say of a calibration."""

import numpy as np
import pytest
from calibrated import SIGMA, TIMES, WILD_ROW, decay
from pages import read_page

from pinnrun.cli.main import main
from pinnrun.results.summary import write_summary
from pinnrun.results.wording import worded_correlation
from pinnrun.runner.closing import closing_summary, exit_status


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("decay")


def test_the_correlation_is_that_of_least_squares(folder):
    unknowns, times = decay(folder).metrics["unknowns"], np.delete(TIMES, WILD_ROW)
    slopes = np.exp(-0.5 * times)[:, None] * np.c_[-4 * times, np.ones(len(times))]
    covariance = np.linalg.inv(slopes.T @ slopes)
    expected = covariance[0, 1] / np.sqrt(covariance.diagonal().prod())
    assert unknowns["rate"]["correlation"] == {"start": pytest.approx(expected, abs=0.03)}
    assert unknowns["start"]["correlation"] == {"rate": pytest.approx(expected, abs=0.03)}


def test_the_metrics_have_the_misfit_and_the_wild_row(folder):
    metrics = decay(folder).metrics
    column, verdict = metrics["observations"]["lab"]["c"], metrics["verdict"]
    assert column["stated_sigma"] == SIGMA
    assert [column["misfit"], column["sigma"]] == pytest.approx([SIGMA, SIGMA], rel=0.3)
    (wild,) = column["wild"]
    assert wild == {"row": f"lab.csv, row {WILD_ROW + 2}", "sigmas": pytest.approx(30, abs=6), "set_aside": True}
    assert 0.7 * verdict["estimated_error"]["c"] < verdict["noise_error"]["c"] <= verdict["estimated_error"]["c"]


def test_a_fitted_run_is_a_success_wherever_it_is_read(folder, tmp_path, capsys):
    run = decay(folder)
    printed, page = closing_summary(run.folder, run.metrics), read_page(run.folder / "report.html").text
    assert "Verdict: fitted" in printed and "Verdict: fitted" in page
    assert "rate and start (+0.9" in printed and "rate and start" in page
    assert "Where:" not in printed + page
    assert main(["resume", str(run.folder)]) == 0
    assert "better data" in capsys.readouterr().out
    assert "std.rate" in write_summary([run.folder], tmp_path)
    assert "noise_error.c" in (tmp_path / "summary.csv").read_text()
    assert "fitted: 1" in read_page(tmp_path / "report.html").text


@pytest.mark.parametrize(
    ("override", "words"),
    [
        ("problem.observations.lab.robust=false", "Some readings are far from all the others"),
        ("problem.equations.decay='c_t = -rate*c + 2*sin(6*t)'", "The model does not agree with the data"),
    ],
)
def test_the_headline_of_an_unreliable_fit_gives_its_reason(folder, override, words):
    run = decay(folder, override)
    assert exit_status(run.metrics) == 3
    for text in (closing_summary(run.folder, run.metrics), read_page(run.folder / "report.html").text):
        assert words in text and "No credible estimate" not in text
    assert run.metrics["unknowns"]["rate"]["correlation"] == {"start": None}


def test_a_constant_is_reported_within_its_range(folder):
    run = decay(folder, "problem.unknowns.start.range=[1,3.9]")
    assert 3.899 < run.metrics["unknowns"]["start"]["value"] <= 3.9


@pytest.mark.parametrize(("value", "text"), [(0.5, "+0.50"), (-0.987, "-0.99"), (0.99972, "+0.9997"), (1, "+1.000000")])
def test_a_correlation_near_one_keeps_its_digits(value, text):
    assert worded_correlation(value) == text
