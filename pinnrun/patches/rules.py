"""Gauss rules on many boxes at once, with each line cut wherever a label changes.

The outer axes are cut where the label changes along the box's edges, so that a smooth outline costs no order of
accuracy (Saye, 2015, "High-order quadrature methods for implicitly defined surfaces and volumes in hyperrectangles").
"""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np

from pinnrun.arrays import Array

# Gives an integer for each point [count, dimension] and the number of its box. 0 is for what is left out.
Label = Callable[[Array, Array], Array]
# Labels are read this share of a side inside the box, so that an outline on its face does not cut it.
INSET = 1e-6
# A line is searched in so many sections, and one in which the label changes likewise, so many times over.
_SECTIONS, _SEARCHES = 8, 13


@dataclass(frozen=True, eq=False)
class Rule:
    """Points in the order of their `box`. `low` and `high` bound the piece of a line that each lies on."""

    points: Array
    weights: Array
    box: Array
    labels: Array
    low: Array
    high: Array


@cache
def gauss(count: int) -> tuple[Array, Array]:
    """Nodes and weights on [0, 1]."""
    nodes, weights = np.polynomial.legendre.leggauss(count)
    return (nodes + 1) / 2, weights / 2


def cut_rule(low: Array, high: Array, count: int, label: Label | None) -> Rule:
    """With `count` nodes on each piece of a line. All boxes [boxes, dimension] have no extent along the same axes."""
    free = np.flatnonzero((high > low).any(axis=0))

    def read(unit: Array, box: Array) -> Array:
        if label is None or not len(box):
            return np.ones(len(box), int)
        return label(low[box] + (INSET + (1 - 2 * INSET) * unit) * (high - low)[box], box)

    box, weights, order = np.arange(len(low)), np.ones(len(low)), np.tile(free, (len(low), 1))
    unit, first, last = np.zeros((3, *low.shape))
    if label is not None and len(free) > 1:
        order = free[np.argsort(_crossings(read, low.shape, free), axis=1, kind="stable")]
    nodes, shares = gauss(count)
    for stage in range(len(free)):
        line, start, end = _pieces(read, unit, box, order[box, stage:]) if label else _whole(len(box))
        line, rows = np.repeat(line, count), np.arange(len(line) * count)
        box, unit, first, last, axis = box[line], unit[line], first[line], last[line], order[box[line], stage]
        unit[rows, axis] = (start[:, None] + np.outer(end - start, nodes)).ravel()
        first[rows, axis], last[rows, axis] = np.repeat(start, count), np.repeat(end, count)
        weights = weights[line] * np.outer(end - start, shares).ravel()
    labels = read(unit, box)
    kept, sides = labels != 0, (high - low)[box]
    points, first, last = ((low[box] + each * sides)[kept] for each in (unit, first, last))
    return Rule(points, (weights * sides[:, free].prod(axis=1))[kept], box[kept], labels[kept], first, last)


def runs(*keys: Array) -> Array:
    """The edges of the runs of rows in which no key changes."""
    changes = np.logical_or.reduce([np.diff(key) != 0 for key in keys])
    return np.concatenate([[0], np.flatnonzero(changes) + 1, [len(keys[0])]]) if len(keys[0]) else np.zeros(1, int)


def _whole(lines: int) -> tuple[Array, Array, Array]:
    return np.arange(lines), np.zeros(lines), np.ones(lines)


def _crossings(read: Label, shape: tuple[int, ...], free: Array) -> Array:
    """How often the label changes along each free axis of a coarse lattice. The last lines should cross an outline."""
    lattice = np.zeros((5 ** len(free), shape[1]))
    lattice[:, free] = list(itertools.product(np.linspace(0, 1, 5), repeat=len(free)))
    labels = read(np.tile(lattice, (shape[0], 1)), np.repeat(np.arange(shape[0]), len(lattice)))
    labels = labels.reshape(shape[0], *[5] * len(free))
    counts = [(np.diff(labels, axis=axis + 1) != 0).reshape(shape[0], -1).sum(1) for axis in range(len(free))]
    return np.column_stack(counts)


def _pieces(read: Label, unit: Array, box: Array, axes: Array) -> tuple[Array, Array, Array]:
    """Cuts each line along the first of its `axes`, where a label changes at either end of any of the others."""
    ends = np.array(list(itertools.product((0.0, 1.0), repeat=axes.shape[1] - 1)))
    line = np.repeat(np.arange(len(box)), len(ends))
    origins = unit[line]
    origins[np.arange(len(line))[:, None], axes[line, 1:]] = np.tile(ends, (len(box), 1))
    start, length, shares = np.zeros(len(line)), 1.0, np.linspace(0, 1, _SECTIONS + 1)
    for _ in range(_SEARCHES):
        if not len(line):
            break
        probes, owners = np.repeat(origins, len(shares), axis=0), np.repeat(line, len(shares))
        probes[np.arange(len(probes)), axes[owners, 0]] = (start[:, None] + length * shares).ravel()
        rows, sections = np.nonzero(np.diff(read(probes, box[owners]).reshape(-1, len(shares)), axis=1))
        length /= _SECTIONS
        line, origins, start = line[rows], origins[rows], start[rows] + length * sections
    every = np.arange(len(box))
    line = np.concatenate([every, every, line])
    cuts = np.concatenate([0.0 * every, 1 + 0.0 * every, INSET + (1 - 2 * INSET) * (start + length / 2)])
    order = np.lexsort((cuts, line))
    line, cuts = line[order], cuts[order]
    wanted = np.flatnonzero((np.diff(line) == 0) & (np.diff(cuts) > 2.0 * _SECTIONS**-_SEARCHES))
    return line[wanted], cuts[wanted], cuts[wanted + 1]
