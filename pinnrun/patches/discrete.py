"""A problem on a mesh of patches: its residuals at the Gauss points, and its jumps on the faces."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import sympy as sp

from pinnrun.arrays import Array
from pinnrun.geometry.places import Surface
from pinnrun.loss.collocation import CollocationSet, collocation_sets, sides
from pinnrun.loss.windows import time_range
from pinnrun.patches.background import Background, outputs_of
from pinnrun.patches.boundary import elements_on
from pinnrun.patches.mesh import Elements, Mesh
from pinnrun.patches.moments import Tests, tests
from pinnrun.patches.seams import seams
from pinnrun.patches.stencil import Stencil, Values, is_shared
from pinnrun.patches.taps import Taps
from pinnrun.problem.symbols import DOMAIN, INTERFACE, At, Nonlocal, Over
from pinnrun.representation.approximation import Approximation
from pinnrun.residuals.engine import Mode
from pinnrun.residuals.formula import Formula
from pinnrun.residuals.system import evaluate


@dataclass(frozen=True, eq=False)
class Unknowns:
    """`coefficients` [patches, components, terms] are in the user's units, and `raw` as in a weight vector."""

    coefficients: Array
    raw: Array


@dataclass(frozen=True, eq=False)
class Part:
    """Expressions that must equal `targets` [expressions, points] on some elements, with the `tests` of each."""

    key: str
    terms: tuple[str, ...]
    stencil: Stencil
    tests: list[Tests]
    targets: Array | float = 0.0

    @property
    def elements(self) -> Elements:
        return self.stencil.elements


class Discrete:
    """`before` is the answer from which a later window starts. `load` is the share of the load that is applied."""

    load = 1.0

    def __init__(self, mesh: Mesh, background: Background, before: Approximation | None = None) -> None:
        self.mesh, self.background, self.problem, self.cells = mesh, background, mesh.problem, mesh.cells
        # Integrals and values at fixed points: each is one more unknown, so that it joins no rows but its own.
        self.totals: dict[Nonlocal, Stencil] = {}
        stated = (each for each in collocation_sets(self.problem, *self.span) if each.observation is None)
        self.parts = [part for each in stated for part in self._parts(each, before)]
        self.seams = list(seams(mesh, self.parts[0].stencil.formula))

    @property
    def span(self) -> tuple[float, float]:
        axis, tree = self.problem.time_axis, self.cells.tree
        return time_range(self.problem) if axis is None else (float(tree.low[0, axis]), float(tree.high[0, axis]))

    @property
    def size(self) -> int:
        return len(self.cells) * len(self.problem.components) * self.cells.terms

    @cached_property
    def linear(self) -> bool:
        held = self.background.held

        def plain(formula: Formula) -> bool:
            own = formula.linear_in_fields if held else all(formula.linear)
            return own and all(plain(child) for _, child in formula.children)

        return all(plain(part.stencil.formula) for part in self.parts) and not any(
            self.background.model.positive[held:]
        )

    def values(self, unknowns: Unknowns, with_slopes: bool = False) -> tuple[list[Values], list[Values]]:
        """Of each part, and of each total's integrand."""
        shared, coefficients = self.background.constants(unknowns.raw)[0], unknowns.coefficients
        inner = []
        # A total comes after those that are nested in it.
        for total in self.totals.values():
            inner.append(total.values(coefficients, shared, with_slopes))
            shared = np.append(shared, inner[-1].table[0] @ total.elements.weights)
        return [part.stencil.values(coefficients, shared, with_slopes) for part in self.parts], inner

    def at_load(self, rest: Unknowns, share: float) -> "Discrete":
        """With only this share of the residuals that `rest` leaves still to be removed."""
        lighter, tables = copy.copy(self), [each.table for each in self.values(rest)[0]]
        lighter.load = share
        lighter.parts = [
            replace(part, targets=share * part.targets + (1 - share) * table)
            for part, table in zip(self.parts, tables, strict=True)
        ]
        return lighter

    def approximation(self, unknowns: Unknowns) -> Approximation:
        return self.background.with_patches(self.cells, unknowns.coefficients, unknowns.raw)

    def fitted(self, start: Approximation) -> Unknowns:
        """The patches nearest to what `start` adds to the background. On networks, `start` has the same ones."""
        background, interior, raw = self.background, self.mesh.interior, start.vector[: len(start.model.constants)]
        coefficients = np.zeros((len(self.cells), len(background.names), self.cells.terms))
        if start.cells is not None or (background.alone and start.model.subnetworks):
            start = start if background.alone else start.patches_alone
            offsets = [background.model.offsets[name] for name in background.names]
            coefficients = self.fit(outputs_of(background.engine, start, interior.points).T - offsets)
        return Unknowns(coefficients, raw.double().cpu().numpy())

    def fit(self, values: Array) -> Array:
        """The coefficients nearest to values [points, components] on the interior's points."""
        interior, found = self.mesh.interior, []
        for patch, (rows, basis) in enumerate(zip(interior, self._bases, strict=True)):
            moments = basis.T @ (values[rows] * interior.shares[rows, None])
            if (gram := self._grams.get(patch)) is not None:
                moments = np.linalg.solve(gram + 1e-13 * np.eye(len(gram)), moments)
            found.append(moments.T)
        return np.array(found)

    def mean_squares(self, coefficients: Array) -> Array:
        """Of each patch's values, summed over the components."""
        found = np.einsum("pct,pct->p", coefficients, coefficients)
        for patch, gram in self._grams.items():
            found[patch] = abs(np.vdot(coefficients[patch] @ gram, coefficients[patch]))
        return found

    def sampled(self, coefficients: Array) -> Array:
        """The patches' values [points, components] on the interior's points."""
        return np.vstack([basis @ own.T for basis, own in zip(self._bases, coefficients, strict=True)])

    @cached_property
    def _grams(self) -> dict[int, Array]:
        """Of the patches on whose points the polynomials are not orthonormal."""
        interior = self.mesh.interior
        pieces = enumerate(zip(interior, interior.whole, self._bases, strict=True))
        return {patch: basis.T * interior.shares[rows] @ basis for patch, (rows, whole, basis) in pieces if not whole}

    @property
    def _bases(self) -> Iterator[Array]:
        return (taps[0][1][0] for taps in self._taps)

    @cached_property
    def _taps(self) -> Taps:
        interior = self.mesh.interior
        return Taps(self.mesh, interior, interior.points, None, [(0,) * len(self.problem.coordinates)])

    def _parts(self, collocation_set: CollocationSet, before: Approximation | None) -> Sequence[Part]:
        mesh, ground, place = self.mesh, collocation_set.ground, collocation_set.place
        if place == DOMAIN:
            elements = mesh.interior
        elif ground.place is None:
            elements = self._point((self.cells.low[0] + self.cells.high[0]) / 2)
        elif isinstance(ground.place, Surface):
            elements = elements_on(mesh, place, ground.place)
        else:
            elements = mesh.at_time(ground.start)
        expressions, targets = collocation_set.expressions, 0.0
        if collocation_set.handed_over:
            assert before is not None
            engine = self.background.engine
            targets = evaluate(engine, before.model, engine.tensor(before.vector), expressions, elements.points, Mode())  # type: ignore[assignment]
        formula, matrices = self.background.formula(expressions), tests(elements, self.cells.degree)
        return [
            Part(collocation_set.key, collocation_set.terms, self._stencil(formula, elements, side), matrices, targets)
            for side in sides(collocation_set)
        ]

    def _stencil(self, formula: Formula, elements: Elements, side: int = 0) -> Stencil:
        return Stencil(self.mesh, self.background, formula, elements, self._share, side=side)

    def _share(self, node: Nonlocal, formula: Formula) -> int:
        assert is_shared(node)
        if node not in self.totals:
            if isinstance(node, At):
                self.totals[node] = self._stencil(
                    formula, self._point(np.array(sp.Matrix(node.position), float).ravel())
                )
            else:
                assert isinstance(node, Over)
                place = self.problem.space.place(node.place)
                elements = (
                    elements_on(self.mesh, node.place, place) if isinstance(place, Surface) else self.mesh.interior
                )
                self.totals[node] = self._stencil(formula, elements, -(node.place == INTERFACE))
        return len(self.background.model.constants) + list(self.totals).index(node)

    def _point(self, point: Array) -> Elements:
        normals, patch = np.zeros((1, self.problem.space.dimension)), self.cells.patch_of(self.problem, point[None])
        return Elements(point[None], normals, np.ones(1), np.arange(2), patch, np.zeros(1, bool))
