import PIL.Image
import pytest
from closed_form import PLATE, problem_from
from pages import read_page

from pinnrun.results.folder import write_json
from pinnrun.results.report import write_report

MARKUP = '<script>alert("x")</script> & <img src=x>'
VERDICT = {
    "status": "inaccurate",
    "tolerance": 1e-3,
    "estimated_error": {"u": 0.0123},
    "estimated_output_error": {"corner": 0.01},
    "where": "near the hole",
    "findings": [{"cause": "overfit", "text": f"Large between the points: {MARKUP}", "remedy": "sampler.points=4000"}],
    "remarks": [],
}


@pytest.fixture(scope="module")
def problem():
    return problem_from(PLATE, description=MARKUP, definitions={"twice(f)": "2*f", "pair": ["x", 1]})


def reported(problem, folder, **metrics):
    (folder / "config.yaml").write_text(f"seed: 7  # {MARKUP}\n")
    write_json(folder / "metrics.json", {"status": "finished", "steps": 5, "seconds": 1.0, **metrics})
    return read_page(write_report(folder, problem))


def test_the_report_has_the_verdict_the_numbers_the_equations_and_the_config(problem, tmp_path):
    errors = {"u": {"rel_l2": 0.0456, "max": None}}
    page = reported(problem, tmp_path, verdict=VERDICT, outputs={"corner": 4.01234}, errors=errors)
    for text in ("Verdict: inaccurate", "tolerance of 0.001", "near the hole", "Try: sampler.points=4000"):
        assert text in page.text
    for text in ("1.23e-02", "4.56e-02", "4.012 ± 0.04", "∇2u=0", "twice(f)=2f", "pair=[x,1]", "seed: 7"):
        assert text in page.text


def test_users_text_stays_text_and_nothing_is_fetched(problem, tmp_path):
    page = reported(problem, tmp_path, verdict=VERDICT)
    assert page.text.count(MARKUP) == 3
    assert not page.tags & {"script", "img", "link"}
    assert not page.links


def test_an_estimate_that_is_not_credible_is_not_shown(problem, tmp_path):
    page = reported(problem, tmp_path, verdict=VERDICT | {"status": "unreliable"}, outputs={"corner": 4.01234})
    assert "Do not use this answer" in page.text
    assert "1.23e-02" not in page.text
    assert "4.01234" in page.text


def test_figures_are_inside_the_page_in_reading_order(problem, tmp_path):
    (tmp_path / "figures").mkdir()
    for name in ("history", "solution_2", "solution", "mine"):
        PIL.Image.new("RGB", (2, 2)).save(tmp_path / "figures" / f"{name}.png")
    assert reported(problem, tmp_path, verdict=VERDICT).pictures == ["Solution", "Solution", "History"]


def test_a_run_without_a_verdict_says_why(problem, tmp_path):
    page = reported(problem, tmp_path, status="failed", stop_reason="laplace is NaN")
    assert "No verdict: the run is failed" in page.text
    assert "laplace is NaN" in page.text
