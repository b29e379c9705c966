"""A problem of second order on a shape in the plane: Galerkin's method on smooth splines that cover its box.

A condition on a derivative takes the place of the flux, and one on a value is imposed as by Nitsche. Splines that
hardly reach into the shape are held by a small penalty on the jumps of their highest derivative (Burman, 2010,
"Ghost penalty").
"""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import sympy as sp
from scipy import sparse

from pinnrun.arrays import Array
from pinnrun.loss.windows import time_range
from pinnrun.patches.rules import Rule, cut_rule
from pinnrun.problem.calculus import differentiate
from pinnrun.problem.model import Problem
from pinnrun.problem.numeric import Evaluator, breaks, switches
from pinnrun.problem.structure import equations
from pinnrun.problem.symbols import normal
from pinnrun.representation.knots import Basis, Knots
from pinnrun.representation.streams import Index
from pinnrun.stepping.form import Form, NotSteppable
from pinnrun.stepping.parts import Part
from pinnrun.stepping.pointwise import WIDTH, Jet, with_jets
from pinnrun.stepping.sites import Site, along_axis, gauss_rule
from pinnrun.stepping.system import System

# What each derivative of a component's splines is to test.
Tested = dict[tuple[int, Index], sp.Expr]
_VALUE, _SLOPES = (0, 0), ((1, 0), (0, 1))
# The penalties on a value's miss and on the jumps, beside the equation's own terms in a cell.
_NITSCHE, _GHOST = 1e3, 1e-5
# A spline with less than this share of itself in the shape needs holding.
_HELD_BELOW = 0.5
# Nodes on an outline, for each cell that it could cross.
_NODES_IN_A_CELL = 12
_OTHER_FORM = "its domain is a shape, and its equations or conditions are not those of diffusion or waves"


def smooth_basis(form: Form, edges: Sequence[Array], degree: int) -> Basis:
    problem, own = form.problem, []
    for symbol, each in zip(problem.space.symbols, edges, strict=True):
        repeats = np.ones(len(each), int)
        repeats[[0, -1]] = 1 if symbol in problem.periodic else degree + 1
        own.append(Knots(each, repeats, degree, symbol in problem.periodic))
    return Basis((tuple(own),) * len(problem.components))


def rule_in_cells(problem: Problem, edges: Sequence[Array], count: int, expressions: Sequence[sp.Expr]) -> Rule:
    """On the domain, cut at its outline and wherever the expressions jump or bend."""
    space, cuts = problem.space, breaks(expressions, problem.space.symbols)

    def label(positions: Array, _: Array) -> Array:
        signs = Evaluator(problem, problem.join(positions))
        return space.holds(positions) * (1 + sum((signs.values(c) > 0) * 2 ** (n % 60) for n, c in enumerate(cuts)))

    low, high = (
        np.column_stack([each.ravel() for each in np.meshgrid(*(e[part] for e in edges), indexing="ij")])
        for part in (slice(-1), slice(1, None))
    )
    return cut_rule(low, high, count, label if cuts or not space.is_box else None)


def immersed(form: Form, basis: Basis) -> System:
    """Raises NotSteppable."""
    problem, degree = form.problem, basis.knots[0][0].degree
    inside, *on_places = weak_form(form)
    rule = rule_in_cells(problem, basis.edges, degree + 1, equations(problem))
    sites, weights = [Site(problem, basis, rule.points)], [rule.weights]
    width = min(np.diff(each).min() for each in basis.edges)
    for term in form.conditions:
        place = problem.space.condition_place(term.place)
        positions, own, normals = place.quadrature(min(100_000, 64 + round(_NODES_IN_A_CELL * place.measure / width)))
        sites.append(Site(problem, basis, positions, normals))
        weights.append(own)
    parts, tests = [], []
    for site, own, tested in zip(sites, weights, [inside, *on_places], strict=True):
        parts.append(Part(site, list(tested.values())))
        tests.append(sparse.vstack([sparse.diags_array(own) @ site.matrix(*each) for each in tested]).T)
    return System(form, basis, parts, tests, _penalties(form, parts[0], list(inside), rule.weights))


def ghost(site: Site, weights: Array) -> sparse.csr_array:
    """For one component. Like a mass matrix, it is of the size of each spline's area."""
    knots, shape = site.basis.knots[0], site.basis.shapes[0]
    rules = [gauss_rule(each.edges, each.degree) for each in knots]
    areas = np.outer(*(own @ along_axis(each, nodes) for each, (nodes, own) in zip(knots, rules, strict=True))).ravel()
    loose = (weights @ site.matrix(0, _VALUE))[: len(areas)] < _HELD_BELOW * areas
    found = sparse.csr_array((len(areas),) * 2)
    for axis, each in enumerate(knots):
        highest = along_axis(each, (each.edges[1:] + each.edges[:-1]) / 2, each.degree)
        jumps = highest[1:] - highest[:-1]
        jumps = sparse.diags_array(1 / abs(jumps).sum(axis=1)) @ jumps
        other = sparse.eye_array(shape[1 - axis])
        rows = sparse.kron(*((other, jumps) if axis else (jumps, other)), format="csr")
        rows = rows[np.flatnonzero(abs(rows) @ loose)]
        found += rows.T @ sparse.diags_array(abs(rows) @ areas) @ rows
    return _GHOST * found


def _penalties(form: Form, inside: Part, tests: list[tuple[int, Index]], weights: Array) -> list[sparse.csr_array]:
    """With the signs and sizes of each equation's own terms, so that they act as a little more mass and stiffness."""
    problem, basis, formula = form.problem, inside.site.basis, inside.formula
    start = np.array(time_range(problem)[:1])
    slopes = inside.slopes(start, [np.zeros((1, basis.size))] * (form.order + 1))[0] @ weights / weights.sum()
    width = np.median(np.concatenate([np.diff(each) for each in basis.edges]))
    sizes = np.zeros((form.order + 1, *[len(problem.components)] * 2))
    for (row, variable), slope in zip(formula.pairs, slopes, strict=True):
        jet, (component, index) = formula.jets[variable], tests[row]
        own_rate = jet.component == component and jet.order == form.time_orders[component]
        if index == jet.index and (any(index) or (own_rate and (jet.order or not form.space_orders[component].any()))):
            sizes[jet.order, component, jet.component] += slope / width ** (2 * sum(index))
    held = ghost(inside.site, weights)
    return [sparse.kron(each, held, format="csr") for each in sizes]


@lru_cache(maxsize=8)
def weak_form(form: Form) -> list[Tested]:
    """In the domain, and then on the place of each condition."""
    problem, axes = form.problem, form.problem.space.symbols
    normals, inside, tensors, fluxes = sp.Matrix([normal(each) for each in axes]), Tested(), {}, {}
    for equation, owner in zip(equations(problem), form.owners.tolist(), strict=True):
        field, slopes = problem.components[owner], _slopes(problem, equation)
        high = {jet: slope for jet, slope in slopes.items() if sum(jet.index) > 1}
        if any(sum(jet.index) > 2 or jet.order or jet.component != owner for jet in high):
            raise NotSteppable(_OTHER_FORM)
        if any(each.has(sp.Derivative) or switches(each) for each in high.values()):
            raise NotSteppable(_OTHER_FORM)
        inside[owner, _VALUE] = equation
        if not high:
            continue
        xx, xy, yy = (high.get(Jet(owner, 0, index), sp.S.Zero) for index in ((2, 0), (1, 1), (0, 2)))
        tensor = tensors[owner] = sp.Matrix([[xx, xy / 2], [xy / 2, yy]])
        flux = fluxes[owner] = tensor * sp.Matrix([field.diff(each) for each in axes])
        rest = equation - sum(differentiate(each, axis) for each, axis in zip(flux, axes, strict=True))
        inside[owner, _VALUE] = rest.xreplace({field.diff(a, b): sp.S.Zero for a in axes for b in axes})
        inside |= {(owner, index): -each for index, each in zip(_SLOPES, flux, strict=True)}
    found = [inside]
    for term in form.conditions:
        tested = Tested()
        for residual in term.residuals:
            slopes = {jet: each for jet, each in _slopes(problem, residual).items() if jet.component in tensors}
            sloping = {jet: each for jet, each in slopes.items() if any(jet.index)}
            owners = {jet.component for jet in sloping or slopes}
            if len(owners) != 1 or any(jet.order or sum(jet.index) > 1 for jet in sloping or slopes):
                raise NotSteppable(_OTHER_FORM)
            conormal, flux = tensors[owner := owners.pop()] * normals, fluxes[owner].dot(normals)
            if sloping:
                across = sum(each * normals.dot(sp.Matrix(jet.index)) for jet, each in sloping.items())
                tested[owner, _VALUE] = flux - conormal.dot(normals) / across * residual
            else:
                miss = residual / slopes[Jet(owner, 0, _VALUE)]
                tested[owner, _VALUE] = flux - _NITSCHE / WIDTH * conormal.dot(normals) * miss
                tested |= {(owner, index): each * miss for index, each in zip(_SLOPES, conormal, strict=True)}
        if not len(term.residuals) == len(tensors) == len({owner for owner, _ in tested}):
            raise NotSteppable(_OTHER_FORM)
        found.append(tested)
    if problem.space.bare() or not {term.place for term in form.conditions} >= {*problem.space.condition_keys}:
        raise NotSteppable("a part of its boundary has no condition")
    return found


def _slopes(problem: Problem, expression: sp.Expr) -> dict[Jet, sp.Expr]:
    symbols, jets = with_jets(problem, [expression])
    plain, back = expression.xreplace(symbols), {symbol: atom for atom, symbol in symbols.items()}
    return {jet: differentiate(plain, x).xreplace(back) for jet, x in zip(jets, symbols.values(), strict=True)}
