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
from pinnrun.results import format as layout
from pinnrun.results.codecs import Codec, Unreadable
from pinnrun.results.folder import CHECKPOINT, FORMAT, SWEEP, check_format
from pinnrun.results.migrations import MIGRATIONS


def save_checkpoint(folder: Path, content: Mapping[str, Any]) -> None:
    # Through memory, because torch reports a full disk as a fault of its own.
    buffer = io.BytesIO()
    torch.save({"format": FORMAT, **_codec_for(content).write(content)}, buffer)
    write_whole(folder / CHECKPOINT, buffer.getbuffer())


def load_checkpoint(folder: Path) -> dict[str, Any]:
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
    check_format(path, content)
    try:
        for older in range(content["format"], FORMAT):
            content = MIGRATIONS[older](content)
        return _codec_for(content).read(content)
    except Unreadable as error:
        raise damaged(folder, f"{'.'.join(error.keys)} {error.fault}") from None
    except KeyError as error:
        raise damaged(folder, f"{error} is missing") from None
    except (TypeError, ValueError, IndexError):
        raise damaged(folder, "its parts do not fit together") from None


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
    return {"source": problem.source, "drawn": drawn}


def unpack_problem(packed: Mapping[str, Any]) -> Problem:
    problem = restore_problem(packed["source"])
    observations = list(problem.observations)
    for index, each in enumerate(observations):
        if each.name in packed["drawn"]:
            points, values, sigma = packed["drawn"][each.name]
            observations[index] = replace(each, points=points, values=values, sigma=tuple(sigma))
    return replace(problem, observations=tuple(observations))
