"""A problem as an initial-value problem in at most one space coordinate, with a symbol for each derivative."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import sympy as sp

from pinnrun.arrays import Array
from pinnrun.problem.compiled import compile_expressions
from pinnrun.problem.model import Problem
from pinnrun.problem.symbols import DOMAIN, FINAL, INITIAL, INTERFACE, NOWHERE, At, Jump, Nonlocal, normal

# No user's name can have these forms.
X = sp.Symbol("[x]", real=True)
T = sp.Symbol("[t]", real=True)
# The sides of a joint. The two ends are one joint, as on a ring: the low end lies after it, the high end before it.
INSIDE, BEFORE, AFTER = 0, 1, 2


class Unsolved(Exception):
    """Why the solver does not apply, or gave up."""


class Jet(NamedTuple):
    """A derivative of a real component, of order `x` in space and `t` in time."""

    component: int
    x: int = 0
    t: int = 0
    side: int = INSIDE

    @property
    def symbol(self) -> sp.Symbol:
        return sp.Symbol(f"[{self.component},{self.x},{self.t},{self.side}]", real=True)


def jets_in(expressions: Sequence[sp.Expr]) -> list[Jet]:
    symbols = set().union(*(expression.free_symbols for expression in expressions)) - {X, T}
    return sorted(Jet(*map(int, symbol.name[1:-1].split(","))) for symbol in symbols)


def jet_of(problem: Problem, node: sp.Expr) -> Jet | None:
    """The jet of a component or of its derivative, and None for anything else."""
    inner, counts = (node.expr, node.variable_count) if isinstance(node, sp.Derivative) else (node, ())
    if inner not in problem.components:
        return None
    in_time = sum(int(count) for symbol, count in counts if symbol == problem.time)
    return Jet(problem.components.index(inner), sum(int(count) for _, count in counts) - in_time, in_time)


def solve_linear(residuals: Sequence[sp.Expr], jets: Sequence[Jet]) -> list[sp.Expr] | None:
    """The jets' values that make the residuals vanish, if those are linear in them and determine them."""
    symbols = [jet.symbol for jet in jets]
    matrix = sp.Matrix(residuals).jacobian(symbols)
    if not matrix.is_square or matrix.has(*symbols) or matrix.det(method="berkowitz").is_zero:
        return None
    return list(matrix.LUsolve(-sp.Matrix(residuals).xreplace(dict.fromkeys(symbols, sp.S.Zero))))


@dataclass(frozen=True)
class Evolution:
    """Residuals in X, T and jets. `joints` has the conditions at the ends, under the low end, and at interfaces.

    `initial` has each component, and each of its time derivatives below the highest, as an expression of X.
    `fields` has the components of each field. Without a space coordinate `span` is None.
    """

    fields: tuple[tuple[int, ...], ...]
    span: tuple[float, float] | None
    times: tuple[float, float]
    equations: tuple[sp.Expr, ...]
    initial: Mapping[Jet, sp.Expr]
    joints: Mapping[float, tuple[sp.Expr, ...]]

    @property
    def count(self) -> int:
        return len(self.equations)

    @property
    def periodic(self) -> bool:
        return self.span is not None and self.span[0] not in self.joints

    def orders(self, along: str) -> list[int]:
        """Each component's highest derivative in the equations, along "x" or "t"."""
        return _orders(self.equations, along)

    def initial_state(self, x: Array) -> Array:
        """Values [initial, positions]."""
        return np.array([row + np.zeros(x.shape) for row in compile_expressions([X], [*self.initial.values()])(x)])

    def rates(self) -> list[sp.Expr] | None:
        """The time derivative of each jet of `initial` in terms of those, if the equations can be solved for them."""
        orders = self.orders("t")
        highest = [Jet(component, 0, order) for component, order in enumerate(orders)]
        if 0 in orders or any(jet.x and jet.t == orders[jet.component] for jet in jets_in(self.equations)):
            return None
        if (values := solve_linear(self.equations, highest)) is None:
            return None
        solved = dict(zip(highest, values, strict=True))
        return [solved.get(later, later.symbol) for later in (jet._replace(t=jet.t + 1) for jet in self.initial)]

    def sizes(self, values: Array) -> Array:
        """For each component of values [components, samples], the RMS variation of its field. Never zero."""
        sizes = np.empty(self.count)
        for components in map(list, self.fields):
            variation = np.sqrt(np.var(values[components], axis=1).sum())
            sizes[components] = max(variation, 1e-4 * np.abs(values[components]).max())
        return np.maximum(sizes, 1e-12 * sizes.max() or 1.0)


def _orders(equations: Sequence[sp.Expr], along: str) -> list[int]:
    jets = jets_in(equations)
    return [max((getattr(jet, along) for jet in jets if jet.component == c), default=0) for c in range(len(equations))]


def as_evolution(problem: Problem) -> Evolution:
    """Raises Unsolved for a problem of another kind."""
    axis, space = problem.time_axis, problem.space
    if axis is None or space.dimension > 1:
        raise Unsolved("it takes the time t and at most one coordinate in space")
    if problem.time in problem.periodic or any(term.place == FINAL for term in problem.terms):
        raise Unsolved("it marches from the initial state, so it takes neither `final` conditions nor a periodic t")
    if space.dimension and abs(space.place(DOMAIN).measure / (space.high[0] - space.low[0]) - 1) > 1e-9:
        raise Unsolved("it takes only the whole range of the space coordinate as the domain")
    span = (float(space.low[0]), float(space.high[0])) if space.dimension else None
    times = (float(problem.low[axis]), float(problem.high[axis]))
    interfaces = sorted(space.place(INTERFACE).quadrature(1)[0][:, 0].tolist()) if len(space.regions) > 1 else []
    reader = _Reader(problem, [span[0], *interfaces, span[1]] if span else [])
    equations = reader.inside(DOMAIN)
    if len(equations) != len(problem.components):
        raise Unsolved(f"it needs one equation for each field, and has {len(equations)} for {len(problem.components)}")
    wanted = [Jet(component, 0, t) for component, order in enumerate(_orders(equations, "t")) for t in range(order)]
    if not wanted:
        raise Unsolved("no equation has a derivative in time")
    given = [residual.xreplace({T: sp.Float(times[0])}) for residual in reader.inside(INITIAL)]
    # A field without a time derivative follows from the others, so its initial value says nothing new.
    given = [residual for residual in given if set(jets_in([residual])) & set(wanted)]
    values = solve_linear(given, wanted) if jets_in(given) == wanted else None
    if values is None:
        names = ", ".join(problem.components[jet.component].name + "_" * bool(jet.t) + "t" * jet.t for jet in wanted)
        raise Unsolved(f"it needs one `initial` value for each of {names}")
    fields = tuple(tuple(map(problem.components.index, each.components)) for each in problem.fields)
    joints = reader.joints(sum(_orders(equations, "x"))) if span else {}
    return Evolution(fields, span, times, equations, dict(zip(wanted, values, strict=True)), joints)


@dataclass(frozen=True)
class _Reader:
    """Rewrites a problem's terms in jets. `edges` has the ends, and the interfaces between them."""

    problem: Problem
    edges: list[float]

    def inside(self, place: str) -> tuple[sp.Expr, ...]:
        terms = [term for term in self.problem.terms if term.place == place]
        for term in terms:
            if any(residual.has(Nonlocal) for residual in term.residuals):
                raise Unsolved(f"{term.name} has an integral or a point value")
        layers = {
            symbol: sp.Piecewise(
                *((values[self._region(layer)], X < edge) for layer, edge in enumerate(self.edges[1:-1])),  # noqa: SIM300
                (values[self._region(len(self.edges) - 2)], True),
            )
            for symbol, values in self.problem.region_parameters.items()
        }
        return tuple(self._rename(each.xreplace(layers), INSIDE) for term in terms for each in term.residuals)

    def joints(self, needed: int) -> dict[float, tuple[sp.Expr, ...]]:
        low, high = self.edges[0], self.edges[-1]
        found: dict[float, list[sp.Expr]] = {edge: [] for edge in self.edges[:-1]}
        for term in self.problem.terms:
            if term.place in (DOMAIN, INITIAL):
                continue
            if term.place == NOWHERE:
                # Only a constraint on the ends can be a boundary condition. Any other adds nothing to a posed problem.
                found[low] += [each for r in term.residuals if (each := self._local(r, None, 0.0)) is not None]
                continue
            positions, _, normals = self.problem.space.condition_place(term.place).quadrature(2)
            for position, outward in zip(positions[:, 0], normals[:, 0], strict=True):
                edge = int(np.abs(np.array(self.edges) - position).argmin())
                residuals = [self._local(residual, edge, float(outward)) for residual in term.residuals]
                if None in residuals:
                    raise Unsolved(f"the condition on {term.name} has an integral, or a value away from the ends")
                found[low if self.edges[edge] == high else self.edges[edge]] += residuals
        if self.problem.periodic or self._closes_the_ring(found[low]):
            del found[low]
        for position, residuals in found.items():
            if len(residuals) != needed:
                where = "at the two ends together" if position == low else f"on the interface at {position:g}"
                raise Unsolved(f"the equations need {needed} conditions {where}, and there are {len(residuals)}")
        return {position: tuple(residuals) for position, residuals in found.items()}

    def _closes_the_ring(self, residuals: Sequence[sp.Expr]) -> bool:
        """Whether the conditions equate each component, and perhaps some derivatives, at the two ends, and no more."""
        for residual in residuals:
            across = {jet.symbol: jet._replace(side=AFTER).symbol for jet in jets_in([residual])}
            if residual.xreplace(across).expand() != 0:
                return False
        values = [Jet(component, side=AFTER) for component in range(len(self.problem.components))]
        return set(values) <= set(jets_in(residuals))

    def _region(self, layer: int) -> int:
        return int(self.problem.space.region_of(np.array([[sum(self.edges[layer : layer + 2]) / 2]]))[0])

    def _rename(self, expression: sp.Expr, side: int) -> sp.Expr:
        nodes = [*expression.atoms(sp.Derivative), *self.problem.components]
        names = {node: jet._replace(side=side).symbol for node in nodes if (jet := jet_of(self.problem, node))}
        return expression.xreplace(names | {self.problem.time: T} | dict.fromkeys(self.problem.space.symbols, X))

    def _on_side(self, expression: sp.Expr, edge: int, side: int) -> sp.Expr:
        layer = edge if side == AFTER else edge - 1
        parameters = {name: values[self._region(layer)] for name, values in self.problem.region_parameters.items()}
        return self._rename(expression.xreplace(parameters), side).xreplace({X: sp.Float(self.edges[edge])})

    def _local(self, residual: sp.Expr, edge: int | None, outward: float) -> sp.Expr | None:
        """A condition at an edge, or a constraint, in jets of the two sides. None if it reaches anywhere else."""
        problem, last = self.problem, len(self.edges) - 1
        (x,) = problem.space.symbols
        residual = residual.xreplace({normal(x): sp.Integer(round(outward))})
        # A normal leaves its own side.
        own, other = (BEFORE, AFTER) if outward > 0 else (AFTER, BEFORE)
        parts = {}
        for node in residual.atoms(Nonlocal):
            if node.inner.has(Nonlocal):
                return None
            if isinstance(node, Jump) and edge is not None:
                parts[node] = self._on_side(node.inner, edge, other) - self._on_side(node.inner, edge, own)
                continue
            if not isinstance(node, At) or edge not in (None, 0, last):
                return None
            position = dict(zip(node.coordinates, node.position, strict=True))
            place = position[x] if edge is None else position[x].subs(x, self.edges[edge])
            if position[problem.time] != problem.time or not place.is_number:
                return None
            share = (float(place) - self.edges[0]) / (self.edges[-1] - self.edges[0])
            if min(abs(share), abs(share - 1)) > 1e-9:
                return None
            parts[node] = self._on_side(node.inner, *((0, AFTER) if share < 0.5 else (last, BEFORE)))
        residual = residual.xreplace(parts)
        return self._rename(residual, INSIDE) if edge is None else self._on_side(residual, edge, own)
