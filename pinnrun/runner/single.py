"""Starting a run, and taking one up again."""

import contextlib
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pinnrun.compose.job import Job
from pinnrun.compose.overrides import Override
from pinnrun.control.stops import StopReason
from pinnrun.errors import BadInput, Breakdown
from pinnrun.problem.build import restore_problem
from pinnrun.problem.model import Problem
from pinnrun.problem.user_functions import with_functions
from pinnrun.reference.reference import reference_for
from pinnrun.reference.synthetic import with_synthetic_data
from pinnrun.results.folder import (
    CHECKPOINT,
    METRICS,
    REPORT,
    check_free,
    claimed,
    locked,
    outdated,
    read_config,
    read_metrics,
    record_end,
    tidy,
    write_config,
)
from pinnrun.results.shapes import check_finished
from pinnrun.runner.idle_keys import check_learning_rate
from pinnrun.runner.prepare import check_job, lay_out_run, read_checked, remarks
from pinnrun.runner.progress import Progress
from pinnrun.runner.stored import changed, check_unbegun, ignored_keys, read_saved, stored_job, targets_in
from pinnrun.user_code import NO_CODE, UserCode

if TYPE_CHECKING:
    from pinnrun.runner.lifecycle import Lifecycle

BUDGET = {"optimizer.steps", "optimizer.total_steps"}


def start(job: Job, folder: Path, progress: Progress, around: Callable[[Any], Any] = operator.call) -> dict[str, Any]:
    """Trains a new run in `folder`, and returns its metrics. `around` makes the call, once the folder is held."""
    check_free(folder)
    check_learning_rate([job.settings])
    problem, notes = read_checked(job)
    with claimed(folder):
        lay_out_run(folder, job, problem, notes)
        return around(lambda: _train(job, problem, folder, progress, notes))


def resume(folder: Path, overrides: Sequence[Override], progress: Progress, code: UserCode = NO_CODE) -> dict[str, Any]:
    """Carries an unfinished run on in its own folder. A finished one is only read."""
    read_config(folder)
    if is_finished(folder):
        return _finished(folder, progress, code)
    code.check_allowed(targets_in(folder))
    with locked(folder):
        saved = read_saved(folder, code)
        job = replace(changed(stored_job(folder, saved), overrides), code=code)
        ignored = ignored_keys(folder, job)
        if not (folder / CHECKPOINT).exists():
            check_unbegun(folder)
            if saved:
                problem, notes = restore_problem(with_functions(saved["source"], code.functions)), saved["notes"]
            else:
                problem, notes = read_checked(job, all_hold=True)
            check_job(job, problem)
            return _train(job, problem, folder, progress, [*ignored, *map(str, notes)])

        from pinnrun.results.checkpoint import unpack_problem

        problem = unpack_problem(saved["problem"], code)
        check_job(job, problem)
        return _train(job, problem, folder, progress, [f"Resuming {folder}", *ignored], saved)


def branch(source: Path, overrides: Sequence[Override], folder: Path) -> None:
    """Copies a finished run's state to a new folder, from which `resume` takes it toward a tighter tolerance."""
    from pinnrun.results.checkpoint import load_checkpoint, save_checkpoint

    job = tightened(source, overrides)
    saved = load_checkpoint(source)
    with claimed(folder):
        save_checkpoint(folder, saved | {"config": job.to_plain(), "inherited_seconds": saved["seconds"]})
        write_config(folder, job.to_plain())


def tightened(source: Path, overrides: Sequence[Override]) -> Job:
    from pinnrun.results.checkpoint import load_checkpoint

    saved = load_checkpoint(source)
    job = changed(stored_job(source, saved), overrides)
    was, now = Job.from_plain(saved["config"]).settings.tolerance, job.settings.tolerance
    metrics = read_metrics(source)
    causes = [each.get("cause") for each in metrics.get("verdict", {}).get("findings", [])]
    if now == was and (metrics.get("stop_reason") == StopReason.OUT_OF_TIME or "unestimated" in causes):
        return job
    # A run that was held to its steps and missed its tolerance can still reach that one.
    held = bool(job.pinned & BUDGET) and metrics.get("verdict", {}).get("status") not in ("trusted", "fitted")
    if now is None or (was is not None and (now > was or (now == was and not held))):
        below = "" if was is None else f" below {was:g}"
        raise BadInput(f"{source} is finished. To go on in a new folder, give it a tolerance{below}: tolerance=VALUE.")
    return replace(job, pinned=job.pinned - BUDGET)


def is_finished(folder: Path) -> bool:
    return read_metrics(folder).get("status") == "finished"


def _finished(folder: Path, progress: Progress, code: UserCode) -> dict[str, Any]:
    """Writes only what the run itself could not: its report, and files that were open in other programs."""
    from pinnrun.results.checkpoint import load_checkpoint, unpack_problem
    from pinnrun.results.report import write_report

    metrics = read_metrics(folder)
    check_finished(folder / METRICS, metrics)
    stored_job(folder, read_saved(folder))
    if outdated(folder) or not (folder / REPORT).exists():
        with locked(folder), _tidied(folder, progress):
            write_report(folder, unpack_problem(load_checkpoint(folder)["problem"], code))
    return metrics


def _train(
    job: Job,
    problem: Problem,
    folder: Path,
    progress: Progress,
    notes: Sequence[str],
    saved: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    with _tidied(folder, progress), _recording_failure(folder):
        with progress.held_back([*notes, *remarks(job, problem)]):
            reference = reference_for(problem, progress.say)
            if saved is None:
                problem = with_synthetic_data(problem, reference, job.settings.seed)

            session = _kind_of_session(problem)(job, problem, reference, folder, progress, saved or {})
        write_config(folder, job.to_plain())
        return session.run()


def _kind_of_session(problem: Problem) -> "type[Lifecycle]":
    if problem.vary:
        from pinnrun.runner.family_session import FamilySession

        return FamilySession
    from pinnrun.runner.session import Session

    return Session


@contextlib.contextmanager
def _tidied(folder: Path, progress: Progress) -> Iterator[None]:
    try:
        yield
    finally:
        for note in tidy(folder):
            progress.say(note)


@contextlib.contextmanager
def _recording_failure(folder: Path) -> Iterator[None]:
    try:
        yield
    except BadInput:
        raise
    except Exception as error:
        record_end(folder, "failed", str(error).partition("\n")[0] if isinstance(error, Breakdown) else repr(error))
        raise
