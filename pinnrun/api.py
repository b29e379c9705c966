"""pinnrun from Python. Hydra is not imported, so none of its global state is needed or touched."""

import os
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pinnrun.errors import BadInput

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from pinnrun.arrays import Array
    from pinnrun.problem.model import Problem
    from pinnrun.results.predict import Errors
    from pinnrun.training.solution import Solution


@dataclass(frozen=True, eq=False)
class Result:
    """A trained run. `metrics` is the content of its metrics.json."""

    folder: Path
    problem: "Problem" = field(repr=False)
    solution: "Solution" = field(repr=False)
    metrics: dict[str, Any] = field(repr=False)
    errors: "Errors" = field(repr=False)

    def __call__(self, /, *arrays: "ArrayLike", errors: bool = False, **named: "ArrayLike") -> "dict[str, Array]":
        """The columns of `pinnrun predict`, by name.

        Give an array for each coordinate, in order or by name, and they are broadcast together. One array of
        shape [count, coordinates] does too. A point outside the domain is refused. With `errors`, each column
        but the coordinates' is followed by `NAME.error`, its standard error. If the problem has cases, `case`
        names one, or is an array of names that is broadcast with the rest.
        """
        from pinnrun.results.predict import notes_on_errors, tabulate, tabulate_cases

        (points, which, shape), bars = self._points(arrays, named), self.errors if errors else None
        if self.problem.cases:
            columns = tabulate_cases(self.problem, self.solution, points, which, errors=bars)
        else:
            columns = tabulate(self.problem, self.solution, points, errors=bars)
        for note in notes_on_errors(columns):
            warnings.warn(note, stacklevel=2)
        return {name: column.reshape(shape) for name, column in columns.items()}

    def evaluate(self, expression: str, /, *arrays: "ArrayLike", **named: "ArrayLike") -> "Array":
        """Any expression of the problem language, such as `-k*T_x`, at points given as for a call."""
        import numpy as np

        from pinnrun.problem.build import parse_expression

        points, which, shape = self._points(arrays, named)
        parsed = [case.joint(parse_expression(case.problem, expression, "expression")) for case in self.problem.cases]
        parsed = parsed or [parse_expression(self.problem, expression, "expression")]
        values = np.concatenate(
            [self.solution.evaluate(each, points[which == index]) for index, each in enumerate(parsed)]
        )
        return values[np.argsort(np.argsort(which, kind="stable"))].reshape(shape)

    def _points(
        self, arrays: "tuple[ArrayLike, ...]", named: "Mapping[str, ArrayLike]"
    ) -> "tuple[Array, Array, tuple]":
        """The points, the index of the case of each, and the shape that they were given in."""
        import numpy as np

        from pinnrun.results.predict import describe_outside
        from pinnrun.results.quantities import case_indices, inside

        problem = self.problem
        names = [coordinate.name for coordinate in problem.coordinates]
        named, cases = dict(named), np.zeros((), int)
        if "case" in named.keys() - names:
            cases = case_indices(problem, named.pop("case"), "case")
        elif len(problem.cases) > 1:
            raise BadInput(f"This run has several cases. Name one, as in case={problem.cases[0].name!r}.")
        if len(arrays) == 1 and not named and len(names) > 1 and np.shape(arrays[0])[-1:] == (len(names),):
            arrays = tuple(np.moveaxis(np.asarray(arrays[0]), -1, 0))
        given = dict(zip(names, arrays, strict=False)) | named
        if set(given) != set(names) or len(arrays) + len(named) != len(names):
            raise BadInput(f"Give one array for each of {', '.join(names)}, in that order or by name.")
        which, *columns = np.broadcast_arrays(cases, *(np.asarray(given[name], dtype=float) for name in names))
        points = np.column_stack([column.ravel() for column in columns])
        outside = points[~inside(problem, points)]
        if len(outside):
            raise BadInput(f"{describe_outside(problem, outside[0])}. Points outside: {len(outside)} of {len(points)}.")
        return points, which.ravel(), which.shape


def run(problem: str | os.PathLike[str], /, *overrides: str, quiet: bool = False, **keys: Any) -> Result:
    """Trains one run, as the command line would, and returns it whatever its verdict.

    `problem` is a built-in problem's name or a path. Keys are given as on the command line, "optimizer.steps=50",
    or as keywords, with a dict for a group's keys: `optimizer={"name": "adam", "steps": 500}`.
    Raises BadInput or Breakdown.
    """
    from pinnrun.compose.job import compose
    from pinnrun.compose.overrides import Override, parse_overrides
    from pinnrun.results.folder import default_folder
    from pinnrun.runner.closing import closing_summary
    from pinnrun.runner.progress import Progress
    from pinnrun.runner.single import start

    asked = [Override("problem", os.fspath(problem)), *parse_overrides(overrides)]
    asked += [Override(key, _plain(value)) for key, value in keys.items() if key != "problem"]
    asked += [Override(f"problem.{key}", _plain(value)) for key, value in keys.get("problem", {}).items()]
    job = compose([each for each in asked if each.key != "out"])
    out = next((each.value for each in reversed(asked) if each.key == "out"), None)
    folder = default_folder(job.name) if out is None else Path(out).expanduser()
    progress = Progress(quiet)
    progress.say(closing_summary(folder, start(job, folder, progress)))
    return load(folder)


def load(folder: str | os.PathLike[str]) -> Result:
    """Opens a run's folder, wherever it has been moved. It needs neither the problem file nor the data."""
    from pinnrun.results.checkpoint import load_checkpoint, unpack_problem
    from pinnrun.results.folder import read_metrics
    from pinnrun.results.stored_errors import stored_errors
    from pinnrun.training.solution import Solution

    path = Path(folder).expanduser().absolute()
    saved = load_checkpoint(path)
    problem = unpack_problem(saved["problem"])
    solution, metrics = Solution.from_state(problem, saved["solution"]), read_metrics(path)
    return Result(path, problem, solution, metrics, stored_errors(solution, saved, metrics))


def _plain(value: Any) -> Any:
    """Paths, tuples and NumPy's values as those of YAML."""
    if isinstance(value, Mapping):
        return {key: _plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return value.tolist() if hasattr(value, "tolist") else value
