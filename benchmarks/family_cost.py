"""From how many designs a family is cheaper than solving each: OMP_NUM_THREADS=1 python benchmarks/family_cost.py

All solve `sleeve` to 1e-3 of each member's variation, in one process, with no figures. It needs scikit-fem.
"""

import math
import tempfile
import time
from collections.abc import Callable

import numpy as np
import skfem
from skfem.helpers import dot, grad

import pinnrun

TOLERANCE, DESIGNS = 1e-3, 10_000
WIRE, H, HOT, AIR = 1e-3, 30, 80, 20


def timed(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def run(*overrides: str) -> pinnrun.Result:
    with tempfile.TemporaryDirectory() as out:
        result = pinnrun.run("sleeve", "figures=false", f"tolerance={TOLERANCE}", *overrides, out=out, quiet=True)
    assert result.metrics["verdict"]["status"] == "trusted"
    return result


def by_elements(radius: float, k: float, cells: int) -> tuple[skfem.Basis, np.ndarray]:
    """Quadratic elements on a curved mesh, graded as the closed form suggests."""
    square = skfem.MeshQuad2.from_mesh(skfem.MeshQuad.init_tensor(*[np.linspace(0, 1, cells + 1)] * 2))
    inner, outer = (square.facets_satisfying(lambda at, end=end: np.isclose(at[0], end)) for end in (0, 1))
    r, angle = WIRE * (radius / WIRE) ** square.doflocs[0], np.pi / 2 * square.doflocs[1]
    mesh = skfem.MeshQuad2(np.array([r * np.cos(angle), r * np.sin(angle)]), square.t)
    basis, rim = skfem.Basis(mesh, skfem.ElementQuad2()), skfem.FacetBasis(mesh, skfem.ElementQuad2(), facets=outer)
    matrix = skfem.BilinearForm(lambda u, v, _: k * dot(grad(u), grad(v))).assemble(basis)
    matrix += skfem.BilinearForm(lambda u, v, _: H * u * v).assemble(rim)
    load = skfem.LinearForm(lambda v, _: H * AIR * v).assemble(rim)
    return basis, skfem.solve(*skfem.condense(matrix, load, x=np.full(basis.N, float(HOT)), D=basis.get_dofs(inner)))


def error_of_elements(radius: float, k: float, cells: int) -> float:
    basis, values = by_elements(radius, k, cells)
    r = np.hypot(*basis.global_coordinates().value)
    true = HOT - (HOT - AIR) * np.log(r / WIRE) / (np.log(radius / WIRE) + k / (H * radius))
    squares = ((basis.interpolate(values).value - true) ** 2, (true - np.average(true, weights=basis.dx)) ** 2)
    return math.sqrt((squares[0] * basis.dx).sum() / (squares[1] * basis.dx).sum())


def main() -> None:
    run("problem.vary=null", "representation=patches")
    start, family = time.perf_counter(), run()
    whole, ranges = time.perf_counter() - start, family.answer.ranges
    many, some = dict(zip(ranges.names, ranges.spread(DESIGNS, 1).T, strict=True)), ranges.spread(4, 2)
    error = family.metrics["errors"]["T"]["spread"]
    print(f"The family: {whole:.0f} s, {family.metrics['steps']} members, error {error:.1e}")
    queries = {
        "the outputs": lambda: family.outputs(**many),
        "a point value": lambda: family(1.2e-3, 0.5e-3, **many),
        "a new boundary integral": lambda: family.evaluate("integral(dn(T)^2, wire)", **many),
    }
    for name, query in queries.items():
        print(f"{DESIGNS:,} designs, {name}: {timed(query):.2f} s")
    cells = next(n for n in range(1, 50) if max(error_of_elements(*each, n) for each in ranges.corners()) < TOLERANCE)

    def single(design: np.ndarray, *more: str) -> None:
        run(
            "problem.vary=null",
            *(f"problem.parameters.{name}={value}" for name, value in ranges.named(design).items()),
            *more,
        )

    rivals = {
        "single runs": single,
        "single runs in patches": lambda design: single(design, "representation=patches"),
        f"scikit-fem, {cells} by {cells} elements": lambda design: by_elements(*design, cells),
    }
    for name, solve in rivals.items():
        each = float(np.mean([timed(lambda design=design, solve=solve: solve(design)) for design in some]))
        print(f"{name}: {each:.3g} s a design, so the family is cheaper from {math.ceil(whole / each):,} designs")


if __name__ == "__main__":
    main()
