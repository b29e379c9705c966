"""SymPy expressions as a list of torch operations. No text is generated or executed."""

import operator
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

import sympy as sp
import torch
from torch import Tensor

from pinnrun.errors import BadInput
from pinnrun.problem.symbols import Step

Value = Tensor | float

_UNARY: dict[type, Callable[[Tensor], Tensor]] = {
    sp.sin: torch.sin,
    sp.cos: torch.cos,
    sp.tan: torch.tan,
    sp.cot: lambda x: 1 / torch.tan(x),
    sp.asin: torch.asin,
    sp.acos: torch.acos,
    sp.atan: torch.atan,
    sp.sinh: torch.sinh,
    sp.cosh: torch.cosh,
    sp.tanh: torch.tanh,
    sp.sech: lambda x: 1 / torch.cosh(x),
    sp.exp: torch.exp,
    sp.log: torch.log,
    sp.Abs: torch.abs,
    sp.sign: torch.sign,
    sp.erf: torch.erf,
    sp.erfc: torch.erfc,
    sp.Not: torch.logical_not,
    # Every value here is real, though SymPy cannot always tell.
    sp.re: torch.positive,
    sp.conjugate: torch.positive,
    sp.im: torch.zeros_like,
    sp.arg: lambda x: torch.angle(x),
    Step: lambda x: (x >= 0).to(x.dtype),
    sp.Heaviside: lambda x: (1 + torch.sign(x)) / 2,
    sp.DiracDelta: torch.zeros_like,
}


def _like(first: Value, second: Value) -> tuple[Tensor, Tensor]:
    model = first if isinstance(first, Tensor) else second
    assert isinstance(model, Tensor)
    convert = partial(torch.as_tensor, dtype=model.dtype, device=model.device)
    return convert(first), convert(second)


def _where(condition: Tensor, first: Value, second: Value) -> Tensor:
    if not isinstance(first, Tensor) and not isinstance(second, Tensor):
        first = torch.full_like(condition, first, dtype=torch.float64)
    return torch.where(condition, first, second)


_BINARY: dict[type, Callable[[Any, Any], Any]] = {
    sp.Add: operator.add,
    sp.Mul: operator.mul,
    sp.Pow: operator.pow,
    sp.atan2: lambda y, x: torch.atan2(*_like(y, x)),
    sp.Min: lambda a, b: torch.minimum(*_like(a, b)),
    sp.Max: lambda a, b: torch.maximum(*_like(a, b)),
    sp.And: operator.and_,
    sp.Or: operator.or_,
    sp.StrictLessThan: operator.lt,
    sp.LessThan: operator.le,
    sp.StrictGreaterThan: operator.gt,
    sp.GreaterThan: operator.ge,
    sp.Eq: operator.eq,
    sp.Ne: operator.ne,
}


def _through_numpy(function: Callable[..., Any], *arguments: Value) -> Value:
    values = function(*(each.double().cpu().numpy() if isinstance(each, Tensor) else each for each in arguments))
    model = next((each for each in arguments if isinstance(each, Tensor)), None)
    return float(values) if model is None else torch.as_tensor(values, dtype=model.dtype, device=model.device)


class Program:
    """Expressions of `fixed` and `varying` symbols. What depends on the fixed ones alone is computed once.

    `implemented` gives the function for a table or a call of the user's code.
    """

    def __init__(
        self,
        expressions: Sequence[sp.Basic],
        fixed: Sequence[sp.Symbol],
        varying: Sequence[sp.Symbol] = (),
        implemented: Callable[[Any], Callable[..., Value]] = lambda node: partial(_through_numpy, node._imp_),
    ) -> None:
        self._implemented = implemented
        self._slots = {symbol: slot for slot, symbol in enumerate([*fixed, *varying])}
        self._start: list[Any] = [None] * len(self._slots)
        self._inputs = slice(len(fixed), len(self._slots))
        self._varying = set(range(len(fixed), len(self._slots)))
        self._once: list[tuple[int, Callable[..., Any], tuple[int, ...]]] = []
        self._always: list[tuple[int, Callable[..., Any], tuple[int, ...]]] = []
        self._outputs: list[int] = []
        self._ends = [0]
        for expression in expressions:
            self._outputs.append(self._slot(expression))
            self._ends.append(len(self._always))
        self._read = {slot for *_, arguments in self._always for slot in arguments} | set(self._outputs)

    def prepare(self, fixed: Sequence[Tensor], dtype: torch.dtype = torch.float64) -> list[Any]:
        """The fixed part, computed from float64 values and then rounded to `dtype`."""
        values = [*fixed, *self._start[len(fixed) :]]
        for slot, function, arguments in self._once:
            values[slot] = function(*(values[argument] for argument in arguments))
        for slot, value in enumerate(values):
            if slot not in self._read:
                values[slot] = None
            elif isinstance(value, Tensor) and value.dtype != dtype and value.is_floating_point():
                values[slot] = value.to(dtype)
        return values

    def run(self, prepared: list[Any], varying: Sequence[Tensor] = (), count: int | None = None) -> list[Value]:
        """The first `count` expressions. One that is a plain number stays a float."""
        values = prepared.copy()
        values[self._inputs] = varying
        for slot, function, arguments in self._always[: self._ends[-1 if count is None else count]]:
            values[slot] = function(*[values[argument] for argument in arguments])
        return [values[slot] for slot in self._outputs[:count]]

    def _slot(self, node: sp.Basic) -> int:
        if node not in self._slots:
            self._slots[node] = self._translate(node)
        return self._slots[node]

    def _translate(self, node: sp.Basic) -> int:
        if node.is_number and not node.atoms(sp.Function) - node.atoms(*_UNARY, *_BINARY):
            number = complex(node) if node.is_finite else complex("nan")
            return self._constant(number.real if number.imag == 0 else float("nan"))
        if isinstance(node, sp.Piecewise):
            result = self._constant(float("nan"))
            for value, condition in reversed(node.args):
                chosen = self._slot(value)
                result = chosen if condition == sp.true else self._emit(_where, self._slot(condition), chosen, result)
            return result
        if isinstance(node, sp.ITE):
            return self._slot(node.to_nnf())
        if type(node) in _UNARY:
            return self._emit(_UNARY[type(node)], self._slot(node.args[0]))
        if type(node) in _BINARY:
            slots = [self._slot(argument) for argument in node.args]
            if node.is_Add or node.is_Mul:
                slots.sort(key=self._varying.__contains__)
            return reduce(partial(self._emit, _BINARY[type(node)]), slots)
        if hasattr(node, "_imp_"):
            if node.is_number:
                return self._constant(float(node._imp_(*map(float, node.args))))
            return self._emit(self._implemented(node), *map(self._slot, node.args))
        raise BadInput(f"{node} has no value here. Normals and jumps belong on a boundary or an interface.")

    def _constant(self, value: float) -> int:
        self._start.append(value)
        return len(self._start) - 1

    def _emit(self, function: Callable[..., Any], *arguments: int) -> int:
        slot = len(self._start)
        self._start.append(None)
        if self._varying.intersection(arguments):
            self._varying.add(slot)
        (self._always if slot in self._varying else self._once).append((slot, function, arguments))
        return slot
