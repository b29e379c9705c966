"""The `unknowns` of a problem file: constants, functions of coordinates and laws, with what is known of each."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import sympy as sp
from sympy.core.function import AppliedUndef

from pinnrun.errors import BadInput
from pinnrun.problem import limits
from pinnrun.problem.entries import Entry, shown
from pinnrun.problem.functions import real_only
from pinnrun.problem.laws import Law, law
from pinnrun.problem.model import Unknown
from pinnrun.problem.reading import read_expression, read_number, read_positive, read_real
from pinnrun.problem.scope import Declared, Scope
from pinnrun.problem.symbols import Nonlocal
from pinnrun.problem.values import Value, scalar


def declared_unknown(scope: Scope, name: str, entry: Entry, fields: Sequence[str]) -> Declared:
    """`fields` are the names of the real fields."""
    entry.having("positive", "of", "truth", "range", "std", "length", "per_case", required=["guess"])
    coordinates = [each.name for each in scope.coordinates]
    given = [item.choice([*coordinates, *fields], "a coordinate or a real field") for item in entry["of"].elements()]
    if not set(given) & set(fields):
        of = tuple(each for each in scope.coordinates if each.name in given)
        symbol = sp.Function(name, real=True)(*of) if of else sp.Symbol(name, real=True)
        return Declared(entry, lambda: symbol, of=of)
    if len(arguments := tuple(dict.fromkeys(given))) > limits.LAW_ARGUMENTS:
        raise entry["of"].fault(f"got {len(arguments)} names, but a law has at most {limits.LAW_ARGUMENTS} arguments.")

    def make(*values: Value) -> Value:
        reals = [real_only(scalar(value), "a law") for value in values]
        if any(each.has(Law) for each in reals):
            raise BadInput(f"the argument of the law {name} holds a law. Give that argument a field of its own.")
        return law(name, (0,) * len(reals))(*reals)

    return Declared(entry, make, arguments, scope.coordinates)


def read_unknown(scope: Scope, name: str, entry: Entry) -> Unknown:
    declared, positive = scope.declared[name], entry["positive"].flag()
    symbol = scalar(declared.make(*map(scope.named, declared.arguments)))
    guess = (read_positive if positive else read_number)(scope, entry["guess"])
    unknown = Unknown(
        name,
        symbol,
        guess,
        positive,
        declared.of,
        truth=_truth(scope, entry["truth"], declared) if entry["truth"].given else None,
        std=read_positive(scope, entry["std"]) if entry["std"].given else None,
        lengths=_lengths(scope, entry["length"], declared.arguments or [each.name for each in declared.of]),
    )
    return _bounded(scope, entry["range"], unknown) if entry["range"].given else unknown


def _truth(scope: Scope, entry: Entry, declared: Declared) -> sp.Expr:
    if not declared.arguments:
        return read_real(scope, entry, declared.of)
    form = read_expression(scope, entry)
    rest = form.xreplace({scope.named(name): sp.Dummy(real=True) for name in declared.arguments})
    if (
        form.has(sp.Derivative, Nonlocal, sp.I)
        or not all(each.is_Dummy for each in rest.free_symbols)
        or rest.has(AppliedUndef)
    ):
        raise entry.fault(f"a law's truth is a real function of its arguments alone: {', '.join(declared.arguments)}.")
    return form


def _lengths(scope: Scope, entry: Entry, arguments: Sequence[str]) -> tuple[float | None, ...]:
    if entry.given and not arguments:
        raise entry.fault("a constant has no length. Remove it, or make this a function with `of`.")
    if isinstance(entry.value, Mapping):
        entry.having(*arguments)
    entries = [entry[name] if isinstance(entry.value, Mapping) else entry for name in arguments]
    return tuple(read_positive(scope, each) if each.given else None for each in entries)


def _bounded(scope: Scope, entry: Entry, unknown: Unknown) -> Unknown:
    if unknown.of:
        raise entry.fault("only a constant has a range. `positive: true` keeps a function above zero.")
    if len(ends := entry.elements()) != 2:
        raise entry.fault(f"got {shown(entry.value)}, but a range is written [low, high].")
    low, high = (read_number(scope, end) for end in ends)
    if not low < high:
        raise entry.fault(f"the range [{low:g}, {high:g}] is empty. Write [low, high].")
    if unknown.positive and low < 0:
        raise entry.fault(f"it reaches {low:g}, but the unknown is `positive`. Change one of them.")
    if not low <= unknown.guess <= high:
        raise entry.fault(f"the guess {unknown.guess:g} is outside [{low:g}, {high:g}]. Change one of them.")
    # A range of more than a decade is one of magnitudes, and is searched as such.
    return replace(unknown, bounds=(low, high), positive=unknown.positive or 0 < 10 * low < high)
