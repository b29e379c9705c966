"""An optimum, on the terminal and in a file."""

import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from pinnrun.errors import BadInput
from pinnrun.problem.files import data_files
from pinnrun.problem.model import Problem
from pinnrun.results.destination import check_destination, writing
from pinnrun.results.folder import strict_json
from pinnrun.results.wording import plus_minus, worded_design

_ENDINGS = {
    "confirmed": "A fresh solve of this design agrees with the family.",
    "disagrees": "A fresh solve disagrees with the family. Resume that with a tighter tolerance, and try again.",
    "unconfirmed": "This design is not confirmed.",
    "infeasible": "Loosen a constraint, or widen the ranges.",
}


def check_optimum_file(path: Path, problem: Problem) -> None:
    if path.suffix.lower() != ".json":
        raise BadInput(f"--out {path}: optimize writes JSON. End the name in .json.")
    check_destination(path, data_files(problem.source["spec"]))


def write_optimum(path: Path, found: Mapping[str, Any]) -> None:
    with writing(path) as scratch:
        scratch.write_bytes(strict_json(found))


def worded_optimum(found: Mapping[str, Any]) -> str:
    return "\n".join(_lines(found))


def _lines(found: Mapping[str, Any]) -> Iterator[str]:
    feasible, goal = found["status"] != "infeasible", found.get("maximize") or found["minimize"]
    yield f"{'Best' if feasible else 'Nearest'} design: {worded_design(found['parameters'])}"
    if goal not in found["outputs"]:
        yield f"  {goal} = {_worded(found['objective'], found['objective_error'])}"
    for name, value in found["outputs"].items():
        fresh = (found["confirmed"] or {}).get(name)
        beside = "" if fresh is None else f"; solved afresh, {_worded(fresh, found['confirmed_errors'][name])}"
        yield f"  {name} = {_worded(value, found['output_errors'][name])}{beside}"
    for text, margin in found["margins"].items():
        yield f"  {text} is active" if text in found["active"] else f"  {text} has a margin of {margin:.3g}"
    if feasible:
        yield f"{found['starts_that_agree']} of {found['starts']} starts ended as well as this."
        if ends := found["at_an_end"]:
            yield f"At an end of its range, beyond which a design may be better: {', '.join(ends)}."
    yield f"Status: {found['status']}. {' '.join([*found['notes'], _ENDINGS[found['status']]])}"


def _worded(value: float, error: float) -> str:
    return plus_minus(*(each if math.isfinite(each) else None for each in (value, error)))
