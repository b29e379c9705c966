"""What a run is scored against: closed forms, a file, or the classical solver."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import sympy as sp

from pinnrun.arrays import Array
from pinnrun.geometry.space import Space
from pinnrun.problem.compiled import compile_expressions
from pinnrun.problem.laws import Law, is_used
from pinnrun.problem.model import Observation, Problem, SolverReference
from pinnrun.problem.numeric import evaluate, on_vertex, substitute, true_laws
from pinnrun.problem.symbols import DOMAIN, At, Jump, Nonlocal, Over

QUADRATURE_NODES = 4000
# The value of an expression without integrals or point values, given points and normals.
Pointwise = Callable[[sp.Expr, Array, Array | None], Array]


@dataclass(frozen=True, eq=False)
class Reference:
    """True `values` at `points`, NaN where one is missing, and true `numbers`: scalar outputs and unknown constants.

    `expressions` has what a solution must evaluate for each of them. `accuracy` is the solver's own error in the
    measure of `tolerance`. `evaluate` takes any expression and any points; a file has none.
    """

    points: Array
    values: Mapping[str, Array]
    expressions: Mapping[str, sp.Expr]
    numbers: Mapping[str, float] = field(default_factory=dict)
    in_focus: Array | None = None
    accuracy: float | None = None
    evaluate: Callable[[sp.Expr, Array], Array] | None = None

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self.values)

    def at(self, name: str, points: Array) -> Array | None:
        if self.evaluate is None or name not in self.values:
            return None
        return self.evaluate(self.expressions[name], points)


def reference_for(problem: Problem, say: Callable[[str], None] = lambda text: None) -> Reference | None:
    """The problem's `reference` or else its `exact`, with its unknowns' truths. None if it has none of them."""
    truths = {unknown.symbol: unknown.truth for unknown in problem.unknowns if unknown.truth is not None}
    if isinstance(problem.reference, Observation):
        return _from_file(problem, problem.reference, truths)
    if isinstance(problem.reference, SolverReference):
        from pinnrun.reference.solver.solve import solve

        solved = solve(problem, problem.reference.problem, say)

        def pointwise(expression: sp.Expr, points: Array, normals: Array | None) -> Array:
            expression = substitute(problem, expression, {})
            return combine(problem, expression, solved.derivatives_in(expression, points), points, normals)

        return _from_function(problem, pointwise, {*problem.components, *truths}, solved.answer.accuracy)
    if not problem.exact and not truths:
        return None

    def closed_form(expression: sp.Expr, points: Array, normals: Array | None) -> Array:
        values = evaluate(problem, substitute(problem, expression, problem.exact), points, normals)
        return np.where(on_vertex(problem, sp.Tuple(*problem.exact.values()), points), np.nan, values)

    known = {component for each in problem.fields if each.name in problem.exact for component in each.components}
    return _from_function(problem, closed_form, {*known, *truths}, None)


def random_positions(space: Space, count: int, random: np.random.Generator) -> Array:
    """Positions [count, space] of uniform density in the domain."""
    domain = space.place(DOMAIN)
    positions = np.empty((0, space.dimension))
    while len(positions) < count:
        unit = random.random((int(count / domain.acceptance) + 1, max(space.dimension, 1)))
        positions = np.concatenate([positions, domain.locate(unit)[0]])
    return positions[:count]


def scoring_points(problem: Problem) -> Array:
    """A grid masked by the domain for one or two coordinates, and else random positions at even times."""
    space, axis = problem.space, problem.time_axis
    grid = len(problem.coordinates) <= 2
    along = 2001 if len(problem.coordinates) == 1 else 201
    positions = np.empty((1, 0))
    if grid and space.dimension:
        sides = np.meshgrid(*np.linspace(space.low, space.high, along).T, indexing="ij")
        positions = np.column_stack([side.ravel() for side in sides])
        positions = positions[space.contains(positions)]
    # A thin domain slips between the grid's lines.
    if not grid or (space.dimension == 2 and len(positions) < 2000):
        positions = random_positions(space, 20_000 if axis is None else 1000, np.random.default_rng(0))
    if axis is None:
        return problem.join(positions)
    times = np.linspace(problem.low[axis], problem.high[axis], {0: along, 1: 101}.get(space.dimension, 21))
    return problem.join(np.repeat(positions, len(times), axis=0), np.tile(times, len(positions)))


def combine(
    problem: Problem, expression: sp.Expr, parts: Mapping[sp.Expr, Array], points: Array, normals: Array | None = None
) -> Array:
    """An expression's value at points, given the values of those of its parts that involve fields."""
    if expression in parts:
        return parts[expression]
    stand_ins = {part: sp.Dummy(real=True) for part in parts}
    expression = expression.xreplace(stand_ins)
    others = list(expression.free_symbols - set(stand_ins.values()))
    function = compile_expressions([*stand_ins.values(), *others], [expression])
    with np.errstate(all="ignore"):
        (values,) = function(*parts.values(), *(evaluate(problem, other, points, normals) for other in others))
    return values + np.zeros(len(points))


def on_distinct(problem: Problem, expression: sp.Expr, points: Array, function: Callable[[Array], Array]) -> Array:
    """`function` at the points, called once for all that differ only in coordinates that the expression lacks."""
    used = [coordinate in expression.free_symbols for coordinate in problem.coordinates]
    _, first, inverse = np.unique(points * used, axis=0, return_index=True, return_inverse=True)
    return function(points[first])[inverse.ravel()]


def _anywhere(
    problem: Problem, pointwise: Pointwise, expression: sp.Expr, points: Array, normals: Array | None = None
) -> Array:
    """Extends `pointwise` to expressions with point values and integrals."""

    def nonlocal_value(node: Nonlocal, points: Array) -> Array:
        if isinstance(node, At):
            moved = points.copy()
            for coordinate, value in zip(node.coordinates, node.position, strict=True):
                moved[:, problem.coordinates.index(coordinate)] = evaluate(problem, value, points)
            return _anywhere(problem, pointwise, node.inner, moved)
        assert isinstance(node, Over)
        positions, weights, outward = problem.space.place(node.place).quadrature(QUADRATURE_NODES)
        times = np.zeros(len(points)) if problem.time_axis is None else points[:, problem.time_axis]
        nodes = problem.join(np.tile(positions, (len(times), 1)), np.repeat(times, len(positions)))
        values = _anywhere(problem, pointwise, node.inner, nodes, np.tile(outward, (len(times), 1)))
        return values.reshape(len(times), -1) @ weights

    parts = {}
    walk = sp.preorder_traversal(expression)
    for node in walk:
        if isinstance(node, Nonlocal):
            parts[node] = on_distinct(problem, node, points, partial(nonlocal_value, node))
            walk.skip()
    if not parts:
        return pointwise(expression, points, normals)
    walk = sp.preorder_traversal(expression)
    for node in walk:
        if isinstance(node, Nonlocal):
            walk.skip()
        elif isinstance(node, sp.Derivative | Law) or node in _sought(problem):
            parts[node] = pointwise(node, points, normals)
            walk.skip()
    return combine(problem, expression, parts, points, normals)


def _sought(problem: Problem) -> set[sp.Expr]:
    return {*problem.components, *(unknown.symbol for unknown in problem.unknowns)}


def _holds(expression: sp.Expr, sought: Iterable[sp.Expr]) -> bool:
    return any(is_used(each, [expression]) for each in sought)


def _quantities(problem: Problem) -> dict[str, sp.Expr]:
    """Each field, output and unknown. An output that moves with the free constant of an `up_to` field is left out."""
    free = [component for each in problem.fields if each.up_to_constant for component in each.components]
    quantities = {each.name: each.expression for each in problem.fields}
    for name, output in problem.outputs.items():
        if not output.xreplace({node: sp.Dummy() for node in output.atoms(sp.Derivative)}).has(*free, Jump):
            quantities[name] = output
    return quantities | {unknown.name: unknown.symbol for unknown in problem.unknowns}


def _from_function(problem: Problem, pointwise: Pointwise, known: set[sp.Expr], accuracy: float | None) -> Reference:
    missing = _sought(problem) - known
    expressions = {
        name: expression
        for name, expression in _quantities(problem).items()
        if _holds(expression, known) and not _holds(expression, missing)
    }
    function = partial(_anywhere, problem, pointwise)
    points = scoring_points(problem)
    values, numbers = {}, {}
    for name, expression in expressions.items():
        if problem.varies_with(expression):
            values[name] = function(expression, points)
        else:
            numbers[name] = function(expression, points[:1])[0].item()
    return Reference(points, values, expressions, numbers, _in_focus(problem, points), accuracy, function)


def _from_file(problem: Problem, file: Observation, truths: Mapping[sp.Expr, sp.Expr]) -> Reference:
    points = file.points
    columns = dict(zip(file.expressions, file.values.T, strict=True))
    parts = columns | {
        symbol: evaluate(problem, truth, points) for symbol, truth in truths.items() if not isinstance(symbol, Law)
    }
    stand_ins = {part: sp.Dummy() for part in parts}
    values, expressions, numbers = {}, {}, {}
    for name, expression in _quantities(problem).items():
        true = expression if expression in parts else expression.xreplace(true_laws(problem, expression))
        if expression in truths and expression.is_Symbol:
            numbers[name], expressions[name] = float(truths[expression]), expression
        elif _holds(expression, _sought(problem)) and (
            true in parts or not true.xreplace(stand_ins).has(*_sought(problem), Law, sp.Derivative, Nonlocal)
        ):
            values[name], expressions[name] = combine(problem, true, parts, points), expression
    covered = {part for each in problem.fields if each.name in values for part in each.components}
    for label, expression in zip(file.labels, file.expressions, strict=True):
        if label not in values and expression not in covered:
            values[label], expressions[label] = columns[expression], expression
    return Reference(points, values, expressions, numbers, _in_focus(problem, points))


def _in_focus(problem: Problem, points: Array) -> Array | None:
    return None if problem.focus is None else evaluate(problem, problem.focus.where, points).astype(bool)
