"""Patches alone on one small problem of each kind that the language can state."""

import pytest
from trials import prepared, trained

from pinnrun.errors import BadInput

ALONE = "representation=patches"
SQUARE = "coordinates: {x: [0, 1], y: [0, 1]}\n"
CUBE = "coordinates: {x: [0, 1], y: [0, 1], z: [0, 1]}\n"
KINDS = {
    "complex, with an absorbing wall": SQUARE
    + """fields: {u: {complex: true}}
equations: {sound: lap(u) + (100 + pi^2)*u = 0}
conditions: {xmin: u = cos(pi*y), xmax: u_x = 10*i*u, rest: dn(u) = 0}
exact: {u: exp(10*i*x)*cos(pi*y)}
""",
    "periodic in the plane": SQUARE
    + """periodic: [x, y]
fields: {u: {up_to: constant}}
definitions: {s: sin(2*pi*x + 1)*cos(2*pi*y)}
equations: {heat: lap(u) = -8*pi^2*s}
constraints: {level: integral(u) = 0}
exact: {u: s}
""",
    "periodic in space": CUBE
    + """periodic: [x]
fields: [u]
definitions: {s: y*z + 0.1*sin(2*pi*x + 1)}
equations: {heat: lap(u) = lap(s)}
conditions: {boundary: u = s}
exact: {u: s}
""",
    "regions in space": CUBE
    + """fields: [u]
regions: {below: {where: z < 0.3, parameters: {k: 10}}, above: {parameters: {k: 1}}}
definitions: {s: x*y*(1 + (z - 0.3)/k)}
equations: {heat: lap(u) = 0}
conditions: {boundary: u = s, interface: [jump(u) = 0, jump(k*dn(u)) = 0]}
exact: {u: s}
""",
    "nested integrals and point values": """coordinates: {x: [0, 1]}
fields: [u]
definitions: {variance: integral((u - integral(u))^2), mirrored: integral(u*u(1 - x)), excess: integral(u - u(0.5))}
equations: {bend: u_xx = 2 + (variance - 4/45) + (mirrored - 1/30) + (excess - 1/12)}
conditions: {xmin: u = 0, xmax: u = 1}
exact: {u: x^2}
""",
    "an enrichment": """coordinates: {x: [-1, 1], y: [0, 1]}
fields: [u]
definitions: {tip: (x^2 + y^2)^0.25*sin(pi/4 - atan2(x, y)/2), s: 2*tip + x*y}
places: {slit: ymin where x < 0}
equations: {heat: lap(u) = 0}
conditions: {slit: dn(u) = -x, ymin: u = 0, rest: u = s}
enrichment: {K: {field: u, basis: tip}}
exact: {u: s}
""",
}
# From the series for a clamped square plate, and for flow in a square duct.
SAG, MOMENT, FLOW = 0.00126531909, 0.05133376, 0.0351442537
OUTPUTS = {
    "a clamped plate": (
        """fields: [w]
equations: {plate: lap(lap(w)) = 1}
conditions: {boundary: [w = 0, dn(w) = 0]}
outputs: {sag: "w(0.5, 0.5)", moment: "w_xx(0, 0.5)"}
""",
        {"sag": SAG, "moment": MOMENT},
    ),
    "a constraint": (
        """fields: [w]
unknowns: {G: {guess: 1}}
equations: {duct: lap(w) = -G}
conditions: {boundary: w = 0}
constraints: {flow: integral(w) = 1}
outputs: {drive: G}
""",
        {"drive": 1 / FLOW},
    ),
    "cases": (
        """fields: [u]
cases: {a: {m: 0}, b: {m: 3}}
equations: {heat: lap(u) = 0}
conditions: {boundary: u = x + sin(m*x)*exp(m*y)}
outputs: {edge: "u_x(0, 0)"}
""",
        {"edge.a": 1, "edge.b": 4},
    ),
}


@pytest.mark.parametrize("kind", KINDS)
def test_the_error_is_within_the_tolerance_and_its_estimate(kind):
    trial = trained(KINDS[kind], ALONE)
    verdict = trial.driver.verdict()
    assert verdict.status == "trusted"
    assert trial.error() < min(1e-3, 2 * verdict.errors["u"] + 1e-9)


@pytest.mark.parametrize("kind", OUTPUTS)
def test_each_output_is_within_its_error(kind):
    text, truths = OUTPUTS[kind]
    verdict = trained(SQUARE + text, f"{ALONE} tolerance=0.01").driver.verdict()
    assert verdict.status == "trusted"
    for name, truth in truths.items():
        found = verdict.output_errors[name]
        assert abs(found.value - truth) < 3 * found.error < 0.03 * truth


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (CUBE.replace("}", ", t: [0, 1]}") + "equations: {heat: u_t = lap(u)}\n", "more than 3 coordinates"),
        ("coordinates: {x: [0, 1], t: [0, 1]}\nequations: {heat: u_t = u_xx - integral(u)}\n", "at each time"),
    ],
)
def test_what_patches_cannot_solve_is_refused_with_the_reason(text, reason):
    with pytest.raises(BadInput, match=reason):
        prepared(text + "fields: [u]\nconditions: {initial: u = 1, boundary: u = 1}\n", ALONE)
