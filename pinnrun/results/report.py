"""report.html of one run: its verdict, its numbers, its problem, its figures and its config."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pinnrun.atomic import newest
from pinnrun.problem.counting import some
from pinnrun.results.figures.captions import CAPTIONS
from pinnrun.results.folder import CONFIG, METRICS, REPORT, read_json
from pinnrun.results.page import Markup, picture, table, tag, write_page
from pinnrun.results.statement import statement
from pinnrun.results.wording import (
    correlations,
    headline,
    plus_minus,
    where_worst,
    worded_correlation,
    worded_design,
    worded_outputs,
)

if TYPE_CHECKING:
    from pinnrun.problem.model import Problem

MEASURES = {
    "spread": "true error",
    "rel_l2": "relative L2 error",
    "max": "largest error",
    "mean": "mean error",
    "focus_max": "largest in the focus",
    "focus_mean": "mean in the focus",
}
MOST_CORRELATIONS = 10
SLIDERS = "sliders.json"


def write_report(folder: Path, problem: Problem) -> Path:
    """Made from the folder's own files, so it can be written again at any time."""
    metrics = read_json(folder / METRICS)
    pictures = _pictures(folder / "figures")
    environment = ", ".join(f"{name} {value}" for name, value in metrics.get("environment", {}).items())
    sliders = list(_sliders(folder / "figures" / SLIDERS))
    body = [
        tag("h1", problem.name),
        tag("p", problem.description, class_="note"),
        verdict_part(metrics),
        *numbers_part(metrics),
        *sliders,
        *_calibration(metrics),
        tag("h2", "Problem"),
        *statement(problem),
        *([tag("h2", "Figures"), *pictures] if pictures else []),
        tag("h2", "Config"),
        tag("pre", newest(folder / CONFIG).read_text(encoding="utf-8", errors="replace")),
        tag("p", environment, class_="note"),
    ]
    script = Path(__file__).with_name("sliders.js").read_text(encoding="utf-8") if sliders else ""
    return write_page(folder / REPORT, f"{problem.name}: pinnrun report", body, script)


def _sliders(path: Path) -> Iterator[str]:
    if newest(path).is_file():
        yield tag("h2", "Any member")
        yield tag(
            "p",
            "Each ± here is the worst member's, in proportion. The predict command gives a member's own.",
            class_="note",
        )
        yield tag("div", tag("noscript", "The sliders need JavaScript."), id="sliders")
        # JSON has a < only in strings, where this escape means the same and cannot close the element.
        data = newest(path).read_text(encoding="utf-8", errors="replace").replace("<", "\\u003c")
        yield tag("script", Markup(data), type="application/json", id="family")


def verdict_part(metrics: Mapping[str, Any]) -> Markup:
    verdict = metrics.get("verdict")
    status = str((verdict or metrics).get("status"))
    steps = some(metrics.get("steps", 0), "member" if "family" in metrics else "step")
    ending = f"{steps} in {metrics.get('seconds', 0):.1f} s: {metrics.get('stop_reason')}."
    if not verdict:
        return tag("div", tag("h2", f"No verdict: the run is {status}"), tag("p", ending), class_=f"verdict {status}")
    findings = [
        tag("li", each["text"], *([" Try: ", tag("code", each["remedy"])] if each["remedy"] else []))
        for each in verdict["findings"]
    ]
    return tag(
        "div",
        tag("h2", f"Verdict: {status}"),
        tag("p", headline(verdict)),
        tag("p", f"Where: {where}") if (where := where_worst(verdict)) else "",
        tag("ul", *findings) if findings else "",
        *(tag("p", remark) for remark in verdict["remarks"]),
        tag("p", ending),
        class_=f"verdict {status}",
    )


def numbers_part(metrics: Mapping[str, Any]) -> list[str]:
    verdict = metrics.get("verdict") or {}
    credible = verdict.get("status") != "unreliable"
    of_outputs = verdict.get("estimated_output_error", {}) if credible else {}
    estimates = {**verdict.get("estimated_error", {}), **of_outputs} if credible else {}
    noises = verdict.get("noise_error", {}) if credible else {}
    errors = {name: each for name, each in metrics.get("errors", {}).items() if name not in metrics.get("unknowns", {})}
    rows = [
        [name, *map(_short, [estimates.get(name), noises.get(name), *map(errors.get(name, {}).get, MEASURES)])]
        for name in dict.fromkeys([*estimates, *errors])
    ]
    values = [[name, words, "", ""] for name, words in worded_outputs(metrics).items()]
    values += [
        [name, plus_minus(each["value"], each["std"]), _short(each.get("truth"), ".7g"), _short(each.get("error"))]
        for name, each in metrics.get("unknowns", {}).items()
    ]
    parts: list[str] = [tag("h2", "Results")] if rows or values else []
    if values:
        parts += (
            [tag("p", f"In the member with {worded_design(metrics['family']['drawn'])}:")]
            if "family" in metrics
            else []
        )
        parts.append(table(["", "value", "truth", "relative error"], values))
        parts.append(tag("p", "± is an output's estimated error, and an unknown's standard deviation.", class_="note"))
    if rows:
        parts.append(table(["", "estimated error", "of that, from the data", *MEASURES.values()], rows))
        notes = ["A field's estimated and true error are its RMS error over its RMS variation."]
        notes += ["The estimate is made without any reference, and is not a bound."] if estimates else []
        parts.append(tag("p", " ".join(notes), class_="note"))
    return parts


def _calibration(metrics: Mapping[str, Any]) -> Iterator[str]:
    if pairs := list(correlations(metrics).items()):
        rows = [[f"{a} and {b}", worded_correlation(value)] for (a, b), value in pairs[:MOST_CORRELATIONS]]
        yield table(["", "correlation" if len(rows) == len(pairs) else "strongest correlations"], rows)
    if functions := metrics.get("unknown_functions"):
        rows = [[name, *_prior(each["prior"])] for name, each in functions.items()]
        yield table(["prior of", "size", "lengths", "kind"], rows)
        yield tag("p", "The size of a positive function is that of its logarithm.", class_="note")
    if observations := metrics.get("observations"):
        keys = ("misfit", "stated_sigma", "sigma")
        rows = [
            [name, label, *(_short(each[key], ".3g") for key in keys), str(len(each["wild"]) or "")]
            for name, columns in observations.items()
            for label, each in columns.items()
        ]
        yield table(["observation", "column", "RMS misfit", "stated sigma", "sigma used", "wild readings"], rows)


def _prior(prior: Mapping[str, Any]) -> list[str]:
    lengths = ", ".join(f"{_short(length, '.3g')} in {name}" for name, length in prior["lengths"].items())
    kind = "squared exponential" if prior["order"] is None else f"Matérn {prior['order']:g}"
    return [_short(prior["size"], ".3g"), lengths, kind]


def _short(value: float | None, form: str = ".2e") -> str:
    return "" if value is None else format(value, form)


def _pictures(folder: Path) -> list[str]:
    """A figure with many rows goes on in NAME_2.png and so on."""
    files = sorted(folder.glob("*.*"))
    return [
        picture(file, title, caption)
        for name, (title, caption) in CAPTIONS.items()
        for file in files
        if re.fullmatch(rf"{name}(_\d+)?\.(png|gif)", file.name)
    ]
