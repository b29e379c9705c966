"""A family of problems: its members, and its expressions with the varied parameters left in them as symbols."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np
import sympy as sp
from sympy.core.function import AppliedUndef

from pinnrun.arrays import Array
from pinnrun.errors import BadInput
from pinnrun.geometry.inequalities import Inequality
from pinnrun.geometry.space import Space
from pinnrun.problem.build import restore_problem, silent
from pinnrun.problem.declarations import Declarations
from pinnrun.problem.domain import read_place, read_regions
from pinnrun.problem.entries import Entry
from pinnrun.problem.extras import read_pointwise
from pinnrun.problem.model import Problem
from pinnrun.problem.numeric import Evaluator, switches
from pinnrun.problem.ranges import Ranges
from pinnrun.problem.reading import read_expression, read_number
from pinnrun.problem.sources import Sources
from pinnrun.problem.symbols import NET, At, Nonlocal, Over, Slope, Whole
from pinnrun.problem.terms import condition_places, read_terms
from pinnrun.problem.vary import member_spec

# Beside the extremes, so many designs between them are tried before a run.
_BETWEEN = 8
_BESIDE = 1e-7


class Family:
    """`drawn` is the member that is drawn and printed."""

    def __init__(self, drawn: Problem) -> None:
        self.drawn, self.ranges = drawn, Ranges.of(drawn.vary)
        self.design = np.array([drawn.parameters[name] for name in self.ranges.names])
        self._root = Entry("", drawn.source["spec"])
        self._names = Declarations(self._root, Sources.of(drawn.source, silent), symbolic=True)
        self.symbols = self._names.scope.varied
        self.constants = self._names.scope.operators.constants

    def member(self, design: Array, checked: bool = False, scored: bool = False) -> Problem:
        """All members have the drawn one's synthetic observations."""
        spec = member_spec(self.drawn.source["spec"], self.ranges.named(design), scored)
        try:
            problem = restore_problem({**self.drawn.source, "spec": spec}, checked)
        except BadInput as error:
            raise BadInput(f"in the member with {self.ranges.worded(design)},\n{error}") from None
        pairs = zip(problem.observations, self.drawn.observations, strict=True)
        drawn = [
            replace(own, points=first.points, values=first.values, sigma=first.sigma) if own.synthetic else own
            for own, first in pairs
        ]
        return replace(problem, observations=tuple(drawn))

    @cached_property
    def first_designs(self) -> Array:
        """Those that every run solves: the drawn member, the extremes, and a few between them."""
        designs = np.vstack([self.design, self.ranges.extremes(), self.ranges.spread(len(self.ranges) + 2, 0)])
        return designs[np.sort(np.unique(self.ranges.unit(designs).round(6), axis=0, return_index=True)[1])]

    @cached_property
    def reference(self) -> Problem:
        """The member in the middle of the ranges. Points of different members are compared in its coordinates."""
        return self.member(self.ranges.middle)

    @cached_property
    def outputs(self) -> dict[str, sp.Expr]:
        return {name: self.parse(name, entry.key, output=True) for name, entry in self._root["outputs"].items()}

    def parse(self, text: str, key: str, output: bool = False) -> sp.Expr:
        """An expression in the problem's names. `key` says where the text came from."""
        scope, entry = self._names.scope, Entry(key, text)
        # The limit on work is for one problem, and not for all that is ever asked of it.
        scope.operators.work = 0
        if output:
            with scope.reading(entry):
                expression = read_expression(scope, entry, {text: scope.outputs[text].make()})
        else:
            expression = _without_inner_slopes(read_pointwise(scope, entry), entry)
        return expression.replace(
            lambda each: isinstance(each, Whole) and self._changes_region(each), lambda each: each.inner
        )

    def _changes_region(self, expression: sp.Expr) -> bool:
        """Whether an interface passes a point that it reads. Its value then has a kink, and the field has none."""
        if not (self.drawn.space.regions and self.shaping.any()):
            return False
        positions = [[each.position[axis] for axis in self.drawn.space_axes] for each in expression.atoms(At)]
        for position in (each for each in positions if not sp.Tuple(*each).has(*self.drawn.coordinates)):
            places = np.column_stack([self.numbers(each, self.ranges.extremes()) for each in position])
            # A point that rides on an interface is taken to one side of it.
            beside = [
                [space.region_of(at[None] + side * _BESIDE * (space.high - space.low))[0] for side in (-1, 1)]
                for space, at in zip(self._extreme_spaces, places, strict=True)
            ]
            if np.ptp(beside, axis=0).any():
                return True
        return False

    @cached_property
    def _extreme_spaces(self) -> list[Space]:
        return [self.member(each).space for each in self.ranges.extremes()]

    def number(self, text: str, key: str) -> float:
        return read_number(self._names.scope, Entry(key, text))

    def at(self, expression: sp.Expr, design: Array) -> sp.Expr:
        return expression.xreplace(
            {each: sp.Float(value, 17) for each, value in zip(self.symbols, design, strict=True)}
        )

    def numbers(self, expression: sp.Expr, designs: Array) -> Array:
        """The values of an expression of the parameters alone."""
        known = dict(zip(self.symbols, designs.T, strict=True))
        return Evaluator(self.drawn, np.zeros((len(designs), 0)), known=known).values(expression)

    @property
    def box(self) -> list[tuple[sp.Expr, sp.Expr]]:
        return self._names.ranges

    @cached_property
    def shapes(self) -> list[tuple[str, dict[str, Array]]]:
        """The kind of each, and its arguments as arrays of expressions."""

        def read(entry: Entry) -> object:
            listed = isinstance(entry.value, list)
            return [*map(read, entry.elements())] if listed else read_expression(self._names.scope, entry)

        kinds = [entry.items()[0] for _, entry in self._root["shapes"].items()]
        return [(kind, {name: np.array(read(each), object) for name, each in own.items()}) for kind, own in kinds]

    @cached_property
    def interfaces(self) -> list[sp.Expr]:
        """Smooth expressions, on whose zeros lie those regions' edges that are not shapes'."""
        wheres = read_regions(self._names.scope, self._root["regions"]).values()
        return self._branches([each for each in wheres if isinstance(each, sp.Basic)])

    @cached_property
    def place_edges(self) -> list[sp.Expr]:
        return self._branches([read_place(self._names.scope, entry)[1] for _, entry in self._root["places"].items()])

    @cached_property
    def residuals(self) -> list[sp.Expr]:
        places = condition_places(self._root["conditions"], self.drawn.space, self.drawn.time is not None)
        return [own for each in read_terms(self._names.scope, self._root, places) for own in each.term.residuals]

    @cached_property
    def switches(self) -> list[sp.Expr]:
        """Where the input jumps or bends, as expressions of coordinates and parameters alone."""
        found = {edge for each in self.inputs for edge in switches(each)}
        plain = sorted(filter(self.is_given, found), key=sp.default_sort_key)
        return self._branches([sp.Lt(each, 0, evaluate=False) for each in plain])

    @cached_property
    def inputs(self) -> list[sp.Expr]:
        """All that shapes the solution: the residuals, and any enrichment and ansatz."""
        scope = self._names.scope
        bases = [read_expression(scope, entry["basis"]) for _, entry in self._root["enrichment"].items()]
        forms = [read_expression(scope, entry, {"net": NET}) for _, entry in self._root["ansatz"].items()]
        return [*self.residuals, *bases, *forms]

    def is_given(self, expression: sp.Basic) -> bool:
        """Whether it is known before any solve."""
        known = expression.free_symbols <= {*self.drawn.coordinates, *self.symbols}
        return known and not expression.has(AppliedUndef, Nonlocal)

    @cached_property
    def shaping(self) -> Array:
        """Which parameters move any part of the geometry."""
        arguments = (each for _, own in self.shapes for values in own.values() for each in values.flat)
        ends = (each for axis in self.drawn.space_axes for each in self.box[axis])
        moving = sp.Tuple(*arguments, *ends, *self.interfaces, *self.place_edges).free_symbols
        return np.array([each in moving for each in self.symbols])

    def shaped(self, designs: Array) -> Array:
        """Whole designs from those of the `shaping` parameters."""
        whole = np.tile(self.ranges.middle, (len(designs), 1))
        whole[:, self.shaping] = designs
        return whole

    def check(self) -> None:
        """Makes every check of a single problem at the extremes, and sees that all members have one layout."""
        for name, output in self.outputs.items():
            _without_inner_slopes(output, self._root["outputs"][name])
        layout = self.drawn.space.layout()
        for design, checked in self._tried():
            own = self.member(design, checked).space.layout()
            if changed := [name for name in layout if layout[name] != own.get(name)][::-1]:
                what = "the box" if changed[0] == "box" else f"the shape {changed[0]}"
                raise BadInput(
                    f"vary: in the member with {self.ranges.worded(design)}, {what} leaves the domain, or meets other "
                    f"outlines than with {self.ranges.worded(self.design)}. Narrow the ranges, or solve two families."
                )

    def _tried(self) -> Iterator[tuple[Array, bool]]:
        yield from ((each, True) for each in (*self.ranges.extremes(), *self.ranges.spread(_BETWEEN, 0)))
        if self.shaping.any() and len(self.ranges.extremes()) < 2 ** len(self.ranges):
            yield from ((each, False) for each in self.shaped(self.ranges.only(self.shaping).corners()))

    def _branches(self, conditions: list[sp.Basic]) -> list[sp.Expr]:
        coordinates = self.drawn.coordinates
        found = (
            each for where in conditions for each in Inequality(where, [*coordinates, *self.symbols], "vary").branches
        )
        return [each for each in dict.fromkeys(found) if each.has(*coordinates)]


def _without_inner_slopes(expression: sp.Expr, entry: Entry) -> sp.Expr:
    if any(each.inner.has(Slope) for each in expression.atoms(Over)):
        raise entry.fault("a derivative by a parameter goes outside an integral, as in d(integral(u), L).")
    return expression
