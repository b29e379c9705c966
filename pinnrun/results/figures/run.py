"""All the figures of one run."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from pinnrun.results.figures import discovery, errors, fields, training
from pinnrun.results.figures.choices import check_figures
from pinnrun.results.figures.panels import Panel, Sheet, in_rows
from pinnrun.results.figures.preview import TRAINING, write_preview
from pinnrun.results.figures.samples import Sample
from pinnrun.results.figures.spectrum import spectrum, take_snapshot
from pinnrun.results.figures.view import RunView

__all__ = ["RunView", "check_figures", "draw_figures", "take_snapshot"]

ROWS_ON_A_SHEET = 6
PREVIEWED = 4


def draw_figures(view: RunView, folder: Path, animate: bool = False) -> list[Path]:
    """Writes the pictures under `folder`/figures, and returns their paths."""
    from pinnrun.results.figures.animation import draw_animation
    from pinnrun.results.figures.sheet import save

    out = folder / "figures"
    out.mkdir(exist_ok=True)
    # The figures of a run that diverged are the ones most needed, and its values overflow.
    with np.errstate(all="ignore"):
        sheets, preview = compose(view)
        paths = [save(sheet, out / f"{name}.png") for name, sheet in sheets.items()]
        write_preview(preview, folder)
        if animate:
            paths.append(draw_animation(view, out / "animation.gif"))
    return paths


def compose(view: RunView) -> tuple[dict[str, Sheet], dict[str, dict[str, Panel]]]:
    """Each sheet by the name of its file, and the panels that summaries show."""
    sampled = fields.sample_quantities(view)
    estimates, over_time, spectral = errors.estimates(view), errors.against_time(view), spectrum(view)
    points, history = training.points(view), training.history(view)
    across = 2 if len(view.problem.coordinates) == 1 else 3
    figures: dict[str, Sequence[Sequence[Panel | None]]] = {
        **{name: fields.comparison(samples) for name, samples in sampled.items()},
        "profiles": fields.profiles(view),
        "lines": fields.lines(view),
        "enrichment": fields.enrichment(view),
        "data": discovery.data(view),
        "estimated_error": in_rows(list(estimates.values()), across),
        "error_against_time": in_rows(over_time, 2),
        "residual": in_rows(errors.residuals(view), across),
        "points": in_rows(points, 3),
        "history": in_rows(history, 2),
        "causal_front": in_rows(training.causal_front(view), 2),
        "spectrum": in_rows(spectral, 2),
    }
    sheets = {
        name + (f"_{start // ROWS_ON_A_SHEET + 1}" if start else ""): Sheet(rows[start : start + ROWS_ON_A_SHEET])
        for name, rows in figures.items()
        for start in range(0, len(rows), ROWS_ON_A_SHEET)
    }
    if formulas := discovery.identified(view):
        sheets["equation"] = Sheet([], formulas)
    shown = [*sampled["solution"], *sampled["unknown_fields"]][:PREVIEWED]
    preview = {samples[-1].label: _side_by_side(samples[-1], estimates) for samples in shown}
    chosen = [*points[:1], *over_time[:1], *spectral[2:], *history[:2]]
    return sheets, preview | {TRAINING: {panel.title: panel for panel in chosen}}


def _side_by_side(each: Sample, estimates: Mapping[str, Panel]) -> dict[str, Panel]:
    """The solution and its error, true if known and else estimated, on a logarithmic scale that runs can share."""
    solution, *others = fields.curves([each]) if len(each.cut.axes) == 1 else fields.maps(each)
    error = others[-1] if others else estimates.get(each.label.strip("|"))
    if error is None:
        return {"solution": solution}
    error = replace(error, image=replace(error.image, log=True)) if error.image else replace(error, log_y=True)
    return {"solution": solution, "error": error}
