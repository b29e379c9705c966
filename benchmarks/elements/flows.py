"""Steady Navier-Stokes flow on Taylor-Hood triangles, by Newton's method. `degree` is that of the velocity."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.sparse import bmat
from scipy.spatial import Delaunay
from skfem import Basis, BilinearForm, ElementTriP1, ElementTriP2, ElementTriP3, ElementTriP4, MeshTri, MeshTri2
from skfem.models.poisson import laplace, mass

from benchmarks.elements.answer import Answer, Fields, solve_in_order

TRIANGLES = {1: ElementTriP1, 2: ElementTriP2, 3: ElementTriP3, 4: ElementTriP4}
CENTRE = np.array([[0.2], [0.2]])
CHANNEL_LENGTH = 2.2
_NEWTON_STEPS = 12
# Newton's method squares the error, so a step this small leaves about 1e-8.
_LAST_STEP = 1e-4
# The Reynolds number can double between two rough solves of the cavity.
_RISE, _ROUGH_STEP = 2.0, 0.2


@dataclass(repr=False)
class CurvedMesh(MeshTri2):
    """scikit-fem cannot find the curved triangle of a point. Round a convex hole, the straight one holds it too."""

    def element_finder(self, mapping: object = None) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
        corners = self.p[:, self.t].T
        inverses = np.linalg.inv(np.concatenate([corners, np.ones((len(corners), 3, 1))], axis=2))

        def find(x: np.ndarray, y: np.ndarray) -> np.ndarray:
            return np.array([(point @ inverses).min(axis=1).argmax() for point in np.c_[x, y, np.ones(len(x))]])

        return find


class Flow:
    """The state is u, v and p in one vector. `held` are the entries that conditions give."""

    def __init__(self, mesh: MeshTri, degree: int) -> None:
        self.speed = Basis(mesh, TRIANGLES[degree](), intorder=3 * degree - 1)
        self.pressure = self.speed.with_element(TRIANGLES[degree - 1]())
        self.friction = laplace.assemble(self.speed)
        self.slopes = [
            BilinearForm(lambda u, q, _, axis=axis: -u.grad[axis] * q).assemble(self.speed, self.pressure)
            for axis in range(2)
        ]
        self.state = np.zeros(2 * self.speed.N + self.pressure.N)
        self.u, self.v, self.p = np.split(self.state, [self.speed.N, 2 * self.speed.N])

    def start_from(self, other: "Flow") -> None:
        """Takes the velocity of a flow of another degree on the same mesh."""
        nodes = self.speed.elem.doflocs.T
        shapes = np.array([other.speed.elem.lbasis(nodes, index)[0] for index in range(other.speed.Nbfun)])
        for ours, theirs in ((self.u, other.u), (self.v, other.v)):
            ours[self.speed.element_dofs] = shapes.T @ theirs[other.speed.element_dofs]

    def solve(self, nu: float, held: np.ndarray, last_step: float) -> np.ndarray:
        """Returns the forces [2, nodes] that the fluid exerts on each node, which vanish where it is free."""
        free = np.setdiff1d(np.arange(len(self.state)), held)
        # A trace of compressibility in the Jacobian spares pivoting. The residual has none, so nor has the answer.
        give = -1e-9 / nu * mass.assemble(self.pressure)
        product = BilinearForm(lambda u, v, w: w.factor * u * v)
        carried = BilinearForm(lambda u, v, w: (w.u * u.grad[0] + w.v * u.grad[1]) * v)
        for _ in range(_NEWTON_STEPS):
            u, v = map(self.speed.interpolate, (self.u, self.v))
            moved = nu * self.friction + carried.assemble(self.speed, u=u, v=v)
            (u_x, u_y), (v_x, v_y) = ([product.assemble(self.speed, factor=each) for each in f.grad] for f in (u, v))
            x, y = self.slopes
            residual = np.r_[moved @ self.u + x.T @ self.p, moved @ self.v + y.T @ self.p, x @ self.u + y @ self.v]
            jacobian = bmat([[moved + u_x, u_y, x.T], [v_x, moved + v_y, y.T], [x, y, give]], "csr")[:, free]
            step = solve_in_order(jacobian[free], -residual[free])
            self.state[free] += step
            if np.abs(step[free < 2 * self.speed.N]).max() < last_step * np.abs(self.u).max():
                return -(residual + jacobian @ step)[: 2 * self.speed.N].reshape(2, -1)
        raise ArithmeticError("Newton's method does not converge on this mesh")

    def at(self, points: np.ndarray) -> Fields:
        speed = self.speed.probes(points.T)
        return {"u": speed @ self.u, "v": speed @ self.v, "p": self.pressure.probes(points.T) @ self.p}


def cavity(degree: int, cells: int, Re: float) -> Answer:
    """`cells` along each side, smaller toward the walls, and halved again and again toward the lid's ends."""
    even = np.linspace(0, 1, cells + 1)
    lines = even - 0.4 * np.sin(2 * np.pi * even) / (2 * np.pi)
    mesh = MeshTri.init_tensor(lines, lines)
    for level in range(int(np.log2(cells)) + degree - 2):
        x, y = mesh.p[:, mesh.t]
        distance = np.hypot(np.minimum(x, 1 - x), 1 - y).min(axis=0)
        mesh = mesh.refined(np.flatnonzero(distance < 0.2 / 3**level))
    # The Reynolds number is raised on quadratic elements, which are cheap.
    rough, flow = (Flow(CurvedMesh.from_mesh(mesh), each) for each in (2, degree))
    for rises in range(int(np.log(Re / 90) / np.log(_RISE)), -1, -1):
        rough.solve(_RISE**rises / Re, _slide_lid(rough), _ROUGH_STEP)
    flow.start_from(rough)
    flow.solve(1 / Re, _slide_lid(flow), _LAST_STEP)
    return Answer(flow.at, {}, len(flow.state))


def _slide_lid(flow: Flow) -> np.ndarray:
    """Returns the entries that are held: the walls' velocities, and one pressure."""
    walls = flow.speed.get_dofs().all()
    x, y = flow.speed.doflocs[:, walls]
    # The lid's two ends stand still, so that nothing flows through the side walls.
    flow.u[walls] = (y > 1 - 1e-12) & (abs(x - 0.5) < 0.5 - 1e-12)
    return np.r_[walls, flow.speed.N + walls, 2 * flow.speed.N]


def _channel(cells: int, height: float, radius: float) -> CurvedMesh:
    """Rings that widen from the cylinder to a square with `cells` on a side, then columns that widen downstream."""
    along, across = np.linspace(0, 2 * CENTRE[0, 0], cells + 1), np.linspace(0, height, cells + 1)
    grid = np.array(np.meshgrid(along, across))
    square = np.c_[grid[:, 0], grid[:, -1], grid[:, 1:-1, 0], grid[:, 1:-1, -1]] - CENTRE
    rings = [CENTRE + square * (radius / np.hypot(*square)) ** each for each in np.linspace(1, 0, cells + 1) ** 0.8]
    columns = np.geomspace(along[-1], CHANNEL_LENGTH, 2 * cells)[1:]
    points = np.hstack([*rings, np.reshape(np.meshgrid(columns, across), (2, -1))]).round(14)
    triangles = Delaunay(points.T).simplices
    straight = MeshTri(points, np.ascontiguousarray(triangles[triangles.max(axis=1) >= square.shape[1]].T))
    mesh = CurvedMesh.from_mesh(straight)
    rim = mesh.dofs.get_facet_dofs(_rim(mesh, radius)).flatten()
    outward = mesh.doflocs[:, rim] - CENTRE
    mesh.doflocs[:, rim] = CENTRE + radius * outward / np.hypot(*outward)
    return mesh


def _rim(mesh: MeshTri, radius: float) -> np.ndarray:
    return mesh.facets_satisfying(lambda x: np.hypot(*(x - CENTRE)) < 1.01 * radius, boundaries_only=True)


def cylinder(degree: int, cells: int, height: float, diameter: float, speed: float, nu: float) -> Answer:
    """The outlet is free. Forces are the reactions at the cylinder's nodes, which converge faster than its stresses."""
    mesh = _channel(cells, height, diameter / 2)
    flow = Flow(mesh, degree)
    closed = mesh.facets_satisfying(lambda x: x[0] < CHANNEL_LENGTH - 1e-9, boundaries_only=True)
    walls, rim = (flow.speed.get_dofs(facets).all() for facets in (closed, _rim(mesh, diameter / 2)))
    y = flow.speed.doflocs[1]
    flow.u[:] = 6 * speed * y * (height - y) / height**2
    flow.u[rim] = 0
    forces = flow.solve(nu, np.r_[walls, flow.speed.N + walls], _LAST_STEP)
    drag, lift = 2 * forces[:, rim].sum(axis=1) / (speed**2 * diameter)
    front, back = flow.at(CENTRE.T + np.array([[-diameter / 2, 0], [diameter / 2, 0]]))["p"]
    return Answer(flow.at, {"drag": drag, "lift": lift, "pressure_difference": front - back}, len(flow.state))
