"""Faults of a problem that the checks before training must leave to the verdict."""

import numpy as np
import pytest
from trials import prepared

import pinnrun
from pinnrun.problem import numeric
from pinnrun.problem.build import parse_expression
from pinnrun.problem.shortfalls import shortfall

BURGERS = """coordinates: {x: [0, 1], t: [0, 0.3]}
fields: [u]
equations: {burgers: u_t + u*u_x = 0}
conditions: {initial: u = 1 + x, xmin: open, xmax: open}
"""
RIVER = """coordinates: {x: [0, 1], t: [0, 1]}
fields: [h, u]
equations:
  mass: h_t + d(h*u, x) = 0
  momentum: d(h*u, t) + d(h*u^2 + h^2/2, x) = 0
conditions: {initial: [h = 1, u = 0], xmin: [h = 1, u = 3]}
"""
DYE = """coordinates: {x: [0, 1], y: [0, 1]}
fields: [p, c]
equations: {seepage: lap(p) = 0, dye: -p_x*c_x - p_y*c_y = 0}
conditions: {xmin: [p = 1, c = y], rest: p = 1 - x}
"""
STIRRED = """coordinates: {x: [0, 1], y: [0, 1], t: [0, 1]}
fields: [u, v, p, c]
equations:
  along_x: u_t + u*u_x + v*u_y + p_x = lap(u)
  along_y: v_t + u*v_x + v*v_y + p_y = lap(v)
  mass: u_x + v_y = 0
  dye: c_t + u*c_x + v*c_y = 0
conditions: {initial: [u = 0, v = 0, c = x], boundary: [u = 0, v = 0]}
"""
EDDY = {"u": "sin(pi*x)*cos(pi*y) + 1e-3*sin(9*y)", "v": "-cos(pi*x)*sin(pi*y) + 1e-3*cos(7*x)", "p": "0", "c": "x"}


@pytest.mark.parametrize(
    ("text", "answer", "place"),
    [
        (BURGERS, {"u": "1 + x"}, "xmin"),
        (BURGERS, {"u": "x - 2"}, "xmax"),
        (BURGERS, {"u": "x - 0.5"}, None),
        (BURGERS, {"u": "sin(pi*x) + 1e-3"}, None),
        (RIVER, {"h": "1", "u": "3"}, None),
        (RIVER, {"h": "1", "u": "0.5"}, "xmax"),
        (DYE, {"p": "1 - x + 1e-3*sin(9*x + y)", "c": "y"}, None),
        (DYE, {"p": "1 - x - y", "c": "y"}, "rest"),
        (STIRRED, EDDY, None),
        (STIRRED, EDDY | {"u": "1"}, "boundary"),
    ],
    ids=["right", "left", "apart", "resting", "supercritical", "subcritical", "along", "across", "stirred", "through"],
)
def test_an_inflow_that_the_answer_chooses(text, answer, place):
    problem, _ = prepared(text)
    forms = {name: parse_expression(problem, each, name) for name, each in answer.items()}

    def evaluate(expression, points):
        return np.real(numeric.evaluate(problem, numeric.substitute(problem, expression, forms), points))

    found = shortfall(problem, evaluate)
    assert (found and found.place) == place


def verdict_on(text, tmp_path, **keys):
    (tmp_path / "mine.yaml").write_text(text)
    keys |= {"out": tmp_path / "run", "figures": False, "quiet": True, "max_seconds": 60}
    return pinnrun.run(tmp_path / "mine.yaml", "optimizer.steps=40", "representation.width=6", **keys).metrics[
        "verdict"
    ]


def test_a_run_with_a_free_inflow_is_not_trusted(tmp_path):
    verdict = verdict_on(BURGERS, tmp_path)
    assert verdict["status"] == "unreliable"
    assert verdict["findings"][0]["cause"] == "not_unique" and "xmin is an inflow" in verdict["findings"][0]["text"]


@pytest.mark.parametrize(("tolerance", "causes"), [(1e-2, []), (1e-6, ["unbalanced"])])
def test_a_slight_imbalance_is_held_against_the_tolerance(tmp_path, tolerance, causes):
    text = """coordinates: {x: [0, 1]}
fields: {u: {up_to: constant}}
equations: {heat: u_xx = 1}
conditions: {xmin: u_x = 0, xmax: u_x = 1.00003}
"""
    assert [each["cause"] for each in verdict_on(text, tmp_path, tolerance=tolerance)["findings"]] == causes
