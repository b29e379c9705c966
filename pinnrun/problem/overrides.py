"""What follows from overriding a problem file's entries, beyond the new values themselves."""

import copy
import re
from collections.abc import Iterator, Mapping
from typing import Any

from pinnrun.problem.entries import Entry
from pinnrun.problem.files import PRESETS, SYNTHETIC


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
