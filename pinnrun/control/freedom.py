"""What a run may change about itself. What the user set stays as it is."""

import numpy as np

from pinnrun.control.dispersion import periods
from pinnrun.control.state import Freedom
from pinnrun.loss.windows import edges_for_waves
from pinnrun.problem.breaks import break_times
from pinnrun.problem.features import features
from pinnrun.problem.model import Problem
from pinnrun.problem.patchable import why_patches_cannot_serve
from pinnrun.problem.structure import why_not_local_in_time
from pinnrun.settings import Settings
from pinnrun.stepping.serving import why_not_stepped
from pinnrun.stepping.shocks import may_have_shock
from pinnrun.training.plan import is_enriched, is_whole, may_correct
from pinnrun.training.traits import traits_of


def may_split(problem: Problem, settings: Settings) -> bool:
    free = settings.schedule.name in ("auto", "time_march", "runge_kutta") and "schedule.windows" not in settings.pinned
    late_data = any(np.ptp(each.points[:, problem.time_axis]) for each in problem.observations if problem.time)
    return free and not late_data and why_not_local_in_time(problem) is None and not is_enriched(problem, settings)


def why_stepped_at_once(problem: Problem, settings: Settings) -> str | None:
    """Why a network is not even tried, on a problem that may be stepped. One that the user set up is."""
    if settings.schedule.name == "stepped":
        return "as you chose"
    if any(key.partition(".")[0] in ("representation", "sampler", "optimizer", "loss") for key in settings.pinned):
        return None
    if count := len(break_times(problem)):
        return f"since the input breaks at {count:,} time{'s' * (count > 1)}"
    if len(edges_for_waves(problem, periods(problem))) > 2:
        return "since a wave goes through many periods"
    return "since that is far quicker than a network in the plane" if problem.space.dimension == 2 else None


def freedom(problem: Problem, settings: Settings) -> Freedom:
    whole, corrects = is_whole(problem, settings), may_correct(problem, settings)
    # A network that lacks the problem's own kink or jump is not the answer to anything that patches could solve.
    complete = whole and (not problem.enrichment or is_enriched(problem, settings))
    check, alone = complete and not why_patches_cannot_serve(problem), settings.representation.name == "patches"
    steps = settings.schedule.name == "auto" and settings.keeps_patches and corrects and not alone
    return Freedom(
        step=settings.schedule.name == "stepped" or (steps and why_not_stepped(problem) is None),
        shock=may_have_shock(problem),
        correct=corrects,
        split=may_split(problem, settings),
        weight_times=settings.loss.balance == "scaled",
        add_waves=settings.representation.name == "auto" and settings.representation.K is None,
        add_points="sampler.points" not in settings.pinned and not settings.sampler.cells,
        check=check,
        keep_patches=check and settings.keeps_patches and (corrects or alone),
        train=not alone,
        small_features=check and any(each.small for each in features(problem)),
        steady=problem.time is None,
        widen="representation.width" not in settings.pinned and not settings.representation.target,
        try_starts=bool(problem.unknowns) and traits_of(settings).linearises and settings.representation.scale_fields,
    )
