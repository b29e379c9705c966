"""Flows and solids, stated in the many ways that users state them. They are built without the checks."""

import yaml

from pinnrun.problem.build import restore_problem

PLANE, SOLID = {"x": [0, 2], "y": [0, 1]}, {"x": [0, 2], "y": [0, 1], "z": [0, 1]}
NAVIER_STOKES = ["u*u_x + v*u_y + p_x = lap(u)/40", "u*v_x + v*v_y + p_y = lap(v)/40", "u_x + v_y = 0"]
PLANE_STRAIN = ["3*u_xx + u_yy + 2*v_xy = 0", "3*v_yy + v_xx + 2*u_xy = 0"]
NAVIER = ["[lap(u), lap(v), lap(w)] + 2*grad(div([u, v, w])) = [0, 0, 1]"]


def continuum(fields, equations, coordinates=PLANE, **sections):
    spec = {
        "coordinates": coordinates,
        "fields": fields.split() if isinstance(fields, str) else fields,
        "equations": {f"e{number}": text for number, text in enumerate(equations)},
        **{key: yaml.safe_load(value) if key != "domain" else value for key, value in sections.items()},
    }
    return restore_problem({"name": "sample", "spec": spec, "data": {}, "ends_stated": True})
