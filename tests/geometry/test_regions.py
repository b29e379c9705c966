import numpy as np
import pytest
import sympy as sp
from numpy import pi
from scipy.special import ellipe
from spaces import ball, block, located, region_measures, space, x, y, z

LINE = [(-1, 1)]
SQUARE, CUBE = LINE * 2, LINE * 3

# The ranges, each region but the last, and shapes; the measures of those regions and of the interface; a tolerance.
CASES = {
    "twelve layers": (LINE, [x < k / 6 for k in range(-5, 6)], {}, [1 / 6] * 11, 11, 1e-12),
    "two pieces": (LINE, [x**2 > 0.25], {}, [1], 2, 1e-12),
    "thin layer": (SQUARE, [abs(y - 0.3) < 1e-6], {}, [4e-6], 4, 1e-9),
    "slanted": (SQUARE, [x + y > 1], {}, [0.5], 2**0.5, 1e-12),
    "three meet": (SQUARE, [y < 0, x < 0.5], {}, [2, 1.5], 3, 1e-12),
    "chequers": (SQUARE, [x * y > 0], {}, [2], 4, 1e-12),
    "coated fibre": (
        SQUARE,
        ["a", "b"],
        {"a": ball([0, 0], 0.3), "b": ball([0, 0], 0.5)},
        [0.09 * pi, 0.16 * pi],
        1.6 * pi,
        1e-9,
    ),
    "block in a corner": (SQUARE, ["a"], {"a": block([0, 0], [1, 1])}, [1], 2, 1e-12),
    "ellipse": (SQUARE, [x**2 + 4 * y**2 < 0.64], {}, [0.32 * pi], 3.2 * ellipe(0.75), 1e-8),
    "speck": (SQUARE, [(x - 0.3) ** 2 + (y - 0.2) ** 2 < 1e-6], {}, [1e-6 * pi], 2e-3 * pi, 1e-8),
    "wave": (SQUARE, [y < sp.sin(sp.pi * x) / sp.pi], {}, [2], 4 * 2**0.5 * ellipe(0.5) / pi, 1e-8),
    "slabs": (CUBE, [z < 0, z < 0.5], {}, [4, 2], 8, 1e-12),
    "ball as a shape": (CUBE, ["a"], {"a": ball([0, 0, 0], 0.5)}, [pi / 6], pi, 1e-4),
    "ball as an inequality": (CUBE, [x**2 + y**2 + z**2 < 0.25], {}, [pi / 6], pi, 2e-3),
}


def regions_beside(space, positions, normals):
    return space.region_of(positions - 1e-8 * normals), space.region_of(positions + 1e-8 * normals)


@pytest.fixture(scope="module", params=CASES)
def case(request):
    ranges, parts, shapes, *expected = CASES[request.param]
    return space(ranges, regions={f"r{index}": part for index, part in enumerate([*parts, None])}, **shapes), *expected


def test_measures_of_regions_and_interfaces(case):
    space, measures, interface, tolerance = case
    np.testing.assert_allclose(region_measures(space, 8000), [*measures, 2**space.dimension - sum(measures)], tolerance)
    assert space.place("interface").measure == pytest.approx(interface, rel=tolerance)


def test_divergence_theorem_in_each_region(case):
    """The flux of x/d out of a region, through the boundary and the interface, is its measure."""
    space, measures, _, tolerance = case
    outer, areas, outward = space.place("boundary").quadrature(2000)
    inner, weights, normals = space.place("interface").quadrature(2000)
    left, entered = regions_beside(space, inner, normals)
    flux = np.zeros(len(space.regions))
    np.add.at(flux, space.region_of(outer), areas * (outer * outward).sum(axis=1))
    np.add.at(flux, left, weights * (inner * normals).sum(axis=1))
    np.add.at(flux, entered, -weights * (inner * normals).sum(axis=1))
    np.testing.assert_allclose(flux[:-1] / space.dimension, measures, max(tolerance, 1e-9))


def test_the_normal_leaves_the_earlier_region(case):
    space, *_ = case
    positions, normals, _ = located(space.place("interface"), 9)
    assert np.less(*regions_beside(space, positions, normals)).all()


def test_the_boundary_belongs_to_the_region_beside_it():
    layers = space(SQUARE, regions={"top": (y > 0) & (y < 1), "bottom": None})
    assert layers.region_of(np.array([[0, 1], [1, 1], [0, 1 + 1e-7], [0, -1]])).tolist() == [0, 0, 0, 1]
    ring = (x**2 + y**2 > 0.25) & (x**2 + y**2 < 0.5)
    plate = space(SQUARE, "box - a", a=ball([0, 0], 0.5), regions={"ring": ring, "outer": None})
    assert not plate.region_of(located(plate.place("a"))[0]).any()


def test_regions_meet_across_a_periodic_face():
    ring = space(LINE, periodic=["x"], regions={"left": x < 0, "right": None})
    positions, _, normals = ring.place("interface").quadrature(1)
    assert sorted(np.hstack([positions, normals]).tolist()) == [[-1, -1], [0, 1]]
    assert np.less(*regions_beside(ring, positions, normals)).all()


def test_a_hole_and_a_named_place_divide_an_interface():
    regions, places = {"low": y < 0, "high": None}, {"glued": ("interface", x > 0.8)}
    plate = space(SQUARE, "box - a", a=ball([0, 0], 0.5), regions=regions, places=places)
    plate = plate.with_conditions(["interface", "glued", "boundary"])
    assert [plate.condition_place(key).measure for key in ("interface", "glued")] == pytest.approx([0.8, 0.2])
    assert (located(plate.place("glued"))[1] == [0, 1]).all()
