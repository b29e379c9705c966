"""Everything that a problem file names: coordinates, fields, parameters, unknowns, definitions and tables."""

import re
from collections.abc import Callable, Mapping
from functools import cache, partial
from typing import Any, cast

import sympy as sp

from pinnrun.problem import limits
from pinnrun.problem.algebra import folded
from pinnrun.problem.coverage import check_constant
from pinnrun.problem.entries import NAME, Entry, shown
from pinnrun.problem.functions import real_only
from pinnrun.problem.model import Field, Problem, Unknown
from pinnrun.problem.numeric import Evaluator
from pinnrun.problem.reading import check_closed, read_expression, read_number, read_positive, read_real
from pinnrun.problem.scope import Declared, Scope
from pinnrun.problem.slopes import as_whole
from pinnrun.problem.sources import Sources
from pinnrun.problem.symbols import FINAL, INITIAL, REGION
from pinnrun.problem.tables import Table, read_table
from pinnrun.problem.unknowns import declared_unknown, read_unknown
from pinnrun.problem.user_functions import UserFunction, agree
from pinnrun.problem.values import Value, scalar


class Declarations:
    """Declares every name in `scope` at once. Their values are worked out as they are asked for.

    If it is `symbolic`, the parameters that vary are left as symbols.
    """

    def __init__(self, root: Entry, sources: Sources, symbolic: bool = False) -> None:
        self.root = root
        self.coordinates = tuple(sp.Symbol(name, real=True) for name, _ in root["coordinates"].items())
        if not 1 <= len(self.coordinates) <= limits.COORDINATES:
            raise root["coordinates"].fault(f"give 1 to {limits.COORDINATES} of them, each as `x: [low, high]`.")
        self._field_entries = field_entries(root["fields"])
        has_complex = any(entry["complex"].flag() for _, entry in self._field_entries)
        self.scope = Scope(self.coordinates, has_complex, [name for name, _ in root["regions"].items()])
        self.scope.varied_names = [name for name, _ in root["vary"].items()]
        if symbolic:
            constants = [name for name, entry in root["unknowns"].items() if not entry["of"].value]
            self.scope.operators.varied = tuple(sp.Symbol(name, real=True) for name in self.scope.varied_names)
            self.scope.operators.constants = tuple(sp.Symbol(name, real=True) for name in constants)
        self.region_parameters: dict[sp.Symbol, tuple[sp.Expr, ...]] = {}
        if self.scope.regions:
            self.region_parameters[REGION] = tuple(map(sp.Integer, range(len(self.scope.regions))))

        for symbol in self.coordinates:
            self._declare_value(symbol.name, root["coordinates"][symbol.name], symbol)
        for name, entry in self._field_entries:
            value = Field(name, self._components(name, entry)).expression
            self._declare_value(name, entry, value, self.coordinates)
        real = [name for name, entry in self._field_entries if not entry["complex"].flag()]
        for name, entry in root["unknowns"].items():
            self.scope.declare(name, declared_unknown(self.scope, name, entry, real))
        self._declare_parameters()
        for key, entry in root["definitions"].items():
            self._declare_definition(key, entry)
        self._tables = [self._declare_table(key, entry, sources) for key, entry in root["tables"].items()]
        for function in sources.functions.values():
            self._declare_function(function)
        for name, entry in root["outputs"].items():
            self.scope.outputs[entry.check_name(name)] = Declared(
                entry, partial(self._output, entry), of=self.coordinates
            )

        self.ranges = [self._range(entry) for _, entry in root["coordinates"].items()]
        for symbol, (low, high) in zip(self.coordinates, self.ranges, strict=True):
            if symbol.name == "t":
                self.scope.time_ends = {INITIAL: low, FINAL: high}

    def read_tables(self) -> None:
        """Those that nothing uses too, so that their faults show and their rows are kept with the problem."""
        for table in self._tables:
            table()

    def parameters(self) -> dict[str, float]:
        """The real parameters. Every other name is worked out too, so that a fault in an unused one shows."""
        for name, declared in self.scope.declared.items():
            if not declared.arguments:
                with self.scope.reading(declared.entry):
                    self.scope.named(name)
        values = {name: self.scope.named(name) for name, _ in self.root["parameters"].items()}
        return {name: float(scalar(value)) for name, value in values.items() if _is_real_number(value)}

    def fields(self) -> tuple[Field, ...]:
        return tuple(
            Field(
                name,
                self._components(name, entry),
                scale=read_positive(self.scope, entry["scale"]) if entry["scale"].given else None,
                offset=read_number(self.scope, entry["offset"]) if entry["offset"].given else None,
                up_to_constant=entry["up_to"].given and bool(entry["up_to"].choice(["constant"], "a choice here")),
                guess=self._guess(name, entry) if entry["guess"].given else None,
            )
            for name, entry in self._field_entries
        )

    def unknowns(self) -> tuple[Unknown, ...]:
        return tuple(read_unknown(self.scope, *each) for each in self.root["unknowns"].items())

    def _declare_value(self, name: str, entry: Entry, value: Value, of: tuple[sp.Symbol, ...] = ()) -> None:
        self.scope.declare(name, Declared(entry, lambda: value, of=of))

    def _output(self, entry: Entry) -> Value:
        value = self.scope.read(entry)
        if self.scope.varied and isinstance(value, sp.Expr):
            return as_whole(value, self.scope.operators.constants, self.scope.varied)
        return value

    def _components(self, name: str, entry: Entry) -> tuple[sp.Expr, ...]:
        names = [f"{name}.re", f"{name}.im"] if entry["complex"].flag() else [name]
        return tuple(sp.Function(each, real=True)(*self.coordinates) for each in names)

    def _guess(self, name: str, field: Entry) -> sp.Expr:
        guess = read_expression(self.scope, field["guess"])
        check_closed(field["guess"], guess, [*self.coordinates, *self.region_parameters])
        if guess.has(sp.I) and not field["complex"].flag():
            raise field["guess"].fault(f"this is complex, but {name} is real. Declare it with `complex: true`.")
        return guess

    def _range(self, entry: Entry) -> tuple[sp.Expr, sp.Expr]:
        if len(ends := entry.elements()) != 2:
            raise entry.fault(f"got {shown(entry.value)}, but a range is written [low, high].")
        low, high = (read_real(self.scope, end, self.scope.varied) for end in ends)
        if sp.Tuple(low, high).free_symbols:
            return low, high
        if float(high) <= float(low):
            raise entry.fault(f"the range [{float(low):g}, {float(high):g}] is empty. Write [low, high].")
        if float(high) - float(low) < 1 / limits.RANGE or max(-float(low), float(high)) > limits.RANGE:
            raise entry.fault(f"a range's size is from {1 / limits.RANGE:g} to {limits.RANGE:g}. Change the unit.")
        return low, high

    def _declare_parameters(self) -> None:
        regional: dict[str, Entry] = {}
        for _, region in self.root["regions"].items():
            regional = dict(region.having("where", "parameters")["parameters"].items()) | regional
        for name, entry in self.root["parameters"].items():
            if (symbol := sp.Symbol(name, real=True)) in self.scope.varied:
                self._declare_value(name, entry, symbol)
            elif name not in regional:
                self.scope.declare(name, Declared(entry, partial(self._parameter, entry)))
        for name, entry in regional.items():
            self.scope.declare(name, Declared(entry, partial(self._region_parameter, name)))

    def _parameter(self, entry: Entry) -> Value:
        value = self.scope.read(entry)
        for each in value if isinstance(value, tuple) else [value]:
            with entry.blamed():
                scalar(each)
            try:
                check_closed(entry, each, [*self.region_parameters, *self.scope.varied])
            except ValueError as error:
                raise type(error)(f"{error} Move it to `definitions`.") from None
        return value

    def _region_parameter(self, name: str) -> sp.Expr:
        """A Symbol if it is a number in each region. Otherwise a choice by region, whose derivatives are right."""
        values = []
        for index, (_, region) in enumerate(self.root["regions"].items()):
            entry = region["parameters"][name] if region["parameters"][name].given else self.root["parameters"][name]
            if not entry.given:
                raise region.fault(f"{name} has no value here. Give it in every region, or a default in `parameters`.")
            with self.scope.reading(entry):
                value = scalar(self.scope.evaluate(entry.text()))
                here = {symbol: numbers[index] for symbol, numbers in self.region_parameters.items()}
                values.append(folded(value.xreplace(here)))
        if all(map(_is_real_number, values)):
            symbol = sp.Symbol(name, real=True)
            self.region_parameters[symbol] = tuple(values)
            return symbol
        pieces = [(value, index + sp.S.Half > REGION) for index, value in enumerate(values[:-1])]
        return sp.Piecewise(*pieces, (values[-1], True))

    def _declare_definition(self, key: str, entry: Entry) -> None:
        name, arguments = _signature(key, entry)

        def make(*values: Value) -> Value:
            return self.scope.read(entry, dict(zip(arguments, values, strict=True)))

        # One whose arguments are fields may be written without them, as a law may.
        fields = {name for name, _ in self._field_entries}
        bare = not arguments or (fields & set(arguments) and set(arguments) <= fields | {*map(str, self.coordinates)})
        self.scope.declare(name, Declared(entry, make, arguments, self.coordinates if bare else ()))

    def _declare_function(self, function: UserFunction) -> None:
        entry = Entry(f"functions.{function.name}", function.formula)

        @cache
        def is_formula() -> bool:
            """The problem may give one of its words another meaning, and the code may treat a real tensor otherwise."""
            if not entry.given or self.scope.declared.keys() & set(re.findall(rf"({NAME})\(", entry.value)):
                return False
            names = {name: sp.Dummy(real=True) for name in function.arguments}
            known: dict[sp.Basic, Any] = dict(zip(names.values(), function.trials, strict=True))
            written = Evaluator(cast(Problem, None), function.trials.T, known=known)
            return agree(written.values(scalar(self.scope.read(entry, names))), function.marks())

        def make(*values: Value) -> Value:
            reals = [real_only(scalar(value), function.name) for value in values]
            if is_formula():
                return self.scope.read(entry, dict(zip(function.arguments, reals, strict=True)))
            return function.call((0,) * len(reals))(*reals)

        self.scope.declare(function.name, Declared(entry, make, function.arguments))

    def _declare_table(self, key: str, entry: Entry, sources: Sources) -> Callable[[], type[Table]]:
        name, arguments = _signature(key, entry)
        if not 1 <= len(arguments) <= limits.TABLE_ARGUMENTS or name in arguments:
            raise entry.fault(
                f"a table is a function of 1 to {limits.TABLE_ARGUMENTS} arguments. "
                f"Write its key as in `{name}(t)` or `{name}(x, y)`."
            )

        @cache
        def table() -> type[Table]:
            number = partial(read_number, self.scope)
            return read_table(name, arguments, entry, sources, number, self.scope.varying())

        def make(*values: Value) -> Value:
            reals = [real_only(scalar(value), "a table") for value in values]
            check_constant(table(), reals)
            return table()(*reals)

        # A table of coordinates or fields may be written without its arguments.
        owns = [self.scope.declared.get(argument) for argument in arguments]
        along = [
            own and (own.of or tuple(each for each in self.coordinates if each.name == argument))
            for argument, own in zip(arguments, owns, strict=True)
        ]
        of = tuple(dict.fromkeys(each for some in along for each in some or ())) if all(along) else ()
        self.scope.declare(name, Declared(entry, make, arguments, of))
        return table


def _is_real_number(value: Value) -> bool:
    return isinstance(value, sp.Expr) and value.is_number and not value.has(sp.I, sp.Function)


def field_entries(fields: Entry) -> list[tuple[str, Entry]]:
    """A field with no options may be a bare name in a list, or a key with nothing after it."""
    found: list[tuple[str, Entry]] = []
    for item in fields.elements():
        if isinstance(item.value, Mapping):
            found += [(str(name), item[str(name)]) for name in item.value]
        else:
            found.append((item.text(), Entry(fields.key, None)))
    if not 1 <= len(found) <= limits.FIELDS:
        raise fields.fault(f"give 1 to {limits.FIELDS} of them, as in `fields: [u]`.")
    return [(name, entry.having("complex", "scale", "offset", "up_to", "guess")) for name, entry in found]


def _signature(key: str, entry: Entry) -> tuple[str, tuple[str, ...]]:
    match = re.fullmatch(rf"({NAME})\s*(?:\((.*)\))?", key.strip())
    if not match:
        raise entry.fault("a key here has the form `name` or `name(f, g)`.")
    arguments = tuple(entry.check_name(each.strip()) for each in match[2].split(",")) if match[2] is not None else ()
    if len(set(arguments)) < len(arguments):
        raise entry.fault("an argument is named twice. Rename one.")
    return match[1], arguments
