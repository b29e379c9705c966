"""The largest mesh of patches, told before its rows are built."""

import math

import numpy as np

from pinnrun.patches.cutting import Unsolvable
from pinnrun.patches.discrete import Discrete
from pinnrun.patches.elimination import entries
from pinnrun.patches.taps import MOST_KEPT

MOST_PATCHES, MOST_BYTES = 8000, 6e9


class TooLarge(Unsolvable):
    """The patches would pass their limits."""


def memory(discrete: Discrete, more_degrees: int = 0) -> float:
    """About the bytes that a step holds, on the same cells with so many degrees more."""
    cells, components = discrete.cells, len(discrete.problem.components)
    dimension, degree = cells.low.shape[1], cells.degree

    def growth(along: int) -> float:
        return math.comb(degree + more_degrees + along, along) / math.comb(degree + along, along)

    terms, faces = cells.terms * growth(dimension), [face for seam in discrete.seams for face in seam.faces]
    joining = np.array([len(face.jumps) for face in faces]) * growth(dimension - 1)
    own = sum(len(part.terms) * sum(map(len, part.tests)) for part in discrete.parts) * growth(dimension)
    # Each row is held as it is and as reduced, beside each patch's factor and each face's moments.
    numbers = components * terms * (2 * own + 4 * joining.sum() + len(cells) * components * terms)
    numbers += 2 * terms * joining.sum()
    # Where a rule is not the plain one, each point has its own tests and polynomials.
    for part in discrete.parts:
        points = np.diff(part.elements.edges)[~part.elements.whole].sum() * (1 + more_degrees / degree) ** dimension
        numbers += points * terms + min(points * terms * len(part.stencil.indices), MOST_KEPT)
    leaves = cells.leaf[np.array([face.patches for face in faces], int).reshape(-1, 2).T]
    return 8 * (numbers + entries(cells.tree, leaves, joining))
