from dataclasses import replace

import numpy as np
import PIL.Image
import pytest
from closed_form import BLOCK, DECAY, PLATE, SHEET, WAVE, problem_from, solved

from pinnrun.control.verdict import Verdict
from pinnrun.errors import BadInput
from pinnrun.reference.reference import reference_for
from pinnrun.results.figures import errors, training
from pinnrun.results.figures.domain import draw_domain, place_groups, shown_places
from pinnrun.results.figures.plotting import PALETTE
from pinnrun.results.figures.render import render
from pinnrun.results.figures.run import RunView, check_figures, compose, draw_figures, take_snapshot

LINE = """
coordinates: {x: [0, 1]}
fields: [u]
equations: {fit: u = sin(2*pi*x) + sin(14*pi*x)/2}
exact: {u: sin(2*pi*x) + sin(14*pi*x)/2}
"""


def view_of(problem, constants=None, **texts):
    return RunView(problem, solved(problem, constants, **texts), reference_for(problem))


def titles(spec):
    return [[panel.title for panel in row] for row in spec.rows]


def test_solution_and_reference_share_a_scale_and_the_hole_is_masked():
    specs, _ = compose(view_of(problem_from(PLATE), u="2*(x*y + x)"))
    solution, reference, error = specs["solution"].rows[0]
    assert (solution.x_label, solution.y_label) == ("x", "y")
    assert solution.image.limits == reference.image.limits == (-8, 8)
    x, y = np.meshgrid(*(np.linspace(-end, end, len(error.image.values)) for end in (2, 1)), indexing="ij")
    np.testing.assert_allclose(error.image.values, np.where(np.hypot(x, y) < 0.5, np.nan, np.abs(x * y + x)))


def test_the_residual_is_that_of_the_equation():
    (panel,) = errors.residuals(view_of(problem_from(PLATE), u="3*x^2"))
    assert np.nanmin(panel.image.values) == np.nanmax(panel.image.values) == 6


def test_a_space_time_problem_gets_maps_profiles_and_window_edges():
    view = view_of(problem_from(WAVE, figures={"times": [0.25, "1/2"]}), h="exp(i*(x - t)) + t/10")
    view.solution.edges = (0.5,)
    specs, _ = compose(view)
    assert [row[0] for row in titles(specs["solution"])] == ["|h|", "re h", "im h"]
    assert (specs["solution"].rows[0][0].x_label, specs["solution"].rows[0][0].edges) == ("t", [0.5])
    real = specs["profiles"].rows[1][0].series[0]
    assert real.label == "t = 0.25"
    assert real.y == pytest.approx(np.cos(real.x - 0.25) + 0.025)
    (mean,) = specs["error_against_time"].rows[0][0].series
    assert mean.y == pytest.approx(mean.x / 10)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (DECAY, ["u", "error of u"]),
        (BLOCK, ["u at x = 0.5", "u at y = 1", "u at z = 1.5"]),
        (SHEET, ["u at t = 0", "u at t = 1.333", "u at t = 2.667", "u at t = 4"]),
    ],
    ids=["time", "three dimensions", "plane in time"],
)
def test_each_kind_of_domain_gets_its_own_cuts(text, expected):
    assert titles(compose(view_of(problem_from(text)))[0]["solution"])[0] == expected


def test_a_field_known_up_to_a_constant_is_shifted_at_each_time():
    problem = problem_from(SHEET, fields={"u": {"up_to": "constant"}})
    specs, _ = compose(view_of(problem, u="x^2 + y + 100*t^2"))
    assert max(panel.image.values.max() for panel in specs["solution"].rows[2]) < 1e-9
    assert np.ptp(specs["solution"].rows[0][0].image.limits) == pytest.approx(3)
    assert specs["error_against_time"].rows[0][0].series[0].y.max() < 1e-9


def test_a_reference_file_adds_no_error_of_its_own(tmp_path):
    x, y = np.random.default_rng(0).uniform([0.5, -1], [2, 1], (900, 2)).T
    np.savetxt(tmp_path / "u.csv", np.c_[x, y, x * y + x], delimiter=",", header="x,y,u", comments="")
    problem = problem_from(PLATE, reference={"source": str(tmp_path / "u.csv")})
    _, reference, error = compose(view_of(problem))[0]["solution"].rows[0]
    assert np.nanmax(error.image.values) < 1e-12
    assert np.isnan(reference.image.values[:40]).all()
    assert np.isfinite(reference.image.values[-30:]).all()


def test_the_estimated_error_is_drawn_where_it_lies():
    view = view_of(problem_from(PLATE))
    points = np.random.default_rng(0).uniform([-2, -1], [2, 1], (4000, 2))
    verdict = Verdict("unreliable", None, {}, {}, points, {"u": np.where(points[:, 0] > 1, -3.0, 0.0)})
    panel = errors.estimates(replace(view, verdict=verdict))["u"]
    assert "not credible" in panel.title
    fitted = replace(verdict, status="fitted", noise_errors={"u": 0.1})
    assert "solve alone" in errors.estimates(replace(view, verdict=fitted))["u"].title
    assert (np.nanmax(panel.image.values[:40]), np.nanmin(panel.image.values[-20:])) == (0, 3)


def test_a_chosen_line_shows_fields_and_outputs():
    specs, _ = compose(view_of(problem_from(PLATE, figures={"lines": [{"y": "k/4"}]})))
    assert [row[0] for row in titles(specs["lines"])] == ["u at y = 0.75", "flux at y = 0.75"]
    assert specs["lines"].rows[1][0].series[0].y == pytest.approx(-3 * 1.75)


def test_a_constant_reference_does_not_blow_a_tiny_error_up():
    problem = problem_from(PLATE, outputs={"twist": "5*u_xy"}, figures={"lines": [{"y": 1}]})
    specs, _ = compose(view_of(problem, u="x*y + x + 1e-6*x^2*y"))
    assert specs["solution"].rows[1][0].image.limits == pytest.approx((4.5, 5.5))
    assert np.ptp(specs["lines"].rows[1][0].y_range) > 1


def test_the_spectrum_follows_each_frequency():
    problem = problem_from(LINE, figures={"spectrum": "u"})
    snapshots = [(10, take_snapshot(problem, solved(problem, u="sin(2*pi*x) + sin(14*pi*x)/8")))]
    (spectrum, _), (each,) = compose(replace(view_of(problem), snapshots=snapshots))[0]["spectrum"].rows
    assert spectrum.series[0].y[[1, 2, 7]] == pytest.approx([1, 0, 0.5])
    assert {series.label: series.y[0] for series in each.series} == pytest.approx({"k = 1": 0, "k = 7": 0.75})


def test_the_enrichment_is_shown_apart_from_the_network():
    problem = problem_from(LINE, enrichment={"alpha": {"field": "u", "basis": "step(x - 0.5)"}})
    row = compose(view_of(problem, {"alpha": 2}, u="x + 2*step(x - 0.5)"))[0]["enrichment"].rows[0]
    network, added, total = (panel.series[0] for panel in row)
    assert network.y == pytest.approx(network.x)
    assert (added.y[-1], total.y[-1]) == (2, 3)


def test_discovery_shows_the_data_the_unknown_and_the_equation(tmp_path):
    (tmp_path / "lab.csv").write_text("t,u\n0,1.5\n1,\n2,0.25\n")
    problem = problem_from(
        DECAY,
        unknowns={"rate": {"guess": 3, "truth": 1}},
        equations={"decay": "u_t = -rate*u"},
        observations={"lab": {"source": str(tmp_path / "lab.csv")}},
    )
    history = [{"step": 1, "loss": 1.0, "unknown.rate": 3.0}, {"step": 2, "loss": 0.1, "unknown.rate": 1.25}]
    specs, _ = compose(replace(view_of(problem, {"rate": 1.25}), history=history))
    assert specs["misfits"].rows[0][0].series[0].y == pytest.approx([0.5, 0.25 - np.exp(-2)])
    assert [list(series.y) for series in specs["history"].rows[0][1].series] == [[3, 1.25], [1, 1]]
    (formula,) = specs["equation"].formulas
    assert "1.25" in formula and "rate" not in formula
    assert np.asarray(render(specs["equation"])[0]).min() < 50


def test_the_causal_front_is_the_last_slice_that_counts():
    times = np.array([0.1, 0.4, 0.7])
    fronts = [(5, times, np.array([1, 0.2, 0])), (9, times, np.array([1, 0.9, 0.4]))]
    _, front = training.causal_front(replace(view_of(problem_from(WAVE)), fronts=fronts))
    assert (list(front.series[0].x), list(front.series[0].y)) == ([5, 9], [0.1, 0.4])


@pytest.mark.parametrize("text", ["0*t", "exp(600*t)", "sqrt(t - 3)", "1e-300*t", "1e9 + 1e-9*t"])
def test_a_run_that_went_wrong_is_still_drawn(tmp_path, text):
    history = [{"step": 1, "loss": 0.0}, {"step": 2, "loss": float("inf")}, {"step": 3, "loss": float("nan")}]
    paths = draw_figures(replace(view_of(problem_from(DECAY), u=text), history=history), tmp_path)
    assert [path.name for path in paths] == ["solution.png", "residual.png", "history.png"]


def test_one_figure_that_fails_does_not_cost_the_others(tmp_path):
    broken = replace(view_of(problem_from(DECAY)), collocation={"domain": np.zeros(3)})
    with pytest.raises(IndexError):
        draw_figures(broken, tmp_path)
    assert sorted(path.name for path in tmp_path.glob("figures/*.png")) == ["residual.png", "solution.png"]


def test_the_animation_moves(tmp_path, monkeypatch):
    monkeypatch.setattr("pinnrun.results.figures.animation.FRAMES", 3)
    with PIL.Image.open(draw_figures(view_of(problem_from(SHEET)), tmp_path, animate=True)[-1]) as film:
        first = np.asarray(film.convert("L"), float)
        film.seek(2)
        assert np.asarray(film.convert("L"), float).mean() > first.mean() + 10


@pytest.mark.parametrize(
    ("text", "figures", "named"),
    [
        (WAVE, {"time": [0]}, "Did you mean times"),
        (WAVE, {"times": [2]}, "not a number from 0 to 1"),
        (WAVE, {"times": 0.5}, "give a list"),
        (PLATE, {"times": [0]}, "needs the time t"),
        (PLATE, {"lines": [{"z": 0}]}, "z is no coordinate"),
        (PLATE, {"lines": [{"x": 0, "y": 0}]}, "leaves none free"),
        (PLATE, {"spectrum": "u"}, "one coordinate"),
        (LINE, {"spectrum": "v"}, "v is not a real field"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_a_figure_that_cannot_be_drawn_is_refused(text, figures, named):
    with pytest.raises(BadInput, match=named):
        check_figures(problem_from(text, figures=figures))


def test_a_steady_problem_cannot_be_animated():
    with pytest.raises(BadInput, match="animate=true needs"):
        check_figures(problem_from(LINE), animate=True)


@pytest.mark.parametrize(
    ("text", "sections", "places"),
    [
        (PLATE, {"places": {"top": "hole where y > 0"}}, ["boundary", "top"]),
        (BLOCK, {}, ["boundary"]),
        (LINE, {}, ["xmin", "xmax"]),
    ],
    ids=["plane", "block", "line"],
)
def test_the_domain_is_drawn_with_each_place_in_its_colour(tmp_path, text, sections, places):
    problem = problem_from(text, **sections)
    assert shown_places(problem) == places
    with PIL.Image.open(draw_domain(problem, tmp_path / "domain.png")) as picture:
        colours = {"#{:02x}{:02x}{:02x}".format(*colour) for _, colour in picture.getcolors(10**6)}
    assert colours >= set(PALETTE[: len(places)])


def holes(count):
    shapes = {f"h{n}": {"disk": {"center": [-1.9 + 3.8 * n / count, 0], "radius": 1 / count}} for n in range(count)}
    conditions = dict.fromkeys([*shapes, "rest"], "u = x*y + x")
    return {"shapes": shapes, "domain": " - ".join(["box", *shapes]), "conditions": conditions}


def test_no_two_labels_of_the_domain_share_a_colour():
    groups = place_groups(problem_from(PLATE, **holes(30)))
    assert list(groups) == ["rest", *(f"h{n}" for n in range(8)), "22 other places"]
    assert len(groups) <= len(PALETTE) and groups["22 other places"][-1] == "h29"


def test_too_many_shapes_are_refused():
    with pytest.raises(BadInput, match="shapes: got 1,001, and the limit is 1,000"):
        problem_from(PLATE, **holes(1001))
