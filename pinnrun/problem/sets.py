"""Sets of points given by conditions, which can tell of a box that it holds none of their points.

A condition on what training decides may hold anywhere, and so may its opposite.
"""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
import sympy as sp
from sympy.core.relational import Relational

from pinnrun.arrays import Array
from pinnrun.geometry.boxes import divided, meets_any, widths
from pinnrun.problem.intervals import Bounds
from pinnrun.problem.model import Problem

# About how many boxes follow a region's outline where it is slanted or curved.
_OUTLINE_TILES = 512


class Set(Hashable, Protocol):
    @property
    def symbols(self) -> frozenset[sp.Symbol]: ...

    def possible(self, bounds: Bounds) -> Array:
        """Whether each box may hold a point of the set."""

    def __invert__(self) -> "Set": ...


@dataclass(frozen=True)
class Beyond:
    """Where `side * (expression - level)` is positive, or with `closed` also zero."""

    expression: sp.Expr
    side: int = 1
    level: float = 0.0
    closed: bool = False

    @cached_property
    def symbols(self) -> frozenset[sp.Symbol]:
        return frozenset(self.expression.free_symbols)

    def possible(self, bounds: Bounds) -> Array:
        furthest = self.side * (bounds.of(self.expression)[self.side > 0] - self.level)
        return furthest >= 0 if self.closed else furthest > 0

    def __invert__(self) -> "Beyond":
        return Beyond(self.expression, -self.side, self.level, not self.closed)


@dataclass(frozen=True)
class Joined:
    """The intersection of the parts, or their union."""

    parts: frozenset[Set]
    union: bool

    @cached_property
    def symbols(self) -> frozenset[sp.Symbol]:
        return frozenset().union(*(part.symbols for part in self.parts))

    def possible(self, bounds: Bounds) -> Array:
        found = np.full(len(bounds.boxes), not self.union)
        for part in self.parts:
            found = found | part.possible(bounds) if self.union else found & part.possible(bounds)
        return found

    def __invert__(self) -> "Joined":
        return Joined(frozenset(~part for part in self.parts), not self.union)


@dataclass(frozen=True, eq=False)
class Within:
    """Where the arguments lie in one of the boxes. Its opposite is taken to be everywhere."""

    arguments: tuple[sp.Expr, ...]
    boxes: Array

    @cached_property
    def symbols(self) -> frozenset[sp.Symbol]:
        return frozenset(sp.Tuple(*self.arguments).free_symbols)

    def possible(self, bounds: Bounds) -> Array:
        return meets_any(np.array([bounds.of(each) for each in self.arguments]).T, self.boxes)

    def __invert__(self) -> Set:
        return EVERYWHERE


@dataclass(frozen=True, eq=False)
class Region:
    """One of the problem's regions. Its opposite is taken to be everywhere."""

    problem: Problem
    index: int

    @cached_property
    def symbols(self) -> frozenset[sp.Symbol]:
        return frozenset(self.problem.space.symbols)

    @cached_property
    def _outline(self) -> Array:
        outline = self.problem.space.region_outline(self.index)
        tiles = outline.tiles()
        slanted = np.count_nonzero(widths(outline.extents(tiles)), axis=1) > outline.dimension
        finer = np.full(tiles.shape[2], max(1, int((_OUTLINE_TILES / len(tiles)) ** (1 / tiles.shape[2]))))
        return outline.extents(np.concatenate([tiles[~slanted], divided(tiles[slanted], finer)]))

    def possible(self, bounds: Bounds) -> Array:
        space, boxes = self.problem.space, bounds.boxes[:, :, self.problem.space_axes]
        centres, wide = boxes.mean(axis=1), widths(boxes).any(axis=1)
        found = (space.region_of(centres) == self.index) & space.contains(centres, 0.0)
        if wide.any():
            found[wide] |= meets_any(boxes[wide], self._outline)
        return found

    def __invert__(self) -> Set:
        return EVERYWHERE


def _joined(sets: tuple[Set, ...], union: bool) -> Set:
    nested = (each.parts if isinstance(each, Joined) and each.union == union else {each} for each in sets)
    parts = frozenset().union(*nested)
    return next(iter(parts)) if len(parts) == 1 else Joined(parts, union)


def all_of(*sets: Set) -> Set:
    return _joined(sets, union=False)


def any_of(*sets: Set) -> Set:
    return _joined(sets, union=True)


EVERYWHERE = all_of()


def further_from_zero(expression: sp.Expr, level: float = 0.0) -> Set:
    return any_of(Beyond(expression, 1, level), Beyond(expression, -1, -level))


def where_true(condition: sp.Basic) -> Set:
    if isinstance(condition, Relational):
        difference, operator = condition.lhs - condition.rhs, condition.rel_op
        if operator in ("==", "!="):
            return ~further_from_zero(difference) if operator == "==" else further_from_zero(difference)
        return Beyond(difference, 1 if ">" in operator else -1, closed="=" in operator)
    if isinstance(condition, sp.And | sp.Or):
        return _joined(tuple(map(where_true, condition.args)), isinstance(condition, sp.Or))
    if condition in (sp.true, sp.false):
        return EVERYWHERE if condition else ~EVERYWHERE
    return where_true(condition.to_nnf(simplify=False))
