"""Reads a problem file into plain dicts, lists and scalars.

PyYAML finds the structure and this module gives the scalars their types, because YAML 1.1's own rules spoil
mathematics: `NO` and `on` would be booleans, `010` eight, and `1e3` text.
"""

import copy
import re
from collections.abc import Iterator, Mapping
from itertools import count
from pathlib import Path
from typing import Any, TypeGuard

import yaml

from pinnrun.errors import BadInput
from pinnrun.problem import limits
from pinnrun.problem.entries import Entry, shown

KEYS = (
    "description",
    "coordinates",
    "fields",
    "parameters",
    "vary",
    "definitions",
    "equations",
    "conditions",
    "constraints",
    "periodic",
    "shapes",
    "domain",
    "places",
    "regions",
    "unknowns",
    "cases",
    "observations",
    "tables",
    "outputs",
    "exact",
    "reference",
    "focus",
    "enrichment",
    "ansatz",
    "inputs",
    "figures",
    "recipe",
    "classic",
)
PRESETS = ("recipe", "classic")
# The `source` of observations that are drawn from the reference.
SYNTHETIC = "reference"
# How the `source` of a table that was given from Python starts.
IN_MEMORY = "from Python: "

_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}
# What a web page leaves in copied text. YAML's own complaint would point elsewhere.
_PASTED = {
    rb"^ *(?:-|[\w, ()]+:)?\xc2\xa0": "this has a no-break space where YAML needs a plain one. Type the spaces again.",
    rb"^```": "this is a Markdown fence, and no part of the problem. Remove each line that starts with ```.",
}
_PLAIN_TAGS = {f"tag:yaml.org,2002:{kind}" for kind in ("str", "seq", "map")}


def read_problem_file(path: str | Path) -> dict[str, Any]:
    """The file's content, with its top-level keys checked and the paths of its data made absolute."""
    path = Path(path)
    try:
        spec = _plain(_compose(path), count(), 0)
        if not isinstance(spec, dict):
            raise BadInput("a problem file holds keys such as `coordinates:`, `fields:` and `equations:`.")
        check_top_level(spec)
    except BadInput as error:
        raise BadInput(f"{path}: {error}") from None
    return absolute_paths(spec, path.parent)


def check_top_level(spec: Mapping[str, Any]) -> None:
    root = Entry("", spec).having(*KEYS)
    for preset in PRESETS:
        if root[preset]["hydra"].given:
            raise root[preset].fault("a problem file cannot set `hydra`. Give those keys on the command line.")


def absolute_paths(spec: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    """A copy in which each data file's path is taken from `folder`."""
    result = copy.deepcopy(dict(spec))
    for holder in _data_holders(result):
        if is_file(holder.get("source")):
            holder["source"] = str((folder / holder["source"]).absolute())
    return result


def data_files(spec: Mapping[str, Any]) -> list[Path]:
    sources = (holder.get("source") for holder in _data_holders(dict(spec)))
    return [Path(source) for source in sources if is_file(source)]


def is_file(source: Any) -> TypeGuard[str]:
    return isinstance(source, str) and source != SYNTHETIC and not source.startswith(IN_MEMORY)


def _data_holders(spec: dict[str, Any]) -> Iterator[dict[str, Any]]:
    holders = [spec.get("reference")]
    for section in (spec.get("observations"), spec.get("tables")):
        if isinstance(section, dict):
            holders += section.values()
    yield from (holder for holder in holders if isinstance(holder, dict))
    for preset in (spec.get(name) for name in PRESETS):
        if isinstance(preset, dict) and isinstance(preset.get("problem"), dict):
            yield from _data_holders(preset["problem"])


def _compose(path: Path) -> yaml.Node | None:
    try:
        with path.open("rb") as file:
            content = file.read(limits.FILE_BYTES + 1)
    except OSError as error:
        raise BadInput(f"cannot be read ({error.strerror}). Check the path.") from None
    if len(content) > limits.FILE_BYTES:
        raise BadInput(f"a problem file has at most {limits.FILE_BYTES // 1024} KiB. Keep data in files of its own.")
    for pattern, message in _PASTED.items():
        if found := re.search(pattern, content, re.MULTILINE):
            raise BadInput(f"line {len(content[: found.end()].splitlines())}: {message}")
    try:
        return yaml.compose(content, yaml.BaseLoader)
    except yaml.MarkedYAMLError as error:
        line = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        raise BadInput(
            f"{line}this is not valid YAML ({str(error.problem)[:120]}).\nCheck the indentation (spaces, no tabs) and "
            "the brackets, and put quotes around a value that holds `: ` or starts with `- `, `*`, `[` or `{`."
        ) from None
    except (yaml.YAMLError, ValueError):
        raise BadInput("this is not a text file in UTF-8. Save it as one.") from None
    except RecursionError:
        raise BadInput(f"values are nested more than {limits.FILE_NESTING} deep.") from None


def _fault(node: yaml.Node, message: str) -> BadInput:
    return BadInput(f"line {node.start_mark.line + 1}: {message}")


def _plain(node: yaml.Node | None, counter: Iterator[int], depth: int, names_only: bool = False) -> Any:
    if node is None:
        return None
    if depth > limits.FILE_NESTING:
        raise _fault(node, f"values are nested more than {limits.FILE_NESTING} deep, or an alias holds itself.")
    if next(counter) > limits.FILE_VALUES:
        raise _fault(node, f"with its aliases written out, the file has more than {limits.FILE_VALUES:,} values.")
    if node.tag not in _PLAIN_TAGS:
        raise _fault(node, f"a problem file takes no YAML tags, but has {shown(node.tag)}. Remove it.")
    if isinstance(node, yaml.SequenceNode):
        return [_plain(item, counter, depth + 1) for item in _rejoined_items(node)]
    if isinstance(node, yaml.MappingNode):
        return _mapping(node, counter, depth + 1, names_only)
    return _scalar(node)


def _mapping(node: yaml.Node, counter: Iterator[int], depth: int, names_only: bool) -> dict[str, Any]:
    """`names_only` allows keys with no colon, as in `fields: {u, v}`."""
    result: dict[str, Any] = {}
    for key, value in _rejoined_pairs(node):
        if not isinstance(key, yaml.ScalarNode):
            raise _fault(key, "a key is plain text. Name several places without brackets, as in `xmin, xmax:`.")
        if _is_bare(value) and not names_only:
            raise _fault(
                key,
                f"{shown(key.value)} stands alone between commas. Inside {{...}} a comma ends an entry: write a "
                "decimal point, as in 0.5, and put quotes around a key or a value that holds a comma.",
            )
        if _text(key) in result:
            raise _fault(key, f"the key {shown(key.value)} is given twice. Keep one; several conditions go in a list.")
        result[key.value] = _plain(value, counter, depth, names_only=depth == 1 and key.value == "fields")
    # YAML's merge key takes in the entries of another mapping.
    return result.pop("<<") | result if isinstance(result.get("<<"), dict) else result


def _text(node: yaml.Node) -> str:
    # The config system would resolve these, and so read the environment.
    if "${" in node.value:
        raise _fault(
            node, f"{shown(node.value)} is an interpolation, which a problem file cannot hold. Write the value."
        )
    return node.value


def _scalar(node: Any) -> Any:
    text = _text(node)
    if node.style is not None:
        return text
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    if re.fullmatch(r"[-+]?[0-9]{1,18}", text):
        return int(text)
    if re.fullmatch(r"[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?", text) and abs(float(text)) < float("inf"):
        return float(text)
    return text


def _is_plain(node: yaml.Node) -> bool:
    return isinstance(node, yaml.ScalarNode) and node.style is None


def _is_bare(value: Any) -> bool:
    """Whether a value's key has no colon. PyYAML puts such a key's empty value at the comma or brace that follows."""
    mark = value.start_mark
    return _is_plain(value) and value.value == "" and mark.buffer[mark.pointer - 1] != ":"


def _is_cut(node: yaml.Node) -> bool:
    return _is_plain(node) and node.value.count("(") > node.value.count(")")


def _joined(first: yaml.Node, second: yaml.Node) -> yaml.Node:
    return yaml.ScalarNode(first.tag, f"{first.value}, {second.value}", first.start_mark, second.end_mark)


def _rejoined_items(node: Any) -> list[yaml.Node]:
    """Undoes the cut that YAML makes at the comma of `[max(a, b)]`."""
    items: list[yaml.Node] = []
    for item in node.value:
        if node.flow_style and items and _is_cut(items[-1]) and _is_plain(item):
            item = _joined(items.pop(), item)
        items.append(item)
    return items


def _rejoined_pairs(node: Any) -> list[tuple[yaml.Node, yaml.Node]]:
    """The same in `{k: max(a, b)}` and `{f(a, b): a*b}`, where a piece arrives as a key with no value."""
    pairs: list[tuple[yaml.Node, yaml.Node]] = []
    for key, value in node.value:
        if node.flow_style and pairs and _is_plain(key):
            if _is_cut(pairs[-1][1]) and value.value == "":
                last_key, last_value = pairs.pop()
                key, value = last_key, _joined(last_value, key)
            elif _is_cut(pairs[-1][0]) and pairs[-1][1].value == "":
                key = _joined(pairs.pop()[0], key)
        pairs.append((key, value))
    return pairs
