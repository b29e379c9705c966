"""The trials of a search. Each is laid out as a job of an ordinary sweep when the sweeper proposes it."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from pinnrun.cli.launch import Task
from pinnrun.cli.search_space import Interval, Listed
from pinnrun.compose.job import Job, compose
from pinnrun.compose.overrides import parse_overrides
from pinnrun.errors import BadInput
from pinnrun.reference.reference import reference_for
from pinnrun.results.folder import check_free
from pinnrun.runner.best_trial import trial_error
from pinnrun.runner.idle_keys import check_learning_rate
from pinnrun.runner.prepare import lay_out_run, read_checked
from pinnrun.runner.sweep import Member, Sweep, check_contained
from pinnrun.runner.worker import STOP


class SearchEnded(Exception):
    """No further trial may start. A stop that the user asked for needs no message."""


def worded(texts: Mapping[str, str]) -> list[str]:
    return [f"{key}={text}" for key, text in texts.items()]


def versions(files: Iterable[Path]) -> dict[Path, int | None]:
    return {path: path.stat().st_mtime_ns if path.exists() else None for path in files}


@dataclass
class Trials:
    """`texts` has every key in the order typed. A launcher's workers get a copy of all this with each batch."""

    task: Task
    texts: Mapping[str, str]
    axes: Mapping[str, Listed | Interval]
    total: int
    inputs: Mapping[Path, int | None]
    # The job that answers each trial, by the trial's number. A trial that was refused has none.
    answers: dict[int, Member] = field(default_factory=dict)

    @property
    def sweep(self) -> Sweep:
        return self.task.sweep

    @property
    def space(self) -> dict[str, str]:
        return {f"axis{place}": axis.for_sweeper for place, axis in enumerate(self.axes.values())}

    def propose(self, number: int, values: Mapping[str, Any]) -> None:
        if (self.sweep.folder / STOP).exists():
            raise SearchEnded
        for path, version in versions(self.inputs).items():
            if version != self.inputs[path]:
                raise SearchEnded(f"{path} has changed, so further trials would not be of the same problem.")
        chosen = {key: axis.text(values[name]) for name, (key, axis) in zip(self.space, self.axes.items(), strict=True)}
        member = Member(str(number), " ".join(worded(chosen)))
        title = f"[{self._place(number)}] {member.overrides}"
        for earlier in self.sweep.members:
            if earlier.overrides == member.overrides and self.sweep.status(earlier) in ("finished", "failed"):
                self.answers[number] = earlier
                print(f"{title}: tried already, in folder {earlier.folder}", flush=True)
                return
        try:
            self._lay_out(member, {**self.texts, **chosen})
        except BadInput as error:
            print(f"{title}: refused: {' '.join(str(error).split())}", flush=True)
        else:
            self.answers[number] = member

    def run(self, number: int) -> float:
        member = self.answers.get(number)
        if member is None:
            return math.inf
        if member.folder == str(number):
            self.task(self.sweep.members.index(member), self._place(number))
        return trial_error(self.sweep.run_folder(member))

    def _place(self, number: int) -> str:
        return f"{number + 1}/{self.total}"

    def _lay_out(self, member: Member, texts: Mapping[str, str]) -> None:
        job = compose(parse_overrides(worded(texts)))
        problem, notes = read_checked(job)
        # Solved here and cached, so that trials in parallel do not each solve it.
        reference_for(problem)
        folder = self.sweep.run_folder(member)
        check_contained(replace(self.sweep, members=(member,)))
        check_free(folder)
        folder.mkdir(exist_ok=True)
        lay_out_run(folder, job, problem, notes)
        trials = {**self.sweep.trials, member.folder: _repeating(job, texts)}
        sweep = replace(self.sweep, members=(*self.sweep.members, member), trials=trials)
        self.task = replace(self.task, sweep=sweep.allowing(job.targets.values()))
        self.sweep.write()


def _repeating(job: Job, texts: Mapping[str, str]) -> list[str]:
    """A single run refuses a learning rate that it does not use, which a search may have given for other trials."""
    try:
        check_learning_rate([job.settings])
    except BadInput:
        return worded({key: text for key, text in texts.items() if key != "optimizer.lr"})
    return worded(texts)
