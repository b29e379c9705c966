"""Classical solvers: Fourier modes with SciPy's integrator in time, and scikit-fem's quadratic elements in the plane.

The last word of the command line is the level of refinement.
"""

import sys
from collections.abc import Callable

import numpy as np
from scipy.integrate import solve_ivp
from scipy.interpolate import CloughTocher2DInterpolator
from skfem import (
    Basis,
    BilinearForm,
    ElementTriP1,
    ElementTriP2,
    ElementVector,
    FacetBasis,
    LinearForm,
    MeshTri,
    MeshTri2,
    bmat,
    condense,
    solve,
)
from skfem.helpers import ddot, div, dot, grad, mul, sym_grad
from skfem.models.elasticity import linear_elasticity, linear_stress

from benchmarks.race import truths
from benchmarks.race.stopwatch import Stopwatch

Predict = Callable[[np.ndarray], np.ndarray]


def _fourier(low: float, high: float, modes: int, start: Callable, rate: Callable, tolerance: float) -> Predict:
    """`rate` gives the time derivative of the Fourier coefficients from them and i times the wavenumbers."""
    waves = 2j * np.pi / (high - low) * np.arange(modes // 2 + 1)
    first = np.fft.rfft(start(np.linspace(low, high, modes, endpoint=False)))
    solved = solve_ivp(
        lambda _, state: rate(state, waves), (0, 1), first, "DOP853", dense_output=True, rtol=tolerance, atol=tolerance
    )

    def predict(points: np.ndarray) -> np.ndarray:
        (x, column), (t, row) = (np.unique(each, return_inverse=True) for each in points.T)
        doubled = np.r_[1, np.full(len(waves) - 2, 2), 1] / modes
        return ((np.exp(np.outer(x - low, waves)) * doubled) @ solved.sol(t)).real[column, row][:, None]

    return predict


def burgers(level: int) -> Predict:
    def rate(state: np.ndarray, waves: np.ndarray) -> np.ndarray:
        return truths.BURGERS_NU * waves**2 * state - waves * np.fft.rfft(np.fft.irfft(state) ** 2) / 2

    return _fourier(-1, 1, 256 * 2**level, lambda x: -np.sin(np.pi * x), rate, 1e-5 / 30**level)


def allen_cahn(level: int) -> Predict:
    def rate(state: np.ndarray, waves: np.ndarray) -> np.ndarray:
        return (truths.ALLEN_CAHN_NU * waves**2 + 5) * state - 5 * np.fft.rfft(np.fft.irfft(state) ** 3)

    return _fourier(-1, 1, 256 * 2**level, lambda x: x**2 * np.cos(np.pi * x), rate, 1e-5 / 10**level)


def convection(level: int) -> Predict:
    return _fourier(0, 2 * np.pi, 16, np.sin, lambda state, waves: -truths.SPEED * waves * state, 1e-3 / 100**level)


def _turned(points: np.ndarray, tensors: np.ndarray, sense: int) -> np.ndarray:
    """Tensors [2, 2, ...] from Cartesian to polar components, or back with a `sense` of -1."""
    cos, sin = points / np.hypot(*points)
    turn = np.array([[cos, sense * sin], [-sense * sin, cos]])
    return np.einsum("ik...,kl...,jl...->ij...", turn, tensors, turn)


def kirsch(level: int) -> Predict:
    """A quarter of the plate in plane elasticity, with Kirsch's tractions on its outer sides."""
    cells = 8 * 2**level
    unit = MeshTri2.from_mesh(MeshTri.init_tensor(np.linspace(0, 1, cells + 1), np.linspace(0, 1, 2 * cells + 1)))
    outward, angle = unit.doflocs[0], unit.doflocs[1] * np.pi / 2
    direction = np.array([np.cos(angle), np.sin(angle)])
    mesh = MeshTri2(direction * (3 / direction.max(0)) ** outward, unit.t)
    basis, outer = Basis(mesh, ElementVector(ElementTriP2())), unit.facets_satisfying(lambda x: x[0] == 1)

    @LinearForm
    def traction(v: np.ndarray, w: dict) -> np.ndarray:
        radial, hoop, shear = truths.kirsch(w.x.reshape(2, -1).T).T.reshape(3, *w.x.shape[1:])
        return dot(mul(_turned(w.x, np.array([[radial, shear], [shear, hoop]]), -1), w.n), v)

    load = traction.assemble(FacetBasis(mesh, basis.elem, facets=outer))
    mirrors = [unit.facets_satisfying(lambda x, end=end: x[1] == end) for end in (1, 0)]
    held = np.concatenate([basis.get_dofs(facets).all(f"u^{axis + 1}") for axis, facets in enumerate(mirrors)])
    moved = solve(*condense(linear_elasticity().assemble(basis), load, D=held))
    stress = _turned(basis.global_coordinates().value, linear_stress()(sym_grad(basis.interpolate(moved))), 1)
    nodes = basis.with_element(ElementTriP2())
    nodal = np.column_stack([nodes.project(stress[pair]) for pair in ((0, 0), (1, 1), (0, 1))])

    def predict(points: np.ndarray) -> np.ndarray:
        folded = np.abs(points)
        radius = np.hypot(*folded.T)
        mapped = np.log(radius) / np.log(3 * radius / folded.max(1)), np.arctan2(folded[:, 1], folded[:, 0]) * 2 / np.pi
        values = CloughTocher2DInterpolator(unit.doflocs.T, nodal)(np.clip(np.column_stack(mapped), 0, 1))
        values[:, 2] *= np.sign(points.prod(1))
        return values

    return predict


def kovasznay(level: int) -> Predict:
    """Taylor-Hood elements and Newton's method."""
    cells = 8 * 2**level
    mesh = MeshTri.init_tensor(np.linspace(-0.5, 1, cells + 1), np.linspace(-0.5, 1.5, cells + 1))
    speed = Basis(mesh, ElementVector(ElementTriP2()), intorder=5)
    pressure = speed.with_element(ElementTriP1())
    friction = BilinearForm(lambda u, v, _: truths.KOVASZNAY_NU * ddot(grad(u), grad(v))).assemble(speed)
    divergence = BilinearForm(lambda u, q, _: -div(u) * q).assemble(speed, pressure)
    carried = BilinearForm(lambda u, v, w: dot(mul(grad(u), w.flow) + mul(grad(w.flow), u), v))
    axes, outlet = np.arange(speed.N) % 2, pressure.get_dofs(lambda x: x[0] == 1).all()
    held = np.r_[speed.get_dofs().all(), speed.N + outlet[:1]]
    given = np.r_[
        truths.kovasznay(speed.doflocs.T)[np.arange(speed.N), axes], truths.kovasznay(pressure.doflocs.T)[:, 2]
    ]
    state, change = np.zeros(len(given)), np.inf
    while change > 1e-4:
        linearised = carried.assemble(speed, flow=speed.interpolate(state[: speed.N]))
        matrix = bmat([[friction + linearised, divergence.T], [divergence, None]], "csr")
        load = np.r_[linearised @ state[: speed.N] / 2, np.zeros(pressure.N)]
        before, state = state, solve(*condense(matrix, load, x=given, D=held))
        change = np.abs(state - before).max()

    def predict(points: np.ndarray) -> np.ndarray:
        scalar = speed.with_element(ElementTriP2()).probes(points.T)
        velocity = [scalar @ state[axis : speed.N : 2] for axis in range(2)]
        return np.column_stack([*velocity, pressure.probes(points.T) @ state[speed.N :]])

    return predict


if __name__ == "__main__":
    watch = Stopwatch()
    solvers = {each.__name__: each for each in (burgers, allen_cahn, convection, kirsch, kovasznay)}
    watch.mark(solvers[watch.problem](int(sys.argv[-1])))
