"""Problems with too few conditions on a side, or loads that cannot balance, beside the like ones that are sound."""

import pytest
from problem_text import assert_refused, notes_on

STRIP = "coordinates: {x: [0, 1], t: [0, 0.5]}\n"
SQUARE = "coordinates: {x: [0, 1], y: [0, 1]}\n"
SLAB = "coordinates: {x: [0, 1], y: [0, 1], t: [0, 1]}\n"
CUBE = "coordinates: {x: [0, 1], y: [0, 1], z: [0, 1]}\n"
LINE = "coordinates: {x: [0, 1]}\n"
DISK = "coordinates: {x: [-1, 1], y: [-1, 1]}\nshapes: {rim: {disk: {center: [0, 0], radius: 1}}}\ndomain: rim\n"
AXIS = "coordinates: {r: [0, 1], z: [0, 1]}\n"


def stated(head, fields, equations, conditions, more=""):
    """Equations and places are parted by semicolons."""
    named = "".join(f"  e{index}: {each.strip()}\n" for index, each in enumerate(equations.split(";")))
    places = "".join(f"  {each.strip()}\n" for each in conditions.split(";") if each)
    return f"{head}fields: [{fields}]\nequations:\n{named}conditions:\n{places}{more}\n"


def scalar(head, equation, conditions, more=""):
    return stated(head, "u", equation, conditions, more)


def flow(conditions, more="", head=SQUARE, rate=""):
    momentum = [f"{rate and c + rate}u*{c}_x + v*{c}_y + p_{x} = lap({c})/50" for c, x in ("ux", "vy")]
    return stated(head, "u, v, p", ";".join([*momentum, "u_x + v_y = 0"]), conditions, more)


def channel(outlet, **keys):
    return flow(f"xmin: [u = y*(1 - y), v = 0]; ymin, ymax: [u = 0, v = 0]; {outlet}", **keys)


def elastic(conditions, head=SQUARE, modulus="2e11", weight="0"):
    stresses = f"""definitions:
  G: {modulus}
  sxx: G*(3.5*u_x + 1.5*v_y)
  syy: G*(3.5*v_y + 1.5*u_x)
  sxy: G*(u_y + v_x)
  tx: sxx*nx + sxy*ny
  ty: sxy*nx + syy*ny"""
    return stated(head, "u, v", f"sxx_x + sxy_y = 0; sxy_x + syy_y = {weight}", conditions, stresses)


def solid(end):
    def stress(a, b):
        return f"({'uvw'[a]}_{'xyz'[b]} + {'uvw'[b]}_{'xyz'[a]}{' + 2*div([u, v, w])' * (a == b)})"

    balance = ";".join(f"div([{', '.join(stress(a, b) for b in range(3))}]) = 0" for a in range(3))
    loads = "".join(f"  t{a}: dot([{', '.join(stress(a, b) for b in range(3))}], [nx, ny, nz])\n" for a in range(3))
    conditions = f"xmin: [t0 = -1, t1 = 0, t2 = 0]; xmax: [t0 = 1, {end}]; rest: [t0 = 0, t1 = 0, t2 = 0]"
    return stated(CUBE, "u, v, w", balance, conditions, f"definitions:\n{loads}")


def layered(flux, joint="jump(k*dn(u)) = 0"):
    regions = "regions: {a: {where: x < 0.3, parameters: {k: 1}}, b: {parameters: {k: 40}}}"
    conditions = f"xmin: k*dn(u) = 1; xmax: k*dn(u) = {flux}; rest: dn(u) = 0; interface: [jump(u) = 0, {joint}]"
    return scalar(SQUARE, "k*lap(u) = 0", conditions, regions)


def sound(conditions):
    return stated(STRIP, "p, u", "p_t + u_x = 0; u_t + p_x = 0", f"initial: [p = x, u = 0]; {conditions}")


def exchanger(conditions, coupling=1):
    equations = f"h_t + h_x = {coupling}*(c - h); c_t - c_x = {coupling}*(h - c)"
    return stated(STRIP, "h, c", equations, f"initial: [h = 0, c = 0]; {conditions}")


START = "initial: u = 0;"
PIN = "constraints: {level: integral(u) = 0}"
INSULATED = "boundary: dn(u) = 0"
CHIP = "where(abs(x - 0.31) < 1e-3 and abs(y - 0.72) < 1e-3, 1/4e-6, 0)"
SPOT = "exp(-((x - 0.31)^2 + (y - 0.72)^2)/1e-6)/(pi*1e-6)"
JOINED = "ymin: [u = u(x, 1), u_y = u_y(x, 1)]"
FREE = "rest: [tx = 0, ty = 0]"

# Each with the place that its message must name.
LACKING = {
    "outflow alone": (scalar(STRIP, "u_t + u_x = 0", START + "xmax: u = 0"), "xmin"),
    "no boundary condition": (scalar(STRIP, "u_t = 3*u_x", START), "xmax"),
    "an open inflow": (scalar(STRIP, "u_t + u_x = 0", START + "xmin: open; xmax: u = 0"), "xmin"),
    "a flow that turns": (scalar(STRIP, "u_t + cos(5*t)*u_x = 0", START + "xmin: u = 0"), "xmax"),
    "a converging flow": (scalar(STRIP, "u_t + d((0.5 - x)*u, x) = u^2", START + "xmin: u = 0"), "xmax"),
    "backward in time": (scalar(STRIP, "u_t + u_x = 0", "final: u = 0; xmin: u = 0"), "xmax"),
    "a start in an ansatz": (scalar(STRIP, "u_t + u_x = 0", "xmax: u = 0", "ansatz: {u: x + t*net}"), "xmin"),
    "in a plane": (scalar(SLAB, "u_t + u_x + u_y = 0", START + "xmin: u = 0"), "ymin"),
    "rotation in a square": (
        scalar(SLAB, "u_t + (0.5 - y)*u_x + (x - 0.5)*u_y = 0", START + "ymin, ymax, xmax: u = 0"),
        "xmin",
    ),
    "half an inlet": (
        scalar(SLAB, "u_t + u_x = 0", START + "inlet: u = 0", "places: {inlet: xmin where y < 0.5}"),
        "xmin",
    ),
    "in space": (scalar(CUBE[:-2] + ", t: [0, 1]}\n", "u_t + u_x - u_z = 0", START + "xmin: u = 0"), "zmax"),
    "steady": (scalar(SQUARE, "u_x + 2*u_y = 0", "xmin: u = y"), "ymin"),
    "steady, on one outflow": (scalar(SQUARE, "u_x + 2*u_y + u = 0", "xmax: u = y"), "ymax"),
    "steady in space": (scalar(CUBE, "u_x + u_y + u_z = 0", "xmin, ymin: u = 0"), "zmin"),
    "steady and curved": (scalar(SQUARE, "-y*u_x + x*u_y = 0", "ymin: u = x"), "xmax"),
    "steady, two species": (stated(SQUARE, "a, b", "a_x = b - a; b_x = a - b", "xmin: a = 1"), "xmin"),
    "sound": (sound("xmin: [p = 0, u = 0]"), "xmax"),
    "the wave that leaves": (sound("xmin: p - u = 0; xmax: u = 0"), "xmin"),
    "counterflow": (exchanger("xmin: [h = 1, c = 0]"), "xmax"),
    "two streams, each at its outlet": (exchanger("xmin: c = 0; xmax: h = 1", 0), "xmin"),
    "a string with an open end": (
        scalar(STRIP, "u_tt = u_xx", "initial: [u = 0, u_t = 0]; xmin: [u = t, u_x = 0]; xmax: open"),
        "xmax",
    ),
    "heat": (scalar(STRIP, "u_t = u_xx", START + "xmin: u = 1; xmax: open"), "xmax"),
    "a diffusing outflow": (scalar(STRIP, "u_t + u_x = u_xx/1000", START + "xmin: u = 1; xmax: open"), "xmax"),
    "a potential": (scalar(SQUARE, "lap(u) = 1", "ymax: open; rest: u = 0"), "ymax"),
    "a pinned potential": (scalar(SQUARE, "lap(u) = 1", "xmin, xmax, ymin: u = 0", PIN), "ymax"),
    "a bore is no axis": (
        scalar(AXIS.replace("r: [0,", "r: [0.2,"), "u_rr + u_r/r + u_zz = 0", "rmin: open; rest: u = z"),
        "rmin",
    ),
    "a plate": (scalar(SQUARE, "lap(lap(u)) = 1", "xmax: [u = 0, open]; rest: [u = 0, dn(u) = 0]"), "xmax"),
    "a roller with no shear": (elastic("xmax: [u = 0, open]; rest: [u = 0, v = 0]"), "xmax"),
    "an outlet": (channel("xmax: p = 0"), "xmax"),
    "an open outlet": (channel("xmax: [p = 0, open]"), "xmax"),
    "a pinned outlet": (channel("xmax: open", more="constraints: {level: 'p(1, 0.5) = 0'}"), "xmax"),
    "an outlet in time": (channel("xmax: [p = 0, open]; initial: [u = 0, v = 0]", head=SLAB, rate="_t + "), "xmax"),
    "an outlet between periodic walls": (
        flow("xmin: [u = 1, v = 0]; xmax: p = 0; ymin: [u = u(x, 1), v = v(x, 1), p = p(x, 1), u_y = u_y(x, 1)]"),
        "xmax",
    ),
    "a wall with no word on slip": (flow("ymin: [v = 0, open]; rest: [u = 1, v = 0]"), "ymin"),
    "seepage": (
        stated(SQUARE, "p, u, v", "u = -p_x; v = -p_y; u_x + v_y = 0", "xmin: p = 1; xmax: p = 0; ymin: v = 0"),
        "ymax",
    ),
}

UNBALANCED = {
    "a net source": scalar(SQUARE, "lap(u) = 1", INSULATED),
    "with its mean fixed": scalar(SQUARE, "lap(u) = cos(pi*x) + 1e-3", INSULATED, PIN),
    "up to a constant": scalar(SQUARE, "lap(u) = x", INSULATED).replace("[u]", "{u: {up_to: constant}}"),
    "on a line": scalar(LINE, "u_xx = 1", "xmin: u_x = 0; xmax: u_x = 1.001"),
    "in other units": scalar(
        "coordinates: {x: [0, 1e-5], y: [0, 3e-6]}\n",
        "400*lap(u) = -1e12",
        "xmax: -400*dn(u) = 0.999e7; rest: dn(u) = 0",
    ),
    "a disk": scalar(DISK, "lap(u) = 2", "rim: dn(u) = 1.001"),
    "a cube": scalar(CUBE, "lap(u) = 1", "xmax: dn(u) = 0.999; rest: dn(u) = 0"),
    "periodic": scalar(SQUARE, "lap(u) = sin(2*pi*x) + 1e-3", "", "periodic: [x, y]"),
    "periodic by penalty": scalar(LINE, "u_xx = sin(2*pi*x) + 1e-3", "xmin: [u(0) = u(1), u_x(0) = u_x(1)]", PIN),
    "by penalty in a plane": scalar(SQUARE, "lap(u) = 1", f"{JOINED}; xmin, xmax: dn(u) = 0.501"),
    "periodic in time": scalar(STRIP, "u_t = u_xx + sin(4*pi*t) + 1e-3", INSULATED, "periodic: [t]"),
    "a duty cycle": scalar(STRIP, "u_t = u_xx + step(0.15 - t) - 0.299", f"initial: u = u(x, 0.5); {INSULATED}"),
    "advection between walls": scalar(LINE, "u_xx - u_x = exp(x)*(cos(pi*x) + 1e-3)", INSULATED),
    "a varying conductor": scalar(SQUARE, "div((1 + x^2)*grad(u)) = 2", "xmax: dn(u) = 1.01; rest: dn(u) = 0"),
    "a divergence times a factor": scalar(SQUARE, "(1 + x)*lap(u) = 1", INSULATED),
    "a nonlinear conductor": scalar(SQUARE, "div((1 + u^2)*grad(u)) = 1", INSULATED),
    "a nonlinear flux": scalar(LINE, "d((1 + u^2)*u_x, x) = 1", "boundary: (1 + u^2)*dn(u) = 0.501"),
    "a cylinder": scalar(AXIS, "u_rr + u_r/r + u_zz = 2", "rmin: open; rmax: u_r = 1.001; rest: u_z = 0"),
    "polar coordinates": scalar(AXIS, "r^2*u_rr + r*u_r + u_zz = 0", "rmin: open; rmax: u_r = 1", "periodic: [z]"),
    "a sphere": scalar("coordinates: {r: [0, 1]}\n", "u_rr + 2*u_r/r = 3", "rmin: u_r = 0; rmax: u_r = 1.01"),
    "a globe": scalar(
        "coordinates: {a: [0, pi], b: [0, 2*pi]}\n",
        "u_aa + cos(a)/sin(a)*u_a + u_bb/sin(a)^2 = cos(a) + 1e-3",
        "amin, amax: open",
        "periodic: [b]",
    ),
    "two materials": layered(-0.999),
    "a source on a joint": layered(-1, "jump(k*dn(u)) = 0.01"),
    "a chip": scalar(SQUARE, f"lap(u) = {CHIP} - 0.999", INSULATED),
    "a spot": scalar(SQUARE, f"lap(u) = {SPOT}", INSULATED),
    "more in than out": channel("xmax: [u = 0.999*y*(1 - y), v = 0]"),
    "a flow with no way out": channel("xmax: [u = 0, v = 0]; initial: [u = 0, v = 0]", head=SLAB, rate="_t + "),
    "only at some times": scalar(STRIP, "u_xx = max(t - 0.4, 0)", INSULATED),
    "a net force": elastic(f"xmin: [tx = -1e6, ty = 0]; xmax: [tx = 1.001e6, ty = 0]; {FREE}"),
    "a weight on rollers": elastic(f"xmin: [u = 0, ty = 0]; {FREE}", weight="1e4"),
    "a net moment": elastic(f"xmin: [tx = 0, ty = -1]; xmax: [tx = 0, ty = 1]; {FREE}", modulus="1 + x*y"),
    "a twisted solid": solid("t1 = 1e-2*(z - 0.5), t2 = 0"),
    "a free beam": scalar(LINE, "u_xxxx = x - 0.5", "boundary: [u_xx = 0, u_xxx = 0]"),
}

SOUND = {
    "inflow from the right": scalar(STRIP, "u_t = 3*u_x", START + "xmax: u = 0; xmin: open"),
    "a slope at the inflow": scalar(STRIP, "u_t + u_x = 0", START + "xmin: u_x = 0"),
    "a diverging flow": scalar(STRIP, "u_t + (x - 0.5)*u_x = 0", START),
    "a flow that rests at its ends": scalar(STRIP, "u_t - sin(pi*x)*u_x = 0", START),
    "backward in time": scalar(STRIP, "u_t + u_x = 0", "final: u = 0; xmax: u = 0"),
    "periodic in time": scalar(STRIP, "u_t + u_x = 0", "xmax: u = sin(4*pi*t)", "periodic: [t]"),
    "births": scalar(STRIP, "u_t + u_x = -u", "initial: u = 1", "constraints: {births: 'u(0, t) = integral(u)'}"),
    "a speed that depends on the solution": scalar(STRIP, "u_t + u*u_x = 0", "initial: u = x - 0.5"),
    "rotation in a disk": scalar(DISK.replace("1]}", "1], t: [0, 1]}", 1), "u_t - y*u_x + x*u_y = 0", START),
    "a closed eddy": scalar(SLAB, "u_t + sin(pi*x)*cos(pi*y)*u_x - cos(pi*x)*sin(pi*y)*u_y = 0", START),
    "a jet": scalar(
        SLAB, "u_t + max(0.5 - y, 0)*u_x = 0", START + "inlet: u = 1", "places: {inlet: xmin where y < 0.5}"
    ),
    "wherever it enters": scalar(SLAB, "u_t + u_x - u_y = 0", START + "boundary: min(nx - ny, 0)*u = 0"),
    "steady, from its far ends": scalar(SQUARE, "u_x + 2*u_y = 0", "xmax, ymax: u = y"),
    "steady, from either end": scalar(SQUARE, "u_x + u_y = 0", "xmin, xmax: u = y"),
    "steady, two species": stated(SQUARE, "a, b", "a_x = b - a; b_x = a - b", "xmin: a = 1; xmax: b = 0"),
    "sound": sound("xmin: p + u = 0; xmax: u = 0"),
    "a wave in first order": stated(
        STRIP, "u, p, q", "u_t = p; p_t = q_x; q_t = p_x", "initial: [u = 0, p = 0, q = 0]; boundary: u = t^2"
    ),
    "sound in a room": stated(
        SLAB,
        "p, u, v",
        "p_t + u_x + v_y = 0; u_t + p_x = 0; v_t + p_y = 0",
        "initial: [p = x, u = 0, v = 0]; boundary: u*nx + v*ny = 0",
    ),
    "counterflow": exchanger("xmin: h = 1; xmax: c = 0"),
    "heat, sideways": scalar(STRIP, "u_t = u_xx", START + "xmin: [u = t, u_x = 0]; xmax: open"),
    "an axis": scalar(AXIS, "u_rr + u_r/r + u_zz = 0", "rmin: open; rest: u = z"),
    "nearly an axis": scalar(
        AXIS.replace("r: [0,", "r: [1e-6,"), "d(r*u_r, r) + r*u_zz = 0", "rmin: open; rest: u = z"
    ),
    "an option's price": scalar(STRIP, "u_t + x^2*u_xx + x*u_x = u", "final: u = x; xmin: open; xmax: u = 1"),
    "a wave along a coordinate": scalar(SQUARE, "u_yy = u_xx", "ymin: [u = 0, u_y = 1]; ymax: open; rest: u = 0"),
    "a mirror in the inputs": scalar(SQUARE, "lap(u) = 1", "xmin: open; rest: u = 0", "inputs: [x^2, y]"),
    "an outlet with no traction": channel("xmax: [u_x/50 - p = 0, v_x = 0]"),
    "an outlet with a pressure": channel("xmax: [p = 0, v = 0]"),
    "as much in as out": channel("xmax: [u = pi*sin(pi*y)/12, v = 0]"),
    "a turning wall": flow("rim: [u = -y, v = x]", head=DISK),
    "walls that are at rest but for rounding": flow("boundary: [u = sin(pi*x)^2*sin(pi*y), v = sin(pi*x)*sin(pi*y)]"),
    "by penalty in a plane": scalar(SQUARE, "lap(u) = 1", f"{JOINED}; xmin, xmax: dn(u) = 0.5"),
    "equal ends with unequal slopes": scalar(LINE, "u_xx = 1", "xmin: u(0) = u(1); xmax: u = 0"),
    "a fast load in a period": scalar(STRIP, "u_t = u_xx + sin(36*pi*t)^2 - 0.5", INSULATED, "periodic: [t]"),
    "a duty cycle": scalar(STRIP, "u_t = u_xx + step(0.15 - t) - 0.3", INSULATED, "periodic: [t]"),
    "a flash in each period": scalar(
        STRIP, "u_t = u_xx + exp(-(t - 0.2)^2/1e-8)/(1e-4*sqrt(pi)) - 2", INSULATED, "periodic: [t]"
    ),
    "advection between walls": scalar(LINE, "u_xx - u_x = exp(x)*cos(pi*x)", INSULATED),
    "a strong drift out of a wall": scalar(LINE, "1e-3*u_xx + u_x = 1", "xmin: u = 0; xmax: u_x = 0"),
    "a strong drift into a wall": scalar(LINE, "1e-2*u_xx - u_x = 1", "xmin: u_x = 0; xmax: u = 0"),
    "a step": scalar(SQUARE, "lap(u) = where(x + y < 0.6, 1, 0) - 0.18", INSULATED, PIN),
    "a chip": scalar(SQUARE, f"lap(u) = {CHIP} - 1", INSULATED, PIN),
    "a spot": scalar(SQUARE, f"lap(u) = {SPOT}", "boundary: dn(u) = 0.25", PIN),
    "a singular source": scalar(SQUARE, "lap(u) = 0.5/sqrt(x) - 1", INSULATED, PIN),
    "many waves": scalar(SQUARE, "lap(u) = sin(200*pi*x)^2 - 0.5", INSULATED, PIN),
    "a part of a face": scalar(
        SQUARE, "lap(u) = 0", "hot: dn(u) = 9; ymin: dn(u) = -1; rest: dn(u) = 0", "places: {hot: ymin where x < 0.1}"
    ),
    "a rounded constant": scalar(SQUARE, "lap(u) = sin(pi*x) - 0.63662", INSULATED, PIN),
    "a slight loss": scalar(SQUARE, "lap(u) = 1e-9*u - 1", INSULATED),
    "a slight loss at a wall": scalar(SQUARE, "lap(u) = -1", "xmax: dn(u) + 1e-9*u = 0; rest: dn(u) = 0"),
    "radiation": scalar(LINE, "d((200 + x)*u_x, x) = -1e4", "boundary: -(200 + x)*dn(u) = 5.67e-8*u^4"),
    "a cooled sphere": scalar("coordinates: {r: [0, 1]}\n", "u_rr + 2*u_r/r = -1", "rmin: u_r = 0; rmax: u_r = -u"),
    "a way out through an insulator": scalar(
        LINE,
        "k*u_xx = -1",
        "xmin: u_x = 0; xmax: u = 0; interface: [jump(u) = 0, jump(k*dn(u)) = 0]",
        "regions: {metal: {where: x < 0.9, parameters: {k: 1}}, glass: {parameters: {k: 1e-10}}}",
    ),
    "a conductivity that dies away": scalar(LINE, "d(exp(-50*x)*u_x, x) = 1", "xmin: u_x = 0; xmax: u = 0"),
    "steady and curved": scalar(SQUARE, "-y*u_x + x*u_y = 0", "ymin, xmax: u = x"),
    "a thermostat": scalar(LINE, "u_xx = step(u - 300)*2 - 1", INSULATED),
    "a small sink": scalar(SQUARE, f"lap(u) = {SPOT}*u - 1", INSULATED),
    "a small region that absorbs": scalar(
        SQUARE,
        "lap(u) = c*u - 1",
        INSULATED + "; interface: [jump(u) = 0, jump(dn(u)) = 0]",
        "regions: {a: {where: (x - 0.3)^2 + (y - 0.6)^2 < 1e-4, parameters: {c: 9}}, b: {parameters: {c: 0}}}",
    ),
    "a small drain": scalar(SQUARE, "lap(u) = -1", "ymax: dn(u) = -exp(-(x - 0.3)^2/1e-8)*u; rest: dn(u) = 0"),
    "an unknown that restores it": scalar(LINE, "u_xx = x - c", INSULATED, "unknowns: {c: {guess: 0}}\n" + PIN),
    "an integral that restores it": scalar(LINE, "u_xx = x - integral(u)", INSULATED),
    "not in divergence form": scalar(LINE, "where(x < 0.5, 1, 2)*u_xx = where(x < 0.5, 1, -2)", INSULATED, PIN),
    "a slope where a flux is due": scalar(LINE, "d((1 + u^2)*u_x, x) = 1", "xmin: u_x = 0; xmax: u_x = 0.5"),
    "heat that builds up": scalar(STRIP, "u_t = u_xx + 1", START + INSULATED),
    "a well in an ansatz": scalar(DISK, "lap(u) = 0", "rim: dn(u) = 2", "ansatz: {u: log(x^2 + y^2) + net}"),
    "a cylinder": scalar(AXIS, "u_rr + u_r/r + u_zz = 2", "rmin: open; rmax: u_r = 1; rest: u_z = 0"),
    "two materials": layered(-1),
    "a source on a joint": layered(-0.5, "jump(k*dn(u)) = 0.5"),
    "a bar in tension": elastic(f"xmin: [tx = -1e6, ty = 0]; xmax: [tx = 1e6, ty = 0]; {FREE}"),
    "a disk under pressure": elastic("rim: [tx = -nx, ty = -ny]", DISK),
    "shear and bending": elastic(f"xmin: [tx = 12*(y - 0.5), ty = -1]; xmax: [tx = 0, ty = 1]; {FREE}"),
    "a solid in tension": solid("t1 = 0, t2 = 0"),
}


@pytest.mark.parametrize("name", LACKING)
def test_too_few_conditions_on_a_side_are_refused(name):
    text, place = LACKING[name]
    assert_refused(text, place, "not unique")


@pytest.mark.parametrize("name", UNBALANCED)
def test_loads_that_are_out_of_balance_are_refused(name):
    assert_refused(UNBALANCED[name], "out of balance")


@pytest.mark.parametrize("name", SOUND)
def test_a_sound_problem_passes_without_a_word(name):
    assert notes_on(SOUND[name]) == []


def test_a_message_says_what_is_wrong_and_what_to_write():
    assert_refused(LACKING["outflow alone"][0], "inflow", "`xmin: u = 0`")
    assert_refused(LACKING["an open outlet"][0], "conditions.xmax", "`xmax: [p = 0, v = 0]`")
    assert_refused(UNBALANCED["more in than out"], "equations.e2", "xmin and xmax", "0.1%")
    assert_refused(UNBALANCED["a net moment"], "moment")


@pytest.mark.parametrize("text", [LACKING["heat"][0], UNBALANCED["only at some times"]])
def test_observations_may_settle_what_the_conditions_do_not(text):
    (note,) = notes_on(text + "observations: {probe: {source: probe.csv}}", probe="x,t,u\n0.5,0.1,2\n0.2,0.3,3\n")
    assert note.startswith("observations.probe")
