"""The problem, as a report shows it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from pinnrun.problem.describe import describe_case
from pinnrun.problem.grammar import parse
from pinnrun.problem.symbols import DOMAIN, NOWHERE
from pinnrun.results.notation import MathML
from pinnrun.results.page import Markup, joined, table, tag
from pinnrun.results.typeset import Typesetter, declared_functions

if TYPE_CHECKING:
    from pinnrun.problem.model import Problem


def statement(problem: Problem) -> list[str]:
    spec = problem.source["spec"]
    out = MathML()
    typesetter = Typesetter(out, declared_functions(spec))

    def defined(name: str, value: Any) -> Markup:
        return tag("math", typesetter.set(parse(name)), out.sign("="), typesetter.set(parse(_text(value))))

    def equations(*places: str, inverted: bool = False) -> list[list[str]]:
        # Places that share their conditions share a row, as they do in the file.
        rows: dict[tuple[str, ...], list[str]] = {}
        for term in problem.terms:
            if (term.place in places) != inverted:
                rows.setdefault(term.texts, []).append(term.name)
        return [
            [", ".join(names), joined(tag("div", tag("math", typesetter.equation(text))) for text in texts)]
            for texts, names in rows.items()
        ]

    def inline(values: Mapping[str, Any]) -> Markup:
        return joined(tag("span", defined(name, value), " ", class_="item") for name, value in values.items())

    ranges = zip(problem.coordinates, problem.low, problem.high, strict=True)
    facts: list[list[str]] = [
        ["coordinates", ", ".join(f"{name} from {low:.6g} to {high:.6g}" for name, low, high in ranges)],
        ["domain", str(spec.get("domain") or "")],
        ["periodic in", ", ".join(map(str, problem.periodic))],
        ["fields", ", ".join(each.name for each in problem.fields)],
        ["unknowns", ", ".join(each.name for each in problem.unknowns)],
        ["parameters", inline({name: f"{value:.6g}" for name, value in problem.parameters.items()})],
        ["varied", ", ".join(f"{name} from {low:.6g} to {high:.6g}" for name, (low, high) in problem.vary.items())],
    ]
    facts += [[f"case {case.name}", describe_case(problem, case)] for case in problem.cases]
    for name, region in (spec.get("regions") or {}).items():
        region = region or {}
        where = tag("span", f"where {region['where']}" if region.get("where") else "the rest", class_="item")
        facts.append([f"region {name}", joined([where, inline(region.get("parameters") or {})])])
    for each in problem.observations:
        facts.append([each.name, f"{len(each.points):,} observations of {', '.join(each.labels)}"])
    sections: dict[str, list[list[str]]] = {
        "Equations": equations(DOMAIN),
        "Conditions": equations(DOMAIN, NOWHERE, inverted=True),
        "Constraints": equations(NOWHERE),
        "Definitions": [[defined(*each)] for each in (spec.get("definitions") or {}).items()],
        "Outputs": [[defined(*each)] for each in (spec.get("outputs") or {}).items()],
    }
    parts: list[str] = [table([], [row for row in facts if row[1]], "facts")]
    for title, rows in sections.items():
        parts += [tag("h3", title), table([], rows, "formulas")] if rows else []
    return parts


def _text(value: Any) -> str:
    return f"[{', '.join(map(_text, value))}]" if isinstance(value, list) else str(value)
