"""The networks that a plan asks for in one window of time."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from pinnrun.loss import runge_kutta
from pinnrun.loss.collocation import by_region, interior
from pinnrun.loss.scales import Scales, box, head_axes
from pinnrun.loss.windows import time_range
from pinnrun.problem import numeric
from pinnrun.problem.model import Problem
from pinnrun.representation import fields
from pinnrun.representation.inputs import Corner, Inputs, switches_in_equations
from pinnrun.representation.model import Model, Subnetwork
from pinnrun.sampling.sobol import even_points
from pinnrun.settings import Settings
from pinnrun.training.functions import first_splines
from pinnrun.training.own_network import module_for
from pinnrun.training.plan import Plan, first_plan, is_decomposed, is_enriched

# Each hole or jump adds inputs, and a step's cost grows as the cube of the weights.
_MOST_HOLES = _MOST_KINKS = 32


def subnetworks_for(
    problem: Problem, settings: Settings, plan: Plan, span: tuple[float, float], corners: Sequence[Corner] = ()
) -> tuple[Subnetwork, ...]:
    chosen, schedule = settings.representation, settings.schedule
    nodes = tuple(runge_kutta.node_times(schedule.stages, *span).tolist()) if schedule.stages else ()
    staged = bool(nodes) and schedule.stage_outputs
    scaled_span = span if schedule.scale_time else time_range(problem)
    axes = tuple(problem.space_axes) if staged else head_axes(problem, 0)
    holes, kinks = _holes(problem, settings), _kink_sizes(problem, settings)
    holes, kinks = holes * (len(holes) <= _MOST_HOLES), kinks * (sum(map(bool, kinks)) <= _MOST_KINKS)
    subnetworks = []
    for region in range(len(problem.space.regions)) if is_decomposed(problem, settings) else [None]:
        centres, halves, custom = _ranges(problem, scaled_span, region, chosen.scale_inputs)
        inputs = Inputs(axes, centres, halves, plan.waves, custom, tuple(corners), holes, kinks)
        inputs = replace(inputs, frequencies=plan.frequencies)
        outputs = len(problem.components) * (len(nodes) if staged else 1)
        sizes = (len(inputs.expressions(problem)), *[plan.width] * chosen.depth, outputs)
        subnetwork = Subnetwork(0, inputs, sizes, chosen.activation, region, nodes=nodes, stage_outputs=staged)
        if chosen.target:
            module = module_for(problem, settings, sizes[0], outputs)
            subnetwork = replace(subnetwork, sizes=(sizes[0], max(map(max, module.shapes)), outputs), module=module)
        subnetworks.append(subnetwork)
    return tuple(subnetworks)


def try_own_network(problem: Problem, settings: Settings) -> None:
    """Refuses one that cannot serve, before a run has its folder."""
    subnetworks_for(
        problem, settings, first_plan(problem, settings, [0] * len(problem.coordinates)), time_range(problem)
    )


def model_for(problem: Problem, settings: Settings, subnetworks: tuple[Subnetwork, ...], scales: Scales) -> Model:
    """With the splines of any unknown functions after the networks."""
    enriched, subnetworks = is_enriched(problem, settings), (*subnetworks, *first_splines(problem, scales))
    constants = tuple(fields.constants(problem, enriched))
    positive = {unknown.name for unknown in problem.unknowns if unknown.positive}
    offsets, sizes = dict(scales.offsets), dict(scales.scales)
    if not settings.representation.scale_fields:
        offsets |= dict.fromkeys(fields.output_names(problem)[0], 0.0)
        sizes = dict.fromkeys(sizes, 1.0)
    return Model(subnetworks, constants, tuple(name in positive for name in constants), offsets, sizes, enriched)


def describe(problem: Problem, model: Model) -> str:
    own = [subnetwork for subnetwork in model.subnetworks if subnetwork.head == 0]
    kinds = ["decomposed"] * (len(own) > 1) + ["enriched"] * model.enriched
    waves = zip(problem.coordinates, own[0].inputs.waves, strict=True)
    kinds += [f"fourier with K={count} along {coordinate}" for coordinate, count in waves if count]
    for coordinate, frequencies in zip(problem.coordinates, own[0].inputs.frequencies, strict=False):
        kinds += [f"waves of period {2 * math.pi / each:.4g} along {coordinate}" for each in frequencies]
    kinds = (kinds or ["module" if own[0].module else "plain"]) + ["features for round holes"] * bool(
        own[0].inputs.holes
    )
    kinds += ["features for jumps in the equations"] * any(own[0].inputs.kinks)
    shape = own[0].module.target if own[0].module else f"{len(own[0].sizes) - 2}×{own[0].sizes[1]}"
    return f"{', '.join(kinds)}: {f'{len(own)} networks of ' * (len(own) > 1)}{shape}, {model.size} weights"


def omitted_features(problem: Problem, settings: Settings) -> Iterator[str]:
    if (count := len(_holes(problem, settings))) > _MOST_HOLES:
        yield f"The {count} round holes get no features, since at most {_MOST_HOLES} can. Expect a larger error."
    if (count := sum(map(bool, _kink_sizes(problem, settings)))) > _MOST_KINKS:
        yield (
            f"The {count} jumps in the equations get no features, since at most {_MOST_KINKS} can. "
            "Expect a larger error."
        )


def _holes(problem: Problem, settings: Settings) -> tuple[tuple[float, ...], ...]:
    if settings.representation.name != "auto" or problem.inputs:
        return ()
    return tuple((*centre.tolist(), float(radius)) for centre, radius in problem.space.holes())


def _kink_sizes(problem: Problem, settings: Settings) -> tuple[float, ...]:
    staged = settings.schedule.stages and settings.schedule.stage_outputs
    if settings.representation.name != "auto" or problem.inputs or staged:
        return ()
    if not (found := switches_in_equations(problem)):
        return ()
    points = even_points(interior(problem, *time_range(problem)), 1024, np.random.default_rng(0))[0].points
    values = [numeric.evaluate(problem, switch, points) for switch, _ in found]
    return tuple(float(each.max()) if each.min() < 0 < each.max() else 0.0 for each in values)


def _ranges(
    problem: Problem, span: tuple[float, float], region: int | None, scaled: bool
) -> tuple[tuple[float, ...], tuple[float, ...], tuple[tuple[float, float], ...]]:
    """The centre and half range of each coordinate and of each of the problem's own inputs, in a region."""
    count = len(problem.coordinates)
    if not scaled:
        return (0.0,) * count, (1.0,) * count, ((0.0, 1.0),) * len(problem.inputs)
    centres, halves = box(problem, *span)
    if region is None and not problem.inputs:
        return tuple(centres.tolist()), tuple(halves.tolist()), ()
    ground = interior(problem, *span)
    points = even_points(ground if region is None else by_region(ground)[region], 1024, np.random.default_rng(0))[
        0
    ].points
    if region is not None:
        centres, halves = (points.max(0) + points.min(0)) / 2, np.ptp(points, axis=0) / 2
    values = [np.broadcast_to(numeric.evaluate(problem, each, points), len(points)) for each in problem.inputs]
    custom = tuple((float(each.max() + each.min()) / 2, float(np.ptp(each)) / 2 or 1.0) for each in values)
    return tuple(centres.tolist()), tuple(halves.tolist()), custom
