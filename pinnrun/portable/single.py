"""The fields and unknown functions of one solution."""

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import sympy as sp
import torch
from torch import Tensor

from pinnrun.arrays import Array
from pinnrun.loss.windows import SLACK, time_range
from pinnrun.portable.corners import Corners
from pinnrun.portable.formulas import Formulas
from pinnrun.portable.networks import Network
from pinnrun.portable.polynomials import in_patches, in_windows
from pinnrun.portable.regions import Regions
from pinnrun.portable.tensors import clipped, constant, looked_up, mended, moved_to, picked, zeros
from pinnrun.problem.initial import initial_state
from pinnrun.problem.model import Problem
from pinnrun.representation import fields
from pinnrun.representation.model import Subnetwork
from pinnrun.representation.placed_splines import PlacedSplines
from pinnrun.training.solution import Solution

# How far outside the domain a point may lie, as a share of its size, as for `predict`.
OUTSIDE = 1e-6


def as_columns(name: str, parts: Sequence[sp.Expr]) -> dict[str, sp.Expr]:
    return dict(zip([name] if len(parts) == 1 else [f"{name}.re", f"{name}.im"], parts, strict=True))


def parts_of(problem: Problem) -> dict[str, sp.Expr]:
    """Each real component and unknown function, under the name of its column in `predict`."""
    found = {name: part for each in problem.fields for name, part in as_columns(each.name, each.components).items()}
    return found | {each.name: each.symbol for each in fields.functions(problem)}


class Single:
    def __init__(self, solution: Solution) -> None:
        self.problem = problem = solution.problem
        self.inputs = [each.name for each in problem.coordinates]
        self.outputs = list(parts_of(problem))
        self.regions, self._model = Regions(problem.space), solution.approximation.model
        self._corners, weights = Corners(problem, self._model), self._model.unpack(solution.approximation.vector)
        self._layers = [[matrix.cpu().numpy() for matrix in each] for each in weights.layers]
        self._terms = [self._term(*each) for each in zip(self._model.subnetworks, self._layers, strict=True)]
        (first, last), reached = time_range(problem), solution.bounds[-1]
        self._end = math.inf if reached == last else reached + SLACK * (last - first)
        self._end = self._end if len(solution.bounds) > 1 else -math.inf
        symbols = fields.constants(problem, self._model.enriched)
        found = {symbols[name]: sp.Float(each, 17) for name, each in solution.approximation.constants.items()}
        self._forms = {key: each.xreplace(found) for key, each in fields.forms(problem, self._model.enriched).items()}
        self._given = [*problem.coordinates, *problem.region_parameters]
        self._heads = [(head, own) for head, own in enumerate(fields.heads(problem)) if own[0] in self._forms]
        self._formulas = Formulas([*self._forms.values()], [*self._given, *(o for _, own in self._heads for o in own)])

    def __call__(self, points: Tensor) -> Tensor:
        """[points, outputs], which are NaN outside the domain."""
        return torch.where(
            holds(self.problem, self.regions, points, OUTSIDE, points)[:, None], self.at(points), math.nan
        )

    def at(self, points: Tensor) -> Tensor:
        """The same at any points, which are first brought into the box."""
        problem = self.problem
        points = self._corners.for_formulas(clipped(points, problem.low, problem.high))
        regions = self.regions.region_of(picked(points, problem.space_axes))
        given, fed = self._with_parameters(points, regions), self._corners.for_networks(points)
        outputs = [self._head(head, points, fed, regions) for head, _ in self._heads]
        known = dict(zip(self._forms, self._formulas(torch.cat([given, *outputs], dim=1)).unbind(1), strict=True))
        known |= dict(zip(problem.coordinates, points.unbind(1), strict=True))
        for head, law in enumerate(fields.functions(problem), 1):
            if law.is_law:
                arguments = torch.stack([known[each] for each in law.symbol.args], dim=1)
                values = self._head(head, points, arguments, regions)[:, 0]
                known[law.symbol] = values.exp() if law.positive else values
        table = torch.stack([known[each] for each in parts_of(problem).values()], dim=1)
        if self._end == math.inf:
            return table
        return torch.where(picked(points, [problem.time_axis or 0]) <= self._end, table, math.nan)

    def _with_parameters(self, points: Tensor, regions: Tensor) -> Tensor:
        table = np.array(list(self.problem.region_parameters.values()), float)
        return torch.cat([points, looked_up(table.T, regions)], dim=1) if len(table) else points

    def _head(self, head: int, points: Tensor, fed: Tensor, regions: Tensor) -> Tensor:
        """Networks and splines are given what is `fed`, which for a law is its arguments."""
        names, axis = fields.output_names(self.problem)[head], self.problem.time_axis
        total = zeros(points, len(names))
        for subnetwork, term in zip(self._model.subnetworks, self._terms, strict=True):
            if subnetwork.head != head:
                continue
            tests = [regions == subnetwork.region] if subnetwork.region is not None else []
            if subnetwork.span is not None:
                tests.append((points[:, axis] >= subnetwork.span[0]) & (points[:, axis] < subnetwork.span[1]))
            if tests:
                total = total + mended(torch.zeros_like(total), tests[0] & tests[-1], term, points, fed, regions)
            else:
                total = total + term(points, fed, regions)
        scales, offsets = (
            np.array([each[name] for name in names]) for each in (self._model.scales, self._model.offsets)
        )
        return total * constant(scales, points) + constant(offsets, points)

    def _term(self, subnetwork: Subnetwork, layers: list[Array]) -> Callable[[Tensor, Tensor, Tensor], Tensor]:
        """A function of the points, of what is fed, and of the regions."""
        problem = self.problem
        if (cells := subnetwork.cells) is not None:
            return lambda points, _, regions: in_patches(problem, cells, layers[0], points, regions)
        if (windows := subnetwork.windows) is not None:
            stated = {number: each for (number, order), each in initial_state(problem).items() if not order}
            start = Formulas(
                [stated.get(number, sp.nan) for number in range(len(problem.components))],
                [*problem.coordinates, *problem.region_parameters],
            )
            return partial(self._stepped, partial(in_windows, problem, windows, layers[0][0]), start, windows.edges[0])
        if (splines := subnetwork.splines) is not None:
            axes, plain = subnetwork.inputs.axes or range(len(splines.axes)), [(0,) * len(splines.axes)]
            return lambda _, fed, __: (
                PlacedSplines(splines, [fed[:, axis] for axis in axes], plain)
                .forward([constant(layers[0], fed)], False)[0][0]
                .T
            )
        network = Network(problem, subnetwork, layers)
        return lambda _, fed, __: network(fed)

    def _stepped(
        self,
        windows: Callable[[Tensor], Tensor],
        start: Formulas,
        first: float,
        points: Tensor,
        _: Tensor,
        regions: Tensor,
    ) -> Tensor:
        """At the start itself the fields are as stated."""
        values, stated = windows(points), start(self._with_parameters(points.detach(), regions))
        is_stated = (picked(points, [self.problem.time_axis or 0]) == float(first)) & (stated.abs() < math.inf)
        return moved_to(values, torch.where(is_stated, stated, values))


def holds(problem: Problem, regions: Regions, points: Tensor, slack: float, origin: Tensor) -> Tensor:
    """Whether the points are in the box, and their `origin` within the `slack` of the domain."""
    low, high = (constant(each, points) for each in (problem.low, problem.high))
    inside = (torch.maximum(low - points, points - high) <= OUTSIDE * (high - low)).all(1)
    return inside if problem.space.is_box else inside & regions.is_near(picked(origin, problem.space_axes), slack)
