"""What must not jump between neighbouring patches."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from pinnrun.arrays import Array
from pinnrun.patches.mesh import Faces, Mesh
from pinnrun.patches.moments import tests
from pinnrun.representation.streams import Index, below
from pinnrun.residuals.formula import Formula

# With three coordinates the faces' rows are nearly all of the cost, so their moments stop so many degrees sooner.
_FEWER_IN_SPACE = 2


@dataclass(frozen=True, eq=False)
class Face:
    """The `moments` [2, rows, terms] of the polynomials of its two `patches`. Each row is of one jump."""

    patches: tuple[int, int]
    moments: Array
    jumps: Array
    low: Array
    weights: Array


@dataclass(frozen=True, eq=False)
class Seam:
    """The faces across one axis. Each jump is that of a derivative [jumps, coordinates] of one of the `components`."""

    axis: int
    components: Array
    derivatives: Array
    faces: list[Face]

    @property
    def patches(self) -> Array:
        """[2, faces]."""
        return np.array([each.patches for each in self.faces]).T


def seams(mesh: Mesh, equations: Formula) -> Iterator[Seam]:
    cells, dimension = mesh.cells, len(mesh.problem.coordinates)
    for faces in mesh.faces:
        if not (jumps := _continuous(equations, faces.axis)):
            continue
        components, derivatives = (np.array(each) for each in zip(*jumps, strict=True))
        indices = sorted({index for _, index in jumps})
        which, table = np.array([indices.index(index) for _, index in jumps]), _bases(mesh, faces, indices)
        # The moments of a derivative along the face follow from the field's. Its low ones are part of a balance.
        along = derivatives.sum(axis=1) > derivatives[:, faces.axis]
        matrices, found = tests(faces.elements, cells.degree - _FEWER_IN_SPACE * (dimension > 2)), []
        for rows, test, *pair in zip(faces.elements, matrices, faces.elements.patches, faces.above, strict=True):
            jump, moment = np.nonzero(~along[:, None] | (np.arange(len(test)) < test.low))
            moments = (test.matrix @ table[:, :, rows])[:, which[jump], moment]
            found.append(Face((int(pair[0]), int(pair[1])), moments, jump, moment < test.low, test.weights[moment]))
        yield Seam(faces.axis, components, derivatives, found)


def _continuous(equations: Formula, axis: int) -> list[tuple[int, Index]]:
    """The derivatives of each component that the equations differentiate again along the axis."""
    highest = {(jet.output, jet.stream[0][0]) for jet in equations.jets}
    return sorted({(output, low) for output, index in highest for low in below(index) if low[axis] < index[axis]})


def _bases(mesh: Mesh, faces: Faces, indices: list[Index]) -> Array:
    """[2, indices, points, terms], in the coordinates."""
    cells, elements = mesh.cells, faces.elements
    # Beyond a periodic face, the same face has the other end's coordinate.
    beyond = elements.points.copy()
    beyond[:, faces.axis] = cells.tree.low[cells.leaf[faces.above], faces.axis][elements.owner]
    sides = ((elements.patches[elements.owner], elements.points), (faces.above[elements.owner], beyond))
    stretches = cells.stretches(indices).T[:, :, None]
    return np.array([cells.basis(mesh.problem, points, own, indices) * stretches[:, own] for own, points in sides])
