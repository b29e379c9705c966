"""What the keys of a stored JSON file must hold before anything relies on them. Other keys are ignored."""

import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from pinnrun.errors import BadInput
from pinnrun.results.wording import STATUSES


class Value(NamedTuple):
    expected: str
    holds: Callable[[Any], bool]


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) <= sys.float_info.max


TEXT = Value("text", lambda value: isinstance(value, str))
REMARK = Value("text or null", lambda value: value is None or isinstance(value, str))
COUNT = Value("a number from 0 up", lambda value: _is_number(value) and value >= 0)
NUMBER = Value("a number or null", lambda value: value is None or _is_number(value))
SIZE = Value("a number from 0 up, or null", lambda value: value is None or COUNT.holds(value))
# Stands for every key of a mapping whose keys are the user's names.
NAME = "*"
MEASURES = ("max", "mean", "spread", "focus_max", "focus_mean", "coverage")
OPTIONAL = (
    *("label", "loss", "errors", *MEASURES, "truth", "error", "absolute_output_error", "environment"),
    *("correlation", "unknown_functions", "observations", "noise_error", "cause", "family"),
)

SWEEP_SHAPE = {"jobs": [{"folder": TEXT, "overrides": TEXT, "label": REMARK}], "hydra": [TEXT]}
METRICS_SHAPE = {
    "status": TEXT,
    "stop_reason": REMARK,
    "seconds": COUNT,
    "steps": COUNT,
    "loss": {NAME: NUMBER},
    "errors": {NAME: dict.fromkeys(("rel_l2", *MEASURES), NUMBER)},
    "outputs": {NAME: NUMBER},
    "unknowns": {
        NAME: {
            "value": NUMBER,
            "std": SIZE,
            "correlation": {NAME: NUMBER},
            "truth": Value("a number", _is_number),
            "error": NUMBER,
        }
    },
    "unknown_functions": {NAME: {"prior": {"size": SIZE, "lengths": {NAME: SIZE}, "order": SIZE}}},
    "observations": {
        NAME: {NAME: {"misfit": SIZE, "sigma": SIZE, "stated_sigma": SIZE, "wild": [{"row": TEXT, "sigmas": NUMBER}]}}
    },
    "family": {"drawn": {NAME: Value("a number", _is_number)}},
    "verdict": {
        "status": TEXT,
        "tolerance": SIZE,
        "estimated_error": {NAME: SIZE},
        "noise_error": {NAME: SIZE},
        "estimated_output_error": {NAME: SIZE},
        "absolute_output_error": {NAME: SIZE},
        "where": REMARK,
        "findings": [{"cause": TEXT, "text": TEXT, "remedy": REMARK}],
        "remarks": [TEXT],
    },
    "environment": {NAME: Value("anything", lambda _: True)},
}


def check_shape(path: Path, content: Any, shape: Any, whole: bool) -> None:
    """Keys may be missing unless it must be `whole`."""
    for fault in _faults(content, shape, "", whole):
        raise _damaged(path, fault)


def check_finished(path: Path, metrics: Any) -> None:
    """That a finished run's metrics have all that its summary and its report show."""
    check_shape(path, metrics, METRICS_SHAPE, whole=True)
    status, tolerance = metrics["verdict"]["status"], metrics["verdict"]["tolerance"]
    if status not in STATUSES or (tolerance is None and "{tolerance" in STATUSES[status]):
        raise _damaged(path, f"this release knows no verdict {status[:40]!r} with the tolerance {tolerance}")


def _damaged(path: Path, fault: str) -> BadInput:
    return BadInput(f"{path} is damaged: {fault}.\nUndo any edit to it, or copy it again from where it came.")


def _faults(node: Any, shape: Any, key: str, whole: bool) -> Iterator[str]:
    if isinstance(shape, Value):
        if not shape.holds(node):
            yield f"{key} is {str(node)[:40]}, and should be {shape.expected}"
    elif not isinstance(node, type(shape)):
        yield f"{key} is {str(node)[:40]}, and should be a {'list' if isinstance(shape, list) else 'mapping'}"
    elif isinstance(shape, list):
        for index, item in enumerate(node):
            yield from _faults(item, shape[0], f"{key}.{index}", whole)
    else:
        for name, inner in (dict.fromkeys(node, shape[NAME]) if NAME in shape else shape).items():
            dotted = f"{key}.{name[:40]}".lstrip(".")
            if name in node:
                yield from _faults(node[name], inner, dotted, whole)
            elif whole and name not in OPTIONAL:
                yield f"it has no {dotted}"
