"""The one loop of a run. It does what the policy decides, and is the only part of control that changes.

A step may be cancelled. Whatever it computes is taken in only at its end, so it can be taken again.
"""

import contextlib
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import torch

from pinnrun.arrays import Array
from pinnrun.cancellation import Cancelled, shielded
from pinnrun.control.actions import (
    Action,
    CheckInPatches,
    EndPass,
    KeepCorrection,
    KeepPatches,
    NextPass,
    NextWindow,
    Refine,
    Restart,
    Split,
    StepTime,
    Stop,
    TryStarts,
)
from pinnrun.control.answers import Assess, merged, served
from pinnrun.control.attribution import attributed
from pinnrun.control.best import Contender, leader, least_misfit, may_have_overtaken, recorded
from pinnrun.control.choosing import Chooser, first_choice, unsearched
from pinnrun.control.estimator import Estimated, Estimator
from pinnrun.control.evidence import fit_status
from pinnrun.control.freedom import freedom, why_stepped_at_once
from pinnrun.control.judge import judge, unestimated
from pinnrun.control.logbook import Front, Logbook, introduction, with_estimate
from pinnrun.control.marching import MarchingState, TimeMarching
from pinnrun.control.pace import Pace
from pinnrun.control.policy import decide, decide_after_pass, in_new_window, reopened, with_tolerance
from pinnrun.control.rules import Decision
from pinnrun.control.situation import aim_of
from pinnrun.control.starting import better_start
from pinnrun.control.state import Attempt, ErrorEstimate, FitStatus, RunState
from pinnrun.control.stepper import Stepper
from pinnrun.control.stops import StopReason
from pinnrun.control.thresholds import THRESHOLDS
from pinnrun.control.timing import stiffness, with_causes_in_time
from pinnrun.control.verdict import Verdict
from pinnrun.control.witness import Witness
from pinnrun.errors import Breakdown
from pinnrun.estimation.estimate import Answer, solution_of
from pinnrun.estimation.in_patches import is_dear
from pinnrun.patches.limits import TooLarge
from pinnrun.problem.model import Problem
from pinnrun.representation.approximation import Approximation
from pinnrun.residuals.engine import Engine
from pinnrun.settings import Settings
from pinnrun.stepping.passes import PassesState
from pinnrun.stepping.shocks import find_shock
from pinnrun.training.device import chosen_device, reuse_freed_memory
from pinnrun.training.solution import Solution, SolutionState
from pinnrun.training.starts import Trial
from pinnrun.training.trainer import WindowTrainer

Policy = Callable[[RunState, FitStatus, ErrorEstimate | None], Decision]


@dataclass(frozen=True, eq=False)
class DriverState:
    """`best` and `candidate` are of the window in hand. `earlier` has the answers from before splits and passes, or
    the best fit from before another start. While there is `stepping`, the network rests.
    """

    steps: int
    run: RunState
    marching: MarchingState
    best: Answer | None
    candidate: Approximation | None
    earlier: Sequence[Answer]
    ended: Stop | None
    fronts: Sequence[Front]
    stepping: PassesState | None


class Driver:
    def __init__(
        self,
        problem: Problem,
        settings: Settings,
        say: Callable[[str], None],
        state: DriverState | None = None,
        policy: Policy = decide,
    ) -> None:
        untrained = state is None or not (state.steps or state.marching.choice)
        try:
            mode, self._unsearched = first_choice(problem) if untrained else None, False
        except Cancelled:
            mode, self._unsearched = None, True
        state = None if mode else state
        if choice := state.marching.choice if state else mode:
            problem = choice.imposed_on(problem)
        self.problem, self.settings, self.device = problem, settings, chosen_device(problem, settings)
        reuse_freed_memory()
        self._say, self._policy, self._freedom = say, policy, freedom(problem, settings)
        engine = Engine(problem, getattr(torch, settings.dtype), self.device)
        self.precise = engine if settings.dtype == "float64" else Engine(problem, device=self.device)
        with shielded():
            self.marching = TimeMarching(engine, self.precise, settings, state.marching if state else None)
        try:
            if mode:
                self.marching.start_from(mode)
        except Cancelled:
            self._unsearched = True
        self._estimator = Estimator(self.precise, self.marching, self._freedom.check)
        self.logbook = Logbook(state.fronts if state else ())
        self._chooser = Chooser(self.precise, self.marching)
        self.steps, self.run = (state.steps, state.run) if state else (0, RunState(settings.aim))
        self.best, self.candidate = (state.best, state.candidate) if state else (None, None)
        self.earlier = list(state.earlier) if state else []
        self.ended = state.ended if state else None
        # Without its search it would end on any mode. It takes no step, so that a resumed run searches.
        self._stopped = Stop(StopReason.OUT_OF_TIME) if self._unsearched else None
        self._concluded = False
        # The share of `max_seconds` that has passed. Whoever keeps the time sets it.
        self.time_spent = 0.0
        self._best_losses: tuple[WindowTrainer, Approximation, Array] | None = None
        self._witness = Witness(self.precise, self.marching.scales, self._estimator.assess)
        self._pace = Pace(settings.max_seconds)
        self.stepper = self._stepper(state.stepping) if state and state.stepping else None
        if not state and self._freedom.step and self.run.tolerance and (why := why_stepped_at_once(problem, settings)):
            with shielded():
                if not find_shock(problem):
                    self.run, self.stepper = replace(self.run, stepping_tried=True), self._stepper()
                    say(f"Schedule: time is stepped, {why}. No network is trained.")
                    return
        if self.run.tolerance != settings.aim:
            with shielded():
                self._change_tolerance(settings.aim)
        # Some faults of a problem show only on points, and are best refused before anything is written.
        with contextlib.suppress(Cancelled):
            if self.stepper is None:
                self.trainer.prepare()
        for line in () if state else introduction(self.marching):
            say(line)

    def state(self) -> DriverState:
        marching, fronts = self.marching.state(), tuple(self.logbook.fronts)
        earlier, stepping = tuple(self.earlier), self.stepper.passes.state() if self.stepper else None
        return DriverState(
            self.steps, self.run, marching, self.best, self.candidate, earlier, self.ended, fronts, stepping
        )

    @property
    def trainer(self) -> WindowTrainer:
        return self.marching.trainer

    @property
    def ending(self) -> Stop | None:
        return self.ended or self._stopped

    @property
    def done(self) -> bool:
        return self._stopped is not None or (self.ended is not None and not self._choosing)

    @property
    def stop_reason(self) -> str | None:
        return None if self.ending is None else self.ending.words or self.ending.reason.value

    @property
    def estimating(self) -> bool:
        """Whether an estimate is under way, or is the next thing to do."""
        return self.stepper is None and (self.run.due or self.candidate is not None or not self._freedom.train)

    @property
    def planned_steps(self) -> int | None:
        return None if self.run.tolerance else sum(map(self.marching.budget, range(self.marching.windows)))

    def step(self) -> dict[str, float] | None:
        """One step of the optimizer with any estimate that it calls for, or the estimate of a candidate.

        Gives a row for the history now and then.
        """
        if self._choosing:
            self._choose()
            return None
        row = self._train() if self.stepper is None else self._step_time(self.stepper)
        if row is not None and "time_reached" in row:
            first, last = self.marching.edges[0], self.marching.edges[-1]
            covered = self.stepper.share_covered if self.stepper else (row["time_reached"] - first) / (last - first)
            self._pace.note(self.time_spent, covered)
            if self.ended is None and (warning := self._pace.warning()):
                self._say(f"Step {self.steps}: {warning}")
        return row

    def _step_time(self, stepper: Stepper) -> dict[str, float]:
        outcome = stepper.step()
        self.steps, self.ended = self.steps + 1, outcome.stop
        if outcome.failed:
            self.stepper, self.run = None, replace(self.run, due=bool(self.trainer.record.steps))
        if outcome.words:
            self._say(f"Step {self.steps}: {outcome.words}" + " Going on with the network." * outcome.failed)
        return {"step": self.steps, **outcome.row}

    def _stepper(self, state: PassesState | None = None) -> Stepper:
        tolerance = self.settings.aim or self.settings.tolerance or Settings.tolerance
        assert tolerance is not None
        return Stepper(self.precise, self.marching.scales, tolerance, self._estimator.assess, state)

    def _train(self) -> dict[str, float] | None:
        trainer, marching = self.trainer, self.marching
        if self.best is not None and self.run.best is None:
            self._catch_up()
        if self.estimating:
            trainer.prepare()
            row = self.logbook.row(self.steps + (not self.run.due), marching, self.run.due, self.candidate)
        else:
            validated = trainer.step(last=trainer.record.steps + 1 >= marching.budget(marching.window))
            self.steps += 1
            if not (validated or trainer.active.check_every <= 10 or self.steps == 1):
                return None
            row = self.logbook.row(self.steps, marching, validated)
            if validated:
                with shielded():
                    self._perform(*self._policy(self.run, self._status(), None))
            if not self.run.due:
                return row
        self._catch_up()
        approximation = self.candidate or self._in_hand()
        return with_estimate(row, approximation, self._act_on(self._estimate(approximation), int(row["step"])))

    def stop(self, reason: StopReason) -> None:
        """End from outside. The state does not record it, so a run that is resumed goes on."""
        self._stopped = Stop(reason)

    def conclude(self) -> None:
        """Make the estimates that the choice of the answer and its verdict still lack."""
        self._concluded = True
        if not self.steps or self._stepped:
            return
        if self.ended is None and self.trainer.record.steps:
            self.trainer.validate()
        self._catch_up()
        if self.ended is None:
            self._estimate_contenders()
        if not all(each.estimate and (each.estimate.checked or not self._freedom.check) for each in self.answers()):
            if self.best is not None and self.ended is None:
                self.best = self._estimator.confirmed(self.best, self.marching.before, self._aim)
            self._estimator.complete(self.earlier, self._aim)

    def verdict(self) -> Verdict:
        if self._unsearched:
            return unsearched(unestimated(self.problem, self.settings), self.settings)
        if not self._concluded:
            self.conclude()
        answers, ending = self.answers(), self.ending or Stop(StopReason.OUT_OF_TIME)
        if not answers or not all(each.estimate for each in answers):
            verdict = unestimated(self.problem, self.settings, answers)
        else:
            assess, network = self._estimator.assess, self.best or next(iter(self.earlier), None)
            verdict = judge(self.precise, assessment := assess(answers), self.settings, ending)
            verdict = attributed(verdict, self.problem, self.settings, assessment, assess, self._freedom.check, network)
            verdict = self._chooser.reviewed(verdict, answers[-1])
            if verdict.status != "unreliable" and (objection := self._witness.objection(answers)):
                verdict = verdict.overruled(objection)
        stepper = self.stepper if self._stepped else None
        return with_causes_in_time(
            verdict, self.precise, self.marching.scales, stepper, ending.reason, self._pace.remedy
        )

    def solution(self) -> Solution:
        """The best answer for each time, and none for times that have no answer worth giving."""
        if answers := self.answers():
            return solution_of(self.precise, answers)
        return Solution(self.precise, SolutionState(self.trainer.best, (self.marching.edges[0],)))

    def latest(self) -> Solution:
        """How training stands, with the window in hand however rough."""
        if self.stepper is not None and not self.ended and (latest := self.stepper.latest()):
            return solution_of(self.precise, latest)
        if self.ended or self.stepper is not None:
            return self.solution()
        return solution_of(self.precise, [*self.marching.finished, self._leader(foresee=True)])

    def losses(self) -> dict[str, float]:
        """Of the last window's answer, on its training points. A stepped answer has none."""
        if self._stepped:
            return {}
        answer = self.marching.finished[-1] if self.ended and self.stepper is None else self._leader()
        answer = least_misfit([*self.earlier, answer]) if self.marching.windows == 1 else answer
        by_line = self.trainer.losses(answer.approximation)
        return {"total": float(self.trainer.weights @ by_line), **self.trainer.objective.by_name(by_line)}

    def collocation(self) -> dict[str, Array]:
        trains = self._freedom.train and (self.stepper is None or self.trainer.record.steps)
        return {key: found.points for key, found in self.trainer.drawn.items() if trains}

    def _act_on(self, estimated: Estimated, step: int) -> float:
        """Ask the policy, and do what it says. Gives the error that it went by."""
        before, status = self.run, self._status()
        estimated, run, action = self._decided(before, status, estimated)
        if isinstance(action, TryStarts):
            trial, starts = better_start(self.marching, estimated.answer, before.starts, THRESHOLDS)
            if trial is not None:
                self._go_on_from(trial, self._best_after(run, estimated), replace(run, starts=starts), step)
                return estimated.found.error
            before = replace(before, starts=starts)
            estimated, run, action = self._decided(before, status, estimated)
        if isinstance(action, StepTime):
            run = replace(run, stepping_tried=True)
            if find_shock(self.problem):
                action = Stop(StopReason.SHOCK)
            elif not self._freedom.step:
                before = replace(before, stepping_tried=True)
                estimated, run, action = self._decided(before, status, estimated)
        best = self._best_after(run, estimated)
        may_step = self._freedom.step and not run.stepping_tried
        if isinstance(action, Stop) and may_step and self._witness.objection([best]):
            words = "Stepping through time finds another solution than the network. Going on with that."
            run, action = replace(run, stepping_tried=True, best=None), StepTime(words=words)
        if isinstance(action, KeepPatches) and estimated.found.patched:
            # Finer patches may take longer than the time that is left, and these are an answer already.
            self.best, self.candidate = best, estimated.answer.approximation
            self.run = replace(run, attempt=before.attempt)
        try:
            candidate, why = self._candidate(estimated, action), StopReason.NO_GAIN
        except TooLarge:
            candidate, why = None, StopReason.TOO_LARGE
        if isinstance(action, KeepPatches) and candidate is None:
            run, action = self._policy(before, status, replace(estimated.found, room=False))
            action = replace(action, reason=why) if action == Stop(StopReason.NO_GAIN) else action
        self.steps, self.best, self.candidate = step, best, candidate
        with shielded():
            self._perform(run, action)
        return estimated.found.error

    def _decided(self, state: RunState, status: FitStatus, estimated: Estimated) -> tuple[Estimated, RunState, Action]:
        """After any check in patches that the policy asks for."""
        run, action = self._policy(state, status, estimated.found)
        if isinstance(action, CheckInPatches):
            estimated = self._estimator.checked(estimated, self._rival, state.floors, self._aim)
            run, action = self._policy(state, status, estimated.found)
        return estimated, run, action

    def _go_on_from(self, trial: Trial, left: Answer, run: RunState, step: int) -> None:
        """Errors of two different fits cannot be compared, so the one that is `left` is set aside."""
        with shielded():
            self.steps, self.earlier = step, [least_misfit([*self.earlier, replace(left, own=None)])]
            self.run, self.best, self.candidate = replace(in_new_window(run), forecast=None), None, None
            self.marching.go_on_from(trial)
            self._say(f"Step {step}: The model misses its readings. Going on from another start, which fits better.")

    def _perform(self, run: RunState, action: Action) -> None:
        marching, self.run = self.marching, run
        if action.words and not isinstance(action, Stop):
            self._say(f"Step {self.steps}: {action.words}")
        match action:
            case StepTime():
                self.stepper = self._stepper()
            case Refine():
                marching.refine(action)
            case Restart():
                marching.restart(action.distance)
                self.candidate = None if action.distance else self.trainer.best
            case Split():
                assert self.best is not None
                self.earlier = self._merged([*marching.finished, replace(self.best, own=None)])
                for each in () if marching.longest else stiffness(self.problem, marching.scales):
                    self._say(f"{each.text} Try: {each.remedy}")
                marching.split(action.share)
                self.run, self.best = in_new_window(run), None
            case NextWindow():
                self._finish_window()
                marching.advance(action.lengthen)
                self.run, self.best = in_new_window(run), None
                self.candidate = marching.revisited if run.tolerance else None
            case EndPass():
                self._finish_window()
                whole = self._estimator.assess(self._merged(marching.finished))
                self._perform(*decide_after_pass(run, whole.error, whole.credible, whole.variations))
            case NextPass():
                self._begin_again()
            case Stop():
                self._finish_window()
                self.ended = action

    @property
    def _credible(self) -> Answer | None:
        return self.best if self.run.tolerance and self.run.best and self.run.best.credible else None

    @property
    def _choosing(self) -> bool:
        return self.stepper is None and self._chooser.is_due(
            self._credible, lost=bool(self.run.tolerance and (self.run.restarts or self.ended))
        )

    @property
    def _stepped(self) -> bool:
        """Whether the answer is the stepper's. One that is cut short leaves it to a network that had a credible one."""
        if self.stepper is None:
            return False
        best, own = self.stepper.passes.best(), self.run.best
        whole = best is not None and best.reach == self.marching.edges[-1]
        beaten = own is not None and own.credible and self.marching.windows == 1
        return not (beaten and own is not None and own.error < (best.error if best and whole else THRESHOLDS.lost))

    def _choose(self) -> None:
        if choice := self._chooser.choose(self._credible):
            self.run = replace(in_new_window(self.run), forecast=None)
            self.best = self.candidate = self.ended = None
            self._say(f"Step {self.steps}: Going on from {choice.name}, which a search in patches found.")

    def _finish_window(self) -> None:
        answer = self.best if self.best and self.run.tolerance else self._leader(foresee=True)
        self.marching.finish(answer)
        if answer is not self.best:
            self.run, self.best = replace(self.run, best=None), None

    def _begin_again(self) -> None:
        """Each window starts by estimating its old answer, so that nothing gained is lost."""
        if self.marching.windows > 1:
            self.earlier = self._merged(self.marching.finished)
        self.marching.begin_again()
        self.best, self.candidate = self.best if self.run.best else None, self.marching.revisited

    def _change_tolerance(self, tolerance: float | None) -> None:
        self.run = with_tolerance(self.run, tolerance)
        if self.stepper is not None:
            self.ended = self.stepper.reopened() if self.ended else None
        elif tolerance is None:
            self.candidate = None
        elif self.ended:
            self.run, self.ended = reopened(self.run, self.marching.windows), None
            self._begin_again()

    def _status(self) -> FitStatus:
        trainer, best, loss = self.trainer, self.best, math.inf
        if best and self.run.best and not self.run.best.credible and trainer.record.best is not None:
            known = self._best_losses
            if known is None or known[0] is not trainer or known[1] is not best.approximation:
                known = self._best_losses = trainer, best.approximation, trainer.held_out_losses(best.approximation)
            loss = float(trainer.weights @ known[2])
        status = fit_status(self.marching, self._freedom, self.candidate is not None, loss)
        return replace(status, overdue=self.time_spent > THRESHOLDS.network_share)

    def _leader(self, foresee: bool = False) -> Answer:
        """Of the window in hand. To `foresee` is to go by the forecast or, on a budget, by the later steps."""
        status, forecast = self._status(), self.run.forecast
        first = leader(self.run, status)
        foresee = foresee and (self.run.tolerance is None or bool(forecast and forecast.measured))
        if foresee and may_have_overtaken(self.run, status, THRESHOLDS):
            first = Contender.TRAINED
        elif self.best is not None and (first is Contender.BEST or self.run.best is None):
            return self.best
        chosen = self.candidate if first is Contender.CANDIDATE and self.candidate else self.trainer.best
        return Answer(self.marching.span, chosen, training=self.trainer.summary())

    def answers(self) -> list[Answer]:
        marching, tolerance = self.marching, self.settings.tolerance or 0.0
        if self.stepper is not None and self._stepped:
            return self.stepper.answers()
        if marching.windows == 1:
            latest = (
                marching.finished
                if self.ended and self.stepper is None
                else [self._leader(foresee=not self._concluded)]
            )
            return [least_misfit([*self.earlier, *latest])]
        cut_short = None if self.ended else self._leader()

        def most_error(finished: float) -> float:
            return THRESHOLDS.far_above * max(finished, tolerance)

        return served(self.earlier, marching.finished, cut_short, self._assessor(), most_error, marching.edges[-1])

    def _merged(self, later: Sequence[Answer]) -> list[Answer]:
        return merged(self.earlier, later, self._assessor())

    def _assessor(self) -> Assess:
        return self._estimator.assess_beside(self.marching.finished or self.earlier)

    @property
    def _aim(self) -> float:
        return aim_of(self.run, self.marching.windows, THRESHOLDS)

    @property
    def _rival(self) -> Answer | None:
        return self.best if self.run.best and self.run.best.credible else None

    def _in_hand(self) -> Approximation:
        """The trained network or, where there is none to train, patches that start from where it would."""
        if self._freedom.train:
            return self.trainer.best
        found = self._estimator.patched(self._chooser.start_of_patches(self.trainer.best), self.run.floors, self._aim)
        if found is None and self._chooser.is_due(None, lost=True):
            self._choose()
            self.trainer.prepare()
            return self._in_hand()
        if found is None:
            raise Breakdown(
                "Newton's method found no solution in patches. Give the fields a `guess`, or try representation=auto."
            )
        return found

    def _estimate(self, approximation: Approximation) -> Estimated:
        estimated = self._estimator.estimate(approximation, self._rival, self.run.floors, self._aim)
        if approximation.has_networks or self.best is None:
            return estimated
        network = self.best.approximation.without_patches if self.best.approximation.has_networks else self.best.network
        return replace(estimated, answer=replace(estimated.answer, network=network))

    def _candidate(self, estimated: Estimated, action: Action) -> Approximation | None:
        if isinstance(action, KeepCorrection):
            assert estimated.correction is not None
            return estimated.correction.polished(action.share)
        if not isinstance(action, KeepPatches):
            return None
        if estimated.found.patched:
            error = estimated.found.error if estimated.found.credible else math.inf
            return self._estimator.patched(estimated.answer.approximation, self.run.floors, action.aim, error)
        assert estimated.answer.own is not None
        start = self._chooser.start_of_patches(estimated.answer.own.corrected)
        ready = start is estimated.answer.own.corrected and not estimated.found.calibrated
        if ready and (estimated.doubt <= action.aim or is_dear(self.problem, start)):
            return start
        return self._estimator.patched(start, self.run.floors, action.aim) or start

    def _estimate_contenders(self) -> None:
        if self.candidate is not None and (self.best is None or self.best.approximation is not self.candidate):
            self._record(self.candidate, self.run.attempt)
        status = self._status()
        behind = leader(self.run, status) is not Contender.BEST or may_have_overtaken(self.run, status, THRESHOLDS)
        if behind and self._freedom.train:
            self._record(self.trainer.best, Attempt())
        self._estimator.complete(self.earlier, self._aim, checking=False)

    def _best_after(self, run: RunState, estimated: Estimated) -> Answer:
        """The answer that the policy now ranks first, with the estimate that it chose for it."""
        answer = estimated.answer
        assert run.best is not None
        new, measuring = run.best.found_at == run.estimates, run.best.measured_at == run.estimates
        if new or measuring:
            answer = self._estimator.inheriting(estimated, self.marching.before, self._aim)
        if new and measuring:
            return answer
        assert self.best is not None
        return answer.measured_by(self.best) if new else self.best.measured_by(answer) if measuring else self.best

    def _record(self, approximation: Approximation, origin: Attempt) -> None:
        """Estimate and rank an answer, and decide nothing. `origin` says whether it corrects the last one."""
        estimated = self._estimate(approximation)
        run = replace(
            recorded(replace(self.run, attempt=origin), self._status(), estimated.found), attempt=self.run.attempt
        )
        self.best, self.run = self._best_after(run, estimated), run

    def _catch_up(self) -> None:
        """Estimate the answers that were kept without one."""
        self._estimator.complete(self.marching.finished, self._aim)
        if self.best is not None and self.run.best is None:
            self._record(self.best.approximation, Attempt())
