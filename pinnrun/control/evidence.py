"""A trainer and a linearised solve, put into the plain numbers that the policy reads."""

import math
from dataclasses import replace

import numpy as np

from pinnrun.control.answers import Assess
from pinnrun.control.marching import TimeMarching
from pinnrun.control.state import ErrorEstimate, FieldSize, FitStatus, Freedom
from pinnrun.control.thresholds import THRESHOLDS
from pinnrun.estimation.assessment import LARGEST_CREDIBLE, Assessment, variation
from pinnrun.estimation.basis import MOST_COLUMNS, columns_after
from pinnrun.estimation.calibration import Calibration
from pinnrun.estimation.correction import Correction
from pinnrun.estimation.estimate import Answer
from pinnrun.estimation.outputs import seen_errors
from pinnrun.estimation.spectrum import residual_waves
from pinnrun.loss.corners import MOST_CORNERS, describe_corner, singular_corners
from pinnrun.loss.layers import thinnest_layer
from pinnrun.loss.windows import SHORTEST
from pinnrun.problem.patchable import why_patches_cannot_serve
from pinnrun.representation import fields
from pinnrun.representation.model import Model, Subnetwork
from pinnrun.representation.splines import Splines
from pinnrun.training.plan import usual_width
from pinnrun.training.traits import traits_of

# A constant that should be zero has no relative error, so its size counts as at least this share of its scale.
_LEAST_SIZE = 1e-3


def fit_status(marching: TimeMarching, may: Freedom, has_candidate: bool, best_loss: float) -> FitStatus:
    trainer, settings = marching.trainer, marching.settings
    record, physical = trainer.record, trainer.weights * trainer.objective.physical
    overfit = 1.0
    if record.held_out is not None and record.trained is not None:
        overfit = float(physical @ record.held_out) / max(float(physical @ record.trained), 1e-300)
    return FitStatus(
        steps=record.steps,
        plan=marching.plan,
        weights=trainer.model.size,
        trail=tuple(record.trail),
        residual=trainer.residual,
        usual_width=usual_width(marching.problem, settings),
        check_every=trainer.active.check_every,
        warmup=trainer.warmup,
        spent=record.steps >= marching.budget(marching.window),
        stuck=trainer.optimizer.stuck,
        redraws=bool(settings.sampler.redraw),
        counted_points=bool(settings.sampler.points),
        arrived=trainer.arrived,
        overfit=overfit,
        loss=math.inf if record.best is None else float(trainer.weights @ record.best),
        best_loss=best_loss,
        has_candidate=has_candidate,
        window=marching.window,
        windows=marching.windows,
        traits=traits_of(settings),
        may=replace(may, split=may.split and bool(np.ptp(marching.span) > SHORTEST * np.ptp(marching.edges))),
    )


def measured(
    known: ErrorEstimate, marching: TimeMarching, answer: Answer, best: Answer | None, assess: Assess
) -> ErrorEstimate:
    """With what follows from the corrected answer alone. `answer` and `best` have their windows' own estimates."""
    trainer, found = marching.trainer, assess([answer])
    credible, agreement = found.credible, found.estimates[0].agreement

    def crossed(one: Answer, by: Answer) -> float:
        error = assess([one.measured_by(by)]).error
        return error if error < LARGEST_CREDIBLE else max(error, 1.0)

    return replace(
        known,
        error=found.error,
        credible=credible,
        constants=constants_of(answer) if credible else (),
        outputs=seen_errors(marching.precise, found.answers) if credible else (),
        best_error=math.inf if best is None else crossed(best, answer),
        error_by_best=0.0 if best is None else crossed(answer, best),
        loss=math.inf if credible else float(trainer.weights @ trainer.held_out_losses(answer.approximation)),
        noises=tuple((found.errors[name], noise) for name, noise in found.noises.items())
        if answer.estimate and answer.estimate.spread
        else (),
        misfit=agreement.misfit if agreement else 0.0,
        misses=bool(agreement and agreement.misses),
        doubtful_noise=max(found.noises.values()) if agreement and agreement.may_be_own else 0.0,
        variations=found.variations,
        sizes=_sizes(marching, found),
    )


def with_tangents(
    marching: TimeMarching, correction: Correction, answer: Answer, found: ErrorEstimate
) -> ErrorEstimate:
    """With what the solve in the network's tangents shows of the network."""
    engine, trainer = correction.engine, marching.trainer
    problem = engine.problem
    corners = []
    if marching.settings.representation.name == "auto" and correction.finite:
        squares = correction.squares * correction.physical
        corners = singular_corners(problem, trainer.model, answer.span, correction.system.points, squares)
    places = "; ".join(describe_corner(problem, each) for each in corners)
    if len(corners) + len(trainer.model.subnetworks[0].inputs.corners) == MOST_CORNERS:
        places += f". That makes {MOST_CORNERS} corners, and no more can have features"
    lost = not found.credible or found.error > THRESHOLDS.lost
    wanted = problem.time is None and marching.settings.keeps_patches and not why_patches_cannot_serve(problem)
    return replace(
        found,
        unexplained=correction.unexplained,
        finite=correction.finite,
        converged=correction.converged,
        polishable=correction.polishable,
        corrected=answer.approximation.corrected,
        room=columns_after(problem, correction.corrected) <= MOST_COLUMNS,
        calibrated=isinstance(correction, Calibration),
        functions=_new_functions(trainer.model, correction),
        time_weights=() if trainer.model.time_weights else correction.trained.model.time_weights,
        corners=tuple(corners),
        corner_places=places,
        thin_layers=lost and wanted and thinnest_layer(engine, trainer.model, answer.span) is not None,
        waves=residual_waves(engine, answer) if lost else {},
        initial_share=_initial_share(correction),
    )


def _new_functions(trained: Model, correction: Correction) -> tuple[Subnetwork, ...]:
    def differ(old: Splines | None, new: Splines | None) -> bool:
        if old is None or new is None or old.axes != new.axes or old.prior.order != new.prior.order:
            return True
        ratios = np.divide([old.prior.size, *old.prior.lengths], [new.prior.size, *new.prior.lengths])
        return bool(abs(np.log(ratios)).max() > math.log(THRESHOLDS.new_prior))

    old, new = ([each for each in model.subnetworks if each.head] for model in (trained, correction.corrected.model))
    changed = correction.converged and any(differ(a.splines, b.splines) for a, b in zip(old, new, strict=True))
    return tuple(new) if changed else ()


def constants_of(answer: Answer) -> tuple[tuple[float, float], ...]:
    """For each, the solve's relative error, and its scatter."""
    assert answer.estimate is not None
    model, errors, found = answer.approximation.model, answer.constant_errors(), []
    for (name, value), positive in zip(answer.approximation.constants.items(), model.positive, strict=True):
        size = max(abs(value), 1e-300 if positive else _LEAST_SIZE * model.scales[name])
        found.append((errors[name] / size, answer.estimate.scatter[name] / size))
    return tuple(found)


def _sizes(marching: TimeMarching, found: Assessment) -> tuple[FieldSize, ...]:
    """Of the corrected fields whose scales are the run's to choose."""
    problem, survey, sizes = marching.problem, found.surveys[0], []
    for field in problem.fields if marching.settings.representation.scale_fields else ():
        if field.scale is None and field.name not in problem.ansatz:
            values = survey.values[field.name] - survey.errors[field.name]
            size, mean = 2 * variation([survey], field.name, [values]), (values @ survey.weights[field.name]).mean()
            scale = marching.scales.scales[fields.name_of(field.components[0])]
            sizes.append(FieldSize(field.name, float(mean.real), size, size / scale, found.errors[field.name]))
    return tuple(sizes)


def _initial_share(correction: Correction) -> float:
    """For a system of ODEs, the share of the loss in the first moments of the window."""
    if correction.engine.problem.space_axes:
        return 0.0
    squares, (start, end), times = correction.squares, correction.span, correction.system.points[:, 0]
    early = (times > start) & (times < start + THRESHOLDS.layer_width * (end - start))
    return float(squares[early].sum() / (squares.sum() or 1.0))
