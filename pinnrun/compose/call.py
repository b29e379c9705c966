"""The job that a call from Python asks for."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from pinnrun.compose import catalogue
from pinnrun.compose.job import Job, compose
from pinnrun.compose.overrides import Override, parse_overrides
from pinnrun.errors import BadInput
from pinnrun.problem.from_python import plain
from pinnrun.user_code import Target, UserCode


def compose_call(
    problem: Any, overrides: Sequence[str], keys: Mapping[str, Any], functions: Mapping[str, Target]
) -> tuple[Job, str | None]:
    """The job, and the folder that the call names for it."""
    if not isinstance(problem, str | os.PathLike | Mapping):
        raise BadInput(f"The problem is a {type(problem).__name__}. Give a name, a path or a dict.")
    if not isinstance(functions, Mapping) or not all(isinstance(name, str) for name in functions):
        raise BadInput('functions takes a dict by name, as in functions={"load": f}.')
    tables: dict[str, Any] = {}
    asked = [Override("problem", plain(problem, tables)), *parse_overrides(overrides)]
    for key, value in keys.items():
        if key == "problem":
            asked += [Override(f"problem.{name}", each) for name, each in plain(value, tables).items()]
        else:
            asked.append(Override(key, _setting(key, value, tables)))
    job = compose([each for each in asked if each.key != "out"])
    code = replace(job.code, functions=UserCode.named((), functions).functions)
    return replace(job, code=code, in_memory=tables), next((a.value for a in reversed(asked) if a.key == "out"), None)


def _setting(key: str, value: Any, tables: dict[str, Any]) -> Any:
    """The user's code stays as it is. Given for a whole group, it chooses the option that runs it."""
    if key in catalogue.GROUPS and (options := catalogue.options_with(key, "target")):
        value = {"target": value} if callable(value) else value
        if isinstance(value, Mapping) and "target" in value:
            others = {name: each for name, each in value.items() if name != "target"}
            return {"name": options[0], **plain(others, tables, (key,)), "target": value["target"]}
    return plain(value, tables, tuple(key.removeprefix("problem.").split(".")))
