"""Fields on and beside the points where a model's features are singular. Any weights must give sound values."""

import math

import numpy as np
import pytest
import torch
from trials import SMALL, started

from pinnrun.control.actions import Refine
from pinnrun.loss.corners import singular_corners
from pinnrun.representation.approximation import Approximation
from pinnrun.representation.inputs import Corner
from pinnrun.results.predict import tabulate
from pinnrun.training.solution import Solution

SQUARE = """coordinates: {x: [0, 1], y: [0, 1]}
fields: [u]
definitions: {r: sqrt(x^2 + y^2)}
equations: {laplace: lap(u) = 0}
conditions: {ymin: u = 0, xmin: u = 1, rest: "u = 2*atan2(y, x)/pi"}
"""
ELL = """coordinates: {x: [-1, 1], y: [-1, 1]}
shapes: {notch: {rectangle: {low: [-1, -1], high: [0, 0]}}}
domain: box - notch
fields: [u]
definitions: {r: sqrt(x^2 + y^2)}
equations: {poisson: lap(u) = 1}
conditions: {boundary: u = 0}
"""
DISK = """coordinates: {x: [-1, 1], y: [-1, 1], t: [0, 1]}
shapes: {rim: {disk: {center: [0, 0], radius: 1}}}
domain: rim
fields: [u]
equations: {heat: u_t = lap(u)}
conditions: {initial: u = 0, rim: u = 1}
"""
ORIGIN = Corner((0, 1), (0.0, 0.0), 1.0)


def begun(text, *corners):
    marching = started(text, f"{SMALL} representation.patches=false").driver.marching
    marching.refine(Refine(marching.plan, corners=corners))
    return marching


def field_of(text, *corners, output=None):
    """The first field, or an output, with random weights, as a function of points."""
    marching = begun(text, *corners)
    model = marching.trainer.model
    vector = torch.as_tensor(np.random.default_rng(0).normal(size=model.size))
    solution = Solution.of(marching.engine, [Approximation(model, vector)], [marching.span])
    expression = solution.problem.outputs[output] if output else solution.problem.components[0]
    return lambda *points: solution.evaluate(expression, np.array(points, float))


def ray(angle, *radii):
    return [(r * math.cos(angle), r * math.sin(angle)) for r in radii]


@pytest.mark.parametrize("angle", [0, 0.3, math.pi / 2])
def test_a_field_keeps_its_value_along_each_ray_into_a_corner(angle):
    values = field_of(SQUARE, ORIGIN)(*ray(angle, 1e-6, 1e-7, 1e-8, 1e-12, 1e-16))
    np.testing.assert_allclose(values, values[0], atol=1e-9)


@pytest.mark.parametrize(
    ("text", "corners"),
    [
        (SQUARE, [ORIGIN]),
        (ELL, [ORIGIN]),
        (SQUARE + "inputs: [r, x/r, y/r]", []),
        (SQUARE + "inputs: [log(r), x/r, y/r]", []),
        (SQUARE + "inputs: [r, 'atan2(-y, -x)']", []),
        (SQUARE + "enrichment: {K: {field: u, basis: y/r}}", []),
        (SQUARE + "ansatz: {u: 'atan2(y, x) + net'}", []),
    ],
    ids=["features", "a notch", "directions", "a logarithm", "an angle", "an enrichment", "an ansatz"],
)
def test_the_value_on_a_corner_is_a_limit_from_the_middle_of_the_domain(text, corners):
    field = field_of(text, *corners)
    around = field(*(point for angle in np.linspace(0.5, 1.1, 50) for point in ray(angle, 1e-9)))
    assert around.min() - 1e-3 < field((0, 0))[0] < around.max() + 1e-3


@pytest.mark.parametrize("more", ["", "inputs: [r, x/r, y/r]", "inputs: [r, 'atan2(y, x)']"])
@pytest.mark.parametrize("point", [(-1e-17, -1e-17), (-1e-9, -3e-9), (-8e-7, -7e-7)])
def test_a_point_just_outside_a_notch_is_evaluated_inside(more, point):
    marching = begun(ELL + more, *[ORIGIN] * (not more))
    singular = marching.engine.singular
    ((x, y),) = singular.for_networks(singular.for_formulas(np.array([point])), marching.trainer.model)
    assert max(x, y) > 0 and math.hypot(x, y) < 1e-5


def test_rounding_does_not_carry_a_point_across_a_branch_cut():
    below, above = field_of(ELL + "inputs: [r, 'atan2(y, x)']")((-0.5, -1e-17), (-0.5, 1e-9))
    assert below == pytest.approx(above, abs=1e-6)


def test_a_round_face_at_its_sudden_start():
    field = field_of(DISK, Corner((0, 1), (0.0, 0.0), 1.0, diffusivity=1.0, radius=1.0))
    outside, inside = field((0.6, 0.8 + 3e-7, 0), (0.6, 0.8 - 3e-7, 0))
    assert outside == pytest.approx(inside, abs=0.02)


def test_a_well_on_a_node_has_a_finite_head():
    trial = started(SQUARE + "ansatz: {u: log((x - 0.5)^2 + (y - 0.5)^2) + net}", SMALL)
    on, beside = tabulate(trial.problem, trial.driver.solution(), np.array([[0.5, 0.5], [0.5, 0.5 + 1e-9]]))["u"]
    assert -100 < on < beside < -30


@pytest.mark.parametrize(("more", "found"), [("", [ORIGIN]), ("constraints: {level: 'u(0, 0) = 0'}", [])])
def test_a_pinned_corner_gets_no_features(more, found):
    marching = begun(SQUARE + more)
    points = np.random.default_rng(0).random((1000, 2))
    squares = np.exp(-40 * np.hypot(*points.T))
    assert singular_corners(marching.problem, marching.trainer.model, marching.span, points, squares) == found


def test_a_point_value_on_a_corner_is_that_of_the_field_beside_it():
    pinned = field_of(SQUARE + "outputs: {level: 'u(0, 0)'}", ORIGIN, output="level")((0.5, 0.5))
    beside = field_of(SQUARE, ORIGIN)(*(point for angle in np.linspace(0.5, 1.1, 50) for point in ray(angle, 1e-6)))
    assert beside.min() <= pinned <= beside.max()
