"""The estimated errors of a problem's outputs."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import sympy as sp

from pinnrun.arrays import Array
from pinnrun.estimation.error_bars import ErrorBars
from pinnrun.estimation.estimate import Answer, solution_of
from pinnrun.estimation.survey_points import survey_points
from pinnrun.residuals.engine import Engine

# An output that varies is measured at so many times, and at about so many points in all.
_TIMES, _POINTS = 12, 2048


@dataclass(frozen=True)
class OutputError:
    """An output's RMS `size` and RMS error. If it is complex, that `error` has one part for each of its own.

    The error is infinite if an integral diverges, and NaN if there is no credible one. An output that is one
    number has its `value` here, which spares integrating it again.
    """

    size: float
    error: float | complex
    value: float | complex | None = None

    @property
    def relative(self) -> float:
        return abs(self.error) / self.size if self.size else np.nan


def output_errors(engine: Engine, answers: Sequence[Answer]) -> dict[str, OutputError]:
    """Of the solve, the quadrature and the data together."""
    return dict(_measured(engine, answers, ErrorBars.read))


def seen_errors(engine: Engine, answers: Sequence[Answer]) -> tuple[float, ...]:
    """The relative errors that the estimates' corrections show, which are all that more training could lower."""
    return tuple(each.relative for _, each in _measured(engine, answers, ErrorBars.seen) if np.isfinite(each.relative))


def without_errors(outputs: Mapping[str, OutputError]) -> Iterator[str]:
    """Why those outputs that have no ± have none."""
    if names := [name for name, each in outputs.items() if np.isinf(each.error)]:
        yield f"No ± for {', '.join(names)}: an integral diverges. Check its integrand where that is unbounded."
    if names := [name for name, each in outputs.items() if np.isnan(each.error) and np.isfinite(each.size)]:
        yield (
            f"No ± for {', '.join(names)}: the estimate explains too little of the residual to vouch for a derivative, "
            "or the point is too near a singular one. Do not rely on the digits."
        )


def _measured(
    engine: Engine, answers: Sequence[Answer], read: Callable[[ErrorBars, sp.Expr, Array], tuple[Array, Array]]
) -> Iterator[tuple[str, OutputError]]:
    problem, span = engine.problem, (answers[0].span[0], answers[-1].span[1])
    if not problem.outputs:
        return
    bars = ErrorBars(solution_of(engine, answers), answers)
    for name, expression in problem.outputs.items():
        free = problem.varies_with(expression)
        shares = (np.arange(_TIMES) + 0.5) / _TIMES if problem.time in free else np.ones(1)
        points = survey_points(problem, span, shares, _POINTS // len(shares) if free - {problem.time} else 1)
        values, errors = read(bars, expression, points.reshape(-1, len(problem.coordinates)))
        error = complex(_rms(errors.real), _rms(errors.imag)) if np.iscomplexobj(errors) else _rms(errors)
        yield name, OutputError(_rms(np.abs(values)), error, None if free else values.item())


def _rms(values: Array) -> float:
    return float(np.sqrt(np.mean(values**2)))
