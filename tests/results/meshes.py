"""What a mesh measures, worked out from a file's points and cells alone."""

from itertools import combinations
from math import factorial

import meshio
import numpy as np

DIMENSIONS = {"line": 1, "triangle": 2, "quad": 2, "tetra": 3, "hexahedron": 3}
# Right-handed simplices that fill a cell, and meet those of its neighbours on a grid.
PIECES = {
    "quad": [(0, 1, 2), (0, 2, 3)],
    "hexahedron": [(0, 1, 2, 6), (0, 2, 3, 6), (0, 3, 7, 6), (0, 7, 4, 6), (0, 4, 5, 6), (0, 5, 1, 6)],
}


class Measured:
    def __init__(self, path):
        self.mesh = meshio.read(path)
        ((self.kind, cells),) = self.mesh.cells_dict.items()
        size = DIMENSIONS[self.kind]
        self.points, pieces = self.mesh.points[:, :size], PIECES.get(self.kind, [range(size + 1)])
        self.cells = cells[:, pieces].reshape(-1, size + 1)
        self.regions = np.repeat(self.mesh.cell_data.get("region", [np.zeros(len(cells), int)])[0], len(pieces))
        corners = self.points[self.cells]
        self.volumes = np.linalg.det(corners[:, 1:] - corners[:, :1]) / factorial(size)

    def area(self, region=None):
        """Of the faces that have a cell on one side only. A node that hung in a face would add to it."""
        cells, size = self.cells if region is None else self.cells[self.regions == region], self.points.shape[1]
        faces = np.sort(cells[:, list(combinations(range(size + 1), size))].reshape(-1, size), axis=1)
        keys = np.ravel_multi_index(tuple(faces.T), [len(self.points)] * size)
        _, first, counts = np.unique(keys, return_index=True, return_counts=True)
        assert counts.max() <= 2
        corners = self.points[faces[first[counts == 1]]]
        sides = corners[:, 1:] - corners[:, :1]
        return np.sqrt(np.abs(np.linalg.det(sides @ sides.transpose(0, 2, 1)))).sum() / factorial(size - 1)
