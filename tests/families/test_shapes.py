"""How the points of members are matched, and which families are refused. Nothing is solved."""

import numpy as np
import pytest
import torch
import yaml

from pinnrun.errors import BadInput
from pinnrun.families.loads import loads_of
from pinnrun.families.morph import Morph
from pinnrun.portable.morphs import Morphing
from pinnrun.problem.build import build_problem
from pinnrun.problem.family import Family

PLANE = """
coordinates: {x: [0, 2], y: [0, 1]}
fields: [u]
equations: {laplace: lap(u) = 0}
conditions: {boundary: u = x}
"""
ROD = """
coordinates: {x: [0, L]}
fields: [u]
parameters: {L: 1, k: 2, q: 3, air: 4}
vary: {L: [0.5, 2]}
equations: {heat: k*u_xx + q = 0}
conditions: {boundary: u = air}
"""
HOLE = "shapes: {cut: {disk: {center: [c, 0.5], radius: r}}}\ndomain: box - cut\n"
# The rest of each statement, and whether it takes a mesh.
SHAPES = {
    "hole": (HOLE + "vary: {c: [0.6, 1.4], r: [0.1, 0.3]}", False),
    "notch": (
        "shapes: {cut: {disk: {center: [c, -0.1], radius: r}}}\ndomain: box - cut\n"
        "vary: {c: [0.7, 1.3], r: [0.2, 0.5]}",
        True,
    ),
    "ring": (
        "shapes: {a: {disk: {center: [1, 0.5], radius: 0.5}}, b: {disk: {center: [c, 0.5], radius: r}}}\n"
        "domain: a - b\nvary: {c: [1, 1.2], r: [0.05, 0.2]}",
        True,
    ),
    "blocks that pass": (
        "shapes: {a: {rectangle: {low: [c, 0.1], high: [c + 0.3, 0.3]}},"
        " b: {rectangle: {low: [0.8, 0.7], high: [1.1, 0.9]}}}\n"
        "domain: box - a - b\nvary: {c: [0.6, 1.1]}",
        True,
    ),
    "turning polygon": (
        "shapes: {a: {polygon: {vertices: [[0.7, 0.3], [1.3, 0.3], [1 + 0.4*sin(s), 0.3 + 0.4*cos(s)]]}}}\n"
        "domain: box - a\nvary: {s: [-1, 1]}",
        True,
    ),
}


def family_of(text, **sections):
    return Family(build_problem(yaml.safe_load(text) | sections, "sample"))


@pytest.mark.parametrize("name", SHAPES)
def test_the_morph_keeps_the_inside_inside_and_the_outline_on_itself(name):
    rest, meshed = SHAPES[name]
    family = family_of(PLANE + rest)
    morph, space = Morph.of(family), family.reference.space
    assert (morph.mesh is not None) == meshed
    points = np.random.default_rng(0).random((600, 2)) * [2, 1]
    points, outline = points[space.holds(points)], space.place("boundary").quadrature(200)[0]
    designs = np.vstack([family.ranges.corners(), family.ranges.spread(2, 9)])
    for design in designs:
        own, images = family.member(design).space, morph.carrier(points)(design[None])
        assert own.contains(images, 1e-3).all()
        assert morph.origin(images, design[None]) == pytest.approx(points, abs=1e-8)
        edge = morph.carrier(outline)(design[None])
        beside = [own.holds(edge + shift) for shift in 3e-3 * np.array([[1, 1], [1, -1], [-1, 1], [-1, -1]])]
        assert own.contains(edge, 1e-3).all() and np.mean(np.all(beside, axis=0)) < 0.02
    mixed = designs[np.arange(len(points)) % len(designs)]
    assert morph.origin(morph.carrier(points)(mixed), mixed) == pytest.approx(points, abs=1e-6)
    assert_the_same_on_tensors(family, morph, np.vstack([points, outline]), designs)


def assert_the_same_on_tensors(family, morph, points, designs):
    mixed, morphing = designs[np.arange(len(points)) % len(designs)], Morphing(family, morph)
    images = morph.carrier(points)(mixed)
    given, origin = [torch.from_numpy(each) for each in (images, mixed)], morph.origin(images, mixed)
    found = morphing.origin(morphing.boxed(*given), given[1])
    assert found.numpy() == pytest.approx(origin, abs=1e-9)
    carried = morphing.image(found, morphing.spots(found), designs[0])
    assert carried.numpy() == pytest.approx(morph.carrier(origin)(designs[:1]), abs=1e-9)


def test_a_mesh_follows_a_slanted_bore_through_a_solid():
    family = family_of(
        PLANE,
        coordinates={"x": [0, 2], "y": [0, 1], "z": [0, 1]},
        shapes={"bore": {"cylinder": {"start": [1, 0.5, -0.5], "end": ["c", 0.5, 1.5], "radius": 0.25}}},
        domain="box - bore",
        vary={"c": [0.8, 1.3]},
    )
    points = np.random.default_rng(0).random((2000, 3)) * [2, 1, 1]
    morph, points = Morph.of(family), points[family.reference.space.holds(points)]
    carried = morph.carrier(points)
    assert_the_same_on_tensors(family, morph, points[:200], family.ranges.corners())
    for design in family.ranges.corners():
        assert family.member(design).space.contains(carried(design[None]), 2e-3).all()


def test_a_slanted_interface_keeps_each_point_in_its_region():
    regions = "regions: {a: {where: x < 1 + s*(y - 0.5)}, b: {}}\nvary: {s: [-1, 1]}\n"
    conditions = {"boundary": "u = x", "interface": ["jump(u) = 0", "jump(dn(u)) = 0"]}
    family, points = (
        family_of(PLANE + regions, conditions=conditions),
        np.random.default_rng(0).random((500, 2)) * [2, 1],
    )
    carried = Morph.of(family).carrier(points)
    for design in family.ranges.corners():
        assert (
            family.member(design).space.region_of(carried(design[None])) == family.reference.space.region_of(points)
        ).all()


def test_a_switch_and_a_peak_stay_at_one_reference_point():
    equations = {"heat": "u_xx + step(x - a) + exp(-((x - c)/0.01)^2) = 0"}
    family = family_of(ROD, vary={"a": [0.1, 0.3], "c": [0.5, 0.9]}, equations=equations)
    carried = Morph.of(family).carrier(family.ranges.middle[:, None])
    assert carried(np.array([[0.3, 0.5]])).ravel() == pytest.approx([0.3, 0.5])


def test_loads_are_the_parameters_in_which_the_answer_is_linear():
    family = family_of(ROD, vary={"L": [1, 2], "k": [1, 2], "q": [0, 1], "air": [0, 1]})
    assert loads_of(family, family.parse("u_x", "")) == (2, 3)
    assert loads_of(family, family.parse("integral(q*u)", "")) == (3,)
    assert loads_of(family, family.parse("integral(u^2)", "")) == ()


def test_the_drawn_member_is_within_the_ranges():
    family = family_of(ROD, vary={"k": [5, "2*pi"], "h": [1, 100]}, conditions={"boundary": "dn(u) + h*u = 0"})
    assert family.design == pytest.approx([5, 10])


@pytest.mark.parametrize(
    ("text", "sections", "words"),
    [
        (ROD, {"vary": {"L": [2, 1]}}, "vary.L: the range [2, 1] is empty"),
        (ROD, {"vary": {"L": 2}}, "[low, high]"),
        (ROD, {"vary": {"kk": [1, 2]}}, "nothing in the problem uses kk"),
        (ROD, {"vary": {"x": [1, 2]}}, "only a parameter can vary"),
        (ROD, {"vary": {"L": [1, 2], "k": [1, "3*L"]}}, "depends on L"),
        (ROD, {"vary": {f"p{each}": [1, 2] for each in range(9)}}, "the limit is 8"),
        (ROD, {"cases": {"a": {"k": 1}, "b": {"k": 2}}}, "cannot have `cases`"),
        (ROD, {"vary": {"L": [0, 2]}}, "in the member with L = 0"),
        (ROD, {"outputs": {"probe": "u(0.8)"}}, "in the member with L = 0.5"),
        (ROD, {"equations": {"heat": "u_xx = d(u, L)"}}, "belongs in `outputs`"),
        (ROD, {"outputs": {"s": "integral(d(u, L))"}}, "outside an integral"),
        (
            ROD,
            {"vary": {"k": [1, 2]}, "regions": {"a": {"where": "x < 0.5", "parameters": {"k": 1}}, "b": {}}},
            "k: k_a",
        ),
        (PLANE + HOLE, {"vary": {"c": [0.2, 1], "r": [0.1, 0.3]}}, "c = 0.2, r = 0.3, the shape cut leaves the domain"),
        (PLANE, {"vary": {"c": [1, 3]}, "places": {"pad": "ymax where x > c"}}, "the place pad has no points"),
    ],
)
def test_a_faulty_family_is_refused(text, sections, words):
    with pytest.raises(BadInput) as refusal:
        family_of(text, **sections).check()
    assert words in str(refusal.value)
