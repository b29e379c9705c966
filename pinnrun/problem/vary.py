"""`vary`: the ranges of a family's parameters, and the statement of each of its members."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from pinnrun.errors import suggestion
from pinnrun.problem import limits
from pinnrun.problem.declarations import Declarations
from pinnrun.problem.entries import Entry, shown
from pinnrun.problem.files import SYNTHETIC
from pinnrun.problem.overrides import is_mentioned
from pinnrun.problem.ranges import Ranges
from pinnrun.problem.reading import read_number, read_real
from pinnrun.problem.scope import Scope
from pinnrun.problem.sources import Sources

# Narrower than this share of its ends, a range is a single value to a solver.
_NARROWEST = 1e-9


def with_ranges(spec: Mapping[str, Any], sources: Sources, say: Callable[[str], None]) -> dict[str, Any]:
    """The statement with each range as two numbers, and a value within it for each varied parameter."""
    root = Entry("", spec)
    if not (varied := root["vary"].items()):
        return {key: value for key, value in spec.items() if key != "vary"}
    if len(varied) > limits.VARIED:
        raise root["vary"].fault(f"got {len(varied)} parameters, and the limit is {limits.VARIED}. Fix some of them.")
    if root["cases"].given:
        raise root["vary"].fault("a family cannot have `cases`. Vary what differs between them, or sweep with -m.")
    for name, entry in varied:
        _check_may_vary(root, name, entry)
    given = {name: entry.value for name, entry in root["parameters"].items()}
    scope = Declarations(Entry("", {**spec, "parameters": dict.fromkeys(dict(varied), 1) | given}), sources, True).scope
    ranges = Ranges.of(vary := {name: _range(scope, entry) for name, entry in varied})
    parameters = given | {name: value for name, value in ranges.named(ranges.middle).items() if name not in given}
    scope = Declarations(Entry("", {**spec, "parameters": parameters}), sources).scope
    for name, (low, high) in vary.items():
        value = read_number(scope, Entry(f"parameters.{name}", name))
        parameters[name] = float(np.clip(value, low, high))
        if parameters[name] != value:
            say(
                f"parameters.{name} is outside its range, so the member that is drawn has {name} = {parameters[name]:g}"
            )
    return {**spec, "parameters": parameters, "vary": vary}


def member_spec(spec: Mapping[str, Any], values: Mapping[str, float], scored: bool = False) -> dict[str, Any]:
    """Unless it is to be `scored`, it has no `exact` or `reference`: those may hold for the drawn member alone."""
    drawn = any(entry["source"].value == SYNTHETIC for _, entry in Entry("", spec)["observations"].items())
    left_out = () if scored or drawn else ("exact", "reference")
    kept = {key: value for key, value in spec.items() if key not in left_out}
    return kept | {"parameters": {**spec["parameters"], **values}}


def _check_may_vary(root: Entry, name: str, entry: Entry) -> None:
    entry.check_name(name)
    for region, own in root["regions"].items():
        if own["parameters"][name].given:
            raise entry.fault(
                f"{name} differs between regions. In regions.{region}, write `{name}: {name}_{region}`, and vary that."
            )
    stated = {key: value for key, value in root.value.items() if key not in ("vary", "exact", "reference", "figures")}
    others = [key for key in ("coordinates", "unknowns", "definitions", "outputs") if root[key][name].given]
    if others and not root["parameters"][name].given:
        raise entry.fault(f"{name} is among the {others[0]}, and only a parameter can vary.")
    if not is_mentioned(name, stated):
        known = [each for each, _ in root["parameters"].items() if each != name]
        raise entry.fault(f"nothing in the problem uses {name}. {suggestion(name, known) if known else 'Remove it.'}")


def _range(scope: Scope, entry: Entry) -> list[float]:
    if len(ends := entry.elements()) != 2:
        raise entry.fault(f"got {shown(entry.value)}, but a range is written [low, high].")
    low, high = (read_real(scope, end, scope.varied) for end in ends)
    if moving := sorted(map(str, (low - high).free_symbols | low.free_symbols)):
        raise entry.fault(f"this range depends on {moving[0]}, which varies too. Vary their ratio instead.")
    if float(high - low) <= _NARROWEST * max(abs(float(low)), abs(float(high))):
        raise entry.fault(f"the range [{float(low):g}, {float(high):g}] is empty. Write [low, high].")
    return [float(low), float(high)]
