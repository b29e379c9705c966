"""Integrals as a solution reports them. An ansatz whose network is scaled by zero makes each field a closed form."""

from dataclasses import replace

import numpy as np
import pytest
import yaml
from numpy import exp, pi, sqrt
from trials import SMALL, started, trained

from pinnrun.problem.build import parse_expression
from pinnrun.residuals.reading import Reader

SQUARE = {"x": [0, 1], "y": [0, 1]}


def reader_of(form, coordinates, **keys):
    conditions = {"boundary": "u = 0"} | ({"initial": "u = 0"} if "t" in coordinates else {})
    space = " + ".join(f"u_{name}{name}" for name in coordinates if name != "t")
    spec = {
        "coordinates": coordinates,
        "fields": ["u"],
        "equations": {"e": f"{'u_t' if 't' in coordinates else 0} = {space}"},
    }
    spec |= {"conditions": conditions, "ansatz": {"u": f"{form} + net"}} | keys
    trial = started(yaml.safe_dump(spec, sort_keys=False), SMALL)
    problem, network = trial.problem, trial.driver.trainer.best
    zeros = dict.fromkeys(network.model.scales, 0.0)
    silent = replace(network, model=replace(network.model, offsets=zeros, scales=zeros))

    def read(text, times=(0.0,)):
        points = problem.join(np.tile(problem.space.low, (len(times), 1)), np.array(times))
        return Reader(trial.driver.precise, [silent]).read(parse_expression(problem, text, "test"), points)

    return read


def assert_covers(reading, true, most):
    assert not reading.divergent.any()
    assert np.all(np.abs(reading.values[0] - true) <= reading.error + 1e-10 * np.abs(true))
    assert np.all(reading.error <= most * np.abs(true))


@pytest.fixture(scope="module")
def line():
    return reader_of("x + exp(-1e5*x)", {"x": [0, 1]})


@pytest.mark.parametrize(
    ("text", "true"),
    [
        ("integral(u - x)", 1e-5),
        ("integral(u*exp(-((x - 0.61)/1e-6)^2))", 0.61e-6 * sqrt(pi)),
        ("integral(u/sqrt(x))", 2 / 3 + sqrt(pi / 1e5)),
        ("integral(where(u_x > 0, 1, 0))", 1 - np.log(1e5) / 1e5),
        ("integral(u_x, boundary)", 2 - 1e5),
        ("integral((x - integral(x))^2)/integral(u) + u(1)", 1 / 12 / (0.5 + 1e-5) + 1),
    ],
)
def test_on_a_line(line, text, true):
    assert_covers(line(text), true, 1e-6)


def test_the_errors_of_parts_are_carried_through_an_expression(line):
    part, whole = line("integral(u/sqrt(1 - x))"), line("5 - 1000*integral(u/sqrt(1 - x))")
    assert part.error > 1e-9 and whole.error == pytest.approx(1000 * part.error, rel=1e-3)


def test_a_divergent_integral_has_no_value(line):
    found = line("1 + integral(u/(1 - x))")
    assert found.divergent.all() and np.isnan(found.values).all()


def test_a_narrow_weight_is_followed_through_time():
    times = np.linspace(0, 1, 60)
    read = reader_of("x*exp(-t)", {"x": [0, 1], "t": [0, 1]})
    found = read("integral(u*exp(-((x - 0.2 - t/2)/1e-3)^2))", times)
    assert_covers(found, (0.2 + times / 2) * exp(-times) * 1e-3 * sqrt(pi), 1e-6)
    assert_covers(
        read("integral(u)/integral(u(x, 0)) + integral(u*step(x - t/2))", times),
        exp(-times) * (1.5 - times**2 / 8),
        1e-6,
    )


def test_regions_and_their_interface():
    regions = {"core": {"where": "x^2 + y^2 < 0.25", "parameters": {"k": 3}}, "shell": {"parameters": {"k": 1}}}
    read = reader_of(
        "x^2 + y^2",
        SQUARE,
        regions=regions,
        conditions={"boundary": "u = 0", "interface": ["jump(u) = 0", "jump(dn(u)) = 0"]},
    )
    assert_covers(read("integral(k*u)"), 2 / 3 + 2 * pi / 128, 1e-6)
    assert_covers(read("integral(jump(k*dn(u)), interface)"), -2 * pi / 4, 1e-6)
    assert_covers(read("integral(k*dn(u), interface)"), 3 * pi / 4, 1e-6)


def test_among_many_holes_a_smooth_integrand_is_accurate_and_a_narrow_one_is_found():
    centres = [[(i + 0.5) / 6, (j + 0.5) / 5] for i in range(6) for j in range(5)]
    shapes = {f"h{index}": {"disk": {"center": each, "radius": 0.04}} for index, each in enumerate(centres)}
    read = reader_of("x", SQUARE, shapes=shapes, domain=" - ".join(["box", *shapes]))
    assert_covers(read("integral(u)"), (1 - 30 * pi * 0.04**2) / 2, 1e-6)
    assert_covers(read("integral(u*exp(-((x - 0.5)^2 + (y - 0.4)^2)/1e-8))"), 0.5e-8 * pi, 1e-5)


def test_four_dimensions():
    read = reader_of("exp(x + y + z + w)", {name: [0, 1] for name in "xyzw"})
    assert_covers(read("integral(u)"), (np.e - 1) ** 4, 1e-6)


@pytest.mark.parametrize(
    ("weight", "moment"),
    [("exp(-((x - 0.3)/5e-4)^2)/(5e-4*sqrt(pi))", 0.3), ("1/sqrt(1 - x)", 4 / 3), ("-200*pi*sin(200*pi*x)", 1)],
)
def test_a_constraint_is_trained_and_estimated_with_a_rule_that_follows_its_weight(weight, moment):
    text = f"""coordinates: {{x: [0, 1]}}
fields: [u]
unknowns: {{slope: {{guess: 0.5}}}}
equations: {{line: u_x = slope}}
conditions: {{xmin: u = 0}}
constraints: {{sensor: integral(u*({weight})) = {moment!r}}}
exact: {{u: x}}
"""
    trial = trained(text.replace("guess: 0.5", "guess: 0.5, truth: 1"), f"{SMALL} tolerance=null optimizer.steps=20")
    assert trial.error() < 1e-3
    assert trial.error() / 3 < trial.driver.verdict().errors["u"] < 1e-3
