"""The column that says to which case each row belongs, as the numbers of the declared cases."""

from collections.abc import Iterable, Sequence

import numpy as np

from pinnrun.arrays import Array
from pinnrun.data.cells import EMPTY, BadCell, is_number, number, plain
from pinnrun.data.request import listed, tidy

CASE = "case"


def likeness(label: object) -> object:
    """What labels are compared by, so that ` Hot ` is `hot`, and `1.0` and `01` are `1`."""
    text = tidy(str(label))
    return number(text) if is_number(text) else plain(text).casefold()


def case_numbers(cells: Iterable[object], cases: Sequence[str]) -> Array:
    """For each cell the index of its case, or NaN if it is empty."""
    texts, which = np.unique(np.array([str(cell) for cell in cells], object), return_inverse=True)
    known = dict.fromkeys(EMPTY, np.nan) | {likeness(name): float(index) for index, name in enumerate(cases)}
    found = np.array([known.get(likeness(text), -1.0) for text in texts])[which]
    if (found < 0).any():
        raise BadCell(
            int(np.argmax(found < 0)),
            f"is not one of the cases, which are {listed(cases)}. Correct it, or declare it under `cases`",
        )
    return found
