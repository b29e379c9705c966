"""Which of two estimates holds: that of the network's tangents, or that of the patches which check it."""

import math
from dataclasses import dataclass, replace

from pinnrun.control.thresholds import THRESHOLDS
from pinnrun.estimation.assessment import Assessment
from pinnrun.estimation.estimate import Estimate
from pinnrun.estimation.in_patches import MOST_UNEXPLAINED, InPatches, estimate_of
from pinnrun.problem.features import features

# An error below this share of what the readings' noise leaves adds under 1% to that.
_WITHIN_NOISE = 0.1


@dataclass(frozen=True, eq=False)
class Checked:
    """The `estimate` is that of the patches if they `settled`. Else they may still have `confirmed` a small error.

    `doubt` is their own error.
    """

    estimate: Estimate
    settled: bool = False
    confirmed: bool = False
    doubt: float = math.inf


def checked_in(patches: InPatches, first: Assessment) -> Checked:
    """`first` is of one answer, by its tangents."""
    approximation, tangents = first.answers[0].approximation, replace(first.estimates[0], checked=True)
    # Polynomials would spend themselves on undoing a lost network, or the features of a corner in space.
    corners = approximation.model.subnetworks[0].inputs.corners
    alone = not first.credible or first.error > THRESHOLDS.lost or any(not each.diffusivity for each in corners)
    # A network is read just beside an interface, which takes a little off a thin region. Patches alone are not.
    problem = patches.engine.problem
    alone = alone or (len(problem.space.regions) > 1 and any(each.small for each in features(problem)))
    harmless = _WITHIN_NOISE * min(first.noises.values()) if first.credible else 0.0
    check = patches.check(approximation, first.error if first.credible else math.inf, alone, harmless)
    if check is None:
        return Checked(tangents)
    steady = problem.time is None
    # Features let a network hide a load in a corner, so there even doubtful patches know more than the tangents.
    if not (check.of_use or (steady and alone and check.doubt < math.inf)):
        refuted = steady and not check.error < THRESHOLDS.lost
        estimate = replace(tangents, explained=tangents.explained and not refuted)
        return Checked(estimate, confirmed=check.error <= patches.aim)
    doubt = check.doubt / max(check.error, 1e-300)
    found = estimate_of(check.solved, 1 + doubt / 2)
    if not found.explained:
        return Checked(replace(tangents, explained=tangents.explained and check.error < THRESHOLDS.lost))
    # Readings may hold what the conditions leave free, and then these patches are no solution of the problem.
    if found.spread and found.free_field:
        return Checked(tangents)
    # What the tangents found of the residual, and of what is free, still holds.
    estimate = replace(
        tangents,
        corrected=found.corrected,
        margin=found.margin,
        explained=True,
        unexplained=tangents.residual * min(doubt, MOST_UNEXPLAINED),
        free_field=tangents.free_field or found.free_field,
        imbalance=found.imbalance,
        biases=found.biases,
    )
    # Patches that only had to find a small error may follow the constants more roughly than the tangents do.
    if found.spread and (alone or found.inseparable or check.error > THRESHOLDS.blind * first.error):
        estimate = replace(estimate, agreement=found.agreement, spread=found.spread, free_field="")
        estimate = replace(estimate, inseparable=found.inseparable, undetermined=found.undetermined)
    return Checked(estimate, settled=True, doubt=check.doubt)
