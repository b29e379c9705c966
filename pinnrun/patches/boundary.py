"""Gauss points on a part of the boundary or of the interfaces, patch by patch, over the span of time."""

import itertools
from dataclasses import dataclass

import numpy as np

from pinnrun.arrays import Array
from pinnrun.geometry.places import Surface
from pinnrun.patches.mesh import KINDS, Elements, Mesh
from pinnrun.patches.rules import INSET, cut_rule, runs
from pinnrun.problem.symbols import INTERFACE

# A panel is halved until it is at most so many times as long as the patches that it meets. A line is searched all
# along, and only its two ends are not seen.
_PANEL, _LINE, _MOST_HALVINGS = 1.5, 1000.0, 80


@dataclass(frozen=True, eq=False)
class _Located:
    """`patches` has a row for each side. Points that are not `kept` lie beside the place."""

    points: Array
    normals: Array
    patches: Array
    kept: Array


def elements_on(mesh: Mesh, name: str, place: Surface) -> Elements:
    problem, cells = mesh.problem, mesh.cells
    facets, low, high = place.windows()
    if (axis := problem.time_axis) is not None:
        low = np.column_stack([low, np.full(len(low), cells.tree.low[0, axis])])
        high = np.column_stack([high, np.full(len(high), cells.tree.high[0, axis])])
    low, high, windows = _panels(mesh, name, place, low, high)

    def label(unit: Array, panels: Array) -> Array:
        at = _located(mesh, name, place, unit, windows[panels])
        return at.kept * (1 + at.patches[0] * len(cells) + at.patches[-1] + KINDS * mesh.signs(at.points))

    rule = cut_rule(low, high, mesh.count, label)
    at, weights = _located(mesh, name, place, rule.points, windows[rule.box]), place.facet_measures()[windows[rule.box]]
    # Facets that meet at an angle have residuals that no one polynomial follows.
    keys = np.array([facets[windows[rule.box]], at.patches[-1], at.patches[0]])
    order = np.lexsort(keys)
    edges = runs(*keys[:, order])
    owners, weights = at.patches[0, order[edges[:-1]]], (weights * rule.weights)[order]
    return Elements(at.points[order], at.normals[order], weights, edges, owners, np.zeros(len(owners), bool))


def _located(mesh: Mesh, name: str, place: Surface, unit: Array, windows: Array) -> _Located:
    """`unit` has each point's place in its facet's unit cube, and then its time."""
    problem, (positions, normals, kept) = mesh.problem, place.at(windows, unit[:, : place.dimension])
    points = problem.join(positions, unit[:, -1] if problem.time is not None else 0.0)
    beside = (mesh.engine.beside(points, normals, side) for side in ((-2, 2) if name == INTERFACE else (-2,)))
    return _Located(points, normals, np.array([mesh.cells.patch_of(problem, each) for each in beside]), kept)


def _panels(mesh: Mesh, name: str, place: Surface, low: Array, high: Array) -> tuple[Array, ...]:
    """The windows in parts, and the window of each. A rule sees only the patches that cross a box's edges."""
    dimension, windows, tree, done = low.shape[1], np.arange(len(low)), mesh.cells.tree, []
    lattice = INSET + (1 - 2 * INSET) * np.array(list(itertools.product((0, 0.5, 1), repeat=dimension)))
    for _ in range(_MOST_HALVINGS if dimension else 0):
        unit = (low[:, None] + lattice * (high - low)[:, None]).reshape(-1, dimension)
        at = _located(mesh, name, place, unit, np.repeat(windows, len(lattice)))
        smallest = (tree.high - tree.low)[mesh.cells.leaf[at.patches[0]]].reshape(len(low), len(lattice), -1).min(1)
        points = at.points.reshape(len(low), *[3] * dimension, -1)
        spans = (np.ptp(points, axis=1 + axis).reshape(len(low), -1, points.shape[-1]) for axis in range(dimension))
        ratios = np.column_stack([(span.max(axis=1) / smallest).max(axis=1) for span in spans])
        if not (large := ratios.max(axis=1) > (_PANEL if dimension > 1 else _LINE)).any():
            break
        done.append((low[~large], high[~large], windows[~large]))
        axes, rows = ratios.argmax(axis=1)[large], 2 * np.arange(large.sum())
        low, high, windows = (np.repeat(each[large], 2, axis=0) for each in (low, high, windows))
        high[rows, axes] = low[rows + 1, axes] = (low + high)[rows, axes] / 2
    return tuple(np.concatenate(each) for each in zip(*done, (low, high, windows), strict=True))
