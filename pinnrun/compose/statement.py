"""`problem.*` overrides, applied to the content of a problem file."""

import copy
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from pinnrun.compose.layers import Entry
from pinnrun.errors import BadInput, suggestion
from pinnrun.problem.files import KEYS, is_file
from pinnrun.problem.overrides import is_mentioned

WITH_FILES = ("observations", "tables", "reference")


def overridden(spec: Mapping[str, Any], entries: Iterable[Entry], folder: Path) -> dict[str, Any]:
    """A copy of `spec` with the entries applied. Null removes a key. `folder` is that of the problem's file."""
    changed = copy.deepcopy(dict(spec))
    added = []
    for entry in entries:
        path = entry.path[1:]
        if path[0] not in KEYS:
            known = path[0] in (changed.get("parameters") or {})
            hint = f"Did you mean problem.parameters.{path[0]}?" if known else suggestion(path[0], KEYS)
            raise BadInput(f"{entry.origin}{entry.key[:80]}: a problem has no key {path[0][:40]}. {hint}")
        if (names := _declared_beside(spec, path)) is not None and path[-1] not in names:
            added.append((entry, names))
        value = entry.value
        if path[0] in WITH_FILES and path[-1] == "source" and is_file(value):
            value = str(((Path.cwd() if entry.strict else folder) / Path(value).expanduser()).absolute())
        _assign(changed, path, value, entry)
    for entry, names in added:
        _check_used(entry, names, changed)
    return changed


def _assign(spec: dict[str, Any], path: tuple[str, ...], value: Any, entry: Entry) -> None:
    if path[0] == "fields" and len(path) > 1 and isinstance(spec.get("fields"), list):
        spec["fields"] = {name: {} for name in spec["fields"]}
    if path[0] == "reference" and len(path) > 1 and spec.get("reference") == "solver":
        spec["reference"] = {"solver": {}}
    if path[0] == "conditions" and len(path) > 1 and isinstance(spec.get("conditions"), dict):
        spec["conditions"] = _set_apart(spec["conditions"], path[1])
    node: Any = spec
    for depth, part in enumerate(path):
        key: Any = part
        if isinstance(node, list) and part.isdecimal() and int(part) < len(node):
            key = int(part)
        elif not isinstance(node, dict):
            above = ".".join(entry.path[: depth + 1])
            raise BadInput(f"{entry.origin}{entry.key[:80]}: {above} has no key {part[:40]}. Set {above} as a whole.")
        # A whole section's name is checked against KEYS, so it is no slip of the pen.
        elif value is None and part not in node and entry.strict and len(path) > 1:
            raise BadInput(f"{entry.key[:80]}: there is nothing to remove. {suggestion(part, map(str, node))}")
        if depth < len(path) - 1:
            if isinstance(node, dict) and node.get(key) is None:
                node[key] = {}
            node = node[key]
        elif value is not None:
            node[key] = value
        elif isinstance(node, list) or key in node:
            del node[key]


def _set_apart(conditions: dict[str, Any], place: str) -> dict[str, Any]:
    """Gives `place` a key of its own, if it shares one as in `xmin, xmax`."""
    apart: dict[str, Any] = {}
    for key, value in conditions.items():
        places = [name.strip() for name in str(key).split(",")]
        apart |= {name: copy.deepcopy(value) for name in places} if place in places else {key: value}
    return apart


def _declared_beside(spec: Mapping[str, Any], path: tuple[str, ...]) -> list[str] | None:
    """If `path` is that of a parameter or a definition, the names that its section has already."""
    if path[:-1] not in (("parameters",), ("definitions",)) and path[:-1:2] != ("regions", "parameters"):
        return None
    node: Any = spec
    for part in path[:-1]:
        node = node.get(part) if isinstance(node, Mapping) else None
    return list(node) if isinstance(node, Mapping) else []


def _check_used(entry: Entry, others: list[str], spec: Mapping[str, Any]) -> None:
    """A new name that nothing uses is a slip for an old one, and would change nothing."""
    name = entry.path[-1].partition("(")[0]
    if entry.value is not None and not is_mentioned(name, spec):
        raise BadInput(
            f"{entry.origin}{entry.key[:80]}: the problem has no {name[:40]} among its {entry.path[-2]}, "
            f"and nothing uses it. {suggestion(name, others)}"
        )
