"""The estimated errors of a problem's outputs."""

import numpy as np

from pinnrun.estimation.assessment import Assessment
from pinnrun.estimation.estimate import solution_of
from pinnrun.estimation.survey_points import survey_points
from pinnrun.residuals.engine import Engine
from pinnrun.training.solution import Solution


def output_errors(engine: Engine, assessment: Assessment) -> dict[str, float]:
    """Each output's RMS error over its RMS size."""
    problem, spans, found = engine.problem, [each.span for each in assessment.answers], {}
    trained = solution_of(engine, assessment.answers)
    corrected = Solution.of(engine, [each.corrected for each in assessment.estimates], spans)
    margin = max(each.margin for each in assessment.estimates)
    for name, expression in problem.outputs.items():
        free = expression.free_symbols & {*problem.coordinates, *problem.region_parameters}
        shares = (np.arange(12) + 0.5) / 12 if problem.time in free else np.ones(1)
        count = 4096 // len(shares) if free - {problem.time} else 1
        points = survey_points(problem, (spans[0][0], spans[-1][1]), shares, count)
        values, better = (
            each.evaluate(expression, points.reshape(-1, len(problem.coordinates))) for each in (trained, corrected)
        )
        found[name] = margin * float(np.linalg.norm(values - better) / (np.linalg.norm(values) or 1.0))
    return found
