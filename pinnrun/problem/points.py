"""The points at which a run is asked for its values, read as the problem's own files were."""

from functools import partial
from pathlib import Path

from pinnrun.data.columns import Columns
from pinnrun.data.labels import CASE
from pinnrun.data.reader import read_columns
from pinnrun.errors import BadInput
from pinnrun.problem.clock import stamped_points
from pinnrun.problem.model import Problem


def read_points(problem: Problem, path: Path) -> Columns:
    """A column for each coordinate. With cases, `case` has the index of each row's, if the file says.

    A family's table has any of its varied parameters too, or has only those.
    """
    names, labels = [each.name for each in problem.coordinates], [CASE] * bool(problem.cases) + list(problem.vary)
    plain = problem.cases[0].problem if problem.cases else problem
    reserved = [*(each.name for each in plain.fields), *(each.name for each in plain.unknowns), *plain.outputs]
    clocks = filter(None, [each.source.get("clock") for each in (problem, *(case.problem for case in problem.cases))])
    read = partial(
        read_columns,
        path,
        coordinates=[*names, *labels],
        reserved=reserved,
        day_first=next((clock["day_first"] for clock in clocks), None),
        cases=[case.name for case in problem.cases],
    )
    try:
        return read(dict.fromkeys(names), optional=labels)
    except BadInput:
        if problem.vary and (designs := read({}, optional=[*labels, *names])).values.keys() <= {*labels}:
            return designs
        raise


def on_the_clock(problem: Problem, points: Columns) -> Columns:
    """Points whose time stamps, if they have any, are counted as in the problem's own files."""
    if points.stamps and (axis := problem.time_axis) is not None:
        return stamped_points(points, problem.source.get("clock"), (problem.low[axis], problem.high[axis]))
    return points
