"""A family at the rows of a table: points of its members, or designs alone."""

from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np

from pinnrun.arrays import Array
from pinnrun.data.columns import Columns
from pinnrun.errors import BadInput
from pinnrun.families.answer import FamilyAnswer
from pinnrun.families.reading import Reading, at_designs
from pinnrun.problem.points import on_the_clock, read_points
from pinnrun.results.predict import check_eval_names, check_request, refuse_strays, write_table
from pinnrun.results.quantities import quantities


def predict_family(
    answer: FamilyAnswer,
    points_file: Path,
    out: Path,
    evals: Mapping[str, str],
    outside: str,
    say: Callable[[str], None],
    errors: bool,
    at: Mapping[str, float],
) -> None:
    problem, coordinates = answer.problem, [each.name for each in answer.problem.coordinates]
    check_request(problem, points_file, out, outside)
    answer.design(at, "--at")
    table = on_the_clock(problem, read_points(problem, points_file))
    say(table.summary())
    designs, of_points = _designs(answer, table, at), coordinates[0] in table.values
    asked = quantities(problem) if of_points else answer.numbers
    check_eval_names(evals, {*coordinates, *answer.ranges.names, *asked})
    extra = {name: answer.family.parse(text, f"--eval {name}") for name, text in evals.items()}
    if of_points:
        reading = Reading(answer.blend, np.column_stack([table.values[name] for name in coordinates]), designs)
    else:
        _check_numbers(answer, table, extra, coordinates)
        reading = at_designs(answer.blend, designs)
    strays = np.flatnonzero(~reading.inside)
    refuse_strays(table, strays, outside, lambda row: answer.why_outside(designs[row], reading.points[row]))
    given = {name: table.values[name] for name in coordinates if of_points}
    given |= dict(zip(answer.ranges.names, designs.T, strict=True))
    write_table(out, given | answer.columns(asked | extra, reading, errors), table, strays, say)


def _designs(answer: FamilyAnswer, table: Columns, at: Mapping[str, float]) -> Array:
    for name in answer.ranges.names:
        if name in at and name in table.values:
            raise BadInput(f"--at {name}: {table.file} has a column {name} already. Leave out one of the two.")
        if name not in at and name not in table.values:
            value = answer.family.drawn.parameters[name]
            raise BadInput(
                f"{table.file} has no column {name}, which varies in this family. "
                f"Add that column, or give one value for all rows, as in --at {name}={value:g}."
            )
    return np.column_stack(
        [np.full(len(table), at[name]) if name in at else table.values[name] for name in answer.ranges.names]
    )


def _check_numbers(answer: FamilyAnswer, table: Columns, extra: Mapping, coordinates: list[str]) -> None:
    mend = f"Add a column for each of {', '.join(coordinates)}"
    for name, expression in extra.items():
        if answer.problem.varies_with(expression):
            raise BadInput(
                f"--eval {name}: this varies from point to point, and {table.file} has only designs. {mend}."
            )
    if not (answer.numbers or extra):
        raise BadInput(
            f"{table.file} has only designs, and no output is one number. {mend}, or ask for one with --eval."
        )
