"""What a run says of itself as it starts, and the rows of its history."""

from collections.abc import Iterator, Sequence

from pinnrun.arrays import Array
from pinnrun.control.marching import TimeMarching
from pinnrun.patches.solver import degree_for
from pinnrun.problem.describe import describe_feature
from pinnrun.representation.approximation import Approximation
from pinnrun.sampling.samplers import attends_to_features
from pinnrun.sampling.zones import zones_of
from pinnrun.training.architecture import describe, omitted_features

# A step, the times of the slices, and their causal weights.
Front = tuple[int, Array, Array]
_MOST_FRONTS = 200


def introduction(marching: TimeMarching) -> Iterator[str]:
    problem, settings, trainer, windows = marching.problem, marching.settings, marching.trainer, marching.windows
    if settings.representation.name == "patches":
        yield f"Representation: polynomial patches of degree {degree_for(problem)}, and no network."
        return
    yield f"Representation: {describe(problem, trainer.model)}."
    yield from omitted_features(problem, settings)
    if marching.choice and marching.led:
        yield f"Start: {marching.choice.name}, which a search in patches found."
    words = "steady" if problem.time is None else "all of time at once" if windows == 1 else f"{windows} windows"
    if stages := settings.schedule.stages:
        words = f"{windows} Runge-Kutta step{'s' * (windows > 1)} of {stages} stages"
    words += ", with causal weights" * bool(settings.schedule.epsilon)
    points = trainer.points if trainer.drawn else trainer.count
    yield f"Schedule: {words}, by {settings.optimizer.name} on {points} points in the domain."
    if (zones := zones_of(problem)) is not None:
        first, count = zones.features[0], len(zones.features)
        others = f", and {count - 1} more that `pinnrun check` lists" * (count > 1)
        where = "training and in the estimate" if attends_to_features(settings.sampler) else "the estimate only"
        named = f"{first.term} has {describe_feature(problem, first)}{others}"
        yield f"Small features: {named}. Points are added in {where}."


def with_estimate(row: dict[str, float], estimated: Approximation, error: float) -> dict[str, float]:
    """Patches are not trained, so their row has no losses."""
    if estimated.cells is not None:
        row = {key: value for key, value in row.items() if key.partition(".")[0] not in ("loss", "held_out")}
        row["patches"] = len(estimated.cells)
    return row | {"estimated_error": error}


class Logbook:
    """`fronts` is thinned as it grows."""

    def __init__(self, fronts: Sequence[Front]) -> None:
        self.fronts = list(fronts)

    def row(
        self, step: int, marching: TimeMarching, validated: bool, candidate: Approximation | None = None
    ) -> dict[str, float]:
        trainer, record = marching.trainer, marching.trainer.record
        losses = trainer.losses(trainer.best) if record.trained is None else record.trained
        row = {"step": step, "window": marching.window, "loss": float(trainer.weights @ losses)}
        if marching.windows > 1:
            row["time_reached"] = marching.span[0]
        row |= {f"loss.{name}": loss for name, loss in trainer.objective.by_name(losses).items()}
        if validated and record.held_out is not None:
            row["held_out"] = float(trainer.weights @ record.held_out)
        latest = candidate or Approximation(trainer.model, trainer.vector)
        row |= {f"unknown.{name}": value for name, value in latest.constants.items()}
        if (causal := trainer.causal) is not None:
            row["causal_weight"] = float(causal.weights[-1])
            if len(self.fronts) == _MOST_FRONTS:
                del self.fronts[1::2]
            if not self.fronts or self.fronts[-1][0] < step:
                self.fronts.append((step, causal.centres, causal.weights))
        return row
