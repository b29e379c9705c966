"""The edges of the cells along each axis of space: the first ones, and finer ones where the error is."""

from collections.abc import Sequence

import numpy as np

from pinnrun.arrays import Array
from pinnrun.problem.breaks import distinct, switch_points, table_knots
from pinnrun.problem.features import features
from pinnrun.stepping.collocated import interfaces
from pinnrun.stepping.form import Form

# Even cells along an axis of a box, by its dimension, and along the longest side of a shape's box.
_CELLS, CELLS_ON_A_SHAPE = {1: 8, 2: 4}, 16
# A table with more rows than this along an axis is left to refinement.
_MOST_KNOTS = {1: 2000, 2: 64}
# No cell is shorter than this share of its coordinate's size.
_SHORTEST = {1: 1e-9, 2: 1e-5}
# Refinement leaves alone the cells that hold this share of the squared error that is allowed.
_LEFT = 0.25


def first_edges(form: Form, fineness: int = 1) -> list[Array]:
    """Cut at what the problem states, and graded to what is small, so that nothing lies unseen between Gauss points."""
    problem, space, found = form.problem, form.problem.space, []
    small = [each.boxes[:, :, problem.space_axes] for each in features(problem) if each.small and form.dimension]
    boxes = np.concatenate([*small, space.shape_bounds()]) if form.dimension else np.zeros(0)
    for own, axis in enumerate(problem.space_axes):
        low, high = space.low[own], space.high[own]
        if space.is_box:
            knots = [each for each in table_knots(problem, axis) if len(each) <= _MOST_KNOTS[form.dimension]]
            stated = distinct(problem, axis, [switch_points(problem, axis), space.corners()[:, own], *knots])
            stated = _apart(np.concatenate([interfaces(form), [low, high], stated]), _shortest(form, own))
            longest = (high - low) / _CELLS[form.dimension]
        else:
            stated, longest = np.array([low, high]), (space.high - space.low).max() / CELLS_ON_A_SHAPE
            longest = min(longest, (high - low) / _CELLS[1])
        counts = np.ceil(fineness * np.diff(stated) / longest - 1e-9).astype(int)
        pieces = [np.linspace(a, b, n, endpoint=False) for a, b, n in zip(stated, stated[1:], counts, strict=False)]
        found.append(_graded(np.concatenate([*pieces, [high]]), boxes[:, :, own], _shortest(form, own)))
    return found


def refined(form: Form, edges: Sequence[Array], errors: Sequence[Array]) -> list[Array]:
    """With the cells halved that hold the squared `errors`, of which a sum of 1 is allowed."""
    ranked = np.sort(np.concatenate(errors))
    least = ranked[np.searchsorted(np.cumsum(ranked)[:-1], _LEFT)]
    return [
        _halved(own, (error >= least) & (np.diff(own) > 2 * _shortest(form, axis)))
        for axis, (own, error) in enumerate(zip(edges, errors, strict=True))
    ]


def _shortest(form: Form, axis: int) -> float:
    low, high = form.problem.space.low[axis], form.problem.space.high[axis]
    return max(_SHORTEST[form.dimension] * (high - low), 1e-12 * max(abs(low), abs(high)))


def _halved(edges: Array, chosen: Array) -> Array:
    return np.sort(np.concatenate([edges, (edges[1:] + edges[:-1])[chosen] / 2]))


def _apart(points: Array, gap: float) -> Array:
    """In order. Of those that are nearly one, the first that is given stays."""
    order = np.argsort(points, kind="stable")
    starts = np.flatnonzero(np.diff(points[order], prepend=-np.inf) > gap)
    return points[np.minimum.reduceat(order, starts)]


def _graded(edges: Array, spans: Array, shortest: float) -> Array:
    """No cell is wider than a span [count, 2] that it meets, or than that and twice its distance from it."""
    spans = np.unique(spans[np.diff(spans)[:, 0] > shortest], axis=0)
    while True:
        gaps = np.maximum(spans[:, 0] - edges[1:, None], edges[:-1, None] - spans[:, 1]).clip(min=0)
        wide = np.diff(edges) > 1.001 * (np.diff(spans)[:, 0] + 2 * gaps).min(axis=1, initial=np.inf)
        if not wide.any():
            return edges
        edges = _halved(edges, wide)
