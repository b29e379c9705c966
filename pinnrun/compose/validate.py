"""The one check of a composed config: types from the settings' annotations, and the ranges given here."""

import dataclasses
import math
import re
import types
import typing
from collections.abc import Mapping
from typing import Any

from pinnrun.compose import catalogue
from pinnrun.compose.overrides import parse_value
from pinnrun.errors import BadInput, suggestion
from pinnrun.settings import MOST_POINTS, MOST_WEIGHTS

# Every number is below this, which leaves room for products. One with no range may be anything from zero up to it.
LARGEST = 1e300
RANGES: dict[str, tuple[float, float]] = {
    "representation.width": (1, 4096),
    "representation.depth": (1, 64),
    "representation.K": (0, 1024),
    "sampler.points": (1, MOST_POINTS),
    "sampler.points_on": (1, MOST_POINTS),
    "sampler.cells": (1, 100_000),
    "sampler.focus_cells": (1, 100_000),
    "sampler.batch": (1, 10_000_000),
    "schedule.slices": (2, 10_000),
    "schedule.windows": (1, 1000),
    "schedule.stages": (1, 1000),
    "optimizer.steps": (1, 1_000_000_000),
    "optimizer.total_steps": (1, 1_000_000_000),
    "optimizer.decay": (0, 1),
    "optimizer.decay_steps": (1, 1_000_000_000),
    "optimizer.memory": (1, 1000),
    "seed": (0, 2**32 - 1),
    "tolerance": (1e-14, 1),
}
# Limits that depend on other keys or on the problem, and are checked with it.
JOINT_LIMITS = {
    **dict.fromkeys(
        ("representation.width", "representation.depth", "representation.K"),
        f"The network can have {MOST_WEIGHTS:,} weights in all.",
    ),
    **dict.fromkeys(("sampler.cells", "sampler.focus_cells"), f"A grid can have {MOST_POINTS:,} cells in all."),
    **dict.fromkeys(("sampler.points", "sampler.points_on"), "Under runge_kutta a point counts once for each stage."),
}
ABOVE_ZERO = {"optimizer.lr", "optimizer.decay", "max_seconds"}
CHOICES = {
    "representation.activation": ("tanh", "sin"),
    "representation.init": ("spread", "xavier", "torch"),
    "loss.balance": ("scaled", "none", "gradient_norm", "ntk"),
    "loss.reduction": ("mean", "sum"),
    "dtype": ("float64", "float32"),
}


def convert(kind: type, config: Mapping[str, Any], origins: Mapping[str, str], prefix: str = "") -> dict[str, Any]:
    """The checked arguments of the dataclass `kind`. `origins` says which file, if any, set each key."""
    arguments: dict[str, Any] = {}
    if (group := prefix.rstrip(".")) in catalogue.GROUPS:
        listed = catalogue.option(group, config["name"])
        if "target" in listed:
            arguments["own"] = {str(key): value for key, value in config.items() if key not in listed}
        config = {key: value for key, value in config.items() if key not in ("own", *arguments.get("own", ()))}
        config = {key: value for key, value in config.items() if key != "target" or key in listed}
    for name, hint in typing.get_type_hints(kind).items():
        if name not in config or name == "code":
            continue
        key, value = prefix + name, config[name]
        if (dataclasses.is_dataclass(hint) or typing.get_origin(hint) is Mapping) and not isinstance(value, Mapping):
            raise BadInput(f"{key}: got {str(value)[:60]}, and expected `key: value` lines.")
        if key in catalogue.GROUPS and value.get("name") not in (options := catalogue.names(key)):
            raise BadInput(f"{key}.name: got {str(value.get('name'))[:60]}, and expected one of {', '.join(options)}.")
        if isinstance(hint, type) and dataclasses.is_dataclass(hint):
            arguments[name] = hint(**convert(hint, value, origins, f"{key}."))
        elif typing.get_origin(hint) is Mapping:
            inner = typing.get_args(hint)[1]
            arguments[name] = {str(each): _checked(f"{key}.{each}", value[each], inner, origins) for each in value}
        else:
            # Only what is optional by default can be left unset: causal weights need their epsilon.
            needed = group in catalogue.GROUPS and catalogue.option(group, config["name"]).get(name) is not None
            arguments[name] = _checked(key, value, hint, origins, needed)
    return arguments


def _checked(key: str, value: Any, hint: Any, origins: Mapping[str, str], needed: bool = False) -> Any:
    kinds = list(typing.get_args(hint)) if typing.get_origin(hint) in (types.UnionType, typing.Union) else [hint]
    if needed and types.NoneType in kinds:
        kinds.remove(types.NoneType)
    rule = ".".join(key.split(".")[:2])
    for kind in kinds:
        try:
            return _as(kind, value, rule)
        except ValueError:
            continue
    shown = "null" if value is None else str(value)[:60]
    hint = suggestion(shown, CHOICES[rule]) if rule in CHOICES else ""
    expected = ", or ".join(_expected(kind, rule) for kind in kinds)
    more = hint if "?" in hint else JOINT_LIMITS.get(rule, "")
    raise BadInput(f"{origins.get(key, '')}{key}: got {shown}, and expected {expected}. {more}".rstrip())


def _as(kind: Any, value: Any, rule: str) -> Any:
    if kind in (int, float):
        number = _number(kind, value)
        low, high = RANGES.get(rule, (0, math.inf))
        if low <= number <= high and (number > 0 or rule not in ABOVE_ZERO):
            return number
    elif typing.get_origin(kind) is tuple and isinstance(value, list | tuple) and value:
        if typing.get_args(kind)[0] is int:
            return tuple(_as(int, item, rule) for item in value)
        edges = [_number(float, item) for item in value]
        if edges == sorted(set(edges)):
            return tuple(edges)
    elif kind is str and isinstance(value, str):
        if re.fullmatch(r"auto|cpu|cuda(:\d+)?", value) if rule == "device" else value in CHOICES.get(rule, (value,)):
            return value
    elif kind in (bool, types.NoneType) and isinstance(value, kind):
        return value
    raise ValueError


def _number(kind: Any, value: Any) -> Any:
    # YAML reads 1e-3 as text, and 1e4 is a fair way to write a count.
    number = parse_value(value) if isinstance(value, str) else value
    if isinstance(number, bool) or not isinstance(number, int | float) or not abs(number) < LARGEST:
        raise ValueError
    if kind(number) != number:
        raise ValueError
    return kind(number)


def _expected(kind: Any, rule: str) -> str:
    if kind in (int, float):
        low, high = RANGES.get(rule, (0, math.inf))
        noun = "a whole number" if kind is int else "a number"
        if high == math.inf:
            return f"{noun} {'above' if rule in ABOVE_ZERO else 'of at least'} 0 and below {LARGEST:g}"
        return f"{noun} above 0 and at most {high:,}" if rule in ABOVE_ZERO else f"{noun} from {low:,} to {high:,}"
    if typing.get_origin(kind) is tuple:
        counts = typing.get_args(kind)[0] is int
        return f"a list such as [20,14], each {_expected(int, rule)}" if counts else "a list of rising numbers"
    if rule == "device":
        return "auto, cpu, cuda or cuda:N"
    if kind is str:
        return f"one of {', '.join(CHOICES[rule])}" if rule in CHOICES else "a word"
    return "true or false" if kind is bool else "null"
