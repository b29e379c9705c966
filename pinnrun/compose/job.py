"""One run to make: the problem's statement and the resolved config, as plain data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from pinnrun.compose import catalogue, layers
from pinnrun.compose.layers import Entry
from pinnrun.compose.overrides import Override
from pinnrun.compose.statement import overridden
from pinnrun.compose.targets import resolve_targets
from pinnrun.compose.validate import convert
from pinnrun.errors import BadInput
from pinnrun.problem.files import absolute_paths, check_top_level, read_problem_file
from pinnrun.problem.overrides import after_overrides
from pinnrun.settings import Settings
from pinnrun.user_code import UserCode

BLOCKS = ("recipe", "classic")


@dataclass(frozen=True)
class Recording:
    """What a run writes. None of it changes the answer."""

    figures: bool
    animate: bool
    tensorboard: bool
    checkpoint_seconds: float


@dataclass(frozen=True)
class Job:
    """A folder holds none of what comes after `pinned`. `in_memory` are the tables that were given from Python.

    `title` is how messages call the problem.
    """

    name: str
    spec: Mapping[str, Any]
    config: Mapping[str, Any]
    pinned: frozenset[str]
    origins: Mapping[str, str] = field(default_factory=dict, compare=False)
    code: UserCode = field(default_factory=UserCode, compare=False)
    in_memory: Mapping[str, Any] = field(default_factory=dict, compare=False)
    title: str = field(default="", compare=False)

    @property
    def settings(self) -> Settings:
        return Settings(**convert(Settings, self.config, self.origins), pinned=self.pinned, code=self.code)

    @property
    def recording(self) -> Recording:
        return Recording(**convert(Recording, self.config, self.origins))

    @property
    def targets(self) -> dict[str, str]:
        """The code that it runs, by group."""
        return {
            group: self.config[group]["target"]
            for group in catalogue.GROUPS
            if self.config.get(group, {}).get("target")
        }

    def to_plain(self) -> dict[str, Any]:
        """The content of config.yaml."""
        return {"problem": {"name": self.name, **self.spec}, **self.config, "pinned": sorted(self.pinned)}

    @staticmethod
    def from_plain(plain: Mapping[str, Any]) -> "Job":
        """Keys outside the problem that this release does not know are left out."""
        problem, pinned = plain.get("problem"), plain.get("pinned")
        if not isinstance(problem, Mapping) or not isinstance(problem.get("name"), str):
            raise BadInput(f"problem: got {str(problem)[:60]}, and expected the problem's keys, with its `name`.")
        if not isinstance(pinned, list) or not all(isinstance(key, str) for key in pinned):
            raise BadInput(f"pinned: got {str(pinned)[:60]}, and expected a list of keys.")
        spec = {key: value for key, value in problem.items() if key != "name"}
        config = {key: value for key, value in plain.items() if key not in ("problem", "pinned")}
        if isinstance(chosen := config.get("representation"), Mapping) and chosen.get("name") == "auto":
            # A run from before this key was of a network alone, and goes on so.
            config["representation"] = {**chosen, "patches": chosen.get("patches", False)}
        missing = {key: value for key, value in catalogue.top_level().items() if key not in config}
        return checked(Job(problem["name"], spec, config | missing, frozenset(pinned)))


def compose(
    overrides: Sequence[Override], fixed: Sequence[Override] = (), budget: Mapping[str, Any] | None = None
) -> Job:
    """The job that the user's `overrides` ask for, on top of an experiment's `fixed` overrides and `budget`.

    From weakest to strongest: the options' files, the preset's `beneath`, the problem's block, the budget, the
    preset's `above`, the fixed overrides, the user's.
    """
    named = {each.key: each.value for each in (*fixed, *overrides) if each.key in ("problem", "preset")}
    if named.get("problem") is None:
        raise BadInput("Name a problem, as in pinnrun problem=kirsch or problem=./mine.yaml. See pinnrun list.")
    preset = catalogue.option("preset", catalogue.option_name("preset", named.get("preset", "default")))
    asked = [_entries(fixed), _entries(overrides)]
    for layer in asked:
        layers.check_overrides(layer)

    name, title, folder, spec = _stated(named["problem"])
    edits = [entry for entry in asked[-1] if entry.path[0] == "problem" and entry.path[1] in BLOCKS]
    for entry in edits:
        if entry.path[1] != preset["block"]:
            raise BadInput(
                f"{entry.key[:80]} does nothing under preset={preset['name']}, which reads the `{preset['block']}` "
                "block. Give the key itself, as in optimizer.steps=100."
            )
    spec = overridden(spec, edits, folder)
    blocks = {key: list(layers.read_block(spec.get(key) or {}, f"{title}: {key}: ")) for key in BLOCKS}
    if preset["block"] == "classic" and "classic" not in spec:
        raise BadInput(f"preset=classic: {title} has no `classic` block. Leave the preset out, or add the block.")

    beneath, above = (
        list(layers.read_block(preset[key], f"preset={preset['name']}: ")) for key in ("beneath", "above")
    )
    # A published set-up has its own budget.
    allowance = list(layers.read_block(budget, "")) if budget and preset["block"] == "recipe" else []
    stack = [beneath, blocks[preset["block"]], allowance, above, *asked]
    chosen = layers.choose(stack)
    entries = layers.in_force(stack, chosen)
    config, setters = layers.merge(entries, chosen)
    config["preset"] = preset["name"]

    changes = [entry for entry in entries if entry.path[0] == "problem" and entry.path[1] not in BLOCKS]
    statement = {key: value for key, value in spec.items() if key not in BLOCKS}
    statement = overridden(statement, [entry for entry in changes if not entry.strict], folder)
    spec = after_overrides(statement, overridden(statement, [entry for entry in changes if entry.strict], folder))
    pinned = frozenset(
        key.removesuffix(".name") for key, entry in setters.items() if entry.strict or entry in allowance
    )
    origins, code = {key: entry.origin for key, entry in setters.items()}, UserCode(resolve_targets(config, setters))
    return checked(Job(name, spec, config, pinned, origins, code, title=title))


def _stated(problem: Any) -> tuple[str, str, Path, dict[str, Any]]:
    """Its name, how messages call it, the folder from which its paths lead, and its content."""
    if not isinstance(problem, Mapping):
        path = catalogue.problem_file(problem)
        return path.stem, path.name, path.parent, read_problem_file(path)
    spec = {key: value for key, value in problem.items() if key != "name"}
    check_top_level(spec)
    return str(problem.get("name") or "problem"), "the problem", Path(), absolute_paths(spec, Path())


def checked(job: Job) -> Job:
    """The job with only known keys, each value in its proper type, so that 1e4 steps are recorded as 10000."""
    settings, recording = job.settings, job.recording
    if recording.animate and not recording.figures:
        raise BadInput("animate=true draws a figure, so it cannot go with figures=false.")

    def plain(node: Any, typed: Any) -> Any:
        if isinstance(typed, Mapping):
            return dict(typed)
        if isinstance(node, Mapping):
            known = {key: each for key, each in vars(typed).items() if key != "own"}
            own = getattr(typed, "own", {})
            return {key: plain(value, known[key]) for key, value in node.items() if key in known} | own
        return list(typed) if isinstance(typed, tuple) else typed

    typed = vars(settings) | vars(recording)
    config = {key: plain(value, typed[key]) for key, value in job.config.items() if key in typed and key != "code"}
    return replace(job, config=config, origins={})


def _entries(overrides: Sequence[Override]) -> list[Entry]:
    return [
        entry
        for each in overrides
        if each.key not in ("problem", "preset")
        for entry in layers.read_block({each.key: each.value}, "", strict=True)
    ]
