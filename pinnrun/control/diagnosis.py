"""Why a run is not trusted, from what its residual looks like, and what to try next."""

from collections.abc import Iterator, Sequence

import numpy as np

from pinnrun.control.actions import Stop
from pinnrun.control.stops import StopReason
from pinnrun.control.verdict import Finding
from pinnrun.estimation.assessment import Assessment
from pinnrun.estimation.estimate import NEGLIGIBLE_RESIDUAL, Answer, Estimate
from pinnrun.estimation.spectrum import residual_waves
from pinnrun.estimation.survey import Survey
from pinnrun.loss.layers import thinnest_layer
from pinnrun.patches.limits import MOST_BYTES, MOST_PATCHES
from pinnrun.problem.describe import describe_feature
from pinnrun.problem.features import SMALL
from pinnrun.problem.model import Problem
from pinnrun.problem.patchable import why_patches_cannot_serve
from pinnrun.problem.structure import why_not_local_in_time
from pinnrun.problem.symbols import DOMAIN, INTERFACE
from pinnrun.representation.model import Model
from pinnrun.residuals.engine import Engine
from pinnrun.sampling.zones import zones_of
from pinnrun.settings import CAUSAL_NOTICE, Settings
from pinnrun.training.summary import TrainingSummary
from pinnrun.training.traits import traits_of


def diagnose(engine: Engine, settings: Settings, assessment: Assessment, ending: Stop, credible: bool) -> list[Finding]:
    problem, answer, last = engine.problem, assessment.answers[-1], assessment.estimates[-1]
    training, model = answer.training, answer.approximation.model
    otherwise = _unfinished(settings, ending, assessment.error)
    if answer.approximation.windows is not None:
        return [Finding("unfinished", "The time ran out before a stricter pass could finish.", more_time(settings))]
    if ending.reason is StopReason.SHOCK:
        return [otherwise]
    if answer.approximation.cells is not None:
        return [*_patches_spent(assessment, ending.reason)] or [otherwise]
    to_patches = not settings.keeps_patches and not why_patches_cannot_serve(problem)
    remedy = "representation=auto representation.patches=true" if to_patches else otherwise.remedy
    # What is too small for the network looks like a contradiction, a fading field or fast waves, and is none of them.
    small = [*_small_feature(problem, assessment, remedy)] or [*_thin_layer(engine, answer, credible, remedy)]
    found = [
        *(_stalled_front(settings, training) if training else ()),
        *(small or _fading(problem, assessment.surveys, credible)),
        *_contradiction(problem, model, last, _is_stuck(last, credible) and not small),
        *(_drowned(settings, training, last) if training else ()),
        *(_between_points(settings, training) if training else ()),
        *(() if small else _high_frequencies(engine, answer, last)),
    ]
    return found or [*_refuted(last)] or [otherwise]


def more_time(settings: Settings) -> str:
    return f"max_seconds={3 * (settings.max_seconds or 600):g}"


def locate(problem: Problem, assessment: Assessment) -> str:
    """Where the worst field's estimated error is largest."""
    name = max(assessment.errors, key=lambda each: np.nan_to_num(assessment.errors[each], nan=np.inf))
    points = np.concatenate([each.points.reshape(-1, len(problem.coordinates)) for each in assessment.surveys])
    sizes = np.nan_to_num(np.concatenate([np.abs(each.errors[name]).ravel() for each in assessment.surveys]))
    return f"the error of {name} is largest, about {sizes.max():.1e}, near {problem.spot(points[sizes.argmax()])}"


def locate_residual(problem: Problem, assessment: Assessment) -> str:
    worst = _worst(assessment)
    return f"the residual is largest in {worst.worst_term}, near {problem.spot(np.array(worst.worst_point))}"


def _worst(assessment: Assessment) -> Estimate:
    return max(assessment.estimates, key=lambda each: np.nan_to_num(each.residual, nan=np.inf))


def _stalled_front(settings: Settings, training: TrainingSummary) -> Iterator[Finding]:
    if training.front is not None:
        text = f"The causal front stalled at t = {training.front:.4g}, so later times are not trained. {CAUSAL_NOTICE}"
        yield Finding("stalled_front", text, f"schedule.epsilon={(settings.schedule.epsilon or 1) / 10:g}")


def _small_feature(problem: Problem, assessment: Assessment, remedy: str) -> Iterator[Finding]:
    if (zones := zones_of(problem, assessment.answers[-1].approximation.constants)) is None:
        return
    near = zones.only((zones.levels == 0) | (zones.volumes < SMALL))
    zone = near.innermost(np.array([_worst(assessment).worst_point]))[0]
    if feature := near.features[near.owners[zone]] if zone >= 0 else zones.elusive:
        text = f"The answer does not follow a small feature: {feature.term} has {describe_feature(problem, feature)}."
        yield Finding("small_feature", text, remedy)


def _thin_layer(engine: Engine, answer: Answer, credible: bool, remedy: str) -> Iterator[Finding]:
    if not credible and (layer := thinnest_layer(engine, answer.approximation.model, answer.span)):
        text = (
            f"The highest derivative along {engine.problem.coordinates[layer[0]]} is so weak that the solution may "
            f"have layers about {layer[1]:.0e} thick, which the answer does not resolve."
        )
        yield Finding("thin_layer", text, remedy)


def _is_stuck(last: Estimate, credible: bool) -> bool:
    """Whether no smooth change lowers the residual."""
    return not credible and last.unexplained > 0.9 * last.residual


def _fading(problem: Problem, surveys: Sequence[Survey], credible: bool) -> Iterator[Finding]:
    if problem.time is None or not problem.space_axes:
        return
    for name in (field.name for field in problem.fields):
        sizes = np.concatenate([each.values[name].std(axis=1) for each in surveys])
        late_error = float(np.sqrt(np.mean(np.abs(surveys[-1].errors[name][-1]) ** 2)))
        # A field may truly decay. Then its late error is small beside what is left of it.
        if sizes[-1] < 0.5 * sizes.max() and (not credible or late_error > 0.3 * sizes[-1]):
            text = (
                f"{name} fades with time, to {sizes[-1] / sizes.max():.0%} of its largest variation, and the residual "
                "does not bear that out. Late times were learned before early ones."
            )
            if why_not_local_in_time(problem):
                yield Finding("fading", f"{text} {CAUSAL_NOTICE}", "schedule=causal")
            else:
                yield Finding("fading", text, f"schedule=time_march schedule.windows={max(8, 2 * len(surveys))}")
            return


def _contradiction(problem: Problem, model: Model, last: Estimate, stuck: bool) -> Iterator[Finding]:
    worst = max(last.losses, key=last.losses.__getitem__)
    interfaces = any(term.place == INTERFACE for term in problem.terms)
    if interfaces and model.subnetworks[0].region is None:
        text = (
            "One smooth network cannot meet the conditions on the interface, where the solution has a kink or a jump."
        )
        yield Finding("contradiction", text, "representation=decomposed")
    elif problem.enrichment and not model.enriched:
        text = "The conditions contradict a smooth solution, and the problem's enrichment for that is not in use."
        yield Finding("contradiction", text, "representation=enriched")
    elif stuck:
        steady = problem.time is None
        if steady or not any(term.place == DOMAIN and term.name == worst for term in problem.terms):
            text = (
                f"No smooth change lowers the residual, most of which is in {worst}. The conditions contradict each "
                "other, or the solution has a jump. Check them, or state the jump with `regions` or an `enrichment`."
            )
            yield Finding("contradiction", text, "")


def _drowned(settings: Settings, training: TrainingSummary, last: Estimate) -> Iterator[Finding]:
    if settings.loss.balance == "scaled" and not settings.loss.weights:
        return
    scaled = last.losses
    worst = max(scaled, key=scaled.__getitem__)
    # What each term counted for in training, against what it would when all are made of order one.
    counted = {name: training.weights[name] * training.held_out[name] / loss for name, loss in scaled.items() if loss}
    if (
        worst in counted
        and scaled[worst] > 0.7 * sum(scaled.values())
        and counted[worst] < 1e-2 * max(counted.values())
    ):
        ratio = max(counted.values()) / counted[worst] if counted[worst] else np.inf
        own = settings.loss.weights.get(worst, 1.0)
        raised = f"loss.weights.{worst}={own * ratio if own else 1:.0e}"
        text = (
            f"The term {worst} is drowned: it holds most of the residual, and another counts {ratio:.0e} times as much."
        )
        yield Finding("drowned", text, raised if settings.loss.balance == "scaled" else "loss.balance=scaled")


def _between_points(settings: Settings, training: TrainingSummary) -> Iterator[Finding]:
    trained, apart = (
        sum(training.weights[name] * loss for name, loss in each.items())
        for each in (training.trained, training.held_out)
    )
    if apart > 25 * trained and training.front is None:
        ratio = (apart / max(trained, 1e-300)) ** 0.5
        text = f"The residual is {ratio:.2g} times larger between the training points than on them."
        remedy = f"sampler.points={4 * training.points}"
        yield Finding(
            "between_points", text, remedy if settings.sampler.name == "adaptive" else f"sampler=adaptive {remedy}"
        )


def _high_frequencies(engine: Engine, answer: Answer, last: Estimate) -> Iterator[Finding]:
    # Once the residual is small, what is left of it always oscillates.
    if last.residual < 1e-2:
        return
    for axis, waves in residual_waves(engine, answer).items():
        if waves > answer.approximation.model.subnetworks[0].inputs.waves[axis]:
            text = (
                f"The error is left at high frequencies: the residual has about {waves} waves along "
                f"{engine.problem.coordinates[axis]}, which a plain network learns last."
            )
            yield Finding("high_frequencies", text, f"representation=fourier representation.K={round(1.5 * waves)}")
            return


def _refuted(last: Estimate) -> Iterator[Finding]:
    if last.checked and not last.explained and last.unexplained < NEGLIGIBLE_RESIDUAL:
        text = (
            "The residual is small, but patches do not bear the answer out. The problem may magnify a residual too "
            "much for float64, as a very slender part does. Try a model with fewer coordinates, such as a beam."
        )
        yield Finding("unconfirmed", text, "")


def _patches_spent(assessment: Assessment, reason: StopReason) -> Iterator[Finding]:
    remedy = f"tolerance={2 * assessment.error:.0e}" if assessment.credible else ""
    if reason is StopReason.NO_GAIN:
        yield Finding("unfinished", "Finer patches no longer lower the error, which is still too large.", remedy)
    elif reason is StopReason.TOO_LARGE:
        text = (
            f"Finer patches would pass the limit of {MOST_PATCHES:,} patches or {MOST_BYTES / 1e9:g} GB, so this is "
            "the best answer within it. A plane of symmetry would halve the problem."
        )
        yield Finding("too_large", text, remedy)


def _unfinished(settings: Settings, ending: Stop, error: float) -> Finding:
    text = f"Training ended before the error was small enough: {ending.words or ending.reason}."
    if not traits_of(settings).linearises and settings.preset != "classic":
        return Finding("unfinished", text, "optimizer=gauss_newton")
    if ending.reason is StopReason.OUT_OF_TIME:
        return Finding("unfinished", text, more_time(settings))
    if settings.aim is None:
        key = "total_steps" if settings.optimizer.total_steps else "steps"
        return Finding("unfinished", text, f"optimizer.{key}={4 * getattr(settings.optimizer, key)}")
    deeper = "" if settings.representation.target else f"representation.depth={settings.representation.depth + 1} "
    return Finding("unfinished", text, f"{deeper}seed={settings.seed + 1}")
