import numpy as np
import pytest
import sympy as sp
from numpy import pi
from spaces import ball, block, cylinder, located, space, x, y, z

SQUARE, CUBE = [(-1, 1)] * 2, [(-1, 1)] * 3


def test_the_ends_of_an_interval():
    rod = space([(2, 5)])
    for name, position, normal in ("xmin", 2, -1), ("xmax", 5, 1):
        assert [each.item() for each in rod.place(name).quadrature(9)] == [position, 1, normal]


def test_faces_and_shapes_are_the_parts_that_bound_the_domain():
    plate = space([(0, 1)] * 2, "box - hole", hole=ball([0, 0], 0.2))
    measures = [plate.place(name).measure for name in ("xmin", "xmax", "hole")]
    assert measures == pytest.approx([0.8, 1, 0.1 * pi])
    positions, normals, kept = located(plate.place("hole"))
    assert kept.all()
    np.testing.assert_allclose(normals, -positions / 0.2, atol=1e-14)
    assert (located(plate.place("xmin"))[0][:, 0] == 0).all()


@pytest.mark.parametrize(
    ("ranges", "wider", "condition", "measure"),
    [
        (SQUARE, "ymax", abs(x) < 0.1, 0.2),
        (SQUARE, "ymax", abs(x - 0.3) < 1e-5, 2e-5),
        (SQUARE, "ymax", (x - 0.3) ** 2 < 1e-8, 2e-4),
        (SQUARE, "ymax", sp.sin(5 * sp.pi * x) > 0.5, 2 / 3),
        (SQUARE, "boundary", (x > 0.5) & ~(y > 0), 1.5),
        (SQUARE, "boundary", (x >= 1) | (y <= -1), 4),
        (SQUARE, "boundary", x < 1, 6),
        (CUBE, "zmax", (x - 0.3) ** 2 + y**2 < 1e-4, pi * 1e-4),
        (CUBE, "zmax", abs(x) + abs(y) < 0.5, 0.5),
        (CUBE, "boundary", z > 0.5, 8),
    ],
    ids=str,
)
def test_a_named_place_is_measured_and_seldom_missed(ranges, wider, condition, measure):
    pad = space(ranges, places={"pad": (wider, condition)}).place("pad")
    assert pad.measure == pytest.approx(measure, rel=1e-6)
    positions, _, kept = located(pad)
    assert kept.mean() > 0.3
    assert sp.lambdify([x, y, z][: len(ranges)], condition)(*positions.T).all()
    nodes, weights, _ = pad.quadrature(400)
    assert weights.sum() == pytest.approx(measure, rel=1e-6)
    np.testing.assert_allclose(
        positions.std(axis=0), np.sqrt(np.diag(np.cov(nodes.T, aweights=weights, ddof=0))), rtol=0.02, atol=1e-9
    )


def test_parts_of_curved_outlines():
    arc = space(SQUARE, "a", a=ball([0, 0], 1), places={"arc": ("a", abs(sp.atan2(y, x)) < 0.5)})
    assert arc.place("arc").measure == pytest.approx(1)
    side = space(CUBE, "a", a=cylinder([0, 0, -1], [0, 0, 1], 1), places={"side": ("a", abs(z) < 1)})
    assert side.place("side").measure == pytest.approx(4 * pi)
    assert side.place("zmax").measure == pytest.approx(pi, rel=1e-6)


def test_conditions_share_out_the_boundary():
    places = {"pad": ("ymax", abs(x) < 0.5), "tip": ("pad", x > 0.4), "door": ("boundary", (x > 0.9) & (abs(y) < 0.1))}
    keys = {"ymax": 1, "pad": 0.9, "tip": 0.1, "xmax": 1.8, "door": 0.2, "rest": 4}
    room = space(SQUARE, places=places).with_conditions([*keys, "initial"])
    assert {key: room.condition_place(key).measure for key in keys} == pytest.approx(keys)
    assert room.place("ymax").measure == pytest.approx(2)
    assert room.bare() == []


def test_bare_names_what_has_no_condition():
    plate = space(SQUARE, "box - hole", hole=ball([0, 0], 0.5), places={"pad": ("ymax", x > 0)})
    assert plate.with_conditions(["xmin", "xmax", "ymin", "pad"]).bare() == ["ymax", "hole"]
    assert plate.with_conditions(["boundary"]).bare() == []


def test_periodic_faces_are_not_boundary():
    channel = space([(0, 3), (0, 1)], periodic=["x"]).with_conditions(["ymin", "rest"])
    assert [channel.place(name).measure for name in ("boundary", "rest")] == pytest.approx([6, 3])


def test_a_sliver_beside_a_tangent_keeps_its_accuracy():
    """The disks cross within 0.0005 of where one of them touches the box."""
    pair = space(SQUARE, "box & (a + b)", a=ball([0, -0.75], 1), b=ball([-0.75, 0.25], 1))
    positions, weights, normals = pair.place("boundary").quadrature(2000)
    assert pair.place("domain").measure == pytest.approx(weights @ (positions * normals).sum(axis=1) / 2, rel=1e-8)


def test_round_faces_and_holes():
    shapes = {"pipe": ball([0, 0], 1), "bore": ball([0.5, 0], 0.1), "lining": ball([0.5, 0], 0.2)}
    shapes |= {"fibre": ball([-0.5, 0], 0.3), "far": ball([5, 5], 2)}
    pipe = space(SQUARE, "pipe - bore - far", regions={"a": "lining", "b": "fibre", "c": None}, **shapes)
    assert [(*center, radius) for center, radius in pipe.round_faces()] == [(0, 0, 1), (0.5, 0, 0.1)]
    assert [(*center, radius) for center, radius in pipe.holes()] == [(0.5, 0, 0.1), (0.5, 0, 0.2)]
    assert space([]).holes() == []


def test_corners_and_outlines():
    notched = space(SQUARE, "box - a - b", a=block([0, 0], [1, 1]), b=ball([-0.5, -0.5], 0.2))
    assert sorted(notched.corners().round(9).tolist()) == [[-1, -1], [-1, 1], [0, 0], [0, 1], [1, -1], [1, 0]]
    length = sum(np.linalg.norm(np.diff(line, axis=0), axis=1).sum() for line in notched.outline())
    assert length == pytest.approx(8 + 0.4 * pi, rel=1e-4)


@pytest.mark.parametrize(
    ("ranges", "name", "level", "measure"),
    [
        ([(-1, 1)], "domain", lambda at: 0.3 - at[:, 0], 1.3),
        (SQUARE, "domain", lambda at: at.sum(axis=1) - 1, 0.5),
        (SQUARE, "domain", lambda at: 0.25 - (at**2).sum(axis=1), pi / 4),
        (SQUARE, "boundary", lambda at: at[:, 0] - 0.3, 3.4),
        (CUBE, "domain", lambda at: at.sum(axis=1) - 2, 1 / 6),
    ],
)
def test_quadrature_respects_a_jump(ranges, name, level, measure):
    positions, weights, _ = space(ranges).place(name).quadrature(1000, [level])
    assert weights @ (level(positions) > 0) == pytest.approx(measure, rel=1e-10)
    assert 500 < len(weights) < 4000
