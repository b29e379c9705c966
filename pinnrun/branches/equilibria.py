"""The solution that a steady nonlinear problem should return, of those that a search finds, and the words for them."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from pinnrun.arrays import Array
from pinnrun.branches.choice import Choice, Sampler
from pinnrun.branches.held import Held, zeros
from pinnrun.branches.search import SAME, Branch, Search
from pinnrun.loss.scales import Scales
from pinnrun.representation.approximation import Approximation
from pinnrun.representation.fields import name_of
from pinnrun.residuals.engine import Engine

# A solution lies in the direction of a guess if the cosine between them is above this.
_ALONG = 0.7
_MOST_NAMED = 4


def chosen_branch(answer: Approximation | None, engine: Engine, scales: Scales) -> Choice:
    """Where training has come to no credible answer, Newton's method starts from rest in its place."""
    sampler = Sampler(engine, scales.scales)
    search = Search(sampler, answer or _rest(engine, scales), scales)
    # Patches that cannot follow the answer cannot speak against it.
    if not search.found or (answer and search.reached is None):
        return Choice()
    guess = sampler.guess()
    chosen = _natural(search) if guess is None else _likest(sampler, search, *guess)
    others = [each for each in search.found if each is not chosen]
    apart = min((sampler.size(each.values - chosen.values) for each in others), default=math.inf)
    radius = min(apart / 3, 0.1 if chosen.trivial else 3 * SAME * chosen.state.extent)
    remarks = tuple(_remarks(sampler, search, chosen, others))
    if answer and chosen is search.reached and sampler.size(sampler.values(answer) - chosen.values) > radius:
        return Choice(remarks=remarks)
    return Choice(chosen.function, _named(sampler, search, chosen, others), radius, remarks=remarks)


def _rest(engine: Engine, scales: Scales) -> Approximation:
    held = Held(engine.problem, scales.offsets, scales.scales)
    return held.function(first := held.first(), zeros(first), {})


def _natural(search: Search) -> Branch:
    """A stable one, or else one that is not known to be unstable. The answer's own is as good as any but the loaded."""
    ranked = [each for each in (search.reached, *search.found) if each]
    stable = (each for each in (search.loaded, *ranked) if each and each.stable)
    return next(stable, next((each for each in ranked if not each.unstable), ranked[0]))


def _likest(sampler: Sampler, search: Search, guess: Array, given: Array) -> Branch:
    """The nearest. But a guess near a constant is a direction to leave it in, if it varies or that is unstable."""
    nearest, *others = sorted(search.found, key=lambda each: sampler.size((each.values - guess) * given))
    least, direction = 10 * search.dynamics.floor, (guess - nearest.values) * given
    if not nearest.trivial or sampler.size(direction) < least:
        return nearest
    for each in others:
        way = (each.values - nearest.values) * given
        along = np.mean(way * direction / sampler.scales**2) > _ALONG * sampler.size(way) * sampler.size(direction)
        if along and (nearest.unstable or (sampler.variation(guess) > least and not each.trivial)):
            return each
    return nearest


def _remarks(sampler: Sampler, search: Search, chosen: Branch, others: Sequence[Branch]) -> Iterator[str]:
    name = _named(sampler, search, chosen, others)
    if not others:
        if chosen.trivial or chosen.unstable:
            limit = "" if search.finished else " in the work that it may take"
            yield f"The answer is {name}. A search found no other{limit}."
        return
    why = ""
    if sampler.guess():
        why = ", which the guess picked"
    elif chosen is search.loaded and search.pushed and any(each.stable for each in others):
        why = ", which is reached by raising the load from zero"
    named = "; ".join(_named(sampler, search, each, [chosen]) for each in others[:_MOST_NAMED])
    yield f"The problem has several solutions. The answer is {name}{why}."
    yield f"Also found: {named}. A field's `guess` picks another."


def _named(sampler: Sampler, search: Search, branch: Branch, others: Sequence[Branch]) -> str:
    """By the range of the first field in which it differs from the others."""
    gaps = sum((np.abs(each.values - branch.values) for each in others), 0 * branch.values) / sampler.scales
    index = int(np.argmax(gaps.max(axis=1) >= 1e-3 * gaps.max()))
    component = sampler.engine.problem.components[index]
    points = np.vstack([part.elements.points for part in branch.state.discrete.parts])
    name, values = name_of(component), sampler.evaluate(branch.function, [component], points)[0]
    least = max(1e-3 * np.ptp(values), 10 * search.dynamics.floor * sampler.scales[index, 0])
    low, high = (f"{each * (abs(each) > least) + 0.0:.4g}" for each in (values.min(), values.max()))
    words = " ".join(filter(None, ["the", branch.growth.stability, "trivial" * branch.trivial, "solution"]))
    return f"{words} {name} = {low}" if branch.trivial else f"{words} with {name} from {low} to {high}"
