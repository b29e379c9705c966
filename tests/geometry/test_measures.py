"""Every shape and set operation against its closed forms, the divergence theorem and a uniform density."""

from functools import cache

import numpy as np
import pytest
from numpy import pi, sqrt
from spaces import ball, block, cylinder, located, polygon, space, x

LINE = [(-1, 1)]
SQUARE, CUBE = LINE * 2, LINE * 3
PAIR = {"a": ball([-0.25, 0], 0.5), "b": ball([0.25, 0], 0.5)}
LENS = pi / 6 - sqrt(3) / 8
ANGLES = 2 * pi * np.arange(40) / 40

# The ranges, the domain and its shapes; its measure, and that of its boundary.
CASES = {
    "interval": ([(2, 5)], "box", {}, 3, 2),
    "rectangle": ([(0, 3), (-1, 1)], "box", {}, 6, 10),
    "disk that touches the box": (SQUARE, "a", {"a": ball([0, 0], 1)}, pi, 2 * pi),
    "annulus": (SQUARE, "a - b", {"a": ball([0, 0], 1), "b": ball([0.2, 0.1], 0.5)}, 0.75 * pi, 3 * pi),
    "quarter hole": ([(0, 1)] * 2, "box - a", {"a": ball([0, 0], 0.2)}, 1 - 0.01 * pi, 3.6 + 0.1 * pi),
    "pinhole": (SQUARE, "box - a", {"a": ball([0.3, 0.4], 1e-3)}, 4 - 1e-6 * pi, 8 + 2e-3 * pi),
    "union": (SQUARE, "a + b", PAIR, pi / 2 - LENS, 4 * pi / 3),
    "intersection": (SQUARE, "a & b", PAIR, LENS, 2 * pi / 3),
    "difference": (SQUARE, "a - b", PAIR, pi / 4 - LENS, pi),
    "left to right": (SQUARE, "box - a + b", PAIR, 4 - pi / 4 + LENS, 8 + pi),
    "brackets": (SQUARE, "box - (a + b)", PAIR, 4 - pi / 2 + LENS, 8 + 4 * pi / 3),
    "notch": (SQUARE, "box - a", {"a": block([0, 0], [1, 1])}, 3, 8),
    "shared edge": (SQUARE, "a + b", {"a": block([-1, -1], [0, 1]), "b": block([0, -1], [1, 0])}, 3, 8),
    "thin slit": (SQUARE, "box - a", {"a": block([0, -1e-6], [1, 1e-6])}, 4 - 2e-6, 10),
    "thin wedge": (
        SQUARE,
        "box - a",
        {"a": polygon((0, 0), (1, 0.5), (1, 0.5001))},
        4 - 5e-5,
        7.9999 + sqrt(1.25) + np.hypot(1, 0.5001),
    ),
    "closed triangle": (SQUARE, "a", {"a": polygon((0, 0), (0.8, 0), (0, 0.6), (0, 0))}, 0.24, 2.4),
    "clockwise dart": (SQUARE, "a", {"a": polygon((-1, -1), (0, 1), (1, -1), (0, 0))}, 1, 2 * sqrt(5) + 2 * sqrt(2)),
    "forty sides": (
        SQUARE,
        "a",
        {"a": polygon(*zip(np.cos(ANGLES), np.sin(ANGLES), strict=True))},
        20 * np.sin(pi / 20),
        80 * np.sin(pi / 40),
    ),
    "cuboid": ([(0, 1), (0, 2), (0, 3)], "box", {}, 6, 22),
    "notched cube": (CUBE, "box - a", {"a": block([0, 0, 0], [1, 1, 1])}, 7, 24),
    "ball on a block": (
        CUBE,
        "a + b",
        {"a": ball([0, 0, 0], 0.5), "b": block([-1, -1, -1], [1, 1, 0])},
        4 + pi / 12,
        16 + pi / 4,
    ),
    "lens": (CUBE, "a & b", {"a": ball([-0.25, 0, 0], 0.5), "b": ball([0.25, 0, 0], 0.5)}, 5 * pi / 96, pi / 2),
    "slanted cylinder": (CUBE, "a", {"a": cylinder([0, -0.3, -0.3], [0.3, 0.3, 0.3], 0.4)}, 0.144 * pi, 1.04 * pi),
    "four dimensions": ([(0, 1), (0, 1), (0, 1), (0, 2)], "box", {}, 2, 14),
}


@pytest.fixture(scope="module", params=CASES)
def case(request):
    ranges, domain, shapes, measure, outline = CASES[request.param]
    return space(ranges, domain, **shapes), measure, outline


def tolerance(space):
    return 1e-9 if space.dimension < 3 else 1e-5


def test_measures(case):
    space, measure, outline = case
    assert space.place("domain").measure == pytest.approx(measure, rel=tolerance(space))
    assert space.place("boundary").measure == pytest.approx(outline, rel=tolerance(space))


def test_divergence_theorem(case):
    """The integral of grad(f) over the domain is that of f n over its boundary, for f = exp(k . x)."""
    space, *_ = case
    k = np.array([0.7, -0.4, 0.3, 0.2])[: space.dimension]
    inner, volumes, _ = space.place("domain").quadrature(20000)
    outer, areas, normals = space.place("boundary").quadrature(2000)
    np.testing.assert_allclose(np.linalg.norm(normals, axis=1), 1)
    flux = (areas * np.exp(outer @ k)) @ normals
    np.testing.assert_allclose(flux, k * (volumes @ np.exp(inner @ k)), rtol=tolerance(space))


@pytest.mark.parametrize("name", ["domain", "boundary"])
def test_located_points_are_uniform(case, name):
    place = case[0].place(name)
    positions, _, kept = located(place, 14)
    nodes, weights, _ = place.quadrature(20000 if name == "domain" else 2000)
    assert kept.mean() == pytest.approx(place.acceptance, abs=0.01)
    for power in (1, 2):
        expected = np.average(nodes**power, axis=0, weights=weights)
        np.testing.assert_allclose((positions**power).mean(axis=0), expected, atol=0.01, rtol=0.002)


def test_located_normals_point_out(case):
    space, *_ = case
    positions, normals, _ = located(space.place("boundary"), 9)
    assert space.contains(positions).all()
    assert space.contains(positions - 1e-7 * normals, slack=0).all()
    assert not space.contains(positions + 1e-7 * normals, slack=0).any()


def test_an_outline_that_cancels_is_not_in_the_domain():
    notched = space(SQUARE, "box - a", a=block([0, 0], [1, 1]))
    assert notched.contains(np.array([[1, 1], [1, 0.5], [1, 0], [0, 0]])).tolist() == [False, False, True, True]


def test_slack_is_a_share_of_each_range():
    near = np.array([[1000.0005, 0.5], [1000.002, 0.5], [500, 1.0005]])
    assert space([(0, 1000), (0, 1)]).contains(near, slack=1e-6).tolist() == [True, False, False]


def test_time_alone_has_one_point():
    domain = space([]).place("domain")
    assert domain.measure == domain.quadrature(10)[1].sum() == 1


@cache
def plate(scale, origin):
    def at(*values):
        return [origin + scale * value for value in values]

    return space(
        [at(0, 2), at(0, 1)],
        "box - hole - notch",
        hole=ball(at(0, 0), 0.3 * scale),
        notch=polygon(at(1, 1), at(1.5, 0.6), at(2, 1)),
        places={"pad": ("ymin", x > at(1.7)[0])},
        regions={"left": x < at(0.2)[0], "right": None},
    )


@pytest.mark.parametrize(("scale", "origin"), [(1e-9, 0), (1e6, 0), (1e-3, 293.15)])
def test_units_and_origin_change_nothing(scale, origin):
    plain, moved = plate(1, 0), plate(scale, origin)
    assert len(moved.corners()) == len(plain.corners())
    for name in ("domain", "boundary", "hole", "pad", "interface"):
        before, after = plain.place(name), moved.place(name)
        assert after.measure / scale**after.dimension == pytest.approx(before.measure, rel=1e-8)
        (expected, normals, _), (positions, moved_normals, _) = located(before, 8), located(after, 8)
        np.testing.assert_allclose((positions - origin) / scale, expected, atol=1e-8)
        np.testing.assert_allclose(moved_normals, normals, atol=1e-8)
    positions = located(plain.place("boundary"), 8)[0]
    np.testing.assert_array_equal(moved.region_of(origin + scale * positions), plain.region_of(positions))


def test_a_film_a_million_times_wider_than_thick():
    film = space([(0, 1), (0, 1e-6)], "box - a", a=block([0.5, 0.5e-6], [1, 1e-6]))
    assert film.place("domain").measure == pytest.approx(0.75e-6, rel=1e-9)
    assert film.place("a").measure == pytest.approx(0.5 + 0.5e-6, rel=1e-12)


def test_a_thin_slanted_rod_that_passes_between_the_samples_of_its_sections():
    rod = space([(0, 1)] * 3, "a", a=cylinder([0.1, 0.1, 0.1], [0.9, 0.8, 0.7], 0.01))
    assert rod.place("domain").measure == pytest.approx(pi * 1e-4 * sqrt(1.49), rel=1e-4)
