"""Many boxes along the axes, as one array [count, 2, dimension] of their low and high corners."""

import numpy as np

from pinnrun.arrays import Array


def widths(boxes: Array) -> Array:
    return boxes[..., 1, :] - boxes[..., 0, :]


def hull(boxes: Array) -> Array:
    return np.array([boxes[:, 0].min(axis=0), boxes[:, 1].max(axis=0)])


def at_points(points: Array) -> Array:
    return np.stack([points, points], axis=1)


def inside(boxes: Array, shares: Array) -> Array:
    """The points at these shares [count, dimension] of the boxes' widths."""
    return boxes[:, 0] + shares * widths(boxes)


def meet(first: Array, second: Array) -> Array:
    """Whether each of the first boxes touches each of the second [first, second]."""
    touching = np.ones((len(first), len(second)), dtype=bool)
    for axis in range(first.shape[2]):
        touching &= (first[:, None, 0, axis] <= second[:, 1, axis]) & (first[:, None, 1, axis] >= second[:, 0, axis])
    return touching


def meets_any(first: Array, second: Array) -> Array:
    return np.asarray(meet(first, second).any(axis=1))


def touching(boxes: Array, slack: Array) -> list[Array]:
    """The rows of each group of boxes that are joined by gaps of at most `slack`."""
    near, groups = meet(boxes, boxes + np.outer([-1, 1], slack)), []
    left = np.ones(len(boxes), dtype=bool)
    while left.any():
        before, newest = left.copy(), np.arange(len(boxes)) == left.argmax()
        while newest.any():
            left &= ~newest
            newest = near[newest].any(axis=0) & left
        groups.append(np.flatnonzero(before & ~left))
    return groups


def divided(boxes: Array, parts: Array) -> Array:
    """Each box as a grid with `parts` along each axis. The cells of a box stay together, with the last axis fastest."""
    steps = np.indices(tuple(parts)).reshape(len(parts), -1).T
    shares = np.stack([steps, steps + 1], axis=1) / parts
    low, high = boxes[:, None, :1], boxes[:, None, 1:]
    return np.where(shares == 1, high, low + shares * (high - low)).reshape(-1, 2, len(parts))


def halved(boxes: Array, axes: Array) -> Array:
    """Each box in two, across its own entry of `axes`."""
    halves, rows = np.stack([boxes, boxes], axis=1), np.arange(len(boxes))
    halves[rows, 0, 1, axes] = halves[rows, 1, 0, axes] = boxes[rows, :, axes].mean(axis=1)
    return halves.reshape(-1, *boxes.shape[1:])
