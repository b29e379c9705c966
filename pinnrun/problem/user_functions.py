"""Torch functions that the user gives from Python, and that expressions call by name."""

import inspect
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import sympy as sp

from pinnrun.arrays import Array
from pinnrun.errors import BadInput
from pinnrun.problem.tracing import formula_of
from pinnrun.user_code import described

_MARKS = 64
_POINTS_AT_ONCE = 65_536


class Call(sp.Function):
    """A derivative, of some `orders` along its arguments, of a function that is not a formula."""

    is_real = True

    function: ClassVar["UserFunction"]
    orders: ClassVar[tuple[int, ...]]

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return self.function.call(tuple(each + (axis == argindex) for axis, each in enumerate(self.orders, 1)))(
            *self.args
        )

    def spelt(self) -> str:
        primes = "'" * self.orders[0] if len(self.orders) == 1 else f"'{list(self.orders)}" * any(self.orders)
        return self.function.name + primes


class UserFunction:
    """`code` takes a tensor [count] for each of its `arguments`, and gives one.

    That of a stored run has `known` marks.
    """

    def __init__(self, name: str, code: Callable[..., Any], known: Array | None = None) -> None:
        self.name, self.code, self._known = name, code, known
        self.arguments = tuple(f"a{index + 1}" for index in range(_count_arguments(code)))
        self._calls: dict[tuple[int, ...], type[Call]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return UserFunction, (self.name, self.code, self._known)

    @cached_property
    def formula(self) -> str | None:
        return formula_of(self.code, self.arguments)

    @cached_property
    def trials(self) -> Array:
        """[arguments, marks] of many sizes."""
        ranks = (np.arange(_MARKS) * (2 * np.arange(len(self.arguments))[:, None] + 1)) % _MARKS
        return 10 ** (6 * ranks / _MARKS - 3)

    def marks(self) -> Array:
        """Its values at the `trials`, by which a stored run knows it again."""
        try:
            return self._derivative((0,) * len(self.arguments), self.trials)
        except BadInput:  # It may refuse arguments that the problem never gives it.
            return np.full(_MARKS, np.nan)

    def check_unchanged(self) -> None:
        """A network that it calls may have been trained on since."""
        if self._known is not None and not agree(self.marks(), self._known):
            raise BadInput(
                f"The function {self.name} gives other values than the one with which this run was made. Give that one."
            )

    def call(self, orders: tuple[int, ...]) -> type[Call]:
        if orders not in self._calls:
            evaluate = staticmethod(lambda *given: self.values(orders, *given))
            members = {"function": self, "orders": orders, "_imp_": evaluate, "nargs": len(orders)}
            self._calls[orders] = type("_".join(["function", self.name, *map(str, orders)]), (Call,), members)
        return self._calls[orders]

    def values(self, orders: tuple[int, ...], *given: Any) -> Array:
        self.check_unchanged()
        arrays = np.broadcast_arrays(*(np.asarray(each, float) for each in given))
        table = np.array([each.ravel() for each in arrays])
        starts = range(0, table.shape[1], _POINTS_AT_ONCE)
        parts = [self._derivative(orders, table[:, start : start + _POINTS_AT_ONCE]) for start in starts]
        return np.concatenate([np.empty(0), *parts]).reshape(arrays[0].shape)

    def on_tensors(self, *arguments: Any) -> Any:
        import torch

        try:
            found = self.code(*arguments)
            found = found if isinstance(found, torch.Tensor) else torch.as_tensor(np.asarray(found))
        except Exception as error:  # The user's code can fail in any way.
            raise BadInput(
                f"the function {self.name} failed on float64 tensors of shape [count]. {described(error)}"
            ) from error
        if found.is_complex() or tuple(found.shape) not in ((), (*arguments[0].shape,), (*arguments[0].shape, 1)):
            raise BadInput(
                f"the function {self.name} gave {found.dtype} of shape {list(found.shape)} for "
                f"{len(arguments[0])} points. Give one real value for each."
            )
        return found.reshape(-1).to(arguments[0].dtype).expand_as(arguments[0])

    def _derivative(self, orders: tuple[int, ...], table: Array) -> Array:
        import torch

        with torch.inference_mode(False), torch.set_grad_enabled(any(orders)):
            arguments = [torch.tensor(row, requires_grad=bool(order)) for row, order in zip(table, orders, strict=True)]
            # Copies, since the function may change its arguments in place.
            found = self.on_tensors(*(each.clone() for each in arguments))
            for axis in np.repeat(np.arange(len(orders)), orders):
                if not found.requires_grad:
                    return np.zeros(table.shape[1])
                (found,) = torch.autograd.grad(found.sum(), arguments[axis], create_graph=True, materialize_grads=True)
            return found.detach().cpu().numpy()


def stored_source(source: Mapping[str, Any]) -> dict[str, Any]:
    """A problem's `source` as a folder holds it: with the marks of each function, and no code."""
    return {**source, "functions": {name: each.marks() for name, each in source.get("functions", {}).items()}}


def with_functions(stored: Mapping[str, Any], given: Mapping[str, Callable[..., Any]]) -> dict[str, Any]:
    """The `source` again, once the user has given each function that it needs."""
    needed = stored.get("functions", {})
    if missing := [ascii(name)[1:-1][:40] for name in needed if name not in given]:
        raise BadInput(
            f"This run needs the Python function{'s' * (len(missing) > 1)} {', '.join(missing)}, which no folder can "
            f'hold.\nOpen it with pinnrun.load(folder, functions={{"{missing[0]}": ...}}), '
            f"or add --function {missing[0]}=FILE:NAME to this command."
        )
    functions = {name: UserFunction(name, given[name], np.asarray(marks)) for name, marks in needed.items()}
    for each in functions.values():
        each.check_unchanged()
    return {**stored, "functions": functions}


def agree(marks: Array, stored: Array) -> bool:
    """To well within the rounding of float32."""
    size = np.median(np.abs(np.nan_to_num(stored)))
    return np.shape(marks) == np.shape(stored) and np.allclose(marks, stored, 1e-5, 1e-6 * size, equal_nan=True)


def _count_arguments(code: Callable[..., Any]) -> int:
    """Those with no default. Torch's own functions have no signature."""
    try:
        parameters = inspect.signature(getattr(code, "forward", code)).parameters.values()
    except ValueError:
        return 1
    positional = (each for each in parameters if each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD))
    return max(sum(each.default is each.empty for each in positional), 1)
