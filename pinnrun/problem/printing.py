"""Writes an expression in the language of problem files."""

import sympy as sp
from sympy.core.function import AppliedUndef
from sympy.printing.precedence import PRECEDENCE
from sympy.printing.str import StrPrinter

from pinnrun.problem.laws import Law
from pinnrun.problem.symbols import DOMAIN, At, Over
from pinnrun.problem.tables import Table
from pinnrun.problem.user_functions import Call


def written(expression: sp.Basic, digits: int = 6) -> str:
    return _Printer(digits).doprint(expression).replace("**", "^")


class _Printer(StrPrinter):
    def __init__(self, digits: int) -> None:
        super().__init__()
        self.digits = digits

    def _call(self, name: str, *arguments: sp.Basic) -> str:
        return f"{name}({self.stringify(arguments, ', ')})"

    def _print_Float(self, number: sp.Float) -> str:
        return f"{float(number):.{self.digits}g}"

    def _print_Exp1(self, _: sp.Expr) -> str:
        return "exp(1)"

    def _print_ImaginaryUnit(self, _: sp.Expr) -> str:
        return "i"

    def _print_Symbol(self, symbol: sp.Symbol) -> str:
        return str(symbol.name).replace("[", "").replace("]", "")

    def _print_Function(self, call: sp.Function) -> str:
        if isinstance(call, Law):
            return self._call(call.func.__name__, *call.args)
        if isinstance(call, AppliedUndef):
            return str(call.func.__name__)
        name = call.spelt() if isinstance(call, Table | Call) else call.func.__name__.lower()
        return self._call(name, *call.args)

    def _print_Min(self, call: sp.Expr) -> str:
        return self._call(call.func.__name__.lower(), *call.args)

    _print_Max = _print_Jump = _print_Min

    def _print_Derivative(self, derivative: sp.Derivative) -> str:
        name, dot, part = self._print(derivative.expr).partition(".")
        order = derivative.expr.args.index
        return f"{name}_{''.join(map(str, sorted(derivative.variables, key=order)))}{dot}{part}"

    def _print_Piecewise(self, choice: sp.Piecewise) -> str:
        *pieces, (last, _) = choice.args
        text = self._print(last)
        for value, condition in reversed(pieces):
            text = f"where({self._print(condition)}, {self._print(value)}, {text})"
        return str(text)

    def _print_And(self, condition: sp.And) -> str:
        return str(self.stringify(condition.args, " and ", PRECEDENCE["And"]))

    def _print_Or(self, condition: sp.Or) -> str:
        return str(self.stringify(condition.args, " or ", PRECEDENCE["Or"]))

    def _print_Not(self, condition: sp.Not) -> str:
        return f"not ({self._print(condition.args[0])})"

    def _print_At(self, point: At) -> str:
        inner = self._print(point.inner)
        plain = isinstance(point.inner, AppliedUndef | sp.Derivative) and not isinstance(point.inner, Law)
        return self._call(inner if plain else f"({inner})", *point.position)

    def _print_Over(self, integral: Over) -> str:
        return f"integral({self._print(integral.inner)}{'' if integral.place == DOMAIN else ', ' + integral.place})"
