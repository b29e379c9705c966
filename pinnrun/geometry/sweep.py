"""Gauss quadrature on the parts into which the zeros of some functions cut the unit cube.

Lines along the last axis are cut at the zeros. The axis before it is cut wherever the pattern on those lines
changes, so that every panel has a smooth integrand. Earlier axes are cut at planes, at the ends of closed pieces
and at hints.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np

from pinnrun.arrays import Array
from pinnrun.geometry.roots import Levels, descend, islands, lattice, line_roots, ticks, valleys

HIGHEST_ORDER = 32
# Where an interval is sampled to classify it: off the middle, at which symmetric shapes touch.
OFF_CENTRE = 2**0.5 - 1


@dataclass(frozen=True, eq=False)
class Strips:
    """Intervals along the last axis, each with a point in it and the cell [low, high] that it stands for."""

    line: Array
    points: Array
    low: Array
    high: Array
    weights: Array

    @property
    def lengths(self) -> Array:
        return self.high[:, -1] - self.low[:, -1]

    def chopped(self, count: int) -> "Strips":
        """In pieces of about 1/count. Their points are staggered from line to line, so as not to form a grid."""
        pieces = np.ceil(count * self.lengths).astype(int)
        rows = np.repeat(np.arange(len(pieces)), pieces)
        line, points, low, high = (each[rows] for each in (self.line, self.points, self.low, self.high))
        length = (self.lengths / pieces)[rows]
        low[:, -1] += length * ranks(rows)
        points[:, -1], high[:, -1] = low[:, -1] + length * ((line + 1) * OFF_CENTRE % 1), low[:, -1] + length
        return Strips(line, points, low, high, self.weights[rows])


class Sweep:
    """`label` gives each point an integer, which changes only at zeros of `levels`, and is 0 for what is left out."""

    def __init__(
        self,
        levels: Levels,
        label: Callable[[Array], Array],
        dimension: int,
        rounding: float,
        hints: Array | None = None,
    ) -> None:
        """`hints` are places on the first axis where the pattern may change."""
        self._label, self._dimension, self._rounding = label, dimension, rounding
        self._tiny = max(1e-13, rounding)
        self._hints = np.empty(0) if hints is None else hints
        self._samples = {1: 513, 2: 65}.get(dimension, max(2, int(16000 ** (1 / dimension))))
        points = lattice([ticks(self._samples)] * dimension)
        values = levels(points)
        finite = np.where(np.isfinite(values), values, 0)
        noise = rounding * np.abs(finite).mean(axis=0) * 4
        centred = points - points.mean(axis=0)
        plane = finite.mean(axis=0) + centred @ (centred.T @ finite / (centred**2).sum(axis=0)[:, None])
        curved = ~(np.abs(values - plane) <= 100 * noise).all(axis=0)
        active = (values > noise).any(axis=0) & (values < -noise).any(axis=0)
        self._seeds = np.empty((0, dimension))
        if dimension in (2, 3):
            grid = values.reshape(*[self._samples] * dimension, len(noise))
            self._seeds, found = islands(levels, grid, np.flatnonzero(curved), noise, 64 if dimension == 2 else 4)
            active[found] = True
        else:
            active |= curved
        self._levels: Levels = lambda unit: levels(unit)[:, active]
        self._curved, self._noise = curved[active], noise[active]
        self._sections: dict[float, Array] = {}

    def strips(self, count: int) -> Strips:
        """The strips on about `count` lines for each axis but the last."""
        points, weights = np.zeros((1, self._dimension)), np.ones(1)
        low, high = points.copy(), points + 1
        for axis in range(self._dimension - 1):
            line, a, b = self._panels(points, axis)
            clustered = bool(self._curved.any())
            panel, nodes, shares = gauss(a, b, _share_out(line, b - a, count, clustered), clustered)
            points, low, high, weights = (each[line[panel]] for each in (points, low, high, weights))
            points[:, axis], low[:, axis], high[:, axis], weights = nodes, a[panel], b[panel], weights * shares
        line, a, b, _ = self._kept(points)
        points, low, high = points[line], low[line], high[line]
        points[:, -1], low[:, -1], high[:, -1] = a + OFF_CENTRE * (b - a), a, b
        return Strips(line, points, low, high, weights[line])

    def rule(self, size: float) -> tuple[Array, Array]:
        """About `size` nodes, and their weights."""
        strips = self.strips(max(2, round(size ** (1 / self._dimension))))
        count = max(2.0, size / (len(np.unique(strips.line)) or 1))
        counts = _share_out(strips.line, strips.lengths, count, clustered=False)
        strip, nodes, weights = gauss(strips.low[:, -1], strips.high[:, -1], counts, clustered=False)
        points = strips.points[strip]
        points[:, -1] = nodes
        return points, strips.weights[strip] * weights

    @property
    def cut(self) -> bool:
        return bool(len(self._noise))

    @property
    def clustered(self) -> Array:
        """The axes on which `images` crowds points toward the ends of panels, for the reason that `gauss` does."""
        return self._curved.any() & (np.arange(self._dimension) < self._dimension - 1)

    def first_panels(self) -> tuple[Array, Array]:
        """Both ends of each panel on the first axis."""
        return self._pieces(np.zeros((1, self._dimension)), 0)[1:]

    def images(self, unit: Array, a: Array, b: Array) -> tuple[Array, Array, Array]:
        """Map points of a unit cube, each into every strip over its panel [a, b] of the first axis.

        Gives the point that each image comes from, in order, the images, and the map's density there.
        """
        source, points, density = np.arange(len(unit)), unit.copy(), np.ones(len(unit))
        for axis in range(self._dimension if self.cut else 1):
            if axis:
                keys = points[:, 0] if axis == 1 else points[:, 0] + 1j * points[:, 1]
                _, first, line = np.unique(keys, return_index=True, return_inverse=True)
                owner, a, b = self._pieces(points[first], axis)
                counts = np.bincount(owner, minlength=len(first))
                rows = np.repeat(np.arange(len(points)), counts[line])
                piece = (np.cumsum(counts) - counts)[line[rows]] + ranks(rows)
                source, points, density, a, b = source[rows], points[rows], density[rows], a[piece], b[piece]
            share, slope = _clustering(points[:, axis]) if self.clustered[axis] else (points[:, axis], 1.0)
            points[:, axis], density = a + (b - a) * share, density * (b - a) * slope
        return source, points, density

    def _pieces(self, starts: Array, axis: int) -> tuple[Array, Array, Array]:
        """On an axis, the intervals of the line through each start: the line, and both ends."""
        if not len(starts):
            return np.empty(0, dtype=int), np.empty(0), np.empty(0)
        if axis == self._dimension - 1:
            return self._kept(starts)[:3]
        if axis == 0:
            return self._panels(starts, axis)
        # Following the pattern across a section of a solid is dear, and the same sections are asked for again.
        if new := [row for row, place in enumerate(starts[:, 0]) if place not in self._sections]:
            line, a, b = self._panels(starts[new], axis)
            self._sections |= {starts[row, 0]: np.stack([a, b])[:, line == index] for index, row in enumerate(new)}
        ends = [self._sections[place] for place in starts[:, 0]]
        a, b = np.hstack(ends)
        return np.repeat(np.arange(len(starts)), [each.shape[1] for each in ends]), a, b

    def _roots(self, starts: Array, axis: int) -> tuple[Array, Array, Array]:
        if not len(self._noise) or not len(starts):
            return np.empty(0, dtype=int), np.empty(0), np.empty(0, dtype=int)
        return line_roots(self._levels, starts, axis, self._samples, self._curved, self._noise, self._rounding / 2)

    def _intervals(self, starts: Array) -> tuple[Array, Array, Array, Array, Array]:
        """Between the zeros on each line: the line, both ends, a point inside, and the ends' levels [count, 2]."""
        line, roots, level = self._roots(starts, self._dimension - 1)
        line, a, b, ends = _between(len(starts), line, roots, self._tiny)
        return line, a, b, _moved(starts[line], -1, a + OFF_CENTRE * (b - a)), np.append(level, -1)[ends]

    def _kept(self, starts: Array) -> tuple[Array, Array, Array, Array]:
        """The runs of one label on each line: the line, both ends, and a code for the label and the bounding levels."""
        line, a, b, points, ends = self._intervals(starts)
        labels = self._label(points)
        first, last = _runs(line, labels)
        first, last = first[labels[first] != 0], last[labels[first] != 0]
        codes = _mix(_mix(_mix(labels[first]) + ends[first, 0]) + ends[last, 1])
        return line[first], a[first], b[last], codes

    def _pattern(self, starts: Array) -> Array:
        """A code for the order of the cells that each line passes through."""
        line, _, _, points, _ = self._intervals(starts)
        if len(self._noise) <= 32:
            return _digest(len(starts), line, encode(self._levels(points) > 0))
        # The lines of a polygon's edges cross far too often to follow each cell.
        labels = self._label(points)
        first, _ = _runs(line, labels)
        return _digest(len(starts), line[first], labels[first])

    def _panels(self, starts: Array, axis: int) -> tuple[Array, Array, Array]:
        count = len(starts)
        if not len(self._noise):
            return np.arange(count), np.zeros(count), np.ones(count)
        if axis < self._dimension - 2:
            corners = lattice([np.array([0.0, 1.0])] * self._dimension)
            cuts = self._roots(np.vstack([corners[corners[:, axis] == 0], self._seeds]), axis)[1]
            for hint in self._hints if axis == 0 else ():
                # These hints are not exact, and one beside a true cut would only waste nodes on a sliver.
                if np.abs(np.append(cuts, [0, 1]) - hint).min() > 0.005:
                    cuts = np.append(cuts, hint)
            return _between(count, np.repeat(np.arange(count), len(cuts)), np.tile(cuts, count), 1e-9)[:3]
        line, cuts = self._changes(starts, axis)
        if axis == 0:
            line, cuts = np.append(line, np.zeros(len(self._hints), dtype=int)), np.append(cuts, self._hints)
        line, a, b, _ = _between(count, line, cuts, 100 * self._tiny)
        inner, _, _, codes = self._kept(_moved(starts[line], axis, a + OFF_CENTRE * (b - a)))
        pattern = _digest(len(line), inner, codes)
        first, last = _runs(line, pattern)
        first, last = first[pattern[first] != 0], last[pattern[first] != 0]
        return line[first], a[first], b[last]

    def _in_islands(self, starts: Array) -> Array:
        """[sections, count]: the second coordinate of each closed piece that lies between a section's samples.

        A thin slanted rod crosses each section in one. Rows are filled up with the first sample.
        """
        along, columns = ticks(self._samples), np.flatnonzero(self._curved)

        def signed(across: Array, sections: Array) -> Array:
            values = self._levels(np.column_stack([starts[sections, 0], across]))[:, columns]
            return np.hstack([values, -values])

        plane, count = lattice([along, along]), len(starts)
        grid = signed(np.tile(plane, (count, 1)), np.repeat(np.arange(count), len(plane)))
        grid = grid.reshape(count, len(along), len(along), -1)
        section, *cell, level = np.nonzero(valleys(grid, range(1, 3)) & (grid > 0))

        def height(across: Array, rows: Array) -> Array:
            return signed(across, section[rows])[np.arange(len(rows)), level[rows]]

        centres, lowest = descend(height, along[np.column_stack(cell)], along[1], 0.0)
        section, found = section[lowest < 0], centres[lowest < 0, 0]
        places = np.zeros((count, ranks(section).max(initial=-1) + 1))
        places[section, ranks(section)] = found
        return places.clip(self._tiny, 1 - self._tiny)

    def _changes(self, starts: Array, axis: int) -> tuple[Array, Array]:
        """Where the pattern changes along an axis, by dividing each step that holds a change."""
        samples = np.unique(np.concatenate([ticks(self._samples), self._seeds[:, axis]]))
        line, places = np.arange(len(starts)), np.tile(np.clip(samples, self._tiny, 1 - self._tiny), (len(starts), 1))
        if axis == 1 and self._dimension == 3 and self._curved.any():
            places = np.sort(np.hstack([places, self._in_islands(starts)]), axis=1)
        parts = np.linspace(0, 1, 9 if len(starts) == 1 else 4)
        tolerance = self._rounding if len(starts) == 1 or not self._curved.any() else max(1e-7, self._rounding)
        while True:
            points = _moved(np.repeat(starts[line], places.shape[1], axis=0), axis, places.ravel())
            pattern = self._pattern(points).reshape(places.shape)
            row, cell = np.nonzero(pattern[:, 1:] != pattern[:, :-1])
            line, a, b = line[row], places[row, cell], places[row, cell + 1]
            # Where two levels graze, rounding makes the pattern flicker: many changes that are one.
            distinct = (np.diff(line, prepend=-1) != 0) | (np.diff(a, prepend=-1.0) > 1e-9)
            line, a, b = line[distinct], a[distinct], b[distinct]
            if not len(line) or (b - a).max() <= tolerance or len(line) > 2000 * len(starts):
                return line, (a + b) / 2
            places = np.outer(a, 1 - parts) + np.outer(b, parts)


@cache
def uncut_strips(dimension: int, count: int) -> Strips:
    return uncut(dimension).strips(count)


@cache
def uncut(dimension: int) -> Sweep:
    return Sweep(lambda unit: unit[:, :0], lambda unit: np.ones(len(unit), dtype=int), dimension, 0.0)


def gauss(a: Array, b: Array, counts: Array, clustered: bool) -> tuple[Array, Array, Array]:
    """Gauss nodes on intervals: the interval, the place and the weight of each.

    Clustering them at the ends removes the square root with which a line leaves a curve that it touches.
    """
    rules = [_unit_rule(int(count), clustered) for count in counts]
    interval = np.repeat(np.arange(len(a)), [rule.shape[1] for rule in rules])
    nodes, weights = np.hstack([np.empty((2, 0)), *rules])
    return interval, a[interval] + (b - a)[interval] * nodes, (b - a)[interval] * weights


@cache
def _unit_rule(count: int, clustered: bool) -> Array:
    panels = -(-count // HIGHEST_ORDER)
    nodes, weights = np.polynomial.legendre.leggauss(-(-count // panels))
    nodes = ((np.arange(panels)[:, None] + (nodes + 1) / 2) / panels).ravel()
    weights = np.tile(weights, panels) / (2 * panels)
    if clustered:
        nodes, slopes = _clustering(nodes)
        weights = slopes * weights
    return np.stack([nodes, weights])


def _clustering(shares: Array) -> tuple[Array, Array]:
    return shares**2 * (3 - 2 * shares), 6 * shares * (1 - shares)


def ranks(groups: Array) -> Array:
    """The place of each entry in its run, of sorted groups."""
    return np.arange(len(groups)) - np.searchsorted(groups, groups)


def _share_out(line: Array, lengths: Array, count: float, clustered: bool) -> Array:
    """Divide each line's nodes among its intervals. Short ones get more than their share, to keep their order."""
    effort = np.sqrt(lengths)
    share = effort / np.bincount(line, effort)[line]
    # Clustering divides the degree of a rule by three.
    parts = np.where(share > 0.02, 2, 12) if clustered else np.where(share > 0.02, 4, np.inf)
    least = np.clip(count // parts, 2, 8)
    # The odd constant keeps equal shares clear of a tie, which rounding would break.
    return np.maximum(count * share + 0.4937, least).astype(int)


def _between(count: int, line: Array, cuts: Array, tiny: float) -> tuple[Array, Array, Array, Array]:
    """Divide `count` unit intervals at cuts: the line, both ends, and the index [count, 2] of the cut at each or -1."""
    index = np.flatnonzero((cuts > tiny) & (cuts < 1 - tiny))
    line = np.concatenate([np.tile(np.arange(count), 2), line[index]])
    cuts = np.concatenate([np.repeat([0.0, 1.0], count), cuts[index]])
    index = np.concatenate([np.full(2 * count, -1), index])
    order = np.lexsort((cuts, line))
    order = order[np.abs(np.diff(cuts[order], prepend=-1.0)) > tiny]
    line, cuts, index = line[order], cuts[order], index[order]
    start = np.flatnonzero(line[1:] == line[:-1])
    return line[start], cuts[start], cuts[start + 1], np.column_stack([index[start], index[start + 1]])


def _runs(line: Array, codes: Array) -> tuple[Array, Array]:
    """The first and the last index of each run of one code on one line."""
    edges = np.ones(len(line) + 1, dtype=bool)
    edges[1:-1] = (line[1:] != line[:-1]) | (codes[1:] != codes[:-1])
    return np.flatnonzero(edges[:-1]), np.flatnonzero(edges[1:])


def _moved(points: Array, axis: int, places: Array) -> Array:
    points[:, axis] = places
    return points


def encode(columns: Array) -> Array:
    """An odd integer for each row of small integers, the same only for equal rows."""
    return (columns.astype(np.int64) @ _mix(np.arange(1, columns.shape[1] + 1))) * 2 + 1


def _mix(values: Array) -> Array:
    values = values.astype(np.int64) * 0x2545F4914F6CDD1D
    return (values ^ (values >> 29)) * 0x5851F42D4C957F2D


def _digest(count: int, line: Array, codes: Array) -> Array:
    """One code for each line's sequence of codes, and 0 for an empty one."""
    digest = np.zeros(count, dtype=np.int64)
    np.add.at(digest, line, _mix(_mix(codes) + 1 + ranks(line)))
    return digest
