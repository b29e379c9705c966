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
    """Takes from the command line: the problem, the time of launch, the cap, the truth's file and the result's."""

    def __init__(self) -> None:
        self.problem, launched, cap, self._truth, self._result = sys.argv[1:6]
        self._start, self.cap = float(launched), float(cap)
        self._marks: list[tuple[float, float]] = []

    @property
    def seconds(self) -> float:
        return time.time() - self._start

    @property
    def due(self) -> bool:
        """Whether the curve needs another point. They are evenly spaced on a logarithmic axis."""
        return not self._marks or self.seconds > 1.05 * self._marks[-1][0]

    def mark(self, predict: Callable[[np.ndarray], np.ndarray], **facts: float) -> None:
        seconds = self.seconds
        with np.load(self._truth) as saved:
            self._marks.append((seconds, relative_error(predict(saved["points"]), saved["truth"])))
        Path(self._result).write_text(json.dumps({"curve": self._marks, **facts}))
        self._start += self.seconds - seconds
