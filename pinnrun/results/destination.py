"""Where predict and export may write."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

from pinnrun.errors import BadInput

RUN_FILES = ("config.yaml", "checkpoint.pt", "metrics.json", "history.csv", "report.html")
SWEEP_FILES = ("summary.csv", "report.html")


def check_destination(path: Path) -> None:
    """Refuses anything but a plain file that no run or sweep keeps for itself."""
    target = path.resolve()
    if not target.parent.is_dir():
        raise BadInput(f"{path}: the folder {path.parent} does not exist. Make it, or write elsewhere.")
    if target.exists() and not target.is_file():
        raise BadInput(f"{path} is not a plain file. Give the name of a file to write.")
    for names in (RUN_FILES, SWEEP_FILES):
        others = (target.with_name(name) for name in names if name != target.name)
        if target.name in names and sum(other.exists() for other in others) >= len(names) // 2:
            raise BadInput(f"{path} is one of a run's own files, which are never overwritten. Choose another name.")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A scratch path that takes the place of `path` once it is whole."""
    scratch = path.with_name(f".{uuid4().hex}{path.suffix}")
    try:
        yield scratch
        scratch.replace(path)
    except OSError as error:
        raise BadInput(f"{path} cannot be written: {error.strerror}. Free some space, or write elsewhere.") from None
    finally:
        if scratch.exists():
            scratch.unlink()
