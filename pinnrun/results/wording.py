"""How a verdict and a number with its error are put, on the terminal and in a report."""

import math
from collections.abc import Mapping
from itertools import combinations
from typing import Any

STATUSES = {
    "trusted": "The estimated error is within the tolerance of {tolerance:g}.",
    "fitted": "The model agrees with the data, whose noise leaves more than the tolerance of {tolerance:g}.",
    "inaccurate": "The estimated error is above the tolerance of {tolerance:g}.",
    "estimated": "No tolerance was set, so the error is only reported.",
    "unreliable": "No credible estimate covers all of it. Do not use this answer as it is.",
}
# Causes that make a run unreliable however well its equations are solved.
_OVERRULING = {
    "misfit": "The model does not agree with the data.",
    "outliers": "Some readings are far from all the others.",
    "not_unique": "The problem does not determine its answer.",
}
# Two constants that are correlated beyond this are each over twice as uncertain as if the other were known.
STRONG_CORRELATION = 0.87


def headline(verdict: Mapping[str, Any]) -> str:
    cause = next((each.get("cause") for each in verdict["findings"]), None)
    if verdict["status"] == "unreliable" and cause in _OVERRULING:
        return f"{_OVERRULING[cause]} Do not use this answer as it is."
    return STATUSES[verdict["status"]].format(tolerance=verdict["tolerance"])


def where_worst(verdict: Mapping[str, Any]) -> str:
    """Where the solve's own error is largest, unless the verdict turns on the data."""
    causes = {each.get("cause") for each in verdict["findings"]}
    return "" if verdict["status"] == "fitted" or causes & {"misfit", "outliers"} else verdict["where"] or ""


def correlations(metrics: Mapping[str, Any]) -> dict[tuple[str, str], float]:
    """Of each two constants that have one, the strongest first."""
    unknowns = metrics.get("unknowns", {})
    pairs = {(a, b): unknowns[a].get("correlation", {}).get(b) for a, b in combinations(unknowns, 2)}
    known = {pair: value for pair, value in pairs.items() if value is not None}
    return dict(sorted(known.items(), key=lambda item: -abs(item[1])))


def worded_correlation(value: float) -> str:
    """With a digit more for each leading 9, or the strongest would all read 1.00."""
    digits = -math.floor(math.log10(max(1 - abs(value), 1e-6)))
    return f"{value:+.{max(digits, 2)}f}"


def worded_design(values: Mapping[str, float]) -> str:
    return ", ".join(f"{name} = {value:.6g}" for name, value in values.items())


def plus_minus(value: float | None, error: float | None) -> str:
    """A number with as many digits as its error leaves meaningful."""
    if value is None:
        return "no value"
    if error is None:
        return f"{value:.7g} (no credible ±)"
    if not error:
        return f"{value:.7g}"
    digits = math.floor(math.log10(abs(value) or error)) - math.floor(math.log10(error)) + 2
    return f"{value:#.{min(max(digits, 2), 16)}g} ± {error:.2g}"


def worded_outputs(metrics: Mapping[str, Any]) -> dict[str, str]:
    """Each output that is a number, with its ±. Format 1 has only relative errors, even for unreliable runs."""
    verdict, outputs = metrics.get("verdict") or {}, metrics.get("outputs", {})
    relative = verdict.get("estimated_output_error", {}) if verdict.get("status") != "unreliable" else {}
    errors = {name: abs(each or 0) * relative[name] for name, each in outputs.items() if relative.get(name) is not None}
    errors = verdict.get("absolute_output_error", errors)
    return {name: plus_minus(value, errors.get(name)) for name, value in outputs.items()}
