"""Laws, priors and ranges, through every check of a problem."""

import numpy as np
import pytest
from problem_text import assert_refused, build, changed, notes_on

from pinnrun.problem.build import parse_expression
from pinnrun.problem.describe import describe
from pinnrun.problem.features import features
from pinnrun.problem.laws import uses
from pinnrun.problem.printing import written
from pinnrun.reference.reference import reference_for
from pinnrun.reference.synthetic import with_synthetic_data

# With k = 1 + T, the solution is x + 2*t.
LAW = """
coordinates: {x: [0, 1], t: [0, 1]}
fields: [T]
unknowns:
  k: {of: [T], guess: 1, truth: 1 + T}
equations: {heat: "T_t = d(k*T_x, x) + 1"}
conditions:
  initial: T = x
  xmin: T = 2*t
  xmax: k(T)*T_x = 2 + 2*t
outputs: {flux: -k*T_x, at_five: k(5), mean: integral(k)}
"""
EXACT = "exact: {T: x + 2*t}\n"
DRAWN = "observations: {lab: {source: reference, columns: [T, k, flux], synthetic: {points: 9}}}\n"
DECAY = """
coordinates: {t: [0, 1]}
fields: [u]
unknowns: {a: {guess: 2%s}}
equations: {decay: u_t = -a*u}
conditions: {initial: u = 1}
"""


def test_a_law_is_differentiated_through_and_shown_with_its_arguments():
    problem = build(changed(LAW, "guess: 1", "guess: 1, std: 0.5, length: 2"))
    assert written(problem.terms[0].residuals[0]) == "-k(T)*T_xx - k'(T)*T_x^2 + T_t - 1"
    assert written(parse_expression(problem, "k(T(0, t)) + k_x(1, t)", "test")).count("T") == 3
    assert "a function of T, starting from 1, with a prior of ± 0.5, smooth over 2 in T" in describe(problem)


def test_a_law_of_a_field_and_a_coordinate():
    text = changed(LAW, "of: [T], guess: 1, truth: 1 + T", "of: [x, T], guess: 1, truth: 1 + x + 2*t, length: {T: 3}")
    text = text.replace("k(T)", "k").replace("k(5)", '"k(0, 5)"')
    assert_refused(text, "unknowns.k.truth", "arguments")
    problem = build(changed(text, "1 + x + 2*t", "1 + T + 0*x") + EXACT)
    assert problem.unknowns[0].lengths == (None, 3)
    assert {each.orders for each in uses(problem.terms[0].residuals, "k")} == {(0, 0), (1, 0), (0, 1)}


def test_a_law_is_not_taken_for_another_problems_function_of_its_name():
    function = build(DECAY % ", of: [t]").unknowns[0].symbol
    law = build(changed(DECAY % ", of: [u]", "-a*u", "-a(t)*u")).terms[0].residuals[0]
    assert uses([law], "a") and not law.has(function)


def test_exact_is_checked_against_a_laws_truth():
    assert notes_on(LAW + EXACT) == []
    assert_refused(changed(LAW, "1 + T", "1 + T^2") + EXACT, "exact", "equations.heat")


@pytest.mark.parametrize("answer", [EXACT, "reference: solver\n"])
def test_a_laws_truth_is_scored_and_drawn(answer):
    problem = build(LAW + answer + DRAWN)
    reference = reference_for(problem)
    x, t = reference.points.T
    assert reference.values["k"] == pytest.approx(1 + x + 2 * t, abs=1e-5)
    assert reference.values["mean"] == pytest.approx(1.5 + 2 * t, abs=1e-5)
    assert reference.numbers["at_five"] == 6
    (drawn,) = with_synthetic_data(problem, reference, 0).observations
    true = drawn.points @ [1, 2]
    assert drawn.values == pytest.approx(np.column_stack([true, 1 + true, -1 - true]), abs=1e-4)


def test_a_law_is_scored_at_the_rows_of_a_reference_file():
    reference = reference_for(build(LAW + "reference: {source: true.csv}", true="x,t,T\n0,0,4\n1,1,7\n"))
    assert reference.values["k"].tolist() == [5, 8] and "flux" not in reference.values


def test_what_needs_a_law_with_no_truth_is_not_scored_or_drawn():
    text = changed(changed(LAW, ", truth: 1 + T", ""), "-k*T_x", "k_x") + EXACT
    problem = build(text + changed(DRAWN, "T, k, ", ""))
    reference = reference_for(problem)
    assert list(reference.expressions) == ["T"]
    with pytest.raises(ValueError, match=r"unknowns\.k\.truth"):
        with_synthetic_data(problem, reference, 0)


def test_the_checks_see_past_a_law():
    assert_refused(changed(LAW, "  xmin: T = 2*t\n", ""), "xmin", "no condition")
    assert_refused(changed(LAW, "  initial: T = x\n", ""), "initial")
    assert_refused(changed(LAW, "k(5)", '"k(T(3, t))"'), "outputs.at_five", "outside")
    assert_refused(changed(LAW, "k(5)", "k(T + log(x - 2))"), "outputs.at_five", "finite")
    assert_refused(changed(LAW, "k(5)", "k(k)"), "outputs.at_five", "law")
    assert_refused(
        changed(LAW, "k(5)", "k(load(t))") + "tables: {load(t): {source: a.csv}}", "load", a="t,load\n0,0\n0.1,1\n"
    )
    (piece,) = features(build(changed(LAW, "+ 1", "+ k*where(abs(x - 0.5) < 1e-4, 1e4, 0)").replace("1 + T", "T")))
    assert piece.small


def test_cases_share_a_law_or_have_their_own():
    text = changed(LAW, "x) + 1", "x) + q") + "cases: {a: {q: 1}, b: {q: 2}}\nreference: solver"
    problem = build(text)
    assert [written(each) for each in uses(problem.terms[-1].residuals, "k")] == ["k(T.a)", "k(T.b)"]
    assert list(problem.outputs) == ["flux.a", "flux.b", "at_five", "mean.a", "mean.b"]
    values = reference_for(problem).values
    assert values["k"] == pytest.approx(1 + values["T.a"]) and "flux.b" in values
    apart = build(changed(text, "truth: 1 + T", "truth: q + T, per_case: true"))
    assert [(each.name, written(each.symbol)) for each in apart.unknowns] == [("k.a", "k.a(T.a)"), ("k.b", "k.b(T.b)")]
    assert reference_for(apart).numbers["at_five.b"] == 7


def test_unknowns_can_be_measured_directly():
    (found,) = build(LAW + "observations: {lab: {source: lab.csv}}", lab="x,t,k\n0,1,4\n").observations
    assert written(found.expressions[0]) == "k(T)"
    (found,) = build(LAW + "observations: {book: {source: a.csv, columns: {k(300): k}}}", a="k\n4\n").observations
    assert (written(found.expressions[0]), found.values.tolist()) == ("k(300)", [[4]])
    (found,) = build(DECAY % "" + "observations: {lab: {source: a.csv, columns: [a]}}", a="a\n1\n3\n").observations
    assert found.values.tolist() == [[1], [3]]


def test_a_prior_may_serve_only_an_output():
    text = changed(DECAY, "-a*u", "-u") + "outputs: {worth: a*u(1)}"
    assert build(text % ", std: 0.1").unknowns[0].std == 0.1
    assert_refused(text % "", "unknowns.a", "nothing uses")


def test_a_wide_positive_range_is_one_of_magnitudes():
    narrow, wide = (build(DECAY % f", range: [{low}, 3]").unknowns[0] for low in (1, 1e-3))
    assert (narrow.bounds, narrow.positive, wide.positive) == ((1, 3), False, True)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ("range: [3, 4]", ["range", "outside"]),
        ("range: [4, 1]", ["range", "empty"]),
        ("range: 4", ["range"]),
        ("range: [-1, 4], positive: true", ["range", "positive"]),
        ("range: [1, 4], of: [u]", ["range", "constant"]),
        ("std: 0", ["std", "above zero"]),
        ("length: 1", ["length", "constant"]),
        ("of: [u], length: {t: 1}", ["length", "t"]),
        ("of: [w]", ["of", "w"]),
        ("of: [u], truth: u_t", ["truth"]),
    ],
)
def test_mistakes(keys, words):
    assert_refused(DECAY % f", {keys}", f"unknowns.a.{words[0]}", *words[1:])
