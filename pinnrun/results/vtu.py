"""A solution on a mesh that follows the boundary, in VTK's files."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from math import factorial
from pathlib import Path
from typing import TYPE_CHECKING
from xml.etree import ElementTree

import numpy as np

from pinnrun.arrays import Array
from pinnrun.errors import BadInput
from pinnrun.geometry.meshing import FittedMesh, boxes_of, fitted_mesh, grid_lines, needs_simplices
from pinnrun.results.destination import writing
from pinnrun.results.nodal import at_nodes

if TYPE_CHECKING:
    import sympy as sp

    from pinnrun.problem.model import Problem
    from pinnrun.problem.values import Vector
    from pinnrun.training.solution import Solution

MOST_SIMPLICES = 20_000_000
# By the number of axes and of a cell's corners.
CELLS = {(1, 2): "line", (2, 3): "triangle", (2, 4): "quad", (3, 4): "tetra", (3, 8): "hexahedron"}


class MeshWriter:
    """One mesh along the coordinates `axes`, which serves every time."""

    def __init__(
        self,
        problem: Problem,
        solution: Solution,
        axes: Sequence[int],
        resolution: int,
        scalars: Mapping[str, sp.Expr],
        vectors: Mapping[str, Vector],
    ) -> None:
        self.problem, self.solution, self.axes, self.mesh = problem, solution, axes, _mesh(problem, resolution)
        # A component that is a column already is worked out once.
        names = {each: name for name, each in scalars.items()}
        self.extra = {f"[{each}]": each for vector in vectors.values() for each in vector if each not in names}
        names |= {each: name for name, each in self.extra.items()}
        self.asked = {**scalars, **self.extra}
        self.vectors = {name: [names[each] for each in vector] for name, vector in vectors.items()}

    def write(self, path: Path, time: float = 0.0) -> None:
        import meshio

        mesh, points = self.mesh, np.full((len(self.mesh.nodes), len(self.problem.coordinates)), time)
        points[:, self.axes] = mesh.nodes
        columns = at_nodes(self.problem, self.solution, self.asked, points, mesh.cells)
        arrays = {name: values for name, values in columns.items() if name not in self.extra}
        for name, components in self.vectors.items():
            arrays[name] = _in_space(np.column_stack([columns[each] for each in components]))
        # meshio writes in the locale's encoding, so a name such as θ goes as XML's character references.
        arrays = {name.encode("ascii", "xmlcharrefreplace").decode(): values for name, values in arrays.items()}
        cells = [(CELLS[len(self.axes), mesh.cells.shape[1]], mesh.cells)]
        regions = {"region": [mesh.regions]} if self.problem.space.regions else None
        with writing(path) as scratch:
            meshio.Mesh(_in_space(mesh.nodes), cells, arrays, regions).write(scratch, "vtu")

    def write_series(self, listing: Path, frames: Sequence[Path]) -> None:
        """The .pvd file `listing` gives every frame with its time."""
        root, axis = ElementTree.Element("VTKFile", type="Collection", version="0.1"), self.problem.time_axis
        collection = ElementTree.SubElement(root, "Collection")
        times = np.linspace(self.problem.low[axis], self.problem.high[axis], len(frames))
        for frame, time in zip(frames, times, strict=True):
            self.write(frame, time)
            ElementTree.SubElement(collection, "DataSet", timestep=str(time), file=frame.name)
        with writing(listing) as scratch:
            ElementTree.ElementTree(root).write(scratch, "utf-8", xml_declaration=True)


def _mesh(problem: Problem, resolution: int) -> FittedMesh:
    """Of space or, if that is at most a line, of all the coordinates."""
    space = problem.space
    if space.dimension > 1:
        most = int((MOST_SIMPLICES / factorial(space.dimension)) ** (1 / space.dimension)) + 1
        if resolution > most and needs_simplices(space, resolution):
            raise BadInput(f"--resolution {resolution} is out of range. A mesh of these shapes takes 2 to {most}.")
        return fitted_mesh(space, resolution)
    lines = [np.linspace(low, high, resolution) for low, high in zip(problem.low, problem.high, strict=True)]
    for axis, line in zip(problem.space_axes, grid_lines(space, resolution), strict=True):
        lines[axis] = line
    nodes, cells = boxes_of(lines)
    return FittedMesh(
        nodes, cells, space.region_of((nodes[cells[:, 0]] + nodes[cells.max(axis=1)])[:, problem.space_axes] / 2)
    )


def _in_space(vectors: Array) -> Array:
    """With three components, which VTK needs of points, and its filters of vectors."""
    return np.pad(vectors, [(0, 0), (0, 3 - vectors.shape[1])])
