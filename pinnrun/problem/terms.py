"""Equations, conditions and constraints become the named terms of the loss."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import sympy as sp
from sympy.core.function import AppliedUndef

from pinnrun.errors import BadInput, suggestion
from pinnrun.geometry.space import Space
from pinnrun.problem import limits
from pinnrun.problem.complex_parts import parts
from pinnrun.problem.entries import Entry, shown
from pinnrun.problem.grammar import sides
from pinnrun.problem.model import Term
from pinnrun.problem.reading import check_fits_place, finished
from pinnrun.problem.scope import Scope
from pinnrun.problem.symbols import DOMAIN, FINAL, INITIAL, INTERFACE, NOWHERE, Slope
from pinnrun.problem.values import Value, scalar, vector
from pinnrun.problem.workarounds import MOVING

OPEN = "open"


@dataclass(frozen=True)
class Stated:
    """A term with its entry, and whatever it differentiates that might jump, each with the coordinate."""

    term: Term
    entry: Entry
    switched: tuple[tuple[sp.Expr, sp.Symbol], ...]


def is_open(entry: Entry) -> bool:
    """Whether a place says that it has no condition, or none but those in its list, on purpose."""
    return any(item.value == OPEN for item in entry.elements())


def condition_places(conditions: Entry, space: Space, has_time: bool) -> dict[str, Entry]:
    """Each place that a key of `conditions` names, with that key's entry."""
    valid = [name for name in (*space.place_names, *([INITIAL, FINAL] if has_time else [])) if name != DOMAIN]
    places: dict[str, Entry] = {}
    for key, entry in conditions.items():
        for name in (each.strip() for each in key.split(",")):
            if name in places:
                raise entry.fault(f"{name} is also named in `{places[name].key}`. Give its conditions in one list.")
            if name in (INITIAL, FINAL) and not has_time:
                raise entry.fault(f"{name} is a place in time, but no coordinate is called t. Rename the time to t.")
            if name == DOMAIN:
                raise entry.fault("what holds throughout the domain belongs in `equations`.")
            if name not in (INITIAL, FINAL):
                if not space.dimension:
                    raise entry.fault(f"{shown(name)} is not a place. {suggestion(name, [INITIAL, FINAL])}")
                if name != "rest":
                    _check_place(entry, space, name, valid)
            places[name] = entry
    return places


def _check_place(entry: Entry, space: Space, name: str, valid: Sequence[str]) -> None:
    if name not in valid and INITIAL in valid and re.search(r"[=(]", name):
        raise entry.fault(f"{shown(name)} is not a place. A condition holds on a face or a shape.\n{MOVING}")
    if name not in valid and suggestion(name, valid) in (f"Did you mean {each}?" for each in (INITIAL, FINAL)):
        raise entry.fault(f"{shown(name)} is not a place. {suggestion(name, valid)}")
    with entry.blamed():
        space.place(name)


def read_terms(scope: Scope, root: Entry, places: dict[str, Entry]) -> list[Stated]:
    wanted = [(name, DOMAIN, entry) for name, entry in root["equations"].items()]
    wanted += [(name, name, entry) for name, entry in places.items() if entry.value not in (OPEN, [OPEN])]
    wanted += [(name, NOWHERE, entry) for name, entry in root["constraints"].items()]
    _check_names([(name, entry) for name, _, entry in wanted] + root["observations"].items())
    return [_term(scope, name, place, entry) for name, place, entry in wanted]


def _check_names(named: Sequence[tuple[str, Entry]]) -> None:
    taken = {"total": "the sum of all terms"}
    for name, entry in named:
        if not re.fullmatch(r"\w[\w -]*", name) or len(name) > limits.NAME_LENGTH:
            raise entry.fault(f"a term's name has at most {limits.NAME_LENGTH} letters, digits, _, - and spaces.")
        if name in taken:
            raise entry.fault(f"in the loss, {name} is already the name of {taken[name]}. Rename this one.")
        taken[name] = f"`{entry.key}`"


def _term(scope: Scope, name: str, place: str, entry: Entry) -> Stated:
    if not entry.elements():
        raise entry.fault(f"the list is empty. Give an equation, or `{OPEN}` for a boundary that has none.")
    items = [item for item in entry.elements() if item.value != OPEN or place in (DOMAIN, NOWHERE)]
    if place in (DOMAIN, NOWHERE) and isinstance(entry.value, list) and len(items) == 1:
        raise entry.fault(
            f"got a list that holds only {shown(items[0].value)}. YAML reads a leading `- ` as a list, which loses the "
            "sign: write the equation on the line of its name, as in `wave: -u_xx = f`."
        )
    scope.operators.switched.clear()
    relations: list[tuple[sp.Expr, sp.Expr]] = []
    residuals: list[sp.Expr] = []
    for item in items:
        with scope.reading(item):
            for left, right in _paired(*map(scope.evaluate, sides(item.text()))):
                relations.append((finished(left), finished(right)))
                residuals += _residuals(scope, left - right, place)
    texts = tuple(item.text() for item in items)
    term = Term(name, place, tuple(residuals), tuple(relations), texts)
    return Stated(term, entry, tuple(dict.fromkeys(scope.operators.switched)))


def _paired(left: Value, right: Value) -> list[tuple[sp.Expr, sp.Expr]]:
    if not isinstance(left, tuple):
        return [(scalar(left), scalar(right))]
    return list(zip(left, (sp.S.Zero,) * len(left) if right == 0 else vector(right, len(left)), strict=True))


def _residuals(scope: Scope, difference: sp.Expr, place: str) -> list[sp.Expr]:
    if difference.has(Slope):
        raise BadInput("a derivative by a parameter belongs in `outputs`, since each member is solved by itself.")
    check_fits_place(difference, place, place not in (DOMAIN, NOWHERE, INITIAL, FINAL) or place == INTERFACE)
    if place == NOWHERE and (loose := difference.free_symbols & set(scope.operators.space)):
        raise BadInput(
            f"a constraint is made of integrals and point values, but this depends on {min(map(str, loose))}. "
            "Put it in `equations` or `conditions`."
        )
    residuals = [finished(part) for part in parts(difference) if part != 0]
    unknowns = {name for name, declared in scope.declared.items() if declared.entry.key.startswith("unknowns.")}
    if not residuals or not all(
        each.has(AppliedUndef) or unknowns & {symbol.name for symbol in each.free_symbols} for each in residuals
    ):
        raise BadInput("no field or unknown is left in this equation, or in its imaginary part, so it settles nothing.")
    return residuals
