"""Answers and their estimated errors on even points, where the measure of `tolerance` is taken."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from weakref import WeakKeyDictionary

import numpy as np

from pinnrun.arrays import Array
from pinnrun.estimation.constancy import Constancy
from pinnrun.estimation.estimate import Answer
from pinnrun.estimation.singularities import apart_from, unbounded
from pinnrun.estimation.survey_points import (
    at_times,
    centred,
    in_small_cells,
    measured,
    survey_times,
    weighted_positions,
)
from pinnrun.problem.complex_parts import parts
from pinnrun.representation.approximation import Approximation
from pinnrun.residuals.engine import Engine, Mode
from pinnrun.residuals.system import evaluate
from pinnrun.stepping.sample import positions_in, times_in

_Grid = tuple[tuple[float, float], bytes]


@dataclass(frozen=True, eq=False)
class Survey:
    """One window's fields, and their estimated errors, at the same positions at several times: [times, positions].

    Each field's `weights` [positions] sum to 1. They are zero about the corners at which it is `unbounded`.
    """

    points: Array
    values: Mapping[str, Array]
    errors: Mapping[str, Array]
    margin: float
    durations: Array
    weights: Mapping[str, Array]
    unbounded: Mapping[str, Array]


class Surveyor:
    """It keeps each approximation's values while that lives, since one is compared with several others."""

    def __init__(self, engine: Engine) -> None:
        self.engine, self.problem = engine, engine.problem
        self.constancy = Constancy(engine)
        self._values: WeakKeyDictionary[Approximation, dict[_Grid, dict[str, Array]]] = WeakKeyDictionary()

    @cached_property
    def _positions(self) -> tuple[Array, Array]:
        return weighted_positions(self.problem, 8192 if self.problem.time is None else 1024)

    def survey(self, answer: Answer, times: int) -> Survey:
        assert answer.estimate is not None
        problem, pair = self.problem, (answer.approximation, answer.estimate.corrected)
        (start, end), corners = answer.span, {}
        if (windows := pair[0].windows) is None:
            (shares, durations), (positions, even) = survey_times(problem, answer.span, times), self._positions
        else:
            shares, durations = times_in(problem, answer.span, windows)
            positions, even = positions_in(problem, (pair[1].windows or windows).bases[-1])
            positions = problem.join(positions)
        points = at_times(problem, positions, answer.span, shares)
        grid = answer.span, shares.tobytes() + (b"" if windows is None else positions.tobytes())
        tables = [self._known(each, grid, points) for each in pair]
        # A thin layer can hold all of a field's variation, and patches show where one is.
        if problem.time is None and (cells := pair[1].cells or pair[0].cells) is not None:
            more, even = in_small_cells(problem, cells.tree, points[0], even)
            points = np.hstack([points, more[None]])
            for table, each in zip(tables, pair, strict=True) if len(more) else ():
                table |= {name: np.hstack([table[name], row[None]]) for name, row in self._sampled(each, more).items()}
            corners = unbounded(problem, cells, partial(self._sampled, pair[1] if pair[1].cells else pair[0]))
        weights = {
            name: even * apart_from(problem, corners[name], points[0]) if name in corners else even
            for name in tables[0]
        }
        values, better = (
            {name: centred(problem, name, table[name], weights[name]) for name in table} for table in tables
        )
        errors = {
            name: (values[name] - better[name]) * (weights[name] > 0 if name in corners else 1) for name in values
        }
        weights = {name: each / each.sum() for name, each in weights.items()}
        return Survey(
            points, values, errors, answer.estimate.margin, durations * (end - start or 1.0), weights, corners
        )

    def _known(self, approximation: Approximation, grid: _Grid, points: Array) -> dict[str, Array]:
        known = self._values.setdefault(approximation, {})
        if grid not in known:
            known[grid] = self._on_networks(approximation, grid, points) or self._sampled(approximation, points)
        return dict(known[grid])

    def _on_networks(self, patched: Approximation, grid: _Grid, points: Array) -> dict[str, Array] | None:
        """Patches on networks, whose values are often known, if the fields are their plain sum.

        They are summed so even if none are known, or the last digits would depend on where a run was resumed.
        """
        if patched.cells is None or not patched.has_networks or self.problem.ansatz or patched.model.enriched:
            return None
        networks, start = patched.without_patches, len(patched.model.constants)

        def is_alike(other: Approximation) -> bool:
            alike = other.model.subnetworks == networks.model.subnetworks and other.model.scales == patched.model.scales
            return alike and other.vector[start:].cpu().equal(networks.vector[start:].cpu())

        other = next((each for each, known in self._values.items() if grid in known and is_alike(each)), networks)
        under, alone = self._known(other, grid, points), patched.patches_alone
        offsets = {name: each - other.model.offsets[name] for name, each in alone.model.offsets.items()}
        added = self._sampled(Approximation(replace(alone.model, offsets=offsets), alone.vector), points)
        return {name: under[name] + added[name] for name in added}

    def _sampled(self, approximation: Approximation, points: Array) -> dict[str, Array]:
        split = {name: parts(each) for name, each in measured(self.problem).items()}
        wanted = [part for real, imaginary in split.values() for part in [real, imaginary][: 1 + (imaginary != 0)]]
        vector, flat = self.engine.tensor(approximation.vector), points.reshape(-1, points.shape[-1])
        table = evaluate(self.engine, approximation.model, vector, wanted, flat, Mode())
        rows = iter(table.reshape(len(wanted), *points.shape[:-1]))
        return {name: next(rows) if part == 0 else next(rows) + 1j * next(rows) for name, (_, part) in split.items()}
