"""What is wanted from a file, and which of its headers answer to it."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from pinnrun.data.units import is_statistic, is_time_unit, is_unit
from pinnrun.errors import BadInput, suggestion

BRACKETS = re.compile(r"\((?:[^()]|\([^()]*\))*\)$|\[[^\[\]]*\]$")


def tidy(header: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", header).split())


def stem(header: str) -> str:
    """`u` for `u (m/s)`, `u [m/s]` and COMSOL's `u (m/s) @ t=1`."""
    return BRACKETS.sub("", header.partition(" @ ")[0]).rstrip()


def bracketed(header: str) -> str:
    return header.partition(" @ ")[0][len(stem(header)) :].strip()[1:-1].strip()


# What a name and a header are compared by. Letter case goes last, since t and T are often both in a file.
LIKENESSES: tuple[tuple[Callable[[str], str], Callable[[str], str]], ...] = (
    (str, str),
    (str, stem),
    (str.casefold, str.casefold),
    (str.casefold, lambda header: stem(header).casefold()),
)


def short(text: object, most: int = 40) -> str:
    """The user's text, fit for one line of a message."""
    line = "".join(letter if letter.isprintable() else " " for letter in str(text)[: most + 1])
    return line if len(line) <= most else line[:most] + "..."


def listed(texts: Iterable[object]) -> str:
    return short(", ".join(short(text) for text in texts), 160)


@dataclass(frozen=True)
class Request:
    """`wanted` maps each name to a header, a column number from 1, or None for the header of that name.

    `reserved` are the problem's own names: a header that is one of them is never taken for another.
    If there are `cases`, the column `case` holds their names.
    """

    file: str
    wanted: Mapping[str, str | int | None]
    coordinates: tuple[str, ...]
    optional: frozenset[str]
    reserved: frozenset[str] = frozenset()
    day_first: bool | None = None
    cases: tuple[str, ...] = ()

    @cached_property
    def labels(self) -> dict[str, str]:
        """The header to look for, for each name that is not given by number."""
        return {name: tidy(given or name) for name, given in self.wanted.items() if not isinstance(given, int)}

    @cached_property
    def numbered(self) -> dict[str, int]:
        """The column, from 0, of each name that is given by number."""
        return {name: given - 1 for name, given in self.wanted.items() if isinstance(given, int)}

    @cached_property
    def _folded(self) -> frozenset[str]:
        return frozenset(label.casefold() for label in self.labels.values())

    @cached_property
    def _words(self) -> re.Pattern[str]:
        return re.compile(rf"(?<!\w)(?:{'|'.join(map(re.escape, sorted(self._folded))) or '(?!)'})(?!\w)")

    def mentioned(self, line: str) -> set[str]:
        """The wanted headers that occur as words in a line, however it is split."""
        return set(self._words.findall(tidy(line).casefold()))

    def recognised(self, cells: Sequence[str]) -> list[int]:
        """The columns whose cells could be wanted headers."""
        if not self.mentioned(" ".join(cells)):
            return []
        headers = ((column, tidy(cell).casefold()) for column, cell in enumerate(cells) if cell)
        return [column for column, header in headers if self._folded & {header, stem(header)}]

    def matches(self, headers: Sequence[str]) -> dict[str, list[int]]:
        """For each name that is found, the indices of the headers that are most like it. Doubt is refused."""
        for name, index in self.numbered.items():
            if not 0 <= index < len(headers):
                raise BadInput(
                    f"{self.file} has no column {index + 1} for {short(name)}: its columns are 1 to {len(headers)}."
                )
        named = {index: tidy(header) for index, header in enumerate(headers) if header}
        found = {name: [index] for name, index in self.numbered.items()}
        for by_user in True, False:
            for of_label, of_header in LIKENESSES:
                taken = {index for indices in found.values() for index in indices}
                alike = defaultdict(list)
                for index, header in named.items():
                    alike[of_header(header)].append(index)
                for name, label in self.labels.items():
                    if name in found or bool(self.wanted[name]) != by_user:
                        continue
                    free = [i for i in alike[of_label(label)] if i not in taken or (by_user and named[i] == label)]
                    if indices := [i for i in free if not self._is_another(name, named[i])]:
                        found[name] = indices
        sure = {}
        for name in filter(found.__contains__, self.wanted):
            doubts = {index: self._doubt(name, index, named, found) for index in found[name]}
            if not (indices := [index for index, doubt in doubts.items() if not doubt]):
                raise BadInput(
                    f"{self.file}: '{short(named[found[name][0]])}' may not be {short(name)}, as "
                    f"{doubts[found[name][0]]}. It has: {listed(named.values())}. Say which columns to read, "
                    f"as in `columns: {{{short(name)}: HEADER}}`, or rename them."
                )
            sure[name] = indices
        return sure

    def _is_another(self, name: str, header: str) -> bool:
        """Whether a header that differs from a name only in its case plainly means something else."""
        if stem(header) == stem(self.labels[name]):
            return False
        if name == "t" and is_time_unit(bracketed(header)):
            return False
        return stem(header) in self.reserved - {name} or (name == "t" and " @ " in header)

    def _doubt(self, name: str, index: int, named: Mapping[int, str], found: Mapping[str, list[int]]) -> str | None:
        if name in self.numbered:
            return None
        label, header = self.labels[name], named[index]
        extra = bracketed(header) if label.casefold() != header.casefold() else ""
        if extra and not set(re.split(r", ?", extra)) <= set(self.coordinates):
            taken = {each for indices in found.values() for each in indices}
            rivals = [other for each, other in named.items() if each != index and stem(other) == stem(header)]
            is_least = extra.casefold() == "min" and any(map(is_statistic, rivals or named.values())) and name != "t"
            if is_statistic(extra) or is_least or (not is_unit(extra) and (rivals or named.keys() - taken)):
                return f"'{short(extra)}' is not known as its unit"
        if label in (header, stem(header)) or self._case_is_plain(name, header, named, found):
            return None
        return "a letter's case tells symbols apart"

    def _case_is_plain(self, name: str, header: str, named: Mapping[int, str], found: Mapping[str, list[int]]) -> bool:
        """A word means the same in any case. A symbol does only if the whole header was put in that case."""
        label = stem(self.labels[name]).casefold()
        if sum(map(str.isalpha, label)) > 1 or label in ("x", "y", "z"):
            return True
        if name == "t" and bracketed(header):
            return is_time_unit(bracketed(header))
        stems = [stem(each) for each in named.values()]
        recased = str.upper if stem(header).isupper() else str.lower
        coordinates = [each for each in self.coordinates if each in found]
        return (
            all(each == recased(each) for each in stems)
            and all(each in self.labels and stem(named[found[each][0]]) != self.labels[each] for each in coordinates)
            and not (name == "t" and any(re.search("time|date|zeit|sec", each.casefold()) for each in stems))
        )

    def in_order(self, filled: Sequence[int]) -> dict[str, list[int]]:
        """Points with no header are bare columns, in the order of the coordinates."""
        bare = not any(self.wanted.values()) and set(self.wanted) == set(self.coordinates)
        coordinates = [name for name in self.coordinates if name not in self.optional or not self.cases]
        if not bare or len(filled) != len(coordinates):
            return {}
        return {name: [column] for name, column in zip(coordinates, filled, strict=True)}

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
        near = suggestion(label, {each for each in present if stem(each).casefold() != label.casefold()})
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
