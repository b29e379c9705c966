"""Which of a window's answers is the best, and which estimate its error rests on.

An estimate is more thorough than another if it extends that one's basis, or leaves less of the residual unseen.
Its corrected solution is then nearer the truth, so both answers are measured against it. That can raise an answer's
error and never lowers it: the best answer may be that very solution, and would seem to have no error at all.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from enum import Enum, auto

from pinnrun.control.answers import Assess
from pinnrun.control.state import Best, ErrorEstimate, FitStatus, RunState
from pinnrun.control.thresholds import Thresholds
from pinnrun.estimation.estimate import Answer


class Contender(Enum):
    BEST = auto()
    CANDIDATE = auto()
    TRAINED = auto()


def measured(state: RunState, found: ErrorEstimate) -> Best:
    """The answer just estimated, with the error that it has by the most thorough estimate."""
    number, best = state.estimates + 1, state.best
    own = Best(found.error if found.credible else max(found.error, 1.0), found.unseen, number, number)
    if best is None or not best.credible or _is_more_thorough(state, found):
        return own
    # It could displace the best answer only because its own basis sees less.
    if own.error < min(best.error, found.error_by_best):
        return replace(best, error=found.error_by_best, found_at=number)
    return own


def recorded(state: RunState, fit: FitStatus, found: ErrorEstimate) -> RunState:
    """Credible answers are ranked by their errors, and the others, below them, by their held-out losses."""
    new, old = measured(state, found), state.best
    if old is None:
        best = new
    elif not old.credible:
        best = new if new.credible or found.loss < fit.best_loss else old
    else:
        best = _revised(state, old, found)
        # It must also be the nearer to its own corrected solution, where that is not the more thorough.
        if new.credible and new.error < best.error and found.error < found.best_error:
            best = new
    return replace(state, estimates=new.found_at, due=False, best=best)


def outdated(best: Best | None) -> Best | None:
    """After a mend. The basis and the loss have changed for the better, so any later estimate is more thorough."""
    return None if best is None else replace(best, unexplained=math.inf)


def leader(state: RunState, fit: FitStatus) -> Contender:
    """The best answer, as far as is known without another estimate."""
    if state.best is None:
        return Contender.CANDIDATE if fit.has_candidate and not state.attempt.newton else Contender.TRAINED
    return Contender.TRAINED if not state.best.credible and fit.loss < fit.best_loss else Contender.BEST


def may_have_overtaken(state: RunState, fit: FitStatus, limits: Thresholds) -> bool:
    """Whether the steps since the last estimate may have given a better answer than a credible best one."""
    if state.best is None or not state.best.credible or fit.steps <= state.attempt.estimated_at:
        return False
    forecast = state.forecast
    if forecast is None or not forecast.measured:
        return True
    return limits.overtaking * forecast.ratio * fit.residual < state.best.error


def vouched_for(answer: Answer, best: Answer, assess: Assess) -> Answer:
    """A calibration that meets its equations better than the credible `best` one's correction did is credible too.

    A well trained network leaves its own tangents little to explain, and patches may not serve. So its error is taken
    as at least what the unexplained residual would leave, at the best answer's ratio of error to residual.
    """
    own, known = answer.own, best.own
    if own is None or known is None or own.explained or own.residual >= min(known.residual, known.unexplained):
        return answer
    least = assess([best]).error * own.unexplained / known.residual
    own = replace(own, explained=True, margin=own.margin * max(1.0, least / max(assess([answer]).error, 1e-300)))
    return replace(answer, estimate=own, own=own)


def least_misfit(fits: Sequence[Answer]) -> Answer:
    """Of fits from different starts. The last began as the better, and stays so until an estimate says otherwise."""
    agreements = [each.estimate.agreement for each in fits if each.estimate and each.estimate.agreement]
    # The product over the columns, since their units differ, and so do the scales of the fits.
    misfits = [sum(math.log(max(column.misfit, 1e-300)) for column in each.columns) for each in agreements]
    return fits[misfits.index(min(misfits))] if len(misfits) == len(fits) else fits[-1]


def _revised(state: RunState, best: Best, found: ErrorEstimate) -> Best:
    if found.credible and _is_more_thorough(state, found):
        best = replace(best, unexplained=found.unseen)
    # A larger basis may explain too little to be credible, and still show that the error is larger than was thought.
    elif not (found.finite and _extends_basis(state)):
        return best
    raised = replace(best, error=found.best_error, measured_at=state.estimates + 1)
    return raised if raised.error > best.error else best


def _extends_basis(state: RunState) -> bool:
    """Whether the answer in hand is the correction from the estimate on which the best one's error rests."""
    return state.attempt.parent < math.inf and state.best is not None and state.best.measured_at == state.estimates


def _is_more_thorough(state: RunState, found: ErrorEstimate) -> bool:
    return state.best is None or _extends_basis(state) or found.unseen <= state.best.unexplained
