"""A k-d tree: a box that is cut in two along one axis, and each half again. Its leaves are the cells."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pinnrun.arrays import Array


@dataclass(frozen=True, eq=False)
class Tree:
    """Each node's box [nodes, coordinates], and the `axis` of its cut. Its halves are `child` and `child` + 1.

    A leaf has the child 0. Children come after their parents, and a node keeps its number as the tree grows.
    """

    low: Array
    high: Array
    axis: Array
    child: Array

    @classmethod
    def of_box(cls, low: Array, high: Array) -> "Tree":
        return cls(np.array([low], float), np.array([high], float), np.zeros(1, int), np.zeros(1, int))

    @cached_property
    def leaves(self) -> Array:
        return np.flatnonzero(self.child == 0)

    def split(self, leaves: Array, axes: Array, cuts: Array) -> "Tree":
        low, high = (np.repeat(each[leaves], 2, axis=0) for each in (self.low, self.high))
        first = 2 * np.arange(len(leaves))
        high[first, axes] = low[first + 1, axes] = cuts
        axis, child = (np.concatenate([each, np.zeros(len(low), int)]) for each in (self.axis, self.child))
        axis[leaves], child[leaves] = axes, len(self.low) + first
        return Tree(np.vstack([self.low, low]), np.vstack([self.high, high]), axis, child)

    def leaf_of(self, points: Array) -> Array:
        nodes, moving = np.zeros(len(points), int), np.arange(len(points))
        while len(moving := moving[self.child[nodes[moving]] > 0]):
            child, axis = self.child[nodes[moving]], self.axis[nodes[moving]]
            nodes[moving] = child + (points[moving, axis] >= self.high[child, axis])
        return nodes
