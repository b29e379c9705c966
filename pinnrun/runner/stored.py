"""The job of a stored run. Its checkpoint says what was trained, and config.yaml is held against that."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from pinnrun.compose.job import Job, checked
from pinnrun.compose.overrides import Override
from pinnrun.errors import BadInput
from pinnrun.problem.files import KEYS
from pinnrun.problem.user_functions import with_functions
from pinnrun.results.folder import CHECKPOINT, CONFIG, HISTORY, read_config, read_metrics
from pinnrun.results.inputs import read_inputs
from pinnrun.user_code import NO_CODE, UserCode

CHANGEABLE = ("tolerance", "max_seconds", "device", "figures", "animate", "tensorboard", "checkpoint_seconds")


def read_saved(folder: Path, code: UserCode | None = None) -> dict[str, Any]:
    """The checkpoint or, before there is one, the inputs. A run that an earlier release laid out has neither."""
    if not (folder / CHECKPOINT).exists():
        return read_inputs(folder)

    from pinnrun.results.checkpoint import load_checkpoint

    return load_checkpoint(folder, code)


def stored_job(folder: Path, saved: Mapping[str, Any]) -> Job:
    """Refuses a config.yaml in which anything that decides the answer differs from what is `saved`."""
    written = read_config(folder)
    job = _job(written, folder / CONFIG)
    if not saved:
        return job
    trained = _job(saved["config"], folder / CHECKPOINT)
    for key, was, now in _differences(_deciding(trained), _deciding(job)):
        raise BadInput(
            f"{folder / CONFIG}: `{key}` is {str(now)[:60]}, but the run was made with {str(was)[:60]}.\n"
            "Undo that edit, or start a new run."
        )
    free = {key: job.config[key] for key in CHANGEABLE if key in written}
    return replace(trained, config={**trained.config, **free}, pinned=job.pinned)


def check_code(folder: Path, code: UserCode) -> None:
    """That the user has named all that this run needs to go on."""
    saved = read_saved(folder)
    code.check_allowed(stored_job(folder, saved).targets)
    with_functions(saved.get("problem", saved).get("source", {}), code.functions)


def targets_in(folder: Path) -> dict[str, str]:
    """For a run among others, which a config that cannot be read must not hold up."""
    try:
        return Job.from_plain(read_config(folder)).targets
    except BadInput:
        return {}


def check_unedited(folder: Path) -> None:
    """For a run among others, which a checkpoint that cannot be read must not hold up."""
    try:
        read_config(folder)
        saved = read_saved(folder)
    except BadInput:
        return
    if saved:
        stored_job(folder, saved)


def ignored_keys(folder: Path, job: Job) -> list[str]:
    """A note on the keys of config.yaml that `job` has no use for. One may be a slip of the user's."""
    keys = [key for key, was, _ in _differences(job.to_plain(), read_config(folder)) if was is None]
    return [f"{folder / CONFIG}: ignoring unknown keys: {', '.join(keys)[:200]}"] if keys else []


def check_unbegun(folder: Path) -> None:
    """A run with no checkpoint starts from nothing, which must not replace the record of one that had trained."""
    history = folder / HISTORY
    if read_metrics(folder).get("steps") or (history.exists() and len(history.read_bytes().splitlines()) > 1):
        raise BadInput(
            f"{folder} has trained, but its {CHECKPOINT} is missing, so it cannot carry on. Nothing was changed.\n"
            f"Put that file back. To start afresh in this folder, remove {HISTORY} and metrics.json first."
        )


def changed(job: Job, overrides: Sequence[Override]) -> Job:
    for each in overrides:
        if each.key not in CHANGEABLE:
            raise BadInput(
                f"{each.key[:80]} cannot change when a run is resumed. These can: {', '.join(CHANGEABLE)}.\n"
                "For anything else, start a new run."
            )
    values = {each.key: each.value for each in overrides}
    return checked(replace(job, config={**job.config, **values}, pinned=job.pinned | set(values)))


def _job(plain: Mapping[str, Any], path: Path) -> Job:
    try:
        return Job.from_plain(plain)
    except BadInput as error:
        raise BadInput(f"{path}: {error}") from None


def _deciding(job: Job) -> dict[str, Any]:
    problem = {"name": job.name} | {key: value for key, value in job.spec.items() if key in KEYS}
    settings = {
        key: value for key, value in asdict(replace(job, code=NO_CODE).settings).items() if key not in CHANGEABLE
    }
    return settings | {"problem": problem, "pinned": sorted(job.pinned - set(CHANGEABLE))}


def _differences(was: Any, now: Any, key: str = "") -> Iterator[tuple[str, Any, Any]]:
    """Each dotted key with its two values. An absent key counts as null."""
    if isinstance(was, Mapping) and isinstance(now, Mapping):
        for name in {**was, **now}:
            yield from _differences(was.get(name), now.get(name), f"{key}.{name}".lstrip("."))
    elif was != now:
        yield key, was, now
