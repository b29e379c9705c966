"""Adaptive cubature against closed forms: it is accurate where it can be, and its error covers what is left."""

import numpy as np
import pytest
from numpy import abs, exp, hypot, log, pi, sin, sqrt
from spaces import ball, block, cylinder, polygon, space, x

from pinnrun.geometry.charts import Seeds
from pinnrun.geometry.cubature import Effort, integrate

LINE, SQUARE, CUBE = (space([(0, 1)] * dimension) for dimension in (1, 2, 3))
SHIFTED = space([(-1, 1)])
HOLED = space([(-1, 1)] * 2, "box - hole", hole=ball([0, 0], 0.5))
DISK = space([(-1, 1)] * 2, "round", round=ball([0, 0], 1))
ELL = space([(-1, 1)] * 2, "box - notch", notch=block([0, 0], [1, 1]))
WEDGE = space([(0, 1)] * 2, "wedge", wedge=polygon([0, 0], [1, 0], [1, 1]))
LAYERED = space([(0, 1)] * 2, regions={"film": x < 0.3, "rest": None})
HOLLOW = space([(-1, 1)] * 3, "box - hole", hole=ball([0, 0, 0], 0.5))
BORED = space([(-1, 1)] * 3, "box - bore", bore=cylinder([0, 0, -2], [0, 0, 2], 0.5))


def peak(centre, width):
    """A Gaussian whose integral over all of space is 1, and a box round it."""
    centre = np.array(centre)

    def weight(*at):
        return exp(-((np.column_stack(at) - centre) ** 2).sum(axis=1) / width**2) / (width * sqrt(pi)) ** len(centre)

    return weight, [centre - 3 * width, centre + 3 * width]


def integrated(where, place, function, box=None):
    atlas = where.atlas(place)
    low, high = np.empty((2, 0, where.dimension)) if box is None else np.array(box)[:, None]
    seeds = Seeds(low, high, np.ones((1, len(low)), bool), np.ones(len(low), bool))
    effort = Effort({1: 16, 2: 12, 3: 8}[atlas.dimension], (10.0 ** (2 * where.dimension - 12),), 200_000)
    found = integrate(atlas, lambda at, *_: function(*at.T)[None], effort, seeds)
    return found.values.item(), np.inf if found.divergent.item() else found.errors.item()


CASES = {
    "smooth": (LINE, "domain", exp, None, np.e - 1, 1e-9),
    "inverse root": (LINE, "domain", lambda x: x**-0.5, None, 2, 1e-9),
    "inverse root at the far end": (LINE, "domain", lambda x: (1 - x) ** -0.5, None, 2, 1e-5),
    "inverse root inside": (
        SHIFTED,
        "domain",
        lambda x: abs(x - 0.3) ** -0.5,
        None,
        2 * sqrt(1.3) + 2 * sqrt(0.7),
        1e-5,
    ),
    "nearly divergent": (LINE, "domain", lambda x: x**-0.9, None, 10, 1e-4),
    "nearly divergent at the far end": (LINE, "domain", lambda x: (1 - x) ** -0.9, None, 10, 0.2),
    "logarithm": (LINE, "domain", log, None, -1, 1e-9),
    "waves": (LINE, "domain", lambda x: sin(1001 * pi * x), None, 2 / (1001 * pi), 1e-6),
    "jump": (LINE, "domain", lambda x: 1.0 * (x > 0.2501), None, 0.7499, 1e-9),
    "layer": (LINE, "domain", lambda x: 1 + 1e6 * exp((x - 1) * 1e6), None, 2, 1e-9),
    "peak": (LINE, "domain", *peak([0.37], 1e-6), 1, 1e-9),
    "layer in a plane": (SQUARE, "domain", lambda x, y: 1e5 * exp(-1e5 * y) * x, None, 0.5, 1e-7),
    "singular corner": (SQUARE, "domain", lambda x, y: 1 / hypot(x, y), None, 2 * np.arcsinh(1), 1e-7),
    "singular edge": (SQUARE, "domain", lambda x, y: y / sqrt(x), None, 1, 1e-7),
    "waves in a plane": (
        SQUARE,
        "domain",
        lambda x, y: sin(41 * pi * x) * sin(21 * pi * y),
        None,
        4 / 861 / pi**2,
        1e-4,
    ),
    "round jump": (SQUARE, "domain", lambda x, y: 1.0 * (hypot(x, y) < 0.7), None, 0.49 * pi / 4, 1e-2),
    "hole": (HOLED, "domain", lambda x, y: x**2, None, 4 / 3 - pi / 64, 1e-7),
    "peak beside a hole": (HOLED, "domain", *peak([0.1, 0.7], 1e-4), 1, 1e-7),
    "layer on a disk": (DISK, "domain", lambda x, y: 1e5 * exp(1e5 * (x**2 + y**2 - 1)), None, pi, 1e-4),
    "peak on a rim": (HOLED, "hole", *peak([0.3, 0.4], 1e-5), 1e5 / sqrt(pi), 1e-7),
    "flux at a notch": (ELL, "notch", lambda x, y: hypot(x, y) ** (-1 / 3), None, 3, 1e-7),
    "tip of a wedge": (WEDGE, "domain", lambda x, y: x**-1.5, None, 2, 1e-5),
    "interface": (LAYERED, "interface", lambda x, y: x * log(y), None, -0.3, 1e-7),
    "solid": (CUBE, "domain", lambda x, y, z: sin(pi * x) * exp(y) * z, None, (np.e - 1) / pi, 1e-5),
    "peak in a solid": (CUBE, "domain", *peak([0.3, 0.6, 0.2], 1e-3), 1, 1e-2),
    "layer in a solid": (CUBE, "domain", lambda x, y, z: 1e5 * exp(-1e5 * z), None, 1, 1e-5),
    "hollow": (HOLLOW, "domain", lambda x, y, z: z**2, None, 8 / 3 - pi / 120, 1e-5),
    "bored": (BORED, "domain", lambda x, y, z: x**2, None, 8 / 3 - pi / 32, 1e-5),
    "sphere": (HOLLOW, "hole", lambda x, y, z: exp(2 * x), None, pi * np.sinh(1), 1e-5),
    "faces of a bored block": (BORED, "boundary", lambda x, y, z: z**2, None, 40 / 3 + pi / 6, 1e-5),
}


@pytest.mark.parametrize("name", CASES)
def test_the_error_is_small_and_covers_the_truth(name):
    *case, true, most = CASES[name]
    value, error = integrated(*case)
    assert abs(value - true) <= error + 1e-11 * abs(true)
    assert error <= most * abs(true)


@pytest.mark.parametrize(
    ("where", "function"),
    [
        (LINE, lambda x: 1 / x),
        (LINE, lambda x: 1e3 + 1 / (1 - x)),
        (LINE, lambda x: (x - 0.3) ** -2.0),
        (SHIFTED, lambda x: 1 / abs(x)),
        (SQUARE, lambda x, y: 1 / (x**2 + y**2)),
        (HOLED, lambda x, y: 1 / (1 - y)),
        (CUBE, lambda x, y, z: 1 / z),
    ],
)
def test_a_divergent_integral_has_no_finite_error(where, function):
    assert integrated(where, "domain", function)[1] == np.inf


def test_integrals_side_by_side_are_each_refined_for_themselves():
    centres = np.linspace(0.1, 0.9, 30)

    def moving(at, _, owners):
        return exp(-(((at[:, 0] - centres[owners]) / 1e-5) ** 2))[None] * (1 + owners)

    seeds = Seeds(centres[:, None] - 3e-5, centres[:, None] + 3e-5, np.eye(30, dtype=bool), np.ones(30, bool))
    found = integrate(LINE.atlas("domain"), moving, Effort(16, (1e-9,), 100_000), seeds)
    assert found.values[0] == pytest.approx(1e-5 * sqrt(pi) * np.arange(1, 31), rel=1e-9)


def test_a_vital_seed_is_reached_on_a_small_budget_and_among_many_others():
    weight, (low, high) = peak([0.3, 0.6, 0.2], 1e-5)
    others = np.random.default_rng(0).random((200, 3))
    seeds = Seeds(
        np.vstack([low, others]), np.vstack([high, others + 1e-3]), np.ones((1, 201), bool), np.arange(201) < 1
    )
    found = integrate(CUBE.atlas("domain"), lambda at, *_: weight(*at.T)[None], Effort(6, (1e-3,), 8000), seeds)
    assert found.values.item() == pytest.approx(1, abs=0.3)
