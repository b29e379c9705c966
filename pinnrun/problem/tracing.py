"""A torch function written out in the problem language, if it is a formula.

Its jumps, kinks and narrow peaks are then found as those of any other expression are.
"""

import math
from collections.abc import Callable
from functools import partial, partialmethod
from numbers import Real
from typing import Any

from pinnrun.problem import limits
from pinnrun.problem.grammar import parse

_SAME = (
    "sin",
    "cos",
    "tan",
    "sinh",
    "cosh",
    "tanh",
    "asin",
    "acos",
    "atan",
    "exp",
    "log",
    "sqrt",
    "abs",
    "erf",
    "erfc",
)
# By torch's names. A {number} is that argument as a value.
_VALUES = {
    **{name: f"{name}({{0}})" for name in _SAME},
    **{f"arc{name}": f"a{name}({{0}})" for name in ("sin", "cos", "tan")},
    **dict.fromkeys(("pos", "float", "double", "clone"), "{0}"),
    **dict.fromkeys(("div", "truediv"), "({0}/{1})"),
    **dict.fromkeys(("maximum", "max", "clamp_min"), "max({0}, {1})"),
    **dict.fromkeys(("minimum", "min", "clamp_max"), "min({0}, {1})"),
    "add": "({0} + {1})",
    "sub": "({0} - {1})",
    "mul": "({0}*{1})",
    "pow": "({0}^{1})",
    "neg": "(-{0})",
    "square": "({0}^2)",
    "reciprocal": "(1/{0})",
    "rsqrt": "(1/sqrt({0}))",
    "log10": "(log({0})/log(10))",
    "log1p": "log(1 + {0})",
    "expm1": "(exp({0}) - 1)",
    "sigmoid": "((1 + tanh({0}/2))/2)",
    "relu": "max({0}, 0)",
    "sign": "where({0} > 0, 1, where({0} < 0, -1, 0))",
    "heaviside": "where({0} > 0, 1, where({0} < 0, 0, {1}))",
    "hypot": "sqrt({0}^2 + {1}^2)",
    "atan2": "atan2({0}, {1})",
    "zeros_like": "(0*{0})",
    "ones_like": "(1 + 0*{0})",
    "full_like": "({1} + 0*{0})",
}
_COMPARISONS = {"lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_CONNECTIVES = {"and": "({0} and {1})", "or": "({0} or {1})", "not": "(not {0})", "invert": "(not {0})"}
_OPERATORS = ("add", "sub", "mul", "truediv", "pow", "and", "or")


class _Symbolic:
    """Stands for a tensor, and holds the text of how it was computed."""

    # NumPy's numbers then leave an operator to this class.
    __array_ufunc__ = None

    def __init__(self, text: str, is_condition: bool = False) -> None:
        if len(text) > limits.EXPRESSION_LENGTH:
            raise NotImplementedError
        self.text, self.is_condition = text, is_condition

    @classmethod
    def __torch_function__(cls, function: Any, _: Any, arguments: tuple = (), keywords: Any = None) -> "_Symbolic":
        return _applied(function.__name__.strip("_"), *arguments, **(keywords or {}))

    def __getattr__(self, name: str) -> Callable[..., "_Symbolic"]:
        return partial(_applied, name, self)

    def __bool__(self) -> bool:
        raise NotImplementedError

    def __eq__(self, other: object) -> bool:
        raise NotImplementedError

    def _in_place(self, _: Any) -> "_Symbolic":
        """Another name for this tensor would change with it."""
        raise NotImplementedError

    def _operated(self, name: str, reflected: bool, *others: Any) -> "_Symbolic":
        return _applied(name, *others, self) if reflected else _applied(name, self, *others)


for _name in (*_OPERATORS, *_COMPARISONS, "neg", "pos", "abs", "invert"):
    setattr(_Symbolic, f"__{_name}__", partialmethod(_Symbolic._operated, _name, False))
for _name in _OPERATORS:
    setattr(_Symbolic, f"__r{_name}__", partialmethod(_Symbolic._operated, _name, True))
    setattr(_Symbolic, f"__i{_name}__", _Symbolic._in_place)


def formula_of(function: Callable[..., Any], arguments: tuple[str, ...]) -> str | None:
    try:
        text = _value(function(*map(_Symbolic, arguments)))
        parse(text)
    except Exception:  # Whatever is not a formula fails in its own way, and is then called on tensors.
        return None
    return text


def _applied(name: str, *arguments: Any, **keywords: Any) -> _Symbolic:
    if name in ("clamp", "clip"):
        return _clamped(*arguments, **keywords)
    if any(value for key, value in keywords.items() if key == "inplace") or keywords.keys() - {"inplace"}:
        raise NotImplementedError
    if name == "where" and len(arguments) == 3:
        return _Symbolic(f"where({_condition(arguments[0])}, {_value(arguments[1])}, {_value(arguments[2])})")
    if name in _COMPARISONS:
        left, right = map(_value, arguments)
        return _Symbolic(f"({left} {_COMPARISONS[name]} {right})", True)
    if (connective := name.removeprefix("logical_")) in _CONNECTIVES:
        return _Symbolic(_CONNECTIVES[connective].format(*map(_condition, arguments)), True)
    # The second argument of max(x, 0) is an axis, and a sum of two conditions is a condition.
    by_axis = name in ("max", "min") and isinstance(arguments[-1], int)
    logical = name == "add" and all(isinstance(each, _Symbolic) and each.is_condition for each in arguments)
    if by_axis or logical or len(arguments) != 1 + ("{1}" in _VALUES[name]):
        raise NotImplementedError
    return _Symbolic(_VALUES[name].format(*map(_value, arguments)))


def _clamped(value: Any, min: Any = None, max: Any = None) -> _Symbolic:
    value = value if min is None else _applied("maximum", value, min)
    return value if max is None else _applied("minimum", value, max)


def _condition(value: Any) -> str:
    if not (isinstance(value, _Symbolic) and value.is_condition):
        raise NotImplementedError
    return value.text


def _value(value: Any) -> str:
    if isinstance(value, _Symbolic):
        return f"where({value.text}, 1, 0)" if value.is_condition else value.text
    if not math.isfinite(number := float(value if isinstance(value, Real) else value.item())):
        raise NotImplementedError
    return f"({number!r})" if number < 0 else repr(abs(number))
