"""A place as images of unit cubes, and the boxes into which adaptive cubature divides those."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np

from pinnrun.arrays import Array
from pinnrun.geometry.frame import Frame
from pinnrun.geometry.roots import lattice
from pinnrun.geometry.sweep import Sweep, ranks

# Boxes along each axis of the whole domain to start with, by the dimension of the place.
_FIRST_BOXES = {1: 8, 2: 4, 3: 2}
# A box may be this many times as wide as something small in it, which then still holds a few of its nodes.
_WIDEST = 4
# So many more boxes reach a few peaks, however narrow, in three dimensions.
VITAL_BOXES = 400
# Enough halvings of three axes to reach anything that the geometry can tell from a point.
_MOST_HALVINGS = 100


@dataclass(frozen=True, eq=False)
class Chart:
    """`at` gives positions and normals for points of the sweep's cube, whose whole image has this `measure`.

    `extent` is about the share of the domain's size that it spans. A `masked` chart does not follow the place's edges:
    `at` then also tells which points are on the place.
    """

    sweep: Sweep
    at: Callable[[Array], tuple[Array, Array, Array | None]]
    measure: float
    extent: float
    masked: bool


@dataclass(frozen=True, eq=False)
class Boxes:
    """Boxes [count, dimension] in the unit cubes of an atlas's panels. Each is a part of the integral `owner`."""

    owner: Array
    panel: Array
    low: Array
    high: Array

    def __len__(self) -> int:
        return len(self.owner)

    def take(self, rows: Array | slice) -> Self:
        return type(self)(*(getattr(self, each.name)[rows] for each in fields(self)))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(*(np.concatenate([getattr(part, each.name) for part in parts]) for each in fields(cls)))

    def halved(self, axes: Array) -> "Boxes":
        """Every lower half, and then every upper half."""
        middle, cut = (self.low + self.high) / 2, np.arange(self.low.shape[1]) == axes[:, None]
        low, high = np.where(cut, middle, self.low), np.where(cut, middle, self.high)
        return Boxes(
            np.tile(self.owner, 2), np.tile(self.panel, 2), np.vstack([self.low, low]), np.vstack([high, self.high])
        )

    def points(self, unit: Array) -> Array:
        """[boxes, count, dimension], for points [count, dimension] of a unit cube."""
        return self.low[:, None] + (self.high - self.low)[:, None] * unit


@dataclass(frozen=True, eq=False)
class Images:
    """Where points lie on the place. A point has an image in each strip of its panel, so `source` may repeat."""

    source: Array
    positions: Array
    normals: Array
    density: Array


@dataclass(frozen=True, eq=False)
class Seeds:
    """Boxes [seeds, space] round what even nodes could miss. `present` [integrals, seeds] tells which count for each.

    A `vital` one may hold all of an integral, as a narrow weight does, so it is sought even on a small budget.
    """

    low: Array
    high: Array
    present: Array
    vital: Array


class Atlas:
    """The charts of a place, each cut along its first axis into panels over which the outlines are smooth."""

    def __init__(self, charts: Sequence[Chart], frame: Frame) -> None:
        self.charts, self.frame, self.masked = charts, frame, any(each.masked for each in charts)
        ends = [np.stack(each.sweep.first_panels()) for each in charts]
        self._chart = np.repeat(np.arange(len(charts)), [each.shape[1] for each in ends])
        self._start, self._end = np.hstack(ends)
        self.clustered = np.array([each.sweep.clustered for each in charts])[self._chart]
        self.dimension = self.clustered.shape[1]
        # A sweep drops strips that are thinner than about this.
        self.thinnest = 1e-12 * (self.dimension > 1 and any(each.sweep.cut for each in charts))
        self.first = Boxes.joined([self._first_boxes(panel) for panel in range(len(self._chart))])

    def images(self, panels: Array, unit: Array) -> Images:
        """Of points [panels, count, dimension], which `source` numbers in that order. Off the place, density is 0."""
        count, parts = unit.shape[1], []
        for index in np.unique(self._chart[panels]):
            chart, chosen = self.charts[index], np.flatnonzero(self._chart[panels] == index)
            ends = (np.repeat(each[panels[chosen]], count) for each in (self._start, self._end))
            source, points, density = chart.sweep.images(unit[chosen].reshape(-1, self.dimension), *ends)
            positions, normals, kept = chart.at(points)
            density = chart.measure * (density if kept is None else density * kept)
            parts.append((chosen[source // count] * count + source % count, positions, normals, density))
        columns = [np.concatenate(each) for each in zip(*parts, strict=True)]
        order = slice(None) if len(parts) == 1 else np.argsort(columns[0], kind="stable")
        return Images(*(each[order] for each in columns))

    def seeded(self, seeds: Seeds, most: int) -> Boxes:
        """First boxes for each integral, halved until none is much wider than a seed that it meets, up to `most`."""
        count, first, allowed = len(seeds.present), self.first, most + VITAL_BOXES * seeds.vital
        boxes = replace(first.take(np.tile(np.arange(len(first)), count)), owner=np.arange(count).repeat(len(first)))
        narrow = (_WIDEST * (seeds.high - seeds.low) * _FIRST_BOXES[self.dimension] < self.frame.size).any(axis=1)
        box, seed = np.nonzero((seeds.present & narrow)[boxes.owner])
        done, totals = [], np.full(count, len(first))
        for _ in range(_MOST_HALVINGS):
            if not len(box):
                break
            excess = self._excess(boxes, box, seeds.low[seed], seeds.high[seed])
            wanting = (excess.max(axis=1) > _WIDEST) & (totals[boxes.owner[box]] < allowed[seed])
            box, seed, worst = box[wanting], seed[wanting], np.zeros(boxes.low.shape)
            np.maximum.at(worst, box, excess[wanting])
            split = worst.max(axis=1) > 0
            done.append(boxes.take(~split))
            totals += np.bincount(boxes.owner[split], minlength=count)
            box = (np.cumsum(split) - 1)[box]
            box, seed = np.concatenate([box, box + split.sum()]), np.tile(seed, 2)
            boxes = boxes.take(split).halved(worst[split].argmax(axis=1))
        return Boxes.joined([*done, boxes])

    def _first_boxes(self, panel: int) -> Boxes:
        chart = self.charts[self._chart[panel]]
        # Strips share the later axes.
        shares = [self._end[panel] - self._start[panel], *[0.5 if chart.sweep.cut else 1.0] * (self.dimension - 1)]
        counts = 2 ** np.round(np.log2(_FIRST_BOXES[self.dimension] * chart.extent * np.array(shares)).clip(min=0))
        low = lattice([np.arange(each) / each for each in counts])
        return Boxes(np.zeros(len(low), dtype=int), np.full(len(low), panel), low, low + 1 / counts)

    def _excess(self, boxes: Boxes, box: Array, low: Array, high: Array) -> Array:
        """[pairs, dimension]: along each of its axes, how many times as wide a box is as a [low, high] it meets."""
        # At its very end a strip may have closed.
        unit = lattice([np.array([1e-3, 0.5, 1 - 1e-3])] * self.dimension)
        found = self.images(boxes.panel, boxes.points(unit))
        strip = ranks(found.source)
        grid = np.full((len(boxes) * len(unit), strip.max(initial=0) + 1, len(self.frame.low)), np.nan)
        grid[found.source, strip] = found.positions
        grid = grid.reshape(len(boxes), *[3] * self.dimension, *grid.shape[1:])

        def largest(values: Array) -> Array:
            return np.fmax.reduce(values, axis=tuple(range(1, self.dimension + 1)))

        axes = range(1, self.dimension + 1)
        widths = np.nan_to_num([2 * largest(np.abs(np.diff(grid, axis=axis))) for axis in axes])
        bulge = np.nan_to_num([largest(np.abs(np.diff(grid, 2, axis=axis))) / 4 for axis in axes])
        margin = (bulge + 2e-3 * widths).sum(axis=0)
        meeting = ((largest(grid) + margin)[box] >= low[:, None]) & ((-largest(-grid) - margin)[box] <= high[:, None])
        sizes = np.maximum(high - low, self.frame.step * self.frame.size)[:, None]
        return ((widths[:, box] / sizes).max(axis=3) * meeting.all(axis=2)).max(axis=2).T
