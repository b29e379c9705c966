"""The loss of one window: it draws each set's points and turns them into scaled rows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from pinnrun.arrays import Array
from pinnrun.loss import runge_kutta
from pinnrun.loss.collocation import CollocationSet, by_region, collocation_sets, sides
from pinnrun.loss.corners import corner_factors, with_corner_points
from pinnrun.loss.robust import first_trust, spikes
from pinnrun.loss.scales import Scales, lengths_of, probe_for
from pinnrun.loss.sizes import local_sizes, rate_shares, row_sizes
from pinnrun.problem.features import moved_by_unknowns
from pinnrun.problem.symbols import DOMAIN, INITIAL, NOWHERE
from pinnrun.representation import fields
from pinnrun.representation.approximation import Approximation
from pinnrun.representation.model import Model
from pinnrun.residuals.engine import Engine, Mode
from pinnrun.residuals.priors import PriorBlock, has_priors
from pinnrun.residuals.system import Rows, System, evaluate
from pinnrun.sampling.ground import Ground, Points, Request
from pinnrun.sampling.samplers import attends_to_features, sampled
from pinnrun.sampling.sobol import even_points
from pinnrun.sampling.zoned import with_own_points
from pinnrun.sampling.zones import zones_of
from pinnrun.settings import SamplerSettings, Settings

Collocation = dict[str, Points]
# The loss terms of what is known of the unknowns. No user's term can have such a name.
PRIOR, BOUNDS = "(priors)", "(bounds)"
# Points on a boundary lie this many times closer than those in the domain.
_EDGE_DENSITY = 3.0
# How much more a condition's scaled residual counts than an equation's.
_CONDITIONS = 3.0
# Where a coefficient such as 1/r makes an equation larger than its usual size, it may count this much more at most.
_HEADROOM = 2.0
# The points of a small feature: enough for a few in each of its zones.
_OWN_POINTS = 48


class Objective:
    """With `stages`, time is discrete: points are drawn in space and repeated at the nodes of a Runge–Kutta step."""

    def __init__(
        self,
        engine: Engine,
        settings: Settings,
        span: tuple[float, float],
        before: Approximation | None,
        stages: int = 0,
        detail: int = 1,
    ) -> None:
        self.engine, self.settings, self.span, self.stages = engine, settings, span, stages
        self.before = None if before is None else before.converted(engine.tensor)
        self.problem = engine.problem
        self.sets = collocation_sets(self.problem, *span)
        # A line is one expression of one set. Weights and sums of squares are kept by line.
        self.lines = [
            (collocation_set, row) for collocation_set in self.sets for row in range(len(collocation_set.expressions))
        ]
        # Priors and bounds have lines, and no points.
        stated = {PRIOR: has_priors(self.problem), BOUNDS: any(each.bounds for each in self.problem.unknowns)}
        self._held = {name: len(self.lines) + index for index, name in enumerate(filter(stated.get, stated))}
        nowhere = Ground(self.problem, None, span[0], span[0])
        self.lines += [(CollocationSet(name, NOWHERE, nowhere, (), (name,)), 0) for name in self._held]
        self.names = [collocation_set.terms[row] for collocation_set, row in self.lines]
        self.observed = np.array([collocation_set.observation is not None for collocation_set, _ in self.lines])
        self.believed = np.arange(len(self.lines)) == self._held.get(PRIOR, -1)
        self.physical = ~self.observed & (np.arange(len(self.lines)) < len(self.lines) - len(self._held))
        # What multiplies the weight of each reading [rows, columns] of each observation, if anything does.
        observations = [each.observation for each in self.sets if each.observation]
        self.trust: Mapping[str, Array] = {each.name: first_trust(each) for each in observations if spikes(each).any()}
        self.mode = Mode(detail, on_nodes=bool(stages))
        self.nodes = runge_kutta.node_times(stages, *span) if stages else np.empty(0)
        self.rates = runge_kutta.rates(self.problem) if stages else ()
        self._regions = {g.key: by_region(g.ground) for g in self.sets if g.place in (DOMAIN, INITIAL)}
        self.sizes: dict[str, Array] = {}
        self._uneven = False
        # A narrow source that the network cannot follow would otherwise rule the loss, and bend the whole answer.
        # One that may move is not discounted, or its first place would be the cheapest.
        self.by_influence = settings.loss.balance == "scaled" and not moved_by_unknowns(self.problem)

    def scales_for(self, approximation: Approximation, scales: Scales) -> Scales:
        """The scales that size the residuals: those of this window, at the unknowns' present values."""
        model = approximation.model
        raw = approximation.vector[: len(model.constants)].tolist()
        moved = {
            name: model.offsets[name] + model.scales[name] * x for name, x in zip(model.constants, raw, strict=True)
        }
        lengths = np.minimum(scales.lengths, lengths_of(self.problem, *self.span))
        return replace(scales, offsets={**scales.offsets, **moved}, lengths=lengths)

    def size_by(self, scales: Scales, enriched: bool) -> None:
        self.scales = scales
        if self.settings.loss.balance != "scaled":
            regions = len(self.problem.space.regions) or 1
            self.sizes = {
                collocation_set.key: np.ones((len(collocation_set.expressions), regions))
                for collocation_set in self.sets
            }
            return
        self._probe = probe_for(self.engine, self.sets, enriched)
        sizes, self._uneven = row_sizes(self._probe, scales)
        # A rough residual in the equation moves the solution far less than one of the same size in a condition.
        self.sizes = {key: size if key == DOMAIN else size / _CONDITIONS for key, size in sizes.items()}

    def urgency(self) -> Array:
        """For each line, what turns its rows into the rate at which the solution goes wrong. Zero for conditions."""
        found = np.array([float(collocation_set.place == DOMAIN) for collocation_set, _ in self.lines])
        if self.settings.loss.balance == "scaled" and found.any():
            found[found > 0] /= rate_shares(self._probe, self.scales)
        return found

    def by_name(self, by_line: Array) -> dict[str, float]:
        """Sums over the lines of each term."""
        sums = dict.fromkeys(self.names, 0.0)
        for name, value in zip(self.names, by_line, strict=True):
            sums[name] += float(value)
        return sums

    def draw(
        self, sampler: SamplerSettings, count: int, approximation: Approximation, random: np.random.Generator
    ) -> Collocation:
        """Points for every set, with `count` in the domain, and more for small features."""
        drawn = self.draw_plainly(sampler, count, approximation, random)
        return self.with_own_points(drawn, approximation, random) if attends_to_features(sampler) else drawn

    def draw_plainly(
        self, sampler: SamplerSettings, count: int, approximation: Approximation, random: np.random.Generator
    ) -> Collocation:
        drawn = {}
        for collocation_set in self.sets:
            if collocation_set.observation is not None:
                drawn[collocation_set.key] = self.readings(collocation_set, sampler.batch, random)
                continue
            grounds, wanted, parts = (
                self._regions.get(collocation_set.key, [collocation_set.ground]),
                self.count(collocation_set, sampler, count),
                [],
            )
            for ground in grounds:
                # Half the points go by area and half equally, so that a thin region is not starved.
                share = max(1, round(wanted * (ground.share + 1 / len(grounds)) / 2))
                ground = self._sampled(ground)
                if self._integrates(collocation_set):
                    count_of_times = round(share ** (1 / ground.dimension) * 1.5)
                    shares = (np.arange(count_of_times) + random.random(count_of_times)) / count_of_times
                    ground = replace(ground, instants=tuple(shares.tolist()))
                request = Request(
                    ground,
                    share,
                    sampler,
                    random,
                    self._sizer(collocation_set, approximation),
                    collocation_set.place == DOMAIN,
                )
                parts.append(
                    sampled(request, self.settings.code) if ground.dimension else even_points(ground, 1, random)[0]
                )
            joined = Points.join(parts)
            first = self.before is None or not any(
                each.diffusivity for each in approximation.model.subnetworks[0].inputs.corners
            )
            if (
                sampler.name == "adaptive"
                and first
                and not self.stages
                and not self._integrates(collocation_set)
                and collocation_set.ground.place
            ):
                joined = with_corner_points(self.problem, approximation.model, joined, random)
            drawn[collocation_set.key] = joined.take(self._order(collocation_set, joined))
        return drawn

    def with_own_points(
        self, drawn: Collocation, approximation: Approximation, random: np.random.Generator, least: int = _OWN_POINTS
    ) -> Collocation:
        """Each small feature gets at least `least` points on each ground, while they stay within a bound."""
        if (zones := zones_of(self.problem, approximation.constants)) is None:
            return drawn
        drawn, count = dict(drawn), len(zones.features)
        for each in (each for each in self.sets if each.observation is None):
            even, parts = drawn[each.key], []
            own = min(max(len(even) / 2 / count, least), max(2 * len(even), 16 * least) / count)
            for ground in self._regions.get(each.key, [each.ground]):
                within = even
                if ground.region is not None:
                    labels = self.problem.space.region_of(even.points[:, self.problem.space_axes])
                    within = even.take(labels == ground.region)
                # In discrete time a position serves every stage, so it is the feature's at whatever time that comes.
                boxes = zones.at_all_times(self.problem) if self.stages else zones
                parts.append(with_own_points(self._sampled(ground), within, boxes, own, random, self._integrates(each)))
            found = Points.join(parts)
            if self.settings.loss.reduction == "mean":
                found = replace(found, weights=found.weights * len(found) / len(even))
            drawn[each.key] = found.take(self._order(each, found))
        return drawn

    def batch(self, drawn: Collocation, interior: int, random: np.random.Generator) -> Collocation:
        """Some of the points, with at most `interior` in the domain, whose loss estimates that of all."""
        chosen = dict(drawn)
        for collocation_set in (each for each in self.sets if each.observation is None):
            found, count = drawn[collocation_set.key], self.count(collocation_set, SamplerSettings("sobol"), interior)
            if count < len(found):
                # One from each run of neighbours, so the batch is as even as the points are.
                edges = np.linspace(0, len(found), count + 1).astype(int)
                some = found.take(random.integers(edges[:-1], edges[1:]))
                share = np.diff(edges) * (count / len(found) if self.settings.loss.reduction == "mean" else 1)
                chosen[collocation_set.key] = replace(some, weights=some.weights * share)
        return chosen

    def count(self, collocation_set: CollocationSet, sampler: SamplerSettings, interior: int) -> int:
        if collocation_set.place == DOMAIN:
            return interior
        if collocation_set.key in sampler.points_on:
            return sampler.points_on[collocation_set.key]
        space, ground = self.problem.space, self._sampled(collocation_set.ground)
        full = max(1, len(self.problem.coordinates) - bool(self.stages))
        if ground.dimension >= full:
            return interior
        count = _EDGE_DENSITY * interior ** (ground.dimension / full)
        if ground.place is not None and 0 < ground.space_dimension < space.dimension:
            face = np.prod(space.high - space.low) ** (1 - 1 / space.dimension)
            count *= np.clip(ground.place.measure / face, 1, 6) ** 0.7
        return max(8, round(min(count, interior / 2)))

    def system(self, model: Model, drawn: Collocation, priors: bool = True) -> System:
        """Of the sets that have points, and of any `priors` and bounds."""
        alike: dict[tuple[object, ...], list[Rows]] = {}
        for collocation_set in (each for each in self.sets if each.key in drawn):
            for rows in self._rows(collocation_set, model, drawn[collocation_set.key]):
                alike.setdefault((rows.expressions, rows.targets is None, rows.mixing is None), []).append(rows)
        lines = self._held.get(PRIOR, 0), self._held.get(BOUNDS, 0)
        held = PriorBlock(self.engine, model, *lines) if priors and self._held else None
        requests = [_joined(parts) for parts in alike.values()]
        return System.build(self.engine, model, requests, self.mode, held if held and len(held.lines) else None)

    def _sampled(self, ground: Ground) -> Ground:
        return ground.at(ground.start) if self.stages else ground

    def _integrates(self, collocation_set: CollocationSet) -> bool:
        return collocation_set.integrates and not self.stages

    def _order(self, collocation_set: CollocationSet, found: Points) -> Array:
        if not self._integrates(collocation_set):
            return np.arange(len(found))
        return np.argsort(found.points[:, self.problem.time_axis], kind="stable")

    def readings(self, collocation_set: CollocationSet, most: int, random: np.random.Generator) -> Points:
        """Rows of an observation. Their `weights` hold their indices."""
        assert collocation_set.observation is not None
        count = len(collocation_set.observation.points)
        chosen = np.arange(count) if count <= most else np.sort(random.choice(count, most, replace=False))
        return Points(
            collocation_set.observation.points[chosen], np.zeros((len(chosen), self.problem.space.dimension)), chosen
        )

    def _sizer(self, collocation_set: CollocationSet, approximation: Approximation) -> Callable[[Points], Array]:
        def size(candidates: Points) -> Array:
            order = self._order(collocation_set, candidates)
            requests = self._rows(collocation_set, approximation.model, candidates.take(order))[:1]
            system = System.build(self.engine, approximation.model, requests, self.mode)
            squares = system.per_point(system.plain(approximation.vector).square())
            return np.sqrt(squares.reshape(len(candidates), -1).sum(1))[np.argsort(order)]

        return size

    def _rows(self, collocation_set: CollocationSet, model: Model, found: Points) -> list[Rows]:
        lines = np.array([[line] for line, (owner, _) in enumerate(self.lines) if owner is collocation_set])
        if collocation_set.observation is not None:
            values = collocation_set.observation.values[found.weights.astype(int)].T
            factors = np.isfinite(values) * self._factors(
                collocation_set, model, replace(found, weights=np.ones(len(found)))
            )
            if collocation_set.key in self.trust:
                factors = factors * np.sqrt(self.trust[collocation_set.key][found.weights.astype(int)].T)
            return [
                Rows(collocation_set.expressions, found.points, found.normals, factors, lines, np.nan_to_num(values))
            ]
        if self.stages and collocation_set.ground.end > collocation_set.ground.start:
            if collocation_set.place == DOMAIN:
                return [self._stage_rows(model, found, lines)]
            found = self._at_nodes(found, self.nodes[1:])
        targets = None
        if collocation_set.handed_over:
            assert self.before is not None
            before = self.before
            targets = evaluate(
                self.engine, before.model, before.vector, collocation_set.expressions, found.points, Mode()
            )
        requests = []
        for side in sides(collocation_set):
            moved = replace(found, points=self.engine.beside(found.points, found.normals, side)) if side else found
            factors = self._factors(collocation_set, model, moved)
            requests.append(Rows(collocation_set.expressions, moved.points, found.normals, factors, lines, targets))
        return requests

    def _factors(self, collocation_set: CollocationSet, model: Model, found: Points) -> Array:
        regions = self.problem.space.region_of(found.points[:, self.problem.space_axes])
        weights = found.weights / (len(found) if self.settings.loss.reduction == "mean" else 1)
        sizes = self.sizes[collocation_set.key][:, regions]
        zones = zones_of(self.problem)
        if self._uneven and collocation_set.place == DOMAIN:
            local = local_sizes(self._probe, self.scales, found.points) / _HEADROOM
            if zones is not None:
                # A thin film matters only because its coefficient is large, so that is not divided out.
                local[:, zones.only(zones.levels == 0).hold(found.points)] = 0
            sizes = np.fmax(sizes, local)
        factors = np.sqrt(weights) / sizes
        if zones is not None and self.by_influence and collocation_set.place == DOMAIN:
            factors = factors * zones.influence(found.points)
        if collocation_set.observation is None or (
            model.time_weights and not np.ptp(found.points[:, self.problem.time_axis])
        ):
            factors = factors * self._time_weights(model, found.points)
        return factors * corner_factors(self.problem, model, collocation_set, found.points)

    def _time_weights(self, model: Model, points: Array) -> Array | float:
        if not model.time_weights:
            return 1.0
        times = np.linspace(*self.span, len(model.time_weights))
        return np.exp(np.interp(points[:, self.problem.time_axis], times, np.log(model.time_weights)))

    def _at_nodes(self, found: Points, times: Array) -> Points:
        repeated = found.take(np.repeat(np.arange(len(found)), len(times)))
        repeated.points[:, self.problem.time_axis] = np.resize(times, len(repeated))
        return repeated

    def _stage_rows(self, model: Model, found: Points, lines: Array) -> Rows:
        components, staged = self.problem.components, self._at_nodes(found, self.nodes)
        weights = np.repeat(found.weights, self.stages + 1)
        weights /= len(weights) if self.settings.loss.reduction == "mean" else 1
        weights = weights * self._time_weights(model, self._at_nodes(found, self.nodes[1:]).points) ** 2
        scaled = self.settings.loss.balance == "scaled"
        sizes = np.array([[model.scales[fields.name_of(each)] if scaled else 1.0] for each in components])
        mixing = runge_kutta.mixing(self.stages, len(components), self.span[1] - self.span[0])
        return Rows(
            (*components, *self.rates), staged.points, staged.normals, np.sqrt(weights) / sizes, lines, None, mixing
        )


def _joined(parts: Sequence[Rows]) -> Rows:
    """Groups with the same expressions go through the network together."""
    if len(parts) == 1:
        return parts[0]
    return Rows(
        parts[0].expressions,
        np.concatenate([part.points for part in parts]),
        np.concatenate([part.normals for part in parts]),  # type: ignore[misc]
        np.hstack([part.factors for part in parts]),
        np.hstack([np.broadcast_to(part.lines, part.factors.shape) for part in parts]),
        None if parts[0].targets is None else np.hstack([part.targets for part in parts]),  # type: ignore[misc]
    )
