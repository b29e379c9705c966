"""Derivatives of real expressions, taken away from their jumps and kinks."""

from collections.abc import Callable

import sympy as sp

from pinnrun.problem.symbols import Nonlocal, Step

# What SymPy's own simplifications bring in, in the functions of the language.
_FOREIGN: dict[type, Callable[..., sp.Basic]] = {
    sp.sign: lambda value: Step(value) - Step(-value),
    sp.Heaviside: lambda value, *_: (1 + Step(value) - Step(-value)) / 2,
    sp.cot: lambda value: sp.cos(value) / sp.sin(value),
    sp.coth: lambda value: 1 / sp.tanh(value),
    sp.csch: lambda value: 1 / sp.sinh(value),
    sp.sec: lambda value: 1 / sp.cos(value),
    sp.re: lambda value: value,
    sp.im: lambda value: sp.S.Zero,
    sp.ITE: lambda condition, first, second: (condition & first) | (~condition & second),
}


class _Magnitude(sp.Function):
    """Stands in for Abs, whose derivative SymPy fills with re and im unless it can prove the argument real."""

    is_real = True

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return Step(self.args[0]) - Step(-self.args[0])


def magnitude(value: sp.Expr) -> sp.Expr:
    """|value| for a real value, in a form that stays real under SymPy's `diff`."""
    plain = value.xreplace({each: sp.Dummy(real=True) for each in value.atoms(sp.Derivative)})
    if plain.is_real and not (result := sp.Abs(value)).has(sp.re, sp.im, sp.arg, sp.conjugate):
        return result
    return sp.Max(value, -value)


def differentiate(expression: sp.Expr, *coordinates: sp.Symbol) -> sp.Expr:
    for coordinate in coordinates:
        if expression.has(sp.Abs):
            expression = expression.replace(sp.Abs, _Magnitude).diff(coordinate).replace(_Magnitude, magnitude)
        else:
            expression = expression.diff(coordinate)
        expression = native(expression)
    return expression


def native(expression: sp.Basic) -> sp.Basic:
    """The same value, with no function that the language lacks."""
    if expression.has(*_FOREIGN):
        expression = expression.replace(
            lambda each: each.func in _FOREIGN, lambda each: _FOREIGN[each.func](*each.args)
        )
    return expression.xreplace({each: sp.S.Zero for each in expression.atoms(Nonlocal) if each.inner == 0})
