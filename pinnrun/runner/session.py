"""The run of a single problem in one process: from a fresh start or a checkpoint, to its end or to a signal."""

import contextlib
from collections.abc import Mapping
from functools import cache, partial
from typing import Any

from pinnrun.cancellation import Cancelled, cancelled_when
from pinnrun.control.driver import Driver
from pinnrun.control.judge import unestimated
from pinnrun.control.stops import StopReason
from pinnrun.control.verdict import Verdict
from pinnrun.estimation.error_bars import ErrorBars
from pinnrun.results import metrics
from pinnrun.results.checkpoint import damaged
from pinnrun.results.figures.run import RunView, draw_figures
from pinnrun.results.folder import METRICS, read_json
from pinnrun.results.history import SCORED_POINTS
from pinnrun.results.report import write_report
from pinnrun.runner.clock import REPORT, TRAINING, VERDICT
from pinnrun.runner.lifecycle import Lifecycle
from pinnrun.threads import only_torch_threaded
from pinnrun.training.solution import Solution
from pinnrun.training.traits import traits_of


class Session(Lifecycle):
    def _start(self, saved: Mapping[str, Any]) -> None:
        try:
            with self._until(TRAINING), only_torch_threaded():
                self.driver = Driver(self.problem.blind(), self.settings, self.progress.say, saved.get("training"))
        except KeyError as error:
            if not saved:
                raise
            raise damaged(self.folder, f"{error} is missing") from None

    @property
    def done(self) -> bool:
        return self.driver.done

    @property
    def steps(self) -> int:
        return self.driver.steps

    @property
    def device(self) -> str:
        return self.driver.device

    def _step(self) -> dict[str, float] | None:
        driver, clock, row = self.driver, self.clock, None
        driver.time_spent = clock.share
        # An estimate that is under way at the limit goes on, since the verdict would only begin it again.
        with (
            cancelled_when(lambda: clock.cancels(VERDICT if driver.estimating else TRAINING)),
            contextlib.suppress(Cancelled),
        ):
            row = driver.step()
        row = None if row is None else self._log(row)
        self.progress.advance(driver.steps, driver.planned_steps, row, driver.marching.edges[-1])
        if clock.is_up(TRAINING) and not driver.done and not clock.interrupted:
            driver.stop(StopReason.OUT_OF_TIME)
        return row

    def _log(self, row: Mapping[str, float]) -> dict[str, float]:
        driver = self.driver
        self.history.rows.append({**row, "seconds": round(self.clock.seconds, 3)})
        # One measurement costs about as much as a third of a Gauss-Newton step, or a few first-order steps.
        dear = traits_of(self.settings).linearises and driver.steps > self.settings.optimizer.warmup
        if driver.done or self.history.due(driver.steps, 10 if dear else 200):
            with self._until(VERDICT), contextlib.suppress(Cancelled):
                self.history.measure(self.problem, driver.latest(), self.reference, self.recording.figures)
        return self.history.rows[-1]

    def _state(self) -> dict[str, Any]:
        driver = self.driver
        return {"solution": driver.solution().state(), "answers": driver.answers(), "training": driver.state()}

    def _finish(self) -> dict[str, Any] | None:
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
        with self._drawing():
            draw_figures(view, self.folder, animate=self.recording.animate)
