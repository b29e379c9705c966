"""Faults of the problem itself that only the answer or the tolerance shows, such as an inflow that the flow chose."""

from collections.abc import Iterator

from pinnrun.control.verdict import Finding
from pinnrun.estimation.assessment import Assessment
from pinnrun.estimation.estimate import solution_of
from pinnrun.problem.balance import ROUNDED, imbalance
from pinnrun.problem.shortfalls import shortfall
from pinnrun.residuals.engine import Engine

# In scaled units. An answer with a larger residual may not even flow the right way.
_FITTED = 3e-2
# A smaller imbalance may be that of the patches' own quadrature.
_QUADRATURE = 1e-4


def ill_posed(engine: Engine, assessment: Assessment, tolerance: float | None) -> Iterator[Finding]:
    fitted = assessment.credible or all(each.residual < _FITTED for each in assessment.estimates)
    if short := shortfall(engine.problem, solution_of(engine, assessment.answers).evaluate if fitted else None):
        yield Finding("not_unique", _sentences("conditions", short.text), "")
    # A larger imbalance was refused before training or, in a stored run, shows in the estimate.
    allowed = min(tolerance or ROUNDED, ROUNDED)
    if (allowed < ROUNDED or not assessment.credible) and (excess := imbalance(engine.problem, allowed)):
        yield Finding("unbalanced", _sentences(f"equations.{excess.equation}", excess.text), "")
    elif (share := max(each.imbalance for each in assessment.estimates)) > _QUADRATURE:
        text = (
            f"The problem has no solution: its sources, fluxes or forces are out of balance by about {share:.1g} of an "
            "equation's terms, and no condition takes up the excess. Balance them, or give a value on the boundary."
        )
        yield Finding("unbalanced", text, "")


def _sentences(key: str, text: str) -> str:
    return f"{key}: {' '.join(text.splitlines())}"
