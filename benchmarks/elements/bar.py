"""Linear elasticity in a clamped bar, on bricks of any degree.

The bricks form a grid, so each matrix is a Kronecker product of scikit-fem's matrices on three lines.
"""

from functools import reduce

import numpy as np
from scipy.sparse import bmat, csr_matrix, kron
from skfem import Basis, BilinearForm, ElementLineP2, ElementLinePp, MeshLine
from skfem.models.poisson import unit_load

from benchmarks.elements.answer import Answer, Fields, solve_in_order

# Each layer of bricks is this much thinner than the last, toward the singular edges.
_GRADING = 0.25


def _line(nodes: np.ndarray, degree: int) -> Basis:
    return Basis(MeshLine(np.unique(nodes)), ElementLineP2() if degree == 2 else ElementLinePp(degree))


def cantilever(
    degree: int, layers: int, length: float, width: float, height: float, E: float, nu: float, load: float
) -> Answer:
    """A quarter is solved: the bar is symmetric in y, and bends antisymmetrically in z."""
    thin = _GRADING ** np.arange(layers + 1)
    middle = np.linspace(height, length - height, layers + 5)
    along = np.r_[0, height * thin, middle, length - height * thin[: layers // 2 + 1], length]
    meshes = [along, np.r_[width / 2 - height / 2 * thin, 0, width / 2], np.r_[1 - thin, 1] * height / 2]
    lines = [_line(nodes, degree) for nodes in meshes]

    def slopes(test: int, trial: int) -> csr_matrix:
        """The integrals of a test function's derivative along one axis times a trial function's along another."""
        forms = [
            BilinearForm(lambda u, v, _, a=axis: (u.grad[0] if a == trial else u) * (v.grad[0] if a == test else v))
            for axis in range(3)
        ]
        return reduce(kron, [form.assemble(line) for form, line in zip(forms, lines, strict=True)]).tocsr()

    mu = E / (2 * (1 + nu))
    lame = 2 * mu * nu / (1 - 2 * nu)
    pairs = [[slopes(i, j) for j in range(3)] for i in range(3)]
    shear = mu * sum(pairs[i][i] for i in range(3))
    blocks = [[lame * pairs[i][j] + mu * pairs[j][i] + (i == j) * shear for j in range(3)] for i in range(3)]
    shape = (3, *(line.N for line in lines))
    force, free, moved = np.zeros(shape), np.ones(shape, bool), np.zeros(shape)
    end = lines[0].nodal_dofs[0, -1]
    force[2, end] = -load / (width * height) * np.outer(*map(unit_load.assemble, lines[1:]))
    free[:, 0] = free[1, :, 0] = free[:2, :, :, 0] = False
    moved[free] = solve_in_order(bmat(blocks, "csr")[free.ravel()][:, free.ravel()], force[free])

    def at(points: np.ndarray) -> Fields:
        # ElementLinePp keeps its last values for any points of the same count, so each line is made afresh.
        x, y, z = (_line(meshes[axis], degree).probes(abs(points.T[[axis]])).toarray() for axis in range(3))
        u, v, w = np.einsum("fijk,ni,nj,nk->fn", moved, x, y, z, optimize=True)
        side, level = np.sign(points[:, 1:].T)
        return {"u": u * level, "v": v * side * level, "w": w}

    return Answer(at, {"tip_deflection": moved[2, end, 0, 0]}, int(free.sum()))
