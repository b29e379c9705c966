"""A run in one process: from a fresh start or a checkpoint, to its end or to a signal."""

import contextlib
import signal
from collections.abc import Mapping
from functools import cache, partial
from pathlib import Path
from typing import Any

import torch

from pinnrun.cancellation import Cancelled, cancelled_when
from pinnrun.compose.job import Job
from pinnrun.control.driver import Driver
from pinnrun.control.judge import unestimated
from pinnrun.control.stops import StopReason
from pinnrun.control.verdict import Verdict
from pinnrun.errors import Breakdown
from pinnrun.estimation.error_bars import ErrorBars
from pinnrun.problem.model import Problem
from pinnrun.reference.reference import Reference
from pinnrun.results import metrics
from pinnrun.results.checkpoint import damaged, pack_problem, save_checkpoint
from pinnrun.results.figures.run import RunView, draw_figures
from pinnrun.results.folder import METRICS, read_json, write_json
from pinnrun.results.history import SCORED_POINTS, History
from pinnrun.results.report import write_report
from pinnrun.runner.clock import REPORT, TRAINING, VERDICT, Clock
from pinnrun.runner.progress import Progress
from pinnrun.runner.signals import Interrupted, deferred_signals
from pinnrun.shell import quoted
from pinnrun.threads import only_torch_threaded
from pinnrun.training.solution import Solution
from pinnrun.training.traits import traits_of


class Session:
    """The caller holds the folder's lock."""

    def __init__(
        self,
        job: Job,
        problem: Problem,
        reference: Reference | None,
        folder: Path,
        progress: Progress,
        saved: Mapping[str, Any] | None = None,
    ) -> None:
        saved = saved or {}
        self.job, self.problem, self.reference, self.folder, self.progress = job, problem, reference, folder, progress
        self.settings, self.recording = job.settings, job.recording
        self.history = saved.get("history") or History()
        # A run that goes on from a finished one has max_seconds anew.
        self.clock = Clock(self.settings.max_seconds, saved.get("seconds", 0.0), saved.get("inherited_seconds", 0.0))
        if saved.get("threads", torch.get_num_threads()) != torch.get_num_threads():
            progress.say(
                f"The run had {saved['threads']} threads and now has {torch.get_num_threads()}: digits may differ."
            )
        try:
            with self._until(TRAINING), only_torch_threaded():
                self.driver = Driver(problem.blind(), self.settings, progress.say, saved.get("training"))
        except KeyError as error:
            if not saved:
                raise
            raise damaged(folder, f"{error} is missing") from None

    def run(self) -> dict[str, Any]:
        """Trains to the end, writes the folder, and returns the content of metrics.json."""
        resume = f"pinnrun resume {quoted(self.folder)}"
        try:
            with deferred_signals() as signals, contextlib.closing(self.progress), only_torch_threaded():
                self.clock.signals = signals
                self._save("running")
                self._train()
                if self.driver.done and (found := self._finish()) is not None:
                    return found
                self._save("interrupted", f"stopped by {signal.Signals(signals[0]).name}")
                raise Interrupted(signals[0], f"Stopped after {self.driver.steps} steps. Carry on with: {resume}")
        except Breakdown as error:
            self._save("failed", str(error))
            raise Breakdown(f"{error}\nThe last good state is kept in {self.folder}") from None
        except OSError as error:
            raise Breakdown(
                f"Cannot write {error.filename or self.folder}: {error.strerror}.\n"
                f"What was saved before is intact. Once that is mended, carry on with: {resume}"
            ) from None

    def _until(self, stage: int) -> contextlib.AbstractContextManager[None]:
        return cancelled_when(partial(self.clock.cancels, stage))

    def _train(self) -> None:
        driver, clock = self.driver, self.clock
        saved_at = stepped_at = clock.seconds
        with contextlib.ExitStack() as stack:
            board = None
            if self.recording.tensorboard:
                from torch.utils.tensorboard import SummaryWriter

                # What a killed process logged after its last checkpoint is logged again.
                board = stack.enter_context(
                    SummaryWriter(str(self.folder / "tensorboard"), purge_step=driver.steps + 1)
                )
            while not driver.done and not clock.signals:
                row = self._step()
                if row is not None and board is not None:
                    for key, value in row.items():
                        board.add_scalar(key.replace(".", "/", 1), value, driver.steps)
                self.progress.advance(driver.steps, driver.planned_steps, row, driver.marching.edges[-1])
                now = clock.seconds
                if clock.is_up(TRAINING) and not driver.done and not clock.interrupted:
                    driver.stop(StopReason.OUT_OF_TIME)
                elif now + (now - stepped_at) - saved_at >= self.recording.checkpoint_seconds:
                    self._save("running")
                    saved_at = now
                stepped_at = now

    def _step(self) -> dict[str, float] | None:
        driver, row = self.driver, None
        driver.time_spent = self.clock.share
        # An estimate that is under way at the limit goes on, since the verdict would only begin it again.
        with (
            cancelled_when(lambda: self.clock.cancels(VERDICT if driver.estimating else TRAINING)),
            contextlib.suppress(Cancelled),
        ):
            row = driver.step()
        return None if row is None else self._log(row)

    def _log(self, row: Mapping[str, float]) -> dict[str, float]:
        driver = self.driver
        self.history.rows.append({**row, "seconds": round(self.clock.seconds, 3)})
        # One measurement costs about as much as a third of a Gauss-Newton step, or a few first-order steps.
        dear = traits_of(self.settings).linearises and driver.steps > self.settings.optimizer.warmup
        if driver.done or self.history.due(driver.steps, 10 if dear else 200):
            with self._until(VERDICT), contextlib.suppress(Cancelled):
                self.history.measure(self.problem, driver.latest(), self.reference, self.recording.figures)
        return self.history.rows[-1]

    def _save(self, status: str, reason: str | None = None) -> None:
        content = {
            "config": self.job.to_plain(),
            "problem": pack_problem(self.problem),
            "solution": self.driver.solution().state(),
            "answers": self.driver.answers(),
            "training": self.driver.state(),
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
            "steps": self.driver.steps,
            **found,
            "environment": metrics.environment(self.driver.device),
        }
        write_json(self.folder / METRICS, content)

    def _finish(self) -> dict[str, Any] | None:
        """Gives None if a signal came first."""
        driver, clock = self.driver, self.clock
        self.progress.close()
        self._save("running")
        with self._until(VERDICT), contextlib.suppress(Cancelled):
            driver.conclude()
        if clock.interrupted:
            return None
        # A run that goes on from this one starts from its estimates.
        self._save("running")
        solution, verdict, loss, errors = driver.solution(), unestimated(self.problem, self.settings), {}, {}
        with self._until(REPORT), contextlib.suppress(Cancelled):
            verdict = driver.verdict()
            errors = metrics.errors(self.problem, solution, self.reference)
            loss = {name: float(value) for name, value in driver.losses().items()}
        seconds = clock.seconds
        if self.recording.figures and not clock.interrupted:
            with self._until(REPORT):
                self._draw(solution, verdict)
        if clock.interrupted:
            return None
        errors = errors or metrics.errors(self.problem, solution, self.reference, SCORED_POINTS)
        found = metrics.answers(self.problem, solution, verdict)
        self._write_metrics("finished", driver.stop_reason, seconds, loss=loss, **errors, **found)
        write_report(self.folder, self.problem)
        return read_json(self.folder / METRICS)

    def _draw(self, solution: Solution, verdict: Verdict) -> None:
        bars = cache(partial(ErrorBars, solution, self.driver.answers()))
        view = RunView(
            problem=self.problem,
            solution=solution,
            reference=self.reference,
            verdict=verdict,
            history=self.history.rows,
            collocation=self.driver.collocation(),
            fronts=self.driver.logbook.fronts,
            snapshots=self.history.snapshots,
            errors=None if verdict.status == "unreliable" else lambda *where: bars().at(*where),
        )
        try:
            draw_figures(view, self.folder, animate=self.recording.animate)
        except OSError:
            raise
        except Cancelled:
            self.progress.say("Some figures were not drawn, since the time was up.")
        except Exception as error:  # A picture that fails must not cost the answer.
            self.progress.say(f"Some figures could not be drawn: {error!r}")
