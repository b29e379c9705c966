"""Whether positions are in the domain, and in which region, as `geometry.domain` decides it."""

from functools import reduce

import numpy as np
import torch
from torch import Tensor

from pinnrun.arrays import Array
from pinnrun.geometry.domain import NO_REGION
from pinnrun.geometry.inequalities import Inequality
from pinnrun.geometry.shapes import Ball, Cuboid, Cylinder, Polygon, Shape
from pinnrun.geometry.solids import Solid
from pinnrun.geometry.space import Space
from pinnrun.portable.formulas import Formulas
from pinnrun.portable.tensors import clipped, constant, mended


class Regions:
    def __init__(self, space: Space) -> None:
        self._domain = space.domain
        conditions = [each for each in self._domain.regions if isinstance(each, Inequality)]
        self._tests = {each: Formulas([each.condition], space.symbols) for each in conditions}

    def is_near(self, positions: Tensor, slack: float) -> Tensor:
        """Of positions in the box: whether each is within that share of its size from the domain."""
        return _distance(self._domain.solid, positions.detach(), slack * self._domain.frame.size) <= 1

    def region_of(self, positions: Tensor) -> Tensor:
        domain, frame = self._domain, self._domain.frame
        if len(domain.regions) < 2:
            return torch.zeros_like(positions.sum(1)).long()
        margin = frame.step * frame.size / 2
        positions = clipped(positions.detach(), frame.low + margin, frame.high - margin)
        index = self._match(positions)
        doubtful = index == NO_REGION
        if not domain.is_box:
            doubtful = doubtful | (_distance(domain.solid, positions, margin / 2) > -1)
        return mended(index, doubtful, self._beside, positions, index).clamp(min=0)

    def _match(self, positions: Tensor) -> Tensor:
        index = torch.full_like(positions[:, 0], NO_REGION).long()
        for number, region in reversed(list(enumerate(self._domain.regions))):
            if region is None:
                index = torch.full_like(index, number)
            elif isinstance(region, Inequality):
                index = torch.where(self._tests[region](positions)[:, 0].bool(), number, index)
            else:
                index = torch.where(_holds(region, positions), number, index)
        return index

    def _beside(self, positions: Tensor, index: Tensor) -> Tensor:
        """That of the first of some positions around each that is well inside."""
        domain, frame = self._domain, self._domain.frame
        shifts = np.array(list(domain.region_shifts()))
        moved = (positions[:, None] + constant(shifts, positions)).flatten(0, 1)
        beside, scale = self._match(moved), frame.step * frame.size / 4
        found = (beside != NO_REGION) & _holds(domain.box, moved) & (_distance(domain.solid, moved, scale) < -1)
        found = torch.cat([found.view(-1, len(shifts)).double(), torch.ones_like(positions[:, :1])], dim=1)
        choices = torch.cat([beside.view(-1, len(shifts)), index[:, None]], dim=1)
        return choices.gather(1, found.argmax(1, keepdim=True))[:, 0]


def _holds(part: Shape | Solid, positions: Tensor) -> Tensor:
    if isinstance(part, Polygon):
        return _within_polygon(part, positions)
    if not isinstance(part, Solid):
        return _distance(part, positions, np.ones(positions.shape[1])) <= 0
    held = _holds(part.steps[0][1], positions)
    for operator, each in part.steps[1:]:
        other = _holds(each, positions)
        held = held | other if operator == "+" else held & (other if operator == "&" else ~other)
    return held


def _distance(part: Shape | Solid, positions: Tensor, scale: Array) -> Tensor:
    """To the outline, negative inside, with each axis in units of its `scale`."""

    def given(values: Array) -> Tensor:
        return constant(values, positions)

    def outward(offsets: Tensor, radius: float) -> Tensor:
        length, scaled = _lengths(offsets), _lengths(offsets * given(scale))
        return (length - radius) / torch.where(length > 0, scaled / length, float(scale.min()))

    if isinstance(part, Solid):
        found = _distance(part.steps[0][1], positions, scale)
        for operator, each in part.steps[1:]:
            other = _distance(each, positions, scale) * (-1 if operator == "-" else 1)
            found = torch.minimum(found, other) if operator == "+" else torch.maximum(found, other)
        return found
    if isinstance(part, Cuboid):
        return (torch.maximum(given(part.low) - positions, positions - given(part.high)) / given(scale)).amax(1)
    if isinstance(part, Ball):
        return outward(positions - given(part.center), part.radius)
    if isinstance(part, Cylinder):
        offsets, direction = positions - given(part.start), given(part.direction)
        along, beyond = (offsets * direction).sum(1), ((positions - given(part.end)) * direction).sum(1)
        ends = (each / float(np.linalg.norm(part.direction * scale)) for each in (-along, beyond))
        return reduce(torch.maximum, ends, outward(offsets - along[:, None] * direction, part.radius))
    assert isinstance(part, Polygon)
    offsets, edges = (positions[:, None] - given(part.vertices)) / given(scale), given(part.edges / scale)
    along = ((offsets * edges).sum(2) / edges.square().sum(1)).clamp(0, 1)
    nearest = _lengths(offsets - along[:, :, None] * edges).amin(1)
    return torch.where(_within_polygon(part, positions), -nearest, nearest)


def _within_polygon(polygon: Polygon, positions: Tensor) -> Tensor:
    """By the count of its edges that lie to the right."""
    slanted, (dx, dy) = polygon.edges[:, 1] != 0, polygon.edges.T
    heights = np.sort([polygon.vertices[:, 1], np.roll(polygon.vertices[:, 1], -1)], axis=0)
    columns = (*polygon.vertices.T, *heights, dx / np.where(slanted, dy, 1))
    x0, y0, low, high, slope = (constant(each[slanted], positions) for each in columns)
    x, y = positions[:, :1], positions[:, 1:]
    crossings = ((y >= low) & (y < high) & (x - x0 < (y - y0) * slope)).double().sum(1)
    return crossings.remainder(2) > 0.5


def _lengths(vectors: Tensor) -> Tensor:
    return vectors.square().sum(-1).sqrt()
