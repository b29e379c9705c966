"""Branch and bound: the connected parts of a set, and the extremes of an expression, however little room they take.

Only interval bounds rule a box out. Points serve to show that a part is not empty, and to measure it.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import sympy as sp

from pinnrun.arrays import Array
from pinnrun.geometry.boxes import at_points, divided, halved, hull, inside, widths
from pinnrun.problem.intervals import Bounds
from pinnrun.problem.sets import Set

# The boxes that are bounded at once. NumPy's cost for each call is about that of this many.
_CELLS = 2048
# Parts beyond this many are not told apart from their neighbours.
_MOST_PARTS = 256
_MOST_COVER = 2048
_ZOOMS = 6
# Each round of shaving places a face 64 times better, so nine exhaust a float64.
_SLABS, _SHAVINGS = 64, 9
_POINTS = 512
# A cover is tight when the set fills this share of it.
_TIGHT = 0.25
# A dive follows a few boxes down to this share of their widths.
_BEAM, _DEPTH = 16, 1e-10
# The search for an extreme follows so many. Loose bounds make dozens look as good as the right one.
_MOST_HOPEFUL = 128
# Below this share of a coordinate's size, a width is rounding.
_ROUNDING = 1e-14


@dataclass(frozen=True, eq=False)
class Part:
    """A connected part: its own box, boxes that cover it closely, some of its points, and its share of the whole.

    It fills about the share `filled` of its cover.
    """

    box: Array
    cover: Array
    points: Array
    share: float
    filled: float


class Paving:
    """Searches the `roots`, boxes that cover a place. `shares` is the share of the place in each."""

    def __init__(
        self, coordinates: Sequence[sp.Symbol], constants: Mapping[sp.Expr, float], roots: Array, shares: Array
    ) -> None:
        self.coordinates, self.constants, self.roots, self.shares = coordinates, constants, roots, shares
        self._random = np.random.default_rng(0)
        self._rounding = _ROUNDING * np.abs(hull(roots)).max(axis=0)
        self.samples = self._points(roots[self._random.choice(len(roots), _POINTS, p=shares / shares.sum())])

    def bounds(self, boxes: Array) -> Bounds:
        return Bounds(self.coordinates, self.constants, boxes)

    def holds(self, where: Set, points: Array) -> Array:
        return where.possible(self.bounds(at_points(points)))

    def parts(self, where: Set) -> Iterator[Part]:
        """A root that lies wholly in the set has no part."""
        open_roots = where.possible(bounds := self.bounds(self.roots)) & (~where).possible(bounds)
        for root, share in zip(self.roots[open_roots], self.shares[open_roots], strict=True):
            if len(axes := self._axes(where.symbols, root[None])):
                for box, cells in self._connected(where, root, axes):
                    if (widths(box) > self._rounding)[axes].all():
                        yield from self._measured(where, cells, axes, share / widths(root)[axes].prod())

    def extreme(self, expression: sp.Expr, side: int, within: Set, slack: float) -> float:
        """The largest value, or for side -1 the least, to `slack` of the range. NaN if it has no bound or no point."""
        best, worst = -np.inf, np.inf
        axes = self._axes(within.symbols | expression.free_symbols, self.roots)
        for boxes in (descent := _Descent(self.roots, axes)):
            bounds, there = self.bounds(boxes), self.bounds(at_points(self._points(boxes)))
            hopes = np.where(within.possible(bounds), side * bounds.of(expression)[side > 0], -np.inf)
            values = side * there.of(expression)[side < 0]
            values = np.where(within.possible(there) & np.isfinite(values), values, np.nan)
            best, worst = np.fmax.reduce(values, initial=best), np.fmin.reduce(values, initial=worst)
            if not (hopeful := np.count_nonzero(hopes > best + slack * max(best - worst, 0.0))):
                return side * float(best) if np.isfinite(best) else np.nan
            # Where the bounds are loose, the values are the better guide.
            descent.kept = np.union1d(np.argsort(-hopes)[: min(hopeful, _MOST_HOPEFUL)], np.argsort(-values)[:4])
        return np.nan

    def _axes(self, symbols: frozenset[sp.Symbol], boxes: Array) -> Array:
        return np.flatnonzero(np.array([each in symbols for each in self.coordinates]) & widths(boxes).any(axis=0))

    def _points(self, boxes: Array) -> Array:
        return inside(boxes, self._random.random(widths(boxes).shape))

    def _connected(self, where: Set, root: Array, axes: Array) -> Iterator[tuple[Array, Array]]:
        """Each part's box and cells. A grid is laid over a box, and again over each much smaller part that it shows."""
        pending = root[None]
        done: list[tuple[Array, Array, bool]] = []
        for zoom in range(_ZOOMS):
            pending = self._shaved(where, pending, axes)
            parts, closer = _grid(pending, axes), []
            for box, cells in zip(pending, divided(pending, parts).reshape(-1, parts.prod(), *root.shape), strict=True):
                room = max(1, (_MOST_PARTS - len(done)) // len(pending))
                for group in _touching(where.possible(self.bounds(cells)).reshape(parts), room):
                    own = hull(cells[group])
                    if zoom + 1 < _ZOOMS and (widths(own) < widths(box) / 2)[axes].any():
                        closer.append(own)
                    else:
                        done.append((own, cells[group], not np.array_equal(own, box)))
            if not closer:
                break
            pending = np.array(closer)
        for box, cells, loose in done:
            for own in self._shaved(where, box[None], axes) if loose else [box]:
                yield own, np.clip(cells, own[0], own[1])

    def _shaved(self, where: Set, boxes: Array, axes: Array) -> Array:
        """The boxes, with each face moved in as far as the set allows. An empty one is left out."""
        boxes = boxes[where.possible(self.bounds(boxes))]
        owner, end, axis = (each.ravel() for each in np.meshgrid(np.arange(len(boxes)), [0, 1], axes, indexing="ij"))
        outer, inner = boxes[owner, end, axis], boxes[owner, 1 - end, axis]
        faces = boxes[owner]
        faces[np.arange(len(owner)), 1 - end, axis] = outer
        moving = ~where.possible(self.bounds(faces))
        owner, end, axis, outer, inner = (each[moving] for each in (owner, end, axis, outer, inner))
        rows = np.arange(len(owner))
        for _ in range(_SHAVINGS if len(rows) else 0):
            cuts = np.linspace(outer, inner, _SLABS + 1, axis=1)
            slabs = np.repeat(boxes[owner, None], _SLABS, axis=1)
            slabs[rows, :, 0, axis] = np.minimum(cuts[:, :-1], cuts[:, 1:])
            slabs[rows, :, 1, axis] = np.maximum(cuts[:, :-1], cuts[:, 1:])
            possible = where.possible(self.bounds(slabs.reshape(-1, *boxes.shape[1:]))).reshape(-1, _SLABS)
            first = np.where(possible.any(axis=1), possible.argmax(axis=1), _SLABS - 1)
            outer, inner = cuts[rows, first], cuts[rows, first + 1]
        boxes[owner, end, axis] = outer
        return boxes[(widths(boxes) >= 0).all(axis=1)]

    def _measured(self, where: Set, cells: Array, axes: Array, density: float) -> Iterator[Part]:
        """Halves the cells until they fit closely. A part in which no point can be found is only an edge."""
        for turn in range(64):
            points = self._points(cells[self._random.integers(len(cells), size=_POINTS)])
            hits = self.holds(where, points)
            if hits.mean() > _TIGHT or 2 * len(cells) > _MOST_COVER:
                break
            cells = halved(cells, np.full(len(cells), axes[turn % len(axes)]))
            if not len(cells := cells[where.possible(self.bounds(cells))]):
                return
        measure = hits.mean() * widths(cells)[:, axes].prod(axis=1).sum()
        if len(points := points[hits] if hits.any() else self._dive(where, cells, axes)):
            box = hull(cells)
            # A ball fills more of its box than this.
            compact = (of_box := measure / widths(box)[axes].prod()) > 0.5 * 0.7 ** len(axes)
            cover, filled = (box[None], of_box) if compact else (cells, hits.mean())
            yield Part(box, cover, points, measure * density, float(filled))

    def _dive(self, where: Set, cells: Array, axes: Array) -> Array:
        """Points of a set that is too thin to hit in its cover."""
        for boxes in (descent := _Descent(self._random.permutation(cells)[: 4 * _BEAM], axes)):
            if (hits := self.holds(where, points := self._points(boxes))).any():
                return points[hits]
            descent.kept = self._random.permutation(np.flatnonzero(where.possible(self.bounds(boxes))))[:_BEAM]
        return np.empty((0, len(self.coordinates)))


class _Descent:
    """Yields ever finer boxes: each time the cells of those whose indices the caller has put in `kept`."""

    def __init__(self, boxes: Array, axes: Array) -> None:
        self._boxes, self._axes, self.kept = boxes, axes, np.arange(len(boxes))

    def __iter__(self) -> Iterator[Array]:
        boxes, share = self._boxes, 1.0
        while len(self.kept) and len(self._axes) and share > _DEPTH:
            parts = _grid(boxes[self.kept], self._axes)
            boxes, share = divided(boxes[self.kept], parts), share / parts.max()
            yield boxes


def _grid(boxes: Array, axes: Array) -> Array:
    """How many cells to give each box along each axis."""
    parts = np.ones(boxes.shape[2], dtype=int)
    parts[axes] = max(2, round(max(_CELLS / max(len(boxes), 1), 64) ** (1 / len(axes))))
    return parts


def _touching(cells: Array, most: int) -> list[Array]:
    """The flat indices of each group of a grid's true cells that touch. Beyond `most`, groups are joined in runs."""
    if cells.all():
        return [np.arange(cells.size)]
    from scipy.ndimage import label

    labels, count = label(cells)
    chosen = np.flatnonzero(labels)
    runs = (labels.ravel()[chosen] - 1) * min(count, most) // max(count, 1)
    return [chosen[runs == run] for run in range(min(count, most))]
