"""Other processes, which solve the members in a queue side by side."""

import contextlib
import os
import signal
import threading
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import Future, wait
from typing import Any

from pinnrun.arrays import Array
from pinnrun.cancellation import cancellation_point
from pinnrun.families.member import Member, MemberState
from pinnrun.families.solving import MemberSolver
from pinnrun.problem.build import restore_problem
from pinnrun.problem.family import Family
from pinnrun.settings import Settings
from pinnrun.threads import only_torch_threaded

MOST_WORKERS = 8
_POLL_SECONDS = 0.1

_solver: MemberSolver


class Crew:
    """A member has the same digits whichever process solves it. This one does, until the others have started."""

    def __init__(self, family: Family, settings: Settings, solver: MemberSolver, workers: int) -> None:
        from loky import ProcessPoolExecutor

        self._family, self._solver = family, solver
        self._asked: dict[bytes, Future] = {}
        threads = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
        arguments = family.drawn.source, settings, solver.first, os.getpid()
        self._pool = ProcessPoolExecutor(workers, initializer=_start, initargs=arguments, env=threads)
        self._started = self._pool.submit(int)

    def solve(self, queue: Sequence[Array]) -> Member:
        """The first design's member. It may be cancelled."""
        if self._started.done() and not self._started.exception():
            from loky import BrokenProcessPool

            # A worker may be killed for its memory, which one member at a time may not need.
            with contextlib.suppress(BrokenProcessPool):
                return Member(self._family, self._from_the_others(queue))
        return self._solver.solve(queue[0])

    def close(self) -> None:
        self._pool.shutdown(kill_workers=True)

    def _from_the_others(self, queue: Sequence[Array]) -> MemberState:
        keys = [each.tobytes() for each in queue]
        for dropped in self._asked.keys() - set(keys):
            self._asked.pop(dropped).cancel()
        self._asked |= {
            key: self._pool.submit(_solve, each)
            for key, each in zip(keys, queue, strict=True)
            if key not in self._asked
        }
        while not wait([self._asked[keys[0]]], _POLL_SECONDS).done:
            cancellation_point()
        return self._asked.pop(keys[0]).result()


def _start(source: Mapping[str, Any], settings: Settings, first: int | None, parent: int) -> None:
    global _solver
    # Ctrl-C reaches every process of a terminal, and it is the run that answers it.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with, args=[parent], daemon=True).start()
    _solver = MemberSolver(Family(restore_problem(source)), settings, first)


def _end_with(parent: int) -> None:
    """A run that is killed outright cannot end its workers."""
    while os.getppid() == parent or os.name == "nt":
        time.sleep(1)
    os._exit(1)


def _solve(design: Array) -> MemberState:
    with only_torch_threaded():
        return _solver.solve(design).state
