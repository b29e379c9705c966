"""The config groups, as the files under configs/ define them."""

import copy
from functools import cache
from importlib import resources
from pathlib import Path
from typing import Any

import yaml

from pinnrun.errors import BadInput, suggestion

GROUPS = ("representation", "sampler", "schedule", "optimizer")


def config_folder() -> Path:
    return Path(str(resources.files("pinnrun.configs")))


def names(group: str) -> list[str]:
    return sorted(path.stem for path in (config_folder() / group).glob("*.yaml"))


def option_name(group: str, typed: Any) -> str:
    """The option that the user means, whatever its case and hyphens: time-march, L-BFGS."""

    def plain(name: str) -> str:
        return name.lower().replace("-", "").replace("_", "")

    for name in names(group):
        if plain(name) == plain(str(typed)):
            return name
    raise BadInput(f"{group}={str(typed)[:80]}: there is no such {group}. {suggestion(str(typed), names(group))}")


def option_file(group: str, name: str) -> Path:
    return config_folder() / group / f"{name}.yaml"


def option(group: str, name: str) -> dict[str, Any]:
    """An option's keys, with their defaults."""
    return copy.deepcopy(_read(option_file(group, name)))


def options_with(group: str, key: str) -> list[str]:
    return [name for name in names(group) if key in _read(option_file(group, name))]


def summary(group: str, name: str) -> str:
    """The comment on the first line of an option's file."""
    return option_file(group, name).read_text(encoding="utf-8").partition("\n")[0].removeprefix("# ")


def default_options() -> dict[str, str]:
    entries = [entry for entry in _read(config_folder() / "config.yaml")["defaults"] if isinstance(entry, dict)]
    return {group: name for entry in entries for group, name in entry.items() if not group.startswith("override ")}


def top_level() -> dict[str, Any]:
    """The keys outside the groups, with their defaults."""
    primary = _read(config_folder() / "config.yaml")
    return {key: copy.deepcopy(value) for key, value in primary.items() if key not in ("defaults", "hydra")}


def all_keys() -> list[str]:
    """Every dotted key of the config, but for the problem's."""
    keys = {f"{group}.{key}" for group in GROUPS for name in names(group) for key in option(group, name)}
    keys -= {f"{group}.name" for group in GROUPS}
    for key, value in top_level().items():
        keys |= {f"{key}.{inner}" for inner in value} if isinstance(value, dict) else {key}
    return sorted(keys | {*GROUPS, "preset", "problem", "experiment", "out"})


def problem_file(typed: Any) -> Path:
    """A built-in problem's file, or the user's own."""
    text = str(typed)
    if text in names("problem"):
        return option_file("problem", text)
    path = Path(text).expanduser()
    if path.suffix in (".yaml", ".yml") or len(path.parts) > 1 or text.startswith("."):
        return path
    raise BadInput(
        f"problem={text[:80]}: there is no such built-in problem. {suggestion(text, names('problem'))}\n"
        "Your own file is given by its path, as in problem=./mine.yaml."
    )


@cache
def _read(path: Path) -> dict[str, Any]:
    return yaml.safe_load(path.read_text(encoding="utf-8"))
