"""What is wanted from a file, and which of its headers answer to it."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from pinnrun.errors import BadInput, suggestion

UNIT = re.compile(r"\s*(\([^()]*(\([^()]*\)[^()]*)*\)|\[[^\[\]]*\])$")


def tidy(header: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", header).split())


def without_unit(header: str) -> str:
    """`u` for `u (m/s)`, `u [m/s]` and COMSOL's `u (m/s) @ t=1`."""
    return UNIT.sub("", header.partition(" @ ")[0])


# Letter case goes last, since t and T are often both in a file.
LIKENESSES: tuple[Callable[[str, str], bool], ...] = (
    lambda name, header: name == header,
    lambda name, header: name == without_unit(header),
    lambda name, header: name.casefold() == header.casefold(),
    lambda name, header: name.casefold() == without_unit(header).casefold(),
)


def short(text: object, most: int = 40) -> str:
    """The user's text, fit for one line of a message."""
    line = "".join(letter if letter.isprintable() else " " for letter in str(text)[: most + 1])
    return line if len(line) <= most else line[:most] + "..."


def listed(texts: Iterable[object]) -> str:
    return short(", ".join(short(text) for text in texts), 160)


@dataclass(frozen=True)
class Request:
    """`wanted` maps each name to a header, a column number from 1, or None for the header of that name."""

    file: str
    wanted: Mapping[str, str | int | None]
    coordinates: tuple[str, ...]
    optional: frozenset[str]

    def labels(self) -> dict[str, str]:
        """The header to look for, for each name that is not given by number."""
        return {name: tidy(given or name) for name, given in self.wanted.items() if not isinstance(given, int)}

    def recognised(self, cells: Sequence[str]) -> int:
        """How many of the wanted headers are among the cells."""
        headers = {tidy(cell).casefold() for cell in cells}
        headers |= {without_unit(header) for header in headers}
        return sum(label.casefold() in headers for label in self.labels().values())

    def matches(self, headers: Sequence[str]) -> dict[str, list[int]]:
        """For each name that is found, the indices of the headers that are most like it."""
        headers, labels = [tidy(header) for header in headers], self.labels()
        found = {name: [given - 1] for name, given in self.wanted.items() if isinstance(given, int)}
        for name, (index,) in found.items():
            if not 0 <= index < len(headers):
                raise BadInput(
                    f"{self.file} has no column {index + 1} for {short(name)}: its columns are 1 to {len(headers)}."
                )
        for by_user in True, False:
            for alike in LIKENESSES:
                taken = {index for indices in found.values() for index in indices}
                for name, label in labels.items():
                    if name in found or bool(self.wanted[name]) != by_user:
                        continue
                    free = (i for i in range(len(headers)) if i not in taken or (by_user and headers[i] == label))
                    if indices := [i for i in free if alike(label, headers[i])]:
                        found[name] = indices
        return {name: found[name] for name in self.wanted if name in found}

    def require(self, found: Iterable[str], headers: Sequence[str], noun: str = "column") -> None:
        found = set(found)
        missing = [name for name in self.wanted if name not in found and name not in self.optional]
        if found and not missing:
            return
        name = (missing or list(self.wanted))[0]
        label, present = short(self.wanted[name] or name), [short(header) for header in headers if header]
        if not present:
            raise BadInput(
                f"{self.file} has no header, so the column of {short(name)} is not known. Add a header row, "
                f"or give each column's number, as in `columns: {{{short(name)}: 1}}`."
            )
        near = suggestion(label, set(present) - {label, label.swapcase()})
        raise BadInput(
            f"{self.file} has no {noun} '{label}' for {short(name)}. It has: {listed(present)}. "
            f"{near + ' ' if near.endswith('?') else ''}"
            f"Rename the {noun}, or name it as in `columns: {{{short(name)}: NAME}}`."
        )

    def only(self, name: str, indices: Sequence[int], headers: Sequence[str]) -> int:
        if len(indices) > 1:
            rivals = listed(f"'{headers[index]}' (column {index + 1})" for index in indices)
            raise BadInput(
                f"{self.file}: {short(name)} could be any of {rivals}. "
                f"Choose one in `columns`, by its full header or its number."
            )
        return indices[0]
