"""Weights at which networks follow a given function: the fields' guesses, or a solution that was found otherwise."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import sympy as sp

from pinnrun.arrays import Array
from pinnrun.loss.collocation import by_region, interior
from pinnrun.loss.scales import Scales
from pinnrun.loss.sensitivity import typical
from pinnrun.problem import numeric
from pinnrun.problem.complex_parts import parts
from pinnrun.problem.model import Problem
from pinnrun.problem.structure import equations
from pinnrun.representation import fields
from pinnrun.representation.approximation import Approximation
from pinnrun.residuals.engine import Engine, Mode
from pinnrun.residuals.system import Rows, System, evaluate
from pinnrun.sampling.sobol import even_points
from pinnrun.settings import Settings
from pinnrun.training.gauss_newton import GaussNewton

# By the number of coordinates.
_POINTS = (512, 1024, 2048)
# With many fields and derivatives, a fit takes only the points for so many rows, or for four to each weight.
_ROWS = 3072
# A fit only has to start training in the right basin, so it ends at this misfit or after so many steps.
_CLOSE_ENOUGH, _MOST_STEPS = 3e-3, 60
# A field that varies by less than this share of the largest, in scales, is a constant, whose size says nothing.
_FLAT = 1e-6
# A plain network learns fewer waves with ease, and more stand for a thin layer rather than an oscillation.
_FEWEST_WAVES, _MOST_WAVES = 1.5, 64


@dataclass(frozen=True, eq=False)
class Target:
    """The `values` that components, or their derivatives, should take at `points`, and those of the constants."""

    points: Array
    values: Mapping[sp.Expr, Array]
    constants: Mapping[str, float]


def guessed(problem: Problem, span: tuple[float, float]) -> Target | None:
    if all(each.guess is None for each in problem.fields):
        return None
    points = spread_points(problem, span)
    return Target(points, guessed_values(problem, points), {})


def guessed_values(problem: Problem, points: Array) -> dict[sp.Expr, Array]:
    """Of each component that has a guess. The checks saw a value at each of their own points, but these are others."""
    return {
        component: np.nan_to_num(numeric.evaluate(problem, form, points), posinf=0, neginf=0)
        for each in problem.fields
        if each.guess is not None
        for component, form in zip(each.components, parts(each.guess), strict=False)
    }


def copied(engine: Engine, solution: Approximation, span: tuple[float, float]) -> Target:
    """With the derivatives that the equations hold, since a fit of the values alone leaves a large residual."""
    problem, points = engine.problem, spread_points(engine.problem, span)
    derivatives = {each for equation in equations(problem) for each in equation.atoms(sp.Derivative)}
    wanted = [*problem.components, *sorted(derivatives, key=sp.default_sort_key)]
    values = evaluate(engine, solution.model, engine.tensor(solution.vector), wanted, points, Mode())
    return Target(points, dict(zip(wanted, values, strict=True)), solution.constants)


def waves_of(problem: Problem, target: Target) -> list[int]:
    """For each coordinate, how many waves across its range give a field the derivatives that it has along it."""
    waves = [0.0] * len(problem.coordinates)
    for each, values in target.values.items():
        if each.is_Derivative and len(set(each.variables)) == 1 and (variation := target.values[each.expr].std()):
            axis = problem.coordinates.index(each.variables[0])
            wavenumber = (typical(values) / variation) ** (1 / len(each.variables))
            waves[axis] = max(waves[axis], wavenumber * (problem.high - problem.low)[axis] / (2 * math.pi))
    return [round(each) if _FEWEST_WAVES <= each <= _MOST_WAVES else 0 for each in waves]


def spread_points(problem: Problem, span: tuple[float, float]) -> Array:
    """Always the same ones, with some in every region."""
    count, grounds = _POINTS[min(len(problem.coordinates), len(_POINTS)) - 1], by_region(interior(problem, *span))
    shares = [max(8, round(count * (each.share + 1 / len(grounds)) / 2)) for each in grounds]
    random = np.random.default_rng(0)
    return np.concatenate([even_points(*each, random)[0].points for each in zip(grounds, shares, strict=True)])


def scaled_to(problem: Problem, scales: Scales, target: Target, exact: bool) -> Scales:
    """A target that is not `exact` may be a mere hint of a shape, so it never lowers a scale."""
    offsets, sizes = dict(scales.offsets), dict(scales.scales)
    given = [each for each in problem.fields if each.components[0] in target.values]
    largest = max(
        typical(values) / sizes[fields.name_of(each)]
        for each, values in target.values.items()
        if not each.is_Derivative
    )
    for field in given:
        names = [fields.name_of(component) for component in field.components]
        values = np.array([target.values[component] for component in field.components])
        if field.offset is None:
            offsets |= dict(zip(names, values.mean(axis=1).tolist(), strict=True))
        size = float(values.std(axis=1).max())
        if field.scale is None and size > (_FLAT * max(largest, _FLAT) if exact else 1) * sizes[names[0]]:
            sizes |= dict.fromkeys(names, size)
    for unknown in (each for each in problem.unknowns if each.name in target.constants):
        value = target.constants[unknown.name]
        offsets[unknown.name] = math.log(value) if unknown.positive else value
        if not unknown.positive:
            sizes[unknown.name] = max(sizes[unknown.name], abs(value))
    return replace(scales, offsets=offsets, scales=sizes)


def fitted(engine: Engine, settings: Settings, start: Approximation, target: Target) -> tuple[Approximation, float]:
    """By Gauss–Newton, whatever will train it afterwards. Also gives the RMS misfit over the variation."""
    model, points, values = start.model, target.points, np.array(list(target.values.values()))
    chosen = np.sort(np.random.default_rng(0).permutation(len(points))[: max(_ROWS, 4 * model.size) // len(values)])
    points, values = points[chosen], values[:, chosen]
    if nodes := model.subnetworks[0].nodes:
        times = points[:, engine.problem.time_axis]
        points[:, engine.problem.time_axis] = np.array(nodes)[np.abs(times[:, None] - nodes).argmin(axis=1)]
    sizes = np.array([[_size(start, each, row)] for each, row in target.values.items()])
    factors = np.broadcast_to(1 / (sizes * math.sqrt(values.size)), values.shape)
    rows = Rows(tuple(target.values), points, None, factors, np.zeros((1, 1), int), values)
    system = System.build(engine, model, [rows], Mode(on_nodes=bool(nodes)))
    optimizer, vector = GaussNewton(Settings(seed=settings.seed), start.vector), start.vector
    for _ in range(_MOST_STEPS):
        vector, misfits = optimizer.step(system, vector)
        if optimizer.stuck or misfits.norm() < _CLOSE_ENOUGH:
            break
    return Approximation(model, vector), float(misfits.norm())


def _size(start: Approximation, expression: sp.Expr, values: Array) -> float:
    """Its variation. A constant goes by the field's scale, and a small derivative by that scale over the domain."""
    model, variation = start.model, typical(values - values.mean())
    if not expression.is_Derivative:
        scale = model.scales[fields.name_of(expression)]
        return variation if variation > _FLAT * scale else scale
    halves = dict(zip(expression.expr.args, model.subnetworks[0].inputs.halves, strict=True))
    length = math.prod(halves[each] for each in expression.variables)
    return max(variation, model.scales[fields.name_of(expression.expr)] / length)
