"""Where cells should be cut, and where they must be small, from the problem alone."""

import itertools
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from pinnrun.arrays import Array
from pinnrun.geometry.places import Surface
from pinnrun.problem.candidates import PIECE
from pinnrun.problem.features import features
from pinnrun.problem.model import Problem
from pinnrun.problem.symbols import DOMAIN, FINAL, INITIAL, NOWHERE
from pinnrun.sampling.zones import zones_of

# A polygon with more corners than this stands for a curve, and its corners are not cut at.
_MOST_CORNERS = 48
# Sides of the box that differ by more than this factor are taken to be in different units.
_MOST_ASPECT = 2000.0


@dataclass(frozen=True, eq=False)
class Landmarks:
    """Boxes [count, 2, coordinates]. No cell straddles a face of the `edges`, or dwarfs a `small` one near it.

    A feature is `hidden` if it fills so little of its boxes that Gauss points could all miss it.
    """

    edges: Array
    small: Array
    hidden: bool


@lru_cache(maxsize=8)
def landmarks(problem: Problem) -> Landmarks:
    space, axes, found = problem.space, problem.space_axes, features(problem)

    def over_time(boxes: Array) -> Array:
        whole = np.tile([problem.low, problem.high], (len(boxes), 1, 1)).astype(float)
        whole[:, :, axes] = boxes
        return whole

    corners = space.corners() if len(space.corners()) <= _MOST_CORNERS else np.empty((0, 2))
    edges = [np.array([[each.low, each.high]]) for each in found if each.kind == PIECE]
    edges += [over_time(_flat_windows(place)) for place in _places(problem)]
    edges += [over_time(np.stack([corners, corners], axis=1))] if len(corners) else []
    small = [each.boxes for each in found if each.small] + ([over_time(space.shape_bounds())] if axes else [])
    hidden = (zones := zones_of(problem)) is not None and zones.elusive is not None
    empty = np.empty((0, 2, len(problem.coordinates)))
    return Landmarks(np.concatenate([empty, *edges]), np.concatenate([empty, *small]), hidden)


def lengths_of(problem: Problem, span: tuple[float, float]) -> Array:
    """What makes distances along all axes alike."""
    lengths, axes = (problem.high - problem.low).astype(float), problem.space_axes
    if axes and lengths[axes].max() <= _MOST_ASPECT * lengths[axes].min():
        lengths[axes] = lengths[axes].max()
    if problem.time_axis is not None:
        lengths[problem.time_axis] = span[1] - span[0]
    return lengths


def _places(problem: Problem) -> list[Surface]:
    space = problem.space
    named = {term.place for term in problem.terms} - {DOMAIN, INITIAL, FINAL, NOWHERE}
    places = [space.condition_place(name) for name in sorted(named)] + space.outlines()
    return [each for each in places if isinstance(each, Surface)]


def _flat_windows(place: Surface) -> Array:
    """The bounds of each piece that lies in a plane across an axis."""
    _, low, high = place.windows()
    lattice = np.array(list(itertools.product((0, 0.3, 1), repeat=place.dimension))).reshape(3**place.dimension, -1)
    unit = (low[:, None] + lattice * (high - low)[:, None]).reshape(len(low) * len(lattice), -1)
    positions = place.at(np.repeat(np.arange(len(low)), len(lattice)), unit)[0].reshape(len(low), len(lattice), -1)
    boxes = np.stack([positions.min(axis=1), positions.max(axis=1)], axis=1)
    sides = boxes[:, 1] - boxes[:, 0]
    return boxes[sides.min(axis=1) <= 1e-12 * sides.max(axis=1)]
