"""A constraint that pins a field's level gives its offset, and leaves its scale to the equations."""

import pytest
from trials import prepared

from pinnrun.loss.scales import find_scales
from pinnrun.residuals.engine import Engine

PIPE = """coordinates: {x: [0, 2]}
fields: [u, p]
equations: {friction: p_x = -3*u, mass: u_x = 0}
conditions: {xmin: u = 1}
constraints: {level: "%s"}
"""
MODE = """coordinates: {x: [0, 1]}
fields: [u]
unknowns: {k: {guess: 9}}
equations: {string: u_xx = -k*u}
conditions: {boundary: u_x = 0}
constraints: {size: u(0) = 2}
"""


def scales_of(text):
    return find_scales(Engine(prepared(text)[0]), enriched=False)


@pytest.mark.parametrize("pin", ["p(1) = 101325", "integral(p) = 202650", "0.3*(p(0) + p(2)) = 60795"])
def test_a_pin_or_a_mean_moves_the_offset_and_not_the_scale(pin):
    gauge, absolute = scales_of(PIPE % "p(1) = 0"), scales_of(PIPE % pin)
    assert absolute.offsets["p"] == pytest.approx(101325)
    assert absolute.scales == pytest.approx(gauge.scales)


def test_the_amplitude_of_a_mode_is_no_offset():
    assert scales_of(MODE).offsets["u"] == 0
