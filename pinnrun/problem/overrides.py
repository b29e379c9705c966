"""What follows from overriding a problem file's entries, beyond the new values themselves."""

import copy
from collections.abc import Mapping
from typing import Any

from pinnrun.problem.entries import Entry
from pinnrun.problem.files import SYNTHETIC


def after_overrides(original: Mapping[str, Any], spec: Mapping[str, Any]) -> dict[str, Any]:
    """`spec`, which is `original` after overrides, without the answers that belonged to data it has replaced."""
    before, after = Entry("problem", original), Entry("problem", spec)
    replaced = [
        name
        for name, entry in after["observations"].items()
        if before["observations"][name]["source"].given
        and entry["source"].value not in (SYNTHETIC, before["observations"][name]["source"].value)
    ]
    return without_answers(spec, replaced, original)


def without_answers(spec: Mapping[str, Any], replaced: list[str], original: Mapping[str, Any]) -> dict[str, Any]:
    """Drops what `original` knew of the observations in `replaced`. An answer that was itself overridden stays."""
    result = copy.deepcopy(dict(spec))
    before, after = Entry("", original), Entry("", result)
    for name in replaced:
        if after["observations"][name]["synthetic"].value == before["observations"][name]["synthetic"].value:
            result["observations"][name].pop("synthetic", None)
    still_drawn = any(entry["source"].value == SYNTHETIC for _, entry in after["observations"].items())
    if not replaced or still_drawn:
        return result
    for key in ("exact", "reference"):
        if result.get(key) == original.get(key):
            result.pop(key, None)
    for name, unknown in after["unknowns"].items():
        if unknown["truth"].value == before["unknowns"][name]["truth"].value:
            unknown.value.pop("truth", None)
    return result
