"""The forward problem that `reference: solver` stands for, as the content of another problem file."""

from typing import Any

from pinnrun.problem.entries import Entry
from pinnrun.problem.symbols import FINAL, INITIAL

_STATEMENT = ("fields", "equations", "shapes", "domain", "places", "regions", "tables", "outputs")


def forward_spec(root: Entry, solver: Entry) -> dict[str, Any]:
    """The problem with each unknown at its truth, and with what `solver` gives in place of its own."""
    solver.having("conditions", "coordinates", "periodic")
    solver["coordinates"].having(*(name for name, _ in root["coordinates"].items()))
    spec = {key: root[key].value for key in _STATEMENT}
    spec |= {key: _values(root[key]) for key in ("parameters", "definitions")}
    for name, unknown in root["unknowns"].items():
        if not unknown["truth"].given:
            raise unknown.fault("`reference: solver` needs a value for this unknown. Give its `truth`.")
        if not {each.text() for each in unknown["of"].elements()} <= root["coordinates"].value.keys():
            name = f"{name}({', '.join(each.text() for each in unknown['of'].elements())})"
        spec["definitions" if unknown["of"].value else "parameters"][name] = unknown["truth"].value
    spec["coordinates"] = _values(root["coordinates"]) | _values(solver["coordinates"])
    spec["periodic"] = (solver if solver["periodic"].given else root)["periodic"].value

    given = _values(solver["conditions"])
    new_sides = solver["periodic"].value or not all(map(_in_time, given))
    new_start = solver["coordinates"]["t"].given or any(map(_in_time, given))
    kept = {
        key: value
        for key, value in _values(root["conditions"]).items()
        if not (new_start if _in_time(key) else new_sides)
    }
    spec["conditions"] = kept | given
    if not (given or solver["periodic"].value):
        spec["constraints"] = root["constraints"].value
    return spec


def _values(section: Entry) -> dict[str, Any]:
    return {name: entry.value for name, entry in section.items()}


def _in_time(key: str) -> bool:
    return all(name.strip() in (INITIAL, FINAL) for name in key.split(","))
