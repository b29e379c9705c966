"""`pinnrun -m hydra/sweeper=optuna ...`: a sweep whose jobs Optuna chooses, for the least estimated error."""

import contextlib
import logging
import re
import sys
from collections.abc import Mapping
from pathlib import Path

from pinnrun.cli.hydra_bridge import Bridge
from pinnrun.cli.launch import outlast, share_among, sum_up, task_for
from pinnrun.cli.line import Line
from pinnrun.cli.search_space import Interval, Listed, read_axis
from pinnrun.cli.sweep_setup import MOST_JOBS, check_devices, sweep_folder
from pinnrun.cli.trials import SearchEnded, Trials, versions, worded
from pinnrun.compose import catalogue
from pinnrun.compose.job import Job, compose
from pinnrun.compose.overrides import parse_overrides, parse_value, split_override
from pinnrun.errors import BadInput
from pinnrun.problem.files import data_files
from pinnrun.results.folder import claimed
from pinnrun.runner.best_trial import BEST, best_trial
from pinnrun.runner.prepare import remarks
from pinnrun.runner.signals import Interrupted, deferred_signals
from pinnrun.runner.sweep import Member, Sweep, check_jobs
from pinnrun.runner.worker import STOP
from pinnrun.shell import quoted

TOLERANCE_NOTE = (
    "A trial ends once it is within its tolerance, so those that get there will differ little. "
    "To rank settings at an equal budget, add tolerance=null."
)


def search(line: Line) -> int:
    given = dict(map(split_override, line.hydra))
    _check_line(line, given)
    # One command gives one search, as one seed gives one run.
    bridge = Bridge(["hydra.sweeper.sampler.seed=0", *line.hydra])
    total, at_once = _counts(bridge, given)
    read = {key: read_axis(key, text) for key, text in line.texts.items()}
    axes = {key: axis for key, axis in read.items() if not isinstance(axis, str)}
    if not axes:
        raise BadInput(
            "There is nothing to search. Give a key several values, as in 'representation.width=range(8,32)'."
        )
    texts = {key: axis if isinstance(axis, str) else axis.extremes[0] for key, axis in read.items()}

    probes = _probes(texts, axes)
    jobs = list(probes.values())
    problems = check_jobs(probes)
    check_devices(bridge, jobs)
    launcher = tuple(word for word in line.hydra if word not in line.sweeper)
    sweep = Sweep(sweep_folder(line, bridge, jobs), (), launcher)
    if (sweep.folder / BEST).exists():
        raise BadInput(f"{sweep.folder} already has {BEST}, which is never overwritten. Choose another with out=DIR.")
    trials = Trials(task_for(sweep, bridge, at_once), texts, axes, total, versions(_inputs(texts, axes, jobs)))
    with claimed(sweep.folder):
        notes = [remark for member, job in probes.items() for remark in remarks(job, problems[member][0])]
        notes += [TOLERANCE_NOTE for job in jobs if job.settings.tolerance is not None]
        print(*dict.fromkeys(notes), f"{total} trials to run in {sweep.folder}", sep="\n", flush=True)
        return _run(trials, bridge, at_once)


def _check_line(line: Line, given: Mapping[str, str]) -> None:
    if given.get("hydra/sweeper") != "optuna":
        raise BadInput(
            f"{line.sweeper[0][:80]} has no effect in pinnrun, whose only sweeper is hydra/sweeper=optuna.\n"
            "Choose that to search, or give the values of a sweep on the command line, as in -m seed=0,1,2."
        )
    if not line.multirun:
        raise BadInput("hydra/sweeper=optuna applies only to a sweep. Add -m, or leave it out.")
    if "experiment" in line.texts:
        raise BadInput("experiment: its runs are fixed, and a search chooses its own. Name a problem instead.")
    if "hydra.sweeper" in given:
        raise BadInput("hydra.sweeper: give its keys one by one, as in hydra.sweeper.n_trials=20.")
    if "hydra.sweep.subdir" in given:
        raise BadInput("hydra.sweep.subdir: the folders of a search are the numbers of its trials. Leave that key out.")
    if given.get("hydra/sweeper/sampler") == "grid":
        raise BadInput("hydra/sweeper/sampler=grid: a sweep runs every combination. Leave out the sweeper's keys.")


def _counts(bridge: Bridge, given: Mapping[str, str]) -> tuple[int, int]:
    """How many trials there are, and how many are proposed together."""
    for key in ("hydra.sweeper.n_trials", "hydra.sweeper.n_jobs"):
        if key in given and not (re.fullmatch(r"[0-9]{1,9}", given[key]) and 1 <= int(given[key]) <= MOST_JOBS):
            raise BadInput(f"{key}: got {given[key][:40]}, and expected one whole number from 1 to {MOST_JOBS:,}.")
    sweeper = bridge.config.hydra.sweeper
    if "hydra.sweeper.n_jobs" in given and sweeper.n_jobs > 1 and bridge.launcher == "basic":
        raise BadInput("hydra.sweeper.n_jobs: trials run in parallel only under a launcher. Add hydra/launcher=joblib.")
    if "hydra.sweeper.n_jobs" in given or bridge.launcher == "submitit_slurm":
        return sweeper.n_trials, min(sweeper.n_jobs, sweeper.n_trials)
    return sweeper.n_trials, share_among(bridge, sweeper.n_trials).slots or 1


def _probes(texts: Mapping[str, str], axes: Mapping[str, Listed | Interval]) -> dict[Member, Job]:
    """Jobs with each choice and each end of a range, so that a slip shows before the first trial."""
    jobs = {}
    for key, axis in axes.items():
        for text in axis.extremes:
            probe = {**texts, key: text}
            member = Member("", " ".join(worded({each: probe[each] for each in axes})))
            jobs[member] = compose(parse_overrides(worded(probe)))
        if isinstance(axis, Interval) and isinstance(axis.low, float):
            # Whole ends would let through an interval for a key that takes only whole numbers.
            inside = axis.text(axis.low + (axis.high - axis.low) / 2**0.5)
            try:
                compose(parse_overrides(worded({**texts, key: inside})))
            except BadInput as error:
                raise BadInput(f"{error}\nFor whole numbers, write range(LOW,HIGH) or int(interval(...)).") from None
    return jobs


def _inputs(texts: Mapping[str, str], axes: Mapping[str, Listed | Interval], jobs: list[Job]) -> list[Path]:
    names = axes["problem"].extremes if "problem" in axes else [texts["problem"]]
    files = [catalogue.problem_file(parse_value(name)) for name in names]
    return [*files, *(path for job in jobs for path in data_files(job.spec))]


def _run(trials: Trials, bridge: Bridge, at_once: int) -> int:
    import optuna

    # Optuna would announce a study by a random name, which is kept nowhere.
    optuna.logging.set_verbosity(logging.WARNING)
    folder, complete = trials.sweep.folder, False
    (folder / STOP).unlink(missing_ok=True)
    try:
        with deferred_signals((folder / STOP).touch) as signals:
            try:
                bridge.search(trials.space, trials.propose, trials.run, folder, at_once)
                complete = True
            except SearchEnded as reason:
                if str(reason):
                    print(f"pinnrun: The search ends early: {reason}", file=sys.stderr)
            except BadInput:
                raise
            except Exception as error:  # The sweeper and each launcher have errors of their own.
                outlast(trials.sweep, "the search", error)
    finally:
        (folder / BEST).unlink(missing_ok=True)
        for number in range(trials.total):
            # Hydra makes a folder for a repeated or refused trial too. Only an empty one can be removed.
            with contextlib.suppress(OSError):
                (folder / str(number)).rmdir()
        if trials.sweep.members:
            sum_up(trials.sweep)

    sweep = trials.sweep
    if signals:
        left = [member for member in sweep.members if sweep.status(member) not in ("finished", "failed")]
        advice = f" To finish the trials that it began, and no others: pinnrun resume {quoted(folder)}" * bool(left)
        raise Interrupted(signals[0], f"The search was stopped.{advice}")
    if not complete:
        return 1
    if not sweep.members:
        raise BadInput("Every trial was refused, for the reasons above.")
    return 0 if best_trial(sweep) else 3
