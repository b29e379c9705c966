"""The run of a family in one process. A step is one member."""

import contextlib
import math
from collections.abc import Mapping
from typing import Any

import torch

from pinnrun.cancellation import Cancelled, shielded
from pinnrun.control.stops import StopReason
from pinnrun.families.answer import FamilyAnswer
from pinnrun.families.driver import FamilyDriver
from pinnrun.families.judge import judge_family
from pinnrun.problem.family import Family
from pinnrun.results.family_metrics import family_answers, family_errors
from pinnrun.results.figures.family import draw_family
from pinnrun.results.folder import METRICS, read_json
from pinnrun.results.report import write_report
from pinnrun.runner.clock import REPORT, TRAINING, VERDICT
from pinnrun.runner.lifecycle import Lifecycle
from pinnrun.threads import only_torch_threaded
from pinnrun.training.device import chosen_device

# A run that has lasted so many seconds will repay starting other processes.
_WORTH_SHARING = 2.0


class FamilySession(Lifecycle):
    def _start(self, saved: Mapping[str, Any]) -> None:
        with only_torch_threaded():
            self.driver = FamilyDriver(Family(self.problem), self.settings, self.progress.say, saved.get("family"))
        if not saved:
            names = ", ".join(self.problem.vary)
            self.progress.say(f"A family over {names}: members are solved where the answer is least sure.")

    @property
    def done(self) -> bool:
        return self.driver.done

    @property
    def steps(self) -> int:
        return len(self.driver.members)

    @property
    def device(self) -> str:
        return chosen_device(self.problem, self.settings)

    def _train(self) -> None:
        with contextlib.closing(self.driver):
            super()._train()

    def _step(self) -> dict[str, float] | None:
        driver, clock, row = self.driver, self.clock, None
        driver.seconds_left = (1 - clock.share) * (self.settings.max_seconds or math.inf)
        driver.seconds_for_a_member = clock.seconds / max(self.steps, 1)
        if driver.members and clock.seconds > _WORTH_SHARING and self.device == "cpu":
            driver.share_out(torch.get_num_threads())
        # The members that check the answer are part of its verdict.
        stage = VERDICT if driver.checking or driver.ending else TRAINING
        started = clock.seconds
        with self._until(stage), contextlib.suppress(Cancelled):
            row = driver.step()
        driver.longest_step = max(driver.longest_step, clock.seconds - started)
        if row is not None:
            self.history.rows.append(row := {**row, "seconds": round(clock.seconds, 3)})
        latest = {**self.history.rows[-1], "seconds": clock.seconds} if self.history.rows else None
        self.progress.advance(self.steps, None, latest, 0)
        if not driver.done and not clock.interrupted and clock.is_up(stage):
            driver.stop(StopReason.OUT_OF_TIME, at_once=stage == VERDICT)
        return row

    def _state(self) -> dict[str, Any]:
        return {"family": self.driver.state()}

    def _finish(self) -> dict[str, Any] | None:
        driver, clock = self.driver, self.clock
        self.progress.close()
        with shielded():
            driver.conclude()
            verdict, worst = judge_family(driver)
            answer = FamilyAnswer(driver.blend, verdict.status != "unreliable") if driver.blend else None
            found = family_answers(driver, answer, verdict, worst)
        self._save("running")
        seconds = clock.seconds
        with self._until(REPORT), contextlib.suppress(Cancelled):
            found |= family_errors(driver, answer, self.reference) if answer else {}
        if answer and self.recording.figures and not clock.interrupted:
            with self._until(REPORT), self._drawing():
                fresh = [each.design for each in driver.fresh]
                draw_family(
                    answer, self.reference, fresh, worst, self.history.rows, self.folder, self.recording.animate
                )
        if clock.interrupted:
            return None
        loss = driver.drawn[0].state.loss if driver.drawn else {}
        self._write_metrics("finished", driver.ending and driver.ending.value, seconds, loss=loss, **found)
        write_report(self.folder, self.problem)
        return read_json(self.folder / METRICS)
