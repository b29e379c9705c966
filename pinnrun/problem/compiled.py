"""SymPy expressions as NumPy functions."""

from collections.abc import Callable, Sequence
from functools import reduce

import numpy as np
import sympy as sp

from pinnrun.arrays import Array

# Beyond the square, NumPy's power is many times slower than a few products.
_WHOLE_POWER = sp.Function("whole_power", real=True)


def _is_small_power(node: sp.Basic) -> bool:
    return bool(node.is_Pow and node.exp.is_Integer and 3 <= node.exp <= 6 and not node.has(sp.I))


def _special(name: str) -> Callable[[Array], Array]:
    def function(values: Array) -> Array:
        from scipy import special

        return getattr(special, name)(values)

    return function


def compile_expressions(arguments: Sequence[sp.Symbol], expressions: Sequence[sp.Expr]) -> Callable[..., list[Array]]:
    """A function of one array for each argument. A result has only the shape of the arguments that it uses."""
    functions = {
        "Step": lambda values: np.where(values >= 0, 1.0, 0.0),
        # As for a step, derivatives are taken away from a kink.
        "DiracDelta": lambda values, order=0: 0.0 * values,
        "erf": _special("erf"),
        "erfc": _special("erfc"),
        "reduce": reduce,
        _WHOLE_POWER.name: lambda base, exponent: reduce(np.multiply, [base] * exponent),
    }
    # SymPy prints a double with 15 digits, which does not give it back.
    exact = [each.xreplace({number: sp.Float(number, 17) for number in each.atoms(sp.Float)}) for each in expressions]
    quick = [each.replace(_is_small_power, lambda power: _WHOLE_POWER(*power.args)) for each in exact]
    # SymPy's own dummies are numbered as they come, and a sum's order and its rounding would follow their names.
    names = {each: sp.Symbol(f"_{index:04d}", real=True) for index, each in enumerate(arguments)}
    named = [each.xreplace(names) for each in quick]
    return sp.lambdify(list(names.values()), named, [functions, "numpy"], docstring_limit=0)
