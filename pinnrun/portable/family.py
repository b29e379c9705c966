"""The fields and unknown functions of a family, and its outputs that are one number in each member."""

import math
from functools import cache

import numpy as np
import sympy as sp
import torch
from torch import Tensor

from pinnrun.arrays import Array
from pinnrun.families.answer import FamilyAnswer
from pinnrun.families.reading import MESH_SLACK
from pinnrun.portable.formulas import Formulas
from pinnrun.portable.morphs import Morphing
from pinnrun.portable.regions import Regions
from pinnrun.portable.responses import coefficients
from pinnrun.portable.single import OUTSIDE, Single, as_columns, holds, parts_of
from pinnrun.portable.tensors import clipped, constant, with_columns, zeros
from pinnrun.problem.slopes import solved_parts
from pinnrun.problem.symbols import At, Slope
from pinnrun.training.solution import real_parts


class Members:
    def __init__(self, answer: FamilyAnswer) -> None:
        self._family, self._blend = family, blend = answer.family, answer.blend
        self._parts, self._morphing = parts_of(family.drawn), Morphing(family, blend.morph)
        self._regions = Regions(family.reference.space)
        numbers: dict[str, sp.Expr] = {}
        for name, whole in answer.numbers.items():
            if not any(isinstance(each, At | Slope) for each in solved_parts(whole, family.constants)):
                numbers |= as_columns(name, real_parts(whole))
        self._solved = solved_parts(sp.Tuple(*numbers.values()), family.constants)
        self._numbers = Formulas(list(numbers.values()), [*family.symbols, *self._solved]) if numbers else None
        self._responses = {each: blend.of(each).response for each in (*self._parts.values(), *self._solved)}
        used = {int(number) for each in self._responses.values() if each for number in each.skeleton}
        self._members = {number: Single(blend.members[number].solution) for number in used}
        self.inputs = [*(each.name for each in family.drawn.coordinates), *family.ranges.names]
        self.outputs = [*self._parts, *numbers]

    def __call__(self, table: Tensor) -> Tensor:
        """[points, outputs], which are NaN outside the family. A number needs only its design to be inside."""
        ranges, count = self._family.ranges, len(self._family.drawn.coordinates)
        points, designs = table[:, :count], table[:, count:]
        low, high = (constant(each, table) for each in ranges.limits)
        allowed, designs = ((designs >= low) & (designs <= high)).all(1), clipped(designs, *ranges.limits)
        boxed = self._morphing.boxed(points, designs)
        origin = self._morphing.origin(boxed, designs)
        slack = OUTSIDE if self._blend.morph.mesh is None else MESH_SLACK
        inside = allowed & holds(self._family.reference, self._regions, boxed, slack, origin)
        found = [torch.where(inside[:, None], self._fields(origin, designs), math.nan)]
        if self._numbers is not None:
            solved = [self._amounts(each, designs)[:, :1] for each in self._solved]
            found.append(torch.where(allowed[:, None], self._numbers(torch.cat([designs, *solved], dim=1)), math.nan))
        return torch.cat(found, dim=1)

    def _amounts(self, part: sp.Expr, designs: Tensor) -> Tensor:
        response = self._responses[part]
        return zeros(designs, 1) + math.nan if response is None else coefficients(response, designs)

    def _fields(self, origin: Tensor, designs: Tensor) -> Tensor:
        spots = self._morphing.spots(origin)
        read = cache(lambda each: self._read(each, self._morphing.image(origin, spots, self._blend.designs[each])))
        columns = []
        for column, part in enumerate(self._parts.values()):
            amounts, response = self._amounts(part, designs), self._responses[part]
            columns.append(amounts[:, 0])
            if response is not None and len(response.skeleton):
                values = torch.stack([read(each)[:, column] for each in response.skeleton.tolist()], dim=1)
                shapes = (values - constant(response.centres, origin)) / constant(response.spreads, origin)
                columns[-1] = columns[-1] + (amounts[:, 1:] * shapes).sum(1)
        return torch.stack(columns, dim=1)

    def _read(self, number: int, points: Tensor) -> Tensor:
        """As `Comparison.read`, for all parts."""
        member, problem = self._blend.members[number], self._family.drawn
        values = self._members[number].at(points + constant(self._blend.comparison.nudge, points))
        floating = [part for each in problem.fields if each.up_to_constant for part in each.components]
        if floating and (axes := problem.space_axes):
            position = self._blend.morph.carrier(self._blend.comparison.gauge)(member.design[None])[:, axes]
            gauge = with_columns(points, axes, zeros(points, 1) + constant(position, points))
            chosen = np.array([float(each in floating) for each in self._parts.values()])
            values = values - self._members[number].at(gauge) * constant(chosen, points)
        return values * member.state.sign


class OneMember:
    def __init__(self, members: Members, design: Array) -> None:
        self._members, self._design = members, design
        self.inputs, self.outputs = members.inputs[: -len(design)], members.outputs

    def __call__(self, points: Tensor) -> Tensor:
        return self._members(torch.cat([points, zeros(points, 1) + constant(self._design, points)], dim=1))
