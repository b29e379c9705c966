"""How a verdict and a number with its error are put, on the terminal and in a report."""

import math
from collections.abc import Mapping
from typing import Any

STATUSES = {
    "trusted": "The estimated error is within the tolerance of {tolerance:g}.",
    "fitted": "The model agrees with the data, whose noise leaves more than the tolerance of {tolerance:g}.",
    "inaccurate": "The estimated error is above the tolerance of {tolerance:g}.",
    "estimated": "No tolerance was set, so the error is only reported.",
    "unreliable": "No credible estimate covers all of it. Do not use this answer as it is.",
}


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
