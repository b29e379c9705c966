"""pinnrun from Python. Hydra is not imported, so none of its global state is needed or touched."""

import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pinnrun.errors import BadInput, suggestion
from pinnrun.user_code import Target, UserCode

if TYPE_CHECKING:
    from numpy.typing import ArrayLike
    from sympy import Expr

    from pinnrun.arrays import Array
    from pinnrun.families.answer import FamilyAnswer
    from pinnrun.families.reading import Reading
    from pinnrun.portable.module import Answer
    from pinnrun.problem.model import Problem
    from pinnrun.results.predict import Errors
    from pinnrun.settings import Settings
    from pinnrun.training.solution import Solution


@dataclass(frozen=True, eq=False)
class Result:
    """A trained run. `metrics` is the content of its metrics.json. It pickles whole, and then needs no folder."""

    folder: Path
    problem: "Problem" = field(repr=False)
    solution: "Solution" = field(repr=False)
    metrics: dict[str, Any] = field(repr=False)
    errors: "Errors" = field(repr=False)
    _pickled: Callable[[], tuple[Any, ...]] = field(repr=False)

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
        parsed = parsed or [self._parse(expression)]
        values = np.concatenate(
            [self.solution.evaluate(each, points[which == index]) for index, each in enumerate(parsed)]
        )
        return values[np.argsort(np.argsort(which, kind="stable"))].reshape(shape)

    def to_torch(self) -> "Answer":
        """A `torch.nn.Module` from a tensor [count, inputs] to a dict of the fields and unknown functions.

        Its `inputs` are the coordinates, and then a family's parameters. Autograd differentiates by all of them.
        """
        from pinnrun.families.answer import MemberSolution
        from pinnrun.portable.module import Answer
        from pinnrun.portable.single import Single

        if not isinstance(self.solution, MemberSolution):
            return Answer(Single(self.solution), self.to_torch)
        from pinnrun.portable.family import Members, OneMember

        members = Members(self.solution.answer)
        whole = isinstance(self, FamilyResult)
        return Answer(members if whole else OneMember(members, self.solution.design), self.to_torch)

    def to_onnx(self, file: str | os.PathLike[str]) -> "Answer":
        """Writes the same function with the input `points`, and gives the module whose `inputs` are its columns."""
        from pinnrun.results.export_onnx import export_onnx

        answer = self.to_torch()
        export_onnx(self.problem, answer, self._trial_points(), Path(file).expanduser(), self.metrics)
        return answer

    def __reduce__(self) -> tuple[Any, ...]:
        return self._pickled()

    def _repr_html_(self) -> str:
        from pinnrun.results.notebook import as_html

        # The folder's figures are of a whole family, and not of one member.
        return as_html(self.folder, self.metrics, isinstance(self, FamilyResult) or "family" not in self.metrics)

    def _trial_points(self) -> "Array":
        from pinnrun.problem.probes import probes
        from pinnrun.problem.symbols import DOMAIN

        return probes(self.problem, DOMAIN, 300).points

    def _parse(self, expression: str) -> "Expr":
        from pinnrun.problem.build import parse_expression
        from pinnrun.problem.family import Family

        if self.problem.vary:
            return Family(self.problem).parse(expression, "expression")
        return parse_expression(self.problem, expression, "expression")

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


@dataclass(frozen=True, eq=False)
class FamilyResult(Result):
    """A solved family. Each varied parameter is a keyword, which is broadcast with the rest.

    One that is left out is as in the drawn member, which `problem` and `solution` are of.
    """

    answer: "FamilyAnswer" = field(repr=False)
    settings: "Settings" = field(repr=False)

    def __call__(self, /, *arrays: "ArrayLike", errors: bool = False, **named: "ArrayLike") -> "dict[str, Array]":
        """The columns of `pinnrun predict`. One array [count, coordinates and then varied parameters] does too."""
        from pinnrun.results.quantities import quantities

        reading, shape = self._reading(arrays, named)
        given = {each.name: column for each, column in zip(self.problem.coordinates, reading.points.T, strict=True)}
        return self._columns(quantities(self.problem), reading, errors, shape, given)

    def outputs(self, /, *, errors: bool = False, **parameters: "ArrayLike") -> "dict[str, Array]":
        """The parameters, and each output and unknown that is one number, for any designs."""
        reading, shape = self._reading(None, parameters)
        return self._columns(self.answer.numbers, reading, errors, shape, {})

    def evaluate(self, expression: str, /, *arrays: "ArrayLike", **named: "ArrayLike") -> "Array":
        """Any expression, such as `d(Q, L)`. One that is a number in each member needs no coordinates."""
        parsed = self.answer.family.parse(expression, "expression")
        of_points = arrays or named.keys() - {*self.answer.ranges.names} or self.problem.varies_with(parsed)
        reading, shape = self._reading(arrays if of_points else None, named)
        return reading.values(parsed).reshape(shape)

    def member(self, /, **parameters: float) -> Result:
        """One design, in its own shape. Its `metrics` have its own outputs and unknowns, and the family's verdict."""
        from pinnrun.results.family_metrics import of_member

        solution = self.answer.member(self.answer.design(parameters, "member"))
        return Result(
            self.folder,
            solution.problem,
            solution,
            of_member(self.metrics, self.answer, solution.design),
            solution.errors,
            lambda: (partial(self.member, **parameters), ()),
        )

    def optimize(
        self,
        *,
        maximize: str | None = None,
        minimize: str | None = None,
        subject_to: str | Sequence[str] = (),
        at: Mapping[str, float] | None = None,
        starts: int | None = None,
    ) -> dict[str, Any]:
        """What `pinnrun optimize` writes."""
        from pinnrun.families.goal import Goal
        from pinnrun.families.optimum import optimum

        if (maximize is None) == (minimize is None):
            raise BadInput("Give either maximize or minimize.")
        limits = [subject_to] if isinstance(subject_to, str) else subject_to
        goal = Goal.read(self.answer, maximize or minimize or "", 1 if maximize is None else -1, limits, at or {})
        return optimum(self.answer, goal, self.settings, starts)

    def _trial_points(self) -> "Array":
        import numpy as np

        points, designs = super()._trial_points(), self.answer.ranges.spread(8, 0)
        designs, morph = np.resize(designs, (len(points), designs.shape[1])), self.answer.blend.morph
        return np.hstack([morph.carrier(morph.origin(points, self.answer.family.design[None]))(designs), designs])

    def _columns(
        self, asked: "Mapping[str, Expr]", reading: "Reading", errors: bool, shape: tuple, given: "dict[str, Array]"
    ) -> "dict[str, Array]":
        from pinnrun.results.predict import notes_on_errors

        given |= dict(zip(self.answer.ranges.names, reading.designs.T, strict=True))
        columns = given | self.answer.columns(asked, reading, errors)
        for note in notes_on_errors(columns):
            warnings.warn(note, stacklevel=3)
        return {name: column.reshape(shape) for name, column in columns.items()}

    def _reading(
        self, arrays: "tuple[ArrayLike, ...] | None", named: "Mapping[str, ArrayLike]"
    ) -> "tuple[Reading, tuple]":
        """Of designs alone if `arrays` is None."""
        import numpy as np

        from pinnrun.families.reading import Reading, at_designs

        answer = self.answer
        coordinates = [] if arrays is None else [each.name for each in self.problem.coordinates]
        names, arrays = [*coordinates, *answer.ranges.names], arrays or ()
        whole = len(arrays) == 1 and not named and np.ndim(arrays[0]) > 1 and np.shape(arrays[0])[-1] == len(names)
        if whole or (len(arrays) == 1 and len(coordinates) > 1 and named.keys().isdisjoint(coordinates)):
            arrays = tuple(np.moveaxis(np.atleast_1d(arrays[0]), -1, 0))
        for name in named.keys() - set(names):
            raise BadInput(f"{name[:40]} is not among {', '.join(names)}. {suggestion(name, names)}")
        given = dict(zip(names, arrays, strict=False)) | dict(named)
        if len(given) != len(arrays) + len(named) or not given.keys() >= set(coordinates):
            raise BadInput(f"Give one array for each of {', '.join(coordinates)}, in that order or by name.")
        given = answer.ranges.named(answer.family.design) | given
        try:
            columns = np.broadcast_arrays(*(np.asarray(given[name], dtype=float) for name in names))
        except ValueError as error:
            raise BadInput(f"Give numbers for {', '.join(names)}, in arrays that broadcast together: {error}") from None
        points, designs = np.split(np.column_stack([each.ravel() for each in columns]), [len(coordinates)], axis=1)
        reading = Reading(answer.blend, points, designs) if coordinates else at_designs(answer.blend, designs)
        if len(strays := np.flatnonzero(~reading.inside)):
            why = answer.why_outside(designs[strays[0]], reading.points[strays[0]])
            raise BadInput(f"{why}. Points outside: {len(strays)} of {len(designs)}.")
        return reading, columns[0].shape


def run(
    problem: str | os.PathLike[str] | Mapping[str, Any],
    /,
    *overrides: str,
    functions: Mapping[str, Target] | None = None,
    quiet: bool = False,
    **keys: Any,
) -> Result:
    """Trains one run, as the command line would, and returns it whatever its verdict.

    `problem` is a built-in problem's name, a path, or a dict with the content of a problem file. There a `source` may
    be a DataFrame or a dict of arrays. Expressions call the torch `functions` by name.
    Keys are given as on the command line, "optimizer.steps=50", or as keywords, with a dict for a group's keys:
    `optimizer={"name": "adam", "steps": 500}`. Your own network, sampler or optimizer is given as `representation=Net`.
    Raises BadInput or Breakdown.
    """
    from pinnrun.compose.call import compose_call
    from pinnrun.results.folder import default_folder
    from pinnrun.runner.closing import closing_summary
    from pinnrun.runner.progress import Progress
    from pinnrun.runner.single import start

    job, out = compose_call(problem, overrides, keys, functions or {})
    folder = default_folder(job.name) if out is None else Path(out).expanduser()
    progress = Progress(quiet)
    progress.say(closing_summary(folder, start(job, folder, progress)))
    return _loaded(folder, job.code)


def load(
    folder: str | os.PathLike[str],
    *,
    functions: Mapping[str, Target] | None = None,
    allow: Target | Sequence[Target] = (),
) -> Result:
    """Opens a run's folder, wherever it has been moved. It needs neither the problem file nor the data.

    A folder holds no code and imports none. So give the `functions` again, and `allow` a network of your own, as its
    class or as "my_file:Net".
    """
    targets = [allow] if isinstance(allow, str) or callable(allow) else allow
    return _loaded(Path(folder), UserCode.named(targets, functions or {}))


def _loaded(folder: Path, code: UserCode) -> Result:
    from pinnrun.results.checkpoint import load_checkpoint
    from pinnrun.results.folder import read_metrics

    path = folder.expanduser().absolute()
    return _opened(path, load_checkpoint(path, code), read_metrics(path), code)


def _opened(path: Path, saved: Mapping[str, Any], metrics: dict[str, Any], code: UserCode) -> Result:
    from pinnrun.results.checkpoint import as_bytes, unpack_problem
    from pinnrun.results.stored_errors import stored_errors
    from pinnrun.training.solution import Solution

    def pickled() -> tuple[Any, ...]:
        return _unpickled, (path, bytes(as_bytes(saved)), metrics, code)

    problem = unpack_problem(saved["problem"], code)
    if "family" not in saved:
        solution = Solution.from_state(problem, saved["solution"])
        return Result(path, problem, solution, metrics, stored_errors(solution, saved, metrics, code), pickled)

    from pinnrun.compose.job import Job
    from pinnrun.families.answer import FamilyAnswer, MemberSolution
    from pinnrun.families.state import blend_of
    from pinnrun.problem.family import Family

    if not saved["family"].members:
        raise BadInput(f"{path} has no answer, since none of its members was solved. See its metrics.json.")
    credible = metrics.get("verdict", {}).get("status", "unreliable") != "unreliable"
    answer = FamilyAnswer(blend_of(Family(problem), saved["family"]), credible)
    drawn = MemberSolution(answer, answer.family.design, answer.problem)
    settings = replace(Job.from_plain(saved["config"]).settings, code=code)
    return FamilyResult(path, answer.problem, drawn, metrics, drawn.errors, pickled, answer, settings)


def _unpickled(path: Path, checkpoint: bytes, metrics: dict[str, Any], code: UserCode) -> Result:
    from pinnrun.results.checkpoint import from_bytes

    return _opened(path, from_bytes(checkpoint, path, code), metrics, code)
