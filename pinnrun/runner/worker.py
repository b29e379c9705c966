"""What a launcher calls for each job of a sweep.

The job gets a process of its own, so that a crash or a kill costs that job alone and its threads can be set.
"""

import contextlib
import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from pinnrun.errors import BadInput
from pinnrun.results.folder import locked, read_metrics, record_end
from pinnrun.runner.sweep import LOG, Sweep

# A file and not a signal asks a sweep or one job to stop: it reaches every node, and Windows has no signal that
# lets a process save.
STOP = ".stop"
INTERRUPTED = {128 + signal.SIGINT, 128 + signal.SIGTERM}
# The statuses of a job that did not live to say how it ended.
UNTOLD = ("waiting", "running")
THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")
POLL_SECONDS = 0.1


@dataclass(frozen=True)
class Share:
    """How many jobs run at once on this machine, and the threads of each. None leaves that to others."""

    slots: int | None = None
    threads: int | None = None


def share_cores(cores: int, jobs: int, at_once: int | None = None, threads: int | None = None) -> Share:
    slots = max(1, min(jobs, at_once or cores // (threads or 1)))
    return Share(slots, threads or max(1, cores // slots))


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def work(sweep: Sweep, index: int, share: Share, scheduled: bool, place: str = "") -> None:
    """Runs one job until it ends or the sweep is stopped.

    A scheduler warns with SIGTERM and then either requeues or kills, so a `scheduled` job goes on meanwhile.
    A search gives the job's `place`, as its sweep does not yet hold the jobs to come.
    """
    member = sweep.members[index]
    folder, stop = sweep.run_folder(member), sweep.folder / STOP
    title = f"[{place or f'{index + 1}/{len(sweep.members)}'}] {member.label or member.overrides}"
    with _slot(sweep.folder, share.slots) as slot:
        # A job outlives a sweep that was killed, and is left to end.
        if in_use(folder):
            print(f"{title}: waiting for the process that is running it", flush=True)
        while in_use(folder) and not stop.exists():
            time.sleep(POLL_SECONDS)
        if stop.exists() or sweep.status(member) == "finished":
            return
        print(f"{title}: started", flush=True)
        status = _run_child(folder, stop, slot, share.threads, sweep.allowed)
        while scheduled and status in INTERRUPTED and not stop.exists():
            status = _run_child(folder, stop, slot, share.threads, sweep.allowed)
    if sweep.status(member) != "finished" and (status < 0 or status == 2 or sweep.status(member) in UNTOLD):
        with contextlib.suppress(BadInput), locked(folder):
            _record(folder, status, stop.exists())
    print(f"{title}: {_outcome(folder)}", flush=True)


def in_use(folder: Path) -> bool:
    try:
        with locked(folder):
            return False
    except BadInput as error:
        return isinstance(error.__context__, Timeout)


def _run_child(folder: Path, stop: Path, slot: int, threads: int | None, allowed: Sequence[str]) -> int:
    # -P keeps a file in the working directory from standing in for a module.
    command = [sys.executable, "-P", "-m", "pinnrun.cli.job", str(folder), str(slot), *allowed]
    environment = os.environ | dict.fromkeys(THREAD_VARIABLES if threads else (), str(threads))
    environment["PYTHONIOENCODING"] = "utf-8"
    (folder / STOP).unlink(missing_ok=True)
    with (
        (folder / LOG).open("ab") as log,
        subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=environment) as child,
    ):
        try:
            while child.poll() is None and not stop.exists():
                time.sleep(POLL_SECONDS)
        finally:
            if child.poll() is None:
                (folder / STOP).touch()
    (folder / STOP).unlink(missing_ok=True)
    return child.returncode


@contextlib.contextmanager
def _slot(folder: Path, slots: int | None) -> Iterator[int]:
    """Waits for one of the machine's places. Its number picks the job's GPU."""
    while slots:
        for slot in range(slots):
            lock = FileLock(folder / f".slot-{slot}")
            try:
                lock.acquire(blocking=False)
            except Timeout:
                continue
            try:
                yield slot
            finally:
                lock.release()
            return
        time.sleep(POLL_SECONDS)
    yield 0


def _record(folder: Path, status: int, stopped: bool) -> None:
    if stopped:
        record_end(folder, "interrupted", "the sweep was stopped")
    elif status < 0:
        record_end(folder, "failed", f"killed by {signal.Signals(-status).name}")
    else:
        last = (folder / LOG).read_text(encoding="utf-8", errors="replace").rpartition("pinnrun: ")[2]
        record_end(folder, "failed", f"exit status {status}: {' '.join(last.split())[-600:]}")


def _outcome(folder: Path) -> str:
    try:
        metrics = read_metrics(folder)
    except BadInput as error:
        return str(error)
    if metrics.get("status") == "finished":
        return f"finished in {metrics.get('seconds', 0):.0f} s, {metrics.get('verdict', {}).get('status')}"
    return f"{metrics.get('status', 'failed')}: {metrics.get('stop_reason') or f'see {folder / LOG}'}"
