"""Ready sweeps: named sets of overrides that differ in one choice.

An experiment's file has `shared` overrides, each run's own under `runs`, and a `budget`, which is written as a
recipe is and gives way to `preset=classic` and `preset=smoke`.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from pinnrun.compose import catalogue
from pinnrun.compose.job import Job, compose
from pinnrun.compose.overrides import Override, parse_overrides
from pinnrun.errors import BadInput


def compose_experiment(typed: Any, overrides: Sequence[Override]) -> dict[str, Job]:
    """An experiment's jobs by their labels, with the user's overrides on top of each."""
    name = catalogue.option_name("experiment", typed)
    experiment = catalogue.option("experiment", name)
    shared = parse_overrides(["tolerance=null", "representation.patches=false", *experiment["shared"]])
    runs = {str(label): parse_overrides(own) for label, own in experiment["runs"].items()}
    reached = [(each, _reached(each.key, runs, name)) for each in overrides]
    return {
        label: compose([each for each, labels in reached if label in labels], [*shared, *own], experiment["budget"])
        for label, own in runs.items()
    }


def _reached(key: str, runs: Mapping[str, Sequence[Override]], name: str) -> list[str]:
    """The runs that a key is for. A remedy's own key, such as schedule.epsilon, leaves the runs without it alone."""
    setting = {label: str(each.value) for label, own in runs.items() for each in own if each.key == key}
    if len(set(setting.values())) > 1:
        raise BadInput(f"{key}: experiment={name} compares values of this key, so it cannot be set as well.")
    group, _, inner = key.partition(".")
    # An option that runs other code passes any key on to that.
    options = [
        name
        for each in (inner, "target")
        if inner and group in catalogue.GROUPS
        for name in catalogue.options_with(group, each)
    ]
    having = [label for label, own in runs.items() if any(each.key == group and each.value in options for each in own)]
    return list(setting or having or runs)
