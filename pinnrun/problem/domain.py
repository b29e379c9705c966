"""The geometric keys of a problem file, read into a Space."""

import re
from typing import Any

import numpy as np
import sympy as sp

from pinnrun.geometry.shapes import make_shape
from pinnrun.geometry.space import Space
from pinnrun.problem import limits
from pinnrun.problem.declarations import Declarations
from pinnrun.problem.entries import NAME, Entry, shown
from pinnrun.problem.reading import read_condition, read_number
from pinnrun.problem.scope import Scope
from pinnrun.problem.symbols import FINAL, INITIAL


def read_periodic(names: Declarations) -> tuple[sp.Symbol, ...]:
    valid = [each.name for each in names.coordinates]
    chosen = [item.choice(valid, "a coordinate") for item in names.root["periodic"].elements()]
    return tuple(each for each in names.coordinates if each.name in chosen)


def read_space(names: Declarations, periodic: tuple[sp.Symbol, ...]) -> Space:
    root, scope = names.root, names.scope
    symbols = scope.operators.space
    ranges = np.array([names.ranges[names.coordinates.index(each)] for each in symbols], float).reshape(-1, 2)
    for key in ("shapes", "domain", "places", "regions"):
        if root[key].value and not symbols:
            raise root[key].fault("this needs coordinates in space, and the problem has only the time t. Remove it.")
        for name, entry in root[key].items() if key != "domain" else ():
            if entry.check_name(name) in (INITIAL, FINAL):
                raise entry.fault(f"{name} is the name of a place in time. Choose another.")
    if (count := len(root["shapes"].items())) > limits.SHAPES:
        raise root["shapes"].fault(f"got {count:,}, and the limit is {limits.SHAPES:,}. Model a smaller part.")
    return Space(
        symbols,
        ranges[:, 0],
        ranges[:, 1],
        periodic=tuple(each.name for each in periodic if each in symbols),
        shapes={name: _shape(scope, entry, len(symbols)) for name, entry in root["shapes"].items()},
        domain=root["domain"].text() if root["domain"].given else "box",
        places={name: read_place(scope, entry) for name, entry in root["places"].items()},
        regions=read_regions(scope, root["regions"]),
    )


def _shape(scope: Scope, entry: Entry, dimension: int) -> Any:
    if len(kinds := entry.items()) != 1:
        raise entry.fault("a shape has one kind, as in {disk: {center: [0, 0], radius: 1}}.")
    kind, arguments = kinds[0]
    values = {name: _numbers(scope, argument) for name, argument in arguments.items()}
    with entry.blamed():
        return make_shape(kind, values, dimension)


def _numbers(scope: Scope, entry: Entry) -> Any:
    if isinstance(entry.value, list):
        return [_numbers(scope, item) for item in entry.elements()]
    return read_number(scope, entry)


def read_place(scope: Scope, entry: Entry) -> tuple[str, sp.Basic]:
    match = re.fullmatch(rf"({NAME})\s+where\b(.*)", entry.text(), re.DOTALL)
    if not match:
        raise entry.fault(f"got {shown(entry.value)}, but a place is written as in `ymax where abs(x) < 0.1`.")
    return match[1], read_condition(scope, Entry(entry.key, match[2]), scope.operators.space)


def read_regions(scope: Scope, section: Entry) -> dict[str, sp.Basic | str | None]:
    regions = section.items()
    if len(regions) == 1:
        raise section.fault("one region divides nothing. Add the other, or use `parameters`.")
    result: dict[str, sp.Basic | str | None] = {}
    for name, region in regions:
        where = region["where"]
        if not where.given:
            if name != regions[-1][0]:
                raise region.fault("only the last region may omit `where`. Add it, or move this region to the end.")
            result[name] = None
        elif re.search("[<>=]", where.text()) or _is_named_condition(scope, where.text()):
            result[name] = read_condition(scope, where, scope.operators.space)
        else:
            result[name] = where.text()
    return result


def _is_named_condition(scope: Scope, text: str) -> bool:
    declared = scope.declared.get(text)
    return declared is not None and not declared.arguments and not isinstance(scope.named(text), sp.Expr | tuple)
