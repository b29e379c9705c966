"""What follows from overriding a problem file's entries, beyond the new values themselves."""

import copy
import re
from collections.abc import Iterator, Mapping
from typing import Any

from pinnrun.problem.entries import Entry
from pinnrun.problem.files import PRESETS, SYNTHETIC

# What decides the solution. In the first sections a new name changes nothing until an old entry uses it.
_NAMING = ("parameters", "definitions", "shapes", "places", "tables")
_STATING = ("coordinates", "equations", "conditions", "constraints", "periodic", "domain", "regions", "cases")


def after_overrides(original: Mapping[str, Any], spec: Mapping[str, Any]) -> dict[str, Any]:
    """`spec`, which is `original` after overrides, without the answers that belonged to what it has replaced."""
    before, after = Entry("problem", original), Entry("problem", spec)
    replaced = [
        name
        for name, entry in after["observations"].items()
        if before["observations"][name]["source"].given
        and entry["source"].value not in (SYNTHETIC, before["observations"][name]["source"].value)
    ]
    result = without_answers(spec, replaced, original)
    old, new = before["reference"].value, result.get("reference")
    if isinstance(old, Mapping) and isinstance(new, dict) and "parameters" in old:
        if new.get("source") != old.get("source") and new.get("parameters") == old["parameters"]:
            del new["parameters"]
        elif new == old and _is_restated(before, after):
            del result["reference"]
    return result


def _is_restated(before: Entry, after: Entry) -> bool:
    """Whether the problem has changed in more than the parameters that its reference has columns for."""
    followed = [each.value for each in before["reference"]["parameters"].elements()]
    return any(before[key].value != after[key].value for key in _STATING) or any(
        entry.value != after[key][name].value
        for key in _NAMING
        for name, entry in before[key].items()
        if name not in followed
    )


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


def is_mentioned(name: str, spec: Mapping[str, Any]) -> bool:
    """Whether any expression of the problem has this name, or a derivative of it."""
    word = re.compile(rf"(?<!\w){re.escape(name)}(?![^\W_])")
    statement = {key: value for key, value in spec.items() if key not in ("description", *PRESETS)}
    return any(word.search(text) for text in _texts(statement))


def _texts(node: Any) -> Iterator[str]:
    """Every value that is text, and the keys of `columns`, which are expressions."""
    if isinstance(node, str):
        yield node
    elif isinstance(node, list):
        for item in node:
            yield from _texts(item)
    elif isinstance(node, Mapping):
        for key, item in node.items():
            yield from _texts(list(item) if key == "columns" and isinstance(item, Mapping) else item)
