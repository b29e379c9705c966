"""Observations drawn from the reference."""

from dataclasses import replace

import numpy as np

from pinnrun.arrays import Array
from pinnrun.errors import BadInput
from pinnrun.problem.laws import is_used
from pinnrun.problem.model import Observation, Problem, Synthetic
from pinnrun.reference.reference import Reference, random_positions


def with_synthetic_data(problem: Problem, reference: Reference | None, seed: int) -> Problem:
    """The problem with rows in each synthetic observation. The points depend on the seed, and not on the noise."""
    observations = tuple(
        _draw(problem, reference, observation, np.random.default_rng([seed, index]))
        for index, observation in enumerate(problem.observations)
    )
    return replace(problem, observations=observations)


def _draw(
    problem: Problem, reference: Reference | None, observation: Observation, random: np.random.Generator
) -> Observation:
    plan = observation.synthetic
    if plan is None:
        return observation
    key = f"{problem.name}: observations.{observation.name}"
    if reference is None:
        raise BadInput(f"{key} has `source: reference`, but the problem has none. Add `reference` or `exact`.")
    if isinstance(problem.reference, Observation):
        points, values = _from_rows(problem, problem.reference, observation, plan, random, key)
    else:
        assert reference.evaluate is not None
        _check_known(problem, observation, key)
        points = np.concatenate([_scatter(problem, count, time, random) for count, time in _batches(plan)])
        values = np.column_stack([reference.evaluate(each, points) for each in observation.expressions])
    noise = plan.noise * np.nanstd(values, axis=0) * random.standard_normal(values.shape)
    return replace(observation, points=points, values=values + noise)


def _batches(plan: Synthetic) -> list[tuple[int, float | None]]:
    if not plan.times:
        return [(plan.points[0], None)]
    counts = plan.points * len(plan.times) if len(plan.points) == 1 else plan.points
    return list(zip(counts, plan.times, strict=True))


def _scatter(problem: Problem, count: int, time: float | None, random: np.random.Generator) -> Array:
    positions, axis = random_positions(problem.space, count, random), problem.time_axis
    if axis is None:
        return problem.join(positions)
    times = random.uniform(problem.low[axis], problem.high[axis], count) if time is None else time
    return problem.join(positions, times)


def _check_known(problem: Problem, observation: Observation, key: str) -> None:
    missing = {f"unknowns.{each.name}.truth": [each.symbol] for each in problem.unknowns if each.truth is None}
    if problem.reference is None:
        missing |= {
            f"exact.{each.name}": list(each.components) for each in problem.fields if each.name not in problem.exact
        }
    for label, expression in zip(observation.labels, observation.expressions, strict=True):
        for lacking, parts in missing.items():
            if any(is_used(each, [expression]) for each in parts):
                raise BadInput(f"{key}: synthetic values of {label} need {lacking}. Add it, or give a file as source.")


def _from_rows(
    problem: Problem,
    file: Observation,
    observation: Observation,
    plan: Synthetic,
    random: np.random.Generator,
    key: str,
) -> tuple[Array, Array]:
    """Rows of a reference file, each drawn at most once."""
    for label, expression in zip(observation.labels, observation.expressions, strict=True):
        if expression not in file.expressions:
            raise BadInput(
                f"{key}: the reference file has no column for {label}, only for {', '.join(file.labels)}. "
                "Observe those, or add it to reference.columns."
            )
    chosen, values = [], file.values[:, [file.expressions.index(each) for each in observation.expressions]]
    for count, time in _batches(plan):
        rows = np.flatnonzero(~np.isnan(values).all(axis=1))
        if time is not None:
            axis = problem.time_axis
            rows = rows[np.abs(file.points[rows, axis] - time) <= 1e-6 * (problem.high[axis] - problem.low[axis])]
        if count > len(rows):
            when = "" if time is None else f" at t = {time:g}"
            raise BadInput(
                f"{key}.synthetic asks for {count} points{when}, but the reference file has {len(rows)} rows{when}. "
                "Ask for no more than that."
            )
        chosen.append(random.choice(rows, count, replace=False))
    rows = np.concatenate(chosen)
    return file.points[rows], values[rows]
