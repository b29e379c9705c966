"""checkpoint.pt: tensors and plain values only, so that it loads with `weights_only=True` and runs no code."""

import io
import pickle
import zipfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from pinnrun.atomic import newest, write_whole
from pinnrun.errors import BadInput
from pinnrun.problem.build import restore_problem
from pinnrun.problem.model import Problem
from pinnrun.problem.user_functions import stored_source, with_functions
from pinnrun.results import format as layout
from pinnrun.results.codecs import Codec, Unreadable
from pinnrun.results.folder import CHECKPOINT, FORMAT, SWEEP, check_format
from pinnrun.results.migrations import MIGRATIONS
from pinnrun.user_code import NO_CODE, UserCode


def save_checkpoint(folder: Path, content: Mapping[str, Any]) -> None:
    # Through memory, because torch reports a full disk as a fault of its own.
    write_whole(folder / CHECKPOINT, as_bytes(content))


def as_bytes(content: Mapping[str, Any]) -> memoryview:
    buffer = io.BytesIO()
    torch.save({"format": FORMAT, **_codec_for(content).write(content)}, buffer)
    return buffer.getbuffer()


def from_bytes(stored: bytes, folder: Path, code: UserCode) -> dict[str, Any]:
    return _read(torch.load(io.BytesIO(stored), weights_only=True), folder, code)


def load_checkpoint(folder: Path, code: UserCode | None = None) -> dict[str, Any]:
    """Without the user's `code`, a network of their own can be copied and not evaluated."""
    path = newest(folder / CHECKPOINT)
    if (folder / SWEEP).exists():
        raise BadInput(f"{folder} is a sweep. Name one of the runs inside it.")
    if not path.is_file():
        raise BadInput(f"{folder} has no {CHECKPOINT}. Name the folder that a run printed at its end.")
    try:
        # torch does not look at the archive's checksums.
        with zipfile.ZipFile(path) as archive:
            if archive.testzip():
                raise zipfile.BadZipFile
        content = torch.load(path, map_location="cpu", weights_only=True)
    except (zipfile.BadZipFile, pickle.UnpicklingError, RuntimeError, EOFError):
        raise damaged(folder, "it is cut short, or is no checkpoint") from None
    return _read(content, folder, code)


def _read(content: Any, folder: Path, code: UserCode | None) -> dict[str, Any]:
    check_format(folder / CHECKPOINT, content)
    try:
        for older in range(content["format"], FORMAT):
            content = MIGRATIONS[older](content)
        if code is not None and content["config"].get("representation", {}).get("name") == "module":
            _bind_modules(content, code, set())
        return _codec_for(content).read(content)
    except BadInput:
        raise
    except Unreadable as error:
        raise damaged(folder, f"{'.'.join(error.keys)} {error.fault}") from None
    except KeyError as error:
        raise damaged(folder, f"{error} is missing") from None
    except (TypeError, ValueError, IndexError, AttributeError):
        raise damaged(folder, "its parts do not fit together") from None


def _bind_modules(node: Any, code: UserCode, seen: set[bytes]) -> None:
    """Gives each stored module its code. One for each set of marks is tried, and must still give those."""
    if isinstance(node, dict) and {"target", "factory"} <= node.keys():
        node["factory"] = code.target("representation", str(node["target"]))
        if (marks := (module := layout.MODULE.read(node)).marks.tobytes()) not in seen:
            seen.add(marks)
            module.check_unchanged()
    elif isinstance(node, dict | list):
        for each in node.values() if isinstance(node, dict) else node:
            _bind_modules(each, code, seen)


def _codec_for(content: Mapping[str, Any]) -> Codec:
    if "family" not in content:
        return layout.CHECKPOINT
    # It imports much of SciPy, which a single run need not wait for.
    from pinnrun.results import family_format

    return family_format.CHECKPOINT


def damaged(folder: Path, fault: str) -> BadInput:
    return BadInput(
        f"{folder / CHECKPOINT} is damaged: {fault}. Nothing was changed.\n"
        "Copy it again from where it came, or start a new run."
    )


def pack_problem(problem: Problem) -> dict[str, Any]:
    """The problem with its input data, and the observations that were drawn for it."""
    drawn = {each.name: [each.points, each.values, list(each.sigma)] for each in problem.observations if each.synthetic}
    return {"source": stored_source(problem.source), "drawn": drawn}


def unpack_problem(packed: Mapping[str, Any], code: UserCode = NO_CODE) -> Problem:
    problem = restore_problem(with_functions(packed["source"], code.functions))
    observations = list(problem.observations)
    for index, each in enumerate(observations):
        if each.name in packed["drawn"]:
            points, values, sigma = packed["drawn"][each.name]
            observations[index] = replace(each, points=points, values=values, sigma=tuple(sigma))
    return replace(problem, observations=tuple(observations))
