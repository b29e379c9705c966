"""One mesh in space: its system, the sizes of what lives on it, its errors, and the way to a finer one."""

import math
from collections.abc import Sequence
from functools import cached_property, reduce

import numpy as np
import sympy as sp
from scipy import sparse
from scipy.sparse.linalg import splu

from pinnrun.arrays import Array
from pinnrun.problem import numeric
from pinnrun.representation.knots import Basis, Knots
from pinnrun.stepping.collocated import collocated, collocation_basis
from pinnrun.stepping.form import Form
from pinnrun.stepping.immersed import ghost, immersed, rule_in_cells, smooth_basis
from pinnrun.stepping.separated import Separated
from pinnrun.stepping.sites import Lattice, Site, along_axis, applied, gauss_rule
from pinnrun.stepping.system import System

# Sizes are taken on so many Gauss points along each side of a cell.
_GAUGE = 3


def basis_on(form: Form, edges: Sequence[Array], order: int) -> Basis:
    """`order` is the Gauss points along a side of a cell in a box, and the degree on a shape."""
    return (collocation_basis if form.problem.space.is_box else smooth_basis)(form, edges, order)


class Level:
    def __init__(self, form: Form, basis: Basis) -> None:
        self.form, self.basis, self._is_box = form, basis, form.problem.space.is_box
        rules = [gauss_rule(each, _GAUGE) for each in basis.edges]
        self._gauge = Lattice(form.problem, basis, [nodes for nodes, _ in rules])
        weights = reduce(np.multiply.outer, [own for _, own in rules], np.ones(()))
        if not self._is_box:
            weights = weights * form.problem.space.holds(self._gauge.positions).reshape(weights.shape)
        self.weights = weights.ravel() / weights.sum()

    @cached_property
    def system(self) -> System:
        return (collocated if self._is_box else immersed)(self.form, self.basis)

    @cached_property
    def separated(self) -> Separated | None:
        return Separated.of(self.system)

    @cached_property
    def component_of(self) -> Array:
        """Each coefficient's."""
        return np.repeat(np.arange(len(self.basis.knots)), np.diff(self.basis.starts))

    def values(self, coefficients: Array) -> Array:
        """[any, components, points], with the `weights`, of coefficients [any, size]."""
        if not self.form.dimension:
            return coefficients[:, :, None]
        plain = (0,) * self.form.dimension
        tables = [self._gauge.read(coefficients, each, plain) for each in range(len(self.basis.knots))]
        return np.stack(tables, axis=1).reshape(len(coefficients), len(tables), -1)

    def sizes(self, coefficients: Array) -> Array:
        """About each field's RMS, by component. It is quicker than their `values`, and never less."""
        squares = np.einsum("si,si->i", coefficients, coefficients) * self._shares / len(coefficients)
        return np.sqrt(self.form.siblings @ np.add.reduceat(squares, self.basis.starts[:-1]))

    @cached_property
    def _shares(self) -> Array:
        """Each spline's mean over the domain."""
        found = []
        for own in self.basis.knots:
            table = self.weights.reshape(self._gauge.shape)
            for axis, knots in enumerate(own):
                table = applied(self._gauge.along(knots, axis, 0).T, table, axis)
            found.append(table.ravel())
        return np.concatenate(found)

    def errors(self, coefficients: Array, allowed: Array) -> list[Array]:
        """For each axis, each slice of cells' squared error over what its components are `allowed`."""
        measure = self._highest_term if self._is_box else self._highest_jump
        axes, components = range(self.form.dimension), enumerate(allowed)
        table = [
            [(measure(coefficients, component, axis) / size) ** 2 for axis in axes] for component, size in components
        ]
        return [np.sum(each, axis=0) for each in zip(*table, strict=True)]

    def _highest_term(self, coefficients: Array, component: int, axis: int) -> Array:
        """Of each cell's Legendre series. Symmetry may cancel it, so the terms of the other parity foretell it too."""
        degree = self.basis.knots[component][axis].degree

        def term(order: int) -> Array:
            factor = math.factorial(order) / math.factorial(2 * order) / math.sqrt(2 * order + 1)
            return factor * self._in_slices(self._across(coefficients, component, axis, order), axis, order)

        first, second, fourth = term(degree), term(degree - 1), term(degree - 3)
        return np.maximum(first, second * np.sqrt(np.minimum(second / fourth.clip(min=1e-300), 1)) / 2)

    def _highest_jump(self, coefficients: Array, component: int, axis: int) -> Array:
        degree = self.basis.knots[component][axis].degree
        jumps = np.pad(np.diff(self._across(coefficients, component, axis, degree), axis=0), ((1, 1), (0, 0)), "edge")
        return self._in_slices(np.hypot(jumps[1:], jumps[:-1]), axis, degree) / (2 * math.pi) ** (degree + 1)

    def _across(self, coefficients: Array, component: int, axis: int, order: int) -> Array:
        """A derivative along the axis in the middle of each slice [slices, points]."""
        index = tuple(order * (each == axis) for each in range(self.form.dimension))
        table = self._middles[axis].read(coefficients[None], component, index)[0].swapaxes(0, axis)
        return table.reshape(len(table), -1)

    def _in_slices(self, table: Array, axis: int, order: int) -> Array:
        """The root of each slice's part of a derivative's mean square, with its width as the unit of length."""
        widths = np.diff(self.basis.edges[axis])
        weights = self.weights.reshape(self._gauge.shape).swapaxes(0, axis).reshape(len(widths), _GAUGE, -1).sum(1)
        return np.sqrt((weights * table**2).sum(axis=1)) * widths**order

    @cached_property
    def _middles(self) -> list[Lattice]:
        axes = self._gauge.axes
        middles = ([*axes[:axis], own[_GAUGE // 2 :: _GAUGE], *axes[axis + 1 :]] for axis, own in enumerate(axes))
        return [Lattice(self.form.problem, self.basis, each) for each in middles]

    def taken_from(self, coarser: Basis, coefficients: Array) -> Array:
        """The same functions [any, size], since each of that basis's splines is a sum of these."""
        found = []
        for component, pairs in enumerate(zip(coarser.knots, self.basis.knots, strict=True)):
            table = coarser.own(coefficients, component)
            for axis, (old, new) in enumerate(zip(*pairs, strict=True), 1):
                if old.size != new.size:
                    tested = _tests(new) @ along_axis(old, gauss_rule(new.edges, new.degree + 1)[0])
                    table = _unmassed(new, applied(tested, table, axis), axis)
            found.append(table.reshape(len(coefficients), -1))
        return np.hstack(found)

    def projected(self, component: int, expression: sp.Expr) -> Array:
        """The component's coefficients that are nearest to a function of space, at the start of time."""
        problem, knots = self.form.problem, self.basis.knots[component]
        start = problem.low[problem.time_axis]
        if expression.is_number or not knots:
            value = numeric.evaluate(problem, expression, problem.join(self._gauge.positions[:1], start))[0]
            return np.full(math.prod(self.basis.shapes[component]), value, float)
        rule = rule_in_cells(problem, self.basis.edges, max(each.degree for each in knots) + 1, [expression])
        site = Site(problem, Basis((knots,)), rule.points)
        splines = site.matrix(0, (0,) * len(knots))
        moments = (rule.weights * numeric.evaluate(problem, expression, problem.join(rule.points, start))) @ splines
        if not self._is_box:
            mass = splines.T @ (sparse.diags_array(rule.weights) @ splines) + ghost(site, rule.weights)
            return splu(sparse.csc_array(mass)).solve(moments)
        table = moments.reshape(self.basis.shapes[component])
        for axis, each in enumerate(knots):
            table = _unmassed(each, table, axis)
        return table.ravel()


def _tests(knots: Knots) -> sparse.csr_array:
    nodes, weights = gauss_rule(knots.edges, knots.degree + 1)
    return along_axis(knots, nodes).T @ sparse.diags_array(weights)


def _unmassed(knots: Knots, moments: Array, axis: int) -> Array:
    """Coefficients from their moments along one axis."""
    mass = _tests(knots) @ along_axis(knots, gauss_rule(knots.edges, knots.degree + 1)[0])
    moved, sizes = moments.swapaxes(0, axis), mass.diagonal()
    factor = splu(sparse.csc_array(sparse.diags_array(1 / sizes) @ mass))
    return factor.solve(moved.reshape(len(moved), -1) / sizes[:, None]).reshape(moved.shape).swapaxes(0, axis)
