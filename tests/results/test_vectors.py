import json
from pathlib import Path

import jsonschema
import pytest
from continua import NAVIER, NAVIER_STOKES, PLANE, PLANE_STRAIN, SOLID, continuum

from pinnrun.errors import BadInput
from pinnrun.problem.build import parse_expression
from pinnrun.results.figures.choices import check_figures
from pinnrun.results.vectors import vectors_of

IN_TIME, MERIDIAN = {"t": [0, 1], **PLANE}, {"r": [1, 2], "z": [0, 1]}
BALANCE = ["a_x + c_y = 0", "c_x + b_y = 0"]
FOUND = {
    "flow, in any order": ("p v u", NAVIER_STOKES, PLANE, {"velocity": "u v"}),
    "flow, with y first": ("u v p", NAVIER_STOKES, {"y": [0, 1], "x": [0, 1]}, {"velocity": "v u"}),
    "creeping flow": ("a b p", ["p_x = lap(b)", "p_y = lap(a)", "b_x + a_y = 0"], PLANE, {"velocity": "b a"}),
    "creeping flow, by its stresses": (
        "u v p",
        ["2*u_xx + u_yy + v_xy = p_x", "2*v_yy + v_xx + u_xy = p_y", "u_x + v_y = 0"],
        PLANE,
        {"velocity": "u v"},
    ),
    "flow in a solid": (
        "u v w p",
        ["grad(p) = [lap(u), lap(v), lap(w)]", "div([u, v, w]) = 0"],
        SOLID,
        {"velocity": "u v w"},
    ),
    "flow about an axis": (
        "u w p",
        ["p_r = u_rr + u_r/r - u/r^2 + u_zz", "p_z = w_rr + w_r/r + w_zz", "d(r*u, r) + r*w_z = 0"],
        MERIDIAN,
        {"velocity": "u w"},
    ),
    "convection": ("T u v p", [*NAVIER_STOKES, "u*T_x + v*T_y = lap(T)"], PLANE, {"velocity": "u v"}),
    "Burgers": ("u v", ["u_t + u*u_x + v*u_y = lap(u)", "v_t + u*v_x + v*v_y = lap(v)"], IN_TIME, {"velocity": "u v"}),
    "sound": ("p u v", ["p_t + u_x + v_y = 0", "u_t + p_x = 0", "v_t + p_y = 0"], IN_TIME, {"velocity": "u v"}),
    "vorticity": ("w s", ["s_y*w_x - s_x*w_y = lap(w)", "lap(s) = -w"], PLANE, {"velocity": "s_y -s_x"}),
    "the other sign": (
        "s",
        ["d(lap(s), t) - s_y*d(lap(s), x) + s_x*d(lap(s), y) = 0"],
        IN_TIME,
        {"velocity": "-s_y s_x"},
    ),
    "seepage": ("a b h", ["[a, b] = -grad(h)", "a_x + b_y = 1"], PLANE, {"flux": "a b"}),
    "plane strain": ("v u", PLANE_STRAIN, PLANE, {"displacement": "u v"}),
    "a solid": ("w u v", NAVIER, SOLID, {"displacement": "u v w"}),
    "a solid about an axis": (
        "u w",
        ["3*(u_rr + u_r/r - u/r^2) + u_zz + 2*w_rz = 0", "3*w_zz + w_rr + w_r/r + 2*(u_rz + u_z/r) = 0"],
        MERIDIAN,
        {"displacement": "u w"},
    ),
    "damped waves": (
        "u v",
        ["u_tt + u_t = 3*u_xx + u_yy + 2*v_xy", "v_tt + v_t = 3*v_yy + v_xx + 2*u_xy"],
        IN_TIME,
        {"displacement": "u v"},
    ),
    "large strains": (
        "u v",
        ["d(3*u_x + u_x^2, x) + u_yy + 2*v_xy*(1 + u_x) = 0", "d(3*v_y + v_y^2, y) + v_xx + 2*u_xy = 0"],
        PLANE,
        {"displacement": "u v"},
    ),
    "a wet soil": (
        "u v p",
        ["3*u_xx + u_yy + 2*v_xy = p_x", "3*v_yy + v_xx + 2*u_xy = p_y", "u_xt + v_yt = lap(p)"],
        IN_TIME,
        {"displacement": "u v"},
    ),
    "stresses as fields": (
        "a b c u v",
        [*BALANCE, "a = 3*u_x + v_y", "b = u_x + 3*v_y", "c = u_y + v_x"],
        PLANE,
        {"displacement": "u v"},
    ),
    "a pressure in rubber": (
        "u v p",
        ["lap(u) = p_x", "lap(v) = p_y", "u_x + v_y = -p/1000"],
        PLANE,
        {"displacement": "u v"},
    ),
    "stress rates": (
        "a b c u v",
        ["u_t = a_x + c_y", "v_t = c_x + b_y", "a_t = 3*u_x + v_y", "b_t = u_x + 3*v_y", "c_t = u_y + v_x"],
        IN_TIME,
        {"velocity": "u v"},
    ),
    "two species": ("u v", ["u_t = lap(u) - u*v^2", "v_t = lap(v) + u*v^2"], IN_TIME, {}),
    "species that drift": ("a b", ["a_x + b_y = lap(a)", "lap(b) = a"], PLANE, {}),
    "stresses alone": ("a b c", [*BALANCE, "lap(a + b) = 0"], PLANE, {}),
    "a plate": ("w", ["lap(lap(w)) = 1"], PLANE, {}),
    "a thick plate": (
        "w a b",
        ["3*a_xx + a_yy + 2*b_xy = a + w_x", "3*b_yy + b_xx + 2*a_xy = b + w_y", "lap(w) + a_x + b_y = 1"],
        PLANE,
        {},
    ),
    "Maxwell": ("E a b", ["E_t = b_x - a_y", "a_t = -E_y", "b_t = E_x"], IN_TIME, {}),
    "polar coordinates": (
        "u v",
        ["3*u_rr + u_zz/r^2 + 2*v_rz/r = 0", "3*v_zz/r^2 + v_rr + 2*u_rz/r = 0"],
        {"r": [1, 1.5], "z": [0, 1]},
        {},
    ),
    "a line": ("u", ["u_t + u*u_x = u_xx"], {"x": [0, 1], "t": [0, 1]}, {}),
}


def written(problem, **vectors):
    return {
        name: tuple(parse_expression(problem, each, name) for each in text.split()) for name, text in vectors.items()
    }


@pytest.mark.parametrize(("fields", "equations", "coordinates", "expected"), FOUND.values(), ids=FOUND)
def test_the_equations_show_which_fields_form_a_vector(fields, equations, coordinates, expected):
    problem = continuum(fields, equations, coordinates)
    assert vectors_of(problem) == written(problem, **expected)


def test_moduli_may_be_unknown_and_differ_between_regions():
    problem = continuum(
        "u v",
        ["E*((k + 1)*u_xx + u_yy + k*v_xy) = 0", "E*((k + 1)*v_yy + v_xx + k*u_xy) = 0"],
        unknowns="E: {guess: 0}",
        regions="{soft: {where: x < 1, parameters: {k: 2}}, hard: {parameters: {k: 5}}}",
    )
    assert vectors_of(problem) == written(problem, displacement="u v")


def test_a_vector_gives_way_to_an_output_of_its_name():
    assert list(vectors_of(continuum("u v p", NAVIER_STOKES, outputs="velocity: sqrt(u^2 + v^2)"))) == ["velocity_2"]


def test_stated_vectors_replace_those_that_were_found():
    problem = continuum("u v p", NAVIER_STOKES, figures="vectors: {displacement: [u, 0], push: -2*grad(p)}")
    assert vectors_of(problem) == written(problem, displacement="u 0", push="-2*p_x -2*p_y")
    assert vectors_of(continuum("u v p", NAVIER_STOKES, figures="vectors: {}")) == {}
    schema = json.loads((Path(__file__).parents[2] / "configs/problem.schema.json").read_text("utf-8"))
    jsonschema.validate(problem.source["spec"], schema)


@pytest.mark.parametrize(
    ("section", "named"),
    [
        ("vectors: [u, v]", "figures.vectors: .*Name each vector"),
        ("vectors: {q: [u, v, p]}", "figures.vectors.q.*\n.*2 components"),
        ("vectors: {q: p}", "figures.vectors.q.*\n.*2 components"),
        ("vectors: {q: [u, vv]}", "figures.vectors.q.*vv"),
        ("vectors: {q: [nx, ny]}", "only on a boundary"),
        ("vectors: {p: [u, v]}", "p already names"),
        ("vectors: {a b: [u, v]}", "a b is not a name"),
        ("magnification: 10", "no displacement"),
        ("{vectors: {displacement: [u, v]}, magnification: -1}", "above zero"),
    ],
)
def test_a_bad_statement_is_refused_before_training(section, named):
    with pytest.raises(BadInput, match=named):
        check_figures(continuum("u v p", NAVIER_STOKES, figures=section))
