"""The last lines that a run prints: where it is, what it found, and whether to trust it."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from pinnrun.problem.counting import some
from pinnrun.results.wording import (
    STRONG_CORRELATION,
    correlations,
    headline,
    plus_minus,
    where_worst,
    worded_correlation,
    worded_design,
    worded_outputs,
)

MOST_CORRELATIONS = 6


def closing_summary(folder: Path, metrics: Mapping[str, Any]) -> str:
    return "\n".join([*_results(folder, metrics), "", *_verdict(metrics["verdict"])])


def exit_status(metrics: Mapping[str, Any]) -> int:
    verdict = metrics["verdict"]
    return 3 if verdict["tolerance"] is not None and verdict["status"] not in ("trusted", "fitted") else 0


def _results(folder: Path, metrics: Mapping[str, Any]) -> Iterator[str]:
    steps = some(metrics["steps"], "member" if "family" in metrics else "step")
    yield f"Finished after {steps} and {metrics['seconds']:.1f} s: {metrics['stop_reason']}."
    yield f"Run folder: {folder}"
    if errors := metrics.get("errors"):
        share = min(each.get("coverage", 1) for each in errors.values())
        where = f", on the {share:.0%} of it that has an answer" if share < 1 else ""
        listed = _listed({name: errors[name]["rel_l2"] for name in errors})
        yield f"Relative error against the reference{where}: {listed}"
    if (family := metrics.get("family")) and (metrics["outputs"] or metrics["unknowns"]):
        yield f"In the member with {worded_design(family['drawn'])}:"
    for name, words in worded_outputs(metrics).items():
        yield f"  {name} = {words}"
    for name, unknown in metrics["unknowns"].items():
        truth = f" (truth {unknown['truth']:.7g})" if "truth" in unknown else ""
        yield f"  {name} = {plus_minus(unknown['value'], unknown['std'])}{truth}"
    strong = [(pair, value) for pair, value in correlations(metrics).items() if abs(value) >= STRONG_CORRELATION]
    if strong:
        named = ", ".join(f"{a} and {b} ({worded_correlation(value)})" for (a, b), value in strong[:MOST_CORRELATIONS])
        more = f", and {len(strong) - MOST_CORRELATIONS} more in metrics.json" * (len(strong) > MOST_CORRELATIONS)
        yield f"  Strongly correlated, so that their errors go together: {named}{more}."


def _verdict(verdict: Mapping[str, Any]) -> Iterator[str]:
    yield f"Verdict: {verdict['status']}. {headline(verdict)}"
    if verdict["status"] != "unreliable":
        yield f"  Estimated error, over each field's variation: {_listed(verdict['estimated_error'])}"
        if verdict["status"] != "fitted" and (noise := verdict.get("noise_error")):
            yield f"  The part of that which the data leave: {_listed(noise)}"
    if where := where_worst(verdict):
        yield f"  Where: {where}"
    for finding in verdict["findings"]:
        yield f"  {finding['text']}"
        if finding["remedy"]:
            yield f"    Try: {finding['remedy']}"
    for remark in verdict["remarks"]:
        yield f"  {remark}"


def _listed(errors: Mapping[str, float | None]) -> str:
    return ", ".join(f"{name} {'not finite' if error is None else f'{error:.1e}'}" for name, error in errors.items())
