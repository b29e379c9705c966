"""The sizes of fields, unknowns and residuals, found from conditions, sources, fluxes and data.

Every rule here is a balance of like quantities, so a change of units changes nothing but the scales.
"""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import sympy as sp

from pinnrun.arrays import Array
from pinnrun.loss.collocation import CollocationSet, collocation_sets
from pinnrun.loss.oscillation import waves_in_data
from pinnrun.loss.periodogram import observed_waves
from pinnrun.loss.sensitivity import Probe, Response, typical
from pinnrun.loss.windows import time_range
from pinnrun.problem.calculus import differentiate
from pinnrun.problem.laws import Law
from pinnrun.problem.model import Problem
from pinnrun.problem.probes import finite
from pinnrun.problem.structure import equations
from pinnrun.problem.symbols import DOMAIN, NOWHERE
from pinnrun.representation import fields
from pinnrun.representation.inputs import Inputs
from pinnrun.representation.model import Model, Subnetwork
from pinnrun.residuals.engine import Engine

# How far from its offset, in scales, a field is taken to be when a nonlinear term is sized.
AMPLITUDE = 1.0
# Below this share of the numbers that it was computed from, a value is rounding.
_ROUNDING = 1e-12
# Waves rule the observations if they hold this share of their variance.
_RULING = 0.5


@dataclass(frozen=True, eq=False)
class Scales:
    """A value is offset + scale * (a number near 1).

    By coordinate, `waves` is the fastest oscillation in the data, and `lengths` the distance over which they vary.
    `frequencies` are the strong angular ones in the observations.
    """

    offsets: dict[str, float]
    scales: dict[str, float]
    waves: Array
    lengths: Array
    frequencies: tuple[tuple[float, ...], ...] = ()


def box(problem: Problem, start: float, end: float) -> tuple[Array, Array]:
    """The centre and half range of each coordinate, with time narrowed to a window."""
    low, high = problem.low.astype(float), problem.high.astype(float)
    if problem.time_axis is not None:
        low[problem.time_axis], high[problem.time_axis] = start, end
    return (low + high) / 2, (high - low) / 2


def lengths_of(problem: Problem, start: float, end: float) -> Array:
    """The distance along each coordinate over which a slowly varying field changes by its scale."""
    halves = box(problem, start, end)[1]
    return halves / [math.pi if coordinate in problem.periodic else 1 for coordinate in problem.coordinates]


def head_axes(problem: Problem, head: int) -> tuple[int, ...]:
    """A law has none."""
    output = fields.heads(problem)[head][0]
    return () if isinstance(output, Law) else tuple(sorted(map(problem.coordinates.index, output.args)))


def probe_for(engine: Engine, sets: Sequence[CollocationSet], enriched: bool) -> Probe:
    problem = engine.problem
    centres, halves = (tuple(each.tolist()) for each in box(problem, *time_range(problem)))
    subnetworks = []
    for head, outputs in enumerate(fields.heads(problem)):
        inputs = Inputs(head_axes(problem, head), centres, halves, (0,) * len(centres))
        if inputs.axes:
            subnetworks.append(Subnetwork(head, inputs, (len(inputs.expressions(problem)), 8, len(outputs))))
    constants = tuple(fields.constants(problem, enriched))
    unknowns = {unknown.name: unknown for unknown in problem.unknowns}
    offsets = dict.fromkeys([*(fields.name_of(each) for each in problem.components), *constants], 0.0)
    offsets |= {name: math.log(each.guess) if each.positive else each.guess for name, each in unknowns.items()}
    positive = tuple(name in unknowns and unknowns[name].positive for name in constants)
    return Probe(
        engine, sets, Model(tuple(subnetworks), constants, positive, offsets, dict.fromkeys(offsets, 1.0), enriched)
    )


def find_scales(engine: Engine, enriched: bool) -> Scales:
    problem = engine.problem
    probe = probe_for(engine, collocation_sets(problem, *time_range(problem)), enriched)
    offsets, ones = dict(probe.model.offsets), probe.model.scales
    strongest, fastest = waves_in_data(probe)
    lengths = lengths_of(problem, *time_range(problem))
    lengths = np.minimum(lengths, (problem.high - problem.low) / (2 * math.pi * np.maximum(strongest, 1e-9)))
    peaks = observed_waves(problem)
    frequencies = tuple(map(tuple, peaks))
    # A lesser wave does not set the length, or the equations would count for too little against the rest of the data.
    ruling = [next(iter(each)) if sum(each.values()) > _RULING else 0.0 for each in peaks]
    lengths = np.minimum(lengths, [1 / each if each else np.inf for each in ruling])
    outputs = [fields.name_of(component) for component in problem.components]
    known = {each.name: 1.0 if each.positive else abs(each.guess) for each in problem.unknowns if each.guess}
    at_zero = probe.spread_responses(offsets, ones, lengths, 0.0)
    for name, (low, high) in (_pinned_ranges(probe, at_zero, lengths) | stated_ranges(problem, at_zero)).items():
        offsets[name] = (low + high) / 2 + 0.0
        if high - low > _ROUNDING * max(abs(low), abs(high)):
            known[name] = (high - low) / 2
    given = {}
    for field in problem.fields:
        for index, name in enumerate(map(fields.name_of, field.components)):
            if field.offset is not None:
                offsets[name] = 0.0 if index else field.offset
            if field.scale is not None:
                given[name] = field.scale
    at_offsets = probe.spread_responses(offsets, ones, lengths, 0.0)
    observed = stated_ranges(problem, [each for each in at_zero if each.collocation_set.observation is not None])
    forced, origins = _forced(at_offsets, outputs, known, offsets, observed)
    known |= forced | given
    for name in (each for each in origins if each not in given):
        known[name] = _saturated(probe, offsets, known, lengths, name, *origins[name])
    _share_between_parts(problem, known)
    _spread_through_terms(probe, at_offsets, offsets, known, lengths)
    sizes = {name: known.get(name) or abs(offsets[name]) or 1.0 for name in offsets}
    return Scales(offsets, sizes, fastest, lengths, frequencies)


def stated_ranges(problem: Problem, responses: Sequence[Response]) -> dict[str, tuple[float, float]]:
    """The values that conditions and observations give a field by itself, such as T = 300 or a Robin ambient."""
    free = {fields.name_of(part) for part in _without_ansatz(problem)}
    stated: dict[str, list[Array]] = {}
    for response in (each for each in responses if each.collocation_set.place != DOMAIN):
        for row, residual in enumerate(response.residuals):
            involved = [name for name in free & set(response.changes) if response.changes[name][row].any()]
            if len(involved) == 1 and response.linear[row] and involved[0] in response.direct:
                with np.errstate(all="ignore"):
                    values = -residual / response.direct[involved[0]][row]
                stated.setdefault(involved[0], []).append(values)
    return _ranges(stated)


def _pinned_ranges(probe: Probe, responses: Sequence[Response], lengths: Array) -> dict[str, tuple[float, float]]:
    """The levels at which constraints hold a field by itself, such as p(0, 0) = 101325 or a stated mean."""
    problem, offsets = probe.engine.problem, probe.model.offsets
    unknowns, outputs = [each.symbol for each in problem.unknowns], set(map(fields.name_of, problem.components))
    # Where an unknown multiplies the field, as an eigenvalue does, the constraint sets an amplitude and no level.
    free = {
        fields.name_of(part)
        for part in _without_ansatz(problem)
        if not any(differentiate(each, part).has(*unknowns) for each in equations(problem))
    }
    pinned: dict[str, list[Array]] = {}
    for response, sample in zip(responses, probe.samples, strict=True):
        if response.collocation_set.place != NOWHERE or response.collocation_set.observation is not None:
            continue
        for row, residual in enumerate(response.residuals):
            involved = [name for name in outputs & set(response.changes) if response.changes[name][row].any()]
            if len(involved) == 1 and response.linear[row] and (name := involved[0]) in free and typical(residual):
                size = typical(residual) / typical(response.changes[name][row])
                model, vector = probe.state({**offsets, name: size}, probe.model.scales, 0.0)
                change = probe.response(model, vector, lengths, *sample).residuals[row] - residual
                # A difference or a slope hardly answers to a uniform shift.
                if typical(change) > typical(residual) / 2:
                    pinned.setdefault(name, []).append(-size * residual[change != 0] / change[change != 0])
    return _ranges(pinned)


def _without_ansatz(problem: Problem) -> list[sp.Expr]:
    return [part for each in problem.fields if each.name not in problem.ansatz for part in each.components]


def _ranges(found: Mapping[str, Sequence[Array]]) -> dict[str, tuple[float, float]]:
    joined = {name: finite(np.concatenate(parts)) for name, parts in found.items()}
    return {name: (float(values.min()), float(values.max())) for name, values in joined.items() if len(values)}


def _drive(response: Response, row: int, offsets: Mapping[str, float]) -> float:
    """The size of a residual at the offsets, and zero if that is only their rounding."""
    drive = typical(response.residuals[row])
    made_of = sum(typical(change[row]) * abs(offsets.get(name, 0.0)) for name, change in response.changes.items())
    return drive if drive > _ROUNDING * made_of else 0.0


def _forced(
    responses: Sequence[Response],
    outputs: Sequence[str],
    known: Mapping[str, float],
    offsets: Mapping[str, float],
    observed: Collection[str],
) -> tuple[dict[str, float], dict[str, tuple[int, int, float]]]:
    """The largest change in each field that it takes to balance a source, a flux or a load.

    Where that is in a nonlinear expression, it also gives the collocation_set, the row and the size of what drives it.
    """
    found: dict[str, float] = {}
    origins = {}
    for collocation_set, response in enumerate(responses):
        for row in range(len(response.residuals)):
            answers = {name: typical(response.changes[name][row]) for name in outputs if name in response.changes}
            answers = {name: answer for name, answer in answers.items() if answer}
            if not (drive := _drive(response, row, offsets)):
                continue
            # Where an observed field swings by more, what its middle happens to leave says nothing of the others.
            if drive < sum(answer * known.get(name, 0.0) for name, answer in answers.items() if name in observed):
                continue
            for name, answer in answers.items():
                # In a term of several fields, one whose size is known need not be the one that balances it.
                alone = len(answers) == 1 and drive / answer > max(found.get(name, 0.0), known.get(name, 0.0))
                if alone or (name not in known and name not in found):
                    found[name] = drive / answer
                    origins[name] = None if response.linear[row] else (collocation_set, row, drive)
    return found, {name: origin for name, origin in origins.items() if origin}


def _saturated(
    probe: Probe,
    offsets: Mapping[str, float],
    known: Mapping[str, float],
    lengths: Array,
    name: str,
    collocation_set: int,
    row: int,
    drive: float,
) -> float:
    """A field's forced size, lowered to where its own nonlinear terms balance the drive, as a fast reaction does."""
    size = known[name]
    for _ in range(12):
        model, vector = probe.state(offsets, dict.fromkeys(offsets, 0.0) | {name: size}, AMPLITUDE)
        answer = typical(probe.response(model, vector, lengths, *probe.samples[collocation_set]).changes[name][row])
        if answer * size < 3 * drive:
            break
        size *= max(math.sqrt(drive / (answer * size)), 1e-3)
    return size


def _share_between_parts(problem: Problem, known: dict[str, float]) -> None:
    for field in problem.fields:
        names = [fields.name_of(component) for component in field.components]
        if size := max(known.get(name, 0.0) for name in names):
            known |= dict.fromkeys(names, size)


def _spread_through_terms(
    probe: Probe, at_offsets: Sequence[Response], offsets: Mapping[str, float], known: dict[str, float], lengths: Array
) -> None:
    """Give what is still unsized the size at which it matters as much as its neighbours in a term."""
    trial = {name: known.get(name) or abs(offsets[name]) or 1.0 for name in offsets}
    while set(offsets) - set(known):
        found: dict[str, float] = {}
        sized = probe.spread_responses(offsets, dict.fromkeys(offsets, 0.0) | known, lengths, AMPLITUDE)
        # A nonlinear term's answer depends on the size that is sought, so this is a damped fixed-point iteration.
        for _ in range(12):
            responses = probe.spread_responses(offsets, trial, lengths, AMPLITUDE)
            candidates = _balances(responses, sized, at_offsets, known, offsets)
            found = {name: math.exp(np.median(np.log(sizes))) for name, sizes in candidates.items()}
            if all(abs(math.log(size / trial[name])) < 1e-3 for name, size in found.items()):
                break
            trial |= {name: math.sqrt(size * trial[name]) if _ else size for name, size in found.items()}
        if not found:
            return
        known |= {name: trial[name] for name in found}


def _balances(
    responses: Sequence[Response],
    sized: Sequence[Response],
    at_offsets: Sequence[Response],
    known: Mapping[str, float],
    offsets: Mapping[str, float],
) -> dict[str, list[float]]:
    """What drives a term is measured with only the `sized` fields, so that a trial size cannot feed itself."""
    candidates: dict[str, list[float]] = {}
    for response, others, rest in zip(responses, sized, at_offsets, strict=True):
        for row in range(len(rest.residuals)):
            parts = (typical(change[row]) * known.get(name, 0.0) for name, change in others.changes.items())
            drive = _drive(rest, row, offsets) + sum(parts)
            for name, change in response.changes.items():
                if name not in known and (answer := typical(change[row])) and drive:
                    candidates.setdefault(name, []).append(drive / answer)
    return candidates


def describe_scales(problem: Problem) -> str:
    found = find_scales(Engine(problem.blind()), enriched=bool(problem.enrichment))
    logarithmic = {unknown.name for unknown in problem.unknowns if unknown.positive}
    lines = [
        f"  {name}: near {math.exp(offset):.4g}, on a logarithmic scale"
        if name in logarithmic
        else f"  {name}: {offset:.4g} ± {found.scales[name]:.3g}"
        for name, offset in found.offsets.items()
    ]
    for coordinate, waves, frequencies in zip(problem.coordinates, found.waves, found.frequencies, strict=True):
        if waves:
            lines.append(f"  the data have up to {waves} waves along {coordinate}")
        if frequencies:
            lines.append(f"  the observations have a period of {2 * math.pi / frequencies[0]:.4g} along {coordinate}")
    return "\n".join(["Scales", *lines])
