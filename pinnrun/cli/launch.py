"""Sends a sweep's unfinished jobs through Hydra's launcher, and sums them up whatever happens."""

import os
import signal
import sys
import time
from collections import Counter
from dataclasses import dataclass

from pinnrun.cli.hydra_bridge import Bridge
from pinnrun.results.folder import REPORT, tidy
from pinnrun.runner.best_trial import write_best
from pinnrun.runner.signals import Interrupted, deferred_signals
from pinnrun.runner.sweep import Sweep
from pinnrun.runner.worker import POLL_SECONDS, STOP, Share, in_use, share_cores, usable_cores, work
from pinnrun.shell import quoted


@dataclass(frozen=True)
class Task:
    sweep: Sweep
    share: Share
    scheduled: bool
    parent: int

    def __call__(self, index: int, place: str = "") -> None:
        if os.getpid() != self.parent:
            # The parent hears Ctrl-C too and stops the jobs in order. A worker that died of it would take them along.
            signal.signal(signal.SIGINT, signal.SIG_IGN)
        work(self.sweep, index, self.share, self.scheduled, place)


def launch(sweep: Sweep, bridge: Bridge) -> int:
    """The caller holds the sweep's lock. Returns the exit status."""
    stop = sweep.folder / STOP
    stop.unlink(missing_ok=True)
    waiting = {index: sweep.members[index].folder for index in sweep.unfinished()}
    task = task_for(sweep, bridge, len(sweep.members))
    print(f"{len(waiting)} of {len(sweep.members)} jobs to run in {sweep.folder}", flush=True)
    try:
        with deferred_signals(stop.touch) as signals:
            try:
                if waiting:
                    bridge.launch(task, sweep.folder, waiting)
            except Exception as error:  # Each launcher has errors of its own, and the other jobs may still be running.
                outlast(sweep, f"hydra/launcher={bridge.launcher}", error)
    finally:
        sum_up(sweep)

    resume = f"pinnrun resume {quoted(sweep.folder)}"
    left = Counter(sweep.status(sweep.members[index]) for index in sweep.unfinished())
    if left and signals:
        raise Interrupted(signals[0], f"Stopped with {left.total()} jobs unfinished. Carry on with: {resume}")
    if left:
        counts = ", ".join(f"{count} {status}" for status, count in left.items())
        print(f"pinnrun: Not every job finished: {counts}. To try them again: {resume}", file=sys.stderr)
    return 1 if left else 0


def task_for(sweep: Sweep, bridge: Bridge, jobs: int) -> Task:
    return Task(sweep, share_among(bridge, jobs), bridge.launcher.startswith("submitit"), os.getpid())


def outlast(sweep: Sweep, culprit: str, error: Exception) -> None:
    """Says that a part of Hydra has failed, and waits for the jobs that it left running."""
    print(f"pinnrun: {culprit} failed: {str(error).strip()[:500]}", file=sys.stderr)
    while any(in_use(sweep.run_folder(member)) for member in sweep.members):
        time.sleep(POLL_SECONDS)


def sum_up(sweep: Sweep) -> None:
    from pinnrun.results.summary import write_summary

    table = write_summary([sweep.run_folder(each) for each in sweep.members], sweep.folder, sweep.labels() or None)
    print(f"\n{table}\n\nSummary: {sweep.folder / REPORT}", *tidy(sweep.folder), sep="\n")
    if sweep.trials:
        print(f"\n{write_best(sweep)}")


def share_among(bridge: Bridge, jobs: int) -> Share:
    """`jobs` counts the finished ones too, so that a resumed job has the threads that it began with."""
    launcher, cores = bridge.config.hydra.launcher, usable_cores()
    if bridge.launcher == "joblib":
        # As joblib counts: -1 is every core, -2 all but one.
        return share_cores(cores, jobs, launcher.n_jobs if launcher.n_jobs > 0 else max(1, cores + 1 + launcher.n_jobs))
    if bridge.launcher == "submitit_local":
        return share_cores(cores, jobs, threads=launcher.cpus_per_task)
    if bridge.launcher == "submitit_slurm":
        return Share(threads=launcher.cpus_per_task or 1)
    return Share()
