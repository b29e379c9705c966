import random
from xml.etree import ElementTree

import pytest
from matplotlib.mathtext import MathTextParser

from pinnrun.problem.grammar import parse
from pinnrun.results.notation import MathML, Mathtext
from pinnrun.results.typeset import Typesetter


class Arithmetic:
    """Python that computes what a reader of the set formula would: layout groups, and nothing else does."""

    def word(self, text, upright=False):
        return text.replace("−", "-")

    def sign(self, text):
        return {"−": "-", "·": "*", "×": "*"}.get(text, text)

    def gap(self):
        return "*"

    def row(self, *parts):
        return "".join(parts)

    def fraction(self, above, below):
        return f"(({above})/({below}))"

    def raised(self, base, exponent):
        return f"{base}**({exponent})"

    def fenced(self, inner, fences="()"):
        return f"({inner})"


def formula(rng, depth):
    if depth == 0:
        return rng.choice(["a", "b", "3", "2.5", "2e-1"])
    left, right = formula(rng, depth - 1), formula(rng, rng.randrange(depth))
    shapes = ["{}+{}", "{}-{}", "{}*{}", "{}/{}", "-{}*{}", "{}*-{}", "{}-({})", "({})*({})", "{}/({})", "({})^2-{}"]
    return rng.choice(shapes).format(left, right)


def test_setting_a_formula_keeps_its_value():
    rng, names = random.Random(0), {"a": 1.37, "b": -0.73}
    for _ in range(500):
        text = formula(rng, 3)
        try:
            value = eval(text.replace("^", "**"), names)
        except ZeroDivisionError:
            continue
        assert eval(Typesetter(Arithmetic()).set(parse(text)), names) == pytest.approx(value, abs=1e-9), text


def read(text, values=None, declared=()):
    markup = Typesetter(MathML(), frozenset(declared)).equation(text, values)
    return "".join(ElementTree.fromstring(markup).itertext())


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("u_t + lambda1*u*u_x = nu*lap(u)", "ut+λ1uux=ν∇2u"),
        ("-k*dn(T) = h*(T - T_inf)", "−k∂nT=h(T−T∞)"),
        ("flow_rate = integral(w + 1, hole)", "flow_rate=∫hole(w+1)"),
        ("d(r*u, r, r) = where(x < 1 and y >= 0, 1, 0)", "∂r2(ru)=where(x<1\xa0and\xa0y≥0,1,0)"),
        ("lap(u)^2 = d(u, x)*v", "(∇2u)2=(∂xu)v"),
    ],
)
def test_names_and_operators_take_their_usual_signs(text, shown):
    assert read(text) == shown


def test_a_users_function_keeps_its_name():
    assert read("lap(u) = 0", declared=["lap"]) == "lap(u)=0"


def test_a_negative_value_is_written_in_with_the_right_sign():
    assert read("u_t - a*u + b^2 = u*a", {"a": "-1.5", "b": "-2e-05"}) == "ut+1.5u+(−2×10−5)2=u(−1.5)"


def test_matplotlib_draws_every_form():
    text = "d(abs(u_x)^2, x)/sqrt(1e-3*rho_0) + div([a__b, 2*3]) = integral(where(not x <= 1 or θ > 0, k_größe, _c))"
    assert MathTextParser("path").parse(f"${Typesetter(Mathtext()).equation(text)}$").width > 300
