"""A problem that is written in Python, as what its file would hold and the tables that a file cannot."""

import datetime
import os
from collections.abc import Mapping
from numbers import Real
from typing import Any

from pinnrun.errors import BadInput
from pinnrun.problem import limits
from pinnrun.problem.entries import shown
from pinnrun.problem.files import IN_MEMORY


def plain(value: Any, tables: dict[str, Any], path: tuple[str, ...] = ()) -> Any:
    """Paths, tuples and NumPy's values as those of YAML. Each table is put in `tables`, under the text that is left.

    `path` is the value's place in the problem.
    """
    if len(path) > limits.FILE_NESTING:
        raise BadInput(f"{'.'.join(path[:3])}: values are nested more than {limits.FILE_NESTING} deep.")
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, str):
        return str(value)
    if _is_source(path) and (isinstance(value, Mapping) or hasattr(value, "shape")):
        tables[text := f"{IN_MEMORY}{'.'.join(path[:-1])}"] = value
        return text
    if isinstance(value, Mapping):
        return {str(key): plain(each, tables, (*path, *str(key).split("."))) for key, each in value.items()}
    if isinstance(value, list | tuple | range):
        return [plain(each, tables, (*path, str(index))) for index, each in enumerate(value)]
    if hasattr(value, "tolist"):
        return plain(value.tolist(), tables, path)
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, Real):
        return int(value) if isinstance(value, int) else float(value)
    if callable(value):
        raise BadInput(
            f"{'.'.join(path)}: a Python function has no place in the problem itself. Give it a name, as in "
            'functions={"load": f}, and write load(x) here.'
        )
    raise BadInput(f"{'.'.join(path)}: got {shown(value)}, but this takes text, numbers, lists or dicts.")


def _is_source(path: tuple[str, ...]) -> bool:
    return path[-1:] == ("source",) and (path[:-1] == ("reference",) or path[:-2] in (("observations",), ("tables",)))
