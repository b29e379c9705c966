"""The results in a folder, as lines of error against time."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.race.contestants import CONTESTANTS
from benchmarks.race.courses import COURSES
from benchmarks.race.heat import PEERS, Result


@dataclass(frozen=True)
class Line:
    """`limit` is the time that the contestant had. What it reached later does not count."""

    contestant: str
    seconds: np.ndarray
    errors: np.ndarray
    limit: float
    without_compiling: bool = False
    remark: str = ""

    @property
    def label(self) -> str:
        return CONTESTANTS[self.contestant].label + " without compiling" * self.without_compiling

    def time_to(self, goal: float) -> float:
        return self.seconds[(self.errors <= goal) & (self.seconds <= self.limit)].min(initial=np.inf)

    @property
    def least_error(self) -> float:
        return np.nanmin(self.errors[self.seconds <= self.limit], initial=np.inf)


def read_lines(folder: Path) -> dict[str, list[Line]]:
    found = {
        problem: [
            line
            for name in CONTESTANTS
            if (path := folder / problem / f"{name}.json").exists()
            for line in _lines(name, json.loads(path.read_text()))
        ]
        for problem in COURSES
    }
    return {problem: lines for problem, lines in found.items() if lines}


def _lines(name: str, result: Result) -> list[Line]:
    seconds, errors = np.transpose(result["curve"])
    lines = [Line(name, seconds, errors, result["cap"], remark=_remark(name, result))]
    if name in PEERS:
        rest = seconds - result["compiling"]
        lines.append(Line(name, rest, errors, min(rest[-1], result["cap"]), without_compiling=True))
    return lines


def _remark(name: str, result: Result) -> str:
    if name in PEERS:
        return f"compiled for {result['compiling'][-1]:.1f} s"
    if name == "pytorch" and result["steps"] < result["planned"]:
        return f"would take {result['whole'] / 3600:.1f} h for all its steps, extrapolated"
    if name == "patches":
        return f"ran as `{result['representation']}`"
    return ""
