"""Expressions of the problem on tensors, with its tables and its Python functions."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import sympy as sp
import torch
from torch import Tensor

from pinnrun.errors import BadInput
from pinnrun.portable.b_splines import products
from pinnrun.portable.tensors import constant, looked_up, with_ones
from pinnrun.problem.interpolation import Grid, Scattered
from pinnrun.problem.tables import Table
from pinnrun.problem.user_functions import Call
from pinnrun.representation.program import Program, Value


class Formulas:
    """Of the `given` symbols, or other parts of them."""

    def __init__(self, expressions: Sequence[sp.Basic], given: Sequence[sp.Expr]) -> None:
        names = {each: sp.Dummy(real=True) for each in given}
        own = [sp.sympify(each).xreplace(names) for each in expressions]
        self._program = Program(own, [], list(names.values()), _implemented)

    def each(self, table: Tensor) -> list[Value]:
        """`table` has a column for each of what is given."""
        return self._program.run(self._program.prepare([]), table.unbind(1))

    def __call__(self, table: Tensor) -> Tensor:
        """[points, expressions]"""
        blank = torch.zeros_like(table[:, 0])
        return torch.stack([each if isinstance(each, Tensor) else blank + each for each in self.each(table)], dim=1)


def _implemented(node: Table | Call) -> Callable[..., Value]:
    if any(node.orders):
        raise BadInput(f"{node.spelt()} is part of this answer, and only a table or function itself can be exported.")
    function = node.function.on_tensors if isinstance(node, Call) else partial(_tabulated, type(node))

    def called(*arguments: Value) -> Value:
        if not (tensors := [each for each in arguments if isinstance(each, Tensor)]):
            return float(node._imp_(*arguments))
        if isinstance(node, Call):
            node.function.check_unchanged()
        return function(*(torch.zeros_like(tensors[0]) + each for each in arguments))

    return called


def _tabulated(table: type[Table], *arguments: Tensor) -> Tensor:
    rows, points = table.rows, torch.stack(arguments, dim=1)
    low, high = (constant(each, points) for each in ((rows.low, rows.high) if table.holds else rows.extent))
    points = torch.where(points < low, low, torch.where(points > high, high, points))
    if isinstance(rows, Grid):
        spline = rows.b_spline
        axes = [(knots, 3, np.arange(size)) for knots, size in zip(spline.t, spline.c.shape, strict=True)]
        columns, values = products(axes, points)
        return (looked_up(spline.c.ravel(), columns) * values).sum(1)
    assert isinstance(rows, Scattered)
    weights, plane = (constant(each[:, None], points) for each in rows.coefficients)
    shares = (points - constant(rows.low, points)) / constant(rows.high - rows.low, points)
    squares = (shares[:, None] - constant(rows.shares(rows.points), points)).square().sum(2)
    return (squares**1.5 @ weights + with_ones(shares) @ plane)[:, 0]
