"""The parts of the language that know the coordinates: derivatives, point values, integrals and jumps."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import sympy as sp
from sympy.core.function import AppliedUndef
from sympy.core.relational import Relational
from sympy.core.symbol import Str

from pinnrun.errors import BadInput
from pinnrun.problem import limits
from pinnrun.problem.algebra import measure, order_too_high
from pinnrun.problem.calculus import differentiate
from pinnrun.problem.complex_parts import parts
from pinnrun.problem.slopes import total
from pinnrun.problem.symbols import NET, At, Jump, Nonlocal, Over, Slope, Step, normal
from pinnrun.problem.values import Value, componentwise, condition, scalar, vector
from pinnrun.problem.workarounds import MOVING

# The fewest and the most arguments of each.
OPERATORS = {
    "d": (2, 100),
    "lap": (1, 1),
    "grad": (1, 1),
    "div": (1, 1),
    "dot": (2, 2),
    "dn": (1, 1),
    "jump": (1, 1),
    "where": (3, 3),
    "integral": (1, 2),
}


def comparing(values: Sequence[sp.Basic]) -> int:
    """The work of a min or a max. SymPy tries to order each pair, which is as slow as a hundred operations."""
    count = sum(len(each.args) if isinstance(each, sp.Min | sp.Max) else not each.is_number for each in values)
    return 100 * count * (count - 1) // 2


@dataclass
class Operators:
    """Also keeps the count of the work done for one problem, and what was differentiated across a possible jump."""

    coordinates: tuple[sp.Symbol, ...]
    switched: list[tuple[sp.Expr, sp.Symbol]] = field(default_factory=list)
    sizes: dict[sp.Basic, tuple[int, int]] = field(default_factory=dict)
    work: int = 0
    # In a family's own expressions, the parameters that vary and the unknown constants.
    varied: tuple[sp.Symbol, ...] = ()
    constants: tuple[sp.Symbol, ...] = ()

    @property
    def space(self) -> tuple[sp.Symbol, ...]:
        return tuple(each for each in self.coordinates if each.name != "t")

    def spend(self, work: int) -> None:
        self.work += work
        if self.work > limits.WORK:
            raise BadInput(
                f"writing out the definitions and derivatives passes the limit of {limits.WORK:,} operations for a "
                "problem. Give a part of this a field of its own."
            )

    def apply(self, name: str, values: Sequence[Value]) -> Value:
        first = values[0]
        match name:
            case "d":
                return self.derivative(first, [self._coordinate(value) for value in values[1:]])
            case "where":
                if condition(first).has(sp.Piecewise):
                    # SymPy multiplies out a choice inside a condition.
                    self.spend(300 * len(condition(first).atoms(Relational)) ** 2)
                return sp.Piecewise((scalar(values[1]), condition(first)), (scalar(values[2]), True))
            case "jump":
                return componentwise(lambda value: _by_parts(Jump, value), first)
            case "dn":
                self._need_space(name)
                return componentwise(lambda f: sp.Add(*(normal(x) * self._along(f, x) for x in self.space)), first)
        self._need_cartesian(name)
        match name:
            case "lap":
                return componentwise(lambda f: sp.Add(*(self._along(f, x, x) for x in self.space)), first)
            case "grad":
                return tuple(self._along(scalar(first), x) for x in self.space)
            case "div":
                return sp.Add(*map(self._along, vector(first, len(self.space)), self.space))
        left = vector(first)
        return sp.Add(*map(sp.Mul, left, vector(values[1], len(left))))

    def derivative(self, value: Value, along: Sequence[sp.Symbol]) -> Value:
        if len(along) > limits.DERIVATIVE_ORDER:
            raise order_too_high()
        return componentwise(lambda each: self._along(each, *along), value)

    def slope(self, value: Value, name: str) -> Value:
        """By a parameter that varies. One member cannot tell it, so there it is left standing."""
        parameter = sp.Symbol(name, real=True)
        if not self.varied:
            return componentwise(lambda each: _by_parts(lambda part: Slope(part, parameter), each), value)
        self.spend(sum(measure(each, self.sizes)[0] for each in (value if isinstance(value, tuple) else [value])))
        return componentwise(lambda each: total(each, parameter, self.constants), value)

    def at(self, value: Value, moved: dict[sp.Symbol, sp.Expr]) -> Value:
        """The value where some coordinates are replaced."""
        position = sp.Tuple(*(moved.get(each, each) for each in self.coordinates))
        known = {*self.coordinates, *self.varied}
        if position.has(AppliedUndef, Nonlocal, sp.I) or not position.free_symbols <= known:
            moves = position.has(AppliedUndef) and self.space and len(self.space) < len(self.coordinates)
            hint = f"\n{MOVING}" if moves else ""
            raise BadInput(f"a point is given by numbers, parameters and coordinates, as in u(0, t).{hint}")

        def there(inner: sp.Expr) -> sp.Expr:
            if position == self.coordinates:
                return inner
            if not inner.has(AppliedUndef, Nonlocal) and inner.free_symbols <= known:
                return inner.xreplace(moved)
            return At(inner, sp.Tuple(*self.coordinates), position)

        return componentwise(lambda each: _by_parts(there, each), value)

    def integral(self, value: Value, place: str) -> Value:
        self._need_space("integral")
        return componentwise(lambda f: _by_parts(lambda part: Over(part, sp.Tuple(*self.space), Str(place)), f), value)

    def _along(self, expression: sp.Expr, *coordinates: sp.Symbol) -> sp.Expr:
        if expression.has(NET):
            raise BadInput("an ansatz cannot hold a derivative of `net`.")
        for coordinate in coordinates:
            size, depth = measure(expression, self.sizes)
            # The product and chain rules repeat a subexpression once for each level above it.
            self.spend(
                size * depth + sum(len(each.args) * comparing(each.args) for each in expression.atoms(sp.Min, sp.Max))
            )
            if expression.has(Step, sp.Piecewise):
                self.switched.append((expression, coordinate))
            expression = differentiate(expression, coordinate)
        return expression

    def _coordinate(self, value: Value) -> sp.Symbol:
        if value not in self.coordinates:
            names = ", ".join(map(str, self.coordinates)) + "".join(f", or the varied {each}" for each in self.varied)
            raise BadInput(
                f"d(f, ...) differentiates along coordinates: {names}. For another direction, write a definition "
                "such as `dr(f): (x*d(f, x) + y*d(f, y))/r`."
            )
        return value

    def _need_space(self, name: str) -> None:
        if not self.space:
            raise BadInput(f"{name} works over space, and this problem has only the time t.")

    def _need_cartesian(self, name: str) -> None:
        self._need_space(name)
        if others := [each.name for each in self.space if each.name not in ("x", "y", "z")]:
            raise BadInput(
                f"{name} is Cartesian, over x, y and z, but this problem has the coordinate {others[0]}. Write the "
                "operator out: the cylindrical Laplacian is d(r*u_r, r)/r + u_thetatheta/r^2 + u_zz."
            )


def _by_parts(linear: Callable[[sp.Expr], sp.Expr], value: sp.Expr) -> sp.Expr:
    real, imaginary = (part if part == 0 else linear(part) for part in parts(value))
    return real + sp.I * imaginary
