"""A value of a problem file together with its key, so that every complaint can say where it arose."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from pinnrun.errors import BadInput, suggestion
from pinnrun.problem import limits

NAME = r"[^\W\d]\w*"
CONNECTIVES = ("and", "or", "not")


class BadEntry(BadInput):
    """Bad input whose message already starts with its key."""


def shown(value: Any, most: int = 70) -> str:
    """A value as a message quotes it: on one line, and short."""
    text = " ".join(str(value).split())
    return repr(text if len(text) <= most else text[: most - 3] + "...")


@dataclass(frozen=True)
class Entry:
    """A null value counts as absent, which is how an override removes an entry."""

    key: str
    value: Any

    @property
    def given(self) -> bool:
        return self.value is not None

    def fault(self, message: str) -> BadEntry:
        return BadEntry(f"{self.key}: {message}" if self.key else message)

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Puts the key in front of bad input that is raised inside and has none yet."""
        try:
            yield
        except BadEntry:
            raise
        except BadInput as error:
            raise self.fault(str(error)) from None

    def __getitem__(self, name: str) -> "Entry":
        label = shown(name, 50)[1:-1]
        return Entry(f"{self.key}.{label}" if self.key else label, self._mapping().get(name))

    def _mapping(self) -> Mapping[str, Any]:
        if self.value is None:
            return {}
        if not isinstance(self.value, Mapping):
            raise self.fault(f"got {shown(self.value)}, but this takes entries of the form `name: value`.")
        return {str(name): value for name, value in self.value.items()}

    def items(self) -> list[tuple[str, "Entry"]]:
        return [(name, self[name]) for name, value in self._mapping().items() if value is not None]

    def having(self, *keys: str, required: Sequence[str] = ()) -> "Entry":
        """Itself, once it is known to be a mapping with the required keys and none but these."""
        for name in self._mapping():
            if name not in keys and name not in required:
                raise self.fault(f"{shown(name)} is not a key here. {suggestion(name, [*keys, *required])}")
        for name in required:
            if not self[name].given:
                raise self.fault(f"`{name}` is missing. Add it.")
        return self

    def elements(self) -> list["Entry"]:
        """The items of a list. A single value stands for a list of one."""
        if isinstance(self.value, list | tuple):
            return [Entry(self.key, value) for value in self.value]
        return [self] if self.given else []

    def text(self) -> str:
        if isinstance(self.value, list | tuple):
            raise self.fault(
                f"got the list {shown(self.value)} in place of one expression. YAML reads a leading `- ` as a list, "
                'which loses the sign: put the expression in quotes, as in "-u_xx = f".'
            )
        if isinstance(self.value, bool) or not isinstance(self.value, str | int | float):
            raise self.fault(f"got {shown(self.value) if self.given else 'nothing'}, but this takes text or a number.")
        return str(self.value).strip()

    def flag(self) -> bool:
        if self.given and not isinstance(self.value, bool):
            raise self.fault(f"got {shown(self.value)}, but this takes true or false.")
        return bool(self.value)

    def choice(self, valid: Sequence[str], kind: str) -> str:
        if self.text() not in valid:
            raise self.fault(f"{shown(self.value)} is not {kind}. {suggestion(self.text(), valid)}")
        return self.text()

    def check_name(self, name: str) -> str:
        if not (re.fullmatch(NAME, name) and name.isidentifier()) or name in CONNECTIVES:
            raise self.fault(
                f"{shown(name)} cannot be a name. Use letters, digits and underscores, and start with a letter."
            )
        if len(name) > limits.NAME_LENGTH:
            raise self.fault(f"a name has at most {limits.NAME_LENGTH} characters. Shorten it.")
        return name
