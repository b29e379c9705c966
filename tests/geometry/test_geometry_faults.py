import numpy as np
import pytest
import sympy as sp
from spaces import ball, block, cylinder, polygon, space, w, x, y

from pinnrun.errors import BadInput
from pinnrun.geometry.shapes import make_shape

SQUARE = [(-1, 1)] * 2
DISK = ball([0, 0], 0.5)


@pytest.mark.parametrize(
    ("shape", "dimension", "message"),
    [
        (("disc", {}), 2, "Did you mean disk"),
        (DISK, 3, "needs 2 space coordinates.*ball, cuboid, cylinder"),
        (DISK, 1, "inequalities"),
        (("disk", {"centre": [0, 0], "radius": 1}), 2, "Did you mean center"),
        (("disk", {"center": [0, 0]}), 2, "lacks radius"),
        (("disk", {"center": [0], "radius": 1}), 2, "center is.*list of 2 numbers"),
        (ball([0, 0], 0), 2, "above zero"),
        (ball([0, np.inf], 1), 2, "center is"),
        (block([0, 1], [1, 1]), 2, "Make low less"),
        (cylinder([0, 0, 0], [0, 0, 0], 1), 3, "same point"),
        (polygon((0, 0), (1, 1), (2, 2)), 2, "no area"),
        (polygon((0, 0), (1, 1), (1, 0), (0, 1)), 2, "cross"),
        (polygon((0, 0), (1,), (1, 0)), 2, "list of points"),
        (polygon(*np.zeros((501, 2))), 2, "at most 500"),
    ],
)
def test_a_bad_shape(shape, dimension, message):
    with pytest.raises(BadInput, match=message):
        make_shape(*shape, dimension)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"domain": "box - hoel", "hole": DISK}, "domain: hoel.*Did you mean hole"),
        ({"domain": "box -"}, "missing before the end"),
        ({"domain": "box * a", "a": DISK}, "out of place"),
        ({"domain": "(box - a", "a": DISK}, "not closed"),
        ({"domain": "(" * 2000 + "box" + ")" * 2000}, "nested"),
        ({"domain": "a - box", "a": DISK}, "has no points"),
        ({"domain": "a", "a": ball([0, 0], 1.2)}, r"reaches outside.*box & \(a\)"),
        ({"xmin": DISK}, "shapes.xmin.*another name"),
        ({"places": {"pad": ("ymax", x > 2)}}, "pad has no points.*no part of ymax"),
        ({"places": {"pad": ("ymx", x > 0)}}, "places.pad.*Did you mean ymax"),
        ({"places": {"pad": ("ymax", sp.Symbol("t") > 0)}}, "places.pad.*depends on t"),
        ({"places": {"a": ("b", x > 0), "b": ("a", x > 0)}}, "a is part of b is part of a"),
        ({"regions": {"a": None, "b": x > 0}}, "regions.a: only the last"),
        ({"regions": {"a": x < 0, "b": x > 0.5}}, "in no region"),
        ({"regions": {"a": x < 0.5, "b": x < 0, "c": None}}, "regions.b.*first match wins"),
        ({"regions": {"a": "cor", "b": None}, "core": DISK}, "regions.a.where.*Did you mean core"),
    ],
)
def test_a_bad_space(keys, message):
    with pytest.raises(BadInput, match=message):
        space(SQUARE, **keys)


def test_a_curved_interface_in_four_dimensions():
    with pytest.raises(BadInput, match="linear inequalities"):
        space(SQUARE * 2, regions={"a": x**2 + w**2 < 0.5, "b": None})


@pytest.fixture(scope="module")
def plate():
    places = {"left": ("ymax", x < 0.5), "right": ("ymax", x > 0), "corner": ("boundary", x + y < -1)}
    return space(SQUARE, "box - hole", hole=DISK, far=ball([5, 5], 1), places=places)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (["boundary", "xmin"], "boundary and xmin overlap, as at x = -1"),
        (["left", "right"], "left and right overlap"),
        (["corner", "xmin"], "corner and xmin overlap"),
        (["xmin", "xmin"], "given twice"),
        (["domain"], "under equations"),
        (["xmn"], "Did you mean xmin"),
        (["far"], "far has no points"),
        (["boundary", "rest"], "rest has no points"),
        (["interface"], "two or more regions"),
    ],
)
def test_bad_keys_of_conditions(plate, keys, message):
    with pytest.raises(BadInput, match=message):
        plate.with_conditions(keys)
