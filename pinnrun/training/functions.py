"""The splines of a problem's unknown functions: their first nodes and priors, and the same functions on other nodes."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import sympy as sp

from pinnrun.arrays import Array
from pinnrun.loss.scales import Scales, head_axes
from pinnrun.problem.laws import uses
from pinnrun.problem.model import Problem, Unknown
from pinnrun.problem.probes import probes
from pinnrun.representation import fields
from pinnrun.representation.approximation import Approximation
from pinnrun.representation.model import Subnetwork
from pinnrun.representation.placed_splines import PlacedSplines
from pinnrun.representation.smoothness import Smoothness
from pinnrun.representation.splines import Axis, Splines
from pinnrun.residuals.engine import Engine, Mode
from pinnrun.residuals.system import evaluate

# The nodes along each axis, by the number of arguments, and the most in all. A posterior costs their cube.
_NODES, MOST_NODES, _MOST_ON_AN_AXIS = {1: 64, 2: 20, 3: 8}, 1024, 256
# A law's even nodes, and those of each tail, which takes in the values that its arguments pass through in training.
_LAW_NODES = {1: (40, 14), 2: (12, 5)}
# The first prior: a share of each argument's range, and an order that suits smooth and kinked functions alike.
_FIRST_LENGTH, _FIRST_ORDER = 0.3, 2.5


def first_splines(problem: Problem, scales: Scales) -> Iterator[Subnetwork]:
    for head, unknown in enumerate(fields.functions(problem), 1):
        axes = tuple(_axis(problem, scales, unknown, index) for index in range(len(unknown.symbol.args)))
        lengths = tuple(given or _FIRST_LENGTH * axis.length for given, axis in zip(unknown.lengths, axes, strict=True))
        prior = Smoothness(unknown.std or scales.scales[unknown.name], lengths, _FIRST_ORDER)
        yield Subnetwork.of_splines(head, head_axes(problem, head), Splines(axes, prior))


def with_splines(engine: Engine, approximation: Approximation, wanted: Sequence[Subnetwork]) -> Approximation:
    """With each unknown function passed through the nodes of the `wanted` splines, whatever form it had."""
    model = approximation.model
    stored = list(zip(model.subnetworks, model.unpack(approximation.vector).layers, strict=True))
    own = [(each, layers) for each, layers in stored if not each.head]
    new = []
    for each in wanted:
        assert each.splines is not None
        new.append((each, [engine.tensor(each.splines.unmixing @ _at_nodes(engine, approximation, each))]))
    subnetworks, layers = zip(*sorted([*own, *new], key=lambda pair: pair[0].correction), strict=True)
    return Approximation(replace(model, subnetworks=subnetworks), model.pack(approximation.vector, list(layers)))


def fitting_splines(engine: Engine, scales: Scales, approximation: Approximation) -> list[Subnetwork]:
    """The answer's own, with each law's even nodes over the values that its arguments take."""
    problem, own = engine.problem, [each for each in approximation.model.subnetworks if each.splines]
    pairs = zip(own or first_splines(problem, scales), fields.functions(problem), strict=True)
    return [_over(each, argument_ranges(engine, approximation, law)) if law.is_law else each for each, law in pairs]


def argument_ranges(engine: Engine, approximation: Approximation, law: Unknown) -> Array:
    """The range [arguments, 2] of each of its arguments, wherever a term or an observation uses it."""
    problem, values = engine.problem, []
    places = [(probes(problem, term.place, 1024), term.residuals) for term in problem.terms]
    sites = [(site.points, site.normals, expressions) for site, expressions in places]
    for points, normals, expressions in sites + [
        (each.points, None, each.expressions) for each in problem.observations
    ]:
        for use in {each.args for each in uses(expressions, law.name)}:
            values.append(evaluate(engine, approximation.model, approximation.vector, use, points, Mode(), normals))
    table = np.hstack(values or [np.zeros((len(law.lengths), 1))])
    return np.column_stack([table.min(axis=1), table.max(axis=1)])


def _over(subnetwork: Subnetwork, ranges: Array) -> Subnetwork:
    """A law with its even nodes over these ranges [arguments, 2], where they are far from that now."""
    assert subnetwork.splines is not None
    axes = []
    for axis, (low, high) in zip(subnetwork.splines.axes, ranges.tolist(), strict=True):
        far = max(abs(low - axis.low), abs(high - axis.high)) > 0.1 * (high - low) > 1e-9 * axis.length
        axes.append(replace(axis, low=low, high=high) if far and axis.tail else axis)
    return Subnetwork.of_splines(subnetwork.head, subnetwork.inputs.axes, replace(subnetwork.splines, axes=tuple(axes)))


def finer(subnetwork: Subnetwork) -> Subnetwork:
    """With about twice the nodes, if they may be so many."""
    splines = subnetwork.splines
    assert splines is not None
    axes = tuple(replace(each, count=round(each.count * 2 ** (1 / len(splines.axes)))) for each in splines.axes)
    if (splines := replace(splines, axes=axes)).terms > MOST_NODES or max(
        each.count for each in axes
    ) > _MOST_ON_AN_AXIS:
        return subnetwork
    return Subnetwork.of_splines(subnetwork.head, subnetwork.inputs.axes, splines)


def _axis(problem: Problem, scales: Scales, unknown: Unknown, index: int) -> Axis:
    argument, count = unknown.symbol.args[index], len(unknown.symbol.args)
    nodes, tail = _LAW_NODES[count] if unknown.is_law else (_NODES.get(count, int(MOST_NODES ** (1 / count) + 1e-9)), 0)
    if isinstance(argument, sp.Symbol):
        axis = problem.coordinates.index(argument)
        return Axis(float(problem.low[axis]), float(problem.high[axis]), nodes, 0, argument in problem.periodic)
    used = uses([unknown.symbol, *(each for term in problem.terms for each in term.residuals)], unknown.name)
    names = {fields.name_of(each.args[index]) for each in used if each.args[index] in problem.components}
    ends = [scales.offsets[name] + side * scales.scales[name] for name in names for side in (-1, 1)]
    return Axis(min(ends), max(ends), nodes, tail)


def _at_nodes(engine: Engine, approximation: Approximation, wanted: Subnetwork) -> Array:
    problem, model = engine.problem, approximation.model
    assert wanted.splines is not None
    nodes = wanted.splines.nodes
    for each, layers in zip(model.subnetworks, model.unpack(approximation.vector).layers, strict=True):
        if each.head == wanted.head and each.splines is not None:
            placed = PlacedSplines(each.splines, list(engine.tensor(nodes.T.copy())), [(0,) * nodes.shape[1]])
            return placed.forward(layers, False)[0][0, 0].double().cpu().numpy()
    # A run folder of format 1 has networks for its unknown functions.
    unknown, points = fields.functions(problem)[wanted.head - 1], np.tile(problem.low.astype(float), (len(nodes), 1))
    points[:, wanted.inputs.axes] = nodes
    expression = sp.log(unknown.symbol) if unknown.positive else unknown.symbol
    (values,) = evaluate(engine, model, approximation.vector, [expression], points, Mode())
    return (values - model.offsets[unknown.name]) / model.scales[unknown.name]
