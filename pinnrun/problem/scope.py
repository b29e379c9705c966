"""Gives a syntax tree its meaning: the names that a problem declares, and SymPy values for expressions in them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import sympy as sp

from pinnrun.errors import BadInput, suggestion
from pinnrun.problem import limits
from pinnrun.problem.algebra import folded, measure, number, too_large
from pinnrun.problem.entries import BadEntry, Entry, shown
from pinnrun.problem.functions import FUNCTIONS, real_only
from pinnrun.problem.grammar import Node, parse
from pinnrun.problem.operators import OPERATORS, Operators, comparing
from pinnrun.problem.symbols import DOMAIN, FINAL, INITIAL, REGION, normal
from pinnrun.problem.values import Value, combine, scalar
from pinnrun.problem.workarounds import PAST

Bound = Mapping[str, Value]


@dataclass(frozen=True)
class Declared:
    """`make` gives the value, from a function's `arguments` if it has any; `of` are those of a value at a point.

    A name with neither is a constant or a coordinate: it has no derivative such as `k_x`, and cannot be called.
    """

    entry: Entry
    make: Callable[..., Value]
    arguments: tuple[str, ...] = ()
    of: tuple[sp.Symbol, ...] = ()


class Scope:
    """A name is worked out when it is first used, so that the order of the file does not matter."""

    def __init__(self, coordinates: tuple[sp.Symbol, ...], has_complex: bool, regions: Sequence[str]) -> None:
        self.coordinates = coordinates
        self.has_complex = has_complex
        self.regions = list(regions)
        self.operators = Operators(coordinates)
        self.declared: dict[str, Declared] = {}
        # Outputs may repeat a definition's name, and yield to every other meaning of theirs.
        self.outputs: dict[str, Declared] = {}
        self.time_ends: dict[str, sp.Expr] = {}
        self.used: set[str] = set()
        self.varied_names: list[str] = []
        self._constants: dict[str, Value] = {"pi": sp.pi, **({"i": sp.I} if has_complex else {})}
        self._constants |= {f"n{each.name}": normal(each) for each in self.operators.space}
        self._values: dict[str, tuple[Value, list[tuple[sp.Expr, sp.Symbol]]]] = {}
        self._open: list[Declared] = []

    def declare(self, name: str, declared: Declared) -> None:
        declared.entry.check_name(name)
        if name in self.declared:
            raise declared.entry.fault(f"{name} is already declared in `{self.declared[name].entry.key}`. Rename one.")
        self.declared[name] = declared

    @property
    def varied(self) -> tuple[sp.Symbol, ...]:
        """The parameters that are left as symbols."""
        return self.operators.varied

    def varying(self) -> list[str]:
        """The names that have a value at each point."""
        found = [name for name, declared in (self.outputs | self.declared).items() if declared.of]
        return [*(each.name for each in self.coordinates), *found]

    def read(self, entry: Entry, bound: Bound | None = None) -> Value:
        """The value of an entry's expression. A list is a vector."""
        with self.reading(entry):
            if isinstance(entry.value, list) and entry.value:
                return tuple(scalar(self.evaluate(item.text(), bound)) for item in entry.elements())
            return self.evaluate(entry.text(), bound)

    def evaluate(self, text: str, bound: Bound | None = None) -> Value:
        return self._value(parse(text), bound or {})

    @contextmanager
    def reading(self, entry: Entry) -> Iterator[None]:
        """Names the entry, and quotes it, in whatever goes wrong inside."""
        try:
            yield
        except BadEntry:
            raise
        except BadInput as error:
            raise entry.fault(f"in {shown(entry.value)},\n{error}") from None
        except RecursionError:
            raise entry.fault(str(too_large())) from None
        except (ArithmeticError, TypeError, ValueError, NotImplementedError):
            # SymPy's ways to refuse such things as a comparison with a root that is never real.
            raise entry.fault(f"{shown(entry.value)} has no real value. Check its roots and logarithms.") from None

    def named(self, name: str, bound: Bound | None = None) -> Value:
        bound = bound or {}
        if name in bound:
            return bound[name]
        if name in self._constants and name not in self.declared:
            return self._constants[name]
        if declared := self.declared.get(name) or self.outputs.get(name):
            return self._made(name, declared)
        if derivative := self._as_derivative(name, bound):
            return self.operators.derivative(self.named(derivative[0], bound), derivative[1])
        raise BadInput(self._unknown(name, bound))

    def _made(self, name: str, declared: Declared) -> Value:
        if len(declared.arguments) > 0 and not declared.of:
            raise BadInput(f"{name} is a function. Give its arguments: {name}({', '.join(declared.arguments)}).")
        self.used.add(name)
        switched = self.operators.switched
        if name in self._values:
            switched += self._values[name][1]
        else:
            start = len(switched)
            with self._inside(declared):
                value = declared.make(*map(self.named, declared.arguments))
            self._values[name] = value, list(dict.fromkeys(switched[start:]))
        return self._values[name][0]

    @contextmanager
    def _inside(self, declared: Declared) -> Iterator[None]:
        if any(each is declared for each in self._open):
            names = [each.entry.key.rpartition(".")[2] for each in (*self._open, declared)]
            circle = " -> ".join(names[names.index(names[-1]) :][-8:])
            raise declared.entry.fault(f"this depends on itself: {circle}. Give one of them a value of its own.")
        if len(self._open) >= limits.DEFINITION_NESTING:
            raise declared.entry.fault(f"names are defined by one another more than {limits.DEFINITION_NESTING} deep.")
        self._open.append(declared)
        try:
            yield
        finally:
            self._open.pop()

    def _as_derivative(self, name: str, bound: Bound) -> tuple[str, list[sp.Symbol]] | None:
        """`psi_xyt` as psi and its coordinates. The longest declared stem wins."""
        stem, along = name, []
        while "_" in stem:
            stem, _, suffix = stem.rpartition("_")
            if not (more := _spelled(suffix, self.coordinates)):
                return None
            along += more
            if stem in bound:
                return stem, along
            if declared := self.declared.get(stem) or self.outputs.get(stem):
                return (stem, along) if set(along) <= set(declared.of) else None
        return None

    def _unknown(self, name: str, bound: Bound) -> str:
        stem, _, suffix = name.rpartition("_")
        known = [*bound, *self.declared, *self.outputs, *self._constants]
        start = f"{shown(name)[1:-1]} is not declared."
        if name in FUNCTIONS or name in OPERATORS:
            return f"{start} The function of that name needs its arguments: {name}(...)."
        if name == "i":
            return f"{start} It is the imaginary unit only where a field has `complex: true`."
        hint = suggestion(name, known)
        if stem in self.declared and suffix and hint in (suggestion("", known), suggestion(stem, [stem])):
            along = ", ".join(map(str, self.declared[stem].of))
            return f"{start} " + (f"{stem} has derivatives along {along}." if along else f"{stem} has no derivatives.")
        return f"{start} {hint}"

    def _value(self, node: Node, bound: Bound) -> Value:
        self.operators.spend(1)
        if node.kind == "number":
            return number(float(node.text))
        if node.kind == "name":
            value = self.named(node.text, bound)
        elif node.kind == "call":
            value = self._call(node, bound)
        else:
            value = combine(node.kind, node.text, [self._value(child, bound) for child in node.children])
        for each in value if isinstance(value, tuple) else (value,):
            measure(each, self.operators.sizes)
            if not self.has_complex and node.kind in ("call", "power") and each.has(sp.I):
                raise BadInput("this is not a real number. Check its roots, powers and logarithms.")
        return value

    def _call(self, node: Node, bound: Bound) -> Value:
        name = node.text
        declared = None if name in bound else self.declared.get(name)
        # A constant cannot be called, so a diameter `d` leaves d(f, x) its meaning.
        built_in = not (declared and (declared.arguments or declared.of)) and (name in FUNCTIONS or name in OPERATORS)
        if built_in and name == "integral":
            timed = len(self.operators.space) < len(self.coordinates)
            if timed and (not self.operators.space or any(each.text == "t" for each in node.children[1:])):
                raise BadInput(f"integral works over space, and not over the time t.\n{PAST}")
            _check_count(node, *OPERATORS[name])
            return self._integral(self._value(node.children[0], bound), node.children[1:])
        if built_in and name == "d" and any(self._is_varied(each, bound) for each in node.children[1:]):
            return self._total_derivative(node, bound)
        values = [self._value(child, bound) for child in node.children]
        if built_in and name in OPERATORS:
            _check_count(node, *OPERATORS[name])
            return self.operators.apply(name, values)
        if built_in:
            function = FUNCTIONS[name]
            _check_count(node, function.fewest, function.most)
            arguments = [
                scalar(value) if function.takes_complex else real_only(scalar(value), name) for value in values
            ]
            if name in ("min", "max"):
                self.operators.spend(comparing(arguments))
            return folded(function.apply(*arguments))
        if declared and declared.arguments:
            _check_count(node, len(declared.arguments), len(declared.arguments))
            self.used.add(name)
            with self._inside(declared):
                return declared.make(*values)
        return self._at(name, values, bound)

    def _is_varied(self, node: Node, bound: Bound) -> bool:
        return node.kind == "name" and node.text in self.varied_names and node.text not in bound

    def _total_derivative(self, node: Node, bound: Bound) -> Value:
        value = self._value(node.children[0], bound)
        if sum(self._is_varied(each, bound) for each in node.children[1:]) > 2:
            raise BadInput("d(f, ...) takes at most two parameters.")
        for each in node.children[1:]:
            if self._is_varied(each, bound):
                value = self.operators.slope(value, each.text)
            else:
                value = self.operators.apply("d", [value, self._value(each, bound)])
        return value

    def _at(self, name: str, position: Sequence[Value], bound: Bound) -> Value:
        derivative = None if name in self.declared else self._as_derivative(name, bound)
        stem = derivative[0] if derivative else name
        declared = self.declared.get(stem) or self.outputs.get(stem)
        if stem not in bound and not declared:
            callable_names = [each for each, entry in self.declared.items() if entry.arguments or entry.of]
            raise BadInput(
                f"{shown(name)} is not a function. {suggestion(name, [*FUNCTIONS, *OPERATORS, *callable_names])}"
            )
        of = declared.of if declared and stem not in bound else self.coordinates
        if not of:
            raise BadInput(f"{name} is not a function. A product needs its *, as in {name}*(...).")
        if len(position) == len(self.coordinates) != len(of):
            of = self.coordinates
        if len(position) != len(of):
            raise BadInput(f"a value at a point is written {name}({', '.join(map(str, of))}). A product needs its *.")
        return self.operators.at(self.named(name, bound), dict(zip(of, map(scalar, position), strict=True)))

    def _integral(self, value: Value, places: Sequence[Node]) -> Value:
        if places and places[0].kind != "name":
            raise BadInput("integral(f, PLACE) takes the name of a place, such as xmax or boundary.")
        place = places[0].text if places else DOMAIN
        if place in (INITIAL, FINAL) and place in self.time_ends:
            time = next(each for each in self.coordinates if each.name == "t")
            return self.operators.at(self.operators.integral(value, DOMAIN), {time: self.time_ends[place]})
        if place in self.regions:
            inside = sp.Piecewise((1, abs(REGION - self.regions.index(place)) < sp.S.Half), (0, True))
            return self.operators.integral(combine("product", "", [inside, value]), DOMAIN)
        return self.operators.integral(value, place)


def _spelled(suffix: str, coordinates: Sequence[sp.Symbol]) -> list[sp.Symbol] | None:
    """The coordinates whose names make up `suffix`, if there are such."""
    readings: dict[int, list[sp.Symbol]] = {0: []}
    for start in range(len(suffix)):
        for each in coordinates:
            if start in readings and suffix.startswith(each.name, start):
                readings.setdefault(start + len(each.name), [*readings[start], each])
    return readings.get(len(suffix))


def _check_count(call: Node, fewest: int, most: int) -> None:
    if not fewest <= len(call.children) <= most:
        wanted = f"{fewest} to {most} arguments" if most > fewest else f"{fewest} argument{'s' * (fewest > 1)}"
        raise BadInput(f"{call.text} takes {wanted}, but has {len(call.children)}.")
