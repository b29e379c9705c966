"""Small problems with closed forms in place of a network, so that every number that is written or drawn is known."""

from dataclasses import dataclass, field

import sympy as sp
import yaml

from pinnrun.problem.build import build_problem, parse_expression
from pinnrun.problem.numeric import evaluate, substitute

PLATE = """
coordinates: {x: [-2, 2], y: [-1, 1]}
fields: [u]
parameters: {k: 3}
shapes: {hole: {disk: {center: [0, 0], radius: 0.5}}}
domain: box - hole
equations: {laplace: lap(u) = 0}
conditions: {boundary: u = x*y + x}
outputs: {flux: -k*u_x, corner: "u(2, 1)"}
exact: {u: x*y + x}
"""
WAVE = """
coordinates: {x: [0, 2*pi], t: [0, 1]}
fields: {h: {complex: true}}
periodic: [x]
equations: {wave: i*h_t + h_xx = 0}
conditions: {initial: h = exp(i*x)}
exact: {h: exp(i*(x - t))}
"""
DECAY = """
coordinates: {t: [0, 2]}
fields: [u]
equations: {decay: u_t = -u}
conditions: {initial: u = 1}
exact: {u: exp(-t)}
"""
SHEET = """
coordinates: {x: [0, 1], y: [0, 2], t: [0, 4]}
fields: [u]
equations: {heat: u_t = lap(u)}
conditions: {initial: u = x^2 + y, boundary: u = x^2 + y + 2*t}
exact: {u: x^2 + y + 2*t}
"""
BLOCK = """
coordinates: {x: [0, 1], y: [0, 2], z: [0, 3]}
fields: [u]
equations: {laplace: lap(u) = 0}
conditions: {boundary: u = x + 10*y + 100*z}
exact: {u: x + 10*y + 100*z}
"""


def problem_from(text, **sections):
    return build_problem(yaml.safe_load(text) | sections, "sample")


@dataclass
class ClosedForm:
    """What figures, predict and export ask of a Solution."""

    problem: object
    forms: dict
    constants: dict = field(default_factory=dict)
    edges: tuple = ()
    patch_boxes: tuple = ()
    windows: object = None

    def evaluate(self, expression, points):
        values = {each.symbol: sp.Float(self.constants[each.name]) for each in self.problem.unknowns if not each.of}
        return evaluate(self.problem, substitute(self.problem, expression.xreplace(values), self.forms), points)

    def enrichment_part(self, name, points):
        parts = [
            self.constants[each.coefficient] * each.basis for each in self.problem.enrichment if each.field == name
        ]
        return evaluate(self.problem, sum(parts), points)


def solved(problem, constants=None, **texts):
    """The problem's exact solution, or these expressions for its fields."""
    forms = {name: parse_expression(problem, text, name) for name, text in texts.items()}
    return ClosedForm(problem, {**problem.exact, **forms}, constants or {})
