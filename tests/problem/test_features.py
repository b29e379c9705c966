"""Pieces and peaks are found from the expressions, however small they are."""

from pathlib import Path

import numpy as np
import pytest
import sympy as sp
from problem_text import ROD, SHEET, WALL, build, changed

from pinnrun.geometry.boxes import at_points, meet, widths
from pinnrun.problem.build import build_problem, parse_expression
from pinnrun.problem.features import features, features_in, features_of_terms, moved_by_unknowns
from pinnrun.problem.files import read_problem_file
from pinnrun.problem.intervals import Bounds
from pinnrun.problem.numeric import evaluate

BUILT_IN = sorted((Path(__file__).parents[2] / "configs" / "problem").glob("*.yaml"))
RADIUS = "sqrt((x - 0.5)^2 + (y - 0.5)^2)"


def driven_by(source, coordinates="x", more="", **files):
    """Diffusion in the unit cube of these coordinates."""
    ranges = ", ".join(f"{each}: [0, 1]" for each in coordinates)
    operator = " + ".join("-u_t" if each == "t" else f"u_{each}{each}" for each in coordinates)
    conditions = "boundary: u = 0" + ", initial: u = 0" * ("t" in coordinates)
    text = f"coordinates: {{{ranges}}}\nfields: [u]\nequations:\n  e: {operator} + {source} = 0\n"
    return build(f"{text}conditions: {{{conditions}}}\n{more}", **files)


def small(problem):
    return sorted((each for each in features(problem) if each.small), key=lambda each: (*each.low, *each.high))


def boxes_of(found):
    return np.array([[each.low, each.high] for each in found])


@pytest.mark.parametrize(
    "text",
    [
        "sin(9*x*y) - cos(7*x + y)*tan(x - y)",
        "exp(-x^2/y)/(x - 0.3) + (y - 0.5)^-2 + (x - 1)^3",
        "atan2(y - 0.5, x - 1) + asin(y)*acos(x/2) - atan(x*y)",
        "erf(x - y)*erfc(3*y - 1) + sech(4*x - 3) + cosh(x - y)*sinh(y - 0.2) - tanh(x - 1)",
        "where(x < y or not x > 1.5, log(x)*sqrt(y), y^x) + step(x - 1)*abs(y - 0.4) + min(x, y, 0.3) - max(x, 2*y)",
        "load(x + y)",
    ],
)
def test_bounds_hold_every_value_and_close_in_on_it(text):
    problem = build(f"{SHEET}tables:\n  load(s): {{source: load.csv}}", load="s,load\n0,1\n0.4,5\n0.5,-2\n1.1,0\n3,1")
    expression, random = parse_expression(problem, text, "text"), np.random.default_rng(0)
    boxes = np.sort(random.uniform(problem.low, problem.high, (2000, 2, 2)), axis=1)
    points = random.uniform(boxes[:, 0], boxes[:, 1])
    values = evaluate(problem, expression, points)
    low, high = Bounds(problem.coordinates, {}, boxes).of(expression)
    slack = 1e-9 * (1 + np.abs(values))
    assert ((low <= values + slack) & (values <= high + slack)).all()
    for end in Bounds(problem.coordinates, {}, at_points(points)).of(expression):
        assert end == pytest.approx(values, rel=1e-9, abs=1e-9)


@pytest.mark.parametrize(
    ("source", "coordinates", "box"),
    [
        ("where(abs(x - 0.3) < 1e-7, 1e5, 0)*u", "x", [[0.3 - 1e-7], [0.3 + 1e-7]]),
        ("where(abs(x - 0.3) > 1e-7, u, 0)", "x", [[0.3 - 1e-7], [0.3 + 1e-7]]),
        ("step(x - 0.5) - step(x - 0.5001)", "x", [[0.5], [0.5001]]),
        ("where(x > 0.5, where(x < 0.5001, 1, 2), 3)", "x", [[0.5], [0.5001]]),
        ("where(u > 1 and 0.5 < x < 0.5001, 1, 0)", "x", [[0.5], [0.5001]]),
        ("min(1, x/1e-4)", "x", [[0], [1e-4]]),
        ("sin(x)*where(0.2 < t < 0.20001, 1, 0)", "xt", [[0, 0.2], [1, 0.20001]]),
        ("u*step(1e-3 - abs(x - 0.6))*step(1e-3 - abs(y - 0.4))", "xy", [[0.599, 0.399], [0.601, 0.401]]),
        ("(step(x - 0.5) - step(x - 0.501))*(step(y - 0.2) - step(y - 0.202))", "xy", [[0.5, 0.2], [0.501, 0.202]]),
        (f"where({RADIUS} < 1e-6 or x < 0.3, 1, 0)", "xy", [[0.5 - 1e-6] * 2, [0.5 + 1e-6] * 2]),
    ],
)
def test_a_small_piece_is_bounded_to_rounding(source, coordinates, box):
    (found,) = small(driven_by(source, coordinates))
    assert (found.term, found.kind) == ("e", "piece")
    assert boxes_of([found])[0] == pytest.approx(np.array(box), abs=1e-14)


def test_large_pieces_are_listed_and_not_small():
    found = features(driven_by("where(x < 0.25, 1, 2) + step(x)"))
    assert sorted(boxes_of(found).reshape(-1, 2).round(14).tolist()) == [[0, 0.25], [0.25, 1]]
    assert not any(each.small for each in found)


@pytest.mark.parametrize(
    ("shape", "half"),
    [
        *[("exp(-s^2)", 3), ("exp(u - s^2)", 3), ("1/(1 + s^2)", 10), ("sech(s)^2", 5.2), ("exp(-abs(s))", 9)],
        *[("tanh(s)", 4.5), ("erf(s)", 2.6), ("1/(1 + exp(s))", 9), ("sqrt(2 + sin(x) + exp(-s^2))", 3)],
    ],
)
@pytest.mark.parametrize("width", [1e-3, 1e-7])
def test_a_peak_or_front_is_found_beside_a_large_background(shape, half, width):
    problem = driven_by(f"1e9*cos(3*x) + u*{shape}", more=f"definitions:\n  s: (x - 0.37)/{width / 2}")
    (found,) = small(problem)
    assert found.kind == "peak"
    assert (boxes_of([found]).ravel() - 0.37) / (width / 2) == pytest.approx([-half, half], rel=0.05)


def test_layers_at_a_wall_and_after_a_switch():
    found = small(driven_by("exp((x - 1)/1e-5) + step(t - 0.2)*exp(-(t - 0.2)/1e-3)", "xt"))
    assert boxes_of(found) == pytest.approx(np.array([[[0, 0.2], [1, 0.209]], [[1 - 9e-5, 0], [1, 1]]]), abs=4e-5)


def test_a_product_of_peaks_is_one_spot_in_five_coordinates():
    (found,) = small(driven_by("exp(-((x - 0.3)/1e-3)^2)*exp(-((y - 0.5)^2 + (z - 0.5)^2 + w^2 + t^2)/1e-8)", "xyzwt"))
    assert found.high - found.low == pytest.approx([6e-3, 6e-4, 6e-4, 3e-4, 3e-4], rel=0.05)


@pytest.mark.parametrize(
    ("exponent", "half"),
    [("x^2 + y^2 - x - y + 0.5", 3), ("(x - 0.5)^2 + 1.5*(x - 0.5)*(y - 0.5) + (y - 0.5)^2", 3 / (1 - 0.75**2) ** 0.5)],
    ids=["multiplied out", "tilted"],
)
def test_a_peak_is_found_where_the_terms_of_its_exponent_cancel(exponent, half):
    (found,) = small(driven_by(f"exp(-({exponent})/1e-8)", "xy"))
    assert np.abs(boxes_of([found]) - 0.5) == pytest.approx(1e-4 * half, rel=0.2)


def test_a_peak_may_have_another_width_in_each_region():
    found = small(build(changed(WALL, "x) = 0", "x) = exp(-(k*(x - 0.25)/1e-4)^2)")))
    assert widths(boxes_of(found)).ravel() == pytest.approx([6e-4, 2e-4], rel=0.05)


def test_every_pulse_of_a_train_is_found():
    centres = boxes_of(small(driven_by("where(sin(40*pi*t) > 0.9999, 1, 0)", "xt")))[:, :, 1].mean(axis=1)
    assert centres == pytest.approx((np.arange(20) + 0.25) / 20)


@pytest.mark.parametrize(
    ("source", "coordinates", "curve"),
    [
        (
            f"where(abs({RADIUS} - 0.3) < 1e-7, 1, 0)",
            "xy",
            lambda s: 0.5 + 0.3 * np.array([np.cos(7 * s), np.sin(7 * s)]),
        ),
        ("step(x - y) - step(x - y - 1e-4)", "xy", lambda s: [0.99 * s + 5e-5, 0.99 * s]),
        ("exp(-((x - 0.2 - 0.5*t)^2 + (y - t^2)^2)/1e-6)", "xyt", lambda s: [0.2 + 0.5 * s, s**2, s]),
    ],
    ids=["ring", "slanted", "moving"],
)
def test_what_is_thin_and_not_straight_gets_a_close_cover(source, coordinates, curve):
    (found,) = small(driven_by(source, coordinates))
    assert meet(at_points(np.transpose(curve(np.linspace(0, 1, 200)))), found.boxes).any(axis=1).all()
    assert widths(found.boxes).prod(axis=1).sum() < 0.01


def test_what_has_no_room_or_lies_outside_the_domain_is_not_a_feature():
    assert not small(driven_by("step(x - y)*step(y - x) + where(abs(x - 2) < 1e-3, 1, 0)", "xy"))
    hole = "shapes:\n  hole: {disk: {center: [0.5, 0.5], radius: 0.2}}\ndomain: box - hole"
    assert not small(driven_by(f"where({RADIUS} < 1e-3, 1, 0) + 1/{RADIUS}^2", "xy", hole))


def test_conditions_have_features_on_their_own_faces():
    text = changed(ROD, "xmax: u = 0", "xmax: dn(u) = where(1 < t < 1.001, 5, 0)")
    start, flash = small(build(changed(text, "sin(pi*x)", "exp(-((x - 0.5)/1e-4)^2)")))
    assert (start.term, flash.term) == ("initial", "xmax")
    assert boxes_of([start, flash]) == pytest.approx(
        np.array([[[0.4997, 0], [0.5003, 0]], [[1, 1], [1, 1.001]]]), abs=1e-5
    )


def test_a_spike_in_a_table_is_found_and_its_noise_is_not():
    times = np.linspace(0, 1, 5001)
    values = 100 * np.sin(3 * times) + np.random.default_rng(0).normal(0, 0.1, len(times))

    def found():
        rows = "t,load\n" + "\n".join(f"{time},{value}" for time, value in zip(times, values, strict=True))
        return small(driven_by("load(t)", "xt", "tables:\n  load(t): {source: load.csv}", load=rows))

    assert not found()
    values[1500] += 20
    assert boxes_of(found())[:, :, 1] == pytest.approx(np.array([[0.2998, 0.3002]]))
    # In a record of many cycles it is no taller than they are.
    values = np.sin(400 * times) + (np.arange(len(times)) == 1501)
    assert boxes_of(found())[:, :, 1] == pytest.approx(np.array([[0.3, 0.3004]]), abs=1e-3)


def test_a_peak_follows_the_unknown_that_places_it():
    more = "unknowns:\n  a: {guess: 0.3}\n  q: {guess: 0}\nconstraints:\n  seen: [u(0.5) = 1, u(0.2) = 1]"
    problem = driven_by("q*exp(-((x - a)/1e-4)^2)", more=more)
    assert boxes_of(features(problem)).mean() == pytest.approx(0.3)
    assert boxes_of(features_of_terms(problem, {"a": 0.6})).mean() == pytest.approx(0.6)
    assert moved_by_unknowns(problem)
    assert not moved_by_unknowns(driven_by("where(abs(x - 0.3) < 1e-4, q, 0) + a", more=more))


def test_an_integrand_has_features():
    problem = build(WALL)
    (found,) = features_in(problem, parse_expression(problem, "integral(T*exp(-((x - 0.6)/1e-4)^2))", "output"))
    assert boxes_of([found]).ravel() == pytest.approx([0.5997, 0.6003], abs=1e-5)
    assert not features_in(problem, sp.sin(problem.coordinates[0]))


def test_small_places_holes_and_regions_are_features():
    text = changed(SHEET, "  ymin, ymax", "  pad: dn(T) = 1\n  pin: T = 0\n  ymin, ymax")
    text += "places: {pad: ymax where abs(x - 1) < 5e-4}\ndomain: box - pin\n"
    pin, pad = small(build(text + "shapes: {pin: {disk: {center: [0.5, 0.5], radius: 1e-3}}}"))
    assert (pin.term, pad.term) == ("pin", "pad")
    assert boxes_of([pad])[0] == pytest.approx(np.array([[0.9995, 1], [1.0005, 1]]), abs=1e-12)
    assert boxes_of([pin])[0] == pytest.approx(np.array([[0.499, 0.499], [0.501, 0.501]]), abs=1e-4)
    (film,) = small(build(changed(WALL, "x < 0.25", "abs(x - 0.25) < 1e-6")))
    assert film.term == "brick"
    assert boxes_of([film]).ravel() == pytest.approx([0.249999, 0.250001], abs=1e-12)


@pytest.mark.parametrize("path", BUILT_IN, ids=lambda path: path.stem)
def test_no_built_in_problem_has_a_small_feature(path):
    assert not small(build_problem(read_problem_file(path), path.stem))
