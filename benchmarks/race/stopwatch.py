"""A contestant's process: its clock, which started at its launch and stands still while it is scored."""

import json
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np


def relative_error(found: np.ndarray, truth: np.ndarray) -> float:
    return float(np.linalg.norm(found - truth) / np.linalg.norm(truth))


class Stopwatch:
    """Takes from the command line: the problem, the time of launch, the cap, the truth's file and the result's.

    The result has a `curve` of seconds and errors, and for each of its points the seconds of `compiling` so far.
    """

    def __init__(self) -> None:
        self.problem, launched, cap, self._truth, self._result = sys.argv[1:6]
        self._start, self.cap = float(launched), float(cap)
        self._marks: list[tuple[float, float]] = []
        self._compiled_by_mark: list[float] = []
        self._compilations: list[tuple[float, float]] = []

    @property
    def seconds(self) -> float:
        return time.time() - self._start

    @property
    def due(self) -> bool:
        """Whether the curve needs another point. They are 2% apart in the time that was not spent compiling."""
        if not self._marks:
            return True
        return self.seconds - self._compiling > 1.02 * (self._marks[-1][0] - self._compiled_by_mark[-1])

    @property
    def _compiling(self) -> float:
        return sum(end - start for start, end in self._compilations)

    def note_compiling(self, start: float, end: float) -> None:
        """Takes each span as it ends, so one that holds others comes after them and takes their place."""
        while self._compilations and self._compilations[-1][0] >= start:
            self._compilations.pop()
        self._compilations.append((start, end))

    def mark(self, predict: Callable[[np.ndarray], np.ndarray], **facts: float) -> None:
        seconds, before_scoring = self.seconds, list(self._compilations)
        self._compiled_by_mark.append(self._compiling)
        with np.load(self._truth) as saved:
            self._marks.append((seconds, relative_error(predict(saved["points"]), saved["truth"])))
        Path(self._result).write_text(json.dumps({"curve": self._marks, "compiling": self._compiled_by_mark, **facts}))
        self._compilations = before_scoring
        self._start += self.seconds - seconds
