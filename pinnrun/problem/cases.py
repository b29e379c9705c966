"""`cases`: each run of one rig is stated as a problem of its own, with its own parameters and its own files."""

import re
from collections.abc import Collection, Mapping
from typing import Any

from pinnrun.data.labels import CASE, likeness
from pinnrun.errors import suggestion
from pinnrun.problem import limits
from pinnrun.problem.declarations import field_entries
from pinnrun.problem.entries import NAME, Entry, shown
from pinnrun.problem.overrides import is_mentioned

# A case's name follows a dot, as these do.
_SUFFIXES = ("re", "im", "error")
# The sections that declare what a case may give a value for.
_NAMING = ("parameters", "definitions", "tables", "unknowns")


def read_cases(root: Entry) -> dict[str, Entry]:
    """The values of each case. One with none may be a bare name in a list, or a key with nothing after it."""
    section = root["cases"]
    if not section.given:
        _check_no_case_is_named(root)
        return {}
    found: list[tuple[str, Entry]] = []
    for item in section.elements():
        named = item if isinstance(item.value, Mapping) else Entry(item.key, {item.text(): None})
        found += [(str(name), named[str(name)]) for name in named.value]
    fields = field_entries(root["fields"])
    if not 1 <= len(found) <= (most := min(limits.CASES, limits.FIELDS // len(fields))):
        raise section.fault(
            f"got {len(found)}, but this problem takes 1 to {most}: at most {limits.CASES} cases, and "
            f"{limits.FIELDS} fields in all of them together."
        )
    if CASE in [name for name, _ in (*fields, *root["coordinates"].items(), *root["unknowns"].items())]:
        raise section.fault(
            f"`{CASE}` names the column of a row's case, so nothing else can be called that. Rename it."
        )
    known = {key for entry in (root["parameters"], *dict(found).values()) for key, _ in entry.items()}
    seen: dict[object, str] = {}
    for name, entry in found:
        if not re.fullmatch(r"[-+]?\w([\w .+-]*\w)?", name) or len(name) > limits.NAME_LENGTH or name in _SUFFIXES:
            raise entry.fault(
                f"a case's name has at most {limits.NAME_LENGTH} letters, digits, _, -, points and spaces, and is "
                f"none of {', '.join(_SUFFIXES)}. Rename it."
            )
        if likeness(name) in seen:
            raise entry.fault(f"a data file could not tell this from the case {seen[likeness(name)]}. Rename one.")
        seen[likeness(name)] = name
        for key, value in entry.items():
            _check_settable(root, value.check_name(_stem(key)), value, known)
    return dict(found)


def _check_no_case_is_named(root: Entry) -> None:
    asking = [entry[CASE] for entry in _files(root).values()]
    asking += [entry["per_case"] for _, entry in root["unknowns"].items() if entry["per_case"].flag()]
    for entry in filter(lambda each: each.given, asking):
        raise entry.fault(
            "the problem has no `cases`. Declare them, as in `cases: {hot: {}, cool: {}}`, or remove this."
        )


def _files(root: Entry) -> dict[tuple[str, ...], Entry]:
    found: dict[tuple[str, ...], Entry] = {
        (section, key): entry for section in ("observations", "tables") for key, entry in root[section].items()
    }
    return found | ({("reference",): root["reference"]} if isinstance(root["reference"].value, Mapping) else {})


def case_named(entry: Entry, cases: Collection[str]) -> str:
    by_likeness = {likeness(name): name for name in cases}
    if (name := by_likeness.get(likeness(entry.text()))) is None:
        raise entry.fault(f"{shown(entry.value)} is not one of the cases. {suggestion(entry.text(), cases)}")
    return name


def _stem(key: str) -> str:
    return match[0] if (match := re.match(NAME, key.strip())) else key


def case_spec(root: Entry, cases: Mapping[str, Entry], name: str) -> dict[str, Any]:
    """The content of a file for this case alone. Its values take the place of whatever else has their names."""
    spec = {key: value for key, value in root.value.items() if key != "cases"}
    spec |= {key: {each: entry.value for each, entry in root[key].items()} for key in (*_NAMING, "observations")}
    for (*within, key), entry in _files(root).items():
        holder = spec[within[0]] if within else spec
        if entry[CASE].given and case_named(entry[CASE], cases) != name:
            del holder[key]
        elif isinstance((start := entry["start"]).value, Mapping):
            starts = {case_named(Entry(start.key, case), cases): stamp.value for case, stamp in start.items()}
            holder[key] = {**entry.value, "start": starts.get(name)}
    for key, entry in cases[name].items():
        home = _home(root, key, entry)
        for section in _NAMING:
            replaced = [each for each in spec[section] if _stem(each) == _stem(key) and (section, each) != (home, key)]
            spec[section] = {each: value for each, value in spec[section].items() if each not in replaced}
        spec[home][key] = entry.value
    declared = {_stem(key) for section in _NAMING for key in spec[section]}
    for key in (_stem(key) for each in cases.values() for key, _ in each.items()):
        if key not in declared and is_mentioned(key, spec):
            raise cases[name].fault(f"{key} has no value here. Give it in every case, or a default in `parameters`.")
    return spec


def _home(root: Entry, key: str, entry: Entry) -> str:
    """A number is a parameter, unless it stands in for a function, whose derivatives may be asked for."""
    functions = [each for section in ("definitions", "tables") for each, _ in root[section].items()]
    functions += [each for each, unknown in root["unknowns"].items() if unknown["of"].given]
    is_number = isinstance(entry.value, int | float) and key == _stem(key) and key not in map(_stem, functions)
    return "parameters" if is_number or root["parameters"][key].given else "definitions"


def _check_settable(root: Entry, name: str, entry: Entry, known: set[str]) -> None:
    if name in [each for each, _ in (*root["coordinates"].items(), *field_entries(root["fields"]))]:
        raise entry.fault(f"{name} is a coordinate or a field. Put a parameter where it differs, and give that here.")
    if root["unknowns"][name].given and not root["unknowns"][name]["per_case"].flag():
        raise entry.fault(f"all cases share the unknown {name}. Give it `per_case: true`, or remove this value.")
    regions = root["regions"].items()
    if regions and all(region["parameters"][name].given for _, region in regions):
        raise entry.fault(f"every region has its own {name}. Write that as another parameter, and give it here.")
    if not is_mentioned(name, root.value):
        raise entry.fault(f"nothing uses {name}. {suggestion(name, sorted(known - {name}))}")


def differing(cases: Mapping[str, Entry]) -> dict[str, Entry]:
    """The names that do not have one value in all cases, each with an entry that gives it one."""
    given = [(key, entry) for each in cases.values() for key, entry in each.items()]
    return {_stem(key): entry for key, entry in given if any(each[key].value != entry.value for each in cases.values())}
