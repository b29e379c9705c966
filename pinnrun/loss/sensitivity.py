"""How strongly each expression answers to each output and constant. All automatic scaling rests on this."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch

from pinnrun.arrays import Array
from pinnrun.loss.collocation import CollocationSet, by_region, sides
from pinnrun.loss.robust import spikes
from pinnrun.problem.features import features_of_terms
from pinnrun.problem.symbols import Over
from pinnrun.representation import fields
from pinnrun.representation.model import Model
from pinnrun.representation.streams import Stream
from pinnrun.representation.weights import initial_weights
from pinnrun.residuals.engine import Engine, Mode
from pinnrun.residuals.site import Site, Trace
from pinnrun.sampling.ground import Points
from pinnrun.sampling.sobol import even_points
from pinnrun.sampling.zoned import with_own_points
from pinnrun.sampling.zones import Zones, zones_of

_POINTS = 256


@dataclass(frozen=True, eq=False)
class Response:
    """At sample points: the residuals [expressions, points], and their change for a unit change of each name.

    `direct` is the signed change for a uniform shift of an output.
    """

    collocation_set: CollocationSet
    points: Array
    residuals: Array
    changes: Mapping[str, Array]
    direct: Mapping[str, Array]
    linear: tuple[bool, ...]


def typical(values: Array) -> float:
    """The RMS of the finite values."""
    finite = values[np.isfinite(values)]
    largest = float(np.abs(finite).max(initial=0))
    return largest * float(np.sqrt(np.mean((finite / largest) ** 2))) if largest else 0.0


class Probe:
    """Looks at the sets through a small plain network that is `amplitude` scales away from the offsets."""

    def __init__(self, engine: Engine, sets: Sequence[CollocationSet], model: Model) -> None:
        self.engine, self.model = engine, model
        self.names = fields.output_names(engine.problem)
        random = np.random.default_rng(0)
        self.vector = engine.tensor(initial_weights(model, "spread", random))
        self.samples = []
        # For each sample, the points in its terms' small features, weighted by the share of the ground that each is.
        self._own: list[Points | None] = []
        zones = zones_of(engine.problem)
        for collocation_set in sets:
            targets, own = None, None
            if collocation_set.observation is not None:
                chosen = random.permutation(len(collocation_set.observation.points))[: 4 * _POINTS]
                points, targets = (
                    collocation_set.observation.points[chosen],
                    np.where(spikes(collocation_set.observation), np.nan, collocation_set.observation.values)[chosen].T,
                )
                normals = np.zeros((len(points), engine.problem.space.dimension))
            else:
                whole = collocation_set.ground.place is engine.problem.space.place("domain")
                grounds = by_region(collocation_set.ground) if whole else [collocation_set.ground]
                parts = [even_points(ground, _POINTS, random)[0] for ground in grounds]
                if engine.problem.time is not None and any(each.has(Over) for each in collocation_set.expressions):
                    parts = [part.take(slice(_POINTS // 8)) for part in parts]
                even = Points.join(parts)
                if zones is not None:
                    even, own = _apart(collocation_set, even, zones, random)
                normals, points = even.normals, engine.beside(even.points, even.normals, sides(collocation_set)[0])
            self._own.append(own)
            self.samples.append((collocation_set, points, normals, targets))

    def responses(
        self, offsets: Mapping[str, float], scales: Mapping[str, float], lengths: Array, amplitude: float
    ) -> list[Response]:
        model, vector = self.state(offsets, scales, amplitude)
        return [self.response(model, vector, lengths, *sample) for sample in self.samples]

    def spread_responses(
        self, offsets: Mapping[str, float], scales: Mapping[str, float], lengths: Array, amplitude: float
    ) -> list[Response]:
        """With each small feature spread over its ground, since a field answers to its total and not to its height."""
        model, vector = self.state(offsets, scales, amplitude)
        found = self.responses(offsets, scales, lengths, amplitude)
        for index, (even, own) in enumerate(zip(found, self._own, strict=True)):
            if own is not None:
                points = self.engine.beside(own.points, own.normals, sides(even.collocation_set)[0])
                near = self.response(model, vector, lengths, even.collocation_set, points, own.normals)
                # Signs that alternate leave the mean alone.
                load = _excess(near.residuals, even.residuals, own.weights) * np.resize([1, -1], len(even.points))
                changes = {
                    name: each + _excess(near.changes[name], each, own.weights) for name, each in even.changes.items()
                }
                found[index] = replace(even, residuals=even.residuals + load, changes=changes)
        return found

    def response(
        self,
        model: Model,
        vector: torch.Tensor,
        lengths: Array,
        collocation_set: CollocationSet,
        points: Array,
        normals: Array | None = None,
        targets: Array | None = None,
    ) -> Response:
        site = Site(
            self.engine, model, self.engine.formula(model, collocation_set.expressions), points, normals, Mode()
        )
        trace = site.forward(model.unpack(vector), taped=True)
        residuals = _numbers(trace.values) - (0 if targets is None else targets)
        return Response(collocation_set, points, residuals, *self._changes(site, trace, lengths), site.formula.linear)

    def state(
        self, offsets: Mapping[str, float], scales: Mapping[str, float], amplitude: float
    ) -> tuple[Model, torch.Tensor]:
        model, vector = replace(self.model, offsets=offsets, scales=scales), self.vector.clone()
        for layers in model.unpack(vector).layers:
            layers[-1] *= amplitude / layers[-1].norm(dim=1, keepdim=True)
        return model, vector

    def _changes(self, site: Site, trace: Trace, lengths: Array) -> tuple[dict[str, Array], dict[str, Array]]:
        formula, shape = site.formula, (site.formula.count, site.count)
        changes: dict[str, Array] = {}
        direct: dict[str, Array] = {}
        for (row, variable), partial in zip(formula.partials, trace.partials, strict=True):
            slope = _numbers(site.blank + partial)
            if variable < len(formula.jets):
                jet = formula.jets[variable]
                name = self.names[jet.head][jet.output]
                sizes = {name: _stream_size(jet.stream, lengths)}
                if not any(jet.stream[0][0]):
                    direct.setdefault(name, np.zeros(shape))[row] += slope
            elif (index := variable - len(formula.jets)) < len(formula.constants):
                sizes = {formula.constants[index]: 1.0}
            elif variable >= formula.first_law:
                use, order = formula.law_values[variable - formula.first_law]
                sizes = {} if any(formula.laws[use].orders[order]) else {self.names[formula.laws[use].head][0]: 1.0}
            else:
                child = site.children[index - len(formula.constants)]
                inner, _ = self._changes(child.site, trace.children[index - len(formula.constants)], lengths)
                weights = np.abs(_numbers(child.weights))
                if isinstance(formula.children[index - len(formula.constants)][0], Over):
                    # Nodes may crowd where the integrand is large, so each counts by its weight.
                    inner = {
                        name: each.reshape(child.groups, -1) @ weights / weights.sum() for name, each in inner.items()
                    }
                sizes = {name: typical(each) * float(weights.sum()) for name, each in inner.items()}
            for name, size in sizes.items():
                changes.setdefault(name, np.zeros(shape))[row] += np.abs(slope) * size
        return changes, direct


def _apart(
    collocation_set: CollocationSet, even: Points, zones: Zones, random: np.random.Generator
) -> tuple[Points, Points | None]:
    """The even points outside the set's small features, where a chance hit would rule, and points inside them."""
    stated = np.array([each in features_of_terms(collocation_set.ground.problem) for each in zones.features])
    ours = np.array([each.term in collocation_set.terms for each in zones.features])
    cores = zones.only((stated & ours)[zones.owners] & (zones.levels == 0))
    if not len(cores.boxes) or (within := cores.hold(even.points)).all():
        return even, None
    found = with_own_points(collocation_set.ground, even, cores, 3 * _POINTS, random, collocation_set.integrates)
    own = found.take(cores.hold(found.points))
    return even.take(~within), replace(own, weights=own.weights / len(even)) if len(own) else None


def _excess(near: Array, usual: Array, weights: Array) -> Array:
    """The integral of each row's departure from its usual value [rows, 1]."""
    departure = np.abs(near - np.median(np.nan_to_num(usual), axis=1, keepdims=True))
    return np.nan_to_num(departure, posinf=0.0) @ weights[:, None]


def _numbers(values: torch.Tensor) -> Array:
    return values.double().cpu().numpy()


def _stream_size(stream: Stream, lengths: Array) -> float:
    return sum(abs(weight) / float(np.prod(lengths ** np.array(index))) for index, weight in stream)
