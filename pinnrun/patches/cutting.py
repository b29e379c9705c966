"""How a tree of cells begins, and how it is refined: where the residual is, and at once toward corners and layers."""

from functools import reduce

import numpy as np

from pinnrun.arrays import Array
from pinnrun.patches.landmarks import Landmarks, landmarks, lengths_of
from pinnrun.patches.layers import Layer, unresolved_layers
from pinnrun.patches.newton import Solved, Unsolvable
from pinnrun.problem.model import Problem
from pinnrun.representation.legendre import degrees
from pinnrun.representation.tree import Tree

# The longest side of a first cell, as a share of the box, by the number of coordinates.
_FIRST_SIDES = (0.3, 0.3, 0.6)
# A cell is at most this many times as long as a small feature that it meets, or as its distance from one.
_BESIDE, _APART = 1.5, 3.0
# A cut that is not at an edge moves to one that lies within this share of the side from the middle.
_SNAP, _LONG = 0.25, 0.1
# The cells that hold this share of the squared residual are refined.
_MARKED = 0.7
# A cell is cut along each axis that holds this much of what the worst one holds of its highest degrees.
_TAIL = 0.2
# A corner whose cell still holds this share at this size is singular, and gets so many more levels at once.
_SINGULAR_SHARE, _SINGULAR_SIDE, _CORNER_LEVELS = 0.08, 0.13, 3
# Toward a layer each cell is this many times thinner, down to so many of its thicknesses.
_GRADING, _THICKNESSES = 4.0, 16.0
# No side is shorter than this share of the coordinates' size, where rounding would blur its points.
_SHORTEST = 1e-10


def first_tree(problem: Problem, span: tuple[float, float], most_leaves: int) -> Tree:
    marks, low, high = landmarks(problem), problem.low.astype(float), problem.high.astype(float)
    lengths = lengths_of(problem, span)
    if (axis := problem.time_axis) is not None:
        low[axis], high[axis] = span
    tree = Tree.of_box(low, high)
    while len(tree.leaves) <= most_leaves:
        sides = (tree.high - tree.low)[tree.leaves] / lengths
        excess = sides / np.minimum(_FIRST_SIDES[len(low) - 1], _allowed_sides(problem, tree, marks.small, lengths))
        if (large := (excess * _may_cut(tree, tree.leaves)).max(axis=1) > 1).any():
            leaves = tree.leaves[large]
            tree = _halved(tree, marks, leaves, (excess * _may_cut(tree, tree.leaves)).argmax(axis=1)[large])
            continue
        offsets = np.column_stack([_nearest_edges(tree, marks, tree.leaves, axis)[1] for axis in range(len(low))])
        if not (crossed := offsets.min(axis=1) < 0.5).any():
            return tree
        tree = _halved(tree, marks, tree.leaves[crossed], offsets.argmin(axis=1)[crossed], snap=0.5)
    raise Unsolvable


def refined(solved: Solved, errors: Array | None = None) -> Tree:
    """`errors` has each patch's squared error, where that was measured. The same tree if nothing more can be cut."""
    discrete = solved.linear.discrete
    cells, marks, squares = discrete.cells, landmarks(discrete.problem), solved.leftover.by_patch
    if (tree := reduce(_graded, unresolved_layers(solved.linear), cells.tree)) is not cells.tree:
        return tree
    may_cut, lengths = _may_cut(tree, cells.leaf), lengths_of(discrete.problem, discrete.span)
    squares = squares * may_cut.any(axis=1)
    # A small cell's residual may spread far, or stay where it is. Both ways of counting get their cells.
    marked = _marked(squares) | _marked(squares * solved.linear.weights**2 if errors is None else errors)
    powers = degrees(cells.low.shape[1], cells.degree)
    highest = powers * (powers.sum(axis=1, keepdims=True) >= cells.degree - 1)
    tails = np.square(solved.unknowns.coefficients / solved.linear.sizes[:, :, None]).sum(axis=1) @ highest**2 * may_cut
    wanted = np.zeros(tree.low.shape, bool)
    np.logical_or.at(
        wanted, cells.leaf[marked], (may_cut & (tails >= _TAIL * tails.max(axis=1, keepdims=True)))[marked]
    )
    axes, leaves = discrete.problem.space_axes, cells.leaf[squares > _SINGULAR_SHARE * squares.sum()]
    small = leaves[((tree.high - tree.low)[leaves] / lengths)[:, axes].max(axis=1, initial=0) < _SINGULAR_SIDE]
    singular = marks.corners[_holding(tree, small, axes, marks.corners).any(axis=0)]
    tree = _cut(tree, marks, wanted)
    for _ in range(_CORNER_LEVELS if len(singular) and errors is None else 0):
        leaves, wanted = (
            tree.leaves[_holding(tree, tree.leaves, axes, singular).any(axis=1)],
            np.zeros(tree.low.shape, bool),
        )
        sides = ((tree.high - tree.low) / lengths)[leaves[:, None], axes]
        wanted[leaves[:, None], axes] = (sides > 0.6 * sides.max(axis=1, keepdims=True)) & _may_cut(tree, leaves)[
            :, axes
        ]
        tree = _cut(tree, marks, wanted)
    return tree


def _marked(squares: Array) -> Array:
    falling = -np.sort(-squares)
    # Cells that symmetry makes equal are marked together, whatever their rounding.
    return squares > 0.99 * falling[np.searchsorted(np.cumsum(falling), _MARKED * falling.sum())]


def _graded(tree: Tree, layer: Layer) -> Tree:
    """Cut toward a layer, unless its leaf has been cut already."""
    leaf, axis = np.array([layer.leaf]), layer.axis
    while not tree.child[leaf] and (side := (tree.high - tree.low)[leaf, axis]) > _THICKNESSES * layer.thickness:
        if not _may_cut(tree, leaf)[0, axis]:
            break
        cut = (tree.low if layer.inward > 0 else tree.high)[leaf, axis] + layer.inward * side / _GRADING
        tree = tree.split(leaf, np.array([axis]), cut)
        leaf = tree.child[leaf] + (layer.inward < 0)
    return tree


def _may_cut(tree: Tree, leaves: Array) -> Array:
    return (tree.high - tree.low)[leaves] > _SHORTEST * np.maximum(np.abs(tree.low[0]), np.abs(tree.high[0]))


def _holding(tree: Tree, leaves: Array, axes: list[int], corners: Array) -> Array:
    """[leaves, corners]."""
    if not len(corners):
        return np.zeros((len(leaves), 0), bool)
    low, high = tree.low[leaves][:, None, axes], tree.high[leaves][:, None, axes]
    return (np.abs(2 * corners - low - high) <= (1 + 1e-6) * (high - low)).all(axis=2)


def _cut(tree: Tree, marks: Landmarks, wanted: Array) -> Tree:
    """Halves each node along all the axes that are `wanted` [nodes, coordinates]."""
    for axis in range(wanted.shape[1]):
        if len(leaves := np.flatnonzero(wanted[:, axis] & (tree.child == 0))):
            tree = _halved(tree, marks, leaves, np.full(len(leaves), axis))
            wanted = np.vstack([wanted, np.repeat(wanted[leaves], 2, axis=0)])
    return tree


def _halved(tree: Tree, marks: Landmarks, leaves: Array, axes: Array, snap: float = _SNAP) -> Tree:
    cuts = (tree.low + tree.high)[leaves, axes] / 2
    for axis in np.unique(axes):
        edges, offsets = _nearest_edges(tree, marks, leaves[axes == axis], axis, snap < 0.5)
        cuts[axes == axis] = np.where(offsets < snap, edges, cuts[axes == axis])
    return tree.split(leaves, axes, cuts)


def _nearest_edges(tree: Tree, marks: Landmarks, leaves: Array, axis: int, long: bool = False) -> tuple[Array, Array]:
    """For each leaf the edge across it that is nearest its middle, and how far that is, in sides. 1 is for none."""
    if not len(marks.edges):
        return np.zeros(len(leaves)), np.ones(len(leaves))
    low, high = tree.low[leaves, None], tree.high[leaves, None]
    slack = np.maximum(1e-7 * (high - low), 10 * _SHORTEST * np.maximum(np.abs(tree.low[0]), np.abs(tree.high[0])))
    # A flat box that lies on a cell's face meets it, and any other must reach inside.
    reach = np.where(marks.edges[:, 1] - marks.edges[:, 0] > slack, -slack, slack)
    meets = ((marks.edges[:, 0] <= high + reach) & (marks.edges[:, 1] >= low - reach)).all(axis=2)
    if long:
        # A long cut through a small feature would pass all the small cells about it, and be dear to eliminate.
        meets &= ((marks.edges[:, 1] - marks.edges[:, 0]) / (high - low)).max(axis=2) > _LONG
    edges, low, high = marks.edges[:, :, axis].T.ravel(), low[:, :, axis], high[:, :, axis]
    across = np.tile(meets, 2) & (edges > low + slack[:, :, axis]) & (edges < high - slack[:, :, axis])
    offsets = np.where(across, np.abs(edges - (low + high) / 2) / (high - low), 1.0)
    return edges[offsets.argmin(axis=1)], offsets.min(axis=1)


def _allowed_sides(problem: Problem, tree: Tree, boxes: Array, lengths: Array) -> Array:
    """[leaves, coordinates], in `lengths`."""
    widths, axes = (boxes[:, 1] - boxes[:, 0]) / lengths, problem.space_axes
    # What lies on a face reaches in as far as it is wide there, or as heat spreads while it lasts.
    positive = np.where(widths > 0, widths, np.inf)
    depths = np.minimum(positive[:, axes].min(axis=1, initial=np.inf), np.sqrt(positive.min(axis=1)))
    widths = np.where(widths > 0, widths, depths[:, None])
    low, high = tree.low[tree.leaves, None], tree.high[tree.leaves, None]
    gaps = (np.maximum(boxes[:, 0] - high, low - boxes[:, 1]) / lengths).max(axis=2, keepdims=True)
    return np.maximum(_BESIDE * widths, _APART * gaps).min(axis=1, initial=np.inf)
