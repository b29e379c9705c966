"""What a file's keys become in a Problem."""

import numpy as np
import pytest
import sympy as sp
from problem_text import ROD, SHEET, WALL, assert_refused, build, changed

from pinnrun.problem.build import parse_expression, restore_problem
from pinnrun.problem.describe import describe
from pinnrun.problem.numeric import evaluate, substitute
from pinnrun.problem.overrides import after_overrides
from pinnrun.problem.printing import written
from pinnrun.problem.structure import why_not_local_in_time


def test_yaml_does_not_spoil_names_and_numbers():
    problem = build(changed(ROD, "k: 0.5", "k: 010\n  NO: 1e3\n  on: NO + k\n  y: 2") + "inputs: [max(x, on), t]")
    assert problem.parameters == {"k": 10, "NO": 1000, "on": 1010, "y": 2}
    assert len(problem.inputs) == 2


def test_commas_in_a_call_survive_braces():
    problem = build(SHEET + "definitions: {f(a, b): max(a, b)}\noutputs: {top: f(2, 3), low: min(2, 3)}")
    assert problem.outputs == {"top": 3, "low": 2}


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("utf-8", "\r")])
def test_files_as_editors_save_them(encoding, newline):
    text = f"description: Heat at 20 °C{ROD}"
    assert describe(build(text.replace("\n", newline).encode(encoding))) == describe(build(text))


def test_another_encoding_is_named():
    assert_refused(f"description: 20 °C{ROD}".encode("cp1252"), "UTF-8")


def test_definitions_expand_before_derivatives():
    problem = build(SHEET + "definitions:\n  q: k*T_x\n  k: 1 + x^2\n  r: sqrt(x^2 + y^2)\n  dr(f): (x*f_x + y*f_y)/r")
    assert written(sp.expand(parse_expression(problem, "q_x", "test"))) == "x^2*T_xx + 2*x*T_x + T_xx"
    assert sp.simplify(parse_expression(problem, "dr(r^2)/r", "test")) == 2


def test_a_complex_equation_is_its_two_parts():
    problem = build(changed(changed(ROD, "[u]", "{u: {complex: true}}"), "u_t = k*u_xx", "i*u_t = u_xx + u^2/conj(u)"))
    (x, t), points = problem.coordinates, np.random.default_rng(0).random((5, 2))
    form = x**3 + sp.I * t * (1 + x**2)
    expected = sp.lambdify([x, t], sp.I * form.diff(t) - form.diff(x, 2) - form**2 / form.conjugate())(*points.T)
    real, imaginary = (
        evaluate(problem, substitute(problem, each, {"u": form}), points) for each in problem.terms[0].residuals
    )
    np.testing.assert_allclose(real + 1j * imaginary, expected)


def test_a_jump_is_the_second_region_less_the_first():
    problem = build(WALL + "outputs:\n  rise: integral(jump(k)*nx, interface)\n  mean: integral(k)")
    values = [evaluate(problem, each, np.zeros((1, 1)))[0] for each in problem.outputs.values()]
    np.testing.assert_allclose(values, [2, 2.5])


def test_data_are_converted_and_kept_with_the_problem():
    text = """
tables:
  load(t): {source: load.csv}
outputs: {rate: load_t}
observations:
  lab: {source: lab.csv, columns: {x: mm, t: 2, u_x: slope, u: value}, factor: {x: 1e-3}, sigma: {u: k}}
"""
    built = build(ROD + text, lab="mm,s,slope,value\n250,1,3,\n500,2,4,7\n", load="t,load\n0,1\n1,3\n2,5\n")
    # The files are gone by now.
    for problem in (built, restore_problem(built.source)):
        (lab,) = problem.observations
        assert dict(zip(lab.labels, lab.sigma, strict=True)) == {"u_x": None, "u": 0.5}
        np.testing.assert_equal(lab.points, [[0.25, 1], [0.5, 2]])
        np.testing.assert_equal(lab.values[:, lab.labels.index("u")], [np.nan, 7])
        np.testing.assert_allclose(evaluate(problem, problem.outputs["rate"], lab.points), 2)


DISCOVERY = """
coordinates: {x: [0, 1], t: [1, 2]}
fields: [u]
unknowns: {k: {guess: 1, truth: 0.25}}
equations: {heat: u_t = k*u_xx}
observations:
  lab:
    source: reference
    synthetic: {points: 10}
reference:
  solver:
    coordinates: {t: [0, 2]}
    conditions: {initial: u = sin(pi*x), boundary: u = 0}
"""


def test_only_the_solver_knows_the_truth():
    problem = build(DISCOVERY)
    forward, blind = problem.reference.problem, problem.blind()
    assert written(forward.terms[0].residuals[0]) == "u_t - 0.25*u_xx"
    assert (forward.low[1], len(forward.terms), len(problem.terms)) == (0, 3, 1)
    assert (blind.reference, blind.unknowns[0].truth, blind.source) == (None, None, {})
    assert_refused(changed(DISCOVERY, "initial: u = sin(pi*x), ", ""), "reference", "initial")


def test_a_file_in_place_of_synthetic_data_drops_the_answers():
    problem = build(changed(DISCOVERY, "source: reference", "source: lab.csv"), lab="x,t,u\n0.5,1,2\n")
    assert (problem.reference, problem.unknowns[0].truth) == (None, None)


def test_other_data_drop_the_answers_but_for_those_given_with_them():
    def spec(source, truth):
        return {"observations": {"lab": {"source": source}}, "unknowns": {"k": {"truth": truth}}, "reference": "solver"}

    assert after_overrides(spec("a.csv", 1), spec("a.csv", 1)) == spec("a.csv", 1)
    assert after_overrides(spec("a.csv", 1), spec("b.csv", 1))["unknowns"] == {"k": {}}
    assert after_overrides(spec("a.csv", 1), spec("b.csv", 2))["unknowns"] == {"k": {"truth": 2}}
    assert "reference" not in after_overrides(spec("a.csv", 1), spec("b.csv", 2))


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (SHEET, "no time"),
        (DISCOVERY, "unknown k"),
        (changed(ROD, "initial:", "final:"), "final"),
        (ROD + "periodic: [t]", "periodic"),
        (changed(ROD, "xmin: u = 0", "xmin: u = u(0, 2 - t)"), "another time"),
    ],
    ids=lambda text: text[:0],
)
def test_what_is_not_local_in_time(text, reason):
    assert reason in why_not_local_in_time(build(text))


def test_a_periodic_penalty_is_local_in_time():
    assert why_not_local_in_time(build(changed(ROD, "xmin: u = 0", "xmin: u(0, t) = u(1, t)"))) is None


def test_the_description_has_the_problem_written_out():
    text = changed(SHEET, "xmax: T = 301", "xmax: -k*dn(T) = T - 2*k") + "parameters: {k: 2^3}\n"
    lines = [" ".join(line.split()) for line in describe(build(text + "outputs: {probe: T_x(1, 0.5)}")).splitlines()]
    for line in (
        "x 0 to 2",
        "k 8",
        "box area 2",
        "heat T_xx + T_yy = 0",
        "xmax (length 1) -8*nx*T_x - 8*ny*T_y = T - 16",
        "ymax (length 2) nx*T_x + ny*T_y = 0",
        "probe T_x(1, 0.5)",
    ):
        assert line in lines
