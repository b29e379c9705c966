"""Which cells to cut next: where the residual is, and at once toward layers and singular corners."""

from functools import reduce

import numpy as np

from pinnrun.arrays import Array
from pinnrun.patches.cutting import halved_along, may_cut
from pinnrun.patches.landmarks import Landmarks, landmarks
from pinnrun.patches.layers import Layer, unresolved_layers
from pinnrun.patches.newton import Solved
from pinnrun.patches.waves import unresolved_waves
from pinnrun.representation.cells import Cells
from pinnrun.representation.legendre import degrees
from pinnrun.representation.tree import Tree

# The cells that hold this share of the squared residual are refined.
_MARKED = 0.7
# Each level costs a whole solve, so it refines at least this share of the patches.
_LEAST_MARKED = 0.03
# A cell is cut along each axis that holds this much of what the worst one holds of its highest degrees. It goes
# by the number of coordinates: with three a needless cut is dear, as along a singular edge.
_TAILS = (0.2, 0.2, 0.7)
# A cell that holds this share, after cuts that closed in so many times on one of its corners, has a singular point.
_SINGULAR_SHARE, _CLOSING = 0.08, 7.0
# It then gets so many more levels at once.
_CORNER_LEVELS = 3
# Toward a layer each cell is this many times thinner, down to so many of its thicknesses.
_GRADING, _THICKNESSES = 4.0, 16.0


def refined(solved: Solved, errors: Array | None = None) -> Tree:
    """`errors` has each patch's squared error, where that was measured. The same tree if nothing more can be cut."""
    discrete = solved.linear.discrete
    cells, marks = discrete.cells, landmarks(discrete.problem)
    if (tree := reduce(_toward_layer, unresolved_layers(solved.linear), cells.tree)) is not cells.tree:
        return tree
    if (along := unresolved_waves(solved.linear) & may_cut(tree, cells.leaf)).any():
        return halved_along(tree, marks, _by_leaf(cells, along))
    along = _roughest_axes(solved)
    squares = solved.leftover.by_patch * along.any(axis=1)
    # A small cell's residual may spread far, or stay where it is. Both ways of counting get their cells.
    marked = _wanting(squares) | worst(squares * solved.linear.weights**2 if errors is None else errors)
    wanted = _by_leaf(cells, along & marked[:, None])
    tree = halved_along(tree, marks, wanted)
    if errors is None or tree.low.shape[1] == 1:
        for leaf in np.unique(cells.leaf[squares > _SINGULAR_SHARE * squares.sum()]):
            tree = _toward_corner(tree, marks, leaf, wanted[leaf])
    return tree


def _by_leaf(cells: Cells, along: Array) -> Array:
    wanted = np.zeros(cells.tree.low.shape, bool)
    np.logical_or.at(wanted, cells.leaf, along)
    return wanted


def _wanting(squares: Array) -> Array:
    return worst(squares) | (squares > np.quantile(squares, 1 - _LEAST_MARKED, method="higher"))


def worst(squares: Array) -> Array:
    """Which patches hold most of these."""
    falling = -np.sort(-squares)
    # Cells that symmetry makes equal are marked together, whatever their rounding.
    return squares > 0.99 * falling[np.searchsorted(np.cumsum(falling), _MARKED * falling.sum())]


def _roughest_axes(solved: Solved) -> Array:
    """[patches, coordinates], among those that can still be cut."""
    cells = solved.linear.discrete.cells
    powers, possible = degrees(cells.low.shape[1], cells.degree), may_cut(cells.tree, cells.leaf)
    highest = powers * (powers.sum(axis=1, keepdims=True) >= cells.degree - 1)
    tails = np.square(solved.unknowns.coefficients / solved.linear.sizes[:, :, None]).sum(axis=1) @ highest**2
    return possible & (tails >= _TAILS[tails.shape[1] - 1] * tails.max(axis=1, keepdims=True))


def _toward_corner(tree: Tree, marks: Landmarks, leaf: int, along: Array) -> Tree:
    """Along those axes on which a far larger cell ends where this one did."""
    low, high, sides = tree.low[leaf], tree.high[leaf], tree.high - tree.low
    above = (tree.low <= low).all(axis=1) & (tree.high >= high).all(axis=1)
    larger = above[:, None] & (sides > _CLOSING * sides[leaf])
    at_low, at_high = (larger & (tree.low == low)).any(axis=0), (larger & (tree.high == high)).any(axis=0)
    if not along.any() or (along & ~at_low & ~at_high).any():
        return tree
    for _ in range(_CORNER_LEVELS):
        within = ((tree.low >= low) & (tree.high <= high)).all(axis=1, keepdims=True)
        touching = (np.where(at_low, tree.low == low, tree.high == high) | ~along).all(axis=1, keepdims=True)
        tree = halved_along(tree, marks, within & touching & along & may_cut(tree, np.arange(len(tree.low))))
    return tree


def _toward_layer(tree: Tree, layer: Layer) -> Tree:
    """Unless its leaf has been cut already."""
    leaf, axis = np.array([layer.leaf]), layer.axis
    while not tree.child[leaf] and (side := (tree.high - tree.low)[leaf, axis]) > _THICKNESSES * layer.thickness:
        if not may_cut(tree, leaf)[0, axis]:
            break
        cut = (tree.low if layer.inward > 0 else tree.high)[leaf, axis] + layer.inward * side / _GRADING
        tree = tree.split(leaf, np.array([axis]), cut)
        leaf = tree.child[leaf] + (layer.inward < 0)
    return tree
