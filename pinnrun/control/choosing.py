"""When a run searches for other solutions, when it starts again from one, and what its verdict says of them."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from pinnrun.branches.choice import Choice
from pinnrun.branches.form import as_eigenproblem, is_steady_and_nonlinear, resembles_eigenproblem
from pinnrun.cancellation import Cancelled
from pinnrun.control.diagnosis import more_time
from pinnrun.control.marching import TimeMarching
from pinnrun.control.verdict import Finding, Verdict
from pinnrun.estimation.estimate import Answer
from pinnrun.loss.scales import Scales, find_scales
from pinnrun.patches.cutting import Unsolvable
from pinnrun.problem.model import Problem
from pinnrun.problem.patchable import why_patches_cannot_serve
from pinnrun.representation.approximation import Approximation
from pinnrun.residuals.engine import Engine
from pinnrun.settings import Settings
from pinnrun.threads import only_torch_threaded


def first_choice(problem: Problem) -> Choice | None:
    """An eigenproblem is searched before training. None is for any other. It may be cancelled."""
    # Only training keeps to a range. The search goes by the guess, which lies within it.
    problem = replace(problem, unknowns=tuple(replace(each, bounds=None) for each in problem.unknowns))
    if (eigenproblem := as_eigenproblem(problem)) is None:
        remark = (
            "Eigenvalues nearer to the guess were not sought, since the search needs terms that are linear in the "
            "fields, and one unknown. Other guesses may give other solutions."
        )
        return Choice(remarks=(remark,)) if resembles_eigenproblem(problem) else None
    # It imports SciPy's optimizers, which most runs never need.
    from pinnrun.branches.modes import chosen_mode

    return _searched(problem, partial(chosen_mode, eigenproblem), "Eigenvalues nearer to the guess")


def unsearched(verdict: Verdict, settings: Settings) -> Verdict:
    text = "The time ran out in the search for the solution to return. Resume the run with more time."
    return verdict.overruled(Finding("unestimated", text, more_time(settings)))


class Chooser:
    """A nonlinear problem is searched at its first credible answer, or before that if training is lost.

    What is found is kept in the marching's `choice`. Training starts from that at most once.
    """

    def __init__(self, precise: Engine, marching: TimeMarching) -> None:
        self._engine, self._marching, self._nonlinear = precise, marching, is_steady_and_nonlinear(precise.problem)
        self._met: Answer | None = None

    def is_due(self, credible: Answer | None, lost: bool) -> bool:
        if not self._nonlinear or self._marching.led:
            return False
        if credible is None:
            return lost and self._marching.choice is None
        return self._settled is None or not self._meets(self._settled, credible)

    def choose(self, credible: Answer | None) -> Choice | None:
        """Gives the choice if training now starts from it. It may be cancelled, and then taken again."""
        choice = self._settled or self._search(credible)
        if choice.solution is None or (credible and self._meets(choice, credible)):
            self._marching.choice = replace(choice, provisional=credible is None)
            return None
        self._marching.start_from(choice)
        return choice

    @property
    def _settled(self) -> Choice | None:
        choice = self._marching.choice
        return None if choice is None or choice.provisional else choice

    def reviewed(self, verdict: Verdict, answer: Answer) -> Verdict:
        """A run on a budget, or one that was cut short, may not have searched yet."""
        choice, credible = self._settled, verdict.status != "unreliable"
        if choice is None and credible and self._nonlinear:
            try:
                choice = self._search(answer)
            except Cancelled:
                if verdict.status != "inaccurate":
                    return unsearched(verdict, self._marching.settings)
                choice = Choice(remarks=("The time ran out before other solutions could be sought.",))
        if choice is None:
            return verdict
        if self._meets(choice, answer):
            return replace(verdict, remarks=(*verdict.remarks, *choice.remarks))
        # A rough answer may be far from the very solution that it started at.
        if not credible or (self._marching.led and verdict.status == "inaccurate"):
            return verdict
        settings = self._marching.settings
        text, remedy = f"The answer is another solution than the one to return, which is {choice.name}.", ""
        if self._marching.led:
            text += " Training drifted away from that one."
            remedy = "representation=patches"
        elif settings.aim is None:
            text += " A run on a budget of steps does not start again: train to a tolerance, or give a field a `guess`."
        else:
            text, remedy = f"{text} Resume the run with more time.", more_time(settings)
        return verdict.overruled(Finding("other_solution", text, remedy))

    def start_of_patches(self, proposed: Approximation) -> Approximation:
        """A network may fit the chosen solution so badly that Newton's method would go from it to another."""
        choice = self._marching.choice
        if choice is None or choice.solution is None or not self._marching.led:
            return proposed
        if proposed.cells is not None and choice.is_met_by(self._engine, proposed):
            return proposed
        return self._marching.in_own_scales(choice.solution)

    def _meets(self, choice: Choice, answer: Answer) -> bool:
        """By the corrected answer, which is nearer to the solution that the answer stands for."""
        assert answer.estimate is not None
        if answer is not self._met and choice.is_met_by(self._engine, answer.estimate.corrected):
            self._met = answer
        return answer is self._met

    def _search(self, answer: Answer | None) -> Choice:
        from pinnrun.branches.equilibria import chosen_branch

        corrected = answer.estimate.corrected if answer and answer.estimate else None
        return _searched(self._engine.problem, partial(chosen_branch, corrected), "Other solutions")


def _searched(problem: Problem, search: Callable[[Engine, Scales], Choice], others: str) -> Choice:
    if (why := why_patches_cannot_serve(problem)) is None:
        engine = Engine(problem)
        try:
            with only_torch_threaded(), np.errstate(all="ignore"):
                return search(engine, find_scales(engine, enriched=False))
        except Unsolvable:
            why = "patches could not solve it"
    return Choice(remarks=(f"{others} were not sought, since {why}.",))
