"""A good problem with one mistake in it, and the words that its refusal must have."""

import pytest
from problem_text import ROD, SHEET, WALL, assert_refused, build, changed

from pinnrun.problem import limits

WAVE = changed(changed(ROD, "u_t =", "u_tt ="), "u = sin(pi*x)", "[u = sin(pi*x), u_t = 0]")
BEAM = """
coordinates: {x: [0, 1]}
fields: [w]
equations: {bending: w_xxxx = 1}
conditions: {xmin: [w = 0, w_x = 0], xmax: [w = 0, w_xx = 0]}
"""
CHAIN = """
coordinates: {t: [0, 1]}
fields: [A, B]
equations: {parent: A_t = -A, daughter: B_t = A - 2*B}
conditions: {initial: [A = 1, B = 0]}
"""
SOLID = """
coordinates: {x: [0, 1], y: [0, 1]}
fields: [u, v]
equations:
  balance: lap([u, v]) + 2*grad(div([u, v])) = [0, 1]
conditions: {xmin: [u = 0, v_x = 0], rest: [u = 0, v = 0]}
"""
HOLED = SHEET + "  hole: T = 0\nshapes: {hole: {disk: {center: [1, 0.5], radius: 0.2}}}\ndomain: box - hole\n"
RING = changed(ROD, "  xmin: u = 0\n  xmax: u = 0\n", "periodic: [x]\n")
DECAY = ROD + "exact: {u: sin(pi*x)*exp(-k*pi^2*t)}"
KELVIN = SHEET + "exact: {T: 300 + x/2}"
LAYERS = WALL + "exact: {T: where(x < 0.25, 2*x, (1 + 2*x)/3)}"
BUILT_IN = changed(ROD, "  xmin: u = 0\n  xmax: u = 0\n", "ansatz: {u: x*(1 - x)*net}\n")

CHANGES = [
    # Names and syntax.
    (ROD, "k*u_xx", "kk*u_xx", "equations.heat", "kk", "k"),
    (ROD, "u_xx", "u_yy", "u_yy"),
    (ROD, "[u]", "{u: {guess: 2*u}}", "fields.u.guess", "depends on u"),
    (ROD, "[u]", "{u: {guess: log(x - 0.5)}}", "fields.u.guess", "no finite value"),
    (ROD, "[u]", "[{u: {guess: i*x}}, {v: {complex: true}}]", "fields.u.guess", "complex"),
    (ROD, "sin(pi*x)", "sine(pi*x)", "sine", "sin"),
    (ROD, "pi*x", "2 pi*x", "initial", "*"),
    (ROD, "pi*x", "2x", "initial", "*"),
    (ROD, "k*u_xx", "k(u_xx)", "*"),
    (ROD, "pi*x)", "pi*x", "brackets"),
    (ROD, "u_t =", "u_t ==", "heat"),
    (ROD, "u_t =", "u_t -", "left = right"),
    (ROD, "u_xx", "u''", "u_x"),
    (ROD, "k*u_xx", "–k*u_xx", "minus"),
    (ROD, "u_t =", "i*u_t =", "complex: true"),
    (ROD, "k: 0.5", "k: 0,5", "parameters.k", "decimal point"),
    (ROD, "k: 0.5", "k: 0.5 W", "parameters.k"),
    (ROD, "k: 0.5", "k: 2*c\n  c: k/2", "k", "c", "itself"),
    (ROD, "k: 0.5", "k: 1 + x", "parameters.k", "definitions"),
    (ROD, "k: 0.5", "k: 1/0", "parameters.k"),
    (ROD, "k: 0.5", "k: sqrt(-1)", "parameters.k"),
    (ROD, "k: 0.5", "k: 0.5\n  u: 1", "u", "already"),
    (ROD, "k*u_xx", "dn(u)", "boundary"),
    (ROD, "xmin: u = 0", "xmin: jump(u) = 0", "interface"),
    (ROD, "xmin: u = 0", "xmin: k = 0", "xmin"),
    (ROD, "conditions:", "condtions:", "conditions"),
    (ROD, "[0, 1]", "[1, 0]", "coordinates.x"),
    (ROD, "[0, 1]", "[0, 1e308]", "coordinates.x"),
    (SHEET, "y: [0, 1]", "y: [0, 1], r: [0, 1]", "Cartesian", "d(r*u_r, r)/r"),
    # Code.
    (ROD, "u_xx", "__import__('os').getcwd()", "heat"),
    (ROD, "u_xx", "u.__class__", "heat"),
    (ROD, "u_xx", "eval(u)", "eval"),
    (ROD, "0.5", "${oc.env:HOME}", "oc.env"),
    (ROD, "0.5", "!!python/object/apply:os.getcwd []", "tags"),
    (ROD, "fields", "hydra: {callbacks: {}}\nfields", "hydra"),
    (ROD, "fields", "recipe: {hydra: {callbacks: {}}}\nfields", "hydra"),
    # YAML's traps.
    (ROD, "xmax: u = 0", "xmin: u = 1", "xmin", "twice"),
    (ROD, "xmax: u = 0", "xmax:\n    - - u_x = 1", "xmax", "sign"),
    (ROD, "heat: u_t =", "heat:\n    - u_t =", "heat", "sign"),
    (ROD, "heat: u_t =", "heat: - u_t =", "line 7", "quotes"),
    (ROD, "  k:", "\tk:", "tabs"),
    (ROD, "  k:", "\xa0\xa0k:", "line 5", "no-break"),
    (ROD, "k: ", "k:\xa0", "line 5", "no-break"),
    (ROD, "coordinates", "```yaml\ncoordinates", "fence"),
    (WALL, "k: 3", "k: 3,5", "decimal point"),
    (CHAIN, "{initial:", "{final, initial:", "final", "quotes"),
    # Places.
    (ROD, "initial:", "inital:", "initial"),
    (ROD, "xmax:", "right:", "right", "xmax"),
    (ROD, "xmax:", "boundary:", "xmin", "boundary"),
    (ROD, "xmax:", "xmin, xmax:", "xmin"),
    (ROD, "xmin: u = 0\n  xmax: u = 0", "boundary: u = 0\nperiodic: [x]", "boundary", "periodic"),
    (SHEET, "xmin:", "initial:", "initial", "t"),
    (ROD, "xmax:", "x = s(t):", "moves", "mapped"),
    (ROD, "xmax: u = 0", "xmax: u(u, t) = 0", "moves", "mapped"),
    (ROD, "fields", "places: {melt: xmax where x < t}\nfields", "places.melt", "mapped"),
    (ROD, "xmax: u = 0", "xmax: u = integral(u, t)", "past", "field"),
    (CHAIN, "-A,", "-integral(A),", "past", "field"),
    (SHEET, "fields", "places: {patch: ymax where x > 5}\nfields", "patch"),
    (SHEET, "fields", "focus: {where: x > 5}\nfields", "focus.where"),
    (SHEET, "fields", "outputs: {flux: integral(dn(T), xmxa)}\nfields", "outputs.flux", "xmax"),
    (SHEET, "fields", "outputs: {probe: T(0.5, 1.5)}\nfields", "outputs.probe", "outside"),
    (HOLED, "fields", "outputs: {probe: T(1, 0.5)}\nfields", "outputs.probe", "outside"),
    (HOLED, "[1, 0.5]", "[5, 5]", "hole"),
    (HOLED, "domain: box - hole\n", "", "hole"),
    (CHAIN, "= -A", "= -A(t - 0.5)", "parent", "outside"),
    # Too little is said.
    (ROD, "  xmax: u = 0\n", "", "xmax", "open"),
    (ROD, "xmax: u = 0", "xmax:", "xmax"),
    (ROD, "  initial: u = sin(pi*x)\n", "", "initial", "u"),
    (ROD, "[u]", "[u, v]", "fields", "v"),
    (ROD, "  heat: u_t = k*u_xx\n", "", "equations"),
    (ROD, "fields", "unknowns: {c: {guess: 1}}\nfields", "unknowns.c"),
    (ROD, "fields", "observations: {lab: {source: reference}}\nfields", "observations.lab", "exact"),
    (WAVE, ", u_t = 0", "", "u_t"),
    (WAVE, "u_t = 0", "u = 0", "u_t"),
    (WAVE, "u = sin(pi*x), ", "", "u"),
    (CHAIN, ", B = 0", "", "B"),
    (CHAIN, "B = 0", "A = 0", "B"),
    (CHAIN, ", daughter: B_t = A - 2*B", "", "equations"),
    (BEAM, ", w_xx = 0", "", "4", "3"),
    (BEAM, ", xmax: [w = 0, w_xx = 0]", "", "xmax"),
    (SHEET, "ymin, ymax", "ymin", "ymax"),
    (SHEET, "lap(T)", "lap(lap(T))", "xmin", "2"),
    (SOLID, "u = 0, v_x = 0", "u = 0", "xmin", "2"),
    (HOLED, "  hole: T = 0\n", "", "hole"),
    (SHEET, "ymin, ymax: dn(T) = 0", "ymin, patch: dn(T) = 0\nplaces: {patch: ymax where x < 1}", "ymax"),
    (BUILT_IN, "(1 - x)*", "", "xmax"),
    (WALL, "  interface: [jump(T) = 0, jump(k*dn(T)) = 0]\n", "", "interface"),
    (WALL, ", jump(k*dn(T)) = 0", "", "interface", "2"),
    (WALL, "{parameters: {k: 3}}", "{}", "steel", "k"),
    # Jumps under a derivative.
    (ROD, "k*u_xx", "d(where(x < 0.3, 1, 2)*u_x, x)", "heat", "x = 0.3", "regions"),
    (ROD, "k*u_xx", "d((1 + 1e-3*step(x - 0.3))*u_x, x)", "regions"),
    (ROD, "k*u_xx", "d(abs(x - 0.3)*u, x, x)", "regions"),
    (ROD, "k*u_xx", "d(where(u < 273, 2, 1)*u_x, x)", "heat", "tanh"),
    (ROD, "u_t =", "d((1 + step(t - 1))*u, t) =", "heat", "t"),
    (WALL, "k*T_x, x", "where(x < 0.5, 1, 3)*T_x, x", "x = 0.5"),
    (SHEET, "lap(T) = 0", "div(k*grad(T)) = 0\ndefinitions: {k: 1 + step(0.05^2 - (x-1)^2 - (y-0.5)^2)}", "regions"),
    # No value.
    (ROD, "sin(pi*x)", "sqrt(x - 0.5)", "initial", "finite"),
    (ROD, "xmin: u = 0", "xmin: u_x/x = 1", "xmin", "x = 0"),
    (RING, "fields", "inputs: [x, t]\nfields", "inputs", "periodic"),
    # A wrong closed form.
    (DECAY, "exp(-k", "exp(-1.01*k", "exact", "equations.heat"),
    (DECAY, "{u: ", "{u: 0.99*", "exact", "conditions.initial"),
    (DECAY, "{u: ", "{u: 0*", "exact", "conditions.initial"),
    (DECAY, "{u: ", "{v: ", "exact", "v"),
    (DECAY, "{u: ", "{u: log(x - 0.5)*", "exact.u", "finite"),
    (DECAY, "xmax: u = 0", "xmax: u_x = 0", "exact", "conditions.xmax"),
    (KELVIN, "300 + x/2", "300.01 + x/2", "exact", "conditions.xmin"),
    (LAYERS, "where(x < 0.25, 2*x, (1 + 2*x)/3)", "x", "exact", "conditions.interface"),
    (KELVIN, "exact", "constraints: {mean: integral(T) = 601.1}\nexact", "exact", "constraints.mean"),
    (RING, "fields", "exact: {u: sin(pi*x)*exp(-k*pi^2*t) + x}\nfields", "exact.u", "periodic"),
]


@pytest.mark.parametrize("text", dict.fromkeys(change[0] for change in CHANGES), ids=lambda text: "")
def test_the_problems_are_good_before_they_are_changed(text):
    assert build(text).terms


@pytest.mark.parametrize("change", CHANGES, ids=lambda change: f"{change[1]} -> {change[2]}"[:60])
def test_is_refused(change):
    text, old, new, *words = change
    assert_refused(changed(text, old, new), *words)


@pytest.mark.parametrize("size", ["1e-15", "1e12"])
def test_the_check_of_exact_does_not_depend_on_units(size):
    scaled = changed(changed(DECAY, "= sin", f"= {size}*sin"), "{u: ", f"{{u: {size}*")
    assert build(scaled).exact
    assert_refused(changed(scaled, "exp(-k", "exp(-1.01*k"), "exact")


def test_observations_may_lie_outside_only_by_rounding():
    text = ROD + "observations: {lab: {source: lab.csv}}"
    assert build(text, lab="x,t,u\n1.0000005,1,0\n").observations[0].points.tolist() == [[1, 1]]
    assert_refused(text, "lab.csv", "outside", "1.00001", lab="x,t,u\n0.5,1,0\n1.00001,1,0\n")
    assert_refused(text, "lab.csv", "outside", lab="x,t,u\n0.5,2.1,0\n")


DOUBLING = "".join(f"  f{n + 1}(a): f{n}(a) + f{n}(2*a)\n" for n in range(25))
ALIASES = "".join(f"  a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}]\n" for n in range(15))
TOO_MUCH = {
    "file": (ROD + "#" * 200_000, "KiB"),
    "aliases": (ROD + "definitions:\n  a0: &a0 [1]\n" + ALIASES, "aliases"),
    "YAML nesting": (ROD + "description: " + "[" * 100 + "]" * 100, "nested"),
    "length": (changed(ROD, "0.5", "1+" * 3000 + "1"), "4,000"),
    "brackets": (changed(ROD, "0.5", "(" * 100 + "1" + ")" * 100), "nested"),
    "signs": (changed(ROD, "0.5", "-" * 3000 + "1"), "nested"),
    "tower of powers": (changed(ROD, "0.5", "9^9^9^9"), "finite"),
    "power of a field": (changed(ROD, "k*u_xx", "(u + 1)^100000"), "exponent"),
    "power of a power": (changed(ROD, "k*u_xx", "((u^200)^200)^200"), "exponent"),
    "order": (changed(ROD, "u_xx", "u_" + "x" * 13), "order"),
    "comparisons": (changed(ROD, "k*u_xx", f"max({', '.join(f'sin({n}*x)' for n in range(20))})"), "limit"),
    "definitions": (changed(ROD, "k*u_xx", "f25(u)") + "definitions:\n  f0(a): a\n" + DOUBLING, "limit"),
    "derivatives": (changed(ROD, "k*u_xx", "d(tanh(sin(exp(u*x)))/(1 + u^2)" + ", x" * 12 + ")"), "limit"),
}


@pytest.mark.parametrize("name", TOO_MUCH)
def test_limits(name, monkeypatch):
    # Reaching the real limit on work takes some seconds.
    monkeypatch.setattr(limits, "WORK", 5000)
    assert_refused(*TOO_MUCH[name])
