"""Problems that are unusual and right. The checks must let each pass without a word."""

import pytest
from problem_text import ROD, SHEET, WALL, changed, notes_on

SQUARE = "coordinates: {x: [0, 1], y: [0, 1]}\n"
LINE = "coordinates: {x: [0, 1]}\nfields: [u]\n"
STRIP = "coordinates: {x: [0, 1], t: [0, 1]}\nfields: [u]\n"

VALID = {
    "eigenvalue": LINE
    + """unknowns: {lambda: {guess: 9, truth: pi^2}}
equations: {mode: -u_xx = lambda*u}
conditions: {boundary: u = 0}
constraints: {norm: integral(u^2) = 1}
exact: {u: sqrt(2)*sin(pi*x)}""",
    "eigenvalue with no truth": LINE
    + """unknowns: {lambda: {guess: 9}}
equations: {mode: -u_xx = lambda*u}
conditions: {xmin: [u = 0, u_x = 1], xmax: u = 0}
exact: {u: sin(pi*x)/pi}""",
    "boundary values in time": """coordinates: {t: [0, 2]}
fields: [h, v]
equations: {rise: h_t = v, fall: v_t = -10}
conditions: {initial: h = 0, final: h = 0}
exact: {h: 5*t*(2 - t), v: 10 - 10*t}""",
    "backward from a final value": STRIP
    + """equations: {price: u_t + u_xx = 0}
conditions: {final: u = sin(pi*x), boundary: u = 0}""",
    "constraints in place of conditions": LINE
    + """equations: {bend: u_xx = 2}
constraints: {middle: u(0.5) = 0.25, mean: integral(u*x) = 0.25}
exact: {u: x^2}""",
    "all conditions at one end": LINE
    + """equations: {spring: u_xx = -u}
conditions: {xmin: [u = 0, u_x = 1]}
exact: {u: sin(x)}""",
    "Blasius": """coordinates: {eta: [0, 10]}
fields: [f]
equations: {layer: 2*f_etaetaeta + f*f_etaeta = 0}
conditions: {etamin: [f = 0, f_eta = 0], etamax: f_eta = 1}""",
    "inflow only": STRIP
    + """equations: {transport: u_t + u_x = 0}
conditions: {initial: u = sin(x), xmin: u = -sin(t)}
exact: {u: sin(x - t)}""",
    "steady inflow in a plane": SQUARE
    + """fields: [c]
equations: {transport: c_x + 2*c_y = 0}
conditions: {"xmin, ymin": c = 2*x - y}""",
    "marching along a channel": SQUARE
    + """fields: [T]
equations: {heat: y*(1 - y)*T_x = T_yy}
conditions: {xmin: T = 0, "ymin, ymax": T = x}""",
    "Stokes flow": SQUARE
    + """fields: {u: {}, v: {}, p: {up_to: constant}}
equations:
  momentum: lap([u, v]) = grad(p)
  mass: div([u, v]) = 0
conditions:
  boundary: [u = y*(1 - y), v = 0]
constraints:
  gauge: p(0.5, 0.5) = 0
exact: {u: y*(1 - y), v: 0, p: -2*x}""",
    "Navier-Stokes with no initial pressure": """coordinates: {x: [0, 2*pi], y: [0, 2*pi], t: [0, 1]}
fields: [u, v, p]
periodic: [x, y]
equations:
  along_x: u_t + u*u_x + v*u_y = -p_x + lap(u)
  along_y: v_t + u*v_x + v*v_y = -p_y + lap(v)
  mass: u_x + v_y = 0
conditions: {initial: [u = sin(x)*cos(y), v = -cos(x)*sin(y)]}
exact: {u: sin(x)*cos(y)*exp(-2*t), v: -cos(x)*sin(y)*exp(-2*t), p: (cos(2*x) + cos(2*y))*exp(-4*t)/4}""",
    "vorticity, started by its stream function": """coordinates: {x: [0, 1], y: [0, 1], t: [0, 1]}
fields: [psi, w]
equations: {vorticity: w_t = lap(w), stream: lap(psi) = -w}
conditions: {initial: psi = 0, boundary: [psi = 0, dn(psi) = t*y]}""",
    "consolidation": """coordinates: {z: [0, 1], t: [0, 1]}
fields: [w, p]
equations: {balance: w_zz = p_z, mass: p_t + w_zt = p_zz}
conditions: {initial: p = 1, zmin: [w = 0, p_z = 0], zmax: [w_z = -1, p = 0]}""",
    "clamped plate": SQUARE
    + """fields: [w]
equations: {bending: lap(lap(w)) = 1}
conditions: {boundary: [w = 0, dn(w) = 0]}""",
    "cantilever beam": LINE
    + """equations: {bending: u_xxxx = 24}
conditions: {xmin: [u = 0, u_x = 0], xmax: [u_xx = 0, u_xxx = 0]}
exact: {u: x^2*(x^2 - 4*x + 6)}""",
    "third order": STRIP
    + """equations: {kdv: u_t + u*u_x + u_xxx = 0}
conditions: {initial: u = 0, xmin: u = t, xmax: [u = 0, u_x = 0]}""",
    "periodic by penalty": STRIP
    + """equations: {heat: u_t = u_xx}
conditions:
  initial: u = cos(2*pi*x)
  xmin: [u(0, t) = u(1, t), u_x(0, t) = u_x(1, t)]
exact: {u: cos(2*pi*x)*exp(-4*pi^2*t)}""",
    "periodic by penalty in a plane": changed(SHEET, "ymin, ymax: dn(T) = 0", "ymin: [T = T(x, 1), T_y = T_y(x, 1)]"),
    "periodic in time": changed(ROD, "  initial: u = sin(pi*x)\n", "") + "periodic: [t]",
    "periodic by its inputs": changed(SHEET, "  ymin, ymax: dn(T) = 0\n", "") + "inputs: [x, sin(2*pi*y), cos(2*pi*y)]",
    "pure Neumann": SQUARE
    + """fields: [u]
equations: {poisson: -lap(u) = pi^2*cos(pi*x)}
conditions: {boundary: dn(u) = 0}
constraints: {mean: integral(u) = 0}
exact: {u: cos(pi*x)}""",
    "ball": """coordinates: {x: [-1, 1], y: [-1, 1], z: [-1, 1]}
fields: [u]
shapes: {drop: {ball: {center: [0, 0, 0], radius: 1}}}
domain: drop
equations: {poisson: lap(u) = -6}
conditions: {drop: dn(u) + u = -2}
exact: {u: 1 - x^2 - y^2 - z^2}""",
    "cylindrical": """coordinates: {r: [0, 1], theta: [0, 2*pi], z: [0, 1]}
fields: [u]
periodic: [theta]
equations:
  laplace: d(r*u_r, r)/r + u_thetatheta/r^2 + u_zz = 0
conditions: {rmin: open, rest: u = z*r*cos(theta)}
exact: {u: z*r*cos(theta)}""",
    "complex": """coordinates: {x: [0, 1]}
fields: {p: {complex: true}}
equations: {helmholtz: p_xx + 25*p = 0}
conditions: {xmin: p = 1, xmax: dn(p) = 5*i*p}
exact: {p: exp(5*i*x)}""",
    "curl of a curl": SQUARE
    + """fields: [a, b]
definitions: {curl: b_x - a_y}
equations: {first: curl_y + a = 1, second: -curl_x + b = 0}
conditions: {boundary: a*ny - b*nx = 0}""",
    "every condition in an ansatz": STRIP
    + """equations: {wave: u_tt = u_xx}
ansatz: {u: sin(pi*x) + t^2*x*(1 - x)*net}""",
    "a Cauchy problem": changed(changed(SHEET, "T = 300", "[T = 0, T_x = 1]"), "T = 301", "open"),
    "a kink under one derivative": changed(ROD, "k*u_xx", "d((1 + abs(x - 0.5))*u_x, x)"),
    "a continuous choice under a derivative": changed(ROD, "k*u_xx", "d(where(x < 0.5, 1, 2*x)*u_x, x)"),
    "a power law": changed(ROD, "k*u_xx", "d(abs(u_x)*u_x, x) + d(max(u, 0)^2, x, x)"),
    "a jump outside a derivative": changed(ROD, "k*u_xx", "where(x < 0.5, 1, 2)*u_xx + step(x - 0.3)"),
    "a jump in time under a derivative in space": changed(ROD, "k*u_xx", "d((1 + step(t - 1))*u_x, x)"),
    "a jump outside the domain": changed(ROD, "k*u_xx", "d((1 + step(x - 3) + step(x))*u_x, x)"),
    "a jump at an interface": changed(WALL, "k*T_x, x", "where(x < 0.25, 1, 3)*T_x, x"),
    "a coefficient that varies in its region": changed(WALL, "k: 3", "k: 3 + x*T"),
    "an exact form with a kink": WALL + "exact: {T: where(x < 0.25, 2*x, (1 + 2*x)/3)}",
    "contact resistance": changed(WALL, "jump(T) = 0", "k*dn(T) = 2*jump(T)")
    + "exact: {T: where(x < 0.25, x, 1 + (x - 1)/3)}",
    "a delay": """coordinates: {t: [0, 3]}
fields: [y]
equations:
  lag: y_t = -where(t < 1, 1, y(t - 1))
conditions: {initial: y = 1}""",
    "a start that is only a limit": changed(
        changed(ROD, "u = sin(pi*x)", "u = 0"), "xmin: u = 0", "xmin: u = 1"
    ).replace("xmax: u = 0", "xmax: u = erfc(x/sqrt(2*t))")
    + "exact: {u: erfc(x/sqrt(2*t))}",
    "a guarded root": changed(ROD, "k*u_xx", "k*u_xx + where(x > 0.5, sqrt(x - 0.5)*u, 0) + log(u - 300)"),
}


@pytest.mark.parametrize("name", VALID)
def test_is_accepted(name):
    assert notes_on(VALID[name]) == []


def test_constraints_stand_in_for_conditions_with_a_note():
    text = changed(ROD, "  xmax: u = 0\n", "") + "constraints: {mass: integral(u) = 2/pi}"
    (note,) = notes_on(text)
    assert "xmax" in note and "constraints" in note


def test_observations_stand_in_for_conditions():
    text = ROD.partition("conditions")[0] + "observations: {probe: {source: probe.csv}}"
    (note,) = notes_on(text, probe="x,t,u\n0.5,1,2\n0.2,1,3\n")
    assert note.startswith("observations.probe")


def test_a_count_that_is_in_doubt_is_only_noted():
    flow = VALID["Stokes flow"].partition("constraints")[0]
    outlet = changed(changed(flow, "  boundary:", "  xmax: p = 0\n  rest:"), "lap([u, v])", "(1 + u^2)*lap([u, v])")
    (note,) = notes_on(outlet)
    assert "xmax" in note
    assert notes_on(changed(outlet, "p = 0", "[p = 0, open]")) == []


def test_a_condition_on_a_periodic_face_is_noted():
    assert "xmax" in notes_on(ROD + "periodic: [x]")[0]


def test_a_rounded_constant_in_exact_is_noted():
    (note,) = notes_on(ROD + "exact: {u: sin(pi*x)*exp(-4.935*t)}")
    assert "equations.heat" in note
