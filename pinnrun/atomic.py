"""The one way in which a file is replaced: in one step, so that a kill or a full disk leaves the old one.

A link in the file's place is replaced too, and never followed.
"""

import contextlib
import os
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from uuid import uuid4

PENDING = ".pending"
# Windows renames nothing onto an open file. Virus scanners and our own readers let go within these seconds.
_PAUSES = (0.01, 0.05, 0.2)


def replacing(path: Path) -> contextlib.AbstractContextManager[Path]:
    """A scratch path that takes the place of `path` once it is whole. An OSError names `path`."""
    return _drafting(path, _move)


def updating(path: Path) -> contextlib.AbstractContextManager[Path]:
    """The same for a run's own file. While another program holds that open, the new one waits beside it."""
    return _drafting(path, _move_or_leave_pending)


def write_whole(path: Path, content: bytes | memoryview) -> None:
    with updating(path) as scratch:
        scratch.write_bytes(content)


def newest(path: Path) -> Path:
    """Where to read a file that `updating` wrote."""
    return _pending(path) if _pending(path).exists() else path


def settle(path: Path) -> bool:
    """Puts a file's waiting version in its place. Returns whether none is left waiting."""
    with contextlib.suppress(OSError):
        _pending(path).replace(path)
    return newest(path) == path


def remove_drafts(folder: Path) -> None:
    """Clears away what a killed process was writing."""
    for draft in folder.glob(f".{'[0-9a-f]' * 32}.partial*"):
        with contextlib.suppress(OSError):
            draft.unlink()


@contextlib.contextmanager
def _drafting(path: Path, move: Callable[[Path, Path], None]) -> Iterator[Path]:
    # Nobody can have left a link under a random name. Libraries choose a format by the ending.
    scratch = path.with_name(f".{uuid4().hex}.partial{path.suffix}")
    try:
        yield scratch
        with scratch.open("rb+") as file:
            os.fsync(file.fileno())
        move(scratch, path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        with contextlib.suppress(OSError):
            scratch.unlink()


def _move(scratch: Path, path: Path) -> None:
    for pause in _PAUSES:
        with contextlib.suppress(PermissionError):
            scratch.replace(path)
            return
        time.sleep(pause)
    scratch.replace(path)


def _move_or_leave_pending(scratch: Path, path: Path) -> None:
    # Once a version is waiting, later ones go by way of its name, so that it is never the older of the two.
    if newest(path) == path:
        with contextlib.suppress(PermissionError):
            _move(scratch, path)
            return
    _move(scratch, _pending(path))
    settle(path)


def _pending(path: Path) -> Path:
    return path.with_name(path.name + PENDING)
