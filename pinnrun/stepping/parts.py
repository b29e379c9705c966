"""Expressions on a site, as functions of the state, with their sparse Jacobian."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
import sympy as sp
from scipy import sparse

from pinnrun.arrays import Array
from pinnrun.problem import numeric
from pinnrun.problem.model import Problem
from pinnrun.problem.symbols import DOMAIN, INTERFACE, At, Jump, Nonlocal, Over
from pinnrun.representation.knots import Basis
from pinnrun.stepping.pointwise import pointwise
from pinnrun.stepping.sites import Site, gauss_rule

# For each order in time, the coefficients [stages, size] of that derivative.
States = Sequence[Array]
# A side of an interface is read this far from it, and its region is looked up farther off, as shares of the axis.
_READ_BESIDE, _REGION_BESIDE = 1e-14, 1e-9


class Part:
    """Its rows run expression by expression."""

    def __init__(self, site: Site, expressions: Sequence[sp.Expr]) -> None:
        self.site, self.formula = site, pointwise(site.problem, tuple(expressions))
        self._children = [list(_sources(site, node)) for node in self.formula.children]

    @property
    def size(self) -> int:
        return self.formula.count * self.site.count

    @cached_property
    def affine(self) -> bool:
        return self.formula.affine and all(part.affine for child in self._children for _, part in child)

    @cached_property
    def timed(self) -> bool:
        return self.formula.timed or any(part.timed for child in self._children for _, part in child)

    def rows(self, times: Array, states: States | None) -> Array:
        """[stages, size]. No states stand for zeros."""
        table = np.empty((len(times), self.formula.count, *self.site.shape))
        for row, values in enumerate(self.formula.values(*self.arguments(times, states))):
            table[:, row] = values
        return table.reshape(len(times), -1)

    def slopes(self, times: Array, states: States) -> Array:
        """[stages, pairs, points]. One that has no value, as at the tip of a root, counts as zero."""
        table = np.empty((len(times), len(self.formula.pairs), *self.site.shape))
        for pair, values in enumerate(self.formula.slopes(*self.arguments(times, states))):
            table[:, pair] = values
        table[~np.isfinite(table)] = 0.0
        return table.reshape(len(times), len(self.formula.pairs), self.site.count)

    def jacobian(self, time: float, states: States) -> list[sparse.csr_array]:
        """By each order's coefficients, at states with one stage."""
        formula, shape, found = self.formula, (self.size, self.site.basis.size), []
        slopes = self.slopes(np.array([time]), states)[0]
        for order in range(len(states)):
            rows, columns, pairs, factors = self._pattern(order)
            found.append(sparse.csr_array((slopes.ravel()[pairs] * factors, (rows, columns)), shape=shape))
        inner = [[(gather, part.jacobian(time, states)) for gather, part in child] for child in self._children]
        for (row, variable), slope in zip(formula.pairs, slopes, strict=True):
            for gather, jacobian in inner[variable - len(formula.jets)] if variable >= len(formula.jets) else ():
                points = np.arange(len(slope))
                spread = sparse.csr_array((slope, (row * len(slope) + points, points)), shape=(shape[0], len(slope)))
                found = [own + spread @ (gather @ each) for own, each in zip(found, jacobian, strict=True)]
        return found

    def dense_jacobians(self, times: Array, states: States) -> Array:
        """[stages, orders, rows, components], of an ODE."""
        found = np.zeros((len(times), len(states), self.size, self.site.basis.size))
        for (row, variable), slopes in zip(self.formula.pairs, self.slopes(times, states)[:, :, 0].T, strict=True):
            jet = self.formula.jets[variable]
            found[:, jet.order, row, jet.component] = slopes
        return found

    def _pattern(self, order: int) -> list[Array]:
        """For each entry of the Jacobian, its row and column, the place of its slope, and the factor of that."""
        if order not in self._patterns:
            found, count, jets = [(*[np.zeros(0, int)] * 3, np.zeros(0))], self.site.count, self.formula.jets
            for pair, (row, variable) in enumerate(self.formula.pairs):
                if variable < len(jets) and (jet := jets[variable]).order == order:
                    matrix = self.site.matrix(jet.component, jet.index).tocoo()
                    found.append((row * count + matrix.row, matrix.col, pair * count + matrix.row, matrix.data))
            self._patterns[order] = [np.concatenate(each) for each in zip(*found, strict=True)]
        return self._patterns[order]

    @cached_property
    def _patterns(self) -> dict[int, list[Array]]:
        return {}

    def arguments(self, times: Array, states: States | None) -> list[Array | float]:
        site, zero = self.site, np.float64(0)
        jets = (site.read(states[j.order], j.component, j.index) if states else zero for j in self.formula.jets)
        elsewhere = (sum(part.rows(times, states) @ gather.T for gather, part in own) for own in self._children)
        return [times.reshape(-1, *[1] * len(site.shape)), *site.fixed, *jets, *elsewhere]


def beside(problem: Problem, basis: Basis, positions: Array, normals: Array, side: int) -> Site:
    """On one side of an interface, along the normal (+1) or against it (-1). Zero is the place itself."""
    step = side * normals * np.maximum(np.abs(problem.space.low), np.abs(problem.space.high))
    return Site(problem, basis, positions + _READ_BESIDE * step, normals, positions + _REGION_BESIDE * step)


def _sources(site: Site, node: Nonlocal) -> Iterator[tuple[sparse.csr_array, Part]]:
    """On a line. The node's values are the sum of each matrix times its part's rows."""
    problem, basis, same = site.problem, site.basis, sparse.eye_array(site.count, format="csr")
    if isinstance(node, Jump):
        for side in (-1, 1):
            yield side * same, Part(beside(problem, basis, site.positions, site.normals, side), [node.inner])
    elif isinstance(node, At):
        there = numeric.evaluate(problem, node.position[problem.space_axes[0]], problem.join(site.positions))
        yield same, Part(Site(problem, basis, there[:, None].astype(float), site.normals), [node.inner])
    else:
        assert isinstance(node, Over)
        if node.place == DOMAIN:
            nodes, weights = gauss_rule(basis.edges[0], basis.knots[0][0].degree + 1)
            inner = Site(problem, basis, nodes[:, None])
        else:
            positions, weights, normals = problem.space.place(node.place).quadrature(1)
            inner = beside(problem, basis, positions, normals, -(node.place == INTERFACE))
        yield sparse.csr_array(np.tile(weights, (site.count, 1))), Part(inner, [node.inner])
