"""A formula on the points of elements, as a function of the patches' coefficients, and its derivatives by them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import torch

from pinnrun.arrays import Array
from pinnrun.patches.background import Background
from pinnrun.patches.mesh import Elements, Mesh
from pinnrun.patches.taps import Taps
from pinnrun.problem import numeric
from pinnrun.problem.symbols import At, Jump, Nonlocal
from pinnrun.residuals.formula import Formula
from pinnrun.residuals.site import prepared


@dataclass(frozen=True, eq=False)
class Values:
    """`table` is [expressions, points]. `slopes` are the formula's partials, and `parts` its children's values."""

    table: Array
    slopes: list[Array | float]
    parts: list[list["Values"]]


@dataclass(frozen=True, eq=False)
class Slopes:
    """Derivatives by each stencil's jets [points, rows, components, indices], and by the shared numbers."""

    by_jets: list[tuple["Stencil", Array]]
    by_shared: Array


def is_shared(node: Nonlocal) -> bool:
    """Whether it is one number for all points: an integral, or a value at a fixed point."""
    return not isinstance(node, Jump) and not node.free_symbols & set(node.args[1]) and _is_fixed(node)


def _is_fixed(node: Nonlocal) -> bool:
    return not isinstance(node, At) or all(each.is_number for each in node.position)


class Stencil:
    """The shared numbers are the constants, and then the children for which `share` gives a place among them.

    `points` are the elements' own, or those from which a child takes its value. A `side` of an interface only picks
    the region. Its polynomials are read on the interface itself, since even that short step is much in a thin film.
    """

    def __init__(
        self,
        mesh: Mesh,
        background: Background,
        formula: Formula,
        elements: Elements,
        share: Callable[[Nonlocal, Formula], int],
        points: Array | None = None,
        side: int = 0,
    ) -> None:
        engine, self.formula, self.elements = mesh.engine, formula, elements
        moved, at = points is not None or side != 0, elements.points if points is None else points
        points = engine.beside(at, elements.normals, side) if side else at
        self.indices = sorted({jet.stream[0][0] for jet in formula.jets})
        self._slots = [(self.indices.index(jet.stream[0][0]), jet.output) for jet in formula.jets]
        self._components = len(mesh.problem.components)
        self._prepared = prepared(background.engine, formula, points, elements.normals)
        self._background = background.jets(formula, points, elements)
        self._constants = [background.model.constants.index(name) for name in formula.constants]
        self.stretches = mesh.cells.stretches(self.indices)
        self.taps = Taps(mesh, elements, at, points if moved else None, self.indices)
        self.patches = self.taps.patches
        self._children: list[int | list[tuple[float, Stencil]]] = []
        for node, child in formula.children:
            if is_shared(node):
                self._children.append(share(node, child))
                continue
            if isinstance(node, At):
                there = np.column_stack([numeric.evaluate(mesh.problem, each, points) for each in node.position])
                self._children.append([(1.0, Stencil(mesh, background, child, elements, share, there))])
            else:
                self._children.append(
                    [(way / 2, Stencil(mesh, background, child, elements, share, at, way)) for way in (-2, 2)]
                )

    def values(self, coefficients: Array, shared: Array, with_slopes: bool = False) -> Values:
        """`coefficients` is [patches, components, terms]."""
        count = len(self.elements.points)
        jets = np.zeros((len(self.indices), count, self._components))
        for rows, taps in zip(self.elements, self.taps, strict=True):
            for patch, basis in taps:
                jets[:, rows] += basis @ coefficients[patch].T * self.stretches[patch, :, None, None]
        variables = [base + jets[i, :, c] for base, (i, c) in zip(self._background, self._slots, strict=True)]
        variables += [shared[index] for index in self._constants]
        parts = []
        for child in self._children:
            sources = [] if isinstance(child, int) else child
            parts.append([stencil.values(coefficients, shared, with_slopes) for _, stencil in sources])
            summed = sum(weight * each.table[0] for (weight, _), each in zip(sources, parts[-1], strict=True))
            variables.append(shared[child] if isinstance(child, int) else summed)
        wanted = self.formula.count
        tensors = [torch.as_tensor(each, dtype=torch.float64) for each in variables]
        results = self.formula.program.run(self._prepared, tensors, None if with_slopes else wanted)
        found = [each.numpy() if isinstance(each, torch.Tensor) else each for each in results]
        return Values(np.array([np.broadcast_to(each, count) for each in found[:wanted]], float), found[wanted:], parts)

    def slopes(self, values: Values, shared: int) -> Slopes:
        by_shared = np.zeros((*values.table.T.shape, shared))
        return Slopes(list(self._by_jets(values, by_shared)), by_shared)

    def _by_jets(
        self, values: Values, by_shared: Array, seeds: Array | None = None
    ) -> Iterator[tuple["Stencil", Array]]:
        """It adds to `by_shared`. A child's rows are its one expression times `seeds` [points, rows]."""
        jets, constants = len(self._slots), len(self._constants)
        by_variable = np.zeros((jets + constants + len(self._children), *by_shared.shape[:2]))
        for (row, variable), slope in zip(self.formula.partials, values.slopes, strict=True):
            if seeds is None:
                by_variable[variable, :, row] = slope
            else:
                by_variable[variable] = seeds * np.reshape(slope, (-1, 1))
        if jets:
            own = np.zeros((*by_shared.shape[:2], self._components, len(self.indices)))
            for (index, component), slope in zip(self._slots, by_variable, strict=False):
                own[:, :, component, index] = slope
            yield self, own
        for index, slope in zip(self._constants, by_variable[jets:], strict=False):
            by_shared[:, :, index] += slope
        for child, parts, slope in zip(self._children, values.parts, by_variable[jets + constants :], strict=True):
            if isinstance(child, int):
                by_shared[:, :, child] += slope
                continue
            for (weight, stencil), part in zip(child, parts, strict=True):
                yield from stencil._by_jets(part, by_shared, weight * slope)
