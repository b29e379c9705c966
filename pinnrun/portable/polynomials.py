"""The answers that are polynomials piece by piece: patches, and the windows of a stepped one."""

from functools import partial, reduce

import numpy as np
import torch
from torch import Tensor

from pinnrun.arrays import Array
from pinnrun.portable.b_splines import products
from pinnrun.portable.tensors import clipped, constant, looked_up, mended, picked, zeros
from pinnrun.problem.model import Problem
from pinnrun.representation.cells import FARTHEST, Cells
from pinnrun.representation.knots import Basis, Knots
from pinnrun.representation.legendre import degrees
from pinnrun.representation.stepped import Windows


def legendre_values(along: Tensor, degree: int) -> Tensor:
    """[..., degree + 1]"""
    values = [torch.ones_like(along), along]
    for order in range(2, degree + 1):
        values.append(values[-1] * along * ((2 * order - 1) / order) - values[-2] * ((order - 1) / order))
    return torch.stack(values[: degree + 1], dim=-1)


def in_patches(problem: Problem, cells: Cells, matrix: Array, points: Tensor, regions: Tensor) -> Tensor:
    """[points, outputs]"""
    patches = _patch_of(cells, points.detach(), regions)
    offsets = points - looked_up((cells.low + cells.high) / 2, patches)
    if problem.periodic:
        periods = (problem.high - problem.low) * [each in problem.periodic for each in problem.coordinates]
        turns = (offsets.detach() / constant(problem.high - problem.low, points) * (1 - 1e-9)).round()
        offsets = offsets - constant(periods, points) * turns
    local = (2 * offsets / looked_up(cells.sides, patches)).clamp(-FARTHEST, FARTHEST)
    values, powers = legendre_values(local, cells.degree), degrees(points.shape[1], cells.degree)
    basis = reduce(torch.mul, (picked(values[:, axis], own) for axis, own in enumerate(powers.T)))
    basis = basis * constant(np.sqrt(2.0 * powers + 1).prod(axis=1), points)
    table = constant(matrix.reshape(len(matrix), len(cells), cells.terms), points)
    return (table.index_select(1, patches) * basis).sum(2).T


def in_windows(problem: Problem, windows: Windows, coefficients: Array, points: Tensor) -> Tensor:
    """[points, components]"""
    times = points[:, problem.time_axis]
    window = torch.searchsorted(constant(windows.edges[1:-1], points), times.detach().contiguous())
    shares = (times - looked_up(windows.edges, window)) / looked_up(np.diff(windows.edges), window)
    given = legendre_values(2 * shares - 1, windows.terms - 1), looked_up(windows.starts, window), points
    found, used, flat = (
        zeros(points, len(problem.components)),
        looked_up(windows.used, window),
        constant(coefficients, points),
    )
    for number in np.unique(windows.used).tolist():
        found = mended(found, used == number, partial(_on_basis, problem, windows.bases[number], flat), *given)
    return found


def _on_basis(problem: Problem, basis: Basis, flat: Tensor, in_time: Tensor, starts: Tensor, points: Tensor) -> Tensor:
    firsts, found = starts[:, None] + constant(basis.size * np.arange(in_time.shape[1]), points), []
    for own, start in zip(basis.knots, basis.starts, strict=False):
        along = [_within(each, points[:, axis]) for each, axis in zip(own, problem.space_axes, strict=True)]
        axes = [(each.vector, each.degree, np.arange(len(each.vector)) % each.size) for each in own]
        columns, values = products(axes, torch.stack(along, dim=1) if along else points)
        table = flat[firsts[:, :, None] + (columns + start)[:, None]]
        found.append(((table * values[:, None]).sum(2) * in_time).sum(1))
    return torch.stack(found, dim=1)


def _within(knots: Knots, along: Tensor) -> Tensor:
    low, high = float(knots.edges[0]), float(knots.edges[-1])
    along = low + (along - low).remainder(high - low) if knots.periodic else along
    return clipped(along, low, np.nextafter(high, low))


def _patch_of(cells: Cells, points: Tensor, regions: Tensor) -> Tensor:
    tree, nodes, level = cells.tree, torch.zeros_like(regions), np.zeros(1, int)
    is_leaf = tree.child == 0
    # A leaf leads to itself, so that all points can take as many steps as the deepest does.
    children = np.where(is_leaf, np.arange(len(is_leaf)), tree.child)
    cuts = np.where(is_leaf, np.inf, tree.high[tree.child, tree.axis])
    while len(level := tree.child[level[~is_leaf[level]]]):
        along = points.gather(1, looked_up(tree.axis, nodes)[:, None])[:, 0]
        nodes, level = looked_up(children, nodes) + (along >= looked_up(cuts, nodes)).long(), np.r_[level, level + 1]
    width = cells.table.shape[1]
    found = looked_up(cells.table.ravel(), nodes * width + regions.clamp(max=width - 1))

    def nearest(points: Tensor, regions: Tensor) -> Tensor:
        low, high, size = (constant(each, points) for each in (cells.low, cells.high, tree.high[0] - tree.low[0]))
        gaps = torch.maximum(low - points[:, None], points[:, None] - high).clamp(min=0) / size
        return (gaps.sum(2) + (constant(cells.region, points) != regions[:, None]).double()).argmin(1)

    return mended(found, found < 0, nearest, points, regions)
