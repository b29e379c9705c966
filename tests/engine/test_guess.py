"""A field's guess is where training starts."""

import numpy as np
import pytest
from trials import HEAT, SPRING, started

from pinnrun.problem import numeric
from pinnrun.problem.describe import describe
from pinnrun.training.fitting import spread_points

WAVE = """coordinates: {x: [0, 1]}
fields: {h: {complex: true, guess: 300*exp(2*i*x)}}
equations: {wave: h_xx = -4*h}
conditions: {xmin: h = 1, xmax: h = i}
"""
LAYERS = """coordinates: {x: [0, 1]}
fields: {T: {guess: k*x}}
regions: {thin: {where: x < 0.05, parameters: {k: 9}}, thick: {parameters: {k: 1}}}
equations: {heat: k*T_xx = 0}
conditions: {xmin: T = 0, xmax: T = 1, interface: [jump(T) = 0, jump(k*dn(T)) = 0]}
"""


@pytest.mark.parametrize(
    ("source", "line"),
    [
        (SPRING.replace("[u]", "{u: {guess: 1e-3*sin(3*pi*x)}}"), ""),
        (SPRING.replace("[u]", "{u: {guess: x*exp(x)}}") + "ansatz: {u: x*net}", "optimizer=adam dtype=float32"),
        (HEAT.replace("[u]", "{u: {guess: x^2 + t}}"), "schedule=runge_kutta"),
        (WAVE, "representation=plain"),
        (LAYERS, ""),
    ],
    ids=["small", "ansatz", "stages", "complex", "regions"],
)
def test_the_untrained_network_follows_the_guess(source, line):
    trial = started(source, line)
    field, points = trial.problem.fields[0], spread_points(trial.problem, trial.driver.marching.span)
    wanted = numeric.evaluate(trial.problem, field.guess, points)
    found = trial.driver.latest().evaluate(field.expression, points)
    assert np.linalg.norm(found - wanted) < 0.05 * np.linalg.norm(wanted - wanted.mean())


def test_check_shows_the_guess():
    assert "starting from 300*" in describe(started(WAVE).problem)
