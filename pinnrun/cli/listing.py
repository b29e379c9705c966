"""`pinnrun list`: every problem, experiment and option."""

from collections.abc import Iterator, Mapping
from typing import Any

from pinnrun.compose import catalogue, layers
from pinnrun.compose.overrides import parse_overrides
from pinnrun.problem.files import read_problem_file
from pinnrun.settings import CAUSAL_NOTICE


def listing() -> Iterator[str]:
    defaults = catalogue.default_options()
    for group in ("problem", "experiment", *catalogue.GROUPS, "preset"):
        yield f"{group}="
        for name in sorted(catalogue.names(group), key=lambda name: name != defaults.get(group)):
            text, causal_use = _entry(group, name)
            yield f"  {name:22}{text}{' The default.' if name == defaults.get(group) else ''}"
            if causal_use:
                yield f"  {'':22}{causal_use} causal weights. {CAUSAL_NOTICE}"
        yield ""
    yield "Your own problem: pinnrun new mine.yaml, then pinnrun problem=./mine.yaml"


def _entry(group: str, name: str) -> tuple[str, str | None]:
    """Its description, and the start of a sentence on what in it uses causal weights, if anything does."""
    if group == "problem":
        spec = read_problem_file(catalogue.problem_file(name))
        causal = _is_causal(spec.get("classic") or {})
        return spec.get("description", ""), "preset=classic uses" if causal else None
    option = catalogue.option(group, name)
    if group == "experiment":
        runs = [parse_overrides([*option["shared"], *own]) for own in option["runs"].values()]
        causal = any(_is_causal({each.key: each.value for each in run if each.key != "problem"}) for run in runs)
        return option["description"], "Uses" if causal else None
    use = "Uses" if option.get("epsilon") else "schedule.epsilon adds" if "epsilon" in option else None
    return catalogue.summary(group, name), use


def _is_causal(block: Mapping[str, Any]) -> bool:
    values = {entry.key: entry.value for entry in layers.read_block(block, "")}
    return values.get("schedule.name") == "causal" or bool(values.get("schedule.epsilon"))
