"""The five problems: how pinnrun is asked for each, and where every contestant is scored."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.race import truths

# The errors that are raced to.
GOALS = (1e-2, 1e-3, 1e-4, 1e-5, 1e-6, 1e-7, 1e-8)


@dataclass(frozen=True)
class Course:
    title: str
    words: tuple[str, ...]
    coordinates: tuple[str, str]
    fields: tuple[str, ...]
    points: np.ndarray
    truth: Callable[[np.ndarray], np.ndarray]


def _grid(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.stack(np.meshgrid(first, second), axis=-1).reshape(-1, 2)


_TIMES = np.linspace(0, 1, 51)
_STRIP = _grid(np.linspace(-1, 1, 513), _TIMES)
_SQUARE = _grid(np.linspace(-3, 3, 121), np.linspace(-3, 3, 121))

COURSES = {
    "burgers": Course(
        "Burgers", ("problem=burgers", "problem.reference=null"), ("x", "t"), ("u",), _STRIP, truths.burgers
    ),
    "allen_cahn": Course(
        "Allen–Cahn",
        ("problem=allen_cahn", "problem.parameters.t_end=1", "problem.reference=null"),
        ("x", "t"),
        ("u",),
        _STRIP,
        truths.allen_cahn,
    ),
    "convection": Course(
        "Convection",
        ("problem=convection",),
        ("x", "t"),
        ("u",),
        _grid(np.linspace(0, 2 * np.pi, 129), np.linspace(0, 1, 201)),
        truths.convection,
    ),
    "kirsch": Course(
        "Kirsch",
        ("problem=kirsch",),
        ("x", "y"),
        ("srr", "stt", "srt"),
        _SQUARE[(_SQUARE**2).sum(1) >= 1],
        truths.kirsch,
    ),
    "kovasznay": Course(
        "Kovasznay",
        (f"problem={Path(__file__).with_name('kovasznay.yaml')}",),
        ("x", "y"),
        ("u", "v", "p"),
        _grid(np.linspace(-0.5, 1, 101), np.linspace(-0.5, 1.5, 101)),
        truths.kovasznay,
    ),
}
