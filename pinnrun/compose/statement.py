"""`problem.*` overrides, applied to the content of a problem file."""

import copy
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from pinnrun.compose.layers import Entry
from pinnrun.errors import BadInput, suggestion
from pinnrun.problem.files import KEYS

WITH_FILES = ("observations", "tables", "reference")


def overridden(spec: Mapping[str, Any], entries: Iterable[Entry], folder: Path) -> dict[str, Any]:
    """A copy of `spec` with the entries applied. Null removes a key. `folder` is that of the problem's file."""
    changed = copy.deepcopy(dict(spec))
    for entry in entries:
        path = entry.path[1:]
        if path[0] not in KEYS:
            known = path[0] in (changed.get("parameters") or {})
            hint = f"Did you mean problem.parameters.{path[0]}?" if known else suggestion(path[0], KEYS)
            raise BadInput(f"{entry.origin}{entry.key[:80]}: a problem has no key {path[0][:40]}. {hint}")
        value = entry.value
        if path[0] in WITH_FILES and path[-1] == "source" and isinstance(value, str) and value != "reference":
            value = str(((Path.cwd() if entry.strict else folder) / Path(value).expanduser()).absolute())
        _assign(changed, path, value, entry)
    return changed


def _assign(spec: dict[str, Any], path: tuple[str, ...], value: Any, entry: Entry) -> None:
    if path[0] == "fields" and len(path) > 1 and isinstance(spec.get("fields"), list):
        spec["fields"] = {name: {} for name in spec["fields"]}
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
        elif value is None and part not in node and entry.strict:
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
    apart = {}
    for key, value in conditions.items():
        places = [name.strip() for name in str(key).split(",")]
        apart |= {name: copy.deepcopy(value) for name in places} if place in places else {key: value}
    return apart
