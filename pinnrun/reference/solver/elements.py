"""Equations in space: a polynomial on each element, collocated at its Gauss points.

A component of order m in space has m more coefficients on an element than there are points. They are fixed by the
continuity of its first m derivatives, from the zeroth on, or by the conditions at the ends and at interfaces.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import sympy as sp
from numpy.polynomial import legendre
from scipy import sparse

from pinnrun.arrays import Array
from pinnrun.problem.compiled import compile_expressions
from pinnrun.reference.solver.evolution import AFTER, BEFORE, INSIDE, Evolution, Jet, T, X, jets_in
from pinnrun.reference.solver.table import Axis


@dataclass(frozen=True, eq=False)
class Relations:
    """Residuals and their slopes as functions of x, t and the jets. `pairs` has each slope's residual and jet."""

    jets: list[Jet]
    count: int
    pairs: list[tuple[int, int]]
    residuals: Callable[..., list[Array]]
    slopes: Callable[..., list[Array]]

    @staticmethod
    def of(residuals: Sequence[sp.Expr]) -> "Relations":
        jets = jets_in(residuals)
        arguments = [X, T, *(jet.symbol for jet in jets)]
        pairs = [(row, jets.index(jet)) for row, residual in enumerate(residuals) for jet in jets_in([residual])]
        slopes = [residuals[row].diff(jets[column].symbol) for row, column in pairs]
        functions = (compile_expressions(arguments, each) for each in (residuals, slopes))
        return Relations(jets, len(residuals), pairs, *functions)


def compile_relations(evolution: Evolution) -> tuple[Relations, Relations, dict[float, Relations]]:
    """The equations, continuity, and the conditions at each joint that has its own."""
    continuity = [
        Jet(component, x, side=AFTER).symbol - Jet(component, x, side=BEFORE).symbol
        for component, order in enumerate(evolution.orders("x"))
        for x in range(order)
    ]
    joints = {position: Relations.of(residuals) for position, residuals in evolution.joints.items()}
    return Relations.of(evolution.equations), Relations.of(continuity), joints


class Elements:
    """The state is the Legendre coefficients of each component, element by element."""

    def __init__(
        self,
        evolution: Evolution,
        relations: tuple[Relations, Relations, dict[float, Relations]],
        edges: Array,
        points: int,
    ) -> None:
        self.evolution, self.edges, self.lengths = evolution, edges, np.diff(edges)
        self.terms = [points + order for order in evolution.orders("x")]
        self.offsets = np.cumsum([0, *(terms * len(self.lengths) for terms in self.terms)])
        self.size = int(self.offsets[-1])
        # The mean square of a component is the sum of its squared coefficients times these.
        self.weights = np.concatenate(
            [np.outer(self.lengths / np.ptp(edges), 1 / (2 * np.arange(terms) + 1)).ravel() for terms in self.terms]
        )
        equations, continuity, joints = relations
        every = np.arange(len(self.lengths))
        gauss = legendre.leggauss(points)[0]
        own = {int(np.abs(edges - position).argmin()): each for position, each in joints.items()}
        blocks = [
            (equations, every, self._positions(gauss).ravel()),
            (continuity, np.setdiff1d(every, list(own)), None),
            *((each, np.array([edge]), None) for edge, each in own.items()),
        ]
        self._blocks = [
            (each, edges[at] if x is None else x, [self._operator(jet, at, gauss) for jet in each.jets])
            for each, at, x in blocks
            if each.count
        ]
        self.depth = max(jet.t for each, _, _ in self._blocks for jet in each.jets)
        self._lay_out_jacobian()

    def _lay_out_jacobian(self) -> None:
        """The pattern in compressed columns, and the place in it of each product of a slope and an operator's entry."""
        keys, orders, first = [], [], 0
        for relations, x, operators in self._blocks:
            for row, column in relations.pairs:
                rows = first + row * len(x) + np.repeat(np.arange(len(x)), np.diff(operators[column].indptr))
                keys.append(operators[column].indices.astype(np.int64) * self.size + rows)
                orders.append(np.full(len(rows), relations.jets[column].t))
            first += relations.count * len(x)
        pattern, slots = np.unique(np.concatenate(keys), return_inverse=True)
        self._slots = np.concatenate(orders) * len(pattern) + slots
        self.rows = (pattern % self.size).astype(np.intc)
        self.column_starts = np.searchsorted(pattern, self.size * np.arange(self.size + 1)).astype(np.intc)

    def _positions(self, unit: Array) -> Array:
        return self.edges[:-1, None] + self.lengths[:, None] * (unit + 1) / 2

    def _operator(self, jet: Jet, elements: Array, gauss: Array) -> sparse.csr_array:
        """From the state to a jet in the elements, or on one side of their left edges."""
        unit = {INSIDE: gauss, AFTER: np.array([-1.0]), BEFORE: np.array([1.0])}[jet.side]
        elements = (elements - (jet.side == BEFORE)) % len(self.lengths)
        terms = self.terms[jet.component]
        basis = legendre.legval(unit, legendre.legder(np.eye(terms), jet.x)).T
        entries = (2 / self.lengths[elements, None, None]) ** jet.x * basis
        columns = self.offsets[jet.component] + elements[:, None, None] * terms + np.arange(terms)
        starts = np.arange(0, entries.size + 1, terms)
        shape = (len(starts) - 1, self.size)
        return sparse.csr_array((entries.ravel(), np.broadcast_to(columns, entries.shape).ravel(), starts), shape)

    def start(self) -> Array:
        """The initial state and its time derivatives below the highest, [derivatives, size], by projection."""
        unit, weights = legendre.leggauss(2 * max(self.terms))
        state = np.zeros((self.depth, self.size))
        for jet, values in zip(
            self.evolution.initial, self.evolution.initial_state(self._positions(unit)), strict=True
        ):
            terms = self.terms[jet.component]
            coefficients = (values * weights) @ legendre.legvander(unit, terms - 1) * (np.arange(terms) + 0.5)
            state[jet.t, self.offsets[jet.component] : self.offsets[jet.component + 1]] = coefficients.ravel()
        return state

    def residual(self, times: Array, states: Sequence[Array]) -> Array:
        """Residuals [size, times] of the state and its time derivatives, each [size, times]."""
        rows = []
        for relations, x, operators in self._blocks:
            jets = [operator @ states[jet.t] for jet, operator in zip(relations.jets, operators, strict=True)]
            rows += [each + np.zeros((len(x), len(times))) for each in relations.residuals(x[:, None], times, *jets)]
        return np.concatenate(rows)

    def jacobian(self, time: float, states: Sequence[Array]) -> Array:
        """The residual's slope along the state and along each time derivative, as entries [derivatives, pattern]."""
        parts = []
        for relations, x, operators in self._blocks:
            jets = [operator @ states[jet.t] for jet, operator in zip(relations.jets, operators, strict=True)]
            for (_, column), slope in zip(relations.pairs, relations.slopes(x, np.float64(time), *jets), strict=True):
                parts.append((operators[column].data.reshape(len(x), -1) * np.reshape(slope, (-1, 1))).ravel())
        products = np.concatenate(parts)
        products[~np.isfinite(products)] = 0
        return np.bincount(self._slots, products, (self.depth + 1) * len(self.rows)).reshape(self.depth + 1, -1)

    def by_component(self, states: Array) -> list[Array]:
        """States [size, times] as one array [elements, terms, times] for each component."""
        parts = np.split(states, self.offsets[1:-1])
        return [part.reshape(len(self.lengths), terms, -1) for part, terms in zip(parts, self.terms, strict=True)]

    def sizes(self, states: Array) -> Array:
        """The size of each component, from its means on the elements and its slopes across them."""
        parts = self.by_component(states)
        return self.evolution.sizes(np.array([np.ravel([p[:, 0] - p[:, 1], p[:, 0] + p[:, 1]]) for p in parts]))

    def norm(self, states: Array, sizes: Array) -> float:
        """The largest RMS value among states [size, times], relative to the components' sizes."""
        weights = self.weights / np.repeat(sizes, np.diff(self.offsets)) ** 2
        return float(np.sqrt((weights @ states**2).max()))

    def nodal(self, states: Array) -> tuple[Axis, Array]:
        """States [size, times] as values [components, times, nodes]."""
        unit = -np.cos(np.pi * np.arange(max(self.terms)) / (max(self.terms) - 1))
        values = [legendre.legvander(unit, part.shape[1] - 1) @ part for part in self.by_component(states)]
        return Axis.of_panels(self.edges, (unit + 1) / 2), np.array([v.reshape(-1, v.shape[2]).T for v in values])
