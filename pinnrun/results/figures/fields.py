"""The solution beside its reference and its error: on the whole domain, and along chosen lines."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pinnrun.arrays import Array
from pinnrun.results.figures.choices import read_choices
from pinnrun.results.figures.cuts import LINE_POINTS, Cut, chosen_times, cuts_through, frame
from pinnrun.results.figures.panels import Panel, Series, in_rows, packed, shared
from pinnrun.results.figures.samples import CENTRED, Sample, sample, thinned
from pinnrun.results.figures.view import RunView
from pinnrun.results.quantities import quantities, varying_axes

MOST_QUANTITIES = 12
Rows = list[Sequence[Panel | None]]


def sample_quantities(view: RunView) -> dict[str, list[Sequence[Sample]]]:
    """For the name of each figure, its quantities, each on all its cuts."""
    problem = view.problem
    unknown = {each.name for each in problem.unknowns}
    cuts: dict[tuple[int, ...], list[Cut]] = {}
    figures: dict[str, list[Sequence[Sample]]] = {"solution": [], "unknown_fields": [], "outputs": []}
    for name, expression in list(quantities(problem).items())[:MOST_QUANTITIES]:
        axes = varying_axes(problem, expression)
        if axes not in cuts:
            cuts[axes] = cuts_through(view, axes)
        whole = len(axes) == len(problem.coordinates)
        figure = "unknown_fields" if name in unknown else "solution" if whole else "outputs"
        figures[figure] += zip(*(sample(name, expression, cut) for cut in cuts[axes]), strict=False)
    return figures


def comparison(sampled: Sequence[Sequence[Sample]]) -> Rows:
    """A row for each quantity that has a reference. The others stand side by side."""
    rows: Rows = []
    alone: list[Panel] = []
    for samples in sampled:
        if len(samples) > 1:
            rows += _slices(samples)
            continue
        panels = curves(samples) if len(samples[0].cut.axes) == 1 else maps(samples[0])
        if len(panels) > 1:
            rows.append(panels)
        else:
            alone += panels
    return [*rows, *in_rows(alone, 3 if all(panel.image for panel in alone) else 2)]


def maps(each: Sample) -> list[Panel]:
    """The solution and, with a reference, that on the same scale and the error."""
    solution = each.panel
    if each.reference is None or each.error is None:
        return [solution]
    error = each.cut.panel(f"error of {each.label.removesuffix(CENTRED)}", each.error, error=True)
    return [*shared([solution, each.cut.panel("reference", each.reference)], also=_around([each])), error]


def _around(samples: Sequence[Sample]) -> list[Array]:
    """Values that widen the scale where the reference is a constant, or the smallest error would fill the picture."""
    known = np.concatenate([[], *(each.reference.ravel() for each in samples if each.reference is not None)])
    known = known[np.isfinite(known)]
    constant = len(known) and np.ptp(known) < 1e-6 * np.abs(known).max()
    return [known[0] * np.array([0.9, 1.1])] if constant else []


def _slices(samples: Sequence[Sample]) -> Rows:
    """A column for each cut; or, where the reference lies on one cut alone, a row of its own for that."""
    known = [(each, each.reference, each.error) for each in samples if each.reference is not None]
    solutions = [each.panel for each in samples]
    if len(known) < len(samples):
        return [*_wrapped(shared(solutions)), *(maps(each) for each, _, _ in known)]
    both = shared([*solutions, *(each.cut.panel("reference", reference) for each, reference, _ in known)])
    errors = [each.cut.panel("error", error, error=True) for each, _, error in known if error is not None]
    return [*_wrapped(both[: len(samples)]), *_wrapped(both[len(samples) :]), *_wrapped(shared(errors))]


def _wrapped(panels: Sequence[Panel]) -> Rows:
    """Rows that fit a page, each with a colour bar at its end."""
    rows = in_rows(panels, 4 if len(panels) == 4 else 3)
    return [[*row[:-1], replace(row[-1], image=row[-1].image and replace(row[-1].image, bar=True))] for row in rows]


def curves(samples: Sequence[Sample], labels: Sequence[str] = (), where: str = "") -> list[Panel]:
    """One quantity along a line, or along the same line at several times, and its error."""
    view, axes = samples[0].cut.view, samples[0].cut.axes
    lines, errors = [], []
    references: list[Series] = []
    for number, each in enumerate(samples):
        color = number / (len(samples) - 1) if len(samples) > 1 else 0
        label = labels[number] if labels else "" if each.reference is None else "solution"
        lines.append(Series(each.cut.ticks[0], each.values, label, color=color))
        if each.reference is None or each.error is None:
            continue
        x = each.cut.ticks[0] if each.known_at is None else each.known_at
        shown = thinned(len(x), LINE_POINTS if each.known_at is None else 100)
        style = "dashed" if each.known_at is None else "rings"
        references.append(Series(x[shown], each.reference[shown], "" if references else "reference", style, "black"))
        errors.append(Series(x, each.error, style="thin" if len(x) > 50 else "marked", color=color if labels else 1))
    title = f"{samples[0].label} at {where}" if where else samples[0].label
    panels = [frame(view, axes, title, [*lines, *references])]
    if wider := _around(samples):
        panels = shared(panels, also=wider)
    return [*panels, frame(view, axes, f"error of {title}", errors)] if errors else panels


def profiles(view: RunView) -> Rows:
    """With one space coordinate and time, each quantity at the chosen times."""
    return _along(view, {}) if view.problem.time is not None and len(view.problem.space_axes) == 1 else []


def lines(view: RunView) -> Rows:
    return [row for fixed in read_choices(view.problem).lines for row in _along(view, dict(fixed))]


def _along(view: RunView, fixed: dict[int, float]) -> Rows:
    problem, time = view.problem, view.problem.time_axis
    free = [axis for axis in range(len(problem.coordinates)) if axis not in fixed]
    axes = (free[0] if len(free) == 1 else next(axis for axis in free if axis != time),)
    line = Cut(view, axes, fixed, LINE_POINTS)
    cuts, labels = [line], []
    if len(free) == 2 and time is not None:
        times = chosen_times(view, 5)
        cuts = [replace(line, fixed={**fixed, time: each}) for each in times]
        labels = [f"t = {each:.4g}" for each in times]
    groups = [
        curves(samples, labels, line.where)
        for name, expression in list(quantities(problem).items())[:MOST_QUANTITIES]
        # What does not depend on a fixed coordinate has the same picture among the outputs.
        if set(free) <= (varying := set(varying_axes(problem, expression))) and (not fixed or varying & set(fixed))
        for samples in zip(*(sample(name, expression, cut) for cut in cuts), strict=False)
    ]
    return list(packed(groups))


def enrichment(view: RunView) -> Rows:
    """Each enriched field as the network's part, the enrichment's part and their sum."""
    rows: Rows = []
    enriched = {each.field for each in view.problem.enrichment}
    for field in (field for field in view.problem.fields if field.name in enriched):
        cut = cuts_through(view, range(len(view.problem.coordinates)))[-1]
        added = view.solution.enrichment_part(field.name, cut.points) if len(cut.points) else None
        if added is not None:
            total, part = cut.evaluate(field.expression).real, cut.gridded(added).real
            pieces = {"network part": total - part, "enrichment part": part, "sum": total}
            rows.append(shared([cut.panel(f"{field.name}: {title}", values) for title, values in pieces.items()]))
    return rows
