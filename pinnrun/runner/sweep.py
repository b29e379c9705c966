"""A sweep's folder. Every job is laid out as a run that has not begun, so starting and resuming are one thing."""

import json
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from pinnrun.compose.job import Job
from pinnrun.compose.overrides import Override
from pinnrun.errors import BadInput
from pinnrun.problem.model import Problem
from pinnrun.reference.reference import reference_for
from pinnrun.reference.synthetic import with_synthetic_data
from pinnrun.results.folder import (
    SWEEP,
    check_free,
    check_unlinked,
    locked,
    read_json,
    read_metrics,
    write_config,
    write_json,
)
from pinnrun.results.shapes import NAME, SWEEP_SHAPE, TEXT, check_shape
from pinnrun.runner.idle_keys import check_learning_rate
from pinnrun.runner.prepare import check_job, lay_out_run, read_checked
from pinnrun.runner.stored import changed, check_unedited, read_saved, stored_job
from pinnrun.user_code import SHIPPED

LOG = "log.txt"


@dataclass(frozen=True)
class Member:
    """`folder` is relative to the sweep's, which may be moved. An experiment's jobs have labels."""

    folder: str
    overrides: str
    label: str | None = None


@dataclass(frozen=True)
class Sweep:
    """`hydra` has the overrides that chose the launcher. A search has `trials`: each job's overrides, by its folder.

    `allowed` is the code that the present command has named. It is never stored.
    """

    folder: Path
    members: tuple[Member, ...]
    hydra: tuple[str, ...] = ()
    trials: Mapping[str, Sequence[str]] = field(default_factory=dict)
    allowed: tuple[str, ...] = ()

    @staticmethod
    def read(folder: Path) -> "Sweep":
        content = read_json(folder / SWEEP)
        check_shape(folder / SWEEP, content, SWEEP_SHAPE, whole=True)
        check_shape(folder / SWEEP, content, {"trials": {NAME: [TEXT]}}, whole=False)
        members = tuple(Member(each["folder"], each["overrides"], each.get("label")) for each in content["jobs"])
        if not have_own_folders(members):
            raise BadInput(
                f"{folder / SWEEP}: each job needs a folder of its own inside the sweep's. Nothing was changed.\n"
                "Mend the jobs' `folder` entries, or resume the runs one by one."
            )
        return Sweep(folder, members, tuple(content["hydra"]), content.get("trials", {}))

    def write(self) -> None:
        content = {"jobs": [vars(each) for each in self.members], "hydra": self.hydra}
        write_json(self.folder / SWEEP, content | ({"trials": self.trials} if self.trials else {}))

    def allowing(self, targets: Iterable[str]) -> "Sweep":
        return replace(self, allowed=tuple(sorted({*self.allowed, *targets} - SHIPPED.keys())))

    def run_folder(self, member: Member) -> Path:
        return self.folder / member.folder

    def status(self, member: Member) -> str:
        try:
            return read_metrics(self.run_folder(member)).get("status", "waiting")
        except BadInput:
            return "failed"

    def unfinished(self) -> list[int]:
        return [index for index, member in enumerate(self.members) if self.status(member) != "finished"]

    def labels(self) -> dict[Path, str]:
        return {self.run_folder(member): member.label for member in self.members if member.label}


def have_own_folders(members: Collection[Member]) -> bool:
    paths = {Path(member.folder) for member in members}
    stray = any(path.anchor or ".." in path.parts or not path.parts or "\0" in str(path) for path in paths)
    return 0 < len(paths) == len(members) and not stray


def check_jobs(jobs: Mapping[Member, Job]) -> dict[Member, tuple[Problem, list[str]]]:
    """Each job's problem, and the notes on how it was read. Refuses the whole sweep if any job is bad.

    Jobs with one statement share the work on it and on its reference.
    """
    check_learning_rate([job.settings for job in jobs.values()])
    shared: dict[str, tuple[Problem, list[str]]] = {}
    read = {}
    for member, job in jobs.items():
        statement = json.dumps([job.name, job.spec], default=str)
        try:
            if statement not in shared:
                problem, _ = shared[statement] = read_checked(job)
                with_synthetic_data(problem, reference_for(problem), job.settings.seed)
            read[member] = shared[statement]
            check_job(job, read[member][0])
        except BadInput as error:
            raise BadInput(f"{error}\nThat is the job {member.label or member.overrides}. None was started.") from None
    return read


def lay_out(sweep: Sweep, jobs: Mapping[Member, Job], read: Mapping[Member, tuple[Problem, list[str]]]) -> None:
    check_contained(sweep)
    for member in sweep.members:
        check_free(sweep.run_folder(member))
    for member, job in jobs.items():
        sweep.run_folder(member).mkdir(parents=True, exist_ok=True)
        lay_out_run(sweep.run_folder(member), job, *read[member])
    sweep.write()


def check_contained(sweep: Sweep) -> None:
    """That no link leads what the launcher and the jobs write out of the sweep's folder."""
    runs = [sweep.run_folder(member) for member in sweep.members]
    own = [sweep.folder / ".submitit", *sweep.folder.glob(".slot-*")]
    check_unlinked(sweep.folder, [*own, *runs, *(run / LOG for run in runs)])


def check_labels(sweep: Sweep) -> None:
    """The summary names each job by its config.yaml, so that must be true of the finished ones too."""
    for member in sweep.members:
        check_unedited(sweep.run_folder(member))


def change_unfinished(sweep: Sweep, overrides: Sequence[Override]) -> None:
    folders = [sweep.run_folder(sweep.members[index]) for index in sweep.unfinished()]
    jobs = [changed(stored_job(folder, read_saved(folder)), overrides) for folder in folders]
    for folder, job in zip(folders, jobs, strict=True):
        with locked(folder):
            write_config(folder, job.to_plain())
