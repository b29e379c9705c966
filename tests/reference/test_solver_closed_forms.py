import numpy as np
import pytest
from numpy import cos, exp, pi, sin
from scipy.special import erf, erfc

from pinnrun.errors import BadInput
from pinnrun.problem.build import parse_expression
from pinnrun.reference.reference import reference_for

PERIODIC = {"periodic": ["x"]}
PAIR = {"fields": ["u", "v"]}
COMPLEX = {"fields": {"u": {"complex": True}}}
STILL = {"initial": "u = 0"}
LAYERS = {"near": {"where": "x < 0.3", "parameters": {"k": 1}}, "far": {"parameters": {"k": 4}}}

# The equations, the conditions, other keys, the method that must be chosen, and u.
ODES = {
    "damped": (
        *("u_tt + 4*u_t + 404*u = 0", {"initial": ["u = 1", "u_t = -2"]}, {}, "DOP853"),
        lambda t: exp(-2 * t) * cos(20 * t),
    ),
    "tiny_units": (
        *(["u_t = -u", "v_t = 1e12*u"], {"initial": ["u = 1e-12", "v = 0"]}, PAIR, "DOP853"),
        lambda t: 1e-12 * exp(-t),
    ),
    "short_dose": (
        *("u_t = 1e5*step(t - 0.3)*step(0.30001 - t)", STILL, {}, "DOP853"),
        lambda t: np.clip(1e5 * (t - 0.3), 0, 1),
    ),
    "stiff": ("u_t = 1e7*(sin(t) - u) + cos(t)", STILL, {}, "Radau", sin),
    "algebraic": (["u_t = -v", "v = 2*u"], {"initial": "u = 1"}, PAIR, "Radau", lambda t: exp(-2 * t)),
    "singular_start": (
        *("u_tt + 2*u_t/t + u = 0", {"initial": ["u = 1", "u_t = 0"]}, {}, "Radau"),
        lambda t: np.sinc(t / pi),
    ),
}
PDES = {
    "convection": (
        *("u_t + 80*u_x = 0", {"initial": "u = sin(2*pi*x)"}, PERIODIC, "Fourier"),
        lambda x, t: sin(2 * pi * (x - 80 * t)),
    ),
    "period_by_penalty": (
        *("u_t + u_x = 0", {"initial": "u = sin(2*pi*x)", "xmin": "u(0, t) = u(1, t)"}, {}, "Fourier"),
        lambda x, t: sin(2 * pi * (x - t)),
    ),
    "sine_gordon": (
        "u_tt = u_xx - sin(u)",
        *({"initial": ["u = 0", "u_t = 4*sech(x)"]}, PERIODIC | {"x": (-30, 30)}, "Fourier"),
        lambda x, t: 4 * np.arctan(t / np.cosh(x)),
    ),
    "soliton": (
        "i*u_t + u_xx/2 + abs(u)^2*u = 0",
        *({"initial": "u = sech(x)"}, PERIODIC | COMPLEX | {"x": (-30, 30), "t": (0, 0.5)}, "Fourier"),
        lambda x, t: exp(0.5j * t) / np.cosh(x),
    ),
    "string": (
        *("u_tt = u_xx", {"initial": ["u = sin(pi*x)", "u_t = pi*sin(2*pi*x)"], "boundary": "u = 0"}, {}, "elements"),
        lambda x, t: sin(pi * x) * cos(pi * t) + sin(2 * pi * x) * sin(2 * pi * t) / 2,
    ),
    "robin": (
        *("u_t = u_xx", {"initial": "u = cos(x - 0.3)", "xmin": "dn(u) = -tan(0.3)*u", "xmax": "dn(u) = -tan(0.7)*u"}),
        *({}, "elements", lambda x, t: exp(-t) * cos(x - 0.3)),
    ),
    "beam": (
        "u_tt + u_xxxx = 0",
        *({"initial": ["u = sin(pi*x)", "u_t = 0"], "boundary": ["u = 0", "u_xx = 0"]}, {}, "elements"),
        lambda x, t: sin(pi * x) * cos(pi**2 * t),
    ),
    "acoustics": (
        ["u_t + v_x = 0", "v_t + u_x = 0"],
        *({"initial": ["u = cos(pi*x)", "v = 0"], "boundary": "v = 0"}, PAIR, "elements"),
        lambda x, t: cos(pi * x) * cos(pi * t),
    ),
    "layers": (
        "u_t = k*u_xx",
        {
            "initial": "u = where(x < 0.3, sin(x - 0.3), sin((x - 0.3)/2)/2)",
            "xmin": "u = -sin(0.3)*exp(-t)",
            "xmax": "u = sin(0.35)*exp(-t)/2",
            "interface": ["jump(u) = 0", "jump(k*dn(u)) = 0"],
        },
        *({"regions": LAYERS}, "elements"),
        lambda x, t: exp(-t) * np.where(x < 0.3, sin(x - 0.3), sin((x - 0.3) / 2) / 2),
    ),
    "short_pulse": (
        "u_t = u_xx + exp(-((t - 0.433)/3e-4)^2)",
        *({"initial": "u = 0", "boundary": "dn(u) = 0"}, {}, "elements"),
        lambda x, t: 1.5e-4 * pi**0.5 * (1 + erf((t - 0.433) / 3e-4)),
    ),
}


def error(found, true):
    return np.sqrt(np.mean(np.abs(found - true) ** 2)) / np.std(true)


@pytest.mark.parametrize("name", ODES | PDES)
def test_the_answer_is_as_accurate_as_it_says(name, stated):
    equations, conditions, keys, method, exact = (ODES | PDES)[name]
    problem, notes = stated(equations, conditions, **({"x": None} if name in ODES else {}), **keys), []
    reference = reference_for(problem, notes.append)
    assert method in notes[-1]
    assert reference.accuracy < 1e-7
    scattered = np.random.default_rng(0).uniform(problem.low, problem.high, (300, len(problem.low)))
    assert error(reference.values["u"], exact(*reference.points.T)) < reference.accuracy + 1e-9
    assert error(reference.at("u", scattered), exact(*scattered.T)) < 2 * reference.accuracy + 1e-9


def test_a_suddenly_heated_end_gives_the_error_function(stated, monkeypatch):
    monkeypatch.setattr("pinnrun.reference.solver.lines.USUAL_WORK", 5e4)
    problem = stated("u_t = u_xx/200", {"initial": "u = 0", "xmin": "u = 1", "xmax": "dn(u) = 0"})
    reference = reference_for(problem)
    x, t = np.random.default_rng(0).uniform(0, 1, (2, 2000))
    assert error(reference.at("u", np.column_stack([x, t])), erfc(x / np.sqrt(t / 50))) < reference.accuracy < 1e-5


def test_outputs_take_derivatives_integrals_and_point_values(stated):
    outputs = {"flux": "-u_x", "heat": "integral(u)", "probe": "u_t(0.5, 1)"}
    problem = stated("u_t = u_xx/pi^2", {"initial": "u = sin(pi*x)", "boundary": "u = 0"}, outputs=outputs)
    reference = reference_for(problem)
    x, t = reference.points.T
    assert reference.values["flux"] == pytest.approx(-pi * cos(pi * x) * exp(-t), abs=1e-8)
    assert reference.values["heat"] == pytest.approx(2 / pi * exp(-t), abs=1e-8)
    assert reference.numbers["probe"] == pytest.approx(-exp(-1))
    mixed = reference.evaluate(parse_expression(problem, "u_xt", "test"), np.array([[0.2, 0.5]]))
    assert mixed == pytest.approx(-pi * cos(0.2 * pi) * exp(-0.5))


@pytest.mark.parametrize(
    ("equation", "conditions", "keys", "reason"),
    [
        ("u_xx = 1", {"boundary": "u = 0"}, {"t": None}, "takes the time t"),
        ("u_t = -u", {"final": "u = 1"}, {"x": None}, "`final`"),
        ("u_t = u_xx + integral(u)", {"initial": "u = 1", "boundary": "u = 1"}, {}, "an integral"),
        ("u_t = x*u_xx", {"initial": "u = 1", "xmax": "u = 1", "xmin": "open"}, {}, "need 2 conditions"),
        ("u_t = u^2", {"initial": "u = 2"}, {"x": None}, "past t = 0.5"),
        ("u_t = -u_xx", {"initial": "u = x*(1 - x)", "boundary": "u = 0"}, {}, "could not get past"),
        (
            "u_t = -u",
            {"initial": "u = 1"},
            {"x": None, "reference": {"solver": {"coordinates": {"t": [0, 0.5]}, "conditions": {"initial": "u = 1"}}}},
            "must cover",
        ),
    ],
)
def test_it_says_why_it_does_not_apply(equation, conditions, keys, reason, stated, cache_folder):
    problem = stated(equation, conditions, **keys)
    with pytest.raises(BadInput, match=f"(?s){reason}.*problem.reference=null"):
        reference_for(problem)
    assert not cache_folder.exists()
