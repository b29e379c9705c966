"""Places: where points are drawn, and over what integrals are taken."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import product

import numpy as np

from pinnrun.arrays import Array
from pinnrun.geometry.bounds import coinciding
from pinnrun.geometry.boxes import divided, inside, meet, widths
from pinnrun.geometry.charts import Chart
from pinnrun.geometry.domain import Domain
from pinnrun.geometry.facets import Flat
from pinnrun.geometry.implicit import Curve
from pinnrun.geometry.moments import enclosed_measure, fitted_rule
from pinnrun.geometry.surfaces import Break, Cells, Sides, Test, stack_levels
from pinnrun.geometry.sweep import Sweep, encode, uncut

Rule = tuple[Array, Array, Array]
CACHED_RULES = 16
GOLDEN = (5**0.5 - 1) / 2
# A solid of more shapes takes seconds to sweep, which a problem with no integral need not wait for.
MOST_MEASURED = 4
# Along each axis of a curved facet.
CURVED_TILES = 8
# A tile is narrowed to a box by so many slabs at a time, which reaches rounding in so many rounds.
SLABS, MOST_SHAVINGS = 32, 10
# The errors in the measures of facets that are triangulated or counted by points, and of traced curves.
SAMPLED_ACCURACY, TRACED_ACCURACY = 2e-3, 1e-8


class Place(ABC):
    def __init__(self, dimension: int) -> None:
        self.dimension = dimension
        self._rules: dict[tuple[int, tuple[Break, ...]], Rule] = {}

    @property
    @abstractmethod
    def measure(self) -> float:
        """Its length, area or volume, or the number of its points."""

    @property
    @abstractmethod
    def acceptance(self) -> float:
        """The share of points that `locate` keeps."""

    @abstractmethod
    def locate(self, unit: Array) -> tuple[Array, Array, Array]:
        """Map points [count, max(dimension, 1)] of the unit cube with uniform density: positions, normals, kept."""

    @abstractmethod
    def tiles(self) -> Array:
        """Boxes [count, 2, max(dimension, 1)] that fill the unit cube, on each of which `locate` is nearly affine."""

    @abstractmethod
    def extents(self, tiles: Array) -> Array:
        """Boxes in space around the images of tiles, or of parts of them."""

    @abstractmethod
    def preimages(self, boxes: Array) -> tuple[Array, Array]:
        """Parts of tiles that hold all that `locate` maps into boxes in space, and the box that each is for."""

    @abstractmethod
    def _rule(self, size: int, breaks: Sequence[Break]) -> Rule: ...

    @abstractmethod
    def charts(self, breaks: Sequence[Break] = ()) -> list[Chart]:
        """Maps that cover a place of one to three dimensions, split as `quadrature` is."""

    @property
    @abstractmethod
    def accuracy(self) -> float:
        """The relative error of its own geometry, which no number of nodes removes from an integral."""

    def quadrature(self, size: int, breaks: Sequence[Break] = ()) -> Rule:
        """About `size` positions, weights and normals, on panels split at interfaces and where a break changes sign."""
        key = (size, tuple(breaks))
        if key not in self._rules:
            if len(self._rules) == CACHED_RULES:
                del self._rules[next(iter(self._rules))]
            self._rules[key] = self._rule(size, breaks)
        positions, weights, normals = self._rules[key]
        return positions.copy(), weights.copy(), normals.copy()


class Interior(Place):
    def __init__(self, domain: Domain, cells: Cells | None, landmarks: Callable[[], Array]) -> None:
        """Time alone has no `cells`. At `landmarks`, the sections across the first axis change their form."""
        super().__init__(len(domain.frame.low))
        self._domain, self._cells, self._landmarks = domain, cells, landmarks

    @cached_property
    def measure(self) -> float:
        if self._domain.is_box or self._cells is None:
            return float(self._domain.frame.size.prod())
        if self._cells.sides.surfaces.crowded or (self.dimension == 3 and len(self._domain.shapes) > MOST_MEASURED):
            return enclosed_measure(self._cells)
        return float(self.quadrature(20000)[1].sum())

    @property
    def acceptance(self) -> float:
        return min(1.0, self.measure / float(self._domain.frame.size.prod()))

    def locate(self, unit: Array) -> tuple[Array, Array, Array]:
        positions = self._domain.frame.place(unit[:, : self.dimension])
        kept = np.ones(len(unit), dtype=bool) if self._domain.is_box else self._domain.contains(positions, 0.0)
        positions = positions.compress(kept, axis=0)
        return positions, np.zeros_like(positions), kept

    def tiles(self) -> Array:
        return np.outer([0.0, 1.0], np.ones(max(self.dimension, 1)))[None]

    def extents(self, tiles: Array) -> Array:
        return self._domain.frame.place(tiles[..., : self.dimension])

    def preimages(self, boxes: Array) -> tuple[Array, Array]:
        return ((boxes - self._domain.frame.low) / self._domain.frame.size).clip(0, 1), np.arange(len(boxes))

    def _rule(self, size: int, breaks: Sequence[Break]) -> Rule:
        if self._cells is None:
            return np.empty((1, 0)), np.ones(1), np.empty((1, 0))
        frame = self._domain.frame
        if self._crowded:
            positions, weights = fitted_rule(self._cells, size, self.acceptance)
            return positions, weights, np.zeros_like(positions)
        unit, weights = self._sweep(breaks).rule(size)
        return frame.place(unit), weights * frame.size.prod(), np.zeros_like(unit)

    def charts(self, breaks: Sequence[Break] = ()) -> list[Chart]:
        domain, frame, masked = self._domain, self._domain.frame, self._crowded

        def at(unit: Array) -> tuple[Array, Array, Array | None]:
            positions = frame.place(unit)
            return positions, np.zeros_like(unit), domain.inside(positions) if masked else None

        sweep = uncut(self.dimension) if masked else self._sweep(breaks)
        return [Chart(sweep, at, float(frame.size.prod()), 1.0, masked)]

    @property
    def accuracy(self) -> float:
        cells = self._cells
        if cells is None or not self._crowded:
            return 0.0
        return SAMPLED_ACCURACY * cells.sides.surfaces.sampled[cells.facet[cells.sides.bounding]].any()

    @property
    def _crowded(self) -> bool:
        return bool(self._cells is not None and self._domain.shapes and self._cells.sides.surfaces.crowded)

    def _sweep(self, breaks: Sequence[Break]) -> Sweep:
        domain, frame = self._domain, self._domain.frame

        def levels(unit: Array) -> Array:
            return stack_levels(domain.shapes, domain.levels, breaks, frame.place(unit))

        def label(unit: Array) -> Array:
            positions = frame.place(unit)
            kinds = np.column_stack([domain.match(positions), *(each(positions) > 0 for each in breaks)])
            return domain.solid.contains(positions) * encode(kinds)

        hints = (self._landmarks()[:, 0] - frame.low[0]) / frame.size[0]
        return Sweep(levels, label, self.dimension, frame.rounding, hints)


class Surface(Place):
    """The part of the boundary, or of the interfaces, that passes a test."""

    def __init__(self, cells: Cells, test: Test, interface: bool) -> None:
        self._surfaces = cells.sides.surfaces
        super().__init__(self._surfaces.dimension)
        self._cells, self._test, self._interface = cells, test, interface
        self._rows = np.flatnonzero(test(cells.sides))
        self._turn = cells.sides.turn(interface)[self._rows]

    @cached_property
    def measure(self) -> float:
        return float(self._cells.measures[self._rows].sum())

    @cached_property
    def acceptance(self) -> float:
        share = self.measure / float(self._windows[3][-1])
        return 1.0 if share > 1 - 1e-12 else share

    def locate(self, unit: Array) -> tuple[Array, Array, Array]:
        facet, low, high, edges, _ = self._windows
        along = unit[:, 0] * edges[-1]
        window = np.clip(np.searchsorted(edges, along, side="right") - 1, 0, len(facet) - 1)
        local = np.column_stack([(along - edges[window]) / np.diff(edges)[window], unit[:, 1:]])[:, : self.dimension]
        positions, normals, kept = self.at(window, np.clip(low[window] + local * (high - low)[window], 0, 1))
        return positions[kept], normals[kept], kept

    def windows(self) -> tuple[Array, Array, Array]:
        """Boxes that cover the place: the facet of each, and its low and high in that facet's unit cube."""
        return self._windows[:3]

    def at(self, windows: Array, unit: Array) -> tuple[Array, Array, Array]:
        """Points of the unit cubes of these windows' facets: positions, normals, and which are on the place."""
        facet, _, _, _, turn = self._windows
        sides = self._surfaces.sides(facet[windows], unit)
        kept = np.ones(len(unit), dtype=bool) if self.acceptance == 1 else self._test(sides)
        turn = turn[windows] if turn.all() else sides.turn(self._interface)
        return sides.positions, turn[:, None] * sides.normals + 0.0, kept

    def facet_measures(self) -> Array:
        """Of each window's whole facet."""
        return self._surfaces.measures[self._windows[0]]

    def tiles(self) -> Array:
        facet, _, _, edges, _ = self._windows
        tiles = np.tile([[0.0], [1.0]], (len(facet), 1, max(self.dimension, 1)))
        tiles[:, :, 0] = np.column_stack([edges[:-1], edges[1:]]) / edges[-1]
        flat = np.array([isinstance(self._surfaces.facets[index], Flat) for index in facet])
        return np.concatenate([tiles[flat], divided(tiles[~flat], np.full(tiles.shape[2], CURVED_TILES))])

    def extents(self, tiles: Array) -> Array:
        facet, low, high, edges, _ = self._windows
        window = np.searchsorted(edges[:-1], tiles[:, :, 0].mean(axis=1) * edges[-1], side="right") - 1
        local = tiles.copy()
        local[:, :, 0] = (tiles[:, :, 0] * edges[-1] - edges[window, None]) / np.diff(edges)[window, None]
        local = np.clip(low[window, None] + local[..., : self.dimension] * (high - low)[window, None], 0, 1)
        shares = [*product((0.0, 1.0), repeat=self.dimension), (0.5,) * self.dimension]
        *corners, centre = (self._surfaces.sides(facet[window], inside(local, np.array(s))).positions for s in shares)
        # A curved tile bulges beyond its corners, by about as much as its centre does.
        bulge = 1.2 * np.abs(centre - np.mean(corners, axis=0))
        bulge[bulge < self._surfaces.domain.frame.rounding * self._surfaces.domain.frame.size] = 0
        return np.stack([np.min(corners, axis=0) - bulge, np.max(corners, axis=0) + bulge], axis=1)

    def preimages(self, boxes: Array) -> tuple[Array, Array]:
        """Each tile that meets a box is cut into slabs along one axis after another, and keeps those that do."""
        tiles = self.tiles()
        rows, owners = np.nonzero(meet(self.extents(tiles), boxes))
        tiles, shrinking = tiles[rows], np.arange(len(rows))
        for _ in range(MOST_SHAVINGS):
            if not len(shrinking):
                break
            before, own = widths(tiles[shrinking]), boxes[owners[shrinking], None]
            for axis in range(self.dimension):
                slabs = divided(tiles[shrinking], np.where(np.arange(self.dimension) == axis, SLABS, 1))
                found, ends = (
                    self.extents(slabs).reshape(len(own), SLABS, 2, -1),
                    slabs[:, :, axis].reshape(-1, SLABS, 2),
                )
                met = ((found[:, :, 0] <= own[:, :, 1]) & (found[:, :, 1] >= own[:, :, 0])).all(axis=2)
                low = np.where(met, ends[:, :, 0], ends[:, -1:, 0]).min(axis=1)
                tiles[shrinking, :, axis] = np.column_stack(
                    [low, np.where(met, ends[:, :, 1], low[:, None]).max(axis=1)]
                )
            after = widths(tiles[shrinking])
            shrinking = shrinking[(after < before / 4).any(axis=1) & after.all(axis=1)]
        return tiles, owners

    def polylines(self) -> list[Array]:
        """In two dimensions, each piece as points [count, 2]."""
        lines = []
        for index, low, high in zip(*self._windows[:3], strict=True):
            facet = self._surfaces.facets[index]
            lines.append(facet.at(np.linspace(low, high, 2 if isinstance(facet, Flat) else 129))[0])
        return lines

    def bends(self) -> Array:
        """In two dimensions, the ends of pieces, except where just two meet with the same normal."""
        facet, low, high, _, _ = self._windows
        ends, frame = self._surfaces.sides(np.tile(facet, 2), np.vstack([low, high])), self._surfaces.domain.frame
        unit = (ends.positions - frame.low) / frame.size
        normals = ends.normals * frame.size
        normals /= np.linalg.norm(normals, axis=1, keepdims=True)
        meetings = coinciding(unit, 10 * frame.step)
        smooth = [len(rows) == 2 and abs(normals[rows[0]] @ normals[rows[1]]) > 1 - 1e-12 for rows in meetings]
        return ends.positions[~np.array(smooth)]

    @cached_property
    def _windows(self) -> tuple[Array, Array, Array, Array, Array]:
        """Boxes of the facets' unit cubes that cover the place closely, so that a small place is not mostly missed.

        Gives the facet, low and high of each, their running measure, and the turn of the normal (0 if it varies).
        """
        cells, windows = self._cells, []
        kinds = cells.facet[self._rows] * 2 + (self._turn > 0) * (self.dimension == 1)
        for kind in np.unique(kinds):
            for rows in _clusters(self._rows[kinds == kind], cells.low, cells.high):
                low, high = cells.low[rows].min(axis=0), cells.high[rows].max(axis=0)
                if self.dimension > 1 and np.ptp(cells.low[rows, -1]) + np.ptp(cells.high[rows, -1]) > 1e-12:
                    # A slanted or curved edge goes further between the lines of the survey.
                    margin = 0.05 * (high[-1] - low[-1])
                    low[-1], high[-1] = max(low[-1] - margin, 0), min(high[-1] + margin, 1)
                turns = self._turn[np.searchsorted(self._rows, rows)]
                windows.append((kind // 2, low, high, turns[0] * (turns == turns[0]).all()))
        facet, low, high, turn = (np.array(each) for each in zip(*windows, strict=True))
        measures = self._surfaces.measures[facet] * (high - low).prod(axis=1)
        return facet, low, high, np.concatenate([[0.0], np.cumsum(measures)]), turn

    def _rule(self, size: int, breaks: Sequence[Break]) -> Rule:
        cells, rows = self._cells, self._rows
        if not self.dimension:
            return cells.sides.positions[rows], np.ones(len(rows)), self._turn[:, None] * cells.sides.normals[rows]
        measures = np.bincount(cells.facet[rows], cells.measures[rows])
        effort = np.sqrt(measures) / np.sqrt(measures).sum()
        facets, nodes, weights = [], [], []
        for index in map(int, np.flatnonzero(measures)):
            count = max(size * effort[index], 3**self.dimension)
            if self._surfaces.sampled[index]:
                unit, shares = _even_rule(cells, rows[cells.facet[rows] == index], round(count))
            else:
                unit, shares = self._surfaces.sweep_of(index, self._test, breaks).rule(count)
                shares = shares * self._surfaces.measures[index]
            facets.append(np.full(len(unit), index))
            nodes.append(unit)
            weights.append(shares)
        sides = self._surfaces.sides(np.concatenate(facets), np.vstack(nodes))
        return sides.positions, np.concatenate(weights), self._turns(sides, np.concatenate(facets)) * sides.normals

    def charts(self, breaks: Sequence[Break] = ()) -> list[Chart]:
        return [self._chart(int(index), breaks) for index in np.unique(self._cells.facet[self._rows])]

    @property
    def accuracy(self) -> float:
        used = np.unique(self._cells.facet[self._rows])
        traced = any(isinstance(self._surfaces.facets[index], Curve) for index in used)
        return SAMPLED_ACCURACY if self._surfaces.sampled[used].any() else TRACED_ACCURACY * traced

    def _chart(self, index: int, breaks: Sequence[Break]) -> Chart:
        surfaces, masked = self._surfaces, bool(self._surfaces.sampled[index])
        facet = surfaces.facets[index]

        def at(unit: Array) -> tuple[Array, Array, Array | None]:
            facets = np.full(len(unit), index)
            sides = surfaces.sides(facets, unit)
            return sides.positions, self._turns(sides, facets) * sides.normals, self._test(sides) if masked else None

        sweep = uncut(self.dimension) if masked else surfaces.sweep_of(index, self._test, breaks)
        extent = float((np.ptp(facet.bounds, axis=0) / surfaces.domain.frame.size).max())
        # However small a round facet is, its normal turns all the way.
        return Chart(sweep, at, facet.measure, min(extent, 1.0) if isinstance(facet, Flat) else 1.0, masked)

    def _turns(self, sides: Sides, facet: Array) -> Array:
        """The turn of each normal [count, 1], from the survey: probes cannot tell it where a shape touches."""
        surveyed = self._cells.facet[self._rows]
        mean = np.bincount(surveyed, self._turn) / np.bincount(surveyed).clip(1)
        return np.where(np.abs(mean[facet]) == 1, mean[facet], sides.turn(self._interface))[:, None]


def _even_rule(cells: Cells, rows: Array, count: int) -> tuple[Array, Array]:
    """Equal weights on cells' points: on lines at even steps of area, and along those at golden steps."""
    running, lines, steps = np.cumsum(cells.measures[rows]), cells.unit[rows, 0], np.arange(count) + 0.5
    met = lines[np.searchsorted(running, steps / count * running[-1])]
    first, last = np.searchsorted(lines, met, "left"), np.searchsorted(lines, met, "right")
    chosen = rows[first + (steps * GOLDEN % 1 * (last - first)).astype(int)]
    return cells.unit[chosen], np.full(count, running[-1] / count)


def _clusters(rows: Array, low: Array, high: Array) -> Iterator[Array]:
    """Split boxes into groups wherever a gap along some axis parts them."""
    for axis in range(low.shape[1]):
        rows = rows[np.argsort(low[rows, axis], kind="stable")]
        covered = np.maximum.accumulate(high[rows, axis])
        # Along the last axis of a surface, the lines of one slanted band need not overlap.
        least = 0.1 if 0 < axis == low.shape[1] - 1 else 1e-12
        if len(gaps := np.flatnonzero(low[rows[1:], axis] > covered[:-1] + least)):
            for group in np.split(rows, gaps + 1):
                yield from _clusters(group, low, high)
            return
    yield rows
