"""What every run does in its process: it saves as it goes, and ends in good order on a signal or a fault."""

import contextlib
import signal
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import torch

from pinnrun.cancellation import Cancelled, cancelled_when
from pinnrun.compose.job import Job
from pinnrun.errors import Breakdown
from pinnrun.problem.model import Problem
from pinnrun.reference.reference import Reference
from pinnrun.results import metrics
from pinnrun.results.checkpoint import pack_problem, save_checkpoint
from pinnrun.results.folder import METRICS, write_json
from pinnrun.results.history import History
from pinnrun.runner.clock import Clock
from pinnrun.runner.progress import Progress
from pinnrun.runner.signals import Interrupted, deferred_signals
from pinnrun.shell import quoted
from pinnrun.threads import only_torch_threaded


class Lifecycle(ABC):
    """The caller holds the folder's lock."""

    def __init__(
        self,
        job: Job,
        problem: Problem,
        reference: Reference | None,
        folder: Path,
        progress: Progress,
        saved: Mapping[str, Any],
    ) -> None:
        self.job, self.problem, self.reference, self.folder, self.progress = job, problem, reference, folder, progress
        self.settings, self.recording = job.settings, job.recording
        self.history = saved.get("history") or History()
        # A run that goes on from a finished one has max_seconds anew.
        self.clock = Clock(self.settings.max_seconds, saved.get("seconds", 0.0), saved.get("inherited_seconds", 0.0))
        if saved.get("threads", torch.get_num_threads()) != torch.get_num_threads():
            progress.say(
                f"The run had {saved['threads']} threads and now has {torch.get_num_threads()}: digits may differ."
            )
        self._start(saved)

    def run(self) -> dict[str, Any]:
        """Trains to the end, writes the folder, and returns the content of metrics.json."""
        resume = f"pinnrun resume {quoted(self.folder)}"
        try:
            with deferred_signals() as signals, contextlib.closing(self.progress), only_torch_threaded():
                self.clock.signals = signals
                self._save("running")
                self._train()
                if self.done and (found := self._finish()) is not None:
                    return found
                self._save("interrupted", f"stopped by {signal.Signals(signals[0]).name}")
                raise Interrupted(signals[0], f"Stopped after {self.steps} steps. Carry on with: {resume}")
        except Breakdown as error:
            self._save("failed", str(error))
            raise Breakdown(f"{error}\nThe last good state is kept in {self.folder}") from None
        except OSError as error:
            raise Breakdown(
                f"Cannot write {error.filename or self.folder}: {error.strerror}.\n"
                f"What was saved before is intact. Once that is mended, carry on with: {resume}"
            ) from None

    @property
    @abstractmethod
    def done(self) -> bool: ...

    @property
    @abstractmethod
    def steps(self) -> int: ...

    @property
    @abstractmethod
    def device(self) -> str: ...

    @abstractmethod
    def _start(self, saved: Mapping[str, Any]) -> None:
        """Makes the driver, from a checkpoint if one is `saved`."""

    @abstractmethod
    def _step(self) -> dict[str, float] | None:
        """Takes one, shows it, and ends the run if its time is up. Gives any row that it logged."""

    @abstractmethod
    def _state(self) -> dict[str, Any]:
        """The checkpoint's keys that hold the answer and its training."""

    @abstractmethod
    def _finish(self) -> dict[str, Any] | None:
        """Gives None if a signal came first."""

    def _until(self, stage: int) -> contextlib.AbstractContextManager[None]:
        return cancelled_when(partial(self.clock.cancels, stage))

    def _train(self) -> None:
        saved_at = stepped_at = self.clock.seconds
        with self._board() as log:
            while not self.done and not self.clock.signals:
                for key, value in (self._step() or {}).items():
                    log(key.replace(".", "/", 1), value, self.steps)
                now = self.clock.seconds
                if not self.done and now + (now - stepped_at) - saved_at >= self.recording.checkpoint_seconds:
                    self._save("running")
                    saved_at = now
                stepped_at = now

    @contextlib.contextmanager
    def _board(self) -> Iterator[Callable[[str, float, int], None]]:
        if not self.recording.tensorboard:
            yield lambda *_: None
            return
        from torch.utils.tensorboard import SummaryWriter

        # What a killed process logged after its last checkpoint is logged again.
        with SummaryWriter(str(self.folder / "tensorboard"), purge_step=self.steps + 1) as board:
            yield board.add_scalar

    def _save(self, status: str, reason: str | None = None) -> None:
        content = {
            "config": self.job.to_plain(),
            "problem": pack_problem(self.problem),
            **self._state(),
            "history": self.history,
            "seconds": self.clock.seconds,
            "inherited_seconds": self.clock.inherited,
            "threads": torch.get_num_threads(),
        }
        save_checkpoint(self.folder, content)
        self.history.write(self.folder)
        self._write_metrics(status, reason, self.clock.seconds)

    def _write_metrics(self, status: str, reason: str | None, seconds: float, **found: Any) -> None:
        content = {
            "problem": self.job.name,
            "status": status,
            "stop_reason": reason,
            "seconds": round(seconds, 3),
            "steps": self.steps,
            **found,
            "environment": metrics.environment(self.device),
        }
        write_json(self.folder / METRICS, content)

    @contextlib.contextmanager
    def _drawing(self) -> Iterator[None]:
        try:
            yield
        except OSError:
            raise
        except Cancelled:
            self.progress.say("Some figures were not drawn, since the time was up.")
        except Exception as error:  # A picture that fails must not cost the answer.
            self.progress.say(f"Some figures could not be drawn: {error!r}")
