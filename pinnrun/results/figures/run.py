"""All the figures of one run."""

import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from pinnrun.results.figures import equation, errors, fields, patches, training, unknowns, windows
from pinnrun.results.figures.animation import draw_animation
from pinnrun.results.figures.choices import check_figures
from pinnrun.results.figures.deformed import deformed
from pinnrun.results.figures.flow import flows
from pinnrun.results.figures.measured import measured_columns
from pinnrun.results.figures.misfits import misfits
from pinnrun.results.figures.panels import FigureSpec, Panel, in_rows, packed, stacked
from pinnrun.results.figures.preview import TRAINING, Preview, write_preview
from pinnrun.results.figures.readings import with_fit
from pinnrun.results.figures.render import save
from pinnrun.results.figures.samples import CENTRED, Sample
from pinnrun.results.figures.spectrum import spectrum, take_snapshot
from pinnrun.results.figures.surface import surfaces
from pinnrun.results.figures.view import RunView

__all__ = ["RunView", "check_figures", "draw_figures", "take_snapshot"]

MOST_ROWS = 9
PREVIEWED = 4
# These end up in print.
ZOOMS = dict.fromkeys(
    ["data", "misfits", "correlations", "laws", "unknown_fields", "streamlines", "deformed", "surface", "patches"], 1.5
)


def draw_figures(view: RunView, folder: Path, animate: bool = False) -> list[Path]:
    """Writes the pictures under `folder`/figures, and returns their paths. A fault is raised after all the rest."""
    out = folder / "figures"
    out.mkdir(exist_ok=True)
    faults: list[Exception] = []

    def attempt(make: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return make(*arguments)
        except OSError:
            raise
        except Exception as fault:
            faults.append(fault)
            return None

    # The figures of a run that diverged are the ones most needed, and its values overflow.
    with np.errstate(all="ignore"):
        specs, preview = compose(view, attempt)
        paths = [attempt(save, spec, out / f"{name}.png") for name, spec in specs.items()]
        write_preview(preview, folder)
        if animate:
            paths.append(attempt(draw_animation, view, out / "animation.gif"))
    if faults:
        raise faults[0]
    return paths


def compose(view: RunView, attempt: Callable[..., Any] = operator.call) -> tuple[dict[str, FigureSpec], Preview]:
    """Each figure by the name of its file, and the panels that summaries show. `attempt` gives None for a fault."""

    def made(make: Callable[[RunView], Sequence[Any]]) -> Sequence[Any]:
        return attempt(make, view) or []

    sampled, estimates = attempt(fields.sample_quantities, view) or {}, attempt(errors.estimates, view) or {}
    over_time, spectral = made(errors.against_time), made(spectrum)
    points, history = made(training.points), made(training.history)
    columns = made(measured_columns)
    across = 2 if len(view.problem.coordinates) == 1 else 3
    figures: dict[str, Sequence[Sequence[Panel | None]]] = {
        **{name: attempt(fields.comparison, each) or [] for name, each in sampled.items() if name != "unknown_fields"},
        "unknown_fields": made(lambda view: unknowns.functions(view, sampled.get("unknown_fields", []))),
        "streamlines": made(flows),
        "deformed": made(deformed),
        "surface": made(surfaces),
        "laws": made(unknowns.laws) if view.is_solved else [],
        "correlations": in_rows(made(unknowns.correlations), 2),
        "profiles": made(fields.profiles),
        "lines": made(fields.lines),
        "enrichment": made(fields.enrichment),
        "data": packed([attempt(with_fit, view, each) or [] for each in columns]),
        "misfits": packed([attempt(misfits, view, each) or [] for each in columns]),
        "estimated_error": in_rows(list(estimates.values()), across),
        "error_against_time": in_rows(over_time, 2),
        "residual": in_rows(made(errors.residuals) if view.is_solved else [], across),
        "points": in_rows(points, 3),
        "patches": made(patches.layout),
        "windows": in_rows(made(windows.lengths), 2),
        "history": in_rows(history, 2),
        "causal_front": in_rows(made(training.causal_front), 2),
        "spectrum": in_rows(spectral, 2),
    }
    specs = paged({name: stacked(rows) for name, rows in figures.items()})
    if formulas := made(equation.identified):
        specs["equation"] = FigureSpec([], formulas)
    shown = [*sampled.get("solution", []), *sampled.get("unknown_fields", [])][:PREVIEWED]
    telling = [next((each for each in samples[::-1] if each.reference is not None), samples[-1]) for samples in shown]
    preview = {each.label: panels for each in telling if (panels := attempt(_side_by_side, each, estimates))}
    chosen = [*points[:1], *over_time[:1], *spectral[2:], *history[:2]]
    return specs, preview | {TRAINING: {panel.title: panel for panel in chosen}}


def paged(figures: Mapping[str, Sequence[Sequence[Panel | None]]]) -> dict[str, FigureSpec]:
    """A figure with many rows goes on in NAME_2 and so on."""
    return {
        name + (f"_{start // MOST_ROWS + 1}" if start else ""): FigureSpec(
            rows[start : start + MOST_ROWS], zoom=ZOOMS.get(name, 1.0)
        )
        for name, rows in figures.items()
        for start in range(0, len(rows), MOST_ROWS)
    }


def _side_by_side(each: Sample, estimates: Mapping[str, Panel]) -> dict[str, Panel]:
    """The solution and its error, true if known and else estimated, on a logarithmic scale that runs can share."""
    solution, *others = fields.curves([each]) if len(each.cut.axes) == 1 else fields.maps(each)
    error = others[-1] if others else estimates.get(each.label.strip("|").removesuffix(CENTRED))
    if error is None:
        return {"solution": solution}
    error = replace(error, image=replace(error.image, log=True)) if error.image else replace(error, log_y=True)
    return {"solution": solution, "error": error} | ({"reference": others[0]} if len(others) == 2 else {})
