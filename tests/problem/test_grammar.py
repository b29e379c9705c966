"""Random expressions, read by the language and built directly in SymPy, must agree in value and in slope."""

import random

import numpy as np
import pytest
import sympy as sp
from problem_text import SHEET, build

from pinnrun.problem.build import parse_expression
from pinnrun.problem.numeric import evaluate
from pinnrun.problem.printing import written

X, Y = sp.symbols("x y", real=True)
POINTS = np.random.default_rng(0).uniform(0.1, 0.9, (8, 2))
LEAVES = {"x": X, "y": Y, "pi": sp.pi, "2": 2, "010": 10, ".5": 0.5, "1.5e-1": 0.15, "lambda": 0.75, "E": 3, "k_x": 4}
# Each takes any real value, and keeps it moderate.
FUNCTIONS = {
    "sin({})": sp.sin,
    "cos({})": sp.cos,
    "atan({})": sp.atan,
    "tanh({})": sp.tanh,
    "erf({})": sp.erf,
    "exp(sin({}))": lambda a: sp.exp(sp.sin(a)),
    "sech(cos({}))": lambda a: 1 / sp.cosh(sp.cos(a)),
    "sqrt(2 + sin({}))": lambda a: sp.sqrt(2 + sp.sin(a)),
    "log(2 + cos({}))": lambda a: sp.log(2 + sp.cos(a)),
    "where(x < 0.5 or not y <= x, {}, y)": lambda a: sp.Piecewise((a, (X < 0.5) | (Y > X)), (Y, True)),
}
SUM, PRODUCT, SIGN, POWER, ATOM = range(5)


@pytest.fixture(scope="module")
def problem():
    return build(SHEET + "parameters: {lambda: 3/4, E: 3, k_x: 4}")


def draw(source, depth, least=SUM):
    """A text with no more brackets than mathematics needs, and its value."""
    kind = source.choice([SUM, SUM, PRODUCT, PRODUCT, SIGN, POWER, ATOM]) if depth else ATOM
    if not depth:
        text = source.choice([*LEAVES, "x", "y", "x", "y"])
        value = sp.sympify(LEAVES[text])
    elif kind == ATOM:
        form, (inner, a) = source.choice(list(FUNCTIONS)), draw(source, depth - 1)
        text, value = form.format(inner), FUNCTIONS[form](a)
    elif kind == SIGN:
        inner, a = draw(source, depth - 1, SIGN)
        text, value = f"-{inner}", -a
    elif kind == POWER:
        (base, a), (exponent, b) = draw(source, depth - 1, ATOM), source.choice([("2", 2), ("3^1^2", 3), ("--2", 2)])
        text, value = f"{base}{source.choice(['^', '**', ' ^ '])}{exponent}", a**b
    else:
        sign = source.choice("+-" if kind == SUM else "*/")
        (left, a), (right, b) = draw(source, depth - 1, kind), draw(source, 0 if sign == "/" else depth - 1, kind + 1)
        text, value = f"{left} {sign} {right}", {"+": a + b, "-": a - b, "*": a * b, "/": a / b}[sign]
    return text if kind >= least else f"({text})", value


def read(problem, text):
    return evaluate(problem, parse_expression(problem, text, "test"), POINTS)


@pytest.mark.parametrize("seed", range(60))
def test_agrees_with_sympy(problem, seed):
    text, value = draw(random.Random(seed), 4)
    for form, expected in ((text, value), (f"d({text}, x)", value.diff(X))):
        function = sp.lambdify([X, Y], expected, "math")
        np.testing.assert_allclose(read(problem, form), [function(*each) for each in POINTS], 1e-8, 1e-9, err_msg=form)


@pytest.mark.parametrize("seed", range(20))
def test_what_is_printed_reads_back_the_same(problem, seed):
    text, _ = draw(random.Random(seed), 3)
    printed = written(parse_expression(problem, text, "test"), digits=17)
    np.testing.assert_allclose(read(problem, printed), read(problem, text), 1e-10, 1e-12, err_msg=printed)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("-2^2", -4),
        ("2^3^2", 512),
        ("2^-1*4", 2),
        ("1 + 2*3^2", 19),
        ("8/4/2", 1),
        ("1/2", 0.5),
        ("step(0) + 2*step(x - x) + 4*step(-1e-300)", 3),
        ("where(0 < x < 1 and not y > 1, 1, 2)", 1),
        ("max(1, 3, 2) - min(4, 5)", -1),
        ("atan2(1, -1)/pi", 0.75),
        ("d(abs(x - 1), x)", -1),
        ("lap(x^2*y + y^2) - 2*y", 2),
        ("div([x, 2*y]) + dot(grad(x), [5, 7])", 8),
        ("exp(x - 800.5)*0 + log(exp(700 - x)) + x", 700),
        ("integral(x*y)", 1),
        ("integral(step(x - 0.3))", 1.7),
        ("integral(x*nx + y*ny, boundary)", 4),
    ],
)
def test_values(problem, text, expected):
    np.testing.assert_allclose(read(problem, text), expected, rtol=1e-10)
