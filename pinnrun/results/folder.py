"""The run folder: its files, and who may write in it."""

import contextlib
import json
import math
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from pathlib import Path
from typing import Any

import yaml
from filelock import FileLock, Timeout

from pinnrun.atomic import PENDING, newest, remove_drafts, settle, write_whole
from pinnrun.errors import BadInput
from pinnrun.results.shapes import METRICS_SHAPE, check_shape
from pinnrun.shell import quoted

FORMAT = 5
CONFIG = "config.yaml"
CHECKPOINT = "checkpoint.pt"
METRICS = "metrics.json"
HISTORY = "history.csv"
REPORT = "report.html"
SWEEP = "sweep.json"
INPUTS = "inputs.npz"
LOCK = ".lock"
OWN_FILES = (CONFIG, CHECKPOINT, METRICS, HISTORY, REPORT, SWEEP, INPUTS, "summary.csv", "figures")


def default_folder(name: str) -> Path:
    return outputs_of(name) / f"{datetime.now():%Y-%m-%d_%H-%M-%S_%f}"


def outputs_of(name: str) -> Path:
    """A problem's name may come from a stored folder, so it is made one plain part of a path."""
    return Path("outputs", re.sub(r'[/\\:*?"<>|\0-\x1f]', "_", name)[:200].strip(" .") or "_")


def check_free(folder: Path) -> None:
    if folder.exists() and not folder.is_dir():
        raise BadInput(f"{folder} is a file, and a run needs a folder. Choose another with out=DIR.")
    if (folder / CONFIG).exists() or (folder / SWEEP).exists():
        raise BadInput(
            f"{folder} already holds a run, which is never overwritten.\n"
            "Choose another folder with out=DIR, or carry on with pinnrun resume."
        )
    if taken := [name for name in OWN_FILES if newest(folder / name).exists()]:
        raise BadInput(f"{folder} already has {taken[0]}, which a run would overwrite. Choose another with out=DIR.")


def is_inside(folder: Path, path: Path) -> bool:
    """Whether `path` lies under `folder` with no link on the way. A Windows junction is a link too."""
    return not path.is_symlink() and Path(os.path.realpath(path)) == folder.resolve() / path.relative_to(folder)


def check_unlinked(folder: Path, paths: Iterable[Path]) -> None:
    """For what is written into, where other files are replaced: a link would carry that write elsewhere."""
    for path in paths:
        # An empty file, such as a lock, has nothing to lose under its other names.
        shared = path.is_file() and path.stat().st_nlink > 1 and path.stat().st_size > 0
        special = path.exists() and not path.is_file() and not path.is_dir()
        if shared or special or not is_inside(folder, path):
            raise BadInput(
                f"{path} is a link, and pinnrun writes only inside the folder itself. Nothing was changed.\n"
                "Remove the link, or put a copy in its place."
            )


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keeps other processes out. The system frees the lock when this one ends, however it ends."""
    lock = FileLock(folder / LOCK)
    try:
        check_unlinked(folder, [folder / name for name in (LOCK, "figures", "tensorboard")])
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
    abandoned = False
    try:
        with locked(folder):
            check_free(folder)
            try:
                yield
            except BadInput:
                if abandoned := not (folder / CHECKPOINT).exists() and not (folder / SWEEP).exists():
                    for name in (CONFIG, METRICS, INPUTS):
                        (folder / name).unlink(missing_ok=True)
                raise
    except BadInput:
        with contextlib.suppress(OSError):
            # Windows deletes no file that is held, so the lock goes only after its release.
            if abandoned:
                (folder / LOCK).unlink(missing_ok=True)
            for each in made:
                each.rmdir()
        raise


def tidy(folder: Path) -> list[str]:
    """Clears away what is no longer needed, and says which files other programs keep from being replaced.

    The caller holds the lock.
    """
    remove_drafts(folder)
    if (folder / CHECKPOINT).exists():
        with contextlib.suppress(OSError):
            (folder / INPUTS).unlink()
    return [
        f"{path} is open in another program, so its new version waits in {path.name}{PENDING}. "
        f"Close it, then: pinnrun resume {quoted(folder)}"
        for path in outdated(folder)
        if not settle(path)
    ]


def outdated(folder: Path) -> list[Path]:
    """The files whose new versions are waiting beside them."""
    figures = [path.with_suffix("") for path in folder.glob(f"figures/*{PENDING}")]
    return [path for path in (*(folder / name for name in OWN_FILES), *figures) if newest(path) != path]


def write_config(folder: Path, config: Mapping[str, Any]) -> None:
    write_whole(folder / CONFIG, yaml.safe_dump(dict(config), sort_keys=False, allow_unicode=True, width=120).encode())


def read_config(folder: Path) -> dict[str, Any]:
    path = folder / CONFIG
    try:
        config = yaml.safe_load(newest(path).read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        raise BadInput(f"{folder} is not a run's folder: it has no {CONFIG}.") from None
    except (yaml.YAMLError, ValueError, RecursionError):
        config = None
    if not isinstance(config, dict) or not {"problem", "pinned"} <= set(config):
        raise BadInput(f"{path} is damaged, or is not a pinnrun run's config.")
    return config


def write_json(path: Path, content: Mapping[str, Any]) -> None:
    write_whole(path, strict_json({"format": FORMAT, **content}))


def strict_json(content: Mapping[str, Any]) -> bytes:
    return f"{json.dumps(_finite(content), indent=2, allow_nan=False)}\n".encode()


def read_json(path: Path) -> dict[str, Any]:
    """The content of one of the folder's JSON files, or nothing if it has not been written."""
    try:
        content = json.loads(newest(path).read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except (ValueError, RecursionError):
        content = None
    check_format(path, content)
    return content


def read_metrics(folder: Path) -> dict[str, Any]:
    """A stored run's metrics, in which each known key that is there has its proper type."""
    metrics = read_json(folder / METRICS)
    check_shape(folder / METRICS, metrics, METRICS_SHAPE, whole=False)
    return metrics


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
