"""The space of a problem: its domain, its regions and its named places."""

from collections.abc import Mapping, Sequence
from copy import copy
from functools import cached_property
from types import MappingProxyType
from typing import Any

import numpy as np
import sympy as sp

from pinnrun.arrays import Array
from pinnrun.errors import BadInput, suggestion
from pinnrun.geometry.bounds import coinciding
from pinnrun.geometry.charts import Atlas
from pinnrun.geometry.domain import NO_REGION, Domain
from pinnrun.geometry.facets import Facet
from pinnrun.geometry.frame import Frame
from pinnrun.geometry.inequalities import Inequality, Level
from pinnrun.geometry.places import Interior, Place, Surface
from pinnrun.geometry.shapes import Ball, Cuboid, Shape
from pinnrun.geometry.solids import Solid, parse_solid
from pinnrun.geometry.surfaces import Break, Sides, Surfaces, Test

__all__ = ["Place", "Space"]

NONE: Mapping[str, Any] = MappingProxyType({})
RESERVED = ("box", "domain", "boundary", "interface", "rest", "initial", "final")


class Space:
    """Positions are arrays [count, dimension] in the user's units."""

    def __init__(
        self,
        symbols: Sequence[sp.Symbol],
        low: Array,
        high: Array,
        periodic: Sequence[str] = (),
        shapes: Mapping[str, Shape] = NONE,
        domain: str = "box",
        places: Mapping[str, tuple[str, sp.Basic]] = NONE,
        regions: Mapping[str, sp.Basic | str | None] = NONE,
    ) -> None:
        """A place is the name of a wider one and a condition. A region is a condition, shapes, or None for the rest."""
        self.symbols, self.regions = tuple(symbols), tuple(regions)
        self.low, self.high = np.array(low, dtype=float), np.array(high, dtype=float)
        self.dimension = len(self.symbols)
        self._frame = Frame(self.low, self.high, np.array([each.name in periodic for each in symbols], dtype=bool))
        self._shapes = dict(shapes)
        self._faces = {symbol.name + end: (axis, end) for axis, symbol in enumerate(symbols) for end in ("min", "max")}
        self._wider = {name: wider for name, (wider, _) in places.items()}
        self._keys: tuple[str, ...] = ()
        self._places: dict[tuple[str, bool], Surface] = {}
        self._cell_sets: dict[str, set[int]] = {}
        self._check_names(regions)

        box = Cuboid(self.low, self.high)
        named = {**shapes, "box": box}
        parts = [self._region(name, where, named) for name, where in regions.items()]
        self._conditions = {name: Inequality(where, symbols, f"places.{name}") for name, (_, where) in places.items()}
        levels = self._levels(parts)
        self.domain = Domain(self._frame, box, parse_solid(domain, named, "domain"), parts, levels)
        if self.dimension:
            dividers = levels + self._levels(list(self._conditions.values()))
            self._cells = Surfaces(self.domain, list(shapes.values()), dividers).survey()
            self._check_domain(domain)
            self._check_regions()
            for name in places:
                self.place(name)

    @cached_property
    def place_names(self) -> tuple[str, ...]:
        """Every name that `place` knows, with points or without."""
        if not self.dimension:
            return ("domain",)
        interface = ["interface"] if len(self.regions) > 1 else []
        return ("domain", *self._faces, *self._shapes, *self._wider, *interface, "boundary", "rest")

    @property
    def condition_keys(self) -> tuple[str, ...]:
        """The places in space that `with_conditions` was given."""
        return self._keys

    def contains(self, positions: Array, slack: float = 1e-9) -> Array:
        """Whether each position is in the domain, or within `slack` times the box's size of it."""
        return self.domain.contains(positions, slack)

    def holds(self, positions: Array) -> Array:
        """Whether each position is in the domain, with no slack: on the boundary, rounding decides."""
        return self.domain.inside(positions)

    def region_of(self, positions: Array) -> Array:
        """The index of each position's region. On the boundary and just outside it, that of the region beside it."""
        return self.domain.region_of(positions)

    @property
    def is_box(self) -> bool:
        return self.domain.is_box

    def region_inside(self, positions: Array) -> Array:
        """The index of each position's region, and -1 outside the domain. On an outline, rounding decides."""
        regions = self.domain.match(positions).clip(min=0)
        return regions if self.is_box else np.where(self.domain.inside(positions), regions, -1)

    def place(self, name: str) -> Place:
        return self._interior if name == "domain" else self._surface(name, cut=False)

    def atlas(self, name: str, breaks: Sequence[Break] = (), cut: bool = False) -> Atlas | None:
        """For adaptive integrals over a place. Isolated points need none, and more than three dimensions have none."""
        place = self.condition_place(name) if cut else self.place(name)
        return Atlas(place.charts(breaks), self._frame) if 1 <= place.dimension <= 3 else None

    def condition_place(self, name: str) -> Place:
        """A place, less the narrower named places that have conditions of their own."""
        return self._interior if name == "domain" else self._surface(name, cut=True)

    def region_outline(self, index: int) -> Place:
        """The parts of the boundary and the interfaces that have this region on one side."""

        def test(sides: Sides) -> Array:
            return (sides.bounding | sides.interface) & (sides.inside & (sides.regions == index)).any(axis=0)

        return Surface(self._cells, test, interface=False)

    def with_conditions(self, keys: Sequence[str]) -> "Space":
        """The same space, knowing which places have conditions. No part of the boundary may be claimed twice."""
        space = copy(self)
        space._keys, space._places = tuple(key for key in keys if key not in ("initial", "final")), {}
        for key in space._keys:
            if key == "domain":
                raise BadInput("conditions: domain is not a boundary. Put what holds throughout it under equations.")
            if space._keys.count(key) > 1:
                raise BadInput(f"conditions: {key} is given twice. Name it once, with a list of equations.")
            if key != "rest":
                self.place(key)
        if space._keys:
            space._check_claims()
        for key in space._keys:
            space.condition_place(key)
        return space

    def bare(self) -> list[str]:
        """The names of the faces and shapes that have a part of the boundary with no condition."""
        if not self.dimension or "rest" in self._keys:
            return []
        sides, names = self._cells.sides, []
        left = self._unclaimed(sides)
        used = [name for name, shape in self._shapes.items() if shape in self.domain.solid.shapes]
        for name in (*self._faces, *used):
            if np.any(part := left & self._test(name, cut=False)(sides)):
                names.append(name)
                left = left & ~part
        return names

    def corners(self) -> Array:
        """In two dimensions, where the boundary or an interface bends, where they meet, and where named places end."""
        return self._corners.copy()

    def layout(self) -> dict[str, list[tuple[bool, bool]]]:
        """For each facet of the box and the shapes in use: whether any of it is an outline, and whether any is not."""
        if not self.dimension:
            return {}
        cells, surfaces = self._cells, self._cells.sides.surfaces
        shown = cells.sides.bounding | cells.sides.interface
        on, off = (np.bincount(cells.facet, each, len(surfaces.facets)) > 0 for each in (shown, ~shown))
        named = {"box": self.domain.box, **self._shapes}
        own = {
            name: surfaces.ranks == surfaces.outlines.index(each)
            for name, each in named.items()
            if each in surfaces.outlines
        }
        return {name: list(zip(on[rows].tolist(), off[rows].tolist(), strict=True)) for name, rows in own.items()}

    @property
    def shapes(self) -> list[Shape]:
        """The box, and those of the domain and its regions."""
        return [self.domain.box, *self.domain.shapes]

    def shape_bounds(self) -> Array:
        """[shapes, 2, dimension]: the box about each shape of the domain and its regions."""
        return np.reshape([shape.bounds for shape in self.domain.shapes], (-1, 2, self.dimension))

    @property
    def frame(self) -> Frame:
        return self._frame

    @property
    def facets(self) -> list[Facet]:
        """The smooth pieces of every outline that could bound the domain or one of its regions."""
        return self._cells.sides.surfaces.facets if self.dimension else []

    def outlines(self) -> list[Surface]:
        """All that bounds the domain, periodic faces included, and any interfaces."""
        names = (name for name in ("domain", "interface") if self.dimension and name in self.place_names)
        return [self._surface(name, cut=False) for name in names if self._has(self._test(name, cut=False))]

    def round_faces(self) -> list[tuple[Array, float]]:
        """The centre and radius of each disk or ball whose outline bounds the domain."""
        return self._balls(lambda sides: sides.boundary)

    def holes(self) -> list[tuple[Array, float]]:
        """The centre and radius of each disk or ball on the boundary or an interface, if the centre is outside."""
        balls = self._balls(lambda sides: sides.boundary | sides.interface)
        return [(center, radius) for center, radius in balls if not self.contains(center[None])[0]]

    def outline(self, name: str = "boundary") -> list[Array]:
        """In two dimensions, a place as polylines [count, 2]. That of the domain includes its periodic faces."""
        if self.dimension != 2:
            return []
        return self._surface(name, cut=False).polylines() if self._has(self._test(name, cut=False)) else []

    @cached_property
    def _interior(self) -> Interior:
        cells = self._cells if self.dimension else None
        return Interior(self.domain, cells, self._cells.extremes if self.dimension == 3 else self.corners)

    @cached_property
    def _corners(self) -> Array:
        if self.dimension != 2:
            return np.empty((0, 2))
        found = [np.empty((0, 2))]
        for name in ("domain", "interface", *self._wider):
            if name in self.place_names and self._has(self._test(name, cut=False)):
                found.append(self._surface(name, cut=False).bends())
        corners = np.vstack(found)
        unit = (corners - self.low) / self._frame.size
        return corners[[row for row, same in enumerate(coinciding(unit, 10 * self._frame.step)) if row == same.min()]]

    def _balls(self, test: Test) -> list[tuple[Array, float]]:
        balls = [shape for shape in self.domain.shapes if isinstance(shape, Ball)]
        passed = test(self._cells.sides) if balls else False
        return [(ball.center.copy(), ball.radius) for ball in balls if np.any(passed & self._cells.sides.on(ball))]

    def _surface(self, name: str, cut: bool) -> Surface:
        if (name, cut) not in self._places:
            test = self._test(name, cut)
            if not self._has(test):
                raise BadInput(f"the place {name} has no points: {self._why_empty(name, cut)}")
            self._places[name, cut] = Surface(self._cells, test, self._on_interface(name))
        return self._places[name, cut]

    def _test(self, name: str, cut: bool) -> Test:
        if name == "interface" and name not in self.place_names:
            raise BadInput("the place interface has no points: it is where regions meet. Give two or more regions.")
        if name not in self.place_names:
            raise BadInput(f"{name} is not a place. {suggestion(name, self.place_names)}")
        narrower = [key for key in self._keys if cut and self._cuts(key, name)]

        def test(sides: Sides) -> Array:
            passed = self._on(name, sides)
            for key in narrower:
                passed = passed & ~self._on(key, sides)
            return passed

        return test

    def _on(self, name: str, sides: Sides) -> Array:
        if name in self._wider:
            return self._on(self._wider[name], sides) & self._conditions[name].holds_between(*sides.probes)
        if name in self._faces:
            axis, end = self._faces[name]
            height = (self.low if end == "min" else self.high)[axis]
            return sides.bounding & (sides.rank == 0) & np.not_equal(*sides.both(lambda at: at[:, axis] > height))
        if name in self._shapes:
            return sides.boundary & sides.on(self._shapes[name])
        if name == "rest":
            return self._unclaimed(sides)
        if name == "interface":
            return sides.interface
        return sides.bounding if name == "domain" else sides.boundary

    def _unclaimed(self, sides: Sides) -> Array:
        left = sides.boundary
        for key in self._keys:
            if key != "rest":
                left = left & ~self._on(key, sides)
        return left

    def _lineage(self, name: str) -> list[str]:
        """A place and the ever wider ones that it is cut from."""
        names = [name]
        while names[-1] in self._wider:
            names.append(self._wider[names[-1]])
            if names[-1] in names[:-1]:
                raise BadInput(f"places.{name}: {' is part of '.join(names)}. Cut it from a face, a shape or boundary.")
        return names

    def _cuts(self, key: str, name: str) -> bool:
        """Whether a key's place is taken out of another: one that it is cut from, or a built-in one that holds it."""
        if key not in self._wider or key == name or name == "rest":
            return False
        if name in self._lineage(key):
            return True
        return name not in self._wider and self._cells_of(key) <= self._cells_of(name)

    def _cells_of(self, name: str) -> set[int]:
        if name not in self._cell_sets:
            self._cell_sets[name] = set(np.flatnonzero(self._on(name, self._cells.sides)).tolist())
        return self._cell_sets[name]

    def _on_interface(self, name: str) -> bool:
        return self._lineage(name)[-1] == "interface"

    def _has(self, test: Test) -> bool:
        return bool(test(self._cells.sides).any())

    def _spot(self, cells: Array) -> str:
        position = self._cells.sides.positions[np.argmax(np.where(cells, self._cells.measures, -1))]
        return ", ".join(f"{symbol} = {value:.6g}" for symbol, value in zip(self.symbols, position, strict=True))

    def _why_empty(self, name: str, cut: bool) -> str:
        if name == "rest":
            return "the other keys cover the whole boundary. Remove it."
        if cut and self._has(self._test(name, cut=False)):
            return "the places that are cut from it cover it all. Remove its condition."
        if name in self._wider:
            return f"its condition holds on no part of {self._wider[name]}. Check it against the coordinates' ranges."
        if name == "interface":
            return "the regions do not touch."
        if name == "boundary":
            return "every face is periodic."
        return "no part of it bounds the domain. Check domain, and the shapes' positions and sizes."

    def _region(
        self, name: str, where: sp.Basic | str | None, shapes: Mapping[str, Shape]
    ) -> Solid | Inequality | None:
        if where is None:
            return None
        key = f"regions.{name}.where"
        return parse_solid(where, shapes, key) if isinstance(where, str) else Inequality(where, self.symbols, key)

    def _levels(self, parts: Sequence[Solid | Inequality | None]) -> list[Level]:
        branches = (branch for part in parts if isinstance(part, Inequality) for branch in part.branches)
        return [Level(branch, self.symbols) for branch in dict.fromkeys(branches)]

    def _check_names(self, regions: Mapping[str, Any]) -> None:
        if not self.dimension and (regions or self._wider):
            raise BadInput(f"{'regions' if regions else 'places'}: the problem has no space coordinate. Remove them.")
        taken = {*RESERVED, *self._faces}
        for key, names in (("shapes", self._shapes), ("places", self._wider)):
            for name in names:
                if name in taken:
                    raise BadInput(f"{key}.{name}: {name} already names a place or a shape. Choose another name.")
                taken.add(name)
        valid = set(self.place_names) - {"domain", "rest"}
        for name, wider in self._wider.items():
            if wider not in valid:
                raise BadInput(
                    f"places.{name}: {wider} is not a boundary to cut from. {suggestion(wider, valid - {name})}"
                )
            self._lineage(name)
        for name in self.regions[:-1]:
            if regions[name] is None:
                raise BadInput(f"regions.{name}: only the last region may omit where. Give it one, or list it last.")

    def _check_claims(self) -> None:
        claimed = np.full(len(self._cells.facet), -1)
        for number, key in enumerate(self._keys):
            part = self._test(key, cut=True)(self._cells.sides)
            if (other := claimed[part].max(initial=-1)) >= 0:
                shared = part & (claimed == other)
                raise BadInput(
                    f"conditions: {self._keys[other]} and {key} overlap, as at {self._spot(shared)}. Give each part of "
                    "the boundary one key: use rest for what is left, or name the parts under places."
                )
            claimed[part] = number

    def _check_domain(self, text: str) -> None:
        sides = self._cells.sides
        beyond = np.logical_or(*(sides.both(self.domain.solid.contains) & ~sides.both(self.domain.box.contains)))
        if np.any(beyond):
            raise BadInput(
                f"domain: '{text[:100]}' reaches outside the coordinates' ranges, as at {self._spot(beyond)}. "
                f"Widen the ranges, or clip it: 'box & ({text[:100]})'."
            )
        if not np.any(sides.bounding):
            raise BadInput(f"domain: '{text[:100]}' has no points. Check the shapes against the coordinates' ranges.")

    def _check_regions(self) -> None:
        """Every region is bounded by some facet, so the sides of the facets show them all."""
        sides = self._cells.sides
        if np.any(stray := (sides.inside & (sides.regions == NO_REGION)).any(axis=0)):
            raise BadInput(
                f"regions: a part of the domain is in no region, beside {self._spot(stray)}. "
                "Omit where from the last region, so that it takes what is left."
            )
        for index, name in enumerate(self.regions):
            if not np.any((sides.inside & (sides.regions == index)).any(axis=0)):
                raise BadInput(
                    f"regions.{name}: the region has no points. It lies outside the domain or within earlier regions: "
                    "the first match wins, so list an inner region first."
                )
