"""The run folder: who may write in it, and writes that are whole or not there at all."""

import contextlib
import json
import math
import os
from collections.abc import Iterator, Mapping
from datetime import datetime
from pathlib import Path
from typing import Any

import yaml
from filelock import FileLock, Timeout

from pinnrun.errors import BadInput

FORMAT = 1
CONFIG = "config.yaml"
CHECKPOINT = "checkpoint.pt"
METRICS = "metrics.json"
HISTORY = "history.csv"
REPORT = "report.html"
SWEEP = "sweep.json"
LOCK = ".lock"
OWN_FILES = (CONFIG, CHECKPOINT, METRICS, HISTORY, REPORT, SWEEP, "summary.csv", "figures")


def default_folder(name: str) -> Path:
    return Path("outputs", name, f"{datetime.now():%Y-%m-%d_%H-%M-%S_%f}")


def check_free(folder: Path) -> None:
    if folder.exists() and not folder.is_dir():
        raise BadInput(f"{folder} is a file, and a run needs a folder. Choose another with out=DIR.")
    if (folder / CONFIG).exists() or (folder / SWEEP).exists():
        raise BadInput(
            f"{folder} already holds a run, which is never overwritten.\n"
            "Choose another folder with out=DIR, or carry on with pinnrun resume."
        )
    if taken := [name for name in OWN_FILES if (folder / name).exists()]:
        raise BadInput(f"{folder} already has {taken[0]}, which a run would overwrite. Choose another with out=DIR.")


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keeps other processes out. The system frees the lock when this one ends, however it ends."""
    lock = FileLock(folder / LOCK)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire(blocking=False)
    except Timeout:
        raise BadInput(f"{folder} is in use by another pinnrun process. Wait for it, or stop it first.") from None
    except OSError as error:
        raise BadInput(f"Cannot write in {folder}: {error.strerror}. Use a folder that you can write in.") from None
    try:
        yield
    finally:
        lock.release()


@contextlib.contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """Holds a new folder. Bad input that shows only as training is set up takes the folder away again."""
    check_free(folder)
    made = [each for each in (folder, *folder.parents) if not each.exists()]
    try:
        with locked(folder):
            check_free(folder)
            try:
                yield
            except BadInput:
                if not (folder / CHECKPOINT).exists() and not (folder / SWEEP).exists():
                    for name in (CONFIG, METRICS, LOCK):
                        (folder / name).unlink(missing_ok=True)
                raise
    except BadInput:
        with contextlib.suppress(OSError):
            for each in made:
                each.rmdir()
        raise


def write_whole(path: Path, content: bytes) -> None:
    """Replaces a file in one step, so that a kill or a full disk leaves the old one."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        partial.unlink(missing_ok=True)


def write_config(folder: Path, config: Mapping[str, Any]) -> None:
    write_whole(folder / CONFIG, yaml.safe_dump(dict(config), sort_keys=False, allow_unicode=True, width=120).encode())


def read_config(folder: Path) -> dict[str, Any]:
    path = folder / CONFIG
    try:
        config = yaml.safe_load(path.read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        raise BadInput(f"{folder} is not a run's folder: it has no {CONFIG}.") from None
    except yaml.YAMLError:
        config = None
    if not isinstance(config, dict) or not {"problem", "pinned"} <= set(config):
        raise BadInput(f"{path} is damaged, or is not a pinnrun run's config.")
    return config


def write_json(path: Path, content: Mapping[str, Any]) -> None:
    text = json.dumps(_finite({"format": FORMAT, **content}), indent=2, allow_nan=False)
    write_whole(path, f"{text}\n".encode())


def read_json(path: Path) -> dict[str, Any]:
    """The content of one of the folder's JSON files, or nothing if it has not been written."""
    try:
        content = json.loads(path.read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except ValueError:
        content = None
    check_format(path, content)
    return content


def record_end(folder: Path, status: str, reason: str) -> None:
    """Notes why a run ended, where the run itself could not."""
    with contextlib.suppress(OSError, BadInput):
        metrics = read_json(folder / METRICS)
        if metrics.get("status") != "finished":
            write_json(folder / METRICS, metrics | {"status": status, "stop_reason": reason})


def check_format(path: Path, content: Any) -> None:
    if not isinstance(content, dict) or not isinstance(content.get("format"), int):
        raise BadInput(f"{path} is damaged, or was not written by pinnrun. Nothing was changed.")
    if content["format"] > FORMAT:
        raise BadInput(
            f"{path} has format {content['format']}, from a newer pinnrun; this one reads format {FORMAT}.\n"
            "Upgrade pinnrun to open it. Nothing was changed."
        )


def _finite(node: Any) -> Any:
    if isinstance(node, Mapping):
        return {key: _finite(value) for key, value in node.items()}
    if isinstance(node, list | tuple):
        return [_finite(value) for value in node]
    return None if isinstance(node, float) and not math.isfinite(node) else node
