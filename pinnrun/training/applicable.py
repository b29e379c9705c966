"""Refuses the settings that cannot apply to a problem, or that ask for too much. It does not import torch."""

import math

import numpy as np

from pinnrun.errors import BadInput, suggestion
from pinnrun.loss import runge_kutta
from pinnrun.loss.windows import SLACK, first_edges
from pinnrun.problem.model import Problem
from pinnrun.problem.patchable import why_patches_cannot_serve
from pinnrun.problem.structure import why_not_local_in_time
from pinnrun.problem.symbols import DOMAIN, INITIAL, NOWHERE
from pinnrun.settings import MOST_POINTS, MOST_WEIGHTS, Settings
from pinnrun.training.plan import is_enriched, weight_count
from pinnrun.training.traits import traits_of

# Adam's first step is ten times its rate, and must fit in float32.
MOST_RATE_IN_FLOAT32 = 1e37


def check_applicable(problem: Problem, settings: Settings) -> None:
    _check_representation(problem, settings)
    _check_sampler(problem, settings)
    _check_schedule(problem, settings)
    names = {term.name for term in problem.terms} | {each.name for each in problem.observations}
    if len(first_edges(problem, settings.schedule)) > 2:
        names.add(INITIAL)
    for name in settings.loss.weights:
        if name not in names:
            raise BadInput(f"loss.weights.{name}: the problem has no such term. {suggestion(name, names)}")
    if not any(settings.loss.weights.get(name, 1) for name in names):
        raise BadInput("loss.weights: every term has the weight 0. Give at least one a weight above 0.")
    if traits_of(settings).linearises and settings.dtype != "float64":
        raise BadInput(
            f"optimizer={settings.optimizer.name} needs dtype=float64. For float32, choose optimizer=adam or lbfgs."
        )
    if settings.dtype == "float32" and (rate := settings.optimizer.lr) > MOST_RATE_IN_FLOAT32:
        raise BadInput(f"optimizer.lr: got {rate:g}, and dtype=float32 takes at most {MOST_RATE_IN_FLOAT32:g}.")


def _check_representation(problem: Problem, settings: Settings) -> None:
    chosen = settings.representation
    if chosen.name == "patches" and (reason := why_patches_cannot_serve(problem)):
        raise BadInput(f"representation=patches cannot solve this problem: {reason}. Choose representation=auto.")
    if chosen.name == "enriched" and not problem.enrichment:
        raise BadInput("representation=enriched needs an `enrichment` in the problem file. Add one, or choose auto.")
    if chosen.name == "decomposed" and len(problem.space.regions) < 2:
        raise BadInput(
            "representation=decomposed needs two or more `regions` in the problem. Add them, or choose auto."
        )
    if chosen.name == "fourier" and not chosen.K:
        raise BadInput("representation=fourier has no features with K=0. Give K=1 or more, or choose plain.")
    if not chosen.scale_fields and any(field.scale or field.offset for field in problem.fields):
        raise BadInput("representation.scale_fields=false would ignore the scale and offset that a field declares.")
    if (count := weight_count(problem, settings)) > MOST_WEIGHTS:
        raise BadInput(
            f"The network has {count:,} weights, and the limit is {MOST_WEIGHTS:,}. "
            "Lower representation.width, depth or K."
        )


def _check_sampler(problem: Problem, settings: Settings) -> None:
    sampler = settings.sampler
    if sampler.name == "focused" and problem.focus is None:
        raise BadInput("sampler=focused needs a `focus` in the problem file. Add one, or choose sampler=adaptive.")
    places = {term.name for term in problem.terms if term.place not in (DOMAIN, NOWHERE)}
    for name in sampler.points_on:
        if name not in places:
            raise BadInput(f"sampler.points_on.{name}: no condition is on such a place. {suggestion(name, places)}")
    if sampler.name == "focused" and bool(sampler.cells) != bool(sampler.focus_cells):
        raise BadInput("sampler.cells and sampler.focus_cells go together under sampler=focused. Give both or neither.")
    if {"sampler.points", "sampler.cells"} <= settings.pinned and sampler.points and sampler.cells:
        raise BadInput("sampler.points and sampler.cells each set the number of points. Give one of them.")
    counts = {"points": sampler.points or 0, **{f"points_on.{name}": n for name, n in sampler.points_on.items()}}
    for key, cells in (("cells", sampler.cells), ("focus_cells", sampler.focus_cells)):
        if cells and len(cells) != len(problem.coordinates):
            raise BadInput(f"sampler.{key}: give a count for each of {', '.join(map(str, problem.coordinates))}.")
        counts[key] = math.prod(cells or [0])
    stages = settings.schedule.stages
    most = MOST_POINTS // max(1, stages)
    for key, count in counts.items():
        if count > most:
            staged = f" with {stages} stages" if stages else ""
            raise BadInput(f"sampler.{key}: {count:,} points are too many. The limit is {most:,}{staged}.")


def _check_schedule(problem: Problem, settings: Settings) -> None:
    schedule = settings.schedule
    if schedule.name in ("auto", "naive", "lbfgs", "stepped"):
        return
    if problem.time is None:
        raise BadInput(f"schedule={schedule.name} orders time, and the problem has no time coordinate t. Choose auto.")
    # epsilon=0 gives even weights, so that a sweep can start from none.
    if schedule.epsilon is None and {"schedule.slices", "schedule.anneal"} & settings.pinned:
        raise BadInput("schedule.slices and schedule.anneal belong to causal weights. Give schedule.epsilon too.")
    edges = first_edges(problem, schedule)
    if schedule.name == "time_march" or len(edges) > 2:
        if reason := why_not_local_in_time(problem):
            raise BadInput(f"schedule={schedule.name} cannot take windows of this problem in turn: {reason}.")
        if is_enriched(problem, settings):
            raise BadInput("An enrichment's coefficient is found from all times at once, so it cannot go with windows.")
    if (total := settings.optimizer.total_steps) is not None and total < len(edges) - 1:
        raise BadInput(f"optimizer.total_steps={total} is less than one step for each of {len(edges) - 1} windows.")
    if schedule.name == "runge_kutta":
        _check_step(problem, edges)


def _check_step(problem: Problem, edges: list[float]) -> None:
    runge_kutta.rates(problem)
    if problem.time in problem.periodic or not problem.space_axes:
        raise BadInput("schedule=runge_kutta needs a space coordinate, and a time that is not periodic. Choose auto.")
    for each in problem.observations:
        times = np.array(each.synthetic.times or [math.nan]) if each.synthetic else each.points[:, problem.time_axis]
        between = ~(np.abs(times[:, None] - edges).min(axis=1) <= SLACK * (edges[-1] - edges[0]))
        if between.any():
            raise BadInput(
                f"schedule=runge_kutta uses observations only at the ends of a step, and {each.name} has others "
                f"than t = {', '.join(f'{edge:g}' for edge in edges[:6])}. Set the range of t, or choose naive."
            )
