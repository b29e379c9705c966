"""Points on a singular corner take the limit from inside, as in `representation.singular`."""

import numpy as np
import torch
from torch import Tensor

from pinnrun.arrays import Array
from pinnrun.portable.tensors import constant, moved_to, picked, with_columns
from pinnrun.problem.model import Problem
from pinnrun.representation.inputs import CORE
from pinnrun.representation.model import Model
from pinnrun.representation.singular import SingularPoints


class Corners:
    def __init__(self, problem: Problem, model: Model) -> None:
        singular, self._space = SingularPoints(problem), problem.space_axes
        self._cores = [each for each in singular.corners(model) if not each.diffusivity]
        middle = (problem.low + problem.high) / 2
        self._ways_out = []
        for corner in self._cores:
            on = middle.copy()
            on[list(corner.axes)] = corner.position
            self._ways_out.append(singular.for_networks(on[None], model)[0, list(corner.axes)])
        self._poles: list[tuple[Array, Array]] = []
        if singular.is_rough and self._space:
            ends = np.array([problem.space.low, problem.space.high]) if len(self._space) == 1 else None
            places = problem.space.corners() if ends is None else ends
            moved = singular.for_formulas(problem.join(places, middle[problem.time_axis or 0]))[:, self._space]
            self._poles = [pair for pair in zip(places, moved, strict=True) if (pair[0] != pair[1]).any()]

    def for_formulas(self, points: Tensor) -> Tensor:
        for place, inside in self._poles:
            positions = picked(points, self._space)
            on = (positions - constant(place, points)).abs().amax(1, keepdim=True) == 0
            moved = torch.where(on, constant(inside, points), positions)
            points = moved_to(points, with_columns(points, self._space, moved))
        return points

    def for_networks(self, points: Tensor) -> Tensor:
        for corner, way_out in zip(self._cores, self._ways_out, strict=True):
            own, position = picked(points.detach(), corner.axes), constant(np.array(corner.position), points)
            radii, core = (own - position).square().sum(1, keepdim=True).sqrt(), CORE * corner.size
            moved = torch.where(radii < core, position + (own - position) / radii * core, own)
            moved = torch.where(radii > 0, moved, constant(way_out, points))
            points = moved_to(points, with_columns(points, list(corner.axes), moved))
        return points
