"""How cells are cut: in halves or at the problem's own edges, and at first down to the size of what is small."""

import numpy as np

from pinnrun.arrays import Array
from pinnrun.patches.landmarks import Landmarks, landmarks, lengths_of
from pinnrun.problem.model import Problem
from pinnrun.representation.tree import Tree

# The longest side of a first cell, as a share of the box, by the number of coordinates.
_FIRST_SIDES = (0.3, 0.3, 0.6)
# In a bar, the ends' singular edges reach as far as it is thick. So a first cell is at most this many times as long
# as that at an end, and may grow with its distance from one.
_AT_AN_END = 2.0
# A cell is at most this many times as long as a small feature that it meets, or as its distance from one.
_BESIDE, _APART = 1.5, 3.0
# A cut that is not at an edge moves to one that lies within this share of the side from the middle.
_SNAP, _LONG = 0.25, 0.1
# No side is shorter than this share of the coordinates' size, where rounding would blur its points.
_SHORTEST = 1e-10


class Unsolvable(Exception):
    """The problem takes too many cells, or its residuals are not finite, or their slopes cannot be factored."""


def first_tree(problem: Problem, span: tuple[float, float], most_leaves: float) -> Tree:
    marks, low, high = landmarks(problem), problem.low.astype(float), problem.high.astype(float)
    lengths = lengths_of(problem, span)
    if (axis := problem.time_axis) is not None:
        low[axis], high[axis] = span
    if marks.hidden:
        raise Unsolvable
    tree = Tree.of_box(low, high)
    while len(tree.leaves) <= most_leaves:
        sides = (tree.high - tree.low)[tree.leaves] / lengths
        allowed = np.minimum(_allowed_sides(problem, tree, marks.small, lengths), _in_a_bar(problem, tree, lengths))
        excess = sides / np.minimum(_FIRST_SIDES[len(low) - 1], allowed)
        if (large := (excess * may_cut(tree, tree.leaves)).max(axis=1) > 1).any():
            leaves = tree.leaves[large]
            tree = _halved(tree, marks, leaves, (excess * may_cut(tree, tree.leaves)).argmax(axis=1)[large])
            continue
        offsets = np.column_stack([_nearest_edges(tree, marks, tree.leaves, axis)[1] for axis in range(len(low))])
        if not (crossed := offsets.min(axis=1) < 0.5).any():
            return tree
        tree = _halved(tree, marks, tree.leaves[crossed], offsets.argmin(axis=1)[crossed], snap=0.5)
    raise Unsolvable


def may_cut(tree: Tree, leaves: Array) -> Array:
    return (tree.high - tree.low)[leaves] > _SHORTEST * np.maximum(np.abs(tree.low[0]), np.abs(tree.high[0]))


def halved_along(tree: Tree, marks: Landmarks, wanted: Array) -> Tree:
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


def _in_a_bar(problem: Problem, tree: Tree, lengths: Array) -> Array:
    """[leaves, coordinates], in `lengths`. It limits only the length of a solid's cells."""
    box, found = (tree.high[0] - tree.low[0]) / lengths, np.full(tree.low[tree.leaves].shape, np.inf)
    if len(problem.space_axes) == len(box) == 3:
        gaps = np.minimum(tree.low - tree.low[0], tree.high[0] - tree.high)[tree.leaves] / lengths
        along = box.argmax()
        found[:, along] = np.maximum(_AT_AN_END * np.median(box), _APART * gaps[:, along])
    return found


def _allowed_sides(problem: Problem, tree: Tree, boxes: Array, lengths: Array) -> Array:
    """[leaves, coordinates], in `lengths`."""
    widths, axes = (boxes[:, 1] - boxes[:, 0]) / lengths, problem.space_axes
    # What lies on a face reaches in as far as it is wide there, or as heat spreads while it lasts.
    positive = np.where(widths > 0, widths, np.inf)
    depths = np.minimum(positive[:, axes].min(axis=1, initial=np.inf), np.sqrt(positive.min(axis=1)))
    # And what is there at the start lasts as long as heat takes to cross it.
    widths = np.where(widths > 0, widths, depths[:, None] ** (1 + (np.arange(len(lengths)) == problem.time_axis)))
    low, high = tree.low[tree.leaves, None], tree.high[tree.leaves, None]
    gaps = (np.maximum(boxes[:, 0] - high, low - boxes[:, 1]) / lengths).max(axis=2, keepdims=True)
    return np.maximum(_BESIDE * widths, _APART * gaps).min(axis=1, initial=np.inf)
