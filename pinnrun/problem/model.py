"""A problem as the rest of the package sees it: symbolic, checked, and in the user's own units.

Parameters and definitions are already substituted and derivatives expanded. Points are arrays of shape
[count, coordinates], in the order of the file.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import sympy as sp

from pinnrun.arrays import Array
from pinnrun.geometry.space import Space
from pinnrun.problem.laws import Law, law
from pinnrun.problem.symbols import At, Over


@dataclass(frozen=True)
class Field:
    """`components` is one real function, or for a complex field two, named `h.re` and `h.im`.

    `guess` is a function of the coordinates, at which training starts.
    """

    name: str
    components: tuple[sp.Expr, ...]
    scale: float | None = None
    offset: float | None = None
    up_to_constant: bool = False
    guess: sp.Expr | None = None

    @property
    def expression(self) -> sp.Expr:
        return self.components[0] if len(self.components) == 1 else self.components[0] + sp.I * self.components[1]


@dataclass(frozen=True)
class Unknown:
    """`symbol` is a Symbol for a constant. For a function it varies with the coordinates `of`, and is a Law of fields
    or a function of just those coordinates.

    `std` is that of a Gaussian prior about the guess. `lengths` has, for each argument, any that the user gave.
    """

    name: str
    symbol: sp.Expr
    guess: float
    positive: bool = False
    of: tuple[sp.Symbol, ...] = ()
    truth: sp.Expr | None = None
    bounds: tuple[float, float] | None = None
    std: float | None = None
    lengths: tuple[float | None, ...] = ()

    @property
    def is_law(self) -> bool:
        return isinstance(self.symbol, Law)


@dataclass(frozen=True)
class Term:
    """One named part of the loss: an equation, the conditions on one place, or a constraint.

    `place` is DOMAIN for an equation, NOWHERE for a constraint, and else INITIAL, FINAL, INTERFACE or a place
    of the Space. `residuals` are real: lhs - rhs of each relation, with a complex one split in two.
    """

    name: str
    place: str
    residuals: tuple[sp.Expr, ...]
    relations: tuple[tuple[sp.Expr, sp.Expr], ...] = ()
    texts: tuple[str, ...] = ()


@dataclass(frozen=True)
class Synthetic:
    """How to draw observations from the reference. `points` has one count, or one for each of `times`."""

    points: tuple[int, ...]
    times: tuple[float, ...] = ()
    noise: float = 0.0


@dataclass(frozen=True, eq=False)
class Observation:
    """Values [count, expressions] of real expressions at points, with NaN for a missing one.

    A synthetic observation has no rows until they are drawn. `sigma` has an entry for each expression.
    `locate` names a row by its number in the file, where that is known, and `coordinates` name it otherwise.
    `of_one_case` says that its rows were given for one of several cases.
    """

    name: str
    labels: tuple[str, ...]
    expressions: tuple[sp.Expr, ...]
    points: Array
    values: Array
    sigma: tuple[float | None, ...]
    synthetic: Synthetic | None = None
    robust: bool = False
    coordinates: tuple[sp.Symbol, ...] = ()
    locate: Callable[[int], str] | None = None
    of_one_case: bool = False

    def row_name(self, index: int) -> str:
        """A row of `points` as the user finds it, such as "lab.csv, row 37"."""
        if self.locate:
            return self.locate(index)
        return f"{self.name} at {_spot(self.coordinates, self.points[index], 8)}"

    def taken(self, chosen: Array) -> "Observation":
        """The rows where `chosen` is true, under the names that they had."""
        locate, rows = self.locate, np.flatnonzero(chosen)
        within = (lambda index: locate(int(rows[index]))) if locate else None
        return replace(self, points=self.points[rows], values=self.values[rows], locate=within)


@dataclass(frozen=True)
class Enrichment:
    """`coefficient * basis` is added to a field, and the coefficient is trained from zero."""

    coefficient: str
    field: str
    basis: sp.Expr


@dataclass(frozen=True)
class Focus:
    where: sp.Basic
    density: float


@dataclass(frozen=True, eq=False)
class SolverReference:
    """The forward problem that the classical solver is given, with each unknown at its truth."""

    problem: "Problem"


@dataclass(frozen=True, eq=False)
class Case:
    """One run of a rig. `problem` is that run alone, in the plain names of the file.

    In the problem of all cases, `symbols` stand for what is its own, and so do new names for its own `laws`.
    """

    name: str
    problem: "Problem"
    symbols: Mapping[sp.Expr, sp.Expr]
    laws: frozenset[str] = frozenset()

    def named(self, name: str) -> str:
        return f"{name}.{self.name}"

    def joint(self, expression: sp.Expr) -> sp.Expr:
        """An expression of this case, as one of the problem of all cases."""
        return expression.xreplace(self.symbols).replace(
            lambda node: isinstance(node, Law) and node.label in self.laws,
            lambda use: law(self.named(use.label), use.orders)(*use.args),
        )


@dataclass(frozen=True, eq=False)
class Problem:
    name: str
    description: str
    coordinates: tuple[sp.Symbol, ...]
    low: Array
    high: Array
    space: Space
    fields: tuple[Field, ...]
    terms: tuple[Term, ...]
    parameters: Mapping[str, float] = field(default_factory=dict)
    periodic: tuple[sp.Symbol, ...] = ()
    # A value for each region of the Space, in its order.
    region_parameters: Mapping[sp.Symbol, tuple[sp.Expr, ...]] = field(default_factory=dict)
    unknowns: tuple[Unknown, ...] = ()
    observations: tuple[Observation, ...] = ()
    outputs: Mapping[str, sp.Expr] = field(default_factory=dict)
    focus: Focus | None = None
    enrichment: tuple[Enrichment, ...] = ()
    ansatz: Mapping[str, sp.Expr] = field(default_factory=dict)
    inputs: tuple[sp.Expr, ...] = ()
    figures: Mapping[str, Any] = field(default_factory=dict)
    exact: Mapping[str, sp.Expr] = field(default_factory=dict)
    reference: Observation | SolverReference | None = None
    cases: tuple[Case, ...] = ()
    # In a member of a family, the range of each parameter that varies.
    vary: Mapping[str, Sequence[float]] = field(default_factory=dict)
    # The file's content after overrides, and the arrays read for it: enough to build the problem again.
    source: Mapping[str, Any] = field(default_factory=dict)

    @property
    def time(self) -> sp.Symbol | None:
        return next((coordinate for coordinate in self.coordinates if coordinate.name == "t"), None)

    @property
    def time_axis(self) -> int | None:
        return None if self.time is None else self.coordinates.index(self.time)

    @property
    def space_axes(self) -> list[int]:
        return [axis for axis in range(len(self.coordinates)) if axis != self.time_axis]

    @property
    def components(self) -> tuple[sp.Expr, ...]:
        return tuple(component for each in self.fields for component in each.components)

    def expressions(self, with_outputs: bool = True) -> list[sp.Expr]:
        """All that is trained on, and the outputs."""
        found = [each for term in self.terms for each in term.residuals]
        found += [each for observation in self.observations for each in observation.expressions]
        return [*found, *self.ansatz.values(), *(self.outputs.values() if with_outputs else ())]

    def varies_with(self, expression: sp.Expr) -> set[sp.Symbol]:
        """Its free coordinates, and the region parameters that no integral or point value encloses."""
        outside = expression.xreplace({each: sp.Dummy() for each in expression.atoms(At, Over)})
        return (expression.free_symbols & {*self.coordinates}) | (outside.free_symbols & {*self.region_parameters})

    def join(self, positions: Array, times: Array | float = 0.0) -> Array:
        """Points from positions in space [count, space] and their times, which a steady problem ignores."""
        points = np.empty((len(positions), len(self.coordinates)))
        points[:, self.space_axes] = positions
        if self.time_axis is not None:
            points[:, self.time_axis] = times
        return points

    def times(self, points: Array) -> Array:
        """Those of the points, and zeros if the problem is steady."""
        return np.zeros(len(points)) if self.time_axis is None else points[:, self.time_axis]

    def argument_names(self, function: Unknown) -> list[str]:
        """As the file has them, without the name of a case."""
        plain = {joint: own for case in self.cases for own, joint in case.symbols.items()}
        return [plain.get(each, each).name for each in function.symbol.args]

    def spot(self, point: Array) -> str:
        return _spot(self.coordinates, point, 4)

    def blind(self) -> "Problem":
        """The problem without its answers. Training and the verdict are given nothing else."""
        unknowns = tuple(replace(unknown, truth=None) for unknown in self.unknowns)
        cases = tuple(replace(case, problem=case.problem.blind()) for case in self.cases)
        return replace(self, exact={}, reference=None, unknowns=unknowns, cases=cases, source={})


def _spot(coordinates: Sequence[sp.Symbol], point: Array, digits: int) -> str:
    return ", ".join(f"{name} = {value:.{digits}g}" for name, value in zip(coordinates, point, strict=True))
